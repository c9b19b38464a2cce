// Cuts a rowwise kernel's rows into blocks that fit the caches, and gives its temporaries their places.

import { indicesUpTo, roundUp, sizeOf } from "../../core/shape.ts";
import { alwaysAtMost, ceilDiv, derive, estimateOf, isSymbolic, plus, type Size, times } from "../../core/size.ts";
import { bytesOf } from "../ir/casts.ts";
import { SCRATCH_BYTES } from "../ir/instructions.ts";
import type { Target } from "../ir/target.ts";
import { costOf } from "../templates/formula.ts";
import {
  CHAIN,
  RANDOM_MARGIN,
  type StageOperandSpec,
  type StageSpec,
  stageName,
  stageOperandName,
} from "../templates/rowwise.ts";
import { alongOf } from "../templates/sweep.ts";
import { make, type Value } from "../value.ts";
import { type Arguments, bind, type Launch, requireLayout, unrollFor, workOf } from "./launch.ts";
import type { Panels, RowwiseKernel, ScheduledStage, Temporary } from "./row-stages.ts";

/** Each unit has its own part of the workspace, so with a workspace there are at most this many. */
const MAX_PARTS = 32;
const MAX_BLOCK_ROWS = 256;
/** A panel is used for at least this many tiles while it is in the first cache. */
const LEAST_TILES = 4;
const ACROSS_UNROLL = 4;

const isTemporary = (operand: ScheduledStage["operands"][number]): operand is Temporary => "temporary" in operand;

/** Each temporary's slot, among those with an element for each row or among the others. */
function assignSlots(stages: readonly ScheduledStage[]): { slots: number[]; perRow: number; whole: number } {
  const lastUses: number[] = [];
  for (const [index, { operands }] of stages.entries())
    for (const { temporary } of operands.filter(isTemporary)) lastUses[temporary] = index;
  const [slots, owners]: [number[], Temporary[]] = [[], []];
  let perRow = 0;
  for (const [index, { operands }] of stages.entries()) {
    for (const own of operands.filter(isTemporary)) {
      if (slots[own.temporary] !== undefined) continue;
      // A sweep may write over what it reads for the last time, element by element.
      const free = owners.findIndex(
        ({ temporary, dtype, isRandom }) =>
          lastUses[temporary] < index || (lastUses[temporary] === index && dtype === own.dtype && !isRandom),
      );
      slots[own.temporary] = own.perRow ? perRow++ : free < 0 ? owners.length : free;
      if (!own.perRow) owners[slots[own.temporary]] = own;
    }
  }
  return { slots, perRow, whole: owners.length };
}

interface BlockSetting {
  readonly across: boolean;
  /** A block has a multiple of `granule` rows, and if it can at least `leastRows`. */
  readonly granule: number;
  readonly leastRows: number;
  /** How many elements of each array that a stage walks fit in the first cache. */
  readonly cachedElements: number;
  readonly lineElements: number;
  readonly elementBytes: number;
  /** The room at each end of a slot. */
  readonly marginBytes: number;
  readonly perRow: number;
  readonly whole: number;
  /** Whether the blocks of a batch entry add to one result, and so must run in order on one thread. */
  readonly sumsRows: boolean;
}

function chooseBlocks([batch, rows, columns]: number[], setting: BlockSetting): number[] {
  const { across, granule, leastRows, cachedElements, lineElements, elementBytes, perRow, whole, sumsRows } = setting;
  const most = Math.max(leastRows, Math.min(MAX_BLOCK_ROWS, Math.floor(cachedElements / columns)));
  const blockRows = roundUp(Math.ceil(Math.max(rows, 1) / Math.ceil(Math.max(rows, 1) / most)), granule);
  const rowBlocks = Math.ceil(rows / blockRows);
  // An odd number of cache lines keeps a tile's rows in different sets of the cache.
  const pitch = across ? blockRows : (Math.ceil(columns / lineElements) | 1) * lineElements;
  const rowSlotBytes = roundUp(blockRows, lineElements) * elementBytes;
  const slotBytes =
    roundUp(pitch * (across ? columns : blockRows), lineElements) * elementBytes + 2 * setting.marginBytes;
  const bytes = perRow * rowSlotBytes + whole * slotBytes;
  const [blocks, partBytes] = [batch * rowBlocks, bytes > SCRATCH_BYTES ? bytes : 0];
  const run = Math.max(1, roundUp(partBytes > 0 ? Math.ceil(blocks / MAX_PARTS) : 1, sumsRows ? rowBlocks || 1 : 1));
  const units = Math.ceil(blocks / run);
  return [
    blockRows,
    rowBlocks,
    blocks,
    run,
    units,
    pitch,
    rowSlotBytes,
    slotBytes,
    partBytes,
    1 + (units * partBytes) / 8,
  ];
}

/** The widths of a product's tiles. See `ProductStage`. */
function tileVectorsFor(width: Size, { vectors }: Panels, lanes: number): number[] {
  if (isSymbolic(width)) return indicesUpTo(vectors).map((i) => vectors - i);
  const rest = Math.ceil(width / lanes) % vectors;
  return rest === 0 ? [vectors] : [vectors, rest];
}

/** The buffers of a rowwise value are its sources, and then the value itself. */
export function rowwiseLaunch(value: Value, kernel: RowwiseKernel, target: Target): Launch {
  const { lanes, caches, tile, costs } = target;
  const { batch, rows, columns, across, stages } = kernel;
  const buffers = [...value.sources, value];
  const products = stages.filter((stage) => stage.kind === "product");
  requireLayout("rowwise", "vectors along its rows to multiply them", !across || products.length === 0);
  const { slots, perRow, whole } = assignSlots(stages);
  const temporaries = stages.flatMap(({ operands }) => operands.filter(isTemporary));
  const elementBytes = Math.max(4, ...temporaries.map(({ dtype }) => bytesOf(dtype)));
  const sumsRows = products.some((stage) => stage.sumsRows);
  const marginBytes = temporaries.some(({ isRandom }) => isRandom) ? RANDOM_MARGIN * target.vectorBytes : 0;
  const hasLongRows = estimateOf(columns) >= lanes;
  const granule = products.length > 0 ? tile.rows : across ? lanes * (hasLongRows ? ACROSS_UNROLL : 1) : 1;
  const [blockRows, rowBlocks, blocks, run, units, pitch, rowSlotBytes, slotBytes, partBytes, workspaceWords] = derive(
    chooseBlocks,
    [sizeOf(batch), rows, columns],
    {
      across,
      granule,
      leastRows: products.length > 0 ? (sumsRows ? 2 : 1) * LEAST_TILES * granule : granule,
      cachedElements: caches.level1 / elementBytes / (whole + 2),
      lineElements: Math.max(lanes, caches.line / 4),
      elementBytes,
      marginBytes,
      perRow,
      whole,
      sumsRows,
    },
  );
  const args: Arguments = {
    parameters: { ...kernel.constants, rows, columns, blockRows, rowBlocks, blocks, run, partBytes },
    buffers: {},
  };
  const { parameters } = args;
  for (const [axis, size] of batch.entries()) parameters[`batch${axis}`] = size;
  // No other kernel knows this value, so it has room in the arena for this step alone.
  bind(args, "workspace", make(value.primitive, [], "uint64", [workspaceWords]));

  const bindOperand = (
    name: string,
    operand: ScheduledStage["operands"][number],
    isAcross: boolean,
  ): StageOperandSpec => {
    const { dtype } = operand;
    let strides: readonly Size[];
    if (isTemporary(operand)) {
      const slot = slots[operand.temporary];
      strides = operand.perRow ? [1, 0] : across ? [1, pitch] : [operand.isRandom ? columns : pitch, 1];
      parameters[`${name}.offset`] = operand.perRow
        ? plus(times(whole, slotBytes), times(slot, rowSlotBytes))
        : plus(times(slot, slotBytes), marginBytes);
    } else {
      strides = operand.strides.slice(-2);
      bind(args, name, buffers[operand.buffer], operand.offset, dtype === "iota");
      for (const axis of batch.keys()) parameters[`${name}.batch${axis}`] = operand.strides[axis];
      if ("panelStride" in operand) parameters[`${name}.panel`] = operand.panelStride;
    }
    [parameters[`${name}.row`], parameters[`${name}.column`]] = strides;
    return { dtype, along: alongOf(strides[isAcross ? 0 : 1]), isTemporary: isTemporary(operand) };
  };

  let work: Size = workOf(times(sizeOf(batch), rows), stages.length * costs.laneReduction);
  const elements = times(times(sizeOf(batch), rows), columns);
  const specs = stages.map((stage, index): StageSpec => {
    const name = stageName(index);
    const operands = stage.operands.map((operand, i) =>
      bindOperand(stageOperandName(name, i), operand, across || stage.kind === "rows"),
    );
    if (stage.kind === "random") {
      work = plus(work, workOf(elements, costs.philoxVector / lanes / 4));
      return { kind: "random", operands };
    }
    if (stage.kind !== "product") {
      const [cost, strided] = [costOf(stage.formula), operands.filter(({ along }) => along === "strided").length];
      if (stage.kind === "elements") work = plus(work, workOf(elements, strided + (cost + operands.length) / lanes));
      // Across rows, only a running total needs more vectors in flight.
      const most = across ? (hasLongRows && stage.reductions.length > 0 ? ACROSS_UNROLL : 1) : Infinity;
      const unroll = strided > 0 ? 1 : Math.min(unrollFor(cost), most);
      const isLong =
        stage.reductions.some(({ op }) => op === "add") && !alwaysAtMost(columns, 2 * CHAIN * unroll * lanes);
      return { ...stage, operands, unroll, isLong };
    }
    const { sumsRows, depth, width } = stage;
    const panels = stage.operands[1] as Panels;
    parameters[`${name}.depth`] = depth;
    parameters[`${name}.width`] = width;
    // Half of the first cache holds a block of one panel.
    parameters[`${name}.blockDepth`] = roundUp(Math.ceil(caches.level1 / 2 / (panels.vectors * target.vectorBytes)), 4);
    work = plus(work, workOf(times(times(sizeOf(batch), rows), times(depth, ceilDiv(width, lanes))), 1 / 2));
    const isDense = !sumsRows && operands[0].along === "dense";
    const tileVectors = tileVectorsFor(width, panels, lanes);
    return { kind: "product", sumsRows, isDense, tileRows: tile.rows, tileVectors, operands };
  });
  const mayBeShort = !across && !alwaysAtMost(lanes, columns);
  return {
    ...args,
    spec: { template: "rowwise", batchRank: batch.length, across, mayBeShort, stages: specs },
    units,
    work,
  };
}
