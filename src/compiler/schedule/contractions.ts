// Chooses how a contraction runs: its tile, whether an operand is copied first, and whether its depth is split.
// Copies and splits are ordinary primitives, so they fuse with whatever makes the operands.

import { indicesUpTo, roundUp, sizeOf } from "../../core/shape.ts";
import { concat, denseCopy } from "../builders.ts";
import type { Target } from "../ir/target.ts";
import { assemble, hasDenseLastAxis, make, peelView, sliceOf, type Value, zeros } from "../value.ts";
import { axesOf, collapse } from "../view.ts";
import { divisorWithin, stagedReduce } from "./reductions.ts";

/** Rows this many cache lines apart share few cache sets. */
const FAR_LINES = 16;
/** A result smaller than this gives too few blocks to share, if the depth is long. */
const SMALL_RESULT = 64 * 1024;
/** Up to this many rows, B is used too few times to repay packing it. */
const FEW_ROWS = 48;
const SPLIT_DEPTH = 512;

export interface Setting extends Target {
  /** Whether B is a weight, so that packing it costs nothing after the first run. */
  readonly packsOnce: boolean;
  /** What the program has packed so far, since products may share a matrix. */
  readonly packed: Map<string, Value>;
}

/** `[...batch, ...depth, columns]` as `[...batch, depth, panels, width]`, each panel dense and the last one padded. */
function pack(b: Value, batchRank: number, width: number): Value {
  const [batch, depth, columns] = [b.shape.slice(0, batchRank), b.shape.slice(batchRank, -1), b.shape[b.rank - 1]];
  const [whole, panels, rest] = [Math.floor(columns / width), Math.ceil(columns / width), columns % width];
  const shape = [...batch, panels, ...depth, width];
  const place = (panel: number, count: number, column: number, size: number) =>
    sliceOf(
      shape,
      shape
        .map(() => 0)
        .with(batchRank, panel)
        .with(-1, column),
      shape.with(batchRank, count).with(-1, size),
    );
  const piece = (column: number, count: number, size: number): Value =>
    b
      .sliceAxis(b.rank - 1, column, count * size)
      .reshape([...batch, ...depth, count, size])
      .moveAxis(b.rank - 1, batchRank);
  const packed =
    rest === 0
      ? denseCopy(piece(0, whole, width))
      : assemble(
          [piece(0, whole, width), piece(whole * width, 1, rest), zeros(b.dtype, [])],
          [place(0, whole, 0, width), place(whole, 1, 0, rest), place(whole, 1, rest, width - rest)],
          shape,
        );
  return packed.reshape([...batch, panels, sizeOf(depth), width]).moveAxis(batchRank, batchRank + 1);
}

function packOnce(b: Value, batchRank: number, width: number, { packed }: Setting): Value {
  const { source, view } = peelView(b);
  const key = JSON.stringify([source.id, view, batchRank, width]);
  if (!packed.has(key)) packed.set(key, pack(b, batchRank, width));
  return packed.get(key) as Value;
}

/** A tile of few rows is made wider, so that it still has enough sums in flight. */
function chooseTile(
  rows: number,
  columns: number,
  { lanes, tile, costs, packsOnce }: Setting,
): { tileRows: number; width: number } {
  // As few tiles as possible, and of even height.
  const tileRows = Math.ceil(rows / Math.ceil(rows / tile.rows));
  const fits = (vectors: number): boolean =>
    tileRows * vectors <= costs.sumsInFlight &&
    (columns % (vectors * lanes) === 0 || (packsOnce && columns > 4 * vectors * lanes));
  const vectors = [8, 4].find(fits);
  // Three vectors by three rows is a little slower, unless it spares much padding.
  const sparesPadding = roundUp(columns, 3 * lanes) < 0.85 * roundUp(columns, tile.vectors * lanes);
  if (!vectors && sparesPadding && columns > 2 * lanes && tile.rows * tile.vectors >= 9)
    return { tileRows: Math.min(rows, 3), width: 3 * lanes };
  return { tileRows, width: lanes * Math.min(vectors ?? tile.vectors, Math.ceil(columns / lanes)) };
}

/** Where no element would be used twice in a tile, a plain loop does as well and needs no packing. */
export function contractInLoop(a: Value, b: Value, batchRank: number, depthRank: number): Value {
  const rowRank = a.rank - batchRank - depthRank;
  const products = a.expandDims(a.rank).mul(b.reshape(b.shape.toSpliced(batchRank, 0, ...new Array(rowRank).fill(1))));
  return stagedReduce("add", products.moveAxis(a.rank, batchRank + rowRank), batchRank + rowRank + 1);
}

/** `(BᵀAᵀ)ᵀ`, which reads B in place and packs A. */
function transposedProduct(a: Value, b: Value, batchRank: number, depthRank: number, target: Setting): Value {
  const [axes, depthStart] = [indicesUpTo(a.rank), a.rank - depthRank];
  const [batch, rowShape] = [a.shape.slice(0, batchRank), a.shape.slice(batchRank, depthStart)];
  const right = a
    .permute([...axes.slice(0, batchRank), ...axes.slice(depthStart), ...axes.slice(batchRank, depthStart)])
    .reshape([...batch, ...a.shape.slice(depthStart), sizeOf(rowShape)]);
  return scheduleContraction(b.moveAxis(b.rank - 1, batchRank), right, batchRank, depthRank, target)
    .moveAxis(batchRank, batchRank + 1)
    .reshape([...batch, ...rowShape, b.shape[b.rank - 1]]);
}

export function scheduleContraction(a: Value, b: Value, batchRank: number, depthRank: number, target: Setting): Value {
  const [batch, rowShape, depthShape] = [
    a.shape.slice(0, batchRank),
    a.shape.slice(batchRank, a.rank - depthRank),
    b.shape.slice(batchRank, -1),
  ];
  const [rows, depth, columns] = [sizeOf(rowShape), sizeOf(depthShape), b.shape[b.rank - 1]];
  const shape = [...batch, ...rowShape, columns];

  const bView = peelView(b).view;
  const { tileRows, width } = chooseTile(rows, columns, target);
  const bDepth = collapse(axesOf(bView, batchRank, -1));
  const hasDenseRows = bView.strides[b.rank - 1] === 1 && bDepth.shape.length === 1;
  // B may be a view of a view, and splitting its columns can merge the two. So it is the panels that must be dense.
  const inPlace = hasDenseRows && columns % width === 0 && b.reshape([...batch, depth, columns / width, width]);
  const hasPanels = inPlace && hasDenseLastAxis(inPlace);

  // Packing a wide B for a few rows would take longer than the product.
  if (!hasPanels && !target.packsOnce && rows <= FEW_ROWS && columns > 8 * Math.max(rows, width) && depth > 1) {
    const whole = columns - (columns % width);
    if (bDepth.strides.at(-1) === 1) return transposedProduct(a, b, batchRank, depthRank, target);
    if (hasDenseRows && whole < columns) {
      const parts = [b.sliceAxis(b.rank - 1, 0, whole), b.sliceAxis(b.rank - 1, whole, columns - whole)];
      return concat(
        parts.map((part) => scheduleContraction(a, part, batchRank, depthRank, target)),
        shape.length - 1,
      );
    }
  }

  if (columns === 1 || depth === 1 || (rows === 1 && (width < 4 * target.lanes || !(hasPanels || target.packsOnce)))) {
    return contractInLoop(a, b, batchRank, depthRank);
  }

  const splits =
    sizeOf(shape) < SMALL_RESULT && !target.packsOnce && depth >= 4 * SPLIT_DEPTH && sizeOf(batch) < 4
      ? divisorWithin(depthShape[0], 4, Math.min(64, depth / SPLIT_DEPTH))
      : undefined;
  if (splits) {
    const split = (x: Value, axis: number): Value =>
      x.reshape(x.shape.toSpliced(axis, 1, splits, x.shape[axis] / splits)).moveAxis(axis, 0);
    return scheduleContraction(split(a, a.rank - depthRank), split(b, batchRank), batchRank + 1, depthRank, target).sum(
      [0],
    );
  }

  const isNear = hasPanels && Math.abs(peelView(inPlace).view.strides[batchRank]) <= (target.packsOnce ? width : 64);
  const readsInPlace = hasPanels && (isNear || (!target.packsOnce && rows <= FEW_ROWS));
  const panels = readsInPlace ? inPlace : packOnce(b, batchRank, width, target);

  const aDepth = collapse(axesOf(peelView(a).view, a.rank - depthRank));
  const isScattered =
    4 * Math.abs(aDepth.strides[aDepth.strides.length - 1]) >= FAR_LINES * target.caches.line &&
    columns >= 4 * width &&
    a.size <= 2 * peelView(a).source.size;
  return make(
    { kind: "gemm", batchRank, depthRank, tileRows },
    [isScattered ? denseCopy(a) : a, panels],
    a.dtype,
    shape,
  );
}
