// What the tables of operations share.

import { cast } from "../../api/math/index.ts";
import { fromValues } from "../../core/create.ts";
import { type DType, dtypes, isFloat } from "../../core/dtypes.ts";
import { Tensor } from "../../core/tensor.ts";

/** Values from a file. They pass for any type here, and the function that receives one checks it. */
export type Arguments = Readonly<Record<string, never>>;

/** Takes the first argument, the keyword arguments, and the other positional ones. */
export type Compute = (x: never, named: Arguments, rest: readonly never[]) => unknown;

export const castTo = (x: Tensor, dtype: DType | undefined): Tensor =>
  !dtype || x.dtype === dtype ? x : cast(x, dtype);

export const toFloat = (x: Tensor): Tensor => (isFloat(x.dtype) ? x : cast(x, "float32"));

const rankOfDType = (dtype: DType): number => (isFloat(dtype) ? 100 : 0) + (dtype === "bool" ? 0 : dtypes[dtype].bytes);

/** The values in one dtype, as NumPy would choose it: the widest among the tensors, or a float if a number needs one. */
export function promote(values: readonly unknown[]): Tensor[] {
  const candidates = values.map((value): DType => {
    if (value instanceof Tensor) return value.dtype;
    return [value].flat(Infinity).some((entry) => typeof entry === "number" && !Number.isInteger(entry))
      ? "float16"
      : "bool";
  });
  const widest = candidates.reduce((a, b) => (rankOfDType(b) > rankOfDType(a) ? b : a));
  const isOfTensor = values.some((value) => value instanceof Tensor && value.dtype === widest);
  // JSON does not tell 128.0 from 128, and a byte would wrap around.
  const hasNumbers = values.some((value) => !(value instanceof Tensor) && typeof value !== "boolean");
  const dtype = !isOfTensor || (hasNumbers && dtypes[widest].bytes === 1) ? "float32" : widest;
  return values.map((value) => (value instanceof Tensor ? castTo(value, dtype) : fromValues(value, dtype)));
}

export const unary =
  (fn: (x: never) => Tensor): Compute =>
  (x) =>
    fn(x);

/** The second operand is positional in Keras 3, and named in Keras 2. */
export const binary =
  (fn: (a: never, b: never) => Tensor, prepare = (x: Tensor): Tensor => x): Compute =>
  (x, { y, b, x2 }, [second]) =>
    fn(...(promote([x, second ?? y ?? b ?? x2]).map(prepare) as [never, never]));

export const reduction =
  (
    fn: (x: never, options: { axis?: number[]; keepDims?: boolean }) => Tensor,
    prepare = (x: Tensor): Tensor => x,
  ): Compute =>
  (x, { axis, keepdims }) =>
    fn(prepare(x) as never, { axis, keepDims: keepdims });
