// Fourier transforms over the last one, two or three axes.

import { zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { complexTypes, type DType, realPartOf } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  formatShape,
  indicesUpTo,
  isFullyKnown,
  mergeShapes,
  type PartialShape,
  shapesEqual,
  sizeOf,
  UNKNOWN,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import { equals, pin } from "../../core/size.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { Pack } from "../array/joins.ts";
import { Pad } from "../array/pads.ts";
import { Slice } from "../array/slices.ts";
import { add, div, mul, rankOf, reshape, shapeOf, sub, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import type { OpFunction } from "../definition.ts";
import { shapeFrom } from "../inference.ts";
import { Cast } from "../math/cast.ts";
import { FloorDiv, FloorMod } from "../math/division.ts";
import { Minimum } from "../math/selection.ts";
import { Range } from "../math/sequences.ts";
import { Prod } from "../reduction/reduce.ts";
import { binCount } from "./fft-kernel.ts";
import { inverseRealTransform, inverseTransform, realTransform, transform } from "./fourier.ts";

const complexAttrs = { Tcomplex: attr.type(complexTypes, "complex64") };
const realAttrs = { Treal: attr.type(["float32", "float64"], "float32"), ...complexAttrs };

type ComplexOp = OpFunction<{ input: "Tcomplex" }, { output: "Tcomplex" }, typeof complexAttrs>;
type RealOp = OpFunction<{ input: string; fft_length: "int32" }, { output: string }, typeof realAttrs>;

const lastAxes = (rank: number, count: number): number[] => indicesUpTo(count).map((i) => rank - count + i);

/** The number of points in a transform of these lengths. */
const pointCount = (lengths: Tensor, dtype: DType): Tensor =>
  Cast({ x: Prod({ input: lengths, reduction_indices: 0 }) }, { DstT: dtype });

const lastSizes = (x: Tensor, count: number): Tensor =>
  Slice({ input: shapeOf(x), begin: reshape(sub(rankOf(x), count), [1]), size: [count] });

/** Defines the transform over `count` axes and its inverse. Each is the other's gradient, but for a factor. */
function defineComplexPair(suffix: string, count: number): [ComplexOp, ComplexOp] {
  const define = (name: string, along: typeof transform, back: (upstream: Tensor, points: Tensor) => Tensor) =>
    defineOp(name + suffix, {
      inputs: { input: "Tcomplex" },
      batchInputs: ["input"],
      outputs: { output: "Tcomplex" },
      attrs: complexAttrs,
      shape: ({ input }) => withRankAtLeast(input.shape, count, "input"),
      lower: ({ input }) => (equals(input.count, 0) ? input : lastAxes(input.rank, count).reduce(along, input)),
      gradient: {
        saves: [],
        input: (upstream, { input }) => back(upstream, pointCount(lastSizes(input, count), input.dtype)),
      },
    });
  const forward: ComplexOp = define("FFT", transform, (input, points) => mul(inverse({ input }), points));
  const inverse: ComplexOp = define("IFFT", inverseTransform, (input, points) => div(forward({ input }), points));
  return [forward, inverse];
}

export const [FFT, IFFT] = defineComplexPair("", 1);
export const [FFT2D, IFFT2D] = defineComplexPair("2D", 2);
export const [FFT3D, IFFT3D] = defineComplexPair("3D", 3);

/** Checks a real transform, and gives the shapes of the signal and the spectrum that it relates. */
function realShapes(
  { input, fft_length }: Record<"input" | "fft_length", TensorInfo>,
  { Treal, Tcomplex }: Record<"Treal" | "Tcomplex", DType>,
  count: number,
): Record<"signal" | "spectrum", PartialShape> {
  if (realPartOf(Tcomplex) !== Treal) throw invalidArgument(`the parts of ${Tcomplex} are not ${Treal}.`);
  mergeShapes(fft_length.shape, [count], "fft_length and a list of the transformed axes");
  const lengths = withRank(shapeFrom(fft_length, "fft_length"), count, "the transform");
  const shape = withRankAtLeast(input.shape, count, "input");
  if (!shape) return { signal: null, spectrum: null };
  const signal = [...shape.slice(0, -count), ...lengths];
  const spectrum = signal.with(-1, binCount(lengths[count - 1]));
  const needed = input.dtype === Treal ? signal : spectrum;
  // TensorFlow accepts an empty axis.
  if (shape.some((size, axis) => size !== UNKNOWN && size !== 0 && size < needed[axis])) {
    throw invalidArgument(
      `fft_length ${formatShape(lengths)} needs an input of at least ${formatShape(needed)}, ` +
        `but it has shape ${formatShape(shape)}.`,
    );
  }
  return { signal, spectrum };
}

/** How often each bin occurs in the whole spectrum: twice, but for the constant term and the Nyquist frequency. */
function binMultiplicity(lengths: Tensor, count: number, dtype: DType): Tensor {
  const length = reshape(Slice({ input: lengths, begin: [count - 1], size: [1] }), []);
  const bins = Range({ start: 0, limit: add(FloorDiv({ x: length, y: 2 }), 1), delta: 1 });
  return Cast({ x: add(Minimum({ x: FloorMod({ x: mul(bins, 2), y: length }), y: 1 }), 1) }, { DstT: dtype });
}

/** Pads the gradient with zeros for the part of `input` that the transform cropped. */
function padLike(gradient: Tensor, input: Tensor): Tensor {
  if (isFullyKnown(input.partialShape) && shapesEqual(gradient.partialShape, input.partialShape)) return gradient;
  const missing = sub(shapeOf(input), shapeOf(gradient));
  return Pad({ input: gradient, paddings: Pack({ values: [zerosLike(missing), missing] }, { axis: 1 }) });
}

function defineRealPair(suffix: string, count: number): [RealOp, RealOp] {
  /** Each op is the other's transpose, once every bin is weighed by this or by its reciprocal. */
  const binWeights = (lengths: Tensor, dtype: DType): Tensor =>
    div(binMultiplicity(lengths, count, dtype), pointCount(lengths, dtype));
  // TensorFlow has no gradient for real transforms over three axes.
  const hasGradient = count < 3;

  const forward: RealOp = defineOp(`RFFT${suffix}`, {
    inputs: { input: "Treal", fft_length: "int32" },
    batchInputs: ["input"],
    outputs: { output: "Tcomplex" },
    attrs: realAttrs,
    shape: (inputs, attrs) => realShapes(inputs, attrs, count).spectrum,
    constantInputs: ["fft_length"],
    lower({ input, fft_length }, { Tcomplex }, { dims }) {
      if (equals(input.count, 0) || equals(sizeOf(dims), 0)) return zeros(Tcomplex, dims);
      const origin = dims.map(() => 0);
      const signal = input.slice(origin, dims.with(-1, fft_length.storage[count - 1] as number));
      return lastAxes(input.rank - 1, count - 1).reduce(transform, realTransform(signal));
    },
    gradient: hasGradient
      ? {
          saves: ["fft_length"],
          input(upstream, { input, fft_length }, attrs) {
            const weighed = div(upstream, binWeights(fft_length, attrs.Tcomplex));
            return padLike(inverse({ input: weighed, fft_length }, attrs), input);
          },
        }
      : undefined,
  });

  const inverse: RealOp = defineOp(`IRFFT${suffix}`, {
    inputs: { input: "Tcomplex", fft_length: "int32" },
    batchInputs: ["input"],
    outputs: { output: "Treal" },
    attrs: realAttrs,
    shape: (inputs, attrs) => realShapes(inputs, attrs, count).signal,
    constantInputs: ["fft_length"],
    lower({ input }, { Treal }, { dims }) {
      if (equals(input.count, 0) || equals(sizeOf(dims), 0)) return zeros(Treal, dims);
      const [origin, length] = [dims.map(() => 0), pin(dims[input.rank - 1])];
      const spectrum = input.slice(origin, dims.with(-1, binCount(length)));
      return inverseRealTransform(lastAxes(input.rank - 1, count - 1).reduce(inverseTransform, spectrum), length);
    },
    gradient: hasGradient
      ? {
          saves: ["fft_length"],
          input(upstream, { input, fft_length }, attrs) {
            const spectrum = forward({ input: upstream, fft_length }, attrs);
            return padLike(mul(spectrum, binWeights(fft_length, attrs.Tcomplex)), input);
          },
        }
      : undefined,
  });
  return [forward, inverse];
}

export const [RFFT, IRFFT] = defineRealPair("", 1);
export const [RFFT2D, IRFFT2D] = defineRealPair("2D", 2);
export const [RFFT3D, IRFFT3D] = defineRealPair("3D", 3);
