// The matrix exponential, by scaling and squaring: Higham, SIAM J. Matrix Anal. Appl. 26 (2005).

import { fromValues } from "../../core/create.ts";
import { realPartOf } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { StopGradient } from "../../ops/basic.ts";
import { add, div, mul, reshape, sub, sum } from "../../ops/compose.ts";
import { asColumn, identityLike, times } from "../../ops/linalg/algebra.ts";
import { MatrixSolve } from "../../ops/linalg/solvers.ts";
import { IsFinite, Less } from "../../ops/math/comparison.ts";
import { Log, Pow } from "../../ops/math/exponential.ts";
import { Ceil } from "../../ops/math/rounding.ts";
import { Maximum, SelectV2 } from "../../ops/math/selection.ts";
import { Any, Max } from "../../ops/reduction/reduce.ts";
import { whileLoop } from "../control-flow/loops.ts";
import { cast } from "../math/cast.ts";
import { abs } from "../math/index.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";
import type { MatrixDType } from "./types.ts";

/** The degree of the Padé approximant, and the largest norm at which it is as exact as the dtype. */
const APPROXIMANTS = { single: { degree: 7, norm: 3.9257 }, double: { degree: 13, norm: 5.3719 } };

/** The exponential of matrices whose norms are within the approximant's limit. */
function pade(a: Tensor, degree: number): Tensor {
  const coefficients = [1];
  for (let k = 0; k < degree; k++) coefficients.push((coefficients[k] * (degree - k)) / ((2 * degree - k) * (k + 1)));
  const evenPowers = [identityLike(a), times(a, a)];
  while (2 * evenPowers.length <= degree) evenPowers.push(times(evenPowers[evenPowers.length - 1], evenPowers[1]));
  const series = (first: number): Tensor =>
    evenPowers.map((power, k) => mul(power, coefficients[2 * k + first])).reduce(add);
  const [even, odd] = [series(0), times(a, series(1))];
  return MatrixSolve({ matrix: sub(even, odd), rhs: add(even, odd) });
}

/** The exponential of each square matrix. One that holds a NaN or an infinity gives NaN. */
export function expm<D extends MatrixDType = "float32">(input: TensorLike<D>): Tensor<D> {
  const matrix = operand(input);
  if (matrix.dtype === "float16") return cast(expm(cast(matrix, "float32")), matrix.dtype) as Tensor<D>;
  const { degree, norm: limit } = APPROXIMANTS[realPartOf(matrix.dtype) === "float64" ? "double" : "single"];
  const columnSums = sum(abs(StopGradient({ input: matrix }) as Tensor<MatrixDType>), -2, true);
  const norm = asColumn(Max({ input: columnSums, reduction_indices: -1 }));
  const isUsable = IsFinite({ x: sum(columnSums, -1, true) });
  const needed = Maximum({ x: Ceil({ x: div(Log({ x: div(norm, limit) }), Math.LN2) }), y: 0 });
  const squarings = SelectV2({ condition: isUsable, t: needed, e: 0 });
  const scale = cast(Pow({ x: fromValues(0.5, norm.dtype), y: squarings }), matrix.dtype);
  const first = pade(SelectV2({ condition: isUsable, t: mul(matrix, scale), e: 0 }), degree);

  const goesOn = (done: Tensor): Tensor => Less({ x: done, y: squarings });
  const [, result] = whileLoop(
    (done) => Any({ input: reshape(goesOn(done), [-1]), reduction_indices: 0 }) as Tensor<"bool">,
    (done, power) => [add(done, 1), SelectV2({ condition: goesOn(done), t: times(power, power), e: power })],
    [fromValues(0, norm.dtype) as Tensor, first],
  );
  return SelectV2({ condition: isUsable, t: result, e: Number.NaN }) as Tensor<D>;
}
