import { intsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { HostTensor } from "../../core/tensor.ts";

/** The start and end of each row, from the row splits of `count` values. */
export function rowsOf(splits: HostTensor, count: number, name: string): (readonly [number, number])[] {
  const bounds = intsOf(splits);
  const rows = bounds.slice(1).map((end, row) => [bounds[row], end] as const);
  if (bounds[0] !== 0 || bounds.at(-1) !== count || rows.some(([start, end]) => end < start)) {
    const shown = bounds.length > 8 ? [...bounds.slice(0, 4), "...", ...bounds.slice(-4)] : bounds;
    throw invalidArgument(`${name} must rise from 0 to ${count}, the number of values, but is [${shown.join(", ")}].`);
  }
  return rows;
}
