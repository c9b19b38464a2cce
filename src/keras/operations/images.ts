// The functions of `keras.ops.image`.

import * as array from "../../api/array/index.ts";
import { mapFn } from "../../api/control-flow/sequences.ts";
import * as image from "../../api/image/index.ts";
import * as indexing from "../../api/indexing/index.ts";
import * as linalg from "../../api/linalg/index.ts";
import * as math from "../../api/math/index.ts";
import { moveAxis } from "../../api/nn/axes.ts";
import * as nn from "../../api/nn/index.ts";
import * as reduce from "../../api/reduction/index.ts";
import { fromValues } from "../../core/create.ts";
import { type DType, type FloatDType, isFloat } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, neg, sub } from "../../ops/compose.ts";
import { ImageProjectiveTransformV3 } from "../../ops/image/projective.ts";
import { checkChoice } from "../builtin/checks.ts";
import { Resizing } from "../layers/preprocessing/images.ts";
import { sizeAt, withShape } from "../layers/sizes.ts";
import { AxisLayout, type DataFormat, toSizes } from "../layers/windows.ts";
import { normal } from "../random.ts";
import { expandDims, knownSize } from "./axes.ts";
import { convolve } from "./convolve.ts";
import { definer } from "./definition.ts";
import { castTo, toFloat } from "./dtypes.ts";

const define = definer("image");

/** Calls `compute` on a batch with its channels last, also for one image. */
function onBatch(
  images: Tensor,
  format: DataFormat | undefined,
  compute: (batch: Tensor) => Tensor,
  rank: 2 | 3 = 2,
): Tensor {
  const isOne = images.rank === rank + 1;
  const result = new AxisLayout(rank, format).withChannelsLast(isOne ? array.expandDims(images, 0) : images, compute);
  return isOne ? array.squeeze(result, { axis: 0 }) : result;
}

const ofColors = <Signature extends string>(signature: Signature, fn: (batch: Tensor) => Tensor) =>
  define(signature, (images, format) => onBatch(images, format, fn));

export const toGray = (x: Tensor): Tensor =>
  x.dims[3] === 1
    ? array.identity(x)
    : castTo(reduce.reduceSum(mul(toFloat(x), [0.2989, 0.587, 0.114]), { axis: -1, keepDims: true }), x.dtype);

export function project(
  images: Tensor,
  transforms: Tensor,
  interpolation: string,
  fillMode: string,
  fillValue: number,
): Tensor {
  checkChoice(interpolation, "interpolation", ["nearest", "bilinear"]);
  checkChoice(fillMode, "fillMode", ["constant", "nearest", "wrap", "reflect"]);
  const warped = ImageProjectiveTransformV3(
    {
      images,
      transforms: array.reshape(castTo(transforms, "float32"), [-1, 8]),
      output_shape: array.stack([sizeAt(images, 1), sizeAt(images, 2)]),
      fill_value: fillValue,
    },
    { interpolation: interpolation.toUpperCase() as "NEAREST", fill_mode: fillMode.toUpperCase() as "CONSTANT" },
  );
  return withShape(warped, images.dims);
}

/** The projective maps that take four `end` points to four `start` points: two linear equations for each pair. */
export function homography(start: Tensor, end: Tensor): Tensor {
  const [[u, v], [x, y]] = [start, end].map((points) =>
    array.unstack(array.reshape(castTo(points, "float32"), [-1, 4, 2]), { axis: 2 }),
  );
  const [one, zero] = [array.onesLike(x), array.zerosLike(x)];
  const equations = [
    [x, y, one, zero, zero, zero, neg(mul(u, x)), neg(mul(u, y))],
    [zero, zero, zero, x, y, one, neg(mul(v, x)), neg(mul(v, y))],
  ];
  const matrix = array.reshape(array.stack(equations.flat(), { axis: 2 }), [-1, 8, 8]);
  return linalg.solve(matrix, array.reshape(array.stack([u, v], { axis: 2 }), [-1, 8, 1]));
}

export function bell(size: number, sigma: Tensor | number, dtype: DType): Tensor {
  const heights = math.exp(
    mul(
      math.square(
        div(
          fromValues(
            indicesUpTo(size).map((i) => i - (size - 1) / 2),
            dtype,
          ),
          sigma,
        ),
      ),
      -0.5,
    ),
  );
  return div(heights, reduce.reduceSum(heights));
}

export const filterChannels = (x: Tensor, kernels: Tensor, padding: "SAME" | "VALID"): Tensor =>
  nn.depthwiseConv2d(x, array.tile(kernels, [1, 1, sizeAt(x, 3), 1]), 1, padding);

/** As in Keras, the kernel is laid out for the sizes in the other order, and then reshaped. */
export function blur(
  x: Tensor,
  size: readonly number[],
  sigma: readonly (Tensor | number)[],
  padding: "SAME" | "VALID" = "SAME",
): Tensor {
  const kernel = mul(array.expandDims(bell(size[1], sigma[1], x.dtype), 1), bell(size[0], sigma[0], x.dtype));
  return filterChannels(x, array.reshape(kernel, [...size, 1, 1]), padding);
}

function similarity(a: Tensor, b: Tensor, peak: number, size: number, sigma: number, k1: number, k2: number): Tensor {
  const mean = (x: Tensor): Tensor => blur(x, [size, size], [sigma, sigma], "VALID");
  const [meanA, meanB, c1, c2] = [mean(a), mean(b), (k1 * peak) ** 2, (k2 * peak) ** 2];
  const [both, squares] = [mul(mul(meanA, meanB), 2), add(math.square(meanA), math.square(meanB))];
  const structure = div(
    add(sub(mul(mean(mul(a, b)), 2), both), c2),
    add(sub(mean(add(math.square(a), math.square(b))), squares), c2),
  );
  return reduce.reduceMean(mul(div(add(both, c1), add(squares, c1)), structure), { axis: [1, 2, 3], keepDims: true });
}

function sobelEdges(images: Tensor, format: DataFormat | undefined): Tensor {
  const down = fromValues(
    [
      [-1, -2, -1],
      [0, 0, 0],
      [1, 2, 1],
    ],
    images.dtype,
  );
  const edges = [down, array.transpose(down)].map((kernel) =>
    onBatch(images, format, (x) =>
      filterChannels(
        array.pad(
          x,
          [0, 1, 1, 0].map((n) => [n, n]),
          { mode: "REFLECT" },
        ),
        array.reshape(kernel, [3, 3, 1, 1]),
        "VALID",
      ),
    ),
  );
  return array.stack(edges, { axis: -1 });
}

function extractPatches(
  images: Tensor,
  given: number | number[],
  strides: unknown,
  dilations: unknown,
  padding: string,
  format: DataFormat | undefined,
): Tensor {
  const size = typeof given === "number" ? [given, given] : given;
  const patches = (x: Tensor): Tensor => {
    const count = size.reduce((a, b) => a * b, knownSize(x, -1));
    return castTo(
      convolve(
        x,
        array.reshape(linalg.eye(count), [...size, -1, count]),
        strides ?? size,
        padding,
        undefined,
        dilations,
      ),
      x.dtype,
    );
  };
  return onBatch(images, format, patches, size.length === 3 ? 3 : 2);
}

/** Each axis has two of: the margin before, the margin after, and the target size. `sign` is 1 to pad, and -1 to crop. */
const withMargins =
  (sign: 1 | -1) =>
  (images: Tensor, ...[top, left, bottom, right, height, width, format]: never[]): Tensor =>
    onBatch(images, format, (x) => {
      const axes: (number | undefined)[][] = [
        [top, bottom, height],
        [left, right, width],
      ];
      const margins = axes.map(([before, after, target], i) => {
        if ([before, after, target].filter((value) => value !== undefined).length !== 2)
          throw invalidArgument("each axis needs exactly two of its margins and its target size.");
        const rest = (other = 0): number => sign * ((target as number) - knownSize(x, i + 1)) - other;
        return toSizes([before ?? rest(after), after ?? rest(before)], 2, "a margin", 0);
      });
      if (sign > 0) return array.pad(x, [[0, 0], ...margins, [0, 0]]);
      return array.slice(
        x,
        ":",
        ...margins.map(([start, after]) => ({ start, stop: after === 0 ? undefined : -after })),
      );
    });

/** Brings an index within an axis, for each mode of filling. */
const INDEX_RULES = {
  constant: (i: Tensor, size: Tensor): Tensor => math.clipByValue(i, 0, sub(size, 1)),
  nearest: (i: Tensor, size: Tensor): Tensor => math.clipByValue(i, 0, sub(size, 1)),
  wrap: (i: Tensor, size: Tensor): Tensor => math.floorMod(i, size),
  // Keras takes the magnitude first, so the two ends differ.
  reflect: (i: Tensor, size: Tensor): Tensor => {
    const place = math.floorMod(math.abs(i), mul(size, 2));
    return math.minimum(place, sub(sub(mul(size, 2), 1), place));
  },
};

/** Samples `x` at one tensor of coordinates for each of its leading axes. */
export function sampleAt(
  x: Tensor,
  coordinates: readonly Tensor[],
  order: number,
  fillMode: string,
  fillValue: number,
): Tensor {
  const within = INDEX_RULES[checkChoice(fillMode, "fillMode", ["constant", "nearest", "wrap", "reflect"])];
  if (order !== 0 && order !== 1) throw invalidArgument(`order must be 0 or 1, but is ${order}.`);
  const values = toFloat(x);
  const spread = (each: Tensor): Tensor =>
    expandDims(
      each,
      indicesUpTo(x.rank - coordinates.length).map((i) => -1 - i),
    );
  const sample = (chosen: readonly Tensor[]): Tensor => {
    if (chosen.length < coordinates.length) {
      const place = castTo(coordinates[chosen.length], values.dtype);
      if (order === 0) return sample([...chosen, math.round(place)]);
      const [low, share] = [math.floor(place), spread(sub(place, math.floor(place)))];
      return add(mul(sample([...chosen, low]), sub(1, share)), mul(sample([...chosen, add(low, 1)]), share));
    }
    const wanted = chosen.map((index): Tensor => math.cast(index, "int32"));
    const indices = array.stack(
      wanted.map((index, axis) => within(index, sizeAt(x, axis))),
      { axis: -1 },
    );
    const found = indexing.gatherNd(values, indices);
    if (fillMode !== "constant") return found;
    return indexing.where(
      spread(reduce.reduceAll(math.equal(indices, array.stack(wanted, { axis: -1 })), { axis: -1 })),
      found,
      fillValue,
    );
  };
  return isFloat(x.dtype) ? sample([]) : castTo(math.round(sample([])), x.dtype);
}

const lanczos =
  (radius: number) =>
  (x: Tensor): Tensor => {
    const wave = div(
      mul(mul(math.sin(mul(x, Math.PI)), math.sin(mul(x, Math.PI / radius))), radius / Math.PI ** 2),
      math.square(math.maximum(x, 1e-3)),
    );
    return indexing.where(math.greater(x, radius), 0, indexing.where(math.greater(x, 1e-3), wave, 1));
  };

/** The weight of a sample at a distance. */
const KERNELS = {
  linear: (x: Tensor): Tensor => math.maximum(sub(1, x), 0),
  cubic: (x: Tensor): Tensor =>
    indexing.where(
      math.less(x, 1),
      math.polyval([1.5, -2.5, 0, 1], x),
      indexing.where(math.less(x, 2), math.polyval([-0.5, 2.5, -4, 2], x), 0),
    ),
  lanczos3: lanczos(3),
  lanczos5: lanczos(5),
};

function scaleAndTranslate(
  images: Tensor,
  shape: number[],
  scales: Tensor,
  shifts: Tensor,
  axes: number[],
  method: string,
  antialias: boolean,
): Tensor {
  const kernel =
    KERNELS[
      checkChoice(method.replace("triangle", "linear").replace(/^(bi|tri)/, ""), "method", [
        "linear",
        "cubic",
        "lanczos3",
        "lanczos5",
      ])
    ];
  const result = axes.reduce((x, axis, i) => {
    const [scale, shift] = [scales, shifts].map((values) => castTo(array.slice(values, i), x.dtype));
    const [inputs, outputs] = [sizeAt(x, axis), shape.at(axis) as number].map((size) =>
      castTo(math.range(0, size, { dtype: "int32" }), x.dtype),
    );
    const places = sub(div(sub(add(outputs, 0.5), shift), scale), 0.5);
    const weights = kernel(
      mul(math.abs(sub(places, array.expandDims(inputs, 1))), antialias ? math.minimum(scale, 1) : 1),
    );
    const total = reduce.reduceSum(weights, { axis: 0 });
    const isInside = math.logicalAnd(
      math.greaterEqual(places, -0.5),
      math.lessEqual(places, sub(castTo(sizeAt(x, axis), x.dtype), 0.5)),
    );
    const shares = indexing.where(
      math.logicalAnd(isInside, math.greater(math.abs(total), 1000 * 2 ** -23)),
      math.divideNoNan(weights, total),
      0,
    );
    return moveAxis(linalg.tensordot(x, shares, [[normalizeAxis(axis, x.rank)], [0]]), -1, axis);
  }, toFloat(images));
  if (isFloat(images.dtype)) return result;
  return castTo(
    math.clipByValue(math.round(result), reduce.reduceMin(toFloat(images)), reduce.reduceMax(toFloat(images))),
    images.dtype,
  );
}

export const images = {
  resize: define(
    "images; size, interpolation='bilinear', antialias=false, cropToAspectRatio=false, padToAspectRatio=false, fillMode='constant', fillValue=0, dataFormat?",
    (
      x: Tensor,
      [height, width]: number[],
      interpolation,
      antialias,
      cropToAspectRatio,
      padToAspectRatio,
      fillMode,
      fillValue,
      dataFormat,
    ): Tensor => {
      const resizing = new Resizing(height, width, {
        name: "resize",
        interpolation,
        antialias,
        cropToAspectRatio,
        padToAspectRatio,
        fillMode,
        fillValue,
        dataFormat,
      });
      // The other methods give float32 for any dtype.
      return castTo(resizing.apply(x), interpolation === "nearest" ? x.dtype : undefined);
    },
  ),
  rgbToGrayscale: ofColors("RGBToGrayscale: images; dataFormat?", toGray),
  rgbToHsv: ofColors("RGBToHSV: images; dataFormat?", image.rgbToHsv),
  hsvToRgb: ofColors("HSVToRGB: images; dataFormat?", image.hsvToRgb),
  affineTransform: define(
    "images, transform; interpolation='bilinear', fillMode='constant', fillValue=0, dataFormat?",
    (x, transform, interpolation, fillMode, fillValue, format) =>
      onBatch(x, format, (batch) => project(batch, transform, interpolation, fillMode, fillValue)),
  ),
  perspectiveTransform: define(
    "images, startPoints, endPoints; interpolation='bilinear', fillValue=0, dataFormat?",
    (x, start, end, interpolation, fillValue, format) =>
      onBatch(x, format, (batch) => project(batch, homography(start, end), interpolation, "constant", fillValue)),
  ),
  cropImages: define(
    "images; topCropping?, leftCropping?, bottomCropping?, rightCropping?, targetHeight?, targetWidth?, dataFormat?",
    withMargins(-1),
  ),
  padImages: define(
    "images; topPadding?, leftPadding?, bottomPadding?, rightPadding?, targetHeight?, targetWidth?, dataFormat?",
    withMargins(1),
  ),
  extractPatches: define("images; size, strides?, dilationRate=1, padding='valid', dataFormat?", extractPatches),
  elasticTransform: define(
    "images; alpha=20, sigma=5, interpolation='bilinear', fillMode='reflect', fillValue=0, seed?, dataFormat?",
    (images, alpha, sigma, interpolation, fillMode, fillValue, seed, format) =>
      onBatch(images, format, (x) => {
        const order = Number(checkChoice(interpolation, "interpolation", ["nearest", "bilinear"]) === "bilinear");
        const sizes = [0, 1, 2].map((axis) => sizeAt(x, axis));
        const noise = mul(normal([...sizes, 1], { seed, dtype: x.dtype as FloatDType }), sigma);
        const length = (6 * Math.floor(sigma)) | 1;
        // As in Keras, both directions have the same displacement.
        const shift = mul(array.squeeze(blur(noise, [length, length], [sigma, sigma]), { axis: 3 }), alpha);
        const ranges = sizes.map((size) => castTo(math.range(0, size, { dtype: "int32" }), x.dtype));
        const places = [add(array.expandDims(ranges[1], 1), shift), add(ranges[2], shift)];
        return mapFn(([one, ...at]: Tensor[]) => sampleAt(one, at, order, fillMode, fillValue), [x, ...places]);
      }),
  ),
  gaussianBlur: define("images; kernelSize=[3,3], sigma=[1,1], dataFormat?", (x, size, sigma, format) =>
    onBatch(x, format, (batch) => blur(batch, size, sigma)),
  ),
  mapCoordinates: define(
    "x, coordinates; order, fillMode='constant', fillValue=0",
    (x: Tensor, coordinates, order, fillMode, fillValue) =>
      sampleAt(x, array.unstack(coordinates, { num: x.rank }), order, fillMode, fillValue),
  ),
  scaleAndTranslate: define(
    "images, outputShape, scale, translation; spatialDims, method, antialias=true",
    scaleAndTranslate,
  ),
  sobelEdges: define("images; dataFormat?", sobelEdges),
  ssim: define(
    "SSIM: image1, image2; maxVal=1, filterSize=11, filterSigma=1.5, k1=0.01, k2=0.03, dataFormat?",
    (a: Tensor, b: Tensor, peak, size, sigma, k1, k2, format): Tensor => {
      const both = onBatch(
        array.concat([toFloat(a), toFloat(b)], format === "channels_first" ? -3 : -1),
        format,
        (batch) => {
          const [first, second] = array.split(batch, 2, { axis: 3 });
          return similarity(first, second, peak, size, sigma, k1, k2);
        },
      );
      return array.squeeze(both, { axis: [-3, -2, -1] });
    },
  ),
};
