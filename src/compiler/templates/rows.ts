// Gather and scatter of rows.

import type { DType } from "../../core/dtypes.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import { bytesOf, loadElements } from "../ir/casts.ts";
import type { Address, Int } from "../ir/instructions.ts";
import type { ReduceOp } from "../primitives.ts";
import { emitOp } from "./elementwise.ts";
import { evaluator, type Formula, holdConstants } from "./formula.ts";
import {
  cursorAt,
  denseCursor,
  dtypeOf,
  type Lanes,
  loadAt,
  type OperandCursor,
  type OperandSpec,
  startOf,
  storeAt,
  strideOf,
  sweep,
} from "./sweep.ts";

/** A unit of work is one row of the result. */
export interface GatherSpec {
  readonly template: "gather";
  readonly tableDtype: DType;
  readonly dtype: DType;
  /** Each has one element for each row. In the formula, an index stands for that row of the table. */
  readonly operands: readonly (OperandSpec & { readonly isIndex: boolean })[];
  readonly formula: Formula;
  readonly lanes: number;
  /** A short row fits one vector. */
  readonly row: "one" | "short" | "long";
}

/** A unit of work is a block of columns, so each element takes its updates in order whatever the threads. */
export interface ScatterSpec {
  readonly template: "scatter";
  readonly dtype: DType;
  readonly op: ReduceOp | "replace";
}

const INDEX = { dtype: "int32" } as const;

/** The processor cannot guess where a row starts. Within a long one, its own prefetcher takes over. */
const [ROWS_AHEAD, PREFETCHED_BYTES] = [4, 512];

function prefetchRow(k: KernelBuilder, table: Int, row: Int, rowBytes: Int): void {
  const base = k.add(table, k.mul(row, rowBytes));
  k.range(0, k.min(rowBytes, PREFETCHED_BYTES), k.target.caches.line, (index) => k.prefetch({ base, index }, "read"));
}

/** Computes one row of the result from the operands at `places`. `slack` is positive where a whole vector may be touched. */
function gatherRow(
  k: KernelBuilder,
  spec: GatherSpec,
  table: Int,
  places: readonly Address[],
  target: Int,
  inner: Int,
  slack: (largestIndex: Int) => Int,
): void {
  const { operands, formula, tableDtype } = spec;
  const factors = operands.map(({ dtype, isIndex }, i) =>
    isIndex ? undefined : loadElements(k, dtypeOf({ dtype }), places[i], "single"),
  );
  const tapped = indicesUpTo(operands.length).filter((i) => operands[i].isIndex);
  const indices = tapped.map((i) => k.loadInt(places[i]));
  const rowBytes = k.mul(inner, bytesOf(tableDtype));
  const rows = indices.map((index) => denseCursor(tableDtype, k.add(table, k.mul(index, rowBytes))));
  const starts = [denseCursor(spec.dtype, target), ...rows];
  const compute = ([write, ...reads]: readonly OperandCursor[], group: readonly Lanes[]): void => {
    for (const lanes of group) {
      const vectorOf = evaluator(k, formula, (i) => factors[i] ?? loadAt(k, reads[tapped.indexOf(i)], lanes));
      storeAt(k, write, lanes, vectorOf(formula.length - 1));
    }
  };
  const exactly = (unroll: number): void => sweep(k, inner, starts, unroll, compute);
  if (spec.row === "one") compute(starts, ["one"]);
  else if (spec.row === "long") exactly(indices.length > 1 ? 2 : 4);
  else {
    // The lanes past the row's end read the table's next rows, and what they write is overwritten by the next results.
    const largest = indices.reduce((a, b) => k.int("max", a, b));
    k.if(
      slack(largest),
      ">",
      0,
      () => compute(starts, [{ skip: 0 }]),
      () => exactly(1),
    );
  }
}

function gatherRows(k: KernelBuilder, spec: GatherSpec): void {
  const [inner, count, rows] = ["inner", "count", "rows"].map((name) => k.parameter(name));
  const rowBytes = k.mul(inner, bytesOf(spec.dtype));
  const target = k.add(startOf(k, "result", spec), k.mul(k.firstUnit, rowBytes));
  const [outer, left] = [k.set(k.firstUnit), k.sub(k.endUnit, k.firstUnit)];
  const position = k.takeDigit(outer, count);
  const overrun = k.int("div", k.set(k.lanes - 1), inner);
  const held = { ...spec, formula: holdConstants(k, spec.formula) };
  k.while(left, ">", 0, () => {
    const firstRow = k.mul(outer, rows);
    const table = k.add(
      startOf(k, "source", { dtype: spec.tableDtype }),
      k.mul(k.mul(firstRow, inner), bytesOf(spec.tableDtype)),
    );
    const rowsAhead = k.sub(k.mul(k.parameter("outer"), rows), firstRow);
    const cursors = spec.operands.map((operand, i) => {
      const start = k.add(
        startOf(k, `operand${i}`, operand),
        k.mul(outer, strideOf(k, `operand${i}.outerStride`, operand)),
      );
      return cursorAt(k, operand, start, `operand${i}.countStride`);
    });
    k.range(position, k.min(count, k.add(position, left)), 1, (row) => {
      const offsets = new Map([...new Set(cursors.map(({ step }) => step))].map((step) => [step, k.mul(row, step)]));
      const places = cursors.map(({ at, step }) => ({ base: at, index: offsets.get(step) }));
      // Blended rows are neighbours in an image, but those of a plain lookup lie anywhere.
      if (spec.row === "long" && spec.formula.length === 1 && k.target.prefetches) {
        const ahead = k.min(k.add(row, ROWS_AHEAD), k.sub(count, 1));
        const index = k.loadInt({ base: cursors[0].at, index: k.mul(ahead, cursors[0].step) });
        prefetchRow(k, table, index, rowBytes);
      }
      gatherRow(k, held, table, places, target, inner, (index) => k.sub(k.min(k.sub(rowsAhead, index), left), overrun));
      k.advance(target, rowBytes);
      k.advance(left, -1);
    });
    k.advance(outer, 1);
    k.set(0, position);
  });
}

export const emitGather = (k: KernelBuilder, spec: GatherSpec): void =>
  k.withLanes(spec.lanes, () => gatherRows(k, spec));

export function emitScatter(k: KernelBuilder, spec: ScatterSpec): void {
  const { dtype, op } = spec;
  const [inner, blockColumns, rows] = [k.parameter("inner"), k.parameter("blockColumns"), k.parameter("rows")];
  const rowBytes = k.mul(inner, bytesOf(dtype));
  const first = k.mul(k.firstUnit, blockColumns);
  const columns = k.sub(k.min(k.mul(k.endUnit, blockColumns), inner), first);
  const [result, updates] = ["result", "updates"].map((name) =>
    k.add(startOf(k, name, spec), k.mul(first, bytesOf(dtype))),
  );
  const index = startOf(k, "indices", INDEX);
  const update = (row: Int): void =>
    sweep(
      k,
      columns,
      [denseCursor(dtype, updates), denseCursor(dtype, k.add(result, k.mul(row, rowBytes)))],
      4,
      ([read, write], group) => {
        for (const lanes of group) {
          const value = loadAt(k, read, lanes);
          storeAt(k, write, lanes, op === "replace" ? value : emitOp(k, op, dtype, loadAt(k, write, lanes), value));
        }
      },
    );
  k.repeat(k.parameter("count"), () => {
    const row = k.loadInt({ base: index });
    k.if(row, ">=", 0, () => k.if(row, "<", rows, () => update(row)));
    k.advance(index, 4);
    k.advance(updates, rowBytes);
  });
}
