// Loops over the first axis of some tensors.

import type { TensorNest } from "../../autodiff/nests.ts";
import { fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { leavesOf, packLeaves } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { mergeDims, UNKNOWN } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { replay } from "../../graph/replay.ts";
import { Slice } from "../../ops/array/slices.ts";
import { add, reshape, shapeOf, sub } from "../../ops/compose.ts";
import { Less } from "../../ops/math/comparison.ts";
import { Maximum } from "../../ops/math/selection.ts";
import { whileLoop } from "./loops.ts";
import {
  type AsTensors,
  checkAlike,
  checkCallback,
  type FlowValue,
  isTracing,
  type NextValue,
  toTensors,
  traceCallback,
} from "./structure.ts";
import { TensorArray } from "./tensor-array.ts";

export interface ScanOptions<A = unknown> {
  /** The accumulator before the first row. Without it, the first row is the first result. */
  readonly initializer?: A;
  /** Goes from the last row to the first. Each result stays at the index of its row. */
  readonly reverse?: boolean;
}

function denseLeaves(nest: unknown, what: string): Tensor[] {
  const leaves = leavesOf(nest);
  if (!leaves.every((leaf) => leaf instanceof Tensor)) throw invalidArgument(`${what} must consist of dense tensors.`);
  return leaves;
}

const rowCountOf = (tensor: Tensor): Tensor => reshape(Slice({ input: shapeOf(tensor), begin: [0], size: [1] }), []);

/** Nested tensors that have the same first size, read a row at a time. */
class Rows {
  readonly count: Tensor;
  /** The number of rows, or -1 if it is unknown while tracing. */
  readonly knownCount: number;
  readonly arrays: readonly TensorArray[];
  readonly structure: unknown;

  constructor(elems: unknown, caller: string) {
    const tensors = denseLeaves(elems, `${caller}: elems`).map((tensor) => tensor.operand());
    if (tensors.length === 0 || tensors.some(({ partialShape }) => partialShape?.length === 0))
      throw invalidArgument(`${caller}: elems must have at least one tensor, and no scalar.`);
    const sizes = tensors.map(({ partialShape }) => partialShape?.[0] ?? UNKNOWN);
    this.knownCount = sizes.reduce((a, b) => mergeDims(a, b, `${caller}: the first sizes of elems`));
    // Uses the largest size, so that reading a tensor with too few rows fails.
    this.count = sizes.includes(UNKNOWN)
      ? tensors.map(rowCountOf).reduce((x, y) => Maximum({ x, y }))
      : fromValues(this.knownCount, "int32");
    this.arrays = tensors.map((tensor) => new TensorArray(tensor.dtype).unstack(tensor));
    this.structure = elems;
  }

  read(index: Tensor | number): Tensor[] {
    return this.arrays.map((array) => array.read(index as Tensor<"int32">));
  }

  at(index: Tensor | number): unknown {
    return packLeaves(this.structure, this.read(index));
  }

  /** For each tensor of `like`, a `TensorArray` with one element per row. */
  arraysFor(like: readonly Tensor[]): TensorArray[] {
    const size = this.count as Tensor<"int32">;
    return like.map(({ dtype, partialShape }) => new TensorArray(dtype, { size, elementShape: partialShape }));
  }

  /** Runs `step` for each row from `first` on, and gives the final state. */
  loop<S extends FlowValue>(first: number, initial: S, step: (index: Tensor, state: S) => S): S {
    const variables: FlowValue[] = [fromValues(first, "int32"), initial];
    const test = (index: Tensor) => Less({ x: index, y: this.count });
    const body = (index: Tensor, state: S) => [add(index, 1), step(index, state)];
    return (whileLoop as (...args: unknown[]) => unknown[])(test, body, variables)[1] as S;
  }
}

const writeAll = (arrays: readonly TensorArray[], index: Tensor | number, values: readonly Tensor[]): TensorArray[] =>
  arrays.map((array, i) => array.write(index as Tensor<"int32">, values[i]));

const stackAll = (like: unknown, arrays: readonly TensorArray[]): unknown =>
  packLeaves(
    like,
    arrays.map((array) => array.stack()),
  );

/**
 * Calls `fn` on each row of `elems`, and stacks the results. Both may be nested, and the results may have any dtypes,
 * but their shapes must be the same for every row. An op on the whole tensor is faster, where there is one.
 */
export function mapFn<const E extends TensorNest, const R extends FlowValue>(
  fn: (row: AsTensors<E>) => R,
  elems: E,
): AsTensors<R> {
  checkCallback(fn, "mapFn: fn");
  const rows = new Rows(elems, "mapFn");
  const call = (row: unknown): unknown => toTensors(fn(row as AsTensors<E>), "mapFn");
  const leavesIn = (result: unknown): Tensor[] => denseLeaves(result, "mapFn: the result");

  if (isTracing() || rows.knownCount === 0) {
    // `fn` is traced before the loop, which needs the dtypes of its results.
    const parameters = rows.arrays.map(({ dtype, elementShape }) => ({ dtype, shape: elementShape }));
    const { fn: graph, result } = traceCallback("map", parameters, (row) => call(packLeaves(elems, row)));
    const arrays = rows.loop(0, rows.arraysFor(leavesIn(result)), (index, sofar) =>
      writeAll(sofar, index, replay(graph, [...rows.read(index), ...graph.captured])),
    );
    return stackAll(result, arrays) as AsTensors<R>;
  }

  const first = call(rows.at(0));
  let arrays = rows.arraysFor(leavesIn(first));
  for (let index = 0; index < rows.knownCount; index++) {
    const result = index === 0 ? first : call(rows.at(index));
    checkAlike(first, result, (a, b) => `mapFn: fn returns ${a} for row 0, but ${b} for row ${index}.`);
    arrays = writeAll(arrays, index, leavesIn(result));
  }
  return stackAll(first, arrays) as AsTensors<R>;
}

/**
 * Folds `fn` over the rows of `elems`, and stacks the accumulator's value after each row. The accumulator may be
 * nested, and must keep its shapes.
 */
export function scan<
  const E extends TensorNest,
  const A extends FlowValue = E,
  const Next extends NextValue<A> = NextValue<A>,
>(
  fn: (accumulator: AsTensors<NoInfer<A>>, row: AsTensors<E>) => Next,
  elems: E,
  options: ScanOptions<A> = {},
): AsTensors<A> {
  checkOptions("scan", options, ["initializer", "reverse"]);
  checkCallback(fn, "scan: fn");
  const { initializer, reverse = false } = options;
  const rows = new Rows(elems, "scan");
  const positionOf = (iteration: Tensor): Tensor => (reverse ? sub(sub(rows.count, 1), iteration) : iteration);
  const start = positionOf(fromValues(0, "int32"));
  const usesFirstRow = initializer === undefined;
  const initial = usesFirstRow ? rows.at(start) : toTensors(initializer, "scan");
  const values = denseLeaves(initial, "scan: the initializer");
  const blank = rows.arraysFor(values);

  const state = { values, arrays: usesFirstRow ? writeAll(blank, start, values) : blank };
  const { arrays } = rows.loop(Number(usesFirstRow), state, (iteration, sofar) => {
    const [position, accumulator] = [positionOf(iteration), packLeaves(initial, sofar.values)];
    const next = toTensors(fn(accumulator as AsTensors<A>, rows.at(position) as AsTensors<E>), "scan", initial);
    checkAlike(initial, next, (a, b) => `scan: the accumulator is ${a}, but fn returns ${b}.`);
    const results = leavesOf(next) as Tensor[];
    return { values: results, arrays: writeAll(sofar.arrays, position, results) };
  });
  return stackAll(initial, arrays) as AsTensors<A>;
}
