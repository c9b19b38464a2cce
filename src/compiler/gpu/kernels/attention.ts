// Fused attention and its gradients. A workgroup takes a block of queries through the stages of a rowwise kernel, and keeps
// that block's scores in its own part of a workspace. So memory is linear in the length.

import { indicesUpTo, sizeOf } from "../../../core/shape.ts";
import { pin, pinAll } from "../../../core/size.ts";
import type { Access, Panels, RowwiseKernel, ScheduledStage } from "../../schedule/row-stages.ts";
import type { Value } from "../../value.ts";
import type { GpuScalar } from "../builder.ts";
import { applyOp } from "../elementwise.ts";
import { evaluator } from "../formulas.ts";
import { type Dispatch, type GpuArray, LaunchBuilder, registerTypeOf, scratch, THREADS } from "../launch.ts";
import type { GpuTarget } from "../target.ts";
import { philoxBlock } from "./philox.ts";
import { accumulate } from "./register-tiles.ts";
import { identityFor, joinTeam } from "./team.ts";

const BLOCK_ROWS = 32;
/** The threads that share a row. */
const TEAM = THREADS / BLOCK_ROWS;
/** In a product, a thread has this many rows and columns of sums. */
const TILE = 4;

/** A stage's operand in this workgroup's block. An iota has no `array`. */
interface Matrix {
  readonly array: GpuArray | undefined;
  readonly start: GpuScalar;
  readonly rowStride: GpuScalar;
  readonly columnStride: GpuScalar;
  /** Between the features of a product's right factor. */
  readonly panelStride?: GpuScalar;
}

interface Block {
  readonly k: LaunchBuilder;
  readonly isFirst: GpuScalar;
  readonly rows: GpuScalar;
  readonly columns: GpuScalar;
}

const placeIn = ({ start, rowStride, columnStride }: Matrix, row: GpuScalar, column: GpuScalar): GpuScalar =>
  start.add(row.mul(rowStride)).add(column.mul(columnStride));

function readAt(matrix: Matrix, row: GpuScalar, column: GpuScalar): GpuScalar {
  const at = placeIn(matrix, row, column);
  return matrix.array ? matrix.array.load(at) : at.as("i32");
}

const writeAt = (matrix: Matrix, row: GpuScalar, column: GpuScalar, value: GpuScalar): void =>
  matrix.array?.store(placeIn(matrix, row, column), value);

/** Visits each element of the block, or with `count` 1 each row. */
function eachElement({ k, rows }: Block, count: GpuScalar, body: (row: GpuScalar, column: GpuScalar) => void): void {
  const row = k.thread.div(TEAM);
  k.if(row.lt(rows), () => k.range(k.thread.rem(TEAM), count, TEAM, (column) => body(row, column)));
}

function sweep(
  block: Block,
  stage: Extract<ScheduledStage, { formula: unknown }>,
  operands: readonly Matrix[],
  constants: RowwiseKernel["constants"],
): void {
  const [{ k, rows, columns }, { formula, stores, reductions }] = [block, stage];
  const evaluate = evaluator(k, formula, constants);
  const totals = reductions.map((reduction) => k.variable(identityFor(k, reduction)));
  eachElement(block, stage.kind === "rows" ? k.u32(1) : columns, (row, column) => {
    const terms = evaluate((i) => readAt(operands[i], row, column));
    for (const { term, operand } of stores) writeAt(operands[operand], row, column, terms[term]);
    for (const [i, { op, dtype, term }] of reductions.entries())
      totals[i].set(applyOp(op, dtype, totals[i].get(), terms[term]));
  });
  const [row, member] = [k.thread.div(TEAM), k.thread.rem(TEAM)];
  for (const [i, reduction] of reductions.entries()) {
    joinTeam(k, { size: TEAM, member, spacing: 1 }, reduction, [totals[i]]);
    k.if(row.lt(rows).and(member.eq(0)), () => writeAt(operands[reduction.operand], row, member, totals[i]));
  }
}

function generateWords(block: Block, [key, counter, position, words]: readonly Matrix[]): void {
  const load = ({ array, start }: Matrix, count: number): GpuScalar[] =>
    indicesUpTo(count).map((i) => (array as GpuArray).as("u32").load(start.add(i)));
  const given = [load(key, 2), load(counter, 4)] as const;
  eachElement(block, block.columns, (row, column) => {
    const at = placeIn(position, row, column);
    const word = philoxBlock(...given, at.div(4)).reduce((other, own, i) => at.rem(4).eq(i).select(own, other));
    words.array?.as("u32").store(placeIn(words, row, column), word);
  });
}

/** With `sumsRows`, the transpose of the block times the right factor is added to the result. */
function multiply(
  block: Block,
  stage: Extract<ScheduledStage, { kind: "product" }>,
  operands: readonly Matrix[],
): void {
  const [{ k, isFirst, rows, columns }, { sumsRows }, [left, right, result]] = [block, stage, operands];
  const [height, depth] = sumsRows ? [columns, rows] : [rows, k.uniform(pin(stage.depth))];
  const [width, across] = [k.uniform(pin(stage.width)), k.uniform(Math.ceil(pin(stage.width) / TILE))];
  const flip = (down: GpuScalar, along: GpuScalar): [GpuScalar, GpuScalar] =>
    sumsRows ? [along, down] : [down, along];
  const rightStep = sumsRows ? right.rowStride : right.columnStride;
  k.range(
    k.thread,
    height
      .add(TILE - 1)
      .div(TILE)
      .mul(across),
    THREADS,
    (tile) => {
      // Neighbouring threads have neighbouring columns.
      const downs = indicesUpTo(TILE).map((i) => tile.div(across).mul(TILE).add(i));
      const alongs = indicesUpTo(TILE).map((i) => tile.rem(across).add(across.mul(i)));
      const sums = downs.map(() => alongs.map(() => k.variable(k.constant("f32", 0))));
      const starts = alongs.map((along) =>
        right.start.add(along.min(width.sub(1)).mul(right.panelStride as GpuScalar)),
      );
      k.range(0, depth, 1, (level) => {
        const a = downs.map((down) => readAt(left, ...flip(down.min(height.sub(1)), level)));
        const b = starts.map((start) => (right.array as GpuArray).load(start.add(level.mul(rightStep))));
        for (const [i, own] of sums.entries()) for (const [j, sum] of own.entries()) accumulate(sum, a[i], b[j]);
      });
      const array = result.array as GpuArray;
      for (const [i, down] of downs.entries()) {
        for (const [j, along] of alongs.entries()) {
          const at = result.start.add(down.mul(sumsRows ? result.columnStride : result.rowStride)).add(along);
          k.if(down.lt(height).and(along.lt(width)), () => {
            if (sumsRows) k.if(isFirst.not(), () => sums[i][j].set(sums[i][j].add(array.load(at))));
            array.store(at, sums[i][j]);
          });
        }
      }
    },
  );
}

export function attentionLaunches(target: GpuTarget, value: Value, kernel: RowwiseKernel): Dispatch[] {
  const [batch, [rows, columns], { stages }] = [pinAll(kernel.batch), pinAll([kernel.rows, kernel.columns]), kernel];
  const [entries, blocks] = [sizeOf(batch), Math.ceil(rows / BLOCK_ROWS)];
  const products = stages.filter((stage) => stage.kind === "product");
  const starts: number[] = [];
  let partSize = 0;
  for (const operand of stages.flatMap(({ operands }) => operands)) {
    if (!("temporary" in operand) || starts[operand.temporary] !== undefined) continue;
    starts[operand.temporary] = partSize;
    partSize += BLOCK_ROWS * (operand.perRow ? 1 : columns);
  }

  // Blocks that add to one result must run one after another, so a dispatch then has only one of each batch entry.
  const independent = products.some(({ sumsRows }) => sumsRows) ? entries : entries * blocks;
  const wave = Math.max(1, Math.min(independent, Math.floor(target.maxStoredScores / partSize)));
  const workspace = scratch(wave * partSize);
  const k = new LaunchBuilder(target, value, workspace);
  const part = k.divide(k.workgroup, wave)[1].mul(k.uniform(partSize));
  const digits: GpuScalar[] = [];
  let rest = k.workgroup;
  for (const [axis, size] of [...batch.entries()].reverse()) [rest, digits[axis]] = k.divide(rest, size);
  const firstRow = rest.mul(BLOCK_ROWS);
  const block = {
    k,
    isFirst: rest.eq(0),
    rows: firstRow.from(k.uniform(rows)).min(BLOCK_ROWS),
    columns: k.uniform(columns),
  };

  const place = (access: Access | Panels): Matrix => {
    const strides = pinAll(access.strides).map((stride) =>
      stride === 0 || stride === 1 ? k.u32(stride) : k.uniform(stride),
    );
    const start = [...digits, firstRow].reduce(
      (sum, digit, i) => sum.add(digit.mul(strides[i])),
      k.uniform(pin(access.offset)),
    );
    return {
      array: access.dtype === "iota" ? undefined : k.array(value.sources[access.buffer] ?? value),
      start,
      rowStride: strides[batch.length],
      columnStride: strides[batch.length + 1],
      panelStride: "panelStride" in access ? k.uniform(pin(access.panelStride)) : undefined,
    };
  };
  for (const stage of stages) {
    const operands = stage.operands.map((operand): Matrix => {
      if (!("temporary" in operand)) return place(operand);
      const [rowStride, columnStride] = operand.perRow ? [k.u32(1), k.u32(0)] : [block.columns, k.u32(1)];
      const array = k.array(workspace).as(registerTypeOf(operand.dtype));
      return { array, start: part.add(k.uniform(starts[operand.temporary])), rowStride, columnStride };
    });
    if (stage.kind === "product") multiply(block, stage, operands);
    else if (stage.kind === "random") generateWords(block, operands);
    else sweep(block, stage, operands, kernel.constants);
    k.barrier("global");
  }

  // These products read memory for every few terms, and so are slower than tiled ones.
  const work = 4 * entries * rows * products.reduce((sum, { depth, width }) => sum + pin(depth) * pin(width), 0);
  const label = `attention ${entries} of ${rows}x${columns}: ${products.length} products`;
  return k.finish({ label, workgroups: entries * blocks, threads: THREADS, work, wave });
}
