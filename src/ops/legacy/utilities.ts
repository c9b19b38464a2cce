// Small ops for printing, counting, locking and telling the time.

import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { type Handle, indexTypes } from "../../core/dtypes.ts";
import { fromHandle, fromNumbers, handleOf } from "../../core/elements.ts";
import { failedPrecondition, invalidArgument, outOfRange } from "../../core/errors.ts";
import { formatShape, mergeDims, mergeShapes } from "../../core/shape.ts";
import { ConcatV2 } from "../array/joins.ts";
import { defineOp } from "../define.ts";
import { firstElements } from "../indexing/debugging.ts";
import { checkHandle } from "../lists/variant.ts";
import { resourceTwins } from "../state/twins.ts";
import { variableOf } from "../state/variables.ts";

export const Timestamp = defineOp("Timestamp", {
  inputs: {},
  outputs: { ts: "float64" },
  attrs: {},
  // As a write, it keeps its place among the effects that it is meant to time.
  effect: "write",
  shape: () => [],
  kernel: () => fromNumbers("float64", [], [Date.now() / 1000]),
  gradient: null,
});

const printCounts = new WeakMap<object, number>();

export const Print = defineOp("Print", {
  inputs: { input: "T", data: "list(U)" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), U: attr.types(), message: attr.string(""), first_n: attr.int(-1), summarize: attr.int(3) },
  effect: "write",
  shape: ({ input }) => input.shape,
  kernel({ input, data }, attrs) {
    const count = printCounts.get(attrs) ?? 0;
    printCounts.set(attrs, count + 1);
    if (attrs.first_n < 0 || count < attrs.first_n)
      console.error(attrs.message + data.map((tensor) => firstElements(tensor, attrs.summarize)).join(""));
    return input;
  },
  gradient: { saves: [], input: (upstream) => upstream },
});

/** It always fails, as it does in a TensorFlow that was built without CUDA. */
export const CheckPinned = defineOp("CheckPinned", {
  inputs: { tensor: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type() },
  shape: ({ tensor }) => tensor.shape,
  kernel() {
    throw failedPrecondition("no tensor lies in pinned memory.");
  },
});

export const ParallelConcat = defineOp("ParallelConcat", {
  inputs: { values: "N * T" },
  outputs: { output: "T" },
  attrs: { N: attr.int(undefined, { minimum: 1 }), T: attr.type(), shape: attr.shape() },
  shape({ values }, { N, shape }) {
    mergeDims(shape?.[0] ?? 0, N, "the first size of shape and the number of values");
    for (const value of values) mergeShapes(value.shape, [1, ...(shape ?? []).slice(1)], "a value and a row of shape");
    return shape;
  },
  expand: ({ values }) => (values.length === 1 ? values[0] : ConcatV2({ values, axis: 0 })),
});

const counting = {
  outputs: { output: "T" },
  attrs: { limit: attr.int(), T: attr.type(indexTypes) },
  effect: "write",
  gradient: null,
} as const;

export const ResourceCountUpTo = defineOp("ResourceCountUpTo", {
  ...counting,
  inputs: { resource: "resource" },
  shape: () => [],
  kernel({ resource }, { limit, T }) {
    const count = variableOf(resource).read();
    if (count.dtype !== T || count.rank !== 0)
      throw invalidArgument(`the variable must be a scalar of ${T}, but is ${count.dtype} ${formatShape(count.dims)}.`);
    const value = BigInt(count.item() as number | bigint);
    if (value >= limit) throw outOfRange(`the count has reached its limit of ${limit}.`);
    variableOf(resource).write(fromValues(T === "int64" ? value + 1n : Number(value) + 1, T));
    return count;
  },
});

export const CountUpTo = defineOp("CountUpTo", { ...counting, inputs: { ref: "ref(T)" }, shape: () => [] });
resourceTwins.set(CountUpTo.op.name, ResourceCountUpTo.op);

/** A run's effects happen in order, one at a time, so a lock has only to be such an effect. */
class Mutex implements Handle {
  readonly content = undefined;
}

export const MutexV2 = defineOp("MutexV2", {
  inputs: {},
  outputs: { resource: "resource" },
  attrs: { container: attr.string(""), shared_name: attr.string("") },
  effect: "own",
  resource: "named",
  shape: () => [],
  kernel: () => fromHandle("resource", new Mutex()),
  gradient: null,
});

export const MutexLock = defineOp("MutexLock", {
  inputs: { mutex: "resource" },
  outputs: { mutex_lock: "variant" },
  attrs: {},
  effect: "write",
  shape: () => [],
  kernel: ({ mutex }) => fromHandle("variant", checkHandle(handleOf(mutex), Mutex, "a mutex")),
  gradient: null,
});

export const ConsumeMutexLock = defineOp("ConsumeMutexLock", {
  inputs: { mutex_lock: "variant" },
  outputs: {},
  attrs: {},
  effect: "write",
  shape() {},
  kernel: ({ mutex_lock }) => void checkHandle(handleOf(mutex_lock), Mutex, "a lock"),
});
