// Products whose factors were cast from 4, 8 or 16 bits. Integers multiply by the processor's dot product. With few rows,
// where the time goes to reading B, GEMM reads it narrow and widens it in registers.

import { dtypes } from "../../core/dtypes.ts";
import { indicesUpTo, roundUp, sizeOf } from "../../core/shape.ts";
import { ceilDiv, exampleOf, isSymbolic, roughlyAtMost, times } from "../../core/size.ts";
import { denseCopy, pad } from "../builders.ts";
import type { BinaryOp } from "../primitives.ts";
import { make, peelView, type Value } from "../value.ts";
import { axesOf, collapse } from "../view.ts";
import { chooseTile, FEW_ROWS, packOnce, panelsInPlace, type Setting, scheduleContraction } from "./contractions.ts";
import { blocksOf, columnOpOf, narrowed, packedInt4, rangeOf, uncast } from "./narrow-factors.ts";
import { stagedReduce } from "./reductions.ts";

const DOT_DTYPES = { u8: "uint8", i8: "int8", i16: "int16" } as const;
const MIN_BLOCK = 16;

interface Product {
  readonly a: Value;
  readonly b: Value;
  readonly batchRank: number;
  readonly depthRank: number;
}

const rowsOf = ({ a, batchRank, depthRank }: Product) => sizeOf(a.dims.slice(batchRank, a.rank - depthRank));
/** Dot products are used only where the depth is a plain number. */
const depthOf = ({ b, batchRank }: Product) => sizeOf(b.dims.slice(batchRank, -1)) as number;
const shapeOf = ({ a, b, depthRank }: Product) => [...a.dims.slice(0, a.rank - depthRank), b.dims[b.rank - 1]];

/**
 * A with its depth in groups of consecutive elements, each group standing as its first. A run that does not divide into
 * groups reaches on into whatever follows it, so B must have zeros there.
 */
function inGroups(a: Value, depthRank: number, group: number): { groups: Value; depthRank: number; run: number } {
  const { source, view } = peelView(a);
  const depth = collapse(axesOf(view, a.rank - depthRank));
  if (depth.strides.at(-1) !== 1 || source.primitive.kind === "view") return inGroups(denseCopy(a), depthRank, group);
  const run = depth.shape.at(-1) as number;
  const excess = roundUp(run, group) - run;
  const memory = excess === 0 ? source : pad(source.reshape([source.count]), [[0, excess]]);
  const outer = axesOf(view, 0, a.rank - depthRank);
  const groups = memory.view({
    shape: [...outer.shape, ...depth.shape.with(-1, (run + excess) / group)],
    strides: [...outer.strides, ...depth.strides.with(-1, group)],
    offset: view.offset,
  });
  return { groups, depthRank: depth.shape.length, run };
}

/** `[...batch, depth, columns]` of 8 or 16 bits as int32, each of which holds consecutive steps of depth. */
function inWords(b: Value): Value {
  const [axis, { bytes }] = [b.rank - 2, dtypes[b.dtype]];
  const groups = b.reshape(b.dims.toSpliced(axis, 1, ((b.dims[axis] as number) * bytes) / 4, 4 / bytes));
  if (peelView(b).view.strides[axis] === 1)
    return groups
      .moveAxis(axis + 2, axis)
      .bitcast("int32")
      .moveAxis(axis, axis + 1);
  // Shifting whole rows together is much quicker than moving single bytes.
  return indicesUpTo(4 / bytes)
    .map((i) =>
      groups
        .pick(axis + 1, i)
        .cast(bytes === 1 ? "uint8" : "uint16")
        .cast("int32")
        .combine("shl", 8 * bytes * i),
    )
    .reduce((word, part) => word.or(part));
}

/** `sums` of the shape `[...batch, ...rows, columns]`, combined with a value for each column of each batch entry. */
const byColumn = (op: BinaryOp, sums: Value, operand: Value): Value =>
  sums.combine(op, operand.reshape(operand.dims.toSpliced(-1, 0, ...new Array(sums.rank - operand.rank).fill(1))));

/** The sum over the depth for each row of A, with an axis for the columns. */
function rowSums(a: Value, depthRank: number): Value {
  const sums = stagedReduce("add", a, a.rank - depthRank);
  return sums.expandDims(sums.rank);
}

/** What to take from an int32 value to bring it between `low` and `low + 255`, if that can be done. */
function offsetInto(value: Value, low: number): number | undefined {
  const [least, greatest] = rangeOf(value);
  if (greatest - least > 255) return undefined;
  return least < low ? least - low : Math.max(0, greatest - low - 255);
}

/** GEMM on factors of the dot product's own dtypes. */
function tiledDots(product: Product, setting: Setting): Value {
  const { a, b, batchRank, depthRank } = product;
  const [batch, columns, group] = [b.dims.slice(0, batchRank), b.dims[b.rank - 1], 4 / dtypes[a.dtype].bytes];
  const { groups, run, ...ranks } = inGroups(a, depthRank, group);
  const runs = b.reshape([...batch, depthOf(product) / run, run, columns]);
  const padded = pad(
    runs,
    runs.dims.map((_, axis) => [0, axis === batchRank + 1 ? roundUp(run, group) - run : 0]),
  );
  const words = inWords(padded.reshape([...batch, sizeOf(padded.dims.slice(batchRank, -1)), columns]));
  const { tileRows, width } = chooseTile(rowsOf(product), columns, setting);
  return make(
    { kind: "gemm", batchRank, ...ranks, tileRows, packing: "dot" },
    [groups, packOnce(words, batchRank, width, setting)],
    "int32",
    shapeOf(product),
  );
}

/** One row of bytes times a matrix whose columns are dense, as a sum along each column. */
function dotsInLoop(product: Product): Value {
  const { a, b, batchRank } = product;
  const [batch, depth] = [b.dims.slice(0, batchRank), depthOf(product)];
  const row = a.reshape([...batch, 1, depth / 4, 4]).bitcast("int32");
  const columns = inWords(b.reshape([...batch, depth, b.dims[b.rank - 1]])).moveAxis(batchRank, batchRank + 1);
  return stagedReduce("add", row.combine("dot", columns), batchRank + 1).reshape(shapeOf(product));
}

/** The product of int32 factors that each span at most 256 values, as quantised ones do once their zero point is taken off. */
function dotProduct(product: Product, setting: Setting): Value | undefined {
  const { a, b, batchRank, depthRank } = product;
  const aDType = DOT_DTYPES[setting.dotType];
  const [aOffset, bOffset] = [offsetInto(a, aDType === "uint8" ? 0 : -128), offsetInto(b, -128)];
  if (aOffset === undefined || bOffset === undefined) return undefined;
  const left = narrowed(a, -aOffset, aDType, setting.packed);
  const right = narrowed(b, -bOffset, aDType === "int16" ? "int16" : "int8", setting.packed);

  // Packing B would take longer than one row's arithmetic, so then B is read as it lies, or not by dot products at all.
  const isPacked = setting.packsOnce || rowsOf(product) !== 1;
  const stored = uncast(b);
  const hasWords =
    stored?.dtype === right.dtype && depthOf(product) % 4 === 0 && peelView(stored).view.strides.at(-2) === 1;
  if (!isPacked && !(hasWords && aDType !== "int16")) return undefined;
  let sums = (isPacked ? tiledDots : dotsInLoop)({ ...product, a: left, b: right }, setting);

  // The sum of (a + aOffset)(b + bOffset). Integers wrap alike in any order, so this is exact.
  if (aOffset !== 0) {
    const columnSums = stagedReduce("add", right.moveAxis(b.rank - 1, batchRank).cast("int32"), batchRank + 1);
    // Stored, so that the epilogue does not compute it again for each row.
    sums = byColumn("add", sums, denseCopy(columnSums.add(Math.imul(bOffset, depthOf(product))).mul(aOffset | 0)));
  }
  return bOffset === 0 ? sums : sums.add(rowSums(left.cast("int32"), depthRank).mul(bOffset | 0));
}

/** B has two columns in each byte. A vector of bytes gives one of even columns and then one of odd columns. */
function int4Product(product: Product, setting: Setting): Value {
  const { a, b, batchRank, depthRank } = product;
  const [outer, columns, { lanes }] = [a.dims.slice(0, a.rank - depthRank), times(2, b.dims[b.rank - 1]), setting];
  const { tileRows, width } = chooseTile(rowsOf(product), columns, setting, 2);
  const panels =
    (!setting.packsOnce && panelsInPlace(b, batchRank, width / 2)) || packOnce(b, batchRank, width / 2, setting);
  const padded = times(ceilDiv(columns, width), width);
  return make({ kind: "gemm", batchRank, depthRank, tileRows, packing: "int4" }, [a, panels], a.dtype, [
    ...outer,
    padded,
  ])
    .reshape([...outer, ceilDiv(padded, 2 * lanes), 2, lanes])
    .moveAxis(outer.length + 1, outer.length + 2)
    .reshape([...outer, padded])
    .sliceAxis(outer.length, 0, columns);
}

/** The product with weights that GEMM widens as it loads them, if B was made from such by a few ops that can wait. */
function wideningProduct(product: Product, setting: Setting, opsLeft = 2): Value | undefined {
  const { a, b, batchRank, depthRank } = product;
  const weights = uncast(b);
  if (weights) {
    if (!roughlyAtMost(rowsOf(product), FEW_ROWS)) return undefined;
    const bytes = packedInt4(weights);
    return bytes
      ? int4Product({ ...product, b: bytes }, setting)
      : scheduleContraction(a, weights, batchRank, depthRank, setting);
  }
  const last = opsLeft > 0 && columnOpOf(b, batchRank);
  if (last) {
    const sums = wideningProduct({ ...product, b: last.inner }, setting, opsLeft - 1);
    if (last.op !== "sub") return sums && byColumn(last.op, sums, last.operand);
    return sums?.sub(byColumn("mul", rowSums(a, depthRank), last.operand));
  }
  const blocks = batchRank === 0 && blocksOf(b);
  // Each block gives a whole result, and those should not outgrow the weights.
  if (!blocks || exampleOf(blocks.dims[1]) < Math.max(MIN_BLOCK, exampleOf(rowsOf(product)))) return undefined;
  const left = a.reshape([...a.dims.slice(0, -1), ...blocks.dims.slice(0, 2)]).moveAxis(a.rank - 1, 0);
  const parts = wideningProduct({ a: left, b: blocks, batchRank: 1, depthRank }, setting, opsLeft);
  return parts && stagedReduce("add", parts.moveAxis(0, a.rank), a.rank);
}

/** The scheduled product, or `undefined` where it gains nothing from narrow factors. */
export function narrowProduct(product: Product, setting: Setting): Value | undefined {
  const { a, b, batchRank } = product;
  if (a.dtype === "float32") return wideningProduct(product, setting);
  if (a.dtype !== "int32") return undefined;
  const depth = sizeOf(b.dims.slice(batchRank, -1));
  const hasTiles = !isSymbolic(depth) && depth > 2 && b.dims[b.rank - 1] !== 1;
  return (hasTiles && dotProduct(product, setting)) || wideningProduct(product, setting);
}
