// A fused elementwise computation over some index space, as fusion hands it to the templates.

import { type DType, dtypes, type TypedArray } from "../../core/dtypes.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { laneTypeOf } from "../ir/casts.ts";
import { bitsOfFloat, encodeLanes } from "../ir/types.ts";
import { type Formula, highWordOf, type Term } from "../templates/formula.ts";
import { uniformConstant, type Value } from "../value.ts";
import { type View, viewsEqual } from "../view.ts";

/** A stored value or an iota, read or written through a view over the index space. */
export interface ViewAccess {
  readonly value: Value;
  readonly view: View;
}

export interface Body {
  readonly formula: Formula;
  /** In a body that stores, the last one is written. */
  readonly operands: readonly ViewAccess[];
  readonly parameters: Readonly<Record<string, number>>;
}

/** A value as one kernel sees it. With `args` it is computed on the spot, and without them it is read. */
export interface Expression {
  value: Value;
  view: View;
  args?: readonly Expression[];
}

export function laneBits(element: number, dtype: DType): number {
  if (dtype === "float32") return bitsOfFloat(element);
  return dtype === "bool" ? -element : element | 0;
}

/** The parameters that hold a constant, for `loadConstant`. */
export function constantParameters(name: string, element: number | bigint, dtype: DType): Record<string, number> {
  if (dtypes[dtype].bytes < 8) return { [name]: laneBits(Number(element), dtype) };
  const [low, high] = new Int32Array(encodeLanes(laneTypeOf(dtype), 1, element, 0));
  return { [name]: low, [highWordOf(name)]: high };
}

export const firstElement = (tensor: HostTensor): number | bigint => (tensor.storage as TypedArray)[0];

export const shiftCountOf = ({ dtype, sources }: Value): number =>
  Number(BigInt(firstElement(uniformConstant(sources[1]) as HostTensor)) & BigInt(8 * dtypes[dtype].bytes - 1));

/** `prefix` keeps the parameters of a kernel's two bodies apart. */
export function toBody(root: Expression, prefix: string, target?: ViewAccess): Body {
  const formula: Term[] = [];
  const operands: ViewAccess[] = [];
  const parameters: Record<string, number> = {};
  const termsByText = new Map<string, number>();
  const termsByIdentity = new Map<object, number>();

  const add = (term: Term): number => {
    const text = "from" in term ? `${term.op} ${term.args} ${term.from} ${term.dtype}` : Object.values(term).join();
    if (!termsByText.has(text)) termsByText.set(text, formula.push(term) - 1);
    return termsByText.get(text) as number;
  };
  const once = (identity: object, create: () => Term): number => {
    if (!termsByIdentity.has(identity)) termsByIdentity.set(identity, add(create()));
    return termsByIdentity.get(identity) as number;
  };
  const visit = ({ value, view, args }: Expression): number => {
    const { primitive, dtype } = value;
    if (args && primitive.kind === "map") {
      const { op } = primitive;
      const isShift = op === "shl" || op === "shr";
      const visitArg = (arg: Expression, i: number): number =>
        isShift && i === 1 ? add({ op: "count", count: shiftCountOf(value) }) : visit(arg);
      return once(args, () => ({ op, args: args.map(visitArg), from: value.sources[0].dtype, dtype }));
    }
    const constant = uniformConstant(value);
    if (constant) {
      return once(value, () => {
        const name = `${prefix}${formula.length}`;
        Object.assign(parameters, constantParameters(name, firstElement(constant), dtype));
        return { op: "parameter", name, dtype, isNaN: Number.isNaN(firstElement(constant)) };
      });
    }
    const known = operands.findIndex((operand) => operand.value === value && viewsEqual(operand.view, view));
    return add({ op: "operand", index: known >= 0 ? known : operands.push({ value, view }) - 1 });
  };

  visit(root);
  return { formula, operands: target ? [...operands, target] : operands, parameters };
}
