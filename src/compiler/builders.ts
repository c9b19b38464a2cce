// What lowerings build beyond `Value`'s own methods.

import { type DType, isBig, isFloat } from "../core/dtypes.ts";
import { internal, invalidArgument } from "../core/errors.ts";
import { broadcastShapes, type Dims, formatShape, shapesCompatible, sizeOf } from "../core/shape.ts";
import { ceilDiv, equals, exampleOf, minus, plus, type Size, times } from "../core/size.ts";
import type { HostTensor } from "../core/tensor.ts";
import type { ReduceOp } from "./primitives.ts";
import { assemble, broadcastAll, identityOf, make, type Operand, select, sliceOf, Value, zeros } from "./value.ts";
import { contiguous } from "./view.ts";

/** int32 values of `shape`: each element's index along `axis`, or its flat position when no axis is given. */
export function iota(shape: Dims, axis?: number): Value {
  if (axis === undefined) return make({ kind: "iota" }, [], "int32", shape);
  return iota(shape.map((size, i) => (i === axis ? size : 1))).broadcastTo(shape);
}

export function concat(values: readonly Value[], axis: number): Value {
  const shape = values[0].dims.with(
    axis,
    values.reduce((sum: Size, value) => plus(sum, value.dims[axis]), 0),
  );
  const starts = shape.map((): Size => 0);
  const places = values.map((value) => {
    const place = sliceOf(shape, starts, value.dims);
    starts[axis] = plus(starts[axis], value.dims[axis]);
    return place;
  });
  return assemble(values, places, shape);
}

/** The value in row-major memory of its own, which fusion does not see through. */
export const denseCopy = (x: Value): Value =>
  make({ kind: "assemble", places: [contiguous(x.dims)] }, [x], x.dtype, x.dims);

/** `paddings` has the amounts before and after each axis. The fill is zero, or the empty string, by default. */
export function pad(x: Value, paddings: readonly (readonly [Size, Size])[], fill?: Operand): Value {
  const shape = x.dims.map((size, axis) => plus(plus(paddings[axis][0], size), paddings[axis][1]));
  const starts = shape.map((): Size => 0);
  const sizes = [...shape];
  // The border is two slabs for each axis, each within the interior of the axes before it.
  const slabs = paddings.flatMap(([before, after], axis) => {
    const ends = [
      sliceOf(shape, starts, sizes.with(axis, before)),
      sliceOf(shape, starts.with(axis, plus(before, x.dims[axis])), sizes.with(axis, after)),
    ];
    [starts[axis], sizes[axis]] = [before, x.dims[axis]];
    return ends;
  });
  const filler = fill === undefined ? zeros(x.dtype, []) : x.like(fill);
  return assemble([x, ...slabs.map(() => filler)], [sliceOf(shape, starts, x.dims), ...slabs], shape);
}

/**
 * Sums products over the depth axes: `a` is `[...batch, ...rows, ...depth]`, `b` is `[...batch, ...depth, columns]`,
 * and the result is `[...batch, ...rows, columns]`. The operands may be any views, and are not copied to make them dense.
 */
export function contract(a: Value, b: Value, batchRank: number, depthRank: number): Value {
  const shared = [...a.dims.slice(0, batchRank), ...a.dims.slice(a.rank - depthRank)];
  if (!shapesCompatible(shared, b.dims.slice(0, -1))) {
    throw internal(`A lowering contracts ${formatShape(a.dims)} with ${formatShape(b.dims)}.`);
  }
  const shape = [...a.dims.slice(0, a.rank - depthRank), b.dims[b.rank - 1]];
  if (equals(a.count, 0) || equals(b.count, 0)) return zeros(a.dtype, shape);
  // Sizes that are equal only under a guard become the same expression.
  const right = a.like(b).broadcastTo([...shared, b.dims[b.rank - 1]]);
  // Not `make`: the scores of attention may be more than any tensor holds, since they are never stored.
  return new Value({ kind: "contract", batchRank, depthRank }, [a, right], a.dtype, shape);
}

/** The matrix product over the last two axes. The axes before them broadcast. */
export function matmul(a: Value, b: Value): Value {
  const batch = broadcastShapes(a.dims.slice(0, -2), b.dims.slice(0, -2));
  const left = a.broadcastTo([...batch, ...a.dims.slice(-2)]);
  // With one matrix on the right, the batch is just more rows.
  if (sizeOf(b.dims.slice(0, -2)) === 1) return contract(left, b.reshape(b.dims.slice(-2)), 0, 1);
  return contract(left, b.broadcastTo([...batch, ...b.dims.slice(-2)]), batch.length, 1);
}

/** Adds to an error where it came from. */
type Attribution = (error: unknown) => unknown;

let attribution: Attribution = (error) => error;

/** Runs a lowering. Its checks name their op and node when they fail, even from inside a segment of many ops. */
export function loweringOf<T>(attribute: Attribution, body: () => T): T {
  const outer = attribution;
  attribution = (error) => outer(attribute(error));
  try {
    return body();
  } finally {
    attribution = outer;
  }
}

/**
 * `value`, unless some element of `bad` is true. Then the run fails with the error made for the first such.
 * In `fail`, `exampleOf` gives the value that a symbolic size had in that run.
 */
export function checked(
  value: Value,
  bad: Value,
  badIndices: Value,
  fail: (badIndices: HostTensor, position: number) => Error,
): Value {
  if (equals(bad.count, 0)) return value;
  const attribute = attribution;
  const named: typeof fail = (...args) => attribute(fail(...args)) as Error;
  return make({ kind: "checked", fail: named }, [value, ...broadcastAll([bad, badIndices])], value.dtype, value.dims);
}

const [INT32_MIN, INT32_MAX] = [-(2 ** 31), 2 ** 31 - 1];

/** Integer indices as int32. One that does not fit becomes the nearest that does, and so stays out of range. */
export function narrowIndices(indices: Value): Value {
  if (indices.dtype === "uint32") {
    const signed = indices.bitcast("int32");
    return select(signed.lt(0), INT32_MAX, signed);
  }
  if (!isBig(indices.dtype)) return indices.cast("int32");
  // In words, so that a GPU can do it too.
  const words = indices.bitcast("int32");
  const [low, high] = [words.pick(indices.rank, 0), words.pick(indices.rank, 1)];
  if (indices.dtype === "uint64") return select(high.eq(0).and(low.ge(0)), low, INT32_MAX);
  return select(high.eq(low.combine("shr", 31)), low, select(high.lt(0), low.like(INT32_MIN), INT32_MAX));
}

/** Integer indices as int32. One outside `[0, limit)` fails the run with INVALID_ARGUMENT. */
export function checkedIndices(indices: Value, limit: Size, name: string): Value {
  const narrow = narrowIndices(indices);
  return checked(narrow, narrow.lt(0).or(narrow.ge(limit)), indices, (badIndices, position) =>
    invalidArgument(
      `${name} has ${badIndices.elementAt(position)} at flat position ${position}, which is not in [0, ${exampleOf(limit)}).`,
    ),
  );
}

/**
 * Takes int32 `indices` along `axis`. The first `batchRank` axes of both go together. Indices are clamped into
 * range, so pass them through `checkedIndices` where a stray one is an error.
 */
export function gather(source: Value, indices: Value, axis = 0, batchRank = 0): Value {
  const [before, rows, after] = [source.dims.slice(0, axis), source.dims[axis], source.dims.slice(axis + 1)];
  const shape = [...before, ...indices.dims.slice(batchRank), ...after];
  if (equals(sizeOf(shape), 0)) return zeros(source.dtype, shape);
  // With no rows every index is bad. A row of padding keeps the check on them alive.
  if (equals(rows, 0)) return gather(zeros(source.dtype, source.dims.with(axis, 1)), indices, axis, batchRank);
  const [batch, outer, count] = [
    sizeOf(before.slice(0, batchRank)),
    sizeOf(before),
    sizeOf(indices.dims.slice(batchRank)),
  ];
  const safe = indices
    .max(0)
    .min(minus(rows, 1))
    .reshape([batch, 1, count])
    .broadcastTo([batch, sizeOf(before.slice(batchRank)), count]);
  const sources = [source.reshape([outer, rows, sizeOf(after)]), safe.reshape([outer, count])];
  return make({ kind: "gather" }, sources, source.dtype, [outer, count, sizeOf(after)]).reshape(shape);
}

/**
 * `base` with `updates` combined into the rows of its first axis at int32 `indices`, one after another, so the
 * result does not depend on threads. An index out of range is skipped.
 */
export function scatter(op: ReduceOp | "replace", base: Value, indices: Value, updates: Value): Value {
  if (equals(indices.count, 0)) return base;
  const inner = sizeOf(base.dims.slice(1));
  // With no rows every index is skipped, and with none to return the result is empty either way.
  if (equals(base.count, 0)) return base;
  const sources = [
    base.reshape([base.dims[0], inner]),
    indices.reshape([indices.count]),
    base.like(updates).reshape([indices.count, inner]),
  ];
  return make({ kind: "scatter", op }, sources, base.dtype, sources[0].dims).reshape(base.dims);
}

/** The int32 position of the first largest or smallest element among the given axes, taken as one flat axis. */
export function argReduce(op: "min" | "max", x: Value, axes: readonly number[]): Value {
  const reduced = x.dims.map((size, axis) => (axes.includes(axis) ? size : 1));
  // NaN never wins, and when nothing else is there the answer is 0.
  const clean = isFloat(x.dtype) ? select(x.eq(x), x, identityOf(op, x.dtype)) : x;
  const matches = x.eq(clean.reduce(op, axes, true));
  const first = select(matches, iota(reduced), sizeOf(reduced)).reduce("min", axes);
  return select(first.lt(sizeOf(reduced)), first, 0);
}

/** `count` random words as int32: Philox 4x32-10 from `key` (2 words), counting up from `counter` (4 words). */
export function philox(key: Value, counter: Value, count: Size): Value {
  const blocks = ceilDiv(count, 4);
  const words = make({ kind: "philox" }, [key.reshape([2]), counter.reshape([4])], "int32", [blocks, 4]);
  return words.reshape([times(4, blocks)]).sliceAxis(0, 0, count);
}

/** Any elementwise work in plain JavaScript, over operands that are broadcast first. It is never vectorised. */
export function mapTensors(
  operands: readonly Value[],
  dtype: DType,
  apply: (sources: readonly HostTensor[]) => HostTensor,
): Value {
  const sources = broadcastAll(operands);
  return make({ kind: "script", apply }, sources, dtype, sources[0].dims);
}
