// Lays a fused kernel onto the loop nest: the order of its axes, the one that vectors run along, and its tiles.

import { indicesUpTo, shapesEqual, sizeOf } from "../../core/shape.ts";
import type { Costs, Target } from "../ir/target.ts";
import { costOf, type Term } from "../templates/formula.ts";
import { operandName, type ReductionSpec } from "../templates/loops.ts";
import { alongOf, type OperandSpec } from "../templates/sweep.ts";
import { identityOf } from "../value.ts";
import { collapseAxes } from "../view.ts";
import { type Access, laneBits } from "./body.ts";
import type { Fused } from "./fusion.ts";
import { type Arguments, bind, type Launch, requireLayout, unrollFor } from "./launch.ts";

/** One axis of the index space, with each operand's stride along it. */
interface Axis {
  readonly size: number;
  readonly strides: readonly number[];
}

/** A transpose's tile is this narrow, so that the cache lines which it reads across stay in the cache. */
const TRANSPOSE_TILE = 16;
/** A window of up to this many taps is unrolled. */
const MAX_UNROLLED_TAPS = 9;

function collapsedAxes(axes: readonly Axis[], operandCount: number): Axis[] {
  const { shape, strideSets } = collapseAxes(
    axes.map(({ size }) => size),
    indicesUpTo(operandCount).map((i) => axes.map(({ strides }) => strides[i])),
  );
  if (shape.length === 0) return [{ size: 1, strides: indicesUpTo(operandCount).map(() => 1) }];
  return shape.map((size, axis) => ({ size, strides: strideSets.map((strides) => strides[axis]) }));
}

function axesOf(operands: readonly Access[], start: number, end: number): Axis[] {
  return indicesUpTo(end)
    .slice(start)
    .map((axis) => ({ size: operands[0].view.shape[axis], strides: operands.map(({ view }) => view.strides[axis]) }));
}

/** About how many cycles one element takes when vectors run along this axis. */
function costAlong({ size, strides }: Axis, lanes: number, costs: Costs): number {
  const apart = strides.filter((stride) => alongOf(stride) === "strided").length;
  const [vectors, singles] = [Math.floor(size / lanes), size % lanes];
  return (costs.loopEntry + vectors * (strides.length + apart * lanes) + singles * (1 + strides.length)) / size;
}

function cheapest(axes: readonly Axis[], cost: (axis: Axis) => number): Axis {
  return axes.reduce((best, axis) => (cost(axis) <= cost(best) ? axis : best));
}

const movedLast = (axes: readonly Axis[], axis: Axis): Axis[] => [...axes.filter((other) => other !== axis), axis];

/** `widest` limits the tile along the last axis. */
function chooseTiles(
  axes: readonly Axis[],
  elements: number,
  granule: number,
  isTranspose: boolean,
  widest: number,
): number[] {
  // Short runs that lie far apart, as in packing a matrix, are a transpose of runs.
  const [run, across] = axes.toReversed();
  const skipsRows =
    axes.length > 2 &&
    run.size <= 4 * TRANSPOSE_TILE &&
    across.strides.some((stride) => Math.abs(stride) >= 16 * run.size);
  const narrowed = isTranspose ? 0 : skipsRows ? 1 : undefined;
  let budget = elements;
  const tiles = axes.toReversed().map(({ size }, depth) => {
    const wanted = depth > 0 ? budget : granule * Math.ceil(budget / granule);
    const limit = depth === narrowed ? Math.min(wanted, TRANSPOSE_TILE) : wanted;
    const tile = Math.min(size <= 2 * limit ? size : limit, depth === 0 ? widest : size);
    budget = Math.max(1, Math.floor(budget / tile));
    return tile;
  });
  return tiles.reverse();
}

export const isIota = ({ value }: Access): boolean => value.primitive.kind === "iota";

export function loopLaunch(kernel: Extract<Fused, { kind: "map" | "reduce" }>, target: Target): Launch {
  const { lanes, unrollsSums, caches, costs } = target;
  const terms = kernel.kind === "reduce" ? kernel.terms : undefined;
  const termCount = terms?.operands.length ?? 0;
  const operands = [...(terms?.operands ?? []), ...kernel.store.operands];
  const keptShape = operands[operands.length - 1].view.shape;
  const keptRank = keptShape.length;
  const termShape = [...keptShape, ...operands[0].view.shape.slice(keptRank)];
  const isAligned = operands.every(({ view }, i) => shapesEqual(view.shape, i < termCount ? termShape : keptShape));
  requireLayout("loops", "the same axes in all its operands", isAligned);

  const inWritingOrder = axesOf(operands, 0, keptRank).sort(
    (a, b) => Math.abs(b.strides[operands.length - 1]) - Math.abs(a.strides[operands.length - 1]),
  );
  let kept = collapsedAxes(inWritingOrder, operands.length);
  let reduced: Axis[] = [];
  if (kernel.kind === "reduce") {
    const length = kernel.value.sources[0].size / kernel.value.size;
    reduced =
      termCount === 0
        ? [{ size: length, strides: [] }]
        : collapsedAxes(axesOf(operands.slice(0, termCount), keptRank, operands[0].view.shape.length), termCount);
  }
  const length = sizeOf(reduced.map(({ size }) => size));

  // In a reduction, the terms outweigh the epilogue.
  const cost = ({ size, strides }: Axis): number =>
    costAlong({ size, strides: terms ? strides.slice(0, termCount) : strides }, lanes, costs);
  const column = cheapest(kept, cost);
  const row = terms && cheapest(reduced, cost);
  const alongReduced = row !== undefined && cost(row) + costs.laneReduction / length < cost(column);
  const vectorAxis = alongReduced ? row : column;
  const across = alongReduced
    ? undefined
    : kept.findLast(
        (axis) =>
          axis !== column &&
          axis.strides.some((stride, i) => stride === 1 && Math.abs(column.strides[i]) >= TRANSPOSE_TILE),
      );
  if (alongReduced) reduced = movedLast(reduced, row);
  else kept = movedLast(across ? movedLast(kept, across) : kept, column);

  const args: Arguments = { parameters: { ...terms?.parameters, ...kernel.store.parameters }, buffers: {} };
  const { parameters } = args;
  const specs = operands.map((operand, i): OperandSpec => {
    const name = operandName(i);
    // The last one is memory even when it is an iota that is being stored.
    const counts = isIota(operand) && i < operands.length - 1;
    bind(args, name, operand.value, operand.view.offset, counts);
    for (const [axis, { strides }] of kept.entries()) parameters[`${name}.kept${axis}`] = strides[i];
    for (const [axis, { strides }] of reduced.entries()) parameters[`${name}.reduced${axis}`] = strides[i] ?? 0;
    return { dtype: counts ? "iota" : operand.value.dtype, along: alongOf(vectorAxis.strides[i] ?? 0) };
  });

  const [termCost, storeCost] = [costOf(terms?.formula ?? []), costOf(kernel.store.formula)];
  const isStrided = specs.some(({ along }) => along === "strided");
  const unroll = alongReduced ? 4 : isStrided ? 1 : unrollFor(terms ? Math.max(termCost, storeCost / 4) : storeCost);
  // Where windows overlap, a tile is narrow and long, so that one window finds most of the last in the first cache.
  const rereads =
    !alongReduced &&
    kept.length > 1 &&
    operands.slice(0, termCount).some(({ value, view }) => sizeOf(view.shape) > 2 * value.size);
  const granule = alongReduced ? 1 : unroll * lanes;
  // A tile reads what the first cache holds: enough to hide the cost of finding it, and little enough to share out
  // evenly. The windows at one place of a tile may read half of that.
  const tileElements = caches.level1 / 4;
  const tiles = chooseTiles(
    kept,
    Math.ceil(((rereads ? 4 : 1) * tileElements) / length / Math.ceil((termCost + storeCost) / 16)),
    granule,
    across !== undefined,
    rereads ? granule * Math.ceil(tileElements / 2 / length / termCount / granule) : Number.POSITIVE_INFINITY,
  );
  for (const [axis, { size }] of kept.entries()) {
    parameters[`size${axis}`] = size;
    parameters[`tile${axis}`] = tiles[axis];
    parameters[`tiles${axis}`] = Math.ceil(size / tiles[axis]);
  }

  let reduction: ReductionSpec | undefined;
  if (kernel.kind === "reduce") {
    const {
      op,
      value: { dtype },
    } = kernel;
    const unrolls = unrollsSums && !alongReduced && !isStrided && length <= MAX_UNROLLED_TAPS && termCost <= 12;
    parameters.identity = laneBits(Number(identityOf(op, dtype)), dtype);
    for (const [axis, { size }] of reduced.entries()) parameters[`length${axis}`] = size;
    reduction = {
      op,
      dtype,
      lengths: reduced.map(({ size }) => (unrolls ? size : null)),
      alongReduced,
      formula: kernel.terms.formula,
      operandCount: termCount,
    };
  }
  const formula = kernel.store.formula.map(
    (term): Term => (term.op === "operand" ? { op: "operand", index: term.index + termCount } : term),
  );
  const elements = sizeOf(kept.map(({ size }) => size));
  return {
    ...args,
    spec: { template: "loops", rank: kept.length, operands: specs, reduction, formula, unroll },
    units: sizeOf(kept.map(({ size }, axis) => Math.ceil(size / tiles[axis]))),
    work: elements * (length * (cost(vectorAxis) + termCost / lanes) + storeCost / lanes),
  };
}
