// The functions of `keras.ops` that reduce, scan, sort or count.

import * as array from "../../api/array/index.ts";
import { whileLoop } from "../../api/control-flow/loops.ts";
import * as indexing from "../../api/indexing/index.ts";
import * as math from "../../api/math/index.ts";
import { moveAxis } from "../../api/nn/axes.ts";
import * as nn from "../../api/nn/index.ts";
import * as reduce from "../../api/reduction/index.ts";
import { argsort, sort, topK } from "../../api/sorting.ts";
import { fromValues } from "../../core/create.ts";
import { isFloat } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, mul, sub } from "../../ops/compose.ts";
import { UniqueWithCountsV2 } from "../../ops/indexing/unique.ts";
import { checkChoice } from "../builtin/checks.ts";
import { alongAxes, sizeAt, sizesOf, sortedAxes, withShape } from "../layers/sizes.ts";
import { expandDims, flatten, moveAxes, sliceAlong } from "./axes.ts";
import { definer } from "./definition.ts";
import { boolsAsInts, castTo, type NumberKind, promoteStrongly, toBool, toFloat, toTensor, widened } from "./dtypes.ts";
import { nanToNumber } from "./elementwise.ts";

const [numpy, special] = ["numpy", "math"].map(definer);

type Axes = number | number[] | undefined;
type Reduce = (x: Tensor, options: { axis?: Axes; keepDims?: boolean }) => Tensor;

const reduction = (fn: Reduce, prepare = (x: Tensor): Tensor => x, define = numpy) =>
  define("x; axis?, keepdims=false", (x, axis, keepDims) => fn(prepare(x), { axis, keepDims }));

const onBoolsToo =
  (fn: Reduce): Reduce =>
  (x, options) =>
    castTo(fn(boolsAsInts(x), options), x.dtype);

/** A min or max reduction, in which `initial` counts as one more value. */
const extremum = (fn: Reduce, choose: (a: Tensor, b: number) => Tensor) =>
  numpy("x; axis?, keepdims=false, initial?", (x: Tensor, axis, keepDims, initial) => {
    const found = fn(boolsAsInts(x), { axis, keepDims });
    return castTo(initial === undefined ? found : choose(found, Number(initial)), x.dtype);
  });

const position =
  (find: typeof reduce.argMax): Reduce =>
  (x, { axis, keepDims }) => {
    const values = boolsAsInts(axis === undefined ? flatten(x) : x);
    const found = math.cast(find(values, { axis: (axis as number) ?? 0 }), "int32");
    return keepDims ? expandDims(found, axis === undefined ? indicesUpTo(x.rank) : [axis as number]) : found;
  };

const replaceNan = (x: Tensor, value: number): Tensor =>
  isFloat(x.dtype) ? indexing.where(math.isNan(x), value, x) : x;

/** Reduces with `neutral` in place of NaN. Where all values are NaN, the result is `empty`. */
const skippingNan = (fn: Reduce, neutral: number, empty: number) =>
  reduction((x, options) => {
    const found = fn(replaceNan(x, neutral), options);
    return isFloat(x.dtype) ? indexing.where(reduce.reduceAll(math.isNan(x), options), empty, found) : found;
  });

/** The mean of `values`, at the places where `x` is a number. */
const meanWhereValid = (values: Tensor, x: Tensor, options: Parameters<Reduce>[1]): Tensor =>
  div(
    reduce.reduceSum(indexing.where(math.isNan(x), 0, values), options),
    reduce.reduceSum(castTo(math.logicalNot(math.isNan(x)), x.dtype), options),
  );

const nanVariance: Reduce = (x, options) =>
  meanWhereValid(math.square(sub(replaceNan(x, 0), meanWhereValid(x, x, { ...options, keepDims: true }))), x, options);

const cumulative = (fn: (x: Tensor, options: { axis: number }) => Tensor, prepare = (x: Tensor): Tensor => x) =>
  numpy("x; axis?, dtype?", (x, axis, dtype) =>
    fn(boolsAsInts(castTo(prepare(axis === undefined ? flatten(x) : x), dtype)), { axis: axis ?? 0 }),
  );

/** The result has the axes of `q` first. Without `skipsNan`, one NaN makes the result NaN. */
function quantile(given: Tensor, q: Tensor, axis: Axes, method: string, keepDims: boolean, skipsNan: boolean): Tensor {
  checkChoice(method, "method", ["linear", "lower", "higher", "midpoint", "nearest"]);
  const x = toFloat(given);
  const axes = sortedAxes(axis === undefined ? indicesUpTo(x.rank) : [axis].flat(), x.rank);
  const kept = sizesOf(x).filter((_, i) => !axes.includes(i));
  const length = axes.map((i): Tensor => sizeAt(x, i)).reduce((a, b) => mul(a, b), fromValues(1, "int32"));
  const rows = array.reshape(
    moveAxes(
      x,
      axes,
      axes.map((_, i) => kept.length + i),
    ),
    [-1, length],
  );
  const count = reduce.reduceSum(math.cast(math.logicalNot(math.isNan(rows)), "int32"), { axis: 1, keepDims: true });
  const place = mul(math.cast(math.maximum(sub(count, 1), 0), "float64"), math.cast(flatten(q), "float64"));
  const sorted = sort(replaceNan(rows, Infinity));
  const pick = (index: Tensor): Tensor => indexing.gather(sorted, math.cast(index, "int32"), { batchDims: 1 });
  const [low, high] = [pick(math.floor(place)), pick(math.ceil(place))];
  const share = method === "midpoint" ? 0.5 : castTo(sub(place, math.floor(place)), x.dtype);
  const between = indexing.where(math.equal(low, high), low, add(low, mul(sub(high, low), share)));
  const chosen =
    method === "nearest" ? pick(math.round(place)) : method === "lower" ? low : method === "higher" ? high : between;
  const result = indexing.where(math.less(count, skipsNan ? 1 : length), NaN, chosen);
  const sizes = keepDims ? sizesOf(x).map((size, i) => (axes.includes(i) ? 1 : size)) : kept;
  return array.reshape(array.transpose(result), [...sizesOf(q), ...sizes]);
}

const quantiles = (whole: number, skipsNan: boolean) =>
  numpy("x, q; axis?, method='linear', keepdims=false", (x, q, axis, method, keepDims) =>
    quantile(x, div(toFloat(q), whole), axis, method, keepDims, skipsNan),
  );

const median = (skipsNan: boolean) =>
  reduction((x, { axis, keepDims = false }) => quantile(x, fromValues(0.5), axis, "linear", keepDims, skipsNan));

function average(given: Tensor, axis: Axes, weights: Tensor | undefined): Tensor {
  if (!weights) return reduce.reduceMean(toFloat(given), { axis });
  const [x, factors] = promoteStrongly([given, weights], "float").map(toFloat);
  const spread =
    axis === undefined || factors.rank === x.rank ? factors : alongAxes(factors, sortedAxes([axis].flat(), x.rank), x);
  return div(
    reduce.reduceSum(mul(x, spread), { axis }),
    reduce.reduceSum(array.broadcastTo(spread, sizesOf(x)), { axis }),
  );
}

const neighbours = (x: Tensor, axis: number): [Tensor, Tensor] => [
  sliceAlong(x, axis, "1:"),
  sliceAlong(x, axis, ":-1"),
];

function difference(x: Tensor, n: number, axis: number): Tensor {
  if (n < 0) throw invalidArgument(`n must not be negative, but is ${n}.`);
  if (n === 0) return array.identity(x);
  return difference(
    x.dtype === "bool" ? math.notEqual(...neighbours(x, axis)) : sub(...neighbours(x, axis)),
    n - 1,
    axis,
  );
}

function trapezoid(given: Tensor, points: unknown, dx: number, axis: number): Tensor {
  const y = moveAxis(toFloat(given), axis, -1);
  const x = points === undefined ? undefined : castTo(toTensor(points, "float"), y.dtype);
  const widths = x ? difference(x.rank === 1 ? x : moveAxis(x, axis, -1), 1, -1) : dx;
  return reduce.reduceSum(mul(mul(add(...neighbours(y, -1)), 0.5), widths), { axis: -1 });
}

function correlationCoefficients(x: Tensor): Tensor {
  const centered = sub(x, reduce.reduceMean(x, { axis: -1, keepDims: true }));
  const units = div(centered, math.sqrt(reduce.reduceSum(math.square(centered), { axis: -1, keepDims: true })));
  return math.clipByValue(math.matmul(units, units, { transposeB: true }), -1, 1);
}

function correlate(x1: unknown, x2: unknown, mode: string, numbers: NumberKind): Tensor {
  checkChoice(mode, "mode", ["valid", "same", "full"]);
  const [x, kernel] = promoteStrongly([x1, x2], numbers).map(toFloat);
  const margin = mul(sub(sizeAt(kernel, 0), 1), Number(mode !== "valid"));
  const padded = array.reshape(array.pad(x, [[margin, margin]]), [1, -1, 1]);
  const all = flatten(nn.conv1d(padded, array.reshape(kernel, [-1, 1, 1]), 1, "VALID"));
  if (mode !== "same") return all;
  const length = math.maximum(sizeAt(x, 0), sizeAt(kernel, 0));
  const start = math.floorDiv(sub(sizeAt(all, 0), length), 2);
  return array.slice(all, { start, stop: add(start, length) });
}

/** The order that sorts the rows of a matrix as words are sorted: by stable sorts of its columns, from the last. */
function lexicalOrder(rows: Tensor): Tensor<"int32"> {
  const [, order] = whileLoop(
    (column: Tensor) => math.greaterEqual(column, 0),
    (column: Tensor, order: Tensor): [Tensor, Tensor] => {
      const keys = indexing.gather(
        indexing.gather(rows, column as Tensor<"int32">, { axis: 1 }),
        order as Tensor<"int32">,
      );
      return [sub(column, 1), array.reshape(indexing.gather(order, argsort(keys)), array.shape(order))];
    },
    [sub(toTensor(sizeAt(rows, 1), "int"), 1), math.range(0, sizeAt(rows, 0), { dtype: "int32" })] as [Tensor, Tensor],
  );
  return order as Tensor<"int32">;
}

function unique(
  x: Tensor,
  sorted: boolean,
  withIndex: boolean,
  withInverse: boolean,
  withCounts: boolean,
  axis: number | undefined,
  size: number | undefined,
  filler = 0,
): Tensor | Tensor[] {
  const slices = axis === undefined ? flatten(x) : moveAxis(x, axis, 0);
  const { y, count, idx: found } = UniqueWithCountsV2({ x: slices, axis: fromValues([0], "int32") });
  const [idx, length] = [found as Tensor<"int32">, sizeAt(y, 0)];
  const sortedOrder = () => (y.rank === 1 ? argsort(y) : lexicalOrder(array.reshape(y, [length, -1])));
  const order = sorted ? sortedOrder() : math.range(0, length, { dtype: "int32" });
  const arrange = (values: Tensor, constantValues: number): Tensor => {
    const ordered = indexing.gather(values, order);
    if (size === undefined) return ordered;
    const margins = values.dims.map((_, i) => [0, i === 0 ? size : 0]);
    const kept = sliceAlong(array.pad(ordered, margins, { constantValues }), 0, { stop: size });
    return withShape(kept, [size, ...values.dims.slice(1)]);
  };
  const inverse = () => indexing.gather(array.invertPermutation(order), idx);
  const others = [
    withIndex &&
      arrange(indexing.unsortedSegmentMin(math.range(0, sizeAt(idx, 0), { dtype: "int32" }), idx, length), 1),
    withInverse && (axis === undefined ? array.reshape(inverse(), sizesOf(x)) : inverse()),
    withCounts && arrange(count, 0),
  ].filter((result) => result !== false);
  const values = moveAxis(arrange(y, isFloat(y.dtype) ? filler : Math.trunc(filler)), 0, axis ?? 0);
  return others.length > 0 ? [values, ...others] : values;
}

function histogram(given: Tensor, bins: number, range: number[] | undefined): Tensor[] {
  const x = flatten(toFloat(given));
  const [low, high] = range?.map((end) => fromValues(end, x.dtype)) ?? [reduce.reduceMin(x), reduce.reduceMax(x)];
  const edges = math.linspace(low, high, bins + 1);
  const isInside = math.logicalAnd(math.greaterEqual(x, low), math.lessEqual(x, high));
  const places = indexing.searchSorted(array.slice(edges, "1:-1"), x, { side: "right" });
  return [indexing.unsortedSegmentSum(castTo(isInside, x.dtype), places, bins), edges];
}

function searchSorted(sequence: Tensor, given: Tensor, side: "left" | "right"): Tensor {
  const [sorted, values] = promoteStrongly([sequence, given], "int");
  return array.reshape(indexing.searchSorted(sorted, flatten(values), { side }), sizesOf(values));
}

const segments = (fn: (data: Tensor, ids: Tensor, count: Tensor | number) => Tensor) =>
  special("data, segmentIds; numSegments?, sorted=false", (data, given, count) => {
    const ids = castTo(given, "int32");
    return fn(data, ids, count ?? add(reduce.reduceMax(ids), 1));
  });

const order = (x: Tensor, axis: number | undefined): Tensor =>
  argsort(boolsAsInts(axis === undefined ? flatten(x) : x), { axis: axis ?? 0 });

export const statistics = {
  sum: reduction(reduce.reduceSum, widened),
  mean: reduction(reduce.reduceMean, toFloat),
  prod: numpy(
    "x; axis?, keepdims=false, dtype?",
    (x, axis, keepDims, dtype): Tensor => reduce.reduceProd(dtype ? castTo(x, dtype) : widened(x), { axis, keepDims }),
  ),
  max: extremum(reduce.reduceMax, math.maximum),
  min: extremum(reduce.reduceMin, math.minimum),
  amax: reduction(onBoolsToo(reduce.reduceMax)),
  amin: reduction(onBoolsToo(reduce.reduceMin)),
  ptp: reduction((x, options) => sub(reduce.reduceMax(x, options), reduce.reduceMin(x, options))),
  std: reduction(reduce.reduceStd, toFloat),
  var: reduction(reduce.reduceVariance, toFloat),
  logsumexp: reduction(reduce.reduceLogSumExp, toFloat, special),
  all: reduction(reduce.reduceAll, toBool),
  any: reduction(reduce.reduceAny, toBool),
  argmax: reduction(position(reduce.argMax)),
  argmin: reduction(position(reduce.argMin)),
  average: numpy("x; axis?, ^weights?", average),
  countNonzero: numpy("x; axis?", (x, axis): Tensor => reduce.countNonzero(x, { axis, dtype: "int32" })),
  cumsum: cumulative(reduce.cumsum),
  cumprod: cumulative(reduce.cumprod),
  median: median(false),
  quantile: quantiles(1, false),
  percentile: quantiles(100, false),
  nansum: reduction(reduce.reduceSum, (x) => widened(replaceNan(x, 0))),
  nanprod: reduction(reduce.reduceProd, (x) => widened(replaceNan(x, 1))),
  nanmax: skippingNan(onBoolsToo(reduce.reduceMax), -Infinity, NaN),
  nanmin: skippingNan(onBoolsToo(reduce.reduceMin), Infinity, NaN),
  nanargmax: skippingNan(position(reduce.argMax), -Infinity, -1),
  nanargmin: skippingNan(position(reduce.argMin), Infinity, -1),
  nanmean: reduction((x, options) => meanWhereValid(x, x, options), toFloat),
  nanvar: reduction(nanVariance, toFloat),
  nanstd: reduction((x, options) => math.sqrt(nanVariance(x, options)), toFloat),
  nancumsum: cumulative(reduce.cumsum, nanToNumber),
  nancumprod: cumulative(reduce.cumprod, (x) => nanToNumber(x, 1)),
  nanmedian: median(true),
  nanquantile: quantiles(1, true),
  nanpercentile: quantiles(100, true),
  diff: numpy("x; n=1, axis=-1", difference),
  trapezoid: numpy("y; x?, dx=1, axis=-1", trapezoid),
  corrcoef: numpy("x", (x) => correlationCoefficients(toFloat(x))),
  correlate: numpy("x1, x2; mode='valid'", correlate),
  sort: numpy(
    "x; axis=-1",
    (x: Tensor, axis): Tensor =>
      castTo(sort(boolsAsInts(axis === undefined ? flatten(x) : x), { axis: axis ?? 0 }), x.dtype),
  ),
  argsort: numpy("x; axis=-1", order),
  // Keras compares only the whole parts. A full sort is a valid partition for every `kth`.
  argpartition: numpy("x; kth, axis=-1", (x, _, axis) => order(castTo(x, "int32"), axis)),
  topK: special("x; k, sorted=true", (x, k, sorted): Tensor[] => {
    const { values, indices } = topK(x, k, { sorted });
    return [values, indices];
  }),
  inTopK: special("targets, predictions; k", (targets, predictions, k): Tensor => nn.inTopK(targets, predictions, k)),
  unique: numpy(
    "x; sorted=true, returnIndex=false, returnInverse=false, returnCounts=false, axis?, size?, fillValue?",
    unique,
  ),
  bincount: numpy(
    "x; weights?, minlength=0",
    (x, weights, minLength, numbers): Tensor =>
      math.bincount(castTo(x, "int32"), {
        minLength,
        axis: -1,
        weights: weights === undefined ? undefined : toTensor(weights, numbers),
      }),
  ),
  histogram: numpy("x; bins=10, range?", histogram),
  searchsorted: numpy("SearchSorted: sortedSequence, values; side='left'", searchSorted),
  digitize: numpy("x, bins", (x, bins) => searchSorted(bins, x, "right")),
  segmentSum: segments(indexing.unsortedSegmentSum),
  segmentProd: segments(indexing.unsortedSegmentProd),
  segmentMax: segments(indexing.unsortedSegmentMax),
  segmentMin: segments(indexing.unsortedSegmentMin),
};
