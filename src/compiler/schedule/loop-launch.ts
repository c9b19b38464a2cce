// Lays a fused kernel onto the loop nest: the order of its axes, the one that vectors run along, and its tiles.

import { dimsAlwaysEqual, indicesUpTo, roundUp, sizeOf } from "../../core/shape.ts";
import { derive, estimateOf, exactQuotient, exampleOf, isSymbolic, times } from "../../core/size.ts";
import { bytesOf } from "../ir/casts.ts";
import type { Target } from "../ir/target.ts";
import { costOf, lanesFor, type Term } from "../templates/formula.ts";
import { operandName, type ReductionSpec } from "../templates/loops.ts";
import { alongOf, type OperandSpec } from "../templates/sweep.ts";
import { identityOf } from "../value.ts";
import { collapseAxes, distanceOf } from "../view.ts";
import { constantParameters, type ViewAccess } from "./body.ts";
import type { Fused } from "./fusion.ts";
import { type Arguments, bind, canStreamRuns, type Launch, requireLayout, unrollFor, workOf } from "./launch.ts";
import {
  type Axis,
  blockTranspose,
  blockWindows,
  groupRows,
  MAX_UNROLLED_TAPS,
  movedLast,
  withShared,
} from "./register-blocking.ts";

/** A transpose's tile is this narrow, so that the cache lines which it reads across stay in the cache. */
const TRANSPOSE_TILE = 16;
/** Squares that are transposed in registers use up the lines that they read, so a tile may write longer runs. */
const SQUARES_TILE = 64;
/** Of a reduction's term. */
const MAX_UNROLLED_COST = 12;

function collapsedAxes(axes: readonly Axis[], operandCount: number): Axis[] {
  const { shape, strideSets } = collapseAxes(
    axes.map(({ size }) => size),
    indicesUpTo(operandCount).map((i) => axes.map(({ strides }) => strides[i])),
  );
  if (shape.length === 0) return [{ size: 1, strides: indicesUpTo(operandCount).map(() => 1) }];
  return shape.map((size, axis) => ({ size, strides: strideSets.map((strides) => strides[axis]) }));
}

function axesOf(operands: readonly ViewAccess[], start: number, end: number): Axis[] {
  return indicesUpTo(end)
    .slice(start)
    .map((axis) => ({ size: operands[0].view.shape[axis], strides: operands.map(({ view }) => view.strides[axis]) }));
}

/** About how many cycles one element takes when vectors run along this axis. */
function costAlong({ size: length, strides }: Axis, lanes: number, { costs, masksAccesses }: Target): number {
  const size = estimateOf(length);
  const apart = strides.filter((stride) => alongOf(stride) === "strided").length;
  const [vectors, singles] =
    masksAccesses && apart === 0 ? [Math.ceil(size / lanes), 0] : [Math.floor(size / lanes), size % lanes];
  return (costs.loopEntry + vectors * (strides.length + apart * lanes) + singles * (1 + strides.length)) / size;
}

function cheapest(axes: readonly Axis[], cost: (axis: Axis) => number): Axis {
  return axes.reduce((best, axis) => (cost(axis) <= cost(best) ? axis : best));
}

interface TileSetting {
  /** What the first cache holds. */
  readonly cacheElements: number;
  /** What a tile is a multiple of, along the last axis and the one before. */
  readonly granule: number;
  readonly rowGranule: number;
  readonly cost: number;
  readonly termCount: number;
  /** The widest that a transpose's tile may be. */
  readonly transposeTile: number | undefined;
  /** Whether the windows of a reduction overlap. */
  readonly rereads: boolean;
}

/**
 * Takes the length of the reduction, the longest stride of the last axis but one, and the sizes of the axes. Gives the
 * tile along each axis, then the number of tiles along each, and then the number of units.
 */
function chooseTiles([length, acrossStride, ...sizes]: number[], setting: TileSetting): number[] {
  const { cacheElements, granule, rowGranule, cost, termCount, transposeTile, rereads } = setting;
  if (sizes.includes(0)) return new Array<number>(2 * sizes.length + 1).fill(0);
  // Short runs that lie far apart, as in packing a matrix, are a transpose of runs.
  const run = sizes[sizes.length - 1];
  const skipsRows = sizes.length > 2 && run <= 4 * TRANSPOSE_TILE && Math.abs(acrossStride) >= 16 * run;
  const narrowed = transposeTile ? 0 : skipsRows ? 1 : undefined;
  // A tile reads what the first cache holds: enough to hide the cost of finding it, and little enough to share out
  // evenly. The windows at one place of a tile may read half of that.
  let budget = Math.ceil(((rereads ? 4 : 1) * cacheElements) / length / Math.ceil(cost / 16));
  const widest = rereads ? granule * Math.ceil(cacheElements / 2 / length / termCount / granule) : run;
  const tiling = new Array<number>(2 * sizes.length + 1).fill(1);
  for (let axis = sizes.length - 1, depth = 0; axis >= 0; axis--, depth++) {
    const size = sizes[axis];
    const wanted = depth === narrowed ? Math.min(budget, transposeTile ?? TRANSPOSE_TILE) : budget;
    const limit = roundUp(wanted, [granule, rowGranule][depth] ?? 1);
    const tile = Math.min(size <= 2 * limit ? size : limit, depth === 0 ? widest : size);
    budget = Math.max(1, Math.floor(budget / tile));
    tiling[axis] = tile;
    tiling[sizes.length + axis] = Math.ceil(size / tile);
    tiling[2 * sizes.length] *= tiling[sizes.length + axis];
  }
  return tiling;
}

export const isIota = ({ value }: ViewAccess): boolean => value.primitive.kind === "iota";

export function loopLaunch(
  kernel: Extract<Fused, { kind: "map" | "reduce" }>,
  target: Target,
  mayStream: boolean,
): Launch {
  const { unrollsSums, caches, costs } = target;
  const terms = kernel.kind === "reduce" ? kernel.terms : undefined;
  const termCount = terms?.operands.length ?? 0;
  const operands = [...(terms?.operands ?? []), ...kernel.store.operands];
  const keptShape = operands[operands.length - 1].view.shape;
  const keptRank = keptShape.length;
  const termShape = [...keptShape, ...operands[0].view.shape.slice(keptRank)];
  const isAligned = operands.every(({ view }, i) => dimsAlwaysEqual(view.shape, i < termCount ? termShape : keptShape));
  requireLayout("loops", "the same axes in all its operands", isAligned);

  const inWritingOrder = axesOf(operands, 0, keptRank).sort(
    (a, b) => distanceOf(b.strides[operands.length - 1]) - distanceOf(a.strides[operands.length - 1]),
  );
  let kept = collapsedAxes(inWritingOrder, operands.length);
  let reduced: Axis[] = [];
  if (kernel.kind === "reduce") {
    const length = sizeOf(kernel.value.sources[0].dims.slice(kernel.value.rank));
    reduced =
      termCount === 0
        ? [{ size: length, strides: [] }]
        : collapsedAxes(axesOf(operands.slice(0, termCount), keptRank, operands[0].view.shape.length), termCount);
  }
  const length = sizeOf(reduced.map(({ size }) => size));

  const used = [...operands, ...(kernel.kind === "reduce" ? [kernel] : [])].map(({ value }) => value.dtype);
  const mostLanes = lanesFor(target, used, [...(terms?.formula ?? []), ...kernel.store.formula]);
  // The many lanes of a narrow dtype pay only along a long, dense axis. Elsewhere they would leave long tails.
  const lanesAlong = ({ size, strides }: Axis): number =>
    mostLanes <= target.lanes ||
    (strides.every((stride) => alongOf(stride) !== "strided") && estimateOf(size) >= 4 * mostLanes)
      ? mostLanes
      : target.lanes;

  // In a reduction, the terms outweigh the epilogue.
  const cost = (axis: Axis): number =>
    costAlong(terms ? { ...axis, strides: axis.strides.slice(0, termCount) } : axis, lanesAlong(axis), target);
  const column = cheapest(kept, cost);
  const row = terms && cheapest(reduced, cost);
  const alongReduced = row !== undefined && cost(row) + costs.laneReduction / estimateOf(length) < cost(column);
  const vectorAxis = alongReduced ? row : column;
  const lanes = lanesAlong(vectorAxis);
  const across = alongReduced
    ? undefined
    : kept.findLast(
        (axis) =>
          axis !== column &&
          axis.strides.some((stride, i) => stride === 1 && distanceOf(column.strides[i]) >= TRANSPOSE_TILE),
      );
  if (alongReduced) reduced = movedLast(reduced, row);
  else kept = movedLast(across ? movedLast(kept, across) : kept, column);

  const [termCost, storeCost] = [costOf(terms?.formula ?? []), costOf(kernel.store.formula)];
  const windows =
    terms && !alongReduced && termCost <= MAX_UNROLLED_COST
      ? blockWindows(kept, reduced, termCount, lanes, target)
      : undefined;
  const read = kernel.store.formula.flatMap((term) => (term.op === "operand" ? termCount + term.index : []));
  const fillsRegister = (i: number): boolean => {
    const { dtype } = operands[i].value;
    return (
      read.includes(i) && !isIota(operands[i]) && bytesOf(dtype) >= 4 && lanes * bytesOf(dtype) === target.vectorBytes
    );
  };
  const plainBlock = terms ? windows?.block : blockTranspose(kept, lanes, storeCost, fillsRegister);
  const block = plainBlock && withShared(plainBlock, kept, read, target);
  reduced = windows?.reduced ?? reduced;
  const group = alongReduced && termCost <= MAX_UNROLLED_COST ? groupRows(kept, row, lanes, target) : undefined;
  kept = group?.kept ?? kept;

  const args: Arguments = { parameters: { ...terms?.parameters, ...kernel.store.parameters }, buffers: {} };
  const { parameters } = args;
  if (windows) parameters.windowUnit = windows.unit;
  const specs = operands.map((operand, i): OperandSpec => {
    const name = operandName(i);
    // The last one is memory even when it is an iota that is being stored.
    const counts = isIota(operand) && i < operands.length - 1;
    bind(args, name, operand.value, operand.view.offset, counts);
    for (const [axis, { strides }] of kept.entries()) parameters[`${name}.kept${axis}`] = strides[i];
    for (const [axis, { strides }] of reduced.entries()) parameters[`${name}.reduced${axis}`] = strides[i] ?? 0;
    if (group) parameters[`${name}.apart`] = group.apart[i];
    return { dtype: counts ? "iota" : operand.value.dtype, along: alongOf(vectorAxis.strides[i] ?? 0) };
  });

  const isStrided = specs.some(({ along }) => along === "strided");
  const unroll = alongReduced
    ? (group?.unroll ?? 4)
    : isStrided || block
      ? 1
      : unrollFor(terms ? Math.max(termCost, storeCost / 4) : storeCost);
  // Where windows overlap, a tile is narrow and long, so that one window finds most of the last in the first cache.
  const rereads =
    !alongReduced &&
    kept.length > 1 &&
    operands.slice(0, termCount).some(({ value, view }) => exampleOf(sizeOf(view.shape)) > 2 * exampleOf(value.count));
  const granule = alongReduced ? 1 : unroll * lanes;
  const acrossStride = (kept.at(-2)?.strides ?? [0]).reduce((a, b) => (distanceOf(b) > distanceOf(a) ? b : a));
  const tiling = derive(chooseTiles, [length, acrossStride, ...kept.map(({ size }) => size)], {
    cacheElements: caches.level1 / 4,
    granule,
    rowGranule: block?.rows ?? 1,
    cost: termCost + storeCost,
    termCount,
    transposeTile: across && (block?.transposed === undefined ? TRANSPOSE_TILE : SQUARES_TILE),
    rereads,
  });
  for (const [axis, { size }] of kept.entries()) {
    parameters[`size${axis}`] = size;
    parameters[`tile${axis}`] = tiling[axis];
    parameters[`tiles${axis}`] = tiling[kept.length + axis];
  }

  let reduction: ReductionSpec | undefined;
  if (kernel.kind === "reduce") {
    const {
      op,
      value: { dtype },
    } = kernel;
    const unrolls =
      unrollsSums &&
      !alongReduced &&
      !isStrided &&
      !isSymbolic(length) &&
      length <= MAX_UNROLLED_TAPS &&
      !block &&
      termCost <= MAX_UNROLLED_COST;
    Object.assign(parameters, constantParameters("identity", identityOf(op, dtype), dtype));
    for (const [axis, { size }] of reduced.entries()) parameters[`length${axis}`] = size;
    reduction = {
      op,
      dtype,
      lengths: reduced.map(({ size }) => (unrolls ? (size as number) : null)),
      alongReduced,
      formula: kernel.terms.formula,
      operandCount: termCount,
      together: group && { rows: group.rows, shared: group.shared },
    };
  }
  const formula = kernel.store.formula.map(
    (term): Term => (term.op === "operand" ? { op: "operand", index: term.index + termCount } : term),
  );
  const written = operands.length - 1;
  const result = operands[written].value;
  const rowBytes = block ? times((kept.at(-2) as Axis).strides[written], bytesOf(result.dtype)) : 0;
  // A kernel with several results mostly replaces its operands.
  const streams =
    mayStream &&
    !alongReduced &&
    specs[written].along === "dense" &&
    exactQuotient(rowBytes, caches.line) !== undefined &&
    !formula.some(({ op }) => op === "store") &&
    canStreamRuns(result, column.size, lanes, target);
  const elements = times(sizeOf(kept.map(({ size }) => size)), group?.rows ?? 1);
  return {
    ...args,
    spec: { template: "loops", rank: kept.length, operands: specs, reduction, block, formula, lanes, unroll, streams },
    units: tiling[2 * kept.length],
    work: workOf(times(elements, length), cost(vectorAxis) + (termCost + storeCost / estimateOf(length)) / lanes),
  };
}
