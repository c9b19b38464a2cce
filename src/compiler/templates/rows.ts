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
  sweepStreaming,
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
  /** Whether long rows are stored past the caches. */
  readonly streams: boolean;
}

/** A unit of work is a block of columns of a part of the rows, so each element takes its updates in order whatever the threads. */
export interface ScatterSpec {
  readonly template: "scatter";
  readonly dtype: DType;
  readonly op: ReduceOp | "replace";
  /** Whether there is more than one part. Their number is a power of two. */
  readonly hasParts: boolean;
}

const INDEX = { dtype: "int32" } as const;

/** The processor cannot guess where a row starts. Within a long one, its own prefetcher takes over. */
const [ROWS_AHEAD, PREFETCHED_BYTES] = [4, 512];

function prefetchRow(k: KernelBuilder, base: Int, rowBytes: Int): void {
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
  else if (spec.streams) sweepStreaming(k, inner, starts, 2, compute, 0);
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
        prefetchRow(k, k.add(table, k.mul(index, rowBytes)), rowBytes);
      }
      gatherRow(k, held, table, places, target, inner, (index) => k.sub(k.min(k.sub(rowsAhead, index), left), overrun));
      k.advance(target, rowBytes);
      k.advance(left, -1);
    });
    k.advance(outer, 1);
    k.set(0, position);
  });
}

export function emitGather(k: KernelBuilder, spec: GatherSpec): void {
  k.withLanes(spec.lanes, () => gatherRows(k, spec));
  if (spec.streams) k.fence();
}

/** A part has every so many runs of 2^4 rows. Runs keep threads off one another's cache lines. */
const RUN_BITS = 4;
/** The updates of a part are listed in scratch memory this many at a time. */
const LISTED = 2048;
const UPDATES_AHEAD = 8;

export function emitScatter(k: KernelBuilder, spec: ScatterSpec): void {
  const { dtype, op } = spec;
  const [inner, blockColumns, rows, count, parts] = ["inner", "blockColumns", "rows", "count", "parts"].map((name) =>
    k.parameter(name),
  );
  const [rowBytes, indices] = [k.mul(inner, bytesOf(dtype)), startOf(k, "indices", INDEX)];
  const rowAt = (position: Int): Int => k.loadInt({ base: indices, index: k.int("shl", position, 2) });

  k.eachUnit((unit) => {
    const part = k.takeDigit(unit, parts);
    const first = k.mul(unit, blockColumns);
    const columns = k.min(k.sub(inner, first), blockColumns);
    const [result, updates] = ["result", "updates"].map((name) =>
      k.add(startOf(k, name, spec), k.mul(first, bytesOf(dtype))),
    );
    const update = (position: Int): void => {
      const row = rowAt(position);
      const cursors = [k.add(updates, k.mul(position, rowBytes)), k.add(result, k.mul(row, rowBytes))].map((at) =>
        denseCursor(dtype, at),
      );
      const combine = ([read, write]: readonly OperandCursor[], group: readonly Lanes[]): void => {
        for (const lanes of group) {
          const value = loadAt(k, read, lanes);
          storeAt(k, write, lanes, op === "replace" ? value : emitOp(k, op, dtype, loadAt(k, write, lanes), value));
        }
      };
      k.if(row, ">=", 0, () => k.if(row, "<", rows, () => sweep(k, columns, cursors, 4, combine)));
    };
    if (!spec.hasParts) {
      k.range(0, count, 1, update);
      return;
    }
    k.range(0, count, LISTED, (start) => {
      // Without a branch, which the processor could not predict: the list grows only past an update of this part.
      const [end, lastPart] = [k.set(k.scratch), k.sub(parts, 1)];
      k.range(start, k.add(start, k.min(k.sub(count, start), LISTED)), 1, (position) => {
        const difference = k.int("and", k.int("xor", k.int("shr", rowAt(position), RUN_BITS), part), lastPart);
        k.storeInt({ base: end }, position);
        k.advance(end, k.int("and", k.int("sar", k.sub(difference, 1), 31), 4));
      });
      const listed = k.sub(end, k.scratch);
      k.range(0, listed, 4, (index) => {
        if (k.target.prefetches) {
          const ahead = k.loadInt({ base: k.scratch, index: k.min(k.add(index, 4 * UPDATES_AHEAD), k.sub(listed, 4)) });
          const bytes = k.mul(columns, bytesOf(dtype));
          prefetchRow(k, k.add(updates, k.mul(ahead, rowBytes)), bytes);
          prefetchRow(k, k.add(result, k.mul(rowAt(ahead), rowBytes)), bytes);
        }
        update(k.loadInt({ base: k.scratch, index }));
      });
    });
  });
}
