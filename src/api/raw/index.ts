import { callOp, findOp, registeredOps } from "../../core/dispatch.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import type { DefinedOp } from "../../ops/define.ts";
import "../../ops/index.ts";
import type { RawOps } from "./ops.generated.ts";

export type { RawOps };

function callerOf(op: DefinedOp): (args?: Readonly<Record<string, unknown>>) => unknown {
  return (args = {}) => {
    if (!isPlainObject(args))
      throw invalidArgument(`${op.name}: pass the inputs and attributes by name, in one object.`);
    const given = Object.entries(args).filter(([key]) => !op.inputs.some(({ name }) => name === key));
    const { outputs, attrs } = callOp(
      op,
      op.inputs.map(({ name }) => args[name]),
      Object.fromEntries(given),
    );
    return op.packResults(outputs, attrs);
  };
}

function lookUp(name: string | symbol): unknown {
  const op = typeof name === "string" ? findOp(name) : undefined;
  return op && callerOf(op as DefinedOp);
}

/**
 * Every op under TensorFlow's name, taking its inputs and attributes by name: `tf.raw.MatMul({ a, b, transpose_a: true })`.
 * One output is returned bare, and several by name.
 */
export const raw = new Proxy({} as RawOps, {
  // A view of the registry, since upper layers and users register ops after this file has loaded.
  get: (target, name) => lookUp(name) ?? Reflect.get(target, name),
  has: (_, name) => lookUp(name) !== undefined,
  ownKeys: () => registeredOps().map(({ name }) => name),
  getOwnPropertyDescriptor(_, name) {
    const value = lookUp(name);
    return value ? { value, enumerable: true, configurable: true } : undefined;
  },
});
