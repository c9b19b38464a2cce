// Random ops with a set of parameters for each position of their last axes.

import { type CustomKernel, custom } from "../../compiler/custom.ts";
import { workOf } from "../../compiler/schedule/launch.ts";
import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { allocate, type DType, finiteRange, indexTypes, isFloat } from "../../core/dtypes.ts";
import { blank, fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  broadcastShapes,
  formatShape,
  type PartialShape,
  type Shape,
  shapesCompatible,
  sizeOf,
} from "../../core/shape.ts";
import { HostTensor, type Tensor, type TensorInfo } from "../../core/tensor.ts";
import { add, div, mul, neg, sub, unbroadcast } from "../compose.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { epsilonOf } from "../linalg/shapes.ts";
import { Cast } from "../math/cast.ts";
import { Equal } from "../math/comparison.ts";
import { Erfc } from "../math/erf.ts";
import { Exp, Log, Log1p } from "../math/exponential.ts";
import { Maximum, Minimum, SelectV2 } from "../math/selection.ts";
import { IgammaGradA, Lgamma } from "../math/special.ts";
import { runProgram } from "../programs.ts";
import { type Position, positionOfKey } from "../random/distributions.ts";
import { reserve, seedAttrs } from "../random/generators.ts";
import { type KeyCounter, RESERVED_PER_VALUE, WordStream } from "../random/sampling.ts";
import { RngReadAndSkip } from "../random/state.ts";
import {
  checkAlgorithm,
  checkKey,
  checkSeed,
  PHILOX,
  positionOf,
  StatelessRandomUniformFullInt,
} from "../random/stateless.ts";
import { binomial, type DrawValue, gamma, poisson, truncatedNormal } from "./rejection.ts";
import { type DrawVector, emitDraws, gammaVector, poissonVector } from "./rejection-kernels.ts";

const floats = ["float16", "float32", "float64"] as const;
const numbers = [...floats, ...indexTypes] as const;
const seedType = attr.type(indexTypes, "int64");

export const SMALLEST_NORMAL: Partial<Record<DType, number>> = {
  float16: 2 ** -14,
  float32: 2 ** -126,
  float64: 2 ** -1022,
};

/** The shape that was asked for, followed by that of the parameter. */
function extendedShape(shape: TensorInfo, parameter: TensorInfo): PartialShape {
  const leading = shapeFrom(shape, "shape");
  return leading && parameter.shape && [...leading, ...parameter.shape];
}

/** The shape that was asked for, which must end in that of the parameters. */
function wholeShape(shape: TensorInfo, ...parameters: TensorInfo[]): PartialShape {
  const whole = shapeFrom(shape, "shape");
  const batch = parameters.map((parameter) => parameter.shape).reduce((a, b) => broadcastShapes(a, b));
  if (whole && batch && !shapesCompatible(whole.slice(Math.max(whole.length - batch.length, 0)), batch))
    throw invalidArgument(
      `shape must end in ${formatShape(batch)}, that of the parameters, but is ${formatShape(whole)}.`,
    );
  return whole;
}

const batchOf = (parameters: readonly HostTensor[]): Shape =>
  parameters.map(({ dims }) => dims).reduce((a, b) => broadcastShapes(a, b));

interface Distribution {
  /** It must spell out all that the two samplers depend on. */
  readonly name: string;
  samplerFor(stream: WordStream, ...parameters: number[]): DrawValue;
  readonly drawVector?: DrawVector;
}

const CYCLES_PER_VECTOR = 1000;

/** The values of each set of parameters, as a row. The parameters are float64, and repeat along their rows. */
function drawRows({ name, samplerFor, drawVector }: Distribution, { key, counter }: Position, given: Value[]): Value {
  const kernel: CustomKernel = {
    name,
    interpret([key, counter, ...parameters], shape) {
      const [stream, columns, values] = [
        new WordStream({ key, counter }),
        parameters.map(numbersOf),
        allocate("float64", sizeOf(shape)),
      ];
      for (let index = 0; index < values.length; ) {
        const sampler = samplerFor(stream, ...columns.map((column) => column[index]));
        for (const end = index + shape[1]; index < end; index++) values[index] = sampler(index);
      }
      return fromNumbers("float64", shape, values);
    },
    emit: drawVector && ((k) => emitDraws(k, drawVector)),
    launch: (_, { count }, { lanes }) => ({
      parameters: {},
      units: count,
      work: workOf(count, CYCLES_PER_VECTOR / lanes),
    }),
  };
  return custom(kernel, [key.reshape([2]), counter.reshape([4]), ...given], "float64", given[0].dims);
}

/** Draws all the values of one set of parameters before those of the next. */
function drawEach(
  { key, counter }: KeyCounter,
  parameters: readonly HostTensor[],
  { shapes, dtypes }: { readonly shapes: Shape; readonly dtypes: DType },
  distribution: Distribution,
): HostTensor {
  if (sizeOf(shapes) === 0) return blank(dtypes, shapes);
  const batch = batchOf(parameters);
  const rows = [sizeOf(batch), sizeOf(shapes) / sizeOf(batch)];
  const spread = (parameter: Value): Value =>
    parameter.cast("float64").broadcastTo(batch).reshape([rows[0], 1]).broadcastTo(rows);
  const x = runProgram(`${distribution.name} ${rows}`, [key, counter, ...parameters], (key, counter, ...given) =>
    drawRows(distribution, positionOfKey(key, counter), given.map(spread)).moveAxis(0, 1),
  );
  if (!isFloat(dtypes) && !numbersOf(x).every(Number.isFinite))
    throw invalidArgument(`the parameters must be finite for results of ${dtypes}.`);
  return inContext(EAGER, () => Cast({ x: x.withShape(shapes) }, { DstT: dtypes })).host();
}

const GAMMA: Distribution = { name: "gamma", samplerFor: gamma, drawVector: gammaVector };

/** The derivative of a sample by `alpha` at a fixed quantile (Figurnov and others, 2018). */
export const RandomGammaGrad = defineOp("RandomGammaGrad", {
  inputs: { alpha: "T", sample: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(["float32", "float64"]) },
  isElementwise: true,
  shape: ({ alpha, sample }) => broadcastShapes(alpha.shape, sample.shape),
  expand({ alpha, sample }) {
    // The density's logarithm is a small difference of large terms.
    const [a, x] = [alpha, sample].map((input) => Cast({ x: input }, { DstT: "float64" }));
    const density = Exp({ x: sub(sub(mul(sub(a, 1), Log({ x })), x), Lgamma({ x: a })) });
    const slope = SelectV2({ condition: Equal({ x, y: 0 }), t: x, e: neg(div(IgammaGradA({ a, x }), density)) });
    return Cast({ x: slope }, { DstT: alpha.dtype });
  },
});

const gammaGradient = {
  saves: ["alpha", "output"],
  alpha: (upstream: Tensor, { alpha, output }: Record<"alpha" | "output", Tensor>): Tensor =>
    unbroadcast(mul(upstream, RandomGammaGrad({ alpha, sample: output })), alpha),
} as const;

export const RandomGamma = defineOp("RandomGamma", {
  inputs: { shape: "S", alpha: "T" },
  outputs: { output: "T" },
  attrs: { ...seedAttrs, S: attr.type(indexTypes), T: attr.type(floats) },
  effect: "own",
  shape: ({ shape, alpha }) => extendedShape(shape, alpha),
  kernel: ({ alpha }, attrs, context) =>
    drawEach(
      reserve("RandomGamma", attrs, context, sizeOf(context.shapes) * RESERVED_PER_VALUE),
      [alpha],
      context,
      GAMMA,
    ),
  gradient: gammaGradient,
});

export const StatelessRandomGammaV2 = defineOp("StatelessRandomGammaV2", {
  inputs: { shape: "T", seed: "Tseed", alpha: "dtype" },
  outputs: { output: "dtype" },
  attrs: { dtype: attr.type(floats), T: attr.type(indexTypes), Tseed: seedType },
  shape({ shape, seed, alpha }) {
    checkSeed(seed);
    return wholeShape(shape, alpha);
  },
  kernel: ({ seed, alpha }, _, context) => drawEach(positionOf(seed), [alpha], context, GAMMA),
  gradient: gammaGradient,
});

export const StatelessRandomGammaV3 = defineOp("StatelessRandomGammaV3", {
  inputs: { shape: "shape_dtype", key: "uint64", counter: "uint64", alg: "int32", alpha: "dtype" },
  outputs: { output: "dtype" },
  attrs: { dtype: attr.type(floats), shape_dtype: attr.type(indexTypes, "int32") },
  shape(inputs) {
    checkKey(inputs);
    return wholeShape(inputs.shape, inputs.alpha);
  },
  kernel: (inputs, _, context) => drawEach(inputs, [inputs.alpha], context, GAMMA),
  gradient: gammaGradient,
});

function poissonOf(rates: HostTensor, dtype: DType): Distribution {
  const highest = Number(finiteRange(dtype)[1]);
  const excessive = numbersOf(rates).find((rate) => rate > highest);
  if (excessive)
    throw invalidArgument(`a rate of ${excessive} gives counts beyond ${highest}, which the dtype ends at.`);
  return {
    name: `Poisson up to ${highest}`,
    samplerFor: (stream, rate) => poisson(stream, rate, highest),
    drawVector: poissonVector(highest),
  };
}

export const RandomPoissonV2 = defineOp("RandomPoissonV2", {
  inputs: { shape: "S", rate: "R" },
  outputs: { output: "dtype" },
  attrs: {
    ...seedAttrs,
    S: attr.type(indexTypes),
    R: attr.type(numbers, "float64"),
    dtype: attr.type(numbers, "int64"),
  },
  effect: "own",
  shape: ({ shape, rate }) => extendedShape(shape, rate),
  kernel({ rate }, attrs, context) {
    const start = reserve("RandomPoissonV2", attrs, context, sizeOf(context.shapes) * RESERVED_PER_VALUE);
    return drawEach(start, [rate], context, poissonOf(rate, attrs.dtype));
  },
  gradient: null,
});

export const StatelessRandomPoisson = defineOp("StatelessRandomPoisson", {
  inputs: { shape: "T", seed: "Tseed", lam: "Rtype" },
  outputs: { output: "dtype" },
  attrs: { Rtype: attr.type(numbers), dtype: attr.type(numbers), T: attr.type(indexTypes), Tseed: seedType },
  shape({ shape, seed, lam }) {
    checkSeed(seed);
    return wholeShape(shape, lam);
  },
  kernel: ({ seed, lam }, { dtype }, context) => drawEach(positionOf(seed), [lam], context, poissonOf(lam, dtype)),
  gradient: null,
});

const binomialAttrs = {
  S: attr.type(indexTypes),
  T: attr.type(numbers, "float64"),
  dtype: attr.type(numbers, "int64"),
};
const binomialOf = (dtype: DType): Distribution => ({
  name: `binomial of ${dtype}`,
  samplerFor: (stream, count, p) => binomial(stream, count, p, (x) => numbersOf(fromNumbers(dtype, [], [x]))[0]),
});

export const StatelessRandomBinomial = defineOp("StatelessRandomBinomial", {
  inputs: { shape: "S", seed: "Tseed", counts: "T", probs: "T" },
  outputs: { output: "dtype" },
  attrs: { ...binomialAttrs, Tseed: seedType },
  shape({ shape, seed, counts, probs }) {
    checkSeed(seed);
    return wholeShape(shape, counts, probs);
  },
  kernel: ({ seed, counts, probs }, { T }, context) =>
    drawEach(positionOf(seed), [counts, probs], context, binomialOf(T)),
  gradient: null,
});

export const StatefulRandomBinomial = defineOp("StatefulRandomBinomial", {
  inputs: { resource: "resource", algorithm: "int64", shape: "S", counts: "T", probs: "T" },
  outputs: { output: "dtype" },
  attrs: binomialAttrs,
  effect: "write",
  shape({ algorithm, shape, counts, probs }) {
    checkAlgorithm(algorithm);
    return wholeShape(shape, counts, probs);
  },
  kernel({ resource, counts, probs }, { T }, context) {
    // TensorFlow moves the state on by 50 numbers for each value, and by three more values for each set of parameters.
    const delta = BigInt(50 * (sizeOf(context.shapes) + 3 * sizeOf(batchOf([counts, probs]))));
    const before = inContext(EAGER, () => RngReadAndSkip({ resource, alg: PHILOX, delta })).host();
    const state = BigUint64Array.from(before.storage as BigInt64Array);
    const [counter, key] = [
      new HostTensor("uint64", [2], state.slice(0, 2)),
      new HostTensor("uint64", [1], state.slice(2)),
    ];
    return drawEach({ key, counter }, [counts, probs], context, binomialOf(T));
  },
  gradient: null,
});

export const StatelessParameterizedTruncatedNormal = defineOp("StatelessParameterizedTruncatedNormal", {
  inputs: { shape: "S", seed: "Tseed", means: "dtype", stddevs: "dtype", minvals: "dtype", maxvals: "dtype" },
  outputs: { output: "dtype" },
  attrs: { S: attr.type(indexTypes), Tseed: seedType, dtype: attr.type(floats) },
  shape({ shape, seed, means, stddevs, minvals, maxvals }) {
    checkSeed(seed);
    return wholeShape(shape, means, stddevs, minvals, maxvals);
  },
  kernel: ({ seed, means, stddevs, minvals, maxvals }, { dtype }, context) =>
    drawEach(positionOf(seed), [means, stddevs, minvals, maxvals], context, {
      name: `bounded normal of ${dtype}`,
      samplerFor: (stream, ...parameters) => truncatedNormal(stream, parameters, dtype === "float64"),
    }),
  // As in TensorFlow, the mean and the deviation move the bounds with them.
  gradient: {
    saves: ["means", "stddevs", "minvals", "maxvals", "output"],
    all(upstream, { means, stddevs, minvals, maxvals, output }, { dtype }) {
      const [z, low, high] = [output, minvals, maxvals].map((x) => div(sub(x, means), stddevs));
      const [below, belowLow, belowHigh] = [z, low, high].map((x) => Erfc({ x: mul(x, -Math.SQRT1_2) }));
      const share = div(sub(below, belowLow), sub(belowHigh, belowLow));
      const quantile = Minimum({
        x: Maximum({ x: share, y: SMALLEST_NORMAL[dtype] as number }),
        y: 1 - epsilonOf(dtype),
      });
      const through = (bound: Tensor, logShare: Tensor): Tensor =>
        mul(upstream, Exp({ x: add(mul(sub(mul(z, z), mul(bound, bound)), 0.5), logShare) }));
      return {
        means: unbroadcast(upstream, means),
        stddevs: unbroadcast(mul(upstream, z), stddevs),
        minvals: unbroadcast(through(low, Log1p({ x: neg(quantile) })), minvals),
        maxvals: unbroadcast(through(high, Log({ x: quantile })), maxvals),
      };
    },
  },
});

export const NonDeterministicInts = defineOp("NonDeterministicInts", {
  inputs: { shape: "shape_dtype" },
  outputs: { output: "dtype" },
  attrs: { dtype: attr.type(undefined, "int64"), shape_dtype: attr.type(undefined, "int64") },
  effect: "own",
  shape: ({ shape }) => shapeFrom(shape, "shape"),
  kernel(_, { dtype }, { shapes: shape }) {
    const seed = new HostTensor("int64", [2], crypto.getRandomValues(new BigInt64Array(2)));
    return inContext(EAGER, () => StatelessRandomUniformFullInt({ shape, seed }, { dtype })).host();
  },
  gradient: null,
});
