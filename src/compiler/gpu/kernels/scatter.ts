// Scatters rows without atomics, so that every run gives the same bits. A stable sort puts the updates in order of their
// rows, and the updates of each row are then joined in a tree.

import type { ReduceOp } from "../../primitives.ts";
import type { Value } from "../../value.ts";
import type { GpuScalar } from "../builder.ts";
import { applyOp } from "../elementwise.ts";
import { type Dispatch, LaunchBuilder, scratch } from "../launch.ts";
import type { GpuTarget } from "../target.ts";

/** Runs of this many indices are sorted by counting, and then merged in pairs. */
const FIRST_RUN = 256;
/** One thread joins up to this many updates, in the order in which they were given. */
const FAN_IN = 256;

/** Each thread counts the indices of its run that come before its own. */
function sortRuns(target: GpuTarget, indices: Value, sorted: Value): Dispatch[] {
  const k = new LaunchBuilder(target, sorted);
  const rows = k.array(indices).as("u32");
  return k.forEach(`sort ${indices.size} indices`, indices.size, FIRST_RUN / 8, (item) => {
    const [own, start] = [rows.load(item), item.and(-FIRST_RUN)];
    const rank = k.variable(start);
    k.range(start, start.add(FIRST_RUN).min(k.uniform(indices.size)), 1, (other) => {
      const row = rows.load(other);
      rank.set(
        rank.add(
          row
            .lt(own)
            .or(row.eq(own).and(other.lt(item)))
            .select(1, 0),
        ),
      );
    });
    k.array(sorted).as("u32").store(rank, item);
  });
}

/** The updates in a partly or wholly sorted order. */
function slotsOf(k: LaunchBuilder, indices: Value, order: Value) {
  const [rows, positions] = [indices, order].map((value) => k.array(value).as("u32"));
  const [count, rowAt] = [k.uniform(indices.size), (slot: GpuScalar): GpuScalar => rows.load(positions.load(slot))];
  /** Whether the slot exists and is for this row. Any slot may be asked about, also the one before the first. */
  const isFor = (slot: GpuScalar, row: GpuScalar): GpuScalar =>
    slot.lt(count).and(rowAt(slot.min(count.sub(1))).eq(row));
  return { positions, count, rowAt, isFor };
}

/** Each thread finds by bisection how many of the neighbouring run come before its own index. */
function mergeRuns(target: GpuTarget, indices: Value, runs: Value, length: number, merged: Value): Dispatch[] {
  const k = new LaunchBuilder(target, merged);
  const [{ positions, count, rowAt }, run] = [slotsOf(k, indices, runs), k.uniform(length)];
  return k.forEach(`sort ${indices.size} indices`, indices.size, 2 * Math.log2(length), (item) => {
    const [own, isSecond] = [rowAt(item), item.and(run).ne(0)];
    const start = item.xor(run).and(run.from(0)).min(count);
    const [low, high] = [k.variable(start), k.variable(start.add(run).min(count))];
    k.loop(() => {
      k.breakIf(low.ge(high));
      const middle = low.add(high.sub(low).div(2));
      const row = rowAt(middle);
      const isBefore = row.lt(own).or(row.eq(own).and(isSecond));
      low.set(isBefore.select(middle.add(1), low));
      high.set(isBefore.select(high, middle));
    });
    k.array(merged).as("u32").store(item.and(run.not()).add(low).sub(start), positions.load(item));
  });
}

/** One level of the tree. Its inputs lie `step` slots apart, and at the first slot of each row. */
interface Level {
  readonly step: number;
  /** The updates as they were given, or the last level's results by slot. */
  readonly source: Value;
  /** The scattered value, at the last level. */
  readonly result: Value;
}

function joinUpdates(
  target: GpuTarget,
  value: Value,
  op: ReduceOp | "replace",
  order: Value,
  level: Level,
): Dispatch[] {
  const [{ step, source, result }, [, indices, updates], [rows, inner]] = [level, value.sources, value.shape];
  const k = new LaunchBuilder(target, result);
  const { positions, rowAt, isFor } = slotsOf(k, indices, order);
  const [from, to, width, isLast] = [k.array(source), k.array(result), k.uniform(inner), result === value];
  return k.forEach(`scatter ${indices.size} rows of ${inner}: ${op}`, updates.size, 4, (item) => {
    const [first, column] = k.divide(item, inner);
    const row = rowAt(first);
    const inputAt = (slot: GpuScalar): GpuScalar =>
      from.load((step === 1 ? positions.load(slot) : slot).mul(width).add(column));
    const element = row.mul(width).add(column);
    k.returnIf(row.ge(k.uniform(rows)));
    if (op === "replace") {
      k.if(isFor(first.add(1), row).not(), () => to.store(element, inputAt(first)));
      return;
    }
    const [stride, span] = [k.uniform(step), isLast ? undefined : k.uniform(step * FAN_IN)];
    const startsSpan = (slot: GpuScalar): GpuScalar => (span ? slot.and(span.sub(1)).eq(0) : k.constant("bool", 0));
    k.returnIf(isFor(first.sub(1), row).and(startsSpan(first).not()));
    const total = k.variable(isLast ? applyOp(op, value.dtype, to.load(element), inputAt(first)) : inputAt(first));
    const next = k.variable(first.and(stride.from(0)).add(stride));
    k.loop(() => {
      const slot = next.get();
      k.breakIf(startsSpan(slot).or(isFor(slot, row).not()));
      total.set(applyOp(op, value.dtype, total.get(), inputAt(slot)));
      next.set(slot.add(stride));
    });
    to.store(isLast ? element : item, total);
  });
}

export function scatterLaunches(target: GpuTarget, value: Value, op: ReduceOp | "replace"): Dispatch[] {
  const [, indices, updates] = value.sources;
  let order = scratch(indices.size);
  const launches = sortRuns(target, indices, order);
  for (let length = FIRST_RUN; length < indices.size; length *= 2) {
    const merged = scratch(indices.size);
    launches.push(...mergeRuns(target, indices, order, length, merged));
    order = merged;
  }
  for (let [step, source] = [1, updates]; source !== value; step *= FAN_IN) {
    const result = op === "replace" || step * FAN_IN >= indices.size ? value : scratch(updates.size, value.dtype);
    launches.push(...joinUpdates(target, value, op, order, { step, source, result }));
    source = result;
  }
  return launches;
}
