// More layers that change images. Each is a function of a batch, its settings and a source of random numbers.

import {
  concat,
  pad,
  reshape,
  slice,
  split,
  squeeze,
  stack,
  transpose,
  unstack,
  zerosLike,
} from "../../../api/array/index.ts";
import { switchCase } from "../../../api/control-flow/branches.ts";
import { whileLoop } from "../../../api/control-flow/loops.ts";
import { mapFn } from "../../../api/control-flow/sequences.ts";
import { hsvToRgb, rgbToHsv } from "../../../api/image/index.ts";
import { gather, where } from "../../../api/indexing/index.ts";
import {
  abs,
  addN,
  cast,
  clipByValue,
  divideNoNan,
  equal,
  floor,
  floorMod,
  greater,
  greaterEqual,
  less,
  lessEqual,
  logicalAnd,
  minimum,
  pow,
  range,
  round,
  sign,
  sqrt,
} from "../../../api/math/index.ts";
import { statelessUniform } from "../../../api/random/index.ts";
import { cumsum, reduceMax, reduceMean, reduceMin, reduceSum } from "../../../api/reduction/index.ts";
import { fromValues } from "../../../core/create.ts";
import type { DType } from "../../../core/dtypes.ts";
import { indicesUpTo } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { add, div, mul, onesLike, shapeOf, sub } from "../../../ops/compose.ts";
import { softmax } from "../../builtin/activations.ts";
import { checkNumber } from "../../builtin/checks.ts";
import { knownSize } from "../../operations/axes.ts";
import { bell, blur, filterChannels, homography, project, sampleAt, toGray } from "../../operations/images.ts";
import { type KerasConfig, type Schema, settingsOf } from "../../serialization.ts";
import { isDescribing } from "../../symbolic.ts";
import { EPSILON } from "../../targets.ts";
import type { Layer } from "../layer.ts";
import { LayerRandom } from "../seed-generator.ts";
import { sizeAt, sizesOf, withShape } from "../sizes.ts";
import { toSizes } from "../windows.ts";
import { type AugmentationOptions, type Factor, RandomBrightness, RandomContrast, toRange } from "./augmentation.ts";
import { encode } from "./encoding.ts";
import { ImageLayer } from "./images.ts";
import { RandomRotation, RandomTranslation } from "./warps.ts";

type Interval = readonly [number, number];

/** What an effect draws from. The order of the draws is Keras's, so that a seed gives the same images. */
interface Chance {
  readonly random: LayerRandom;
  /** A uniform number for each image, in a shape that broadcasts against the batch. */
  draw(range: Interval): Tensor;
  /** The layers that a composite effect applies. */
  readonly parts: readonly Layer[];
}

interface Effect<Settings> {
  readonly positional?: readonly string[];
  readonly defaults: Partial<Settings>;
  /** The least value of each factor. One number `x` stands for the range from `-x`, or from this, up to `x`. */
  readonly factors?: Readonly<Record<string, number>>;
  /** Whether it also applies outside training. */
  readonly isAlwaysOn?: true;
  parts?(settings: Required<Settings> & AugmentationOptions): Layer[];
  apply(images: Tensor, settings: Required<Settings>, chance: Chance): Tensor;
}

/** The settings with each factor as a range. */
type Ranged<Options> = { [Key in keyof Options]-?: Factor extends Options[Key] ? Interval : Options[Key] };

function effectLayer<Options extends object, Positional extends unknown[] = []>(
  className: string,
  effect: Effect<Ranged<Options>>,
): new (
  ...args: [...Positional, options?: Omit<Options, Positional extends [] ? never : "factor"> & AugmentationOptions]
) => Layer {
  const { positional = [], defaults, factors = {} } = effect;
  const type = class extends ImageLayer {
    static override readonly className: string = className;
    static override readonly schema: Schema = { positional, defaults: { seed: undefined, ...defaults } };
    readonly parts: readonly Layer[];
    readonly #settings: Required<Ranged<Options>>;
    readonly #random: LayerRandom;

    constructor(...args: unknown[]) {
      const options = (args[positional.length] ?? {}) as AugmentationOptions;
      super(options, Object.fromEntries(positional.map((key, i) => [key, args[i]])));
      const given = settingsOf<KerasConfig>(this);
      const ranges = Object.entries(factors).map(([key, least]) => {
        const range = toRange(given[key] as Factor, `${className}: ${key}`);
        const ends =
          typeof given[key] === "number" ? [Math.max(range[0], least), range[1]] : range.toSorted((a, b) => a - b);
        return [key, ends.map((end) => checkNumber(end, `${className}: ${key}`, least, least === 1 ? 8 : 1))];
      });
      this.#settings = { ...given, ...Object.fromEntries(ranges) };
      this.#random = new LayerRandom(this, options.seed);
      this.parts = effect.parts?.(this.#settings) ?? [];
    }

    protected transform(images: Tensor, training: boolean): Tensor {
      if (isDescribing() || (!training && !effect.isAlwaysOn)) return images;
      const [random, each] = [this.#random, stack<"int32">([sizeAt(images, 0), 1, 1, 1])];
      const draw = ([least, most]: Interval): Tensor => random.uniform(each, least, most);
      return withShape(effect.apply(images, this.#settings, { random, draw, parts: this.parts }), images.dims);
    }
  };
  return Object.defineProperty(type, "name", { value: className });
}

export interface ValueRangeOptions {
  /** The least and the greatest value of a pixel; 0 and 255 by default. */
  readonly valueRange?: readonly [number, number];
}

export interface FactorOptions extends ValueRangeOptions {
  /** The strength, or for a layer that changes only some images the chance of that. */
  readonly factor?: Factor;
}

export interface ResamplingOptions {
  readonly interpolation?: "nearest" | "bilinear";
  readonly fillMode?: "constant" | "reflect" | "wrap" | "nearest";
  readonly fillValue?: number;
}

const BYTES: Interval = [0, 255];
const UNIT: Interval = [0, 1];
const COLOR = { valueRange: BYTES };

const rescale = (x: Tensor, from: Interval, to: Interval): Tensor =>
  String(from) === String(to) ? x : add(mul(div(sub(x, from[0]), from[1] - from[0]), to[1] - to[0]), to[0]);

const inRange = (x: Tensor, own: Interval, wanted: Interval, change: (x: Tensor) => Tensor): Tensor =>
  rescale(change(rescale(x, own, wanted)), wanted, own);
const blend = (from: Tensor, to: Tensor, share: Tensor): Tensor => add(from, mul(share, sub(to, from)));

/** `size` or its negative, for each image. */
const randomSign = ({ draw }: Chance, size: number): Tensor => mul(sign(sub(0.5, draw(UNIT))), size);

/** Draws a chance for each image, and then whether it comes true. */
function sometimes({ draw }: Chance, factor: Interval): Tensor<"bool"> {
  const chance = draw(factor);
  return less(draw(UNIT), chance);
}

function inHsv(images: Tensor, channel: number, change: (x: Tensor) => Tensor): Tensor {
  return hsvToRgb(
    concat(
      split(rgbToHsv(images), 3, { axis: 3 }).map((x, i) => (i === channel ? change(x) : x)),
      3,
    ),
  );
}

const positions = (images: Tensor, axis: 1 | 2): Tensor =>
  reshape(cast(range(0, sizeAt(images, axis), { dtype: "int32" }), images.dtype), axis === 1 ? [-1, 1, 1] : [-1, 1]);

/** The pixels of a box in each image, with these shares of its width and its height, at a random place. */
export function randomBox(
  images: Tensor,
  shares: readonly Tensor[],
  draw: (range: Interval) => Tensor,
): Tensor<"bool"> {
  const [across, down] = ([2, 1] as const).map((axis, i) => {
    const size = cast(sizeAt(images, axis), images.dtype);
    const length = mul(shares[i], size);
    const start = mul(draw(UNIT), sub(size, length));
    return logicalAnd(greaterEqual(positions(images, axis), start), less(positions(images, axis), add(start, length)));
  });
  return logicalAnd(across, down);
}

/** Counts the bins along the last axis. */
function histograms(bins: Tensor, count: number): Tensor {
  const counts = encode(reshape(bins, [-1, sizeAt(bins, -1)]), "count", count, "float32");
  return reshape(counts, [...sizesOf(bins).slice(0, -1), count]);
}

function equalize(x: Tensor, bins: number): Tensor {
  const channels = transpose(reshape(cast(x, "float32"), [-1, sizeAt(x, 3)]));
  const binOf = (scaled: Tensor): Tensor => clipByValue(cast(scaled, "int32"), 0, bins - 1);
  const counts = histograms(binOf(div(mul(channels, bins - 1), 255)), bins);
  const totals = cumsum(counts, { axis: 1 });
  const first = reduceMin(where(greater(totals, 0), totals, Infinity), { axis: 1, keepDims: true });
  const spread = sub(slice(totals, ":", "-1:"), first);
  const table = clipByValue(round(divideNoNan(mul(sub(totals, first), 255), spread)), 0, 255);
  const result = where(
    greater(spread, 0),
    gather(table, binOf(mul(div(channels, 255), bins - 1)), { batchDims: 1 }),
    channels,
  );
  return cast(reshape(transpose(result), sizesOf(x)), x.dtype);
}

/** Equalizes each tile with a clipped histogram, and blends the tables of the four nearest tiles. */
function equalizeLocally(x: Tensor, clipLimit: number, grid: readonly number[]): Tensor {
  const [height, width, channels] = [1, 2, 3].map((axis) => knownSize(x, axis));
  const [batch, tile] = [sizeAt(x, 0), [height, width].map((size, i) => Math.ceil(size / grid[i]))];
  const pixels = cast(clipByValue(x, 0, 255), "int32");
  const padded = pad(
    pixels,
    [
      [0, 0],
      [0, tile[0] * grid[0] - height],
      [0, tile[1] * grid[1] - width],
      [0, 0],
    ],
    { mode: "SYMMETRIC" },
  );
  const area = tile[0] * tile[1];
  const tiles = transpose(reshape(padded, [batch, grid[0], tile[0], grid[1], tile[1], channels]), {
    perm: [0, 1, 3, 5, 2, 4],
  });
  const counts = histograms(reshape(tiles, [batch, grid[0] * grid[1] * channels, area]), 256);
  const clipped = clipLimit > 0 ? minimum(counts, (clipLimit * area) / 256) : counts;
  const totals = cumsum(add(clipped, reduceMean(sub(counts, clipped), { axis: -1, keepDims: true })), { axis: -1 });
  const least = slice(totals, "...", ":1");
  const tables = reshape(clipByValue(divideNoNan(mul(sub(totals, least), 255), sub(area, least)), 0, 255), [batch, -1]);
  const own = add(
    pixels,
    indicesUpTo(channels).map((channel) => 256 * channel),
  );
  const strides = [256 * channels * grid[1], 256 * channels];
  const mix = (axis: number, indices: Tensor): Tensor => {
    if (axis === 2) return gather(tables, indices, { batchDims: 1 });
    const places = indicesUpTo([height, width][axis]).map((i) => i / tile[axis] - 0.5);
    const along = (values: number[], dtype: DType): Tensor =>
      reshape(fromValues(values, dtype), axis === 0 ? [-1, 1, 1] : [-1, 1]);
    const [before, after] = [0, 1].map((step) =>
      mix(
        axis + 1,
        add(
          indices,
          along(
            places.map((place) => strides[axis] * Math.min(Math.max(Math.floor(place) + step, 0), grid[axis] - 1)),
            "int32",
          ),
        ),
      ),
    );
    return blend(
      before,
      after,
      along(
        places.map((place) => place - Math.floor(place)),
        "float32",
      ),
    );
  };
  return cast(mix(0, own), x.dtype);
}

/** Stretches each channel of each image over the whole value range, also outside training. */
export const AutoContrast = effectLayer<ValueRangeOptions>("AutoContrast", {
  defaults: COLOR,
  isAlwaysOn: true,
  apply(images, { valueRange: [black, white] }) {
    const [low, high] = [reduceMin, reduceMax].map((find) => find(images, { axis: [1, 2], keepDims: true }));
    return where(
      equal(low, high),
      images,
      add(mul(divideNoNan(sub(images, low), sub(high, low)), white - black), black),
    );
  },
});

/** Evens out the histogram of each channel, over the whole batch. */
export const Equalization = effectLayer<ValueRangeOptions & { readonly bins?: number }>("Equalization", {
  defaults: { ...COLOR, bins: 256 },
  apply: (images, { valueRange, bins }) => inRange(images, valueRange, BYTES, (x) => equalize(x, bins)),
});

/** Evens out the histogram of each tile of a grid, also outside training. */
export const ContrastLimitedAdaptiveHistogramEqualization = effectLayer<
  ValueRangeOptions & { readonly clipLimit?: number; readonly tileGridSize?: readonly [number, number] }
>("ContrastLimitedAdaptiveHistogramEqualization", {
  defaults: { ...COLOR, clipLimit: 4, tileGridSize: [8, 8] },
  isAlwaysOn: true,
  apply: (images, { valueRange, clipLimit, tileGridSize }) =>
    inRange(images, valueRange, BYTES, (x) => equalizeLocally(x, clipLimit, tileGridSize)),
});

/** Brightens each image, and inverts the values above a threshold. */
export const Solarization = effectLayer<
  ValueRangeOptions & { readonly additionFactor?: Factor; readonly thresholdFactor?: Factor }
>("Solarization", {
  defaults: { ...COLOR, additionFactor: [0, 0], thresholdFactor: [0, 0] },
  factors: { additionFactor: 0, thresholdFactor: 0 },
  apply: (images, { valueRange, additionFactor, thresholdFactor }, { draw }) =>
    inRange(images, valueRange, BYTES, (x) => {
      // Keras scales only the upper ends.
      const [addition, threshold] = [additionFactor, thresholdFactor].map(([least, most]) => draw([least, most * 255]));
      const brighter = clipByValue(add(x, addition), 0, 255);
      return where(less(brighter, threshold), brighter, sub(255, brighter));
    }),
});

/** Blends each image with its gray version. */
export const RandomColorDegeneration = effectLayer<FactorOptions, [factor: Factor]>("RandomColorDegeneration", {
  positional: ["factor"],
  defaults: COLOR,
  factors: { factor: -1 },
  apply: (images, { factor, valueRange }, { draw }) =>
    clipByValue(blend(images, toGray(images), draw(factor)), ...valueRange),
});

/** Turns the hue by up to half a turn times the factor. */
export const RandomHue = effectLayer<FactorOptions, [factor: Factor]>("RandomHue", {
  positional: ["factor"],
  defaults: COLOR,
  factors: { factor: 0 },
  apply(images, { factor, valueRange }, chance) {
    const turn = mul(randomSign(chance, 0.5), chance.draw(factor));
    return inRange(images, valueRange, UNIT, (x) =>
      clipByValue(
        inHsv(x, 0, (hue) => floorMod(add(hue, turn), 1)),
        0,
        1,
      ),
    );
  },
});

/** A factor of 0 makes an image gray, 0.5 leaves it, and 1 saturates it. */
export const RandomSaturation = effectLayer<FactorOptions, [factor: Factor]>("RandomSaturation", {
  positional: ["factor"],
  defaults: COLOR,
  factors: { factor: -1 },
  apply(images, { factor, valueRange }, { draw }) {
    const amount = draw(factor);
    return inHsv(images, 1, (saturation) =>
      clipByValue(mul(saturation, div(amount, add(sub(1, amount), EPSILON))), ...valueRange),
    );
  },
});

/** A factor of 0 blurs an image, 0.5 leaves it, and 1 sharpens it. */
export const RandomSharpness = effectLayer<FactorOptions, [factor: Factor]>("RandomSharpness", {
  positional: ["factor"],
  defaults: COLOR,
  factors: { factor: 0 },
  apply(images, { factor, valueRange }, { draw }) {
    const kernel = reshape(div(fromValues([1, 1, 1, 1, 5, 1, 1, 1, 1], images.dtype), 13), [3, 3, 1, 1]);
    return clipByValue(
      blend(images, filterChannels(images, kernel, "SAME"), sub(1, mul(draw(factor), 2))),
      ...valueRange,
    );
  },
});

/** Keeps only the highest bits of each value. The factor is their number, from 1 to 8. */
export const RandomPosterization = effectLayer<FactorOptions, [factor: Factor]>("RandomPosterization", {
  positional: ["factor"],
  defaults: COLOR,
  factors: { factor: 1 },
  apply(images, { factor: [least, most], valueRange }, { random }) {
    const bits =
      least === most
        ? least
        : statelessUniform(stack<"int32">([sizeAt(images, 0), 1, 1, 1]), random.next(), {
            dtype: "int64",
            minval: least,
            maxval: most,
          });
    const step = cast(pow(2, sub(8, cast(bits, "int32"))), images.dtype);
    return inRange(images, valueRange, BYTES, (x) => mul(floor(div(x, step)), step));
  },
});

/** Makes an image gray with the chance `factor`, which is 0.5 by default. */
export const RandomGrayscale = effectLayer<{ readonly factor?: number }>("RandomGrayscale", {
  defaults: { factor: 0.5 },
  apply: (images, { factor }, { draw }) => where(less(draw(UNIT), factor), toGray(images), images),
});

/** Inverts some of the images. */
export const RandomInvert = effectLayer<FactorOptions>("RandomInvert", {
  defaults: { ...COLOR, factor: UNIT },
  factors: { factor: 0 },
  apply: (images, { factor, valueRange }, chance) =>
    where(sometimes(chance, factor), sub(valueRange[1], images), images),
});

/** Blurs some of the images. */
export const RandomGaussianBlur = effectLayer<
  FactorOptions & { readonly kernelSize?: number | readonly number[]; readonly sigma?: Factor }
>("RandomGaussianBlur", {
  defaults: { ...COLOR, factor: UNIT, kernelSize: [3, 3], sigma: UNIT },
  factors: { factor: 0, sigma: 0 },
  apply(images, { factor, valueRange, kernelSize, sigma }, chance) {
    const chosen = sometimes(chance, factor);
    const widths = unstack(add(chance.random.uniform([2], ...sigma), 1e-6));
    return clipByValue(
      where(chosen, blur(images, toSizes(kernelSize, 2, "kernelSize"), widths), images),
      ...valueRange,
    );
  },
});

/** Fills a box in some of the images, with noise by default. `scale` is the box's share of the area. */
export const RandomErasing = effectLayer<
  FactorOptions & { readonly scale?: Factor; readonly fillValue?: number | readonly [number, number, number] | null }
>("RandomErasing", {
  defaults: { ...COLOR, factor: UNIT, scale: [0.02, 0.33], fillValue: null },
  factors: { factor: 0, scale: 0 },
  apply(images, { factor, valueRange, scale, fillValue }, chance) {
    const { random, draw } = chance;
    const shares = split(sqrt(random.uniform(stack<"int32">([sizeAt(images, 0), 1, 1, 2]), ...scale)), 2, { axis: 3 });
    const erased = logicalAnd(randomBox(images, shares, draw), sometimes(chance, factor));
    const filler =
      fillValue === null ? random.normal(shapeOf(images), 0, valueRange[1]) : fromValues(fillValue, images.dtype);
    return where(erased, clipByValue(filler, ...valueRange), images);
  },
});

/** Shears each image about its first corner. */
export const RandomShear = effectLayer<ResamplingOptions & { readonly xFactor?: Factor; readonly yFactor?: Factor }>(
  "RandomShear",
  {
    defaults: { xFactor: [0, 0], yFactor: [0, 0], interpolation: "bilinear", fillMode: "reflect", fillValue: 0 },
    factors: { xFactor: -1, yFactor: -1 },
    apply(images, { xFactor, yFactor, interpolation, fillMode, fillValue }, chance) {
      const direction = randomSign(chance, 1);
      const [y, x] = [yFactor, xFactor].map((factor) => mul(chance.draw(factor), direction));
      const [one, zero] = [onesLike(x), zerosLike(x)];
      return project(images, concat([one, x, zero, y, one, zero, zero, zero], 3), interpolation, fillMode, fillValue);
    },
  },
);

/** Moves the corners of some of the images, by up to half of `scale`. */
export const RandomPerspective = effectLayer<
  Omit<ResamplingOptions, "fillMode"> & { readonly factor?: Factor; readonly scale?: number }
>("RandomPerspective", {
  defaults: { factor: UNIT, scale: 1, interpolation: "bilinear", fillValue: 0 },
  factors: { factor: 0 },
  apply(images, { factor, scale, interpolation, fillValue }, chance) {
    const chosen = sometimes(chance, factor);
    const shifts = chance.random.uniform(stack<"int32">([sizeAt(images, 0), 4, 2]), -scale / 2, scale / 2);
    const far = cast(sub(stack([sizeAt(images, 2), sizeAt(images, 1)]), 1), images.dtype);
    const corners = add(
      zerosLike(shifts),
      mul(far, [
        [0, 0],
        [1, 0],
        [0, 1],
        [1, 1],
      ]),
    );
    return where(
      chosen,
      project(images, homography(corners, add(corners, mul(corners, shifts))), interpolation, "constant", fillValue),
      images,
    );
  },
});

/** Displaces the pixels of some of the images by smoothed noise. */
export const RandomElasticTransform = effectLayer<FactorOptions & ResamplingOptions & { readonly scale?: Factor }>(
  "RandomElasticTransform",
  {
    defaults: { ...COLOR, factor: UNIT, scale: UNIT, interpolation: "bilinear", fillMode: "reflect", fillValue: 0 },
    factors: { factor: 0, scale: 0 },
    apply(images, { factor, scale, interpolation, fillMode, fillValue, valueRange }, chance) {
      if (scale[1] === 0 || factor[1] === 0) return images;
      const [chosen, sizes] = [sometimes(chance, factor), [knownSize(images, 1), knownSize(images, 2)]];
      const strength = chance.random.uniform([], ...scale);
      const sigma = mul(strength, 0.05 * Math.min(...sizes));
      // The kernel is as long as the strongest draw needs, and is cut to the length of this one.
      const reach = 3 * Math.floor(0.05 * Math.min(...sizes) * scale[1]);
      const isWithin = lessEqual(
        abs(range(-reach, reach + 1, { dtype: images.dtype as "float32" })),
        mul(floor(sigma), 3),
      );
      const cut = where(isWithin, bell(2 * reach + 1, sigma, images.dtype), 0);
      const smooth = (x: Tensor, shape: number[]): Tensor =>
        filterChannels(x, reshape(div(cut, reduceSum(cut)), shape), "SAME");
      const noise = mul(chance.random.normal(stack<"int32">([sizeAt(images, 0), ...sizes, 1]), 0, 1), sigma);
      // As in Keras, both directions have the same displacement.
      const shift = mul(smooth(smooth(noise, [-1, 1, 1, 1]), [1, -1, 1, 1]), mul(strength, 0.1 * Math.max(...sizes)));
      const places = ([1, 2] as const).map((axis) => squeeze(add(positions(images, axis), shift), { axis: 3 }));
      const moved = mapFn(
        ([image, ...at]: Tensor[]) => sampleAt(image, at, Number(interpolation === "bilinear"), fillMode, fillValue),
        [images, ...places],
      );
      return clipByValue(where(chosen, moved, images), ...valueRange);
    },
  },
);

/** The options of one part of a composite layer. Each part has a seed of its own. */
const partOptions = ({ seed, dtype }: AugmentationOptions, index: number): AugmentationOptions => ({
  dtype,
  seed: typeof seed === "number" ? seed + index : undefined,
});

export interface ColorJitterOptions extends ValueRangeOptions {
  readonly brightnessFactor?: Factor | null;
  readonly contrastFactor?: Factor | null;
  readonly saturationFactor?: Factor | null;
  readonly hueFactor?: Factor | null;
}

/** Changes the brightness, the contrast, the saturation and the hue, each if it has a factor. */
export const RandomColorJitter = effectLayer<ColorJitterOptions>("RandomColorJitter", {
  defaults: {
    ...COLOR,
    ...({ brightnessFactor: null, contrastFactor: null, saturationFactor: null, hueFactor: null } as object),
  },
  parts(settings) {
    const { brightnessFactor, contrastFactor, saturationFactor, hueFactor, valueRange } = settings;
    const factors = [brightnessFactor, contrastFactor, saturationFactor, hueFactor];
    return [RandomBrightness, RandomContrast, RandomSaturation, RandomHue].flatMap((type, i) =>
      factors[i] === null ? [] : new type(factors[i], { ...partOptions(settings, i), valueRange }),
    );
  },
  apply: (images, _, { parts }) => parts.reduce((x: Tensor, part) => part.apply(x, { training: true }), images),
});

export interface PolicyOptions extends FactorOptions, Pick<ResamplingOptions, "interpolation"> {}

/** The operations that `RandAugment` and `AugMix` choose among. The last four change colors. */
function policyParts(settings: Required<Ranged<PolicyOptions>> & AugmentationOptions): Layer[] {
  const { factor, valueRange, interpolation } = settings;
  const color = (index: number) => ({ ...partOptions(settings, index), valueRange });
  const warp = (index: number) => ({ ...partOptions(settings, index), interpolation });
  return [
    new RandomShear({ ...warp(1), xFactor: factor, yFactor: factor }),
    new RandomTranslation(factor, factor, warp(2)),
    new RandomRotation(factor, warp(3)),
    new RandomPosterization(Math.max(1, Math.floor(8 * factor[1])), color(4)),
    new Solarization({ ...color(5), additionFactor: factor, thresholdFactor: factor }),
    new AutoContrast(color(6)),
    new Equalization(color(7)),
    ...[RandomBrightness, RandomColorDegeneration, RandomContrast, RandomSharpness].map(
      (type, i) => new type(factor, color(8 + i)),
    ),
  ];
}

/** Applies `count` operations to the whole batch, each one of `choices` alternatives. Those beyond the parts do nothing. */
function applySome(images: Tensor, count: number, choices: number, { random, parts }: Chance): Tensor {
  const step = (x: Tensor): Tensor =>
    switchCase(
      cast(random.uniform([], 0, choices), "int32"),
      parts.map((part) => () => part.apply(x, { training: true })),
      { default: () => x },
    );
  return whileLoop(
    (i) => less(i, count),
    (i, x): [Tensor, Tensor] => [add(i, 1), step(x)],
    [fromValues(0, "int32"), images] as [Tensor, Tensor],
  )[1];
}

/** Applies `numOps` operations, which are chosen for each batch. */
export const RandAugment = effectLayer<PolicyOptions & { readonly numOps?: number }>("RandAugment", {
  defaults: { ...COLOR, factor: [0, 0.5], interpolation: "bilinear", numOps: 2 },
  factors: { factor: 0 },
  parts: policyParts,
  apply: (images, { numOps }, chance) => applySome(images, numOps, chance.parts.length, chance),
});

/** Blends a batch with several versions of it, each of which has passed through a chain of random operations. */
export const AugMix = effectLayer<
  PolicyOptions & {
    readonly numChains?: number;
    readonly chainDepth?: number;
    readonly alpha?: number;
    readonly allOps?: boolean;
  }
>("AugMix", {
  defaults: {
    ...COLOR,
    factor: [0, 0.3],
    interpolation: "bilinear",
    numChains: 3,
    chainDepth: 3,
    alpha: 1,
    allOps: true,
  },
  factors: { factor: 0 },
  parts: (settings) => policyParts(settings).slice(0, settings.allOps ? undefined : -4),
  apply(images, { numChains, chainDepth, alpha, valueRange }, chance) {
    const { random, parts } = chance;
    const shares = unstack(softmax(random.logGamma([numChains], alpha)), { num: numChains });
    const mixed = addN(shares.map((share) => mul(applySome(images, chainDepth, parts.length + 1, chance), share)));
    return clipByValue(blend(mixed, images, random.beta([], alpha, alpha)), ...valueRange);
  },
});
