// The matrix product.

import type { Values } from "../../core/create.ts";
import type { NumericDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { conj } from "../../ops/compose.ts";
import { BatchMatMulV2, MatMul } from "../../ops/math/products.ts";
import type { ScalarLike, TensorLike, UncheckedTensor } from "../types.ts";
import { operands } from "./operands.ts";

/** Each operand may be transposed or made adjoint (conjugated and transposed) first, but not both. */
export interface MatmulOptions {
  readonly transposeA?: boolean;
  readonly transposeB?: boolean;
  readonly adjointA?: boolean;
  readonly adjointB?: boolean;
}

/** The matrix product over the last two axes. The axes before them are a batch, and broadcast. */
export function matmul<D extends NumericDType = "float32">(
  a: Tensor<D> | UncheckedTensor,
  b: TensorLike<NoInfer<D>>,
  options?: MatmulOptions,
): Tensor<D>;
export function matmul<D extends NumericDType = "float32">(
  a: Values<ScalarLike<NumericDType>>,
  b: TensorLike<D>,
  options?: MatmulOptions,
): Tensor<D>;
export function matmul(a: TensorLike, b: TensorLike, options: MatmulOptions = {}): Tensor {
  checkOptions("matmul", options, ["transposeA", "transposeB", "adjointA", "adjointB"]);
  const { transposeA = false, transposeB = false, adjointA = false, adjointB = false } = options;
  if ((transposeA && adjointA) || (transposeB && adjointB)) {
    throw invalidArgument("matmul: an operand may be transposed or adjoint, but not both.");
  }
  const [x, y] = operands(a, b);
  const [flipA, flipB] = [transposeA || adjointA, transposeB || adjointB];
  // MatMul only transposes, and BatchMatMulV2 only takes adjoints. A conjugate turns either into the other.
  if (x.partialShape?.length === 2 && y.partialShape?.length === 2) {
    return MatMul({ a: adjointA ? conj(x) : x, b: adjointB ? conj(y) : y }, { transpose_a: flipA, transpose_b: flipB });
  }
  return BatchMatMulV2({ x: transposeA ? conj(x) : x, y: transposeB ? conj(y) : y }, { adj_x: flipA, adj_y: flipB });
}
