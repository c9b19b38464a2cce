// The products, decompositions and Fourier transforms of `keras.ops`.

import * as array from "../../api/array/index.ts";
import { checkNumerics } from "../../api/debugging/index.ts";
import * as linalg from "../../api/linalg/index.ts";
import * as math from "../../api/math/index.ts";
import * as reduce from "../../api/reduction/index.ts";
import * as signal from "../../api/signal/index.ts";
import { argsort } from "../../api/sorting.ts";
import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { mul, sub } from "../../ops/compose.ts";
import { checkChoice } from "../builtin/checks.ts";
import { sizeAt } from "../layers/sizes.ts";
import { expandDims, flatten, moveAxes, sliceAlong } from "./axes.ts";
import { definer } from "./definition.ts";
import { castTo, type NumberKind, promoteStrongly, toFloat, toTensor, widened } from "./dtypes.ts";
import { diagonal } from "./rearranging.ts";

const [numpy, algebra, special] = ["numpy", "linalg", "math"].map(definer);

const product = (fn: (a: Tensor, b: Tensor) => Tensor) =>
  numpy("x1, x2", (a, b, numbers) => fn(...(promoteStrongly([a, b], numbers) as [Tensor, Tensor])));

/** Contracts the last axis of `a` with an axis of `b`, which is counted from the end. */
const contract =
  (fromEnd: number) =>
  (a: Tensor, b: Tensor): Tensor =>
    a.rank === 0 || b.rank === 0 ? mul(a, b) : linalg.tensordot(a, b, [[a.rank - 1], [Math.max(0, b.rank - fromEnd)]]);

function matmul(a: Tensor, b: Tensor): Tensor {
  if (a.rank === 1 || b.rank === 1) return contract(2)(a, b);
  return math.matmul(...([a, b].map((x) => (x.dtype === "int8" ? widened(x) : x)) as [Tensor, Tensor]));
}

function kronecker(...operands: Tensor[]): Tensor {
  const axes = indicesUpTo(Math.max(...operands.map(({ rank }) => rank)));
  const [a, b] = operands.map((x) => expandDims(x, axes.slice(0, axes.length - x.rank)));
  const blocks = mul(
    expandDims(
      a,
      axes.map((i) => 2 * i + 1),
    ),
    expandDims(
      b,
      axes.map((i) => 2 * i),
    ),
  );
  return array.reshape(
    blocks,
    axes.map((i) => mul(sizeAt(a, i), sizeAt(b, i))),
  );
}

/** Vectors of two elements lie in the plane. Two of them give only the third component. */
function cross(
  x1: unknown,
  x2: unknown,
  axisA: number,
  axisB: number,
  axisC: number,
  axis: number | undefined,
  numbers: NumberKind,
): Tensor {
  const [a, b] = promoteStrongly([x1, x2], numbers).map((x, i) =>
    array.unstack(x, { axis: axis ?? [axisA, axisB][i] }),
  );
  if (![a, b].every(({ length }) => length === 2 || length === 3))
    throw invalidArgument("a vector must have 2 or 3 elements.");
  const term = (i: number, j: number): Tensor => mul(a[i] ?? array.zerosLike(a[0]), b[j] ?? array.zerosLike(b[0]));
  const component = (i: number, j: number): Tensor => sub(term(i, j), term(j, i));
  return a.length + b.length === 4
    ? component(0, 1)
    : array.stack([component(1, 2), component(2, 0), component(0, 1)], { axis: axis ?? axisC });
}

export function vectorNorm(x: Tensor, order: number, options: { axis: number | number[]; keepDims: boolean }): Tensor {
  const sizes = math.abs(x);
  if (order === 2) return math.sqrt(reduce.reduceSum(math.square(sizes), options));
  if (order === 0) return reduce.countNonzero(x, { ...options, dtype: x.dtype as "float32" });
  if (Math.abs(order) === Infinity) return (order > 0 ? reduce.reduceMax : reduce.reduceMin)(sizes, options);
  return math.pow(reduce.reduceSum(math.pow(sizes, order), options), 1 / order);
}

function norm(
  given: Tensor,
  order: number | string | undefined,
  axis: number | number[] | undefined,
  keepDims: boolean,
): Tensor {
  const [x, axes] = [toFloat(given), [axis ?? indicesUpTo(given.rank)].flat()];
  if (order === undefined || (order === "fro" && axes.length === 2)) return vectorNorm(x, 2, { axis: axes, keepDims });
  if (axes.length === 1 && typeof order === "number") return vectorNorm(x, order, { axis: axes, keepDims });
  if (axes.length !== 2 || (order !== "nuc" && ![1, 2, Infinity].includes(Math.abs(order as number))))
    throw invalidArgument(`there is no norm of order ${order} over ${axes.length} axes.`);
  const matrices = moveAxes(x, axes, [-2, -1]);
  const values =
    order === "nuc" || order === 2 || order === -2
      ? linalg.svd(matrices, { computeUv: false })
      : reduce.reduceSum(math.abs(matrices), { axis: order === 1 || order === -1 ? -2 : -1 });
  const result = vectorNorm(values, order === "nuc" ? 1 : (order as number) * Infinity, { axis: -1, keepDims: false });
  return keepDims ? expandDims(result, axes) : result;
}

/** Lets the right-hand side be a vector. */
const solving = (a: Tensor, b: Tensor, solve: (a: Tensor, b: Tensor) => Tensor): Tensor => {
  const [matrix, right] = promoteStrongly([a, b], "float").map(toFloat);
  return b.rank === a.rank - 1
    ? array.squeeze(solve(matrix, array.expandDims(right, -1)), { axis: -1 })
    : solve(matrix, right);
};

function leastSquares(a: Tensor, b: Tensor, given: number | undefined): Tensor {
  const epsilon = a.dtype === "float64" ? Number.EPSILON : 2 ** -23;
  return solving(a, b, (matrix, right) => {
    const usual = mul(castTo(math.maximum(sizeAt(a, 0), sizeAt(a, 1)), matrix.dtype), epsilon);
    return math.matmul(
      linalg.pinv(matrix, { rcond: given === undefined ? usual : given < 0 ? epsilon : given }),
      right,
    );
  });
}

const ofMatrix = <Result>(fn: (x: Tensor) => Result, define = algebra) => define("x", (x) => fn(toFloat(x)));

const join = (parts: unknown[]): Tensor =>
  math.complex(...(promoteStrongly(parts, "float").map(toFloat) as [Tensor, Tensor]));
const parts = (x: Tensor): Tensor[] => [math.real(x), math.imag(x)];
const lengthOption = (length: number | undefined) => ({ fftLength: length === undefined ? undefined : [length] });

/** The window, centered in `fftLength` values. */
function windowFor(window: unknown, length: number, fftLength: number, dtype: DType): Tensor {
  if (fftLength < length) throw invalidArgument(`fftLength must be at least ${length}, but is ${fftLength}.`);
  const make =
    typeof window === "string" &&
    { hann: signal.hannWindow, hamming: signal.hammingWindow }[checkChoice(window, "window", ["hann", "hamming"])];
  const values = make ? make(length, { dtype: dtype as "float32" }) : castTo(toTensor(window, "float"), dtype);
  const before = Math.floor((fftLength - length) / 2);
  return array.pad(values, [[before, fftLength - length - before]]);
}

export function shortTimeTransform(
  x: Tensor,
  length: number,
  stride: number,
  fftLength: number,
  window: unknown,
  center: boolean,
): Tensor[] {
  const margin = fftLength >> 1;
  const padded = center
    ? array.pad(
        x,
        x.dims.map((_, i) => (i === x.rank - 1 ? [margin, margin] : [0, 0])),
        { mode: "REFLECT" },
      )
    : x;
  const frames = signal.frame(padded, fftLength, stride);
  return parts(signal.rfft(window === undefined ? frames : mul(frames, windowFor(window, length, fftLength, x.dtype))));
}

function inverseShortTimeTransform(
  xs: unknown[],
  length: number,
  stride: number,
  fftLength: number,
  count: number | undefined,
  window: unknown,
  center: boolean,
): Tensor {
  const frames = signal.irfft(join(xs), lengthOption(fftLength));
  const forwardWindowFn = (): Tensor => windowFor(window, length, fftLength, frames.dtype);
  const inverse =
    window !== undefined && signal.inverseStftWindowFn(stride, { forwardWindowFn })(fftLength, { dtype: frames.dtype });
  const start = center ? fftLength >> 1 : 0;
  const stop = count === undefined ? (center ? -start : undefined) : start + count;
  return sliceAlong(signal.overlapAndAdd(inverse ? mul(frames, inverse) : frames, stride), -1, { start, stop });
}

export const linearAlgebra = {
  cholesky: algebra("x; upper=false", (x, upper): Tensor => {
    const lower = checkNumerics(linalg.cholesky(toFloat(x)), "cholesky");
    return upper ? linalg.adjoint(lower) : lower;
  }),
  choleskyInverse: algebra("x; upper=false", (x: Tensor, upper: boolean): Tensor => {
    const inverse = linalg.triangularSolve(x, linalg.eye(sizeAt(x, -1), { dtype: x.dtype as "float32" }), {
      lower: !upper,
    });
    return math.matmul(inverse, inverse, { transposeA: !upper, transposeB: upper });
  }),
  det: ofMatrix((x): Tensor => linalg.det(x)),
  inv: ofMatrix((x): Tensor => linalg.inv(x)),
  eig: ofMatrix((x): Tensor[] => Object.values(linalg.eig(x))),
  eigh: ofMatrix((x): Tensor[] => Object.values(linalg.eigh(x))),
  luFactor: ofMatrix((x): Tensor[] => {
    const [lu, permutation] = Object.values(linalg.lu(x));
    return [lu, argsort(permutation)];
  }),
  qr: algebra("x; mode='reduced'", (x, mode): Tensor[] =>
    Object.values(
      linalg.qr(toFloat(x), { fullMatrices: checkChoice(mode, "mode", ["reduced", "complete"]) === "complete" }),
    ),
  ),
  svd: algebra("SVD: x; fullMatrices=true, computeUv=true", (x, fullMatrices, computeUv): Tensor | Tensor[] => {
    if (!computeUv) return linalg.svd(toFloat(x), { computeUv: false });
    const { s, u, v } = linalg.svd(toFloat(x), { fullMatrices });
    return [u, s, linalg.adjoint(v)];
  }),
  norm: algebra("x; ord?, axis?, keepdims=false", norm),
  solve: algebra("a, b", (a, b) => solving(a, b, linalg.solve)),
  solveTriangular: algebra("a, b; lower=false", (a, b, lower) =>
    solving(a, b, (matrix, right) => linalg.triangularSolve(matrix, right, { lower })),
  ),
  lstsq: algebra("a, b; rcond?", leastSquares),
  pinv: algebra("x; rcond?", (x, rcond): Tensor => linalg.pinv(toFloat(x), { rcond })),
  matrixRank: algebra("x; tol?", (x, tol): Tensor => linalg.matrixRank(toFloat(x), { tol })),
};

export const products = {
  dot: product(contract(2)),
  inner: product(contract(1)),
  vdot: product((a, b) => reduce.reduceSum(mul(flatten(a), flatten(b)))),
  outer: product((a, b) => mul(array.reshape(a, [-1, 1]), flatten(b))),
  matmul: product(matmul),
  kron: product(kronecker),
  cross: numpy("x1, x2; axisa=-1, axisb=-1, axisc=-1, axis?", cross),
  tensordot: numpy(
    "x1, x2; axes=2",
    (a, b, axes, numbers): Tensor => linalg.tensordot(...(promoteStrongly([a, b], numbers) as [Tensor, Tensor]), axes),
  ),
  einsum: numpy(
    "; subscripts, ^...xs",
    (subscripts, xs, numbers): Tensor => linalg.einsum(subscripts, ...promoteStrongly(xs, numbers)),
  ),
  trace: numpy(
    "x; offset=0, axis1=0, axis2=1",
    (x, offset, a, b): Tensor => reduce.reduceSum(diagonal(widened(x), offset, a, b), { axis: -1 }),
  ),
  cdist: special("CDist: x, y", (x, y) =>
    vectorNorm(sub(array.expandDims(toFloat(x), -2), array.expandDims(toFloat(y), -3)), 2, {
      axis: -1,
      keepDims: false,
    }),
  ),
  logdet: ofMatrix((x): Tensor => linalg.logdet(x), special),
  slogdet: ofMatrix((x): Tensor[] => Object.values(linalg.slogdet(x)), numpy),
  fft: special("FFT: xs", (xs) => parts(signal.fft(join(xs)))),
  fft2: special("FFT2: xs", (xs) => parts(signal.fft2d(join(xs)))),
  ifft2: special("IFFT2: xs", (xs) => parts(signal.ifft2d(join(xs)))),
  rfft: special("RFFT: x; fftLength?", (x, length) => parts(signal.rfft(toFloat(x), lengthOption(length)))),
  irfft: special("IRFFT: xs; fftLength?", (xs, length): Tensor => signal.irfft(join(xs), lengthOption(length))),
  stft: special("STFT: x; sequenceLength, sequenceStride, fftLength, window='hann', center=true", shortTimeTransform),
  istft: special(
    "ISTFT: xs; sequenceLength, sequenceStride, fftLength, length?, window='hann', center=true",
    inverseShortTimeTransform,
  ),
  extractSequences: special(
    "x; sequenceLength, sequenceStride",
    (x, length, stride): Tensor => signal.frame(x, length, stride),
  ),
};
