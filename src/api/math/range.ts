// Sequences with a fixed step.

import type { DType, FloatDType, SignedDType } from "../../core/dtypes.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import { Range } from "../../ops/math/sequences.ts";
import type { UncheckedTensor } from "../types.ts";
import { cast } from "./cast.ts";

/** The dtypes that `range` can count in. */
export type RangeDType = FloatDType | SignedDType | "uint16" | "uint32";

/** The dtype of a range with these limits and step: a tensor's own, else float32 for fractions, else int32. */
type ImpliedRangeDType<Bound> = [Extract<Bound, Tensor>] extends [never]
  ? [Extract<Bound, bigint>] extends [never]
    ? [Extract<`${Extract<Bound, number>}`, `${string}.${string}`>] extends [never]
      ? "int32"
      : "float32"
    : "int64"
  : Extract<Bound, Tensor>["dtype"];

/** A scalar that starts, ends or steps a range. */
export type RangeBound = Tensor<RangeDType> | UncheckedTensor | number | bigint;

export interface RangeOptions<D extends RangeDType = RangeDType> {
  /** The dtype of the result. Tensors among the arguments are cast to it. */
  readonly dtype?: D;
}

function impliedDType(bounds: readonly RangeBound[]): DType {
  const tensor = bounds.find((bound) => bound instanceof Tensor);
  if (tensor) return tensor.dtype;
  if (bounds.some((bound) => typeof bound === "bigint")) return "int64";
  return bounds.every(Number.isInteger) ? "int32" : "float32";
}

/**
 * Numbers from `start`, which is 0 by default, up to but not including `limit`, `delta` apart. As in Python, whole
 * numbers give int32 and others float32, so pass a dtype where computed arguments could be either.
 */
export function range<
  const B extends readonly [limit: RangeBound] | readonly [start: RangeBound, limit: RangeBound, delta?: RangeBound],
>(...bounds: B): Tensor<ImpliedRangeDType<B[number]>>;
export function range<D extends RangeDType = "int32">(limit: RangeBound, options: RangeOptions<D>): Tensor<D>;
export function range<D extends RangeDType = "int32">(
  start: RangeBound,
  limit: RangeBound,
  options: RangeOptions<D>,
): Tensor<D>;
export function range<D extends RangeDType = "int32">(
  start: RangeBound,
  limit: RangeBound,
  delta: RangeBound,
  options: RangeOptions<D>,
): Tensor<D>;
export function range(...args: readonly (RangeBound | RangeOptions | undefined)[]): Tensor {
  const options = args.find(isPlainObject) as RangeOptions | undefined;
  checkOptions("range", options, ["dtype"]);
  const bounds = args.filter((entry) => entry !== undefined && entry !== options) as RangeBound[];
  const Tidx = options?.dtype ?? impliedDType(bounds);
  const typed = bounds.map((bound) => (options?.dtype && bound instanceof Tensor ? cast(bound, Tidx) : bound));
  const [start, limit, delta = 1] = typed.length === 1 ? [0, ...typed] : typed;
  return Range({ start, limit, delta }, { Tidx });
}
