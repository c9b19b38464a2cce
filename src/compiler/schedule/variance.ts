// A variance waits for its mean, and so would read a large tensor from memory a second time. This sums the squares about
// each block's own mean, which row fusion does while the block is in the cache, and corrects them afterwards:
//
//   Σ(x - m)² = Σ(x - b)² + (b - m) (2 Σ(x - b) + n (b - m)),  for a block of n terms with the mean b.
//
// Unlike the mean of the squares less the square of the mean, it loses no accuracy when the mean is large.

import { isFloat } from "../../core/dtypes.ts";
import { indicesUpTo, sizeOf } from "../../core/shape.ts";
import { exampleOf, type Size } from "../../core/size.ts";
import type { MapOp } from "../primitives.ts";
import { peelView, type Value } from "../value.ts";
import { axesOf, collapse } from "../view.ts";
import { type FirstStage, stagedReduce } from "./reductions.ts";

/** Fewer elements are still in the caches when the mean is known. */
const SMALLEST_COUNT = 2 ** 17;

const applies = ({ primitive }: Value, op: MapOp): boolean => primitive.kind === "map" && primitive.op === op;

/** A few steps turn a sum into a mean. */
const isStatistic = ({ primitive: { kind }, sources }: Value, depth = 6): boolean =>
  kind === "reduce" ||
  (depth > 0 && (kind === "map" || kind === "view") && sources.some((source) => isStatistic(source, depth - 1)));

const sumOfSquares: FirstStage["reduce"] = ([x, mean], keptRank) => {
  const axes = indicesUpTo(x.rank).slice(keptRank);
  // Row fusion takes only blocks that lie along one axis.
  if (collapse(axesOf(peelView(x).view, keptRank)).shape.length > 1) return x.sub(mean).square().sum(axes);
  const [kept, count] = [x.dims.slice(0, keptRank), sizeOf(x.dims.slice(keptRank))];
  const own = x.sum(axes, true).div(count);
  const firsts = x.dims.map((size, axis): Size => (axis < keptRank ? size : 1));
  const shift = own
    .sub(
      mean.slice(
        x.dims.map(() => 0),
        firsts,
      ),
    )
    .reshape(kept);
  const [squares, rest] = [x.sub(own).square().sum(axes), x.sub(own).sum(axes)];
  return squares.add(shift.mul(rest.mul(2).add(shift.mul(count))));
};

/** The sum over all but the first `keptRank` axes, if `terms` are the squares of deviations from a statistic. */
export function sumDeviations(terms: Value, keptRank: number): Value | undefined {
  const { source: squares, view } = peelView(terms);
  const [deviations, other] = squares.sources;
  if (!isFloat(terms.dtype) || !applies(squares, "mul") || deviations !== other || !applies(deviations, "sub"))
    return undefined;
  const [x, mean] = deviations.sources.map((operand) => operand.view(view));
  const { shape, strides } = peelView(mean).view;
  const isShared = strides.every((stride, axis) => axis < keptRank || stride === 0 || shape[axis] === 1);
  if (!isShared || !isStatistic(mean) || exampleOf(terms.count) < SMALLEST_COUNT) return undefined;
  return stagedReduce("add", terms, keptRank, { operands: [x, mean], reduce: sumOfSquares });
}
