import { attr } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { indexTypes, isBig, isFloat, isHalf, MAX_ELEMENTS } from "../../core/dtypes.ts";
import { blank, fromNumbers, intsOf, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, mergeDims, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { Splits } from "./splits.ts";
import { splitsFromLengths, splitsTensor } from "./splits.ts";

/** The arithmetic of one dtype: how many steps a row has, and one step. */
interface Stepper<T> {
  count(start: T, limit: T, delta: T): number;
  step(value: T, delta: T): T;
}

const INTEGERS: Stepper<bigint> = {
  count: (start, limit, delta) => Number((limit - start + delta + (delta > 0n ? -1n : 1n)) / delta),
  step: (value, delta) => value + delta,
};

/** As in TensorFlow, each value is the one before it plus the step, with the rounding of each sum. */
function floats(dtype: DType): Stepper<number> {
  const round = dtype === "float64" ? Number : Math.fround;
  return {
    count: (start, limit, delta) => Math.ceil(round(round(limit - start) / delta)),
    step: (value, delta) => round(value + delta),
  };
}

/** Each of the starts, limits and deltas has one element for each row, or one for all. */
function ranges<T>(
  dtype: DType,
  bounds: readonly T[][],
  rowCount: number,
  { count, step }: Stepper<T>,
): { splits: Splits; values: HostTensor } {
  const rows = indicesUpTo(rowCount).map((row) => bounds.map((list) => list[row] ?? list[0]));
  const lengths = rows.map(([start, limit, delta], row) => {
    if (Number(delta) === 0) throw invalidArgument(`the delta of row ${row} is 0.`);
    return Math.max(0, count(start, limit, delta));
  });
  const splits = splitsFromLengths(lengths);
  if (!(splits[rowCount] <= MAX_ELEMENTS)) {
    throw invalidArgument(`the ranges have ${splits[rowCount]} values, but the limit is ${MAX_ELEMENTS}.`);
  }
  const values = blank(dtype, [splits[rowCount]]);
  const slots = values.storage as unknown[];
  const toSlot = isBig(dtype) ? (value: T): T => value : Number;
  for (const [row, [start, , delta]] of rows.entries()) {
    for (let i = 0, value = start; i < lengths[row]; i++, value = step(value, delta))
      slots[splits[row] + i] = toSlot(value);
  }
  return { splits, values };
}

export const RaggedRange = defineOp("RaggedRange", {
  inputs: { starts: "T", limits: "T", deltas: "T" },
  outputs: { rt_nested_splits: "Tsplits", rt_dense_values: "T" },
  attrs: {
    T: attr.type([...indexTypes, "bfloat16", "float32", "float64"], "int32"),
    Tsplits: attr.type(indexTypes, "int64"),
  },
  shape(inputs) {
    const lengths = Object.entries(inputs)
      .filter(([, { shape }]) => shape?.length !== 0)
      .map(([name, { shape }]) => withRank(shape, 1, name)[0]);
    const rows = lengths.reduce((a, b) => mergeDims(a, b, "the lengths of starts, limits and deltas"), lengths[0] ?? 1);
    return { rt_nested_splits: [rows === UNKNOWN ? UNKNOWN : rows + 1], rt_dense_values: [UNKNOWN] };
  },
  kernel({ starts, limits, deltas }, { T, Tsplits }, { shapes }) {
    const [bounds, rowCount] = [[starts, limits, deltas], shapes.rt_nested_splits[0] - 1];
    const held = isHalf(T) ? "float32" : T;
    const { splits, values } = isFloat(T)
      ? ranges(held, bounds.map(intsOf), rowCount, floats(T))
      : ranges(
          held,
          bounds.map(({ storage }) => Array.from(storage as ArrayLike<bigint>, BigInt)),
          rowCount,
          INTEGERS,
        );
    return {
      rt_nested_splits: splitsTensor(Tsplits, splits),
      rt_dense_values: held === T ? values : fromNumbers(T, values.dims, numbersOf(values)),
    };
  },
});
