import type { AttributeValue } from "../../core/attrs.ts";
import type { Values } from "../../core/create.ts";
import { callOp, findOp, getOp, registeredOps } from "../../core/dispatch.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { DefinedOp } from "../../ops/define.ts";
import "../../ops/index.ts";
import type { RawOps } from "./ops.generated.ts";

export type { AttributeValue, RawOps };

/**
 * Calls any op by TensorFlow's name, and returns its outputs in one flat list. `inputs` follows the op's signature,
 * with an array for each list. Attributes that the inputs determine may be left out.
 */
export function execute(
  op: string,
  inputs: readonly (Tensor | Values | readonly (Tensor | Values)[])[],
  attrs: Readonly<Record<string, AttributeValue | undefined>> = {},
): Tensor[] {
  return callOp(getOp(op), inputs, attrs).outputs;
}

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
