// Reading and writing some rows of a large variable, at a cost that does not grow with the variable.

import type { CpuExecutable } from "../../backends/executable.ts";
import { extentOf, Linker } from "../../backends/linker.ts";
import type { Machine } from "../../backends/machine.ts";
import { selection } from "../../backends/selection.ts";
import { scatter } from "../../compiler/builders.ts";
import type { ReduceOp } from "../../compiler/primitives.ts";
import { scheduleProgram } from "../../compiler/schedule/schedule.ts";
import { input } from "../../compiler/value.ts";
import { canVectorize } from "../../compiler/vectorizable.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { copySlices, fromNumbers, takeSlices } from "../../core/elements.ts";
import { LruCache } from "../../core/lru.ts";
import { onCpu } from "../../core/placement.ts";
import { partialSizeOf, type Shape, sizeOf } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { GatherV2 } from "../indexing/gather.ts";
import type { VariableState } from "./variables.ts";

/** A smaller table is copied in a few microseconds, and ops on it are better fused with their neighbours. */
const LARGE_TABLE = 2 ** 16;

/** Fewer elements are copied sooner than a kernel is planned for a new number of rows. */
const WORTH_A_KERNEL = 2 ** 18;
/** Fewer elements are updated sooner in a copy of their rows, by the interpreter. */
const WORTH_A_SCATTER = 256;

/** Whether the variable behind a handle is large, and not known to have most of its rows picked by the indices. */
export function picksFewRows({ content }: TensorInfo, indices: TensorInfo): boolean {
  const shape = content?.shape;
  return !!shape && partialSizeOf(shape) >= LARGE_TABLE && partialSizeOf(indices.shape) < shape[0];
}

/** A copy of the given rows, laid out in the shape `leading`. */
export function takeRows(table: HostTensor, rows: ArrayLike<number>, leading: Shape = [rows.length]): HostTensor {
  const rowShape = table.dims.slice(1);
  const width = sizeOf(rowShape);
  // WebAssembly would first copy the whole table into its own memory, and a GPU would upload it.
  if (rows.length * width >= WORTH_A_KERNEL && selection().name !== "wasm") {
    const indices = fromNumbers("int32", leading, rows);
    return onCpu(() => inContext(EAGER, () => GatherV2({ params: table, indices, axis: 0 }).host()));
  }
  return takeSlices(table, rows).withShape([...leading, ...rowShape]);
}

/** How updates are combined with the rows that they go to. */
export type RowUpdate = ReduceOp | "sub" | "replace";

const inPlaceScatters = new LruCache<string, CpuExecutable | null>(64);

/** A scatter whose result may take its table's memory, if there is vector code for that. */
function linkScatter(machine: Machine, op: RowUpdate, tensors: readonly HostTensor[]): CpuExecutable | null {
  const inputs = tensors.map(({ dtype, dims }) => input(dtype, dims));
  const [table, rows, given] = inputs;
  const shape = table.dims.with(0, rows.count);
  const updates = given.rank === 0 ? given.broadcastTo(shape) : given.reshape(shape);
  const outputs = [op === "sub" ? scatter("add", table, rows, updates.neg()) : scatter(op, table, rows, updates)];
  if (!canVectorize(outputs)) return null;
  const schedule = scheduleProgram({ inputs, outputs }, machine.target).now();
  const linker = new Linker(machine);
  let overwrites = false;
  const results = linker.launch(
    schedule,
    inputs.map((_, i) => linker.input(i, 0)),
    {
      destination(_, type, overwritable) {
        overwrites = overwritable.includes(0);
        return linker.result(extentOf(type), 0);
      },
    },
  );
  return overwrites ? linker.finish(results) : null;
}

/**
 * Applies updates to rows of a variable in order, in place and on all threads. `updates` has a row for each, or is a
 * scalar. It returns false, and does nothing, where machine code cannot do that.
 */
export function updateRows(
  variable: VariableState,
  op: RowUpdate,
  rows: ArrayLike<number>,
  updates: HostTensor,
): boolean {
  const { name, machine } = selection();
  if (name === "wasm" || rows.length * sizeOf(variable.peek().dims.slice(1)) < WORTH_A_SCATTER) return false;
  const tensors = [variable.peek(), fromNumbers("int32", [rows.length], rows), updates];
  const key = [machine.target.name, op, updates.dtype, ...tensors.map(({ dims }) => dims)].join("|");
  if (inPlaceScatters.get(key) === undefined) inPlaceScatters.set(key, linkScatter(machine, op, tensors));
  const executable = inPlaceScatters.get(key);
  executable?.run(tensors.with(0, variable.editable()), { isDonated: () => true });
  return Boolean(executable);
}

/** Replaces some rows in place, each by the row of `source` at the same place. Of equal rows, the last counts. */
export function putRows(variable: VariableState, rows: ArrayLike<number>, source: HostTensor): void {
  const table = variable.editable();
  copySlices(source, table, { to: rows }, sizeOf(table.dims.slice(1)));
}
