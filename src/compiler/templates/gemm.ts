// The register-tiled matrix product, which also serves convolution and its gradients.
//
// B lies in panels as wide as the tile. A is never packed: its element (row, depth) is at a row's offset plus a
// depth's, and the kernel keeps both in small tables. That covers transposes and sliding windows alike. Tiles go
// to scratch memory, where the epilogue picks them up while they are still in the first cache.
//
// A unit of work is one block of rows by one block of columns, of one batch entry.

import type { DType } from "../../core/dtypes.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import { bytesOf, laneTypeOf } from "../ir/casts.ts";
import type { Int, Vec } from "../ir/instructions.ts";
import type { Target } from "../ir/target.ts";
import { evaluator, type Formula, holdConstants, lanesFor } from "./formula.ts";
import { operandName } from "./loops.ts";
import { accumulate, type StoredFactors, type TileSums, zeroTile } from "./micro-kernel.ts";
import {
  cursorAt,
  dtypeOf,
  eachVector,
  elementBytes,
  type Lanes,
  loadAt,
  type OperandCursor,
  type OperandSpec,
  startOf,
  storeAt,
  sweep,
} from "./sweep.ts";

/** How many axes an operand's batch and rows have. Each axis has a `size` and a `stride` parameter. */
export interface Ranks {
  readonly batchRank: number;
  readonly rowRank: number;
}

export interface GemmSpec {
  readonly template: "gemm";
  /** That of the sums. It has 4 or 8 bytes. */
  readonly dtype: DType;
  readonly stored: StoredFactors;
  readonly tileRows: number;
  readonly tileVectors: number;
  /** One entry of the depth table serves this many consecutive steps of depth. */
  readonly depthRun: number;
  readonly a: Ranks & { readonly depthRank: number };
  readonly bBatchRank: number;
  /** Whether the last strips of a block fetch the next block of B, which must be packed. */
  readonly looksAhead: boolean;
  /** The epilogue's operands. The last one is written, and has an axis of rows. One that has none is the same in every row. */
  readonly operands: readonly (OperandSpec & Ranks)[];
  /** Whether the result goes past the caches. It must then have 4 bytes to an element. */
  readonly streams: boolean;
  readonly formula: Formula;
  readonly unroll: number;
  /** Whether the epilogue's vectors divide the columns. */
  readonly hasWholeVectors: boolean;
}

/** The limits that keep the tables and the block of results inside the scratch memory. */
export const MAX_BLOCK_ROWS = 192;
export const MAX_BLOCK_DEPTH = 1024;
export const MAX_RESULT_BYTES = 192 * 1024;
export const MAX_EPILOGUE_OPERANDS = 64;

const ROW_TABLE_BYTES = 8 * (MAX_BLOCK_ROWS + 16);
const DEPTH_TABLE = MAX_RESULT_BYTES;
const ROW_TABLES = DEPTH_TABLE + 8 * MAX_BLOCK_DEPTH;
/** Where the table of an epilogue's operand starts. */
const tableOf = (operand: number): number => ROW_TABLES + (operand + 1) * ROW_TABLE_BYTES;

/** The epilogue loads so many operands once for all its rows. More would crowd the registers. */
const MAX_SHARED = 4;

/** The last strips of a block each prefetch a part of the next block of B. That rate is about what main memory delivers. */
export const FETCHING_STRIPS = 4;

/** The offset in elements of a flat index into the axes under `name`. It overwrites `index`. */
function offsetOf(k: KernelBuilder, name: string, rank: number, index: Int): Int {
  const offset = k.set(0);
  for (let axis = rank - 1; axis >= 0; axis--) {
    const digit = axis === 0 ? index : k.takeDigit(index, k.parameter(`${name}${axis}.size`));
    k.advance(offset, k.mul(digit, k.parameter(`${name}${axis}.stride`)));
  }
  return offset;
}

/** Writes the addresses of `count` consecutive indices, and returns where the table ends. It divides once for each run of the last axis. */
function fillTable(
  k: KernelBuilder,
  table: Int,
  name: string,
  rank: number,
  base: Int,
  bytes: number,
  first: Int,
  count: Int,
): Int {
  const [next, index, end] = [k.set(table), k.set(first), k.add(first, count)];
  const [size, stride] = [
    k.parameter(`${name}${rank - 1}.size`),
    k.mul(k.parameter(`${name}${rank - 1}.stride`), bytes),
  ];
  k.while(index, "<", end, () => {
    const rest = k.set(index);
    const digit = k.takeDigit(rest, size);
    const address = k.add(k.add(base, k.mul(digit, stride)), k.mul(offsetOf(k, name, rank - 1, rest), bytes));
    const run = k.min(k.sub(size, digit), k.sub(end, index));
    k.advance(index, run);
    k.repeat(run, () => {
      k.storeWord({ base: next }, address);
      k.advance(next, k.target.pointerBytes);
      k.advance(address, stride);
    });
  });
  return next;
}

/** The innermost loop: one tile's sums over one block of depth. */
function multiplyTile(
  k: KernelBuilder,
  { dtype, stored, tileRows, tileVectors, depthRun }: GemmSpec,
  rowTable: Int,
  depthEntries: Int,
  panel: Int,
  ahead: Int | undefined,
): TileSums {
  const { pointerBytes } = k.target;
  const [type, bytes] = [laneTypeOf(dtype), bytesOf(stored.b)];
  const rows = indicesUpTo(tileRows).map((row) => k.loadWord({ base: rowTable, offset: row * pointerBytes }));
  const sums = zeroTile(k, type, tileRows, tileVectors);
  const [b, bStep] = [k.set(panel), k.mul(k.parameter("b.depthStride"), bytes)];
  const entry = k.add(k.scratch, DEPTH_TABLE);
  const end = k.add(entry, k.mul(depthEntries, pointerBytes));
  k.while(entry, "!=", end, () => {
    const index = k.loadWord({ base: entry });
    if (ahead) {
      const share = (bytes * k.lanes * tileVectors * depthRun) / FETCHING_STRIPS;
      for (let offset = 0; offset < share; offset += k.target.caches.line) k.prefetch({ base: ahead, offset }, "read");
      k.advance(ahead, share);
    }
    accumulate(k, sums, { rows, index, b, bStep, stored }, depthRun);
    k.advance(entry, pointerBytes);
  });
  return sums;
}

/** Stores a tile, adding what earlier blocks of depth left there. Summing by blocks keeps long sums accurate. */
function storeTile(k: KernelBuilder, sums: TileSums, at: Int, rowBytes: Int, depthStart: Int): void {
  const eachSum = (visit: (address: { base: Int; offset: number }, sum: Vec) => void): void => {
    const base = k.set(at);
    for (const row of sums) {
      for (const [vector, sum] of row.entries()) visit({ base, offset: k.target.vectorBytes * vector }, sum);
      k.advance(base, rowBytes);
    }
  };
  k.if(depthStart, ">", 0, () => eachSum((address, sum) => k.binary("add", sum, k.load(sum.type, address), sum)));
  eachSum((address, sum) => k.store(address, sum));
}

/** Prefetches the cache lines of a tile's results while its sums are computed, so that the epilogue does not wait. */
function prefetchResults(
  k: KernelBuilder,
  { tileRows, tileVectors, operands }: GemmSpec,
  rowTable: Int,
  column: Int,
): void {
  const index = k.mul(column, elementBytes(operands[operands.length - 1]));
  const rowBytes = tileVectors * k.lanes * elementBytes(operands[operands.length - 1]);
  for (let row = 0; row < tileRows; row++) {
    const offset = operands.length * ROW_TABLE_BYTES + row * k.target.pointerBytes;
    const base = k.loadWord({ base: rowTable, offset });
    for (let line = 0; line < rowBytes; line += k.target.caches.line)
      k.prefetch({ base, index, offset: line }, "write");
  }
}

/**
 * Applies the formula to a strip of sums, a vector of every row at a time. `rowTable` is A's entry for the first row, and
 * the operands' tables follow A's.
 */
function epilogue(k: KernelBuilder, spec: GemmSpec, rowTable: Int, strip: Int, rowBytes: Int, columns: Int): void {
  const { dtype, operands, tileRows, unroll } = spec;
  const formula = holdConstants(k, spec.formula);
  const [rows, written] = [indicesUpTo(tileRows), operands.length - 1];
  const rowStart = (i: number, row: number): Int =>
    k.loadWord({ base: rowTable, offset: (i + 1) * ROW_TABLE_BYTES + row * k.target.pointerBytes });
  // An operand that differs between rows walks its columns from 0, and each row's start is added to that.
  const cursors = operands.map((operand, i) => {
    const at = operand.rowRank > 0 ? k.set(0) : k.loadWord({ base: k.scratch, offset: tableOf(i) });
    return cursorAt(k, operand, at, `${operandName(i)}.columnStride`);
  });
  const sums = { spec: { dtype, along: "dense" }, at: strip, step: bytesOf(dtype) } as const;

  const writeRows = (streams: boolean): void => {
    const step = (moved: readonly OperandCursor[], group: readonly Lanes[]): void => {
      const shared = group.map((lanes) =>
        operands.map(({ rowRank }, i) => (rowRank === 0 && i < MAX_SHARED ? loadAt(k, moved[i], lanes) : undefined)),
      );
      const places = rows.flatMap((row) => group.map((lanes, vector) => ({ row, lanes, loaded: shared[vector] })));
      eachVector(k, places, ({ row, lanes, loaded }) => {
        const inRow = (i: number): OperandCursor =>
          operands[i]?.rowRank === 0
            ? moved[i]
            : { ...moved[i], index: i > written ? k.mul(rowBytes, row) : rowStart(i, row) };
        const sum = loadAt(k, inRow(written + 1), lanes);
        const vectorOf = evaluator(k, formula, (i) => loaded[i] ?? loadAt(k, inRow(i), lanes), sum);
        storeAt(k, inRow(written), lanes, vectorOf(formula.length - 1), streams);
      });
    };
    sweep(k, columns, [...cursors, sums], unroll, step, { isWhole: spec.hasWholeVectors });
  };
  if (!spec.streams) {
    writeRows(false);
    return;
  }
  const addressBits = rows.map((row) => rowStart(written, row)).reduce((a, b) => k.int("or", a, b));
  k.if(
    k.int("and", addressBits, k.target.vectorBytes - 1),
    "==",
    0,
    () => writeRows(true),
    () => writeRows(false),
  );
}

export const epilogueLanesOf = (
  target: Target,
  { dtype, operands, formula }: Pick<GemmSpec, "dtype" | "operands" | "formula">,
): number => lanesFor(target, [dtype, ...operands.map(dtypeOf)], formula);

function emitBlocks(k: KernelBuilder, spec: GemmSpec): void {
  const { dtype, stored, tileRows, tileVectors, depthRun, a, operands } = spec;
  const { pointerBytes } = k.target;
  const [bytes, tileWidth] = [bytesOf(dtype), tileVectors * k.lanes];
  const [aBytes, bBytes] = [bytesOf(stored.a), bytesOf(stored.b)];
  const epilogueLanes = epilogueLanesOf(k.target, spec);

  k.eachUnit((unit) => {
    // Columns change fastest, so that A stays in the caches while B, which can be fetched ahead, streams past.
    const firstColumn = k.mul(k.takeDigit(unit, k.parameter("columnBlocks")), k.parameter("blockColumns"));
    const firstRow = k.mul(k.takeDigit(unit, k.parameter("rowBlocks")), k.parameter("blockRows"));
    const rows = k.min(k.parameter("blockRows"), k.sub(k.parameter("rows"), firstRow));
    const columns = k.min(k.parameter("blockColumns"), k.sub(k.parameter("columns"), firstColumn));
    const batchStart = (name: string, operand: Pick<OperandSpec, "dtype">, rank: number): Int =>
      k.add(startOf(k, name, operand), k.mul(offsetOf(k, `${name}.batch`, rank, k.set(unit)), elementBytes(operand)));

    const rowTable = k.add(k.scratch, ROW_TABLES);
    const fillRows = (table: Int, name: string, rank: number, start: Int, ownBytes: number): void => {
      const end = fillTable(k, table, `${name}.row`, rank, start, ownBytes, firstRow, rows);
      // A tile that hangs over the last row computes and writes that row again.
      const last = k.loadWord({ base: k.sub(end, pointerBytes) });
      for (let extra = 0; extra < tileRows - 1; extra++) k.storeWord({ base: end, offset: extra * pointerBytes }, last);
    };
    fillRows(rowTable, "a", a.rowRank, batchStart("a", { dtype: stored.a }, a.batchRank), aBytes);
    for (const [i, operand] of operands.entries()) {
      const [name, ownBytes] = [operandName(i), elementBytes(operand)];
      const start = k.add(
        batchStart(name, operand, operand.batchRank),
        k.mul(k.mul(firstColumn, ownBytes), k.parameter(`${name}.columnStride`)),
      );
      if (operand.rowRank === 0) k.storeWord({ base: k.scratch, offset: tableOf(i) }, start);
      else fillRows(k.add(k.scratch, tableOf(i)), name, operand.rowRank, start, ownBytes);
    }

    const panelBytes = k.mul(k.parameter("b.panelStride"), bBytes);
    const firstPanel = k.add(
      batchStart("b", { dtype: stored.b }, spec.bBatchRank),
      k.mul(k.int("div", firstColumn, k.set(tileWidth)), panelBytes),
    );
    const rowBytes = k.mul(k.parameter("blockColumns"), bytes);

    // Depth is counted in entries of its table.
    const [depth, blockDepth] = [k.parameter("depth"), k.parameter("blockDepth")];
    k.range(0, depth, blockDepth, (depthStart) => {
      const entries = k.min(blockDepth, k.sub(depth, depthStart));
      fillTable(k, k.add(k.scratch, DEPTH_TABLE), "a.depth", a.depthRank, k.set(0), aBytes, depthStart, entries);
      const panels = k.add(firstPanel, k.mul(k.mul(depthStart, bBytes * depthRun), k.parameter("b.depthStride")));
      const depthEnd = k.add(depthStart, entries);
      const [strip, entry] = [k.set(k.scratch), k.set(rowTable)];

      /** How many bytes past each of its panels a strip fetches. Early strips fetch what they read anyway. */
      const lookAhead = (row: Int): Int => {
        const [distance, blockBytes] = [k.set(0), k.mul(entries, bBytes * tileWidth * depthRun)];
        const share = k.sub(k.set(FETCHING_STRIPS - 1), k.int("div", k.sub(k.sub(rows, row), 1), k.set(tileRows)));
        k.if(share, ">=", 0, () => {
          k.set(blockBytes, distance);
          // After the last block of depth comes the next unit: the next columns, or the first ones for further rows.
          k.if(depthEnd, "==", depth, () => {
            const panelsOf = (count: Int): Int => k.mul(k.int("div", count, k.set(tileWidth)), panelBytes);
            k.set(k.add(k.sub(firstPanel, panels), panelsOf(k.add(columns, tileWidth - 1))), distance);
            k.if(k.add(firstColumn, columns), "==", k.parameter("columns"), () =>
              k.if(k.add(firstRow, rows), "<", k.parameter("rows"), () =>
                k.set(k.sub(k.sub(firstPanel, panels), panelsOf(firstColumn)), distance),
              ),
            );
          });
          k.advance(distance, k.mul(share, k.int("div", blockBytes, k.set(FETCHING_STRIPS))));
        });
        return distance;
      };

      k.range(0, rows, tileRows, (row) => {
        const [panel, tile, distance] = [k.set(panels), k.set(strip), spec.looksAhead ? lookAhead(row) : undefined];
        k.range(0, columns, tileWidth, (column) => {
          if (k.target.prefetches && !spec.streams)
            k.if(depthEnd, "==", depth, () => prefetchResults(k, spec, entry, column));
          const sums = multiplyTile(k, spec, entry, entries, panel, distance && k.add(panel, distance));
          storeTile(k, sums, tile, rowBytes, depthStart);
          k.advance(panel, panelBytes);
          k.advance(tile, bytes * tileWidth);
        });
        k.if(depthEnd, "==", depth, () =>
          k.withLanes(epilogueLanes, () => epilogue(k, spec, entry, strip, rowBytes, columns)),
        );
        // With one block of depth no strip is needed twice, so all share the same memory.
        k.if(blockDepth, "<", depth, () => k.advance(strip, k.mul(rowBytes, tileRows)));
        k.advance(entry, tileRows * pointerBytes);
      });
    });
  });
  if (spec.streams) k.fence();
}

export function emitGemm(k: KernelBuilder, spec: GemmSpec): void {
  k.withLanes(lanesFor(k.target, [spec.dtype]), () => emitBlocks(k, spec));
}
