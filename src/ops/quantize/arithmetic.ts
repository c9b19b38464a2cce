// The eight-bit arithmetic of TensorFlow 1's graph rewriter. Each operand and each result is codes and their range.
// The codes are computed by the ordinary ops, in float64, which holds their sums exactly.

import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { type DType, indexTypes, isFloat } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { broadcastShapes, mergeDims, type PartialShape, withRank } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { ConcatV2 } from "../array/joins.ts";
import { Reshape } from "../array/shapes.ts";
import { add, mul } from "../compose.ts";
import { type DefinedOp, defineOp } from "../define.ts";
import type { ArgumentTypes, AttrSpecs, AttrValues, Named, Results } from "../definition.ts";
import { ResizeBilinear } from "../image/resize.ts";
import { MatMul } from "../math/products.ts";
import { AvgPool } from "../nn/average-pooling.ts";
import { Conv2D } from "../nn/convolution.ts";
import { MaxPool } from "../nn/max-pooling.ts";
import { CodeRange, clamp, codeType, floatScalar } from "./codes.ts";

function scalarIn(bound: HostTensor): number {
  if (bound.size !== 1) throw invalidArgument(`each end of a range must be one number, but one has ${bound.size}.`);
  return scalarOf(bound);
}

const rangeOf = ({ dtype }: { dtype: DType }, min: HostTensor, max: HostTensor): CodeRange =>
  new CodeRange(dtype, scalarIn(min), scalarIn(max));

function mapped(x: Tensor, change: (value: number) => number = Number, dtype: DType = "float64"): HostTensor {
  return fromNumbers(
    dtype,
    x.dims,
    Float64Array.from(numbersOf(x.host()), (value) => change(value)),
  );
}

const centred = (x: HostTensor, { zero }: CodeRange): HostTensor => mapped(x, (code) => code - zero);
const recoded = (x: HostTensor, from: CodeRange, to: CodeRange, dtype?: DType): HostTensor =>
  mapped(x, (code) => to.encode(from.decode(code)), dtype);
const symmetric = (dtype: DType, reach: number): CodeRange => new CodeRange(dtype, -reach, reach);
const reachOf = (ranges: readonly CodeRange[]): number => Math.max(...ranges.flatMap(({ min, max }) => [-min, max]));

/** Codes in any dtype, and the range of the result. */
type Coded = readonly [codes: Tensor, range: Pick<CodeRange, "min" | "max">];

/** The op's outputs are the codes and the two ends of their range, under these names. */
function defineCoded<const I extends ArgumentTypes, const O extends ArgumentTypes, A extends AttrSpecs>(
  name: string,
  signature: { inputs: I; outputs: O; attrs: A },
  shape: (inputs: Named<I, TensorInfo>, attrs: AttrValues<A>) => PartialShape,
  compute: (inputs: Named<I, HostTensor>, attrs: AttrValues<A>) => Coded,
) {
  const names = Object.keys(signature.outputs);
  const named = <T>(...values: T[]) => Object.fromEntries(names.map((key, i) => [key, values[i]])) as Results<O, T>;
  return defineOp<I, O, A, never>(name, {
    ...signature,
    shape: (inputs, attrs) => named(shape(inputs, attrs), [], []),
    kernel(inputs, attrs) {
      const [codes, { min, max }] = inContext(EAGER, () => compute(inputs, attrs));
      const dtype = attrs[signature.outputs[names[0]]] as DType;
      return named(
        codes.dtype === dtype ? codes.host() : mapped(codes, Number, dtype),
        floatScalar(min),
        floatScalar(max),
      );
    },
    gradient: null,
  });
}

/** The shape that an ordinary op gives. */
function shapeBy({ op }: { op: DefinedOp }, inputs: readonly TensorInfo[], attrs: object): PartialShape {
  const defaults = Object.entries(op.attrs).map(([name, spec]) => [name, spec.default]);
  return op.infer(inputs, { ...Object.fromEntries(defaults), ...attrs })[0].shape;
}

/** A product of centred codes has the product of the steps as its step. */
function product(dtype: DType, operands: readonly HostTensor[], multiply: (a: Tensor, b: Tensor) => Tensor): Coded {
  const [a, b, minA, maxA, minB, maxB] = operands;
  const [left, right, { lowest, highest }] = [rangeOf(a, minA, maxA), rangeOf(b, minB, maxB), symmetric(dtype, 1)];
  if (!(left.step > 0 && right.step > 0)) throw invalidArgument("the maximum of each range must exceed its minimum.");
  const step = Math.fround(Math.fround(left.step) * Math.fround(right.step));
  const codes = mapped(multiply(centred(a, left), centred(b, right)), (code) => clamp(code, lowest, highest));
  return [codes, { min: step * lowest, max: step * highest }];
}

/** The result's range is `headroom` times the operands'. With `inWholeSteps`, an operand's step is rounded to the result's. */
function total(dtype: DType, operands: readonly HostTensor[], headroom: number, inWholeSteps = false): Coded {
  const [a, b, minA, maxA, minB, maxB] = operands;
  const ranges = [rangeOf(a, minA, maxA), rangeOf(b, minB, maxB)];
  const range = symmetric(dtype, headroom * reachOf(ranges));
  const [x, y] = [a, b].map((codes, i) => {
    const recode = (code: number): number => range.encode(ranges[i].decode(code));
    // TensorFlow recodes a lone value exactly: the first operand if it is one, or else the second.
    const isLone = i === [a, b].findIndex(({ size }) => size === 1);
    return mapped(codes, inWholeSteps && !isLone ? (code) => recode(0) + code * (recode(1) - recode(0)) : recode);
  });
  return [mapped(add(x, y), (code) => clamp(code - range.zero, range.lowest, range.highest)), range];
}

const F = "float32";
const pairAttrs = { T1: codeType(), T2: codeType(), Toutput: codeType("qint32") };
const elementwise = {
  inputs: { x: "T1", y: "T2", min_x: F, max_x: F, min_y: F, max_y: F },
  outputs: { z: "Toutput", min_z: F, max_z: F },
  attrs: pairAttrs,
} as const;
const broadcast = ({ x, y }: Record<"x" | "y", TensorInfo>): PartialShape => broadcastShapes(x.shape, y.shape);

export const QuantizedAdd = defineCoded("QuantizedAdd", elementwise, broadcast, (inputs, { Toutput }) =>
  total(Toutput, Object.values(inputs), 2 ** 14, Toutput === "qint32"),
);

export const QuantizedMul = defineCoded("QuantizedMul", elementwise, broadcast, (inputs, { Toutput }) =>
  product(Toutput, Object.values(inputs), mul),
);

export const QuantizedBiasAdd = defineCoded(
  "QuantizedBiasAdd",
  {
    inputs: { input: "T1", bias: "T2", min_input: F, max_input: F, min_bias: F, max_bias: F },
    outputs: { output: "out_type", min_out: F, max_out: F },
    attrs: { T1: codeType(), T2: codeType(), out_type: codeType() },
  },
  ({ input: { shape }, bias }) => {
    if (shape) mergeDims(shape.at(-1) ?? 0, withRank(bias.shape, 1, "bias")[0], "the channels of input and bias");
    return shape;
  },
  (inputs, { out_type }) => total(out_type, Object.values(inputs), 2 ** 17),
);

export const QuantizedMatMul = defineCoded(
  "QuantizedMatMul",
  {
    inputs: { a: "T1", b: "T2", min_a: F, max_a: F, min_b: F, max_b: F },
    outputs: { out: "Toutput", min_out: F, max_out: F },
    attrs: {
      ...pairAttrs,
      transpose_a: attr.bool(false),
      transpose_b: attr.bool(false),
      Tactivation: codeType("quint8"),
    },
  },
  ({ a, b }, attrs) => shapeBy(MatMul, [a, b], { ...attrs, T: F }),
  (inputs, { Toutput, transpose_a, transpose_b }) =>
    product(Toutput, Object.values(inputs), (a, b) => MatMul({ a, b }, { transpose_a, transpose_b })),
);

const windowAttrs = { strides: attr.ints(), padding: attr.oneOf(["SAME", "VALID"]) };

export const QuantizedConv2D = defineCoded(
  "QuantizedConv2D",
  {
    inputs: { input: "Tinput", filter: "Tfilter", min_input: F, max_input: F, min_filter: F, max_filter: F },
    outputs: { output: "out_type", min_output: F, max_output: F },
    attrs: {
      Tinput: codeType(),
      Tfilter: codeType(),
      out_type: codeType("qint32"),
      ...windowAttrs,
      dilations: attr.ints([1, 1, 1, 1]),
    },
  },
  ({ input, filter }, attrs) => shapeBy(Conv2D, [input, filter], { ...attrs, T: F }),
  (inputs, { out_type, strides, padding, dilations }) =>
    product(out_type, Object.values(inputs), (input, filter) =>
      Conv2D({ input, filter }, { strides, padding, dilations }),
    ),
);

const kept = (min: HostTensor, max: HostTensor) => ({ min: scalarIn(min), max: scalarIn(max) });

/** Keeps a mean that is a whole number from being truncated to the one below. */
const MEAN_SLACK = 1 + 2 ** -40;

const definePool = (name: string, op: { op: DefinedOp }, pool: (x: Tensor, attrs: object) => Tensor) =>
  defineCoded(
    name,
    {
      inputs: { input: "T", min_input: F, max_input: F },
      outputs: { output: "T", min_output: F, max_output: F },
      attrs: { T: codeType(), ksize: attr.ints(), ...windowAttrs },
    },
    ({ input }, attrs) => shapeBy(op, [input], attrs),
    ({ input, min_input, max_input }, { T: _, ...window }) => [pool(mapped(input), window), kept(min_input, max_input)],
  );

export const QuantizedMaxPool = definePool("QuantizedMaxPool", MaxPool, (input, attrs) => MaxPool({ input }, attrs));
export const QuantizedAvgPool = definePool("QuantizedAvgPool", AvgPool, (value, attrs) =>
  mul(AvgPool({ value }, attrs), MEAN_SLACK),
);

const defineRelu = (name: string, limit: number) =>
  defineCoded(
    name,
    {
      inputs: { features: "Tinput", min_features: F, max_features: F },
      outputs: { activations: "out_type", min_activations: F, max_activations: F },
      attrs: { Tinput: codeType(), out_type: codeType("quint8") },
    },
    ({ features }, { Tinput, out_type }) => {
      if (Tinput !== out_type)
        throw invalidArgument(`out_type must be ${Tinput}, as the features are, but is ${out_type}.`);
      return features.shape;
    },
    ({ features, min_features, max_features }) => {
      const range = rangeOf(features, min_features, max_features);
      return [mapped(features, (code) => clamp(code, range.encode(0), range.encode(limit))), range];
    },
  );

export const QuantizedRelu = defineRelu("QuantizedRelu", Infinity);
export const QuantizedRelu6 = defineRelu("QuantizedRelu6", 6);

const outputRange = { output_min: F, output_max: F } as const;

export const QuantizedReshape = defineCoded(
  "QuantizedReshape",
  {
    inputs: { tensor: "T", shape: "Tshape", input_min: F, input_max: F },
    outputs: { output: "T", ...outputRange },
    attrs: { T: attr.type(), Tshape: attr.type(indexTypes, "int32") },
  },
  ({ tensor, shape }, attrs) => shapeBy(Reshape, [tensor, shape], attrs),
  ({ tensor, shape, input_min, input_max }) => [Reshape({ tensor, shape }), kept(input_min, input_max)],
);

/** TensorFlow blends eight-bit codes with weights of seven bits, so its codes may differ from these by a few. */
export const QuantizedResizeBilinear = defineCoded(
  "QuantizedResizeBilinear",
  {
    inputs: { images: "T", size: "int32", min: F, max: F },
    outputs: { resized_images: "T", out_min: F, out_max: F },
    attrs: {
      T: attr.type(["quint8", "qint32", F]),
      align_corners: attr.bool(false),
      half_pixel_centers: attr.bool(false),
    },
  },
  ({ images, size }, attrs) => shapeBy(ResizeBilinear, [images, size], attrs),
  ({ images, size, min, max }, { T, ...corners }) => {
    const resized = ResizeBilinear({ images: mapped(images), size }, corners);
    return [
      isFloat(T) ? resized : mapped(resized, (code) => clamp(Math.round(code), -(2 ** 31), 2 ** 31 - 1)),
      kept(min, max),
    ];
  },
);

export const QuantizedConcat = defineCoded(
  "QuantizedConcat",
  {
    inputs: { concat_dim: "int32", values: "N * T", input_mins: "N * float32", input_maxes: "N * float32" },
    outputs: { output: "T", ...outputRange },
    attrs: { N: attr.int(undefined, { minimum: 2 }), T: attr.type() },
  },
  ({ concat_dim, values }, attrs) => shapeBy(ConcatV2, [...values, concat_dim], attrs),
  ({ concat_dim, values, input_mins, input_maxes }, { T }) => {
    if (!T.startsWith("q")) throw invalidArgument(`values must be quantized, but are ${T}.`);
    const ranges = values.map((codes, i) => rangeOf(codes, input_mins[i], input_maxes[i]));
    const range = T.startsWith("qu")
      ? new CodeRange(T, Math.min(0, ...ranges.map(({ min }) => min)), Math.max(...ranges.map(({ max }) => max)))
      : symmetric(T, reachOf(ranges));
    const isSame = ({ min, max }: CodeRange): boolean => min === range.min && max === range.max;
    const parts = values.map((codes, i) => (isSame(ranges[i]) ? codes : recoded(codes, ranges[i], range, T)));
    return [ConcatV2({ values: parts, axis: concat_dim }), range];
  },
);

const wideInputs = { input: "Tinput", input_min: F, input_max: F } as const;
const narrowing = {
  outputs: { output: "out_type", ...outputRange },
  attrs: { Tinput: codeType(), out_type: codeType() },
} as const;

/** From zero or the least value that occurs, to the greatest. */
function usedRange(input: HostTensor, range: CodeRange): [number, number] {
  const codes = numbersOf(input) as Int32Array;
  const least = codes.reduce((a, b) => Math.min(a, b), range.highest);
  return [Math.min(0, range.decode(least)), range.decode(codes.reduce((a, b) => Math.max(a, b), range.lowest))];
}

export const RequantizationRange = defineOp("RequantizationRange", {
  inputs: wideInputs,
  outputs: outputRange,
  attrs: { Tinput: codeType() },
  shape: () => ({ output_min: [], output_max: [] }),
  kernel({ input, input_min, input_max }) {
    const [output_min, output_max] = usedRange(input, rangeOf(input, input_min, input_max)).map(floatScalar);
    return { output_min, output_max };
  },
  gradient: null,
});

/** Unlike `encode`, this does not move the new range to give zero a code. */
function narrowed(input: HostTensor, from: CodeRange, to: CodeRange): Coded {
  const steps = (code: number): number => (to.step === 0 ? 0 : Math.round((from.decode(code) - to.min) / to.step));
  return [mapped(input, (code) => clamp(steps(code) + to.lowest, to.lowest, to.highest)), to];
}

export const Requantize = defineCoded(
  "Requantize",
  { ...narrowing, inputs: { ...wideInputs, requested_output_min: F, requested_output_max: F } },
  ({ input }) => input.shape,
  ({ input, input_min, input_max, requested_output_min, requested_output_max }, { out_type }) => {
    const range = rangeOf({ dtype: out_type }, requested_output_min, requested_output_max);
    if (!(range.min <= 0 && range.max >= range.min))
      throw invalidArgument(
        `the requested range must start at 0 or below, and rise, but is [${range.min}, ${range.max}].`,
      );
    return narrowed(input, rangeOf(input, input_min, input_max), range);
  },
);

export const QuantizeDownAndShrinkRange = defineCoded(
  "QuantizeDownAndShrinkRange",
  { ...narrowing, inputs: wideInputs },
  ({ input }) => input.shape,
  ({ input, input_min, input_max }, { out_type }) => {
    const range = rangeOf(input, input_min, input_max);
    return narrowed(input, range, new CodeRange(out_type, ...usedRange(input, range)));
  },
);

export const QuantizedBatchNormWithGlobalNormalization = defineCoded(
  "QuantizedBatchNormWithGlobalNormalization",
  {
    // biome-ignore format: a line for each operand and its range
    inputs: {
      t: "Tinput", t_min: F, t_max: F,
      m: "Tinput", m_min: F, m_max: F,
      v: "Tinput", v_min: F, v_max: F,
      beta: "Tinput", beta_min: F, beta_max: F,
      gamma: "Tinput", gamma_min: F, gamma_max: F,
    },
    outputs: { result: "out_type", result_min: F, result_max: F },
    attrs: { ...narrowing.attrs, variance_epsilon: attr.float(), scale_after_normalization: attr.bool() },
  },
  (inputs) => {
    const shape = withRank(inputs.t.shape, 4, "t");
    for (const name of ["m", "v", "beta", "gamma"] as const)
      mergeDims(withRank(inputs[name].shape, 1, name)[0], shape[3], `the channels of ${name} and t`);
    return shape;
  },
  // In fixed point, as in TensorFlow, whose range is always this one.
  (inputs, { out_type, variance_epsilon, scale_after_normalization }) => {
    const range = symmetric(out_type, 2 ** 20);
    const [values, means, variances, betas, gammas] = (["t", "m", "v", "beta", "gamma"] as const).map((name) => {
      const own = rangeOf(inputs[name], inputs[`${name}_min`], inputs[`${name}_max`]);
      return Float64Array.from(numbersOf(inputs[name]), (code) => own.decode(code));
    });
    const scales = variances.map(
      (v, i) => (scale_after_normalization ? gammas[i] : 1) / Math.sqrt(v + variance_epsilon),
    );
    const codes = values.map((x, at) => {
      const i = at % scales.length;
      const scaled = Math.trunc((range.encode(x) * range.encode(scales[i])) / range.encode(1));
      return scaled + range.encode(betas[i] - means[i] * scales[i]);
    });
    return [fromNumbers("float64", inputs.t.dims, codes), range];
  },
);
