// Elementwise kernels, reductions and products.

import * as tfjs from "@tensorflow/tfjs-core";
import type { Tensor } from "../../core/tensor.ts";
import { ZerosLike } from "../../ops/array/shapes.ts";
import { BitwiseAnd } from "../../ops/bitwise/bits.ts";
import { Einsum } from "../../ops/linalg/einsum.ts";
import {
  Abs,
  AddN,
  AddV2,
  Mul,
  Neg,
  RealDiv,
  Sign,
  Square,
  SquaredDifference,
  Sub,
} from "../../ops/math/arithmetic.ts";
import {
  Equal,
  Greater,
  GreaterEqual,
  IsFinite,
  IsInf,
  IsNan,
  Less,
  LessEqual,
  LogicalAnd,
  LogicalNot,
  LogicalOr,
  NotEqual,
} from "../../ops/math/comparison.ts";
import { Complex, ComplexAbs, Imag, Real } from "../../ops/math/complex.ts";
import { FloorDiv, FloorMod, Reciprocal } from "../../ops/math/division.ts";
import { Erf } from "../../ops/math/erf.ts";
import { Exp, Expm1, Log, Log1p, Pow, Rsqrt, Sigmoid, Sqrt } from "../../ops/math/exponential.ts";
import { Acosh, Asinh, Atanh, Cosh, Sinh, Tanh } from "../../ops/math/hyperbolic.ts";
import { BatchMatMulV2 } from "../../ops/math/products.ts";
import { Ceil, Floor, Round } from "../../ops/math/rounding.ts";
import { ClipByValue, Maximum, Minimum, SelectV2 } from "../../ops/math/selection.ts";
import { Acos, Asin, Atan, Atan2, Cos, Sin, Tan } from "../../ops/math/trigonometry.ts";
import { ArgMax, ArgMin } from "../../ops/reduction/positions.ts";
import { All, Any, Max, Mean, Min, Prod, Sum } from "../../ops/reduction/reduce.ts";
import { Cumprod, Cumsum } from "../../ops/reduction/scans.ts";
import { FFT, IFFT } from "../../ops/signal/fft.ts";
import { cast, float, type Kernels, numeric, type TfjsKernel, upcast } from "./kernel.ts";

type Unary = (inputs: { x: Tensor }) => Tensor;
type Binary = (inputs: { x: Tensor; y: Tensor }) => Tensor;
type Reduction = (inputs: { input: Tensor; reduction_indices: number[] }, attrs: { keep_dims: boolean }) => Tensor;

const ofFloat =
  (op: Unary): TfjsKernel =>
  ({ x }) =>
    op({ x: float(x) });

const ofNumber =
  (op: Unary): TfjsKernel =>
  ({ x }) =>
    op({ x: numeric(x) });

const rounding =
  (op: Unary): TfjsKernel =>
  ({ x }) =>
    x.dtype === "float32" ? op({ x }) : x;

const binary =
  (op: Binary, convert = numeric): TfjsKernel =>
  ({ a, b }) => {
    const [x, y] = upcast(a, b).map(convert);
    return op({ x, y });
  };

/** TF.js gives a number for an integer divided by zero, where TensorFlow fails. */
const dividing =
  (op: Binary): Binary =>
  ({ x, y }) => {
    if (x.dtype !== "int32") return op({ x, y });
    const isZero = Equal({ x: y, y: 0 });
    return SelectV2({
      condition: isZero,
      t: ZerosLike({ x }),
      e: op({ x, y: SelectV2({ condition: isZero, t: 1, e: y }) }),
    });
  };

const reduction =
  (op: Reduction, convert = numeric): TfjsKernel =>
  ({ x }, { axis, reductionIndices, keepDims }: Partial<tfjs.SumAttrs & tfjs.MaxAttrs>) => {
    const axes = tfjs.util.parseAxisParam((axis ?? reductionIndices) as number[], [...x.dims]);
    return op({ input: convert(x), reduction_indices: [...new Set(axes)] }, { keep_dims: Boolean(keepDims) });
  };

const extremum =
  (op: Reduction): TfjsKernel =>
  (inputs, attrs) =>
    cast(reduction(op)(inputs, attrs) as Tensor, inputs.x.dtype);

const position =
  (op: typeof ArgMax): TfjsKernel =>
  ({ x }, { axis }: tfjs.ArgMaxAttrs) =>
    op({ input: x, dimension: [axis].flat()[0] }, { output_type: "int32" });

const scan =
  (op: typeof Cumsum): TfjsKernel =>
  ({ x }, { axis, exclusive, reverse }: tfjs.CumsumAttrs) =>
    op({ x: numeric(x), axis }, { exclusive: Boolean(exclusive), reverse: Boolean(reverse) });

export function matMul(a: Tensor, b: Tensor, { transposeA, transposeB }: tfjs.BatchMatMulAttrs): Tensor {
  const [x, y] = upcast(a, b).map(numeric);
  return BatchMatMulV2({ x, y }, { adj_x: Boolean(transposeA), adj_y: Boolean(transposeB) });
}

export const mathKernels: Kernels = {
  Abs: ofNumber(Abs),
  Acos: ofFloat(Acos),
  Acosh: ofFloat(Acosh),
  Asin: ofFloat(Asin),
  Asinh: ofFloat(Asinh),
  Atan: ofFloat(Atan),
  Atanh: ofFloat(Atanh),
  Ceil: rounding(Ceil),
  Cos: ofFloat(Cos),
  Cosh: ofFloat(Cosh),
  Erf: ofFloat(Erf),
  Exp: ofFloat(Exp),
  Expm1: ofFloat(Expm1),
  Floor: rounding(Floor),
  IsFinite: ofFloat(IsFinite),
  IsInf: ofFloat(IsInf),
  IsNan: ofFloat(IsNan),
  Log: ofFloat(Log),
  Log1p: ofFloat(Log1p),
  LogicalNot: ({ x }) => LogicalNot({ x }),
  Neg: ofNumber(Neg),
  Reciprocal: ofFloat(Reciprocal),
  Round: rounding(Round),
  Rsqrt: ofFloat(Rsqrt),
  Sigmoid: ofFloat(Sigmoid),
  Sign: ofNumber(({ x }) => SelectV2({ condition: Equal({ x, y: x }), t: Sign({ x }), e: 0 })),
  Sin: ofFloat(Sin),
  Sinh: ofFloat(Sinh),
  Sqrt: ofFloat(Sqrt),
  Square: ofNumber(Square),
  // TF.js rounds a float64 result, and near a pole float32's last bit is more than its specs allow.
  Tan: ({ x }) => float(Tan({ x: cast(x, "float64") })),
  Tanh: ofFloat(Tanh),
  Step({ x }, { alpha }: tfjs.StepAttrs) {
    const real = float(x);
    const rest = SelectV2({ condition: IsNan({ x: real }), t: real, e: alpha });
    return cast(SelectV2({ condition: Greater({ x: real, y: 0 }), t: 1, e: rest }), x.dtype);
  },
  ClipByValue({ x }, { clipValueMin, clipValueMax }: tfjs.ClipByValueAttrs) {
    const exact = x.dtype === "float32" ? x : cast(x, "float64");
    return cast(ClipByValue({ t: exact, clip_value_min: clipValueMin, clip_value_max: clipValueMax }), x.dtype);
  },
  Cast({ x }, { dtype }: tfjs.CastAttrs) {
    if (x.dtype === "float32" && dtype === "int32")
      return cast(SelectV2({ condition: IsFinite({ x }), t: x, e: 0 }), dtype);
    return cast(x, dtype);
  },

  Add: binary(AddV2),
  Atan2: binary(({ x, y }) => Atan2({ y: x, x: y }), float),
  BitwiseAnd: binary(BitwiseAnd),
  Equal: binary(Equal),
  FloorDiv: binary(dividing(FloorDiv)),
  Greater: binary(Greater),
  GreaterEqual: binary(GreaterEqual),
  Less: binary(Less),
  LessEqual: binary(LessEqual),
  LogicalAnd: ({ a, b }) => LogicalAnd({ x: a, y: b }),
  LogicalOr: ({ a, b }) => LogicalOr({ x: a, y: b }),
  LogicalXor: binary(NotEqual),
  Maximum: binary(Maximum),
  Minimum: binary(Minimum),
  Mod: binary(dividing(FloorMod)),
  Multiply: (inputs, attrs) =>
    inputs.a.dtype === "bool" && inputs.b.dtype === "bool"
      ? LogicalAnd({ x: inputs.a, y: inputs.b })
      : binary(Mul)(inputs, attrs),
  NotEqual: binary(NotEqual),
  Pow: binary(({ x, y }) => {
    if (x.dtype !== "int32") return Pow({ x, y });
    // TensorFlow refuses an integer's negative powers. Only those of 1 and -1 do not truncate to 0.
    const isFraction = LogicalAnd({ x: Less({ x: y, y: 0 }), y: NotEqual({ x: Abs({ x }), y: 1 }) });
    return SelectV2({ condition: isFraction, t: 0, e: Pow({ x, y: Abs({ x: y }) }) });
  }),
  RealDiv: binary(RealDiv, (x) => (x.dtype === "complex64" ? x : float(x))),
  SquaredDifference: binary(SquaredDifference),
  Sub: binary(Sub),
  AddN: (inputs) => AddN({ inputs: Object.values(inputs).map(numeric) }),
  Select({ condition, t, e }) {
    const [yes, no] = upcast(t, e);
    return SelectV2({ condition, t: yes, e: no });
  },

  Complex: ({ real, imag }) => Complex({ real: float(real), imag: float(imag) }),
  ComplexAbs: ({ x }) => ComplexAbs({ x }),
  Real: ({ input }) => Real({ input }),
  Imag: ({ input }) => Imag({ input }),
  FFT: ({ input }) => FFT({ input }),
  IFFT: ({ input }) => IFFT({ input }),

  All: reduction(All, (x) => x),
  Any: reduction(Any, (x) => x),
  Max: extremum(Max),
  Mean: reduction(Mean, float),
  Min: extremum(Min),
  Prod: reduction(Prod),
  Sum: reduction(Sum),
  ArgMax: position(ArgMax),
  ArgMin: position(ArgMin),
  Cumprod: scan(Cumprod),
  Cumsum: scan(Cumsum),

  BatchMatMul: ({ a, b }, attrs: tfjs.BatchMatMulAttrs) => matMul(a, b, attrs),
  Einsum(inputs, { equation }: tfjs.EinsumAttrs) {
    const operands = upcast(...Object.values(inputs)).map(numeric);
    const { allDims, idDims } = tfjs.backend_util.decodeEinsumEquation(equation, operands.length);
    tfjs.backend_util.checkEinsumDimSizes(allDims.length, idDims, operands as never);
    return Einsum({ inputs: operands }, { equation: equation.replace(/\s/g, "") });
  },
};
