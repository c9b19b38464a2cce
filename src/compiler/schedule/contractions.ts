// Chooses how a contraction runs: its tile, whether an operand is copied first, and whether its depth is split.
// Copies and splits are ordinary primitives, so they fuse with whatever makes the operands.

import { type DType, dtypes } from "../../core/dtypes.ts";
import { indicesUpTo, roundUp, sizeOf } from "../../core/shape.ts";
import {
  ceilDiv,
  derive,
  estimateOf,
  exactQuotient,
  exampleOf,
  floorDiv,
  guard,
  isLinear,
  isSymbolic,
  minus,
  roughlyAtMost,
  type Size,
  times,
} from "../../core/size.ts";
import { concat, denseCopy } from "../builders.ts";
import { type Target, tallestTile } from "../ir/target.ts";
import { assemble, hasDenseLastAxis, make, peelView, sliceOf, type Value, zeros } from "../value.ts";
import { axesOf, collapse, distanceOf } from "../view.ts";
import { divisorWithin, stagedReduce } from "./reductions.ts";

/** Rows this many cache lines apart share few cache sets. */
const FAR_LINES = 16;
/** A result smaller than this gives too few blocks to share, if the depth is long. */
const SMALL_RESULT = 64 * 1024;
/** Up to this many rows, B is used too few times to repay packing it. */
export const FEW_ROWS = 48;
/** Up to this many, all the time goes to reading B. */
export const STREAMING_ROWS = 4;
const SPLIT_DEPTH = 512;
/** Reading so many elements takes far longer than the extra kernel of a split. */
const LARGE_B = 2 ** 18;

export interface Setting extends Target {
  /** Whether B is a weight, so that packing it costs nothing after the first run. */
  readonly packsOnce: boolean;
  /** What the program has packed so far, since products may share a matrix. */
  readonly packed: Map<string, Value>;
}

/** `[...batch, ...depth, columns]` as `[...batch, depth, panels, width]`, each panel dense and the last one padded. */
export function pack(b: Value, batchRank: number, width: number): Value {
  const [batch, depth, columns] = [b.dims.slice(0, batchRank), b.dims.slice(batchRank, -1), b.dims[b.rank - 1]];
  const panels = ceilDiv(columns, width);
  // Unless the width always divides the columns, the last panel is set apart. At some sizes it may be full.
  const whole = exactQuotient(columns, width) ?? minus(panels, 1);
  const rest = minus(columns, times(whole, width));
  const shape = [...batch, panels, ...depth, width];
  const place = (panel: Size, count: Size, column: Size, size: Size) =>
    sliceOf(
      shape,
      shape
        .map((): Size => 0)
        .with(batchRank, panel)
        .with(-1, column),
      shape.with(batchRank, count).with(-1, size),
    );
  const piece = (column: Size, count: Size, size: Size): Value =>
    b
      .sliceAxis(b.rank - 1, column, times(count, size))
      .reshape([...batch, ...depth, count, size])
      .moveAxis(b.rank - 1, batchRank);
  const packed =
    rest === 0
      ? denseCopy(piece(0, whole, width))
      : assemble(
          [piece(0, whole, width), piece(times(whole, width), 1, rest), zeros(b.dtype, [])],
          [place(0, whole, 0, width), place(whole, 1, 0, rest), place(whole, 1, rest, minus(width, rest))],
          shape,
        );
  return packed.reshape([...batch, panels, sizeOf(depth), width]).moveAxis(batchRank, batchRank + 1);
}

export function packOnce(b: Value, batchRank: number, width: number, { packed }: Setting): Value {
  const { source, view } = peelView(b);
  const key = JSON.stringify([source.id, view, batchRank, width]);
  if (!packed.has(key)) packed.set(key, pack(b, batchRank, width));
  return packed.get(key) as Value;
}

/** Of three heights, the tallest whose last tile hangs over the rows by little. */
function roundedHeight([rows]: number[], tallest: number): number[] {
  const lower = Math.ceil((2 * tallest) / 3);
  return [rows <= 2 ? 2 : roundUp(rows, tallest) > 1.1 * roundUp(rows, lower) && rows < 3 * tallest ? lower : tallest];
}

/**
 * The height of a tile for symbolic rows. It is guarded for a batch size or a length, where a few rows can be all the work.
 * Each layer of a convolutional network has other rows, and guarding all of those would need many schedules.
 */
function tileHeightFor(rows: Size, tallest: number): number {
  if (!isLinear(rows)) return exampleOf(rows) <= 4 ? Math.min(4, tallest) : tallest;
  const [height] = derive(roundedHeight, [rows], tallest);
  guard(height, exampleOf(height), exampleOf(height));
  return exampleOf(height);
}

/** The most vectors in a row of a tile. */
const WIDEST_TILE = 8;
/** Each shape of tile is another kernel to emit, so a wider one than usual must be quicker by this factor. */
const UNUSUAL_TILE = 1.1;

/** The tile that takes the least time over the whole result, with what hangs over its edges. A row has a multiple of `granule` vectors. */
export function chooseTile(
  rowCount: Size,
  columnCount: Size,
  setting: Setting,
  granule = 1,
): { tileRows: number; width: number } {
  const { lanes, tile, costs, packsOnce } = setting;
  const rows = isSymbolic(rowCount) ? tileHeightFor(rowCount, tile.rows) : rowCount;
  const columns = isSymbolic(columnCount) ? roundUp(estimateOf(columnCount), tile.vectors * lanes) : columnCount;
  let best = { tileRows: 1, width: granule * lanes, time: Number.POSITIVE_INFINITY };
  for (let vectors = granule; vectors <= WIDEST_TILE; vectors += granule) {
    const [width, tallest] = [vectors * lanes, tallestTile(setting, vectors)];
    if (tallest === 0 || (isSymbolic(rowCount) && tallest < rows)) break;
    // As few tiles as possible, and of even height.
    const strips = Math.ceil(rows / tallest);
    const tileRows = Math.ceil(rows / strips);
    // One step of depth, in the time of a multiply-add. Loads are not quite free even where they are not the limit.
    const loads = tileRows + 2 * vectors;
    const step = Math.max(tileRows * vectors, costs.sumsInFlight, loads) + loads / 4;
    // A few rows are done sooner than B is packed, and only whole panels are read in place.
    const needsPacking = !packsOnce && rows <= FEW_ROWS && exactQuotient(columnCount, width) === undefined;
    const penalty = vectors > tile.vectors && strips > 1 ? UNUSUAL_TILE : 1;
    const time = penalty * Math.ceil(columns / width) * (strips * step + (needsPacking ? 4 * vectors : 0));
    if (time < best.time) best = { tileRows, width, time };
  }
  return best;
}

/** The dtype of a product, one of whose factors may be narrower. */
const widerDType = (a: Value, b: Value): DType => (dtypes[a.dtype].bytes < dtypes[b.dtype].bytes ? b : a).dtype;

/** Where no element would be used twice in a tile, a plain loop does as well and needs no packing. */
export function contractInLoop(a: Value, b: Value, batchRank: number, depthRank: number): Value {
  const rowRank = a.rank - batchRank - depthRank;
  const [left, right] = [a, b].map((factor) => factor.cast(widerDType(a, b)));
  const products = left
    .expandDims(a.rank)
    .mul(right.reshape(b.dims.toSpliced(batchRank, 0, ...new Array(rowRank).fill(1))));
  return stagedReduce("add", products.moveAxis(a.rank, batchRank + rowRank), batchRank + rowRank + 1);
}

/** `(BᵀAᵀ)ᵀ`, which reads B in place and packs A. */
function transposedProduct(a: Value, b: Value, batchRank: number, depthRank: number, target: Setting): Value {
  const [axes, depthStart] = [indicesUpTo(a.rank), a.rank - depthRank];
  const [batch, rowShape] = [a.dims.slice(0, batchRank), a.dims.slice(batchRank, depthStart)];
  const right = a
    .permute([...axes.slice(0, batchRank), ...axes.slice(depthStart), ...axes.slice(batchRank, depthStart)])
    .reshape([...batch, ...a.dims.slice(depthStart), sizeOf(rowShape)]);
  return scheduleContraction(b.moveAxis(b.rank - 1, batchRank), right, batchRank, depthRank, target)
    .moveAxis(batchRank, batchRank + 1)
    .reshape([...batch, ...rowShape, b.dims[b.rank - 1]]);
}

/** Split-K: a long depth is cut along its first axis into a batch of products, which are then summed. */
function splitDepth(
  a: Value,
  b: Value,
  batchRank: number,
  depthRank: number,
  target: Setting,
  most: number,
): Value | undefined {
  const size = b.dims[batchRank];
  const product = (start: Size, parts: Size, length: Size): Value => {
    const cut = (x: Value, axis: number): Value =>
      x
        .sliceAxis(axis, start, times(parts, length))
        .reshape(x.dims.toSpliced(axis, 1, parts, length))
        .moveAxis(axis, 0);
    const [left, right] = [cut(a, a.rank - depthRank), cut(b, batchRank)];
    return scheduleContraction(left, right, batchRank + 1, depthRank, target).sum([0]);
  };
  if (most < 4) return undefined;
  if (!isSymbolic(size)) {
    const parts = divisorWithin(size, 4, most);
    return parts ? product(0, parts, size / parts) : undefined;
  }
  // No number divides a symbolic size. Either each index is a part, or a short rest is multiplied apart.
  if (depthRank > 1 && roughlyAtMost(size, 32, 2)) return exampleOf(size) < 4 ? undefined : product(0, size, 1);
  const parts = Math.floor(Math.min(most, Math.sqrt(exampleOf(size))));
  const length = floorDiv(minus(size, 1), parts);
  const covered = times(parts, length);
  return product(0, parts, length).add(product(covered, 1, minus(size, covered)));
}

function hasDenseRows(b: Value, batchRank: number): boolean {
  const { view } = peelView(b);
  return view.strides[b.rank - 1] === 1 && collapse(axesOf(view, batchRank, -1)).shape.length === 1;
}

/** B in the shape that `pack` gives, if that takes no copy. */
export function panelsInPlace(b: Value, batchRank: number, width: number): Value | undefined {
  const count = exactQuotient(b.dims[b.rank - 1], width);
  if (count === undefined || !hasDenseRows(b, batchRank)) return undefined;
  // B may be a view of a view, and splitting its columns can merge the two. So it is the panels that must be dense.
  const panels = b.reshape([...b.dims.slice(0, batchRank), sizeOf(b.dims.slice(batchRank, -1)), count, width]);
  return hasDenseLastAxis(panels) ? panels : undefined;
}

export function scheduleContraction(a: Value, b: Value, batchRank: number, depthRank: number, target: Setting): Value {
  const [batch, rowShape, depthShape] = [
    a.dims.slice(0, batchRank),
    a.dims.slice(batchRank, a.rank - depthRank),
    b.dims.slice(batchRank, -1),
  ];
  const [rows, depth, columns] = [sizeOf(rowShape), sizeOf(depthShape), b.dims[b.rank - 1]];
  const shape = [...batch, ...rowShape, columns];
  // The part of a product that was split off may be empty at other sizes.
  for (const { count } of [a, b]) guard(count, 1, Infinity);

  const { tileRows, width } = chooseTile(rows, columns, target);
  const inPlace = panelsInPlace(b, batchRank, width);

  // Packing a wide B for a few rows would take longer than the product.
  const isWide = exampleOf(columns) > 8 * Math.max(exampleOf(rows), width);
  const mayAvoidPacking = !inPlace && !target.packsOnce && columns !== 1 && depth !== 1;
  // So would transposing any B for the few queries of a decoder's step. One row by a B that grows runs as a plain loop.
  const isThin = (): boolean =>
    rows === 1 ? !isSymbolic(columns) : exampleOf(rows) <= STREAMING_ROWS && !roughlyAtMost(columns, STREAMING_ROWS);
  if (mayAvoidPacking && (isWide || isThin()) && roughlyAtMost(rows, FEW_ROWS)) {
    const bDepth = collapse(axesOf(peelView(b).view, batchRank, -1));
    if (bDepth.strides.at(-1) === 1) return transposedProduct(a, b, batchRank, depthRank, target);
    if (isWide && hasDenseRows(b, batchRank) && exactQuotient(columns, width) === undefined) {
      const whole = times(floorDiv(minus(columns, 1), width), width);
      const parts = [b.sliceAxis(b.rank - 1, 0, whole), b.sliceAxis(b.rank - 1, whole, minus(columns, whole))];
      return concat(
        parts.map((part) => scheduleContraction(a, part, batchRank, depthRank, target)),
        shape.length - 1,
      );
    }
  }

  if (columns === 1 || depth === 1 || (rows === 1 && (width < 4 * target.lanes || !(inPlace || target.packsOnce)))) {
    return contractInLoop(a, b, batchRank, depthRank);
  }

  const hasFewBlocks = exampleOf(sizeOf(shape)) < SMALL_RESULT && exampleOf(sizeOf(batch)) < 4;
  // Threads that share out the columns of a B in place would each read short runs, which takes a quarter longer.
  const isStreamed = inPlace && exampleOf(rows) <= STREAMING_ROWS && exampleOf(b.count) >= LARGE_B;
  const parts = Math.max(
    Math.min(64, exampleOf(depth) / SPLIT_DEPTH),
    isStreamed ? Math.min(8, exampleOf(depth) / 64) : 0,
  );
  const split = hasFewBlocks && !target.packsOnce && splitDepth(a, b, batchRank, depthRank, target, parts);
  if (split) return split;

  const isNear = inPlace && distanceOf(peelView(inPlace).view.strides[batchRank]) <= (target.packsOnce ? width : 64);
  const readsInPlace = inPlace && (isNear || (!target.packsOnce && roughlyAtMost(rows, FEW_ROWS)));
  const panels = readsInPlace ? inPlace : packOnce(b, batchRank, width, target);

  const aDepth = collapse(axesOf(peelView(a).view, a.rank - depthRank));
  const isScattered =
    4 * distanceOf(aDepth.strides[aDepth.strides.length - 1]) >= FAR_LINES * target.caches.line &&
    estimateOf(columns) >= 4 * width &&
    exampleOf(a.count) <= 2 * exampleOf(peelView(a).source.count);
  return make(
    { kind: "gemm", batchRank, depthRank, tileRows },
    [isScattered ? denseCopy(a) : a, panels],
    widerDType(a, b),
    shape,
  );
}
