// Sees through the casts that widen a product's factors, so that kernels can read what was cast.

import { type DType, dtypes, integerRange, isInteger } from "../../core/dtypes.ts";
import { numbersOf, scalarOf } from "../../core/elements.ts";
import { indicesUpTo } from "../../core/shape.ts";
import { exactQuotient } from "../../core/size.ts";
import type { MapOp } from "../primitives.ts";
import { assemble, peelView, scalar, sliceOf, uniformConstant, type Value } from "../value.ts";
import { isContiguous, viewsEqual } from "../view.ts";

/** The operands of an elementwise op, under the same view as the value. */
function operandsOf(value: Value, op: MapOp): Value[] | undefined {
  const { source, view } = peelView(value);
  if (source.primitive.kind !== "map" || source.primitive.op !== op) return undefined;
  return source.sources.map((operand) => operand.view(view));
}

/** The 8-bit or 16-bit value that this one is an exact cast of. */
export function uncast(value: Value): Value | undefined {
  const [from] = operandsOf(value, "cast") ?? [];
  if (!from || dtypes[from.dtype].bytes > 2 || dtypes[value.dtype].bytes !== 4) return undefined;
  return isInteger(from.dtype) || (value.dtype === "float32" && from.dtype !== "bool") ? from : undefined;
}

/** An op whose `operand` is the same all along the depth, and has the shape `[...batch, columns]`. */
interface ColumnOp {
  readonly op: "mul" | "div" | "sub";
  readonly inner: Value;
  readonly operand: Value;
}

/** B as another matrix with a scale or a zero point for each column, which can wait until after the sum. */
export function columnOpOf(b: Value, batchRank: number): ColumnOp | undefined {
  const depthAxes = indicesUpTo(b.rank).slice(batchRank, -1);
  const isByColumn = (value: Value): boolean =>
    depthAxes.every((axis) => value.dims[axis] === 1 || peelView(value).view.strides[axis] === 0);
  for (const op of ["mul", "div", "sub"] as const) {
    const operands = op !== "div" || b.dtype === "float32" ? operandsOf(b, op) : undefined;
    const [inner, other] =
      (op === "mul" && operands && !isByColumn(operands[1]) ? operands.toReversed() : operands) ?? [];
    if (other && isByColumn(other))
      return { op, inner, operand: depthAxes.reduce((rest) => rest.pick(batchRank, 0), other) };
  }
  return undefined;
}

/** A matrix that was computed as `[blocks, rows of a block, columns]`, in that shape. Each block may have its own scales. */
export function blocksOf(matrix: Value): Value | undefined {
  const { source, view } = peelView(matrix);
  const isReshaped = source.rank === 3 && source.count === matrix.count && isContiguous(view);
  return isReshaped && matrix.rank === 2 && source.dims[2] === matrix.dims[1] ? source : undefined;
}

/** The source of an int8 value that was shifted by half its width. */
function unshifted(value: Value | undefined, op: "shl" | "shr"): Value | undefined {
  const [shifted, count] = (value && operandsOf(value, op)) ?? [];
  const amount = count && uniformConstant(count);
  return amount?.dtype === "int8" && scalarOf(amount) === 4 ? shifted : undefined;
}

/** The bytes that int8 weights were unpacked from, if the low half of each gives an even column and the high half the next. */
export function packedInt4(weights: Value): Value | undefined {
  const { source, view } = peelView(weights);
  const { primitive, sources, dims } = source;
  const pairs = exactQuotient(weights.dims[weights.rank - 1], 2);
  if (primitive.kind !== "assemble" || sources.length !== 2 || dims.at(-1) !== 2 || !pairs) return undefined;
  const isInterleaved = primitive.places.every((place, half) =>
    viewsEqual(place, sliceOf(dims, dims.map(() => 0).with(-1, half), dims.with(-1, 1))),
  );
  const [low, high] = [unshifted(unshifted(sources[0], "shr"), "shl"), unshifted(sources[1], "shr")];
  if (!isInterleaved || !isContiguous(view) || weights.count !== source.count || !low || !high) return undefined;
  const [first, second] = [low, high].map(peelView);
  const areSame = first.source === second.source && viewsEqual(first.view, second.view);
  return areSame ? low.reshape(weights.dims.with(-1, pairs)) : undefined;
}

/** A sum or a difference with a scalar constant, as its other operand and what is added to that. */
function unbiased({ primitive, sources }: Value): { term: Value; bias: number } | undefined {
  const sign = primitive.kind === "map" && { add: 1, sub: -1 }[primitive.op as "add" | "sub"];
  const constant = sign && uniformConstant(sources[1]);
  return constant ? { term: sources[0], bias: sign * scalarOf(constant) } : undefined;
}

/** Factors are a few steps from their casts. A longer search could take exponential time. */
const MAX_STEPS = 8;

/** Bounds on the elements of an int32 value. */
export function rangeOf(value: Value, steps = MAX_STEPS): readonly [number, number] {
  const { primitive, sources } = value;
  const [narrow, sum] = [uncast(value), unbiased(value)];
  if (narrow) return integerRange(narrow.dtype).map(Number) as [number, number];
  let [low, high] = [Infinity, -Infinity];
  if (primitive.kind === "constant") {
    for (const element of numbersOf(primitive.tensor)) [low, high] = [Math.min(low, element), Math.max(high, element)];
    return [low, high];
  }
  if (steps === 0 || !(sum || primitive.kind === "view" || primitive.kind === "assemble")) return [-Infinity, Infinity];
  for (const part of sum ? [sum.term] : sources) {
    const range = rangeOf(part, steps - 1);
    [low, high] = [Math.min(low, range[0]), Math.max(high, range[1])];
  }
  return [low + (sum?.bias ?? 0), high + (sum?.bias ?? 0)];
}

/**
 * `value + bias` wrapped to a narrower dtype, for a value whose range is known. The cast goes beneath views and padding,
 * so that nothing wide is stored, and it then fuses with the kernel that makes the value.
 */
export function narrowed(value: Value, bias: number, dtype: DType, shared: Map<string, Value>): Value {
  const { primitive, sources } = value;
  const again = (source: Value, more = 0): Value => narrowed(source, bias + more, dtype, shared);
  const wrap = (whole: number): bigint =>
    BigInt[dtypes[dtype].kind === "signed" ? "asIntN" : "asUintN"](8 * dtypes[dtype].bytes, BigInt(whole));
  const [constant, sum] = [uniformConstant(value), unbiased(value)];
  if (constant) return scalar(wrap(scalarOf(constant) + bias), dtype).broadcastTo(value.dims);
  if (sum) return again(sum.term, sum.bias);
  if (primitive.kind === "view") return again(sources[0]).view(primitive.view);
  if (primitive.kind === "assemble")
    return assemble(
      sources.map((piece) => again(piece)),
      primitive.places,
      value.dims,
    );
  const from = uncast(value) ?? value;
  const key = `${from.id} as ${dtype} + ${wrap(bias)}`;
  if (!shared.has(key)) shared.set(key, wrap(bias) === 0n ? from.cast(dtype) : from.cast(dtype).add(wrap(bias)));
  return shared.get(key) as Value;
}
