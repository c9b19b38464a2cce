// Elementwise operators.

import { isFloat } from "../../../core/dtypes.ts";
import type { Tensor } from "../../../core/tensor.ts";
import type { FusedActivation } from "../../../formats/tflite/schema.ts";
import { BitwiseAnd, BitwiseXor, LeftShift, RightShift } from "../../../ops/bitwise/bits.ts";
import { add, mul, sub } from "../../../ops/compose.ts";
import { Abs, AddN, AddV2, Div, Mul, Neg, Sign, Square, SquaredDifference } from "../../../ops/math/arithmetic.ts";
import {
  Equal,
  Greater,
  GreaterEqual,
  Less,
  LessEqual,
  LogicalAnd,
  LogicalNot,
  LogicalOr,
  NotEqual,
} from "../../../ops/math/comparison.ts";
import { ComplexAbs, Imag, Real } from "../../../ops/math/complex.ts";
import { Bucketize } from "../../../ops/math/counting.ts";
import { FloorDiv, FloorMod } from "../../../ops/math/division.ts";
import { Erf } from "../../../ops/math/erf.ts";
import { Exp, Log, Pow, Rsqrt, Sigmoid, Sqrt } from "../../../ops/math/exponential.ts";
import { Tanh } from "../../../ops/math/hyperbolic.ts";
import { Ceil, Floor, Round } from "../../../ops/math/rounding.ts";
import { Maximum, Minimum, SelectV2 } from "../../../ops/math/selection.ts";
import { Atan2, Cos, Sin } from "../../../ops/math/trigonometry.ts";
import { Elu, LeakyRelu, Relu6 } from "../../../ops/nn/activations.ts";
import { FakeQuantWithMinMaxArgs } from "../../../ops/quantize/fake.ts";
import {
  cast,
  centered,
  clamp,
  fixedPointOf,
  fromSteps,
  isQuantizedByte,
  type QuantizedTensor,
  type Range,
  rangeOf,
  requantize,
  rescale,
  roundingShift,
  scaleOf,
  shiftRight,
  UNBOUNDED,
} from "../quantization.ts";
import {
  ACTIVATION_RANGES,
  activate,
  type OperatorSite,
  type OperatorTable,
  onReals,
  onStored,
  type Translation,
} from "../site.ts";

const { fround } = Math;

/** An input as int32 steps of its scale. */
interface Steps {
  readonly values: Tensor;
  readonly scale: number;
}

type OnSteps = (inputs: readonly Steps[], output: QuantizedTensor, range: Range) => Tensor | undefined;

/** Gives what `compute` makes of the inputs, if they and the output are all quantised to 8 bits. */
function onBytes(site: OperatorSite, compute: OnSteps, range: Range | undefined): Tensor | undefined {
  const { output, operator } = site;
  if (!range || !isQuantizedByte(output) || !operator.inputs.every(isQuantizedByte)) return undefined;
  const inputs = operator.inputs.map((info, i) => ({
    values: centered(site.input(i), info, "int32"),
    scale: scaleOf(info),
  }));
  return compute(inputs, output, range);
}

/** An operator whose 8-bit form rounds otherwise than quantising the real result would. */
const withByteForm =
  (compute: OnSteps, otherwise: Translation): Translation =>
  (site) =>
    onBytes(site, compute, UNBOUNDED) ?? otherwise(site);

const arithmetic =
  (
    options: "Add" | "Sub" | "Mul" | "Div",
    onFloats: (x: Tensor, y: Tensor) => Tensor,
    compute?: OnSteps,
  ): Translation =>
  (site) => {
    const { activation } = site.options(options);
    const quantized = compute && onBytes(site, compute, ACTIVATION_RANGES[activation]);
    return quantized ?? activate(onFloats(site.real(0), site.real(1)), activation);
  };

/** XNNPACK adds in fixed point, with 21 bits for the larger factor. */
const sumOfSteps =
  (sign: 1 | -1): OnSteps =>
  ([x, y], output, range) => {
    const factors = [x.scale, sign * y.scale].map((scale) => fround(scale / scaleOf(output)));
    const bits = 20 - Math.floor(Math.log2(Math.max(...factors.map(Math.abs))));
    if (!(bits >= 1 && bits <= 30)) return undefined;
    const [first, second] = [x, y].map(({ values }, i) =>
      mul(values, Math.sign(factors[i]) * Math.round(Math.abs(factors[i]) * 2 ** bits)),
    );
    return fromSteps(roundingShift(add(first, second), bits, "up"), output, range);
  };

const productOfSteps: OnSteps = ([x, y], output, range) =>
  requantize(mul(x.values, y.values), fround(x.scale * y.scale) / scaleOf(output), output, range);

const SQUARED_DIFFERENCE_BITS = 7;

const squaredDifferenceOfSteps: OnSteps = (inputs, output) => {
  const common = 2 * Math.max(...inputs.map(({ scale }) => scale));
  const [x, y] = inputs.map(({ values, scale }) => rescale(mul(values, 2 ** SQUARED_DIFFERENCE_BITS), scale / common));
  const factor = (common * common) / (4 ** SQUARED_DIFFERENCE_BITS * scaleOf(output));
  return fromSteps(rescale(Square({ x: sub(x, y) }), factor), output);
};

/** TFLite computes it in 16-bit fixed point, with the input in the upper bits. */
const hardSwishOfSteps: OnSteps = ([x], output) => {
  const fine = mul(x.values, 128);
  const [toOutput, toGate] = [scaleOf(output), 3 / 2 ** 15].map((scale) => fixedPointOf(fround(x.scale / 128 / scale)));
  if (toOutput.exponent > 0) return undefined;
  const times = (y: Tensor, fraction: number): Tensor =>
    roundingShift(mul(y, Math.min(2 ** 15 - 1, Math.round(fraction / 2 ** 16))), 15, "up");
  const raised = (y: Tensor, bits: number): Tensor =>
    bits > 0 ? clamp(mul(y, 2 ** Math.min(bits, 15)), rangeOf("int16")) : y;
  const scaled = times(raised(fine, toGate.exponent - 1), toGate.fraction);
  const centeredGate = toGate.exponent > 0 ? raised(scaled, 1) : roundingShift(scaled, -toGate.exponent);
  const product = mul(shiftRight(add(centeredGate, 2 ** 15), 1), times(fine, toOutput.fraction));
  // This division alone rounds towards zero.
  const truncated = shiftRight(sub(product, mul(shiftRight(product, 31), 2 ** 15 - 1)), 15);
  return fromSteps(roundingShift(truncated, -toOutput.exponent), output);
};

const RSQRT_BITS = 20;

const rsqrtOfSteps: OnSteps = ([x], output) => {
  const roots = Round({ x: mul(Rsqrt({ x: cast(x.values, "float32") }), 2 ** RSQRT_BITS) });
  const factor = 1 / fround(fround(Math.sqrt(x.scale)) * scaleOf(output));
  // Zero's is infinite, and must only stay large.
  return fromSteps(rescale(cast(clamp(roots, [0, 2 ** 30]), "int32"), factor / 2 ** RSQRT_BITS), output);
};

const clamping = (range: Range, activation?: FusedActivation): Translation =>
  withByteForm(
    ([x], output) => fromSteps(rescale(x.values, fround(x.scale / scaleOf(output))), output, range),
    (site) => (activation ? activate(site.real(0), activation) : clamp(site.real(0), range)),
  );

const bySign = (x: Tensor, ifPositive: Tensor, ifNegative: Tensor): Tensor =>
  SelectV2({ condition: GreaterEqual({ x, y: 0 }), t: ifPositive, e: ifNegative });

/** XNNPACK's quicker scaling of a byte, by a factor with 8 bits of fraction. */
const scaleCoarsely = (x: Tensor, factor: number): Tensor => roundingShift(mul(x, Math.round(256 * factor)), 8, "up");

const fitsCoarsely = (factor: number): boolean => Math.abs(factor) >= 2 ** -8 && Math.abs(factor) < 2 ** 7;

function changeScale(site: OperatorSite): Tensor {
  const [x, info, { output }] = [site.input(0), site.info(0), site];
  if (!info.quantization || !output.quantization || isFloat(x.dtype)) return x;
  const [steps, factor] = [centered(x, info as QuantizedTensor, "int32"), scaleOf(info) / scaleOf(output)];
  const areBytes = isQuantizedByte(info) && isQuantizedByte(output);
  const scaled = (): Tensor => {
    if (factor === 1) return steps;
    if (!areBytes) return rescale(steps, factor);
    return info.dtype === output.dtype && fitsCoarsely(factor)
      ? scaleCoarsely(steps, fround(factor))
      : rescale(steps, factor, "up");
  };
  return fromSteps(scaled(), output as QuantizedTensor);
}

function gelu(x: Tensor, isApproximate: boolean): Tensor {
  const inner = isApproximate
    ? Tanh({ x: mul(add(x, mul(mul(Square({ x }), x), 0.044715)), Math.sqrt(2 / Math.PI)) })
    : Erf({ x: mul(x, Math.SQRT1_2) });
  return mul(mul(x, 0.5), add(inner, 1));
}

const partOfComplex = (op: Parameters<typeof onStored>[0]): Translation =>
  onStored(op, ({ output }) => ({ Tout: output.dtype }));

export const MATH_OPERATORS: OperatorTable = {
  ABS: withByteForm(
    ([x], output) => fromSteps(rescale(Abs({ x: x.values }), fround(x.scale / scaleOf(output))), output),
    onReals(Abs),
  ),
  ADD: arithmetic("Add", add, sumOfSteps(1)),
  ADD_N: (site) => AddN({ inputs: site.reals }),
  ATAN2: onReals(Atan2),
  BITWISE_XOR: onStored(BitwiseXor),
  BUCKETIZE: onReals(Bucketize, "Bucketize"),
  CEIL: onReals(Ceil),
  COMPLEX_ABS: partOfComplex(ComplexAbs),
  COS: onReals(Cos),
  DEQUANTIZE: (site) => cast(site.real(0), site.output.dtype),
  DIV: arithmetic("Div", (x, y) => Div({ x, y })),
  ELU: onReals(Elu),
  EQUAL: onReals(Equal),
  EXP: onReals(Exp),
  FAKE_QUANT: onReals(FakeQuantWithMinMaxArgs, "FakeQuant"),
  FLOOR: onReals(Floor),
  FLOOR_DIV: onReals(FloorDiv),
  FLOOR_MOD: onReals(FloorMod),
  GELU: (site) => gelu(site.real(0), site.options("Gelu").approximate),
  GREATER: onReals(Greater),
  GREATER_EQUAL: onReals(GreaterEqual),
  HARD_SWISH: withByteForm(hardSwishOfSteps, ({ reals: [x] }) => mul(x, mul(Relu6({ features: add(x, 3) }), 1 / 6))),
  IMAG: partOfComplex(Imag),
  LEAKY_RELU(site) {
    const { alpha } = site.options("LeakyRelu");
    const ofSteps: OnSteps = ([{ values, scale }], output) => {
      const factors = [1, alpha].map((slope) => fround(fround(scale / scaleOf(output)) * slope));
      const [above, below] = factors.map((factor) =>
        (factors.every(fitsCoarsely) ? scaleCoarsely : rescale)(values, factor),
      );
      return fromSteps(bySign(values, above, below), output);
    };
    return withByteForm(ofSteps, onReals(LeakyRelu, "LeakyRelu"))(site);
  },
  LESS: onReals(Less),
  LESS_EQUAL: onReals(LessEqual),
  LOG: onReals(Log),
  LOGICAL_AND: onStored(LogicalAnd),
  LOGICAL_NOT: onStored(LogicalNot),
  LOGICAL_OR: onStored(LogicalOr),
  LOGISTIC: onReals(Sigmoid),
  MAXIMUM: onStored(Maximum),
  MINIMUM: onStored(Minimum),
  MUL: arithmetic("Mul", mul, productOfSteps),
  NEG: onReals(Neg),
  NOT_EQUAL: onReals(NotEqual),
  POW: onReals(Pow),
  PRELU: withByteForm(
    ([x, alpha], output) => {
      const above = rescale(x.values, fround(x.scale / scaleOf(output)));
      const below = rescale(mul(x.values, alpha.values), fround(fround(x.scale * alpha.scale) / scaleOf(output)));
      return fromSteps(bySign(x.values, above, below), output);
    },
    ({ reals: [x, alpha] }) => bySign(x, x, mul(x, alpha)),
  ),
  QUANTIZE: changeScale,
  REAL: partOfComplex(Real),
  RELU: clamping([0, Infinity], "RELU"),
  RELU6: clamping([0, 6], "RELU6"),
  RELU_0_TO_1: clamping([0, 1]),
  RELU_N1_TO_1: clamping([-1, 1]),
  RIGHT_SHIFT: onStored(RightShift),
  ROUND: onReals(Round),
  RSQRT: withByteForm(rsqrtOfSteps, onReals(Rsqrt)),
  SIGN: onReals(Sign),
  SIN: onReals(Sin),
  SQRT: onReals(Sqrt),
  SQUARE: onReals(Square),
  SQUARED_DIFFERENCE: withByteForm(squaredDifferenceOfSteps, onReals(SquaredDifference)),
  STABLEHLO_ADD: onReals(AddV2),
  STABLEHLO_AND: (site) => onStored(site.output.dtype === "bool" ? LogicalAnd : BitwiseAnd)(site),
  STABLEHLO_MAXIMUM: onStored(Maximum),
  STABLEHLO_MINIMUM: onStored(Minimum),
  STABLEHLO_MULTIPLY: onReals(Mul),
  STABLEHLO_SHIFT_LEFT: onStored(LeftShift),
  SUB: arithmetic("Sub", sub, sumOfSteps(-1)),
  TANH: onReals(Tanh),
};
