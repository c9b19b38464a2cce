// Several stages on one block of rows at a time: maps, reductions of each row, and products. What passes between the
// stages lies in temporaries as large as the block, so it stays in the caches. Softmax, the normalisations and attention
// all run this way.
//
// Parameters: `batch{a}`, `rows`, `columns` and the sizes of blocks; for each operand of each stage an `offset`, and the
// strides `batch{a}`, `row` and `column`. A unit of work is a run of blocks.

import type { DType } from "../../core/dtypes.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import { laneTypeOf } from "../ir/casts.ts";
import type { Int, Vec } from "../ir/instructions.ts";
import type { ReduceOp } from "../primitives.ts";
import { identityOf } from "../value.ts";
import { emitOp } from "./elementwise.ts";
import { evaluator, type Formula, holdConstants, reduceInto } from "./formula.ts";
import { writeBlocks } from "./philox.ts";
import { emitProduct, type MatrixOperand, type ProductStage } from "./rowwise-product.ts";
import {
  cursorAt,
  eachVector,
  type Lanes,
  loadAt,
  type OperandCursor,
  type OperandSpec,
  startOf,
  storeAt,
  strideOf,
  sweep,
} from "./sweep.ts";

/** A term of a stage's formula, and the operand that it goes to. */
export interface Store {
  readonly term: number;
  readonly operand: number;
}

export interface RowReduction extends Store {
  readonly op: ReduceOp;
  readonly dtype: DType;
}

export interface SweepStage {
  /** It visits each element of the block, or each row once. */
  readonly kind: "elements" | "rows";
  readonly formula: Formula;
  readonly stores: readonly Store[];
  readonly reductions: readonly RowReduction[];
  readonly unroll: number;
  /** Whether a row may be so long that its sums must be made in parts. See `CHAIN`. */
  readonly isLong: boolean;
}

/**
 * Generates the block's random words, which are consecutive in Philox's sequence. Its operands are the key, the counter, an
 * iota that gives each word's position, and the temporary. That has dense rows, and `RANDOM_MARGIN` at both ends.
 */
export interface RandomStage {
  readonly kind: "random";
}

/** In vectors. Words come four vectors at a time, and from the start of a block of four words. */
export const RANDOM_MARGIN = 4;

export interface StageOperandSpec extends OperandSpec {
  /** A temporary's offset is in bytes, and is the same for every block. */
  readonly isTemporary: boolean;
}

export type StageSpec = (SweepStage | ProductStage | RandomStage) & { readonly operands: readonly StageOperandSpec[] };

export interface RowwiseSpec {
  readonly template: "rowwise";
  readonly batchRank: number;
  /** Whether each lane takes a row of its own. If not, vectors run along the rows. */
  readonly across: boolean;
  /** Whether vectors run along rows of a symbolic length, which may turn out shorter than a vector. */
  readonly mayBeShort: boolean;
  readonly stages: readonly StageSpec[];
}

/** The terms in one running sum of a long row, which bounds its rounding error. */
export const CHAIN = 128;

export const stageName = (stage: number): string => `stage${stage}`;
export const stageOperandName = (stage: string, operand: number): string => `${stage}.operand${operand}`;

/** A stage's operand at the first row of a block. */
interface Placed extends MatrixOperand {
  readonly spec: OperandSpec;
}

const stepsOf = (k: KernelBuilder, operands: readonly Placed[], axis: "row" | "column"): Int[] =>
  operands.map(({ spec, name }) => strideOf(k, `${name}.${axis}`, spec));

const identity = (k: KernelBuilder, { op, dtype }: RowReduction): Vec =>
  k.constant(laneTypeOf(dtype), identityOf(op, dtype));

/** Adds one vector to the totals, and gives what is to be stored. It stores nothing, since a result may replace an operand. */
function evaluate(
  k: KernelBuilder,
  { formula, stores, reductions }: SweepStage,
  cursors: readonly OperandCursor[],
  lanes: Lanes,
  totals: readonly Vec[],
  counted?: Vec,
): Vec[] {
  const vectorOf = evaluator(k, formula, (i) => loadAt(k, cursors[i], lanes));
  for (const [i, reduction] of reductions.entries()) {
    if (counted) k.copy(k.select(counted, vectorOf(reduction.term), identity(k, reduction)), totals[i]);
    else reduceInto(k, totals[i], reduction, formula, reduction.term, vectorOf);
  }
  return stores.map(({ term }) => vectorOf(term));
}

function storeAll(
  k: KernelBuilder,
  stores: readonly Store[],
  cursors: readonly OperandCursor[],
  lanes: Lanes,
  values: readonly Vec[],
): void {
  for (const [i, { operand }] of stores.entries()) storeAt(k, cursors[operand], lanes, values[i]);
}

const newTotals = (k: KernelBuilder, { reductions }: SweepStage): Vec[] =>
  reductions.map((reduction) => k.copy(identity(k, reduction)));

/**
 * Vectors run along each row. The last one ends where the row does, and so may overlap the one before it. It is computed
 * first and stored last, which keeps it right when a result replaces an operand.
 */
function sweepAlong(k: KernelBuilder, stage: SweepStage, operands: readonly Placed[], rows: Int): void {
  const { lanes } = k;
  const lastStart = k.sub(k.parameter("columns"), lanes);
  const before = k.int("and", k.add(lastStart, lanes - 1), -lanes);
  const counted = k.le(k.splat(k.sub(before, lastStart)), k.constant("i32", 0, 1));
  const starts = operands.map(({ spec, at, name }) => cursorAt(k, spec, k.set(at), `${name}.column`));
  const rowSteps = stepsOf(k, operands, "row");
  k.repeat(rows, () => {
    const ends = starts.map((start) =>
      start.step === 0 ? start : { ...start, at: k.add(start.at, k.mul(lastStart, start.step)) },
    );
    const totals = indicesUpTo(stage.unroll).map(() => newTotals(k, stage));
    const last = evaluate(k, stage, ends, { skip: 0 }, totals[0], counted);

    const cursors = starts.map((start) => (start.step === 0 ? start : { ...start, at: k.set(start.at) }));
    const left = k.set(before);
    /** One step, of a vector for each set of totals. */
    const takeStep = (sums: readonly Vec[][]): void => {
      const [group, count] = [sums.map((_, i) => ({ skip: i * lanes })), sums.length * lanes];
      eachVector(k, group, (own, i) =>
        storeAll(k, stage.stores, cursors, own, evaluate(k, stage, cursors, own, sums[i])),
      );
      for (const { at, step } of cursors)
        if (step !== 0) k.advance(at, typeof step === "number" ? step * count : k.mul(step, count));
      k.advance(left, -count);
    };
    if (stage.isLong) {
      k.while(left, ">=", CHAIN * stage.unroll * lanes, () => {
        const parts = totals.map(() => newTotals(k, stage));
        k.repeat(CHAIN, () => takeStep(parts));
        for (const [i, part] of parts.entries())
          for (const [j, { op, dtype }] of stage.reductions.entries())
            k.copy(emitOp(k, op, dtype, totals[i][j], part[j]), totals[i][j]);
      });
    }
    for (const vectors of new Set([stage.unroll, 1]))
      k.while(left, ">=", vectors * lanes, () => takeStep(totals.slice(0, vectors)));
    storeAll(k, stage.stores, ends, { skip: 0 }, last);

    const results = stage.reductions.map(({ op, dtype }, i) => {
      const combine = (a: Vec, b: Vec): Vec => emitOp(k, op, dtype, a, b);
      let total = totals.map((own) => own[i]).reduce(combine);
      for (let distance = lanes / 2; distance >= 1; distance /= 2) total = combine(total, k.swap(total, distance));
      return total;
    });
    storeAll(k, stage.reductions, starts, "one", results);
    for (const [i, { at }] of starts.entries()) k.advance(at, rowSteps[i]);
  });
}

/** Takes the rows that these lanes hold from their first column to their last. */
function walkColumns(
  k: KernelBuilder,
  stage: SweepStage,
  firsts: readonly OperandCursor[],
  group: readonly Lanes[],
  steps: readonly Int[],
): void {
  const totals = group.map(() => newTotals(k, stage));
  const cursors = firsts.map((first) => ({ ...first, at: k.set(first.at) }));
  k.repeat(k.parameter("columns"), () => {
    for (const [i, lanes] of group.entries())
      storeAll(k, stage.stores, cursors, lanes, evaluate(k, stage, cursors, lanes, totals[i]));
    for (const [i, { at }] of cursors.entries()) k.advance(at, steps[i]);
  });
  for (const [i, lanes] of group.entries()) storeAll(k, stage.reductions, firsts, lanes, totals[i]);
}

/** Each lane takes a row of its own, so no lanes are combined however short the rows are. */
function sweepAcross(k: KernelBuilder, stage: SweepStage, operands: readonly Placed[], rows: Int): void {
  const starts = operands.map(({ spec, at, name }) => cursorAt(k, spec, at, `${name}.row`));
  if (stage.kind === "rows") {
    sweep(k, rows, starts, 1, (cursors, [lanes]) =>
      storeAll(k, stage.stores, cursors, lanes, evaluate(k, stage, cursors, lanes, [])),
    );
    return;
  }
  const columnSteps = stepsOf(k, operands, "column");
  sweep(k, rows, starts, stage.unroll, (firsts, group) => walkColumns(k, stage, firsts, group, columnSteps));
}

/** One element at a time. */
function sweepShortRows(k: KernelBuilder, stage: SweepStage, operands: readonly Placed[], rows: Int): void {
  const firsts = operands.map(({ spec, at }) => ({ spec, at: k.set(at), step: 0 }));
  const [rowSteps, columnSteps] = [stepsOf(k, operands, "row"), stepsOf(k, operands, "column")];
  k.repeat(rows, () => {
    walkColumns(k, stage, firsts, ["one"], columnSteps);
    for (const [i, { at }] of firsts.entries()) k.advance(at, rowSteps[i]);
  });
}

function generateWords(k: KernelBuilder, [key, counter, position, words]: readonly Placed[], rows: Int): void {
  const skipped = k.int("and", position.at, 3);
  const blocks = k.int("shr", k.add(k.add(k.mul(rows, k.parameter("columns")), skipped), 3), 2);
  writeBlocks(k, key.at, counter.at, k.int("shr", position.at, 2), blocks, k.sub(words.at, k.mul(skipped, 4)));
}

export function emitRowwise(k: KernelBuilder, { batchRank, across, mayBeShort, stages }: RowwiseSpec): void {
  // Temporaries that are too large for the thread's scratch memory lie in the workspace, which has a part for each unit.
  const [memory, partBytes] = [k.set(k.scratch), k.parameter("partBytes")];
  k.if(partBytes, ">", 0, () => k.set(k.add(k.buffer("workspace"), k.mul(k.firstUnit, partBytes)), memory));

  const run = k.parameter("run");
  k.range(k.mul(k.firstUnit, run), k.min(k.mul(k.endUnit, run), k.parameter("blocks")), 1, (block) => {
    const rest = k.set(block);
    const firstRow = k.mul(k.takeDigit(rest, k.parameter("rowBlocks")), k.parameter("blockRows"));
    const rows = k.min(k.parameter("blockRows"), k.sub(k.parameter("rows"), firstRow));
    const batch = indicesUpTo(batchRank)
      .reverse()
      .map((axis) => (axis === 0 ? rest : k.takeDigit(rest, k.parameter(`batch${axis}`))))
      .reverse();

    for (const [index, stage] of stages.entries()) {
      const operands = stage.operands.map((spec, i): Placed => {
        const name = stageOperandName(stageName(index), i);
        if (spec.isTemporary) return { spec, name, at: k.add(memory, k.parameter(`${name}.offset`)) };
        const at = k.add(startOf(k, name, spec), k.mul(firstRow, strideOf(k, `${name}.row`, spec)));
        for (const [axis, digit] of batch.entries())
          k.advance(at, k.mul(digit, strideOf(k, `${name}.batch${axis}`, spec)));
        return { spec, name, at };
      });
      if (stage.kind === "product") emitProduct(k, stage, stageName(index), operands, firstRow, rows);
      else if (stage.kind === "random") generateWords(k, operands, rows);
      else {
        const held = { ...stage, formula: holdConstants(k, stage.formula) };
        const along = (): void => sweepAlong(k, held, operands, rows);
        if (across || stage.kind === "rows") sweepAcross(k, held, operands, rows);
        else if (!mayBeShort) along();
        else k.if(k.parameter("columns"), ">=", k.lanes, along, () => sweepShortRows(k, held, operands, rows));
      }
    }
  });
}
