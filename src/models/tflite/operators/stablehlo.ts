// The StableHLO operators that move data. Models from JAX and PyTorch have them where no older operator fits.

import { fromValues } from "../../../core/create.ts";
import { callOp } from "../../../core/dispatch.ts";
import { unimplemented } from "../../../core/errors.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { Pack } from "../../../ops/array/joins.ts";
import { Pad, PadV2 } from "../../../ops/array/pads.ts";
import { BroadcastTo, ExpandDims, Shape } from "../../../ops/array/shapes.ts";
import { Slice } from "../../../ops/array/slices.ts";
import { add, mul, reshape, sub } from "../../../ops/compose.ts";
import { GatherNd, GatherV2 } from "../../../ops/indexing/gather.ts";
import {
  TensorScatterAdd,
  TensorScatterMax,
  TensorScatterMin,
  TensorScatterUpdate,
} from "../../../ops/indexing/scatter.ts";
import { Equal } from "../../../ops/math/comparison.ts";
import { Maximum, Minimum, SelectV2 } from "../../../ops/math/selection.ts";
import { Range } from "../../../ops/math/sequences.ts";
import { All, Any, Max, Min, Prod, Sum } from "../../../ops/reduction/reduce.ts";
import { cast, clamp } from "../quantization.ts";
import { type OperatorSite, type OperatorTable, sizesOf } from "../site.ts";
import { spread } from "./arrays.ts";

const upTo = (limit: number | Tensor): Tensor => Range({ start: fromValues(0, "int32"), limit, delta: 1 });
const axesOf = (rank: number): number[] => [...Array(rank).keys()];

/** Negative padding crops. */
function pad(
  x: Tensor,
  filler: Tensor,
  low: readonly number[],
  high: readonly number[],
  gaps: readonly number[],
): Tensor {
  if (low.length === 0) return x;
  const constant_values = reshape(filler, []);
  const input = gaps.some(Boolean)
    ? spread(
        x,
        gaps.map((gap) => fromValues(gap, "int32")),
        constant_values,
      )
    : x;
  const padded = PadV2({
    input,
    paddings: low.map((size, axis) => [Math.max(0, size), Math.max(0, high[axis])]),
    constant_values,
  });
  const [begin, fromEnd] = [low, high].map((sizes) => sizes.map((size) => Math.max(0, -size)));
  return Slice({ input: padded, begin, size: sub(sub(Shape({ input: padded }), begin), fromEnd) });
}

/** How a tensor of windows, which is gather's result and scatter's updates, lies in the operand. */
interface Windows {
  /** Its axes that run within a window. The others are those of the indices. */
  readonly windowAxes: readonly number[];
  /** The operand's axes along which a window has one element and no axis. */
  readonly collapsedAxes: readonly number[];
  /** The operand's axis for each entry of an index. */
  readonly indexedAxes: readonly number[];
  readonly indexVectorAxis: number;
}

/** The operand's coordinate along each axis, in shapes that broadcast to that of the windows. */
function coordinatesOf(
  site: OperatorSite,
  windows: Windows,
  sizeAlong: (axis: number, windowAxis: number) => Tensor | number,
  adjust: (start: Tensor, axis: number) => Tensor,
): Tensor[] {
  const { windowAxes, collapsedAxes, indexedAxes, indexVectorAxis } = windows;
  const hasVectors = indexVectorAxis < site.rank(1);
  const rank = site.rank(1) - Number(hasVectors) + windowAxes.length;
  const indices = cast(site.input(1), "int32");
  const keptAxes = axesOf(site.rank(0)).filter((axis) => !collapsedAxes.includes(axis));
  return axesOf(site.rank(0)).map((axis) => {
    const [entry, windowAxis] = [indexedAxes.indexOf(axis), windowAxes[keptAxes.indexOf(axis)]];
    const starts = GatherV2({
      params: hasVectors ? indices : ExpandDims({ input: indices, dim: -1 }),
      indices: Math.max(0, entry),
      axis: indexVectorAxis,
    });
    const start = windowAxes.reduce(
      (input, dim) => ExpandDims({ input, dim }),
      adjust(entry < 0 ? mul(starts, 0) : starts, axis),
    );
    if (windowAxis === undefined) return start;
    return add(
      start,
      reshape(
        upTo(sizeAlong(axis, windowAxis)),
        axesOf(rank).map((other) => (other === windowAxis ? -1 : 1)),
      ),
    );
  });
}

function stacked(coordinates: readonly Tensor[]): Tensor {
  const shape = Shape({ input: coordinates.reduce((x, y) => add(x, y)) });
  return Pack({ values: coordinates.map((input) => BroadcastTo({ input, shape })) }, { axis: -1 });
}

/** A window that would stick out is moved inside. */
function gather(site: OperatorSite): Tensor {
  const { sliceSizes, ...windows } = site.options("StablehloGather");
  const params = site.input(0);
  const adjust = (x: Tensor, axis: number): Tensor =>
    Maximum({ x: Minimum({ x, y: sub(sizesOf(params, axis), sliceSizes[axis]) }), y: 0 });
  return GatherNd({ params, indices: stacked(coordinatesOf(site, windows, (axis) => sliceSizes[axis], adjust)) });
}

/** The one operator of the subgraph that combines two values, without any prefix. It is "" if there is none. */
function combinerOf(site: OperatorSite, subgraph: number): string {
  const { operators } = site.surroundings.subgraph(subgraph);
  return operators.map(({ name }) => name.replace(/^STABLEHLO_/, "")).join(" and ");
}

function chosen<T>(choices: Readonly<Record<string, T>>, combiner: string): T {
  if (Object.hasOwn(choices, combiner)) return choices[combiner];
  throw unimplemented(`values cannot be combined by ${combiner}.`);
}

const SCATTERS = {
  "": TensorScatterUpdate,
  ADD: TensorScatterAdd,
  MAXIMUM: TensorScatterMax,
  MINIMUM: TensorScatterMin,
};

/** Updates that fall outside go to a margin, which is then cut off. */
function scatter(site: OperatorSite): Tensor {
  const { subgraph, ...windows } = site.options("StablehloScatter");
  const [operand, , updates] = site.inputs;
  const coordinates = coordinatesOf(
    site,
    windows,
    (_, windowAxis) => sizesOf(updates, windowAxis),
    (start) => start,
  );
  const size = Shape({ input: operand });
  const wanted = stacked(coordinates);
  const indices = Minimum({
    x: SelectV2({ condition: Equal({ x: clamp(wanted, [0, Infinity]), y: wanted }), t: wanted, e: size }),
    y: size,
  });
  const tensor = Pad({ input: operand, paddings: coordinates.map(() => [0, 1]) });
  const input = chosen(SCATTERS, combinerOf(site, subgraph))({ tensor, indices, updates });
  return Slice({ input, begin: coordinates.map(() => 0), size });
}

const REDUCTIONS = {
  ADD: Sum,
  MUL: Prod,
  MULTIPLY: Prod,
  MINIMUM: Min,
  MAXIMUM: Max,
  AND: All,
  LOGICAL_AND: All,
  OR: Any,
  LOGICAL_OR: Any,
};

/** Reduces the windows along one axis after another, and then takes the initial value in once. */
function reduceWindow(site: OperatorSite): Tensor {
  const { sizes, strides, baseDilations, dilations, padding, subgraph } = site.options("StablehloReduceWindow");
  const { op } = chosen(REDUCTIONS, combinerOf(site, subgraph));
  const reduce = (input: Tensor, axis: number): Tensor => callOp(op, [input, axis]).outputs[0];
  const [low, high] = [0, 1].map((side) => sizes.map((_, axis) => padding[2 * axis + side] ?? 0));
  const padded = pad(
    site.input(0),
    site.input(1),
    low,
    high,
    sizes.map((_, axis) => (baseDilations[axis] ?? 1) - 1),
  );
  const reduced = sizes.reduce((params, size, axis) => {
    const [stride, dilation] = [strides[axis] ?? 1, dilations[axis] ?? 1];
    if (size === 1 && stride === 1) return params;
    const limit = Maximum({ x: sub(sizesOf(params, axis), (size - 1) * dilation), y: 0 });
    const starts = Range({ start: fromValues(0, "int32"), limit, delta: stride });
    const indices = add(reshape(starts, [-1, 1]), mul(upTo(size), dilation));
    return reduce(GatherV2({ params, indices, axis }), axis + 1);
  }, padded);
  const initial = BroadcastTo({ input: reshape(site.input(1), []), shape: Shape({ input: reduced }) });
  return reduce(Pack({ values: [initial, reduced] }), 0);
}

export const STABLEHLO_OPERATORS: OperatorTable = {
  STABLEHLO_GATHER: gather,
  STABLEHLO_PAD(site) {
    const { low, high, interior } = site.options("StablehloPad");
    return pad(site.input(0), site.input(1), low, high, interior);
  },
  STABLEHLO_REDUCE_WINDOW: reduceWindow,
  STABLEHLO_SCATTER: scatter,
};
