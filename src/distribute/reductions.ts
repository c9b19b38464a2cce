// The reductions that combine the tensors of several replicas.

import { describeValue } from "../core/create.ts";
import { dtypes, isComplex } from "../core/dtypes.ts";
import { invalidArgument } from "../core/errors.ts";
import { formatShape, shapesCompatible } from "../core/shape.ts";
import { Tensor } from "../core/tensor.ts";
import { ConcatV2 } from "../ops/array/joins.ts";
import { add, mul } from "../ops/compose.ts";
import { Div } from "../ops/math/arithmetic.ts";
import { Maximum, Minimum } from "../ops/math/selection.ts";

/** A mean of integers is rounded toward zero. */
export type CollectiveReduceOp = "sum" | "mean" | "min" | "max" | "product";
export type Combiner = Exclude<CollectiveReduceOp, "mean">;
/** `gather` joins the tensors along the first axis. */
export type ExchangeKind = Combiner | "gather";

const REDUCE_OPS = ["sum", "mean", "min", "max", "product"];

export function checkTensor(value: unknown, caller: string): Tensor {
  if (value instanceof Tensor) return value.operand();
  throw invalidArgument(`${caller} needs a tensor, but got ${describeValue(value)}.`);
}

export function checkReduction({ dtype }: Tensor, op: CollectiveReduceOp, caller: string): void {
  if (!REDUCE_OPS.includes(op))
    throw invalidArgument(`${caller}: the reduction must be one of ${REDUCE_OPS.join(", ")}, but is ${String(op)}.`);
  const isNumeric = ["signed", "unsigned", "float", "complex"].includes(dtypes[dtype].kind);
  if (!isNumeric || (isComplex(dtype) && (op === "min" || op === "max")))
    throw invalidArgument(`${caller}: ${dtype} tensors have no ${op}.`);
}

/** A mean is computed as a sum, which `finish` then divides. */
export const combinerOf = (op: CollectiveReduceOp): Combiner => (op === "mean" ? "sum" : op);

export const finish = (combined: Tensor, op: CollectiveReduceOp, count: number): Tensor =>
  op === "mean" ? Div({ x: combined, y: count }) : combined;

/** Combines tensors within this process. */
export function combine(tensors: readonly Tensor[], how: ExchangeKind): Tensor {
  if (tensors.length === 1) return tensors[0];
  if (how === "gather") return ConcatV2({ values: tensors, axis: 0 });
  const shapes = tensors.map(({ partialShape }) => partialShape);
  const other = shapes.findIndex((shape) => !shapesCompatible(shape, shapes[0]));
  if (other >= 0) {
    throw invalidArgument(
      `A ${how} needs one shape, but replica 0 has ${formatShape(shapes[0])} and replica ${other} has ` +
        `${formatShape(shapes[other])}.`,
    );
  }
  const min = (x: Tensor, y: Tensor): Tensor => Minimum({ x, y });
  const max = (x: Tensor, y: Tensor): Tensor => Maximum({ x, y });
  return tensors.reduce((x, y) => ({ sum: add, product: mul, min, max })[how](x, y));
}
