import { internal } from "../../core/errors.ts";
import { derive, estimateOf, exampleOf, type Size } from "../../core/size.ts";
import { bytesOf } from "../ir/casts.ts";
import type { Target } from "../ir/target.ts";
import type { KernelSpec } from "../templates/kernels.ts";
import type { Value } from "../value.ts";

/** One kernel with its arguments. */
export interface Launch {
  readonly spec: KernelSpec;
  readonly parameters: Record<string, Size>;
  /** The values in memory, by the names that the kernel knows them by. */
  readonly buffers: Record<string, Value>;
  /** Units of work, which threads may share in any way. At some values of symbolic sizes there may be none. */
  readonly units: Size;
  /** Whether a unit fetches what the next one reads. It is still right in any order. */
  readonly inOrder?: boolean;
  /** A rough count of cycles. */
  readonly work: Size;
}

export type Arguments = Pick<Launch, "parameters" | "buffers">;

/** Passes a value, starting at an offset in elements. */
export function bind(
  { parameters, buffers }: Arguments,
  name: string,
  value: Value,
  offset: Size = 0,
  isIota = false,
): void {
  parameters[`${name}.offset`] = offset;
  if (!isIota) buffers[name] = value;
}

/** Kernels cannot throw, so an assumption of a template that planning did not check would give a wrong answer. */
export function requireLayout(template: KernelSpec["template"], assumption: string, holds: boolean): void {
  if (!holds) throw internal(`The ${template} kernel needs ${assumption}, but was planned otherwise.`);
}

const product = ([count, cycles]: number[]): number[] => [count * cycles];

/** The work of `count` items that take this many cycles each, which need not be a whole number. */
export const workOf = (count: Size, cycles: number): Size => derive(product, [count, cycles])[0];

/** Light formulas are unrolled to hide the loop. Heavy ones would only grow the code. */
export const unrollFor = (cost: number): number => (cost <= 12 ? 4 : cost <= 80 ? 2 : 1);

/**
 * Whether a result should be stored past the caches, so that its lines are not fetched first. A large one will have left the
 * caches before it is read. One that `isCold` goes to memory that was not used lately, and gains from a smaller size on: a
 * chain of eager ops on 2 to 8 MB ran up to 1.3 times as fast on Zen 5.
 */
export const isWorthStreaming = ({ count, dtype }: Value, { prefetches, caches }: Target, isCold: boolean): boolean =>
  prefetches &&
  exampleOf(count) * bytesOf(dtype) >= Math.min((3 / 8) * caches.level3, isCold ? 2 * caches.level2 : Infinity);

/** Whether a sweep of dense runs of this length can store a result past the caches. */
export function canStreamRuns(result: Value, run: Size, lanes: number, target: Target): boolean {
  const bytes = bytesOf(result.dtype);
  const fillsLines = lanes * bytes === target.vectorBytes && estimateOf(run) * bytes >= 2 * target.caches.line;
  return fillsLines && result.dtype !== "bool";
}
