// Winograd's convolution, for 3x3 windows that move by one. A tile of 4x4 results takes 36 products for each pair of
// channels where the plain way takes 144, and a tile of 2x2 takes 16 for 36.

import { type Dims, dimsAlwaysEqual, indicesUpTo, sizeOf, stridesOf } from "../../core/shape.ts";
import { areConcrete, ceilDiv, derive, exampleOf, guard, isSymbolic, minus, plus, times } from "../../core/size.ts";
import { denseCopy, pad } from "../builders.ts";
import type { Costs } from "../ir/target.ts";
import type { Matrix } from "../primitives.ts";
import { hasDenseLastAxis, make, peelView, type Value } from "../value.ts";
import { contiguous, type View } from "../view.ts";
import type { Setting } from "./contractions.ts";

const TAPS = 3;
/** Where the polynomials are evaluated, by the side of a tile. The usual 1 and 2 would double the rounding error. */
const POINTS: Readonly<Record<number, readonly number[]>> = { 2: [0, 1, -1], 4: [0, 0.625, -0.625, 1.5, -1.5] };

/** The coefficients of the polynomial with these roots, the constant first. */
const withRoots = (roots: readonly number[]): number[] =>
  roots.reduce((poly, root) => poly.concat(0).map((c, i) => (poly[i - 1] ?? 0) - root * c), [1]);

/** Toom and Cook's construction. The last point, which is not listed, is infinity. */
export function winogradMatrices(side: number): { input: Matrix; filter: Matrix; output: Matrix } {
  const points = POINTS[side];
  const others = points.map((_, i) => points.toSpliced(i, 1));
  const scales = points.map((point, i) => others[i].reduce((product, other) => product * (point - other), 1));
  return {
    input: [...others.map((roots) => [...withRoots(roots), 0]), withRoots(points)],
    filter: [...points.map((point, i) => indicesUpTo(TAPS).map((power) => point ** power / scales[i])), [0, 0, 1]],
    output: indicesUpTo(side).map((power) => [...points.map((point) => point ** power), Number(power === side - 1)]),
  };
}

/** Transforms run along the channels. */
const withDenseChannels = (x: Value): Value => (hasDenseLastAxis(x) ? x : denseCopy(x));

/** Takes and gives `[side, side, ...places, channels]`. */
function transform(x: Value, matrix: Matrix): Value {
  const shape = [matrix.length, matrix.length, ...x.dims.slice(2)];
  return make({ kind: "transform", matrix, place: contiguous(shape) }, [x], x.dtype, shape);
}

/** With fewer channels the transforms outweigh the products. */
const MIN_CHANNELS = 32;

/** Under symbolic sizes, a choice is kept until another is quicker by this factor. */
const MAX_REGRET = 1.5;

interface CostSetting {
  readonly channels: number;
  readonly filters: number;
  readonly isInvariant: boolean;
  readonly costs: Costs["winograd"];
  /** The share of the plain product's cost that a tile must stay below. */
  readonly margin: number;
}

/** The ways to convolve, by the side of the tile. The first is the plain product. */
const SIDES = [undefined, 2, 4];

/** The cost of each of `SIDES`, as a multiple of the least. */
function relativeCosts(
  [images, height, width]: number[],
  { channels, filters, isInvariant, costs, margin }: CostSetting,
): number[] {
  const pairs = channels * filters;
  const perWeight = costs.weight + (isInvariant ? 0 : costs.transformedWeight);
  const totals = SIDES.map((side) => {
    if (!side) return margin * TAPS ** 2 * pairs * (images * height * width + costs.weight);
    const tiles = images * Math.ceil(height / side) * Math.ceil(width / side);
    return (
      (side + TAPS - 1) ** 2 * (pairs * (tiles + perWeight) + costs.transformedElement * tiles * (channels + filters))
    );
  });
  return totals.map((total) => total / Math.min(...totals));
}

/** The side of the tile that is quickest, or `undefined` where the plain product is. */
function chooseSide(sizes: Dims, setting: CostSetting): number | undefined {
  if (Math.min(setting.channels, setting.filters) < MIN_CHANNELS) return undefined;
  const costs = derive(relativeCosts, sizes, setting);
  const best = costs.findIndex((cost) => exampleOf(cost) === 1);
  guard(costs[best], 1, MAX_REGRET);
  return SIDES[best];
}

/** Multiplies `[batch, rows, depth]` by `[batch, depth, columns]`. */
type Multiply = (a: Value, b: Value) => Value;

/**
 * The contraction of `[1, images, height, width, 3, 3, channels]` with `[1, 3, 3, channels, filters]`, if the first
 * is a sliding window and this way is quicker.
 */
export function convolveByWinograd(a: Value, b: Value, setting: Setting, multiply: Multiply): Value | undefined {
  if (a.rank !== 7 || b.rank !== 5 || a.dims[0] !== 1 || b.dims[1] !== TAPS || b.dims[2] !== TAPS) return undefined;
  const { source, view } = peelView(a);
  const [, images, height, width, , , channels] = a.dims;
  const [, imageStride, rowStride, columnStride, ...windowStrides] = view.strides;
  const filters = b.dims[4];
  // The gradient for a convolution's input walks its windows backwards.
  if (exampleOf(windowStrides[0]) < 0 && exampleOf(windowStrides[1]) < 0)
    return convolveByWinograd(a.reverse([4, 5]), b.reverse([1, 2]), setting, multiply);
  const slides = dimsAlwaysEqual(windowStrides, [rowStride, columnStride, 1]);
  if (!slides || isSymbolic(channels) || isSymbolic(filters)) return undefined;
  const { packsOnce: isInvariant, costs } = setting;
  // Tiles gain as images grow, so a close case goes their way if the size varies.
  const margin = areConcrete([images, height, width]) ? 0.85 : 1;
  const side = chooseSide([images, height, width], { channels, filters, isInvariant, costs: costs.winograd, margin });
  if (!side) return undefined;

  const [span, matrices] = [side + TAPS - 1, winogradMatrices(side)];
  const tiles = [images, ceilDiv(height, side), ceilDiv(width, side)];
  const whole = source.view({
    shape: [images, plus(height, TAPS - 1), plus(width, TAPS - 1), channels],
    strides: [imageStride, rowStride, columnStride, 1],
    offset: view.offset,
  });
  const padded = pad(whole, [
    [0, 0],
    [0, minus(times(side, tiles[1]), height)],
    [0, minus(times(side, tiles[2]), width)],
    [0, 0],
  ]);
  /** The squares of dense images, each `side` from the next, as `[size, size, ...tiles, channels]`. */
  const squaresOf = (shape: Dims, size: number): View => {
    const [image, row, column] = stridesOf(shape);
    return {
      shape: [size, size, ...tiles, shape[3]],
      strides: [row, column, image, times(side, row), times(side, column), 1],
      offset: 0,
    };
  };
  const inPlace = padded.view(squaresOf(padded.dims, span));
  const squares = hasDenseLastAxis(inPlace) ? inPlace : denseCopy(padded).view(squaresOf(padded.dims, span));
  const taps = withDenseChannels(b.pick(0, 0));

  const products = multiply(
    transform(squares, matrices.input).reshape([span ** 2, sizeOf(tiles), channels]),
    transform(taps, matrices.filter).reshape([span ** 2, channels, filters]),
  );
  const shape = [images, times(side, tiles[1]), times(side, tiles[2]), filters];
  return make(
    { kind: "transform", matrix: matrices.output, place: squaresOf(shape, side), extent: [height, width] },
    [withDenseChannels(products.reshape([span, span, ...tiles, filters])), squares, taps],
    a.dtype,
    shape,
  )
    .slice([0, 0, 0, 0], [images, height, width, filters])
    .expandDims(0);
}
