// Running totals along the middle axis of `[outer, length, inner]`. A thread takes one column, in order, as the CPU does.

import { isInteger } from "../../../core/dtypes.ts";
import { pad } from "../../builders.ts";
import type { CustomKernel, Scan } from "../../custom.ts";
import { make, type Value } from "../../value.ts";
import { applyOp } from "../elementwise.ts";
import { type Dispatch, LaunchBuilder } from "../launch.ts";
import type { GpuTarget } from "../target.ts";
import { identityFor } from "./team.ts";

/** A longer column would keep one thread for milliseconds. */
const MAX_LENGTH = 8192;
const BLOCK = 256;

/** Integers may be regrouped, since that changes no result. So their columns can have any length. */
export const canScan = ({ dtype, shape }: Value): boolean => isInteger(dtype) || shape[1] <= MAX_LENGTH;

/** Scans blocks of a long column side by side, and then adds to each the total of those before it. */
export function scanInBlocks(kernel: CustomKernel, scan: Scan, x: Value): Value {
  const [outer, length, inner] = x.shape;
  if (!isInteger(x.dtype) || length <= BLOCK)
    return make({ kind: "custom", kernel: { ...kernel, scan } }, [x], x.dtype, x.dims);
  const count = Math.ceil(length / BLOCK);
  const padding = [0, count * BLOCK - length, 0].map((after) => [0, after] as const);
  const blocks = pad(x, padding, scan.op === "mul" ? 1 : 0).reshape([outer * count, BLOCK, inner]);
  const totals = blocks.reduce(scan.op, [1]).reshape([outer, count, inner]);
  const before = scanInBlocks(kernel, { ...scan, exclusive: true }, totals).reshape([outer * count, 1, inner]);
  return scanInBlocks(kernel, scan, blocks)
    .combine(scan.op, before)
    .reshape([outer, count * BLOCK, inner])
    .sliceAxis(1, 0, length);
}

export function scanLaunches(target: GpuTarget, value: Value, { op, exclusive, reverse }: Scan): Dispatch[] {
  const [{ dtype }, [outer, length, inner]] = [value, value.shape];
  const k = new LaunchBuilder(target, value);
  const [from, to] = [k.array(value.sources[0]), k.array(value)];
  return k.forEach(`scan ${outer * inner} of ${length}: ${op}`, outer * inner, 2 * length, (item) => {
    const [entry, column] = k.divide(item, inner);
    const first = entry
      .mul(k.uniform(length * inner))
      .add(column)
      .add(k.uniform(reverse ? (length - 1) * inner : 0));
    const [total, step] = [k.variable(from.load(first)), k.uniform(reverse ? -inner : inner)];
    to.store(first, exclusive ? identityFor(k, { op, dtype }) : total);
    k.range(1, k.uniform(length), 1, (done) => {
      const [at, before] = [first.add(done.mul(step)), total.get()];
      total.set(applyOp(op, dtype, before, from.load(at)));
      to.store(at, exclusive ? before : total);
    });
  });
}
