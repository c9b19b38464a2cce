// Tensors that hold one value throughout, and constants.

import { fromValues, type Scalar, type Values } from "../../core/create.ts";
import { checkDType, type DType, type HandleDType, isHandle, type NumericDType } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { checkShape, sizeOf } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Fill, OnesLike, ZerosLike } from "../../ops/array/shapes.ts";
import { shapeOf } from "../../ops/compose.ts";
import { operand } from "../math/operands.ts";
import { convertToTensor, type ImpliedDType, type TensorOptions } from "../tensors.ts";
import type { TensorLike } from "../types.ts";
import { type SizesLike, toSizes } from "./arguments.ts";

export interface DTypeOptions<D extends DType = DType> {
  /** The dtype of the result. */
  readonly dtype?: D;
}

/** A tensor of one repeated value. A number is float32 unless a dtype is given. */
export function fill<D extends DType>(dims: SizesLike, value: Tensor<D>, options?: DTypeOptions<D>): Tensor<D>;
export function fill<D extends DType>(dims: SizesLike, value: Scalar, options: Required<DTypeOptions<D>>): Tensor<D>;
export function fill<V extends Scalar>(dims: SizesLike, value: V): Tensor<ImpliedDType<V>>;
export function fill(dims: SizesLike, value: Tensor | Scalar, options: DTypeOptions = {}): Tensor {
  checkOptions("fill", options, ["dtype"]);
  const sizes = toSizes(typeof dims === "number" ? [dims] : dims);
  return Fill({ dims: sizes, value: convertToTensor(value, options) });
}

/** A tensor of zeros, `false`s or empty strings; float32 by default. */
export function zeros<D extends Exclude<DType, HandleDType> = "float32">(
  shape: SizesLike,
  options?: DTypeOptions<D>,
): Tensor<NoInfer<D>> {
  const dtype = checkDType(checkOptions("zeros", options, ["dtype"]).dtype ?? "float32");
  if (isHandle(dtype)) throw invalidArgument(`zeros: a ${dtype} handle has no zero.`);
  return fill(shape, blank(dtype, [])) as Tensor<D>;
}

/** A tensor of ones or `true`s; float32 by default. */
export function ones<D extends NumericDType | "bool" = "float32">(
  shape: SizesLike,
  options?: DTypeOptions<D>,
): Tensor<NoInfer<D>> {
  return fill(shape, fromValues(1, checkOptions("ones", options, ["dtype"]).dtype));
}

/** Zeros in the shape of `x`, and in its dtype unless another is given. */
export function zerosLike<D extends DType = "float32">(x: TensorLike<D>): Tensor<D>;
export function zerosLike<D extends DType>(x: TensorLike, options: Required<DTypeOptions<D>>): Tensor<D>;
export function zerosLike(x: TensorLike, options?: DTypeOptions<Exclude<DType, HandleDType>>): Tensor {
  const { dtype } = checkOptions("zerosLike", options, ["dtype"]);
  return dtype ? zeros(shapeOf(operand(x)), { dtype }) : ZerosLike({ x });
}

/** Ones in the shape of `x`, and in its dtype unless another is given. */
export function onesLike<D extends NumericDType | "bool" = "float32">(x: TensorLike<D>): Tensor<D>;
export function onesLike<D extends NumericDType | "bool">(x: TensorLike, options: Required<DTypeOptions<D>>): Tensor<D>;
export function onesLike(x: TensorLike, options?: DTypeOptions<NumericDType | "bool">): Tensor {
  const { dtype } = checkOptions("onesLike", options, ["dtype"]);
  return dtype ? ones(shapeOf(operand(x)), { dtype }) : OnesLike({ x });
}

/** A tensor of rank 0. A number is float32 unless a dtype is given. */
export function scalar<D extends DType>(value: Scalar, options: Required<DTypeOptions<D>>): Tensor<D>;
export function scalar<V extends Scalar>(value: V): Tensor<ImpliedDType<V>>;
export function scalar(value: Scalar, options?: DTypeOptions): Tensor {
  return fromValues(value, checkOptions("scalar", options, ["dtype"]).dtype, []);
}

/** As `tensor`, except that a single value is repeated to fill the shape. */
export function constant<D extends DType>(values: Values, options: TensorOptions<D> & { readonly dtype: D }): Tensor<D>;
export function constant<V extends Values>(values: V, options?: TensorOptions<never>): Tensor<ImpliedDType<V>>;
export function constant(values: Values, options?: TensorOptions): Tensor {
  const { dtype, shape } = checkOptions("constant", options, ["dtype", "shape"]);
  const given = fromValues(values, dtype);
  if (!shape) return given;
  const sizes = checkShape(shape);
  if (given.size === sizeOf(sizes)) return given.withShape(sizes);
  if (given.size === 1) return fill(sizes, given.withShape([]));
  throw invalidArgument(
    `constant: the shape [${sizes.join(", ")}] needs 1 or ${sizeOf(sizes)} values, not ${given.size}.`,
  );
}
