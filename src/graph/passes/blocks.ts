// Finds the runs of tasks that repeat one another, as the layers of a deep model do. For a new shape, planning one of
// them then serves all. See `block-plans.ts`.

import { formatShape, indicesUpTo } from "../../core/shape.ts";
import type { Layout, Task } from "../executor/tasks.ts";
import type { Operation } from "../graph.ts";

export interface Block {
  /** Blocks with the same text compute the same function of their inputs. */
  readonly text: string;
  /** The index of the task after its last. */
  readonly end: number;
  /** The constants and reads among its tasks. They differ from block to block, so they count as inputs. */
  readonly leaves: readonly Task[];
  readonly members: readonly Task[];
  readonly inputs: readonly number[];
  /** The only one of its tensors that later tasks read. A cut through several would part kernels that fuse. */
  readonly output: number;
}

/** A shorter block saves less than its own segment costs. */
const MIN_PERIOD = 16;
const MAX_PERIODS_TRIED = 64;

const isLeaf = ({ operation: { op, inputs } }: Task): boolean => inputs.length === 0 || op.effect !== undefined;

interface Repeat {
  readonly start: number;
  readonly period: number;
  /** It may exceed a whole number of periods. */
  readonly length: number;
}

const savingOf = ({ period, length }: Repeat): number => (Math.floor(length / period) - 1) * period;

/** The stretches in which a sequence repeats itself, without overlaps. */
function findRepeats(types: readonly string[]): Repeat[] {
  // An op that a layer has only once comes back after exactly one period.
  const [lastSeen, votes] = [new Map<string, number>(), new Map<number, number>()];
  for (const [i, type] of types.entries()) {
    const period = i - (lastSeen.get(type) ?? i);
    if (period >= MIN_PERIOD) votes.set(period, (votes.get(period) ?? 0) + period);
    lastSeen.set(type, i);
  }
  const found: Repeat[] = [];
  for (const [period] of [...votes].sort(([, a], [, b]) => b - a).slice(0, MAX_PERIODS_TRIED)) {
    for (let start = 0, i = 0; i + period <= types.length; i++) {
      if (types[i] === types[i + period]) continue;
      if (i - start >= period) found.push({ start, period, length: i - start + period });
      start = i + 1;
    }
  }
  const taken = new Uint8Array(types.length);
  return found
    .sort((a, b) => savingOf(b) - savingOf(a))
    .filter(({ start, length }) => {
      const span = taken.subarray(start, start + length);
      return !span.includes(1) && span.fill(1);
    });
}

/** `undefined` where an attribute is a tensor or a function, which text does not tell apart. */
function attrsText({ op, attrs }: Operation): string | undefined {
  const values = Object.keys(op.attrs).map((name) => attrs[name]);
  if (values.flat(2).some((value) => typeof value === "object" && value !== null)) return undefined;
  const spell = (value: unknown): unknown => (Object.is(value, -0) ? "-0" : String(value));
  return JSON.stringify(values, (_, value) =>
    typeof value === "number" || typeof value === "bigint" ? spell(value) : value,
  );
}

function toBlock(
  { tasks, invariant, lastReaders, outputs: results }: Layout,
  indices: readonly number[],
): Block | undefined {
  const [members, end] = [indices.map((index) => tasks[index]), indices[indices.length - 1] + 1];
  const leaves = tasks.slice(indices[0], end).filter(isLeaf);
  const inside = new Set(members.map(({ operation }) => operation));
  const waitsForMember = (task: Task): boolean => task.after.some((node) => inside.has(node));
  const attrs = members.map(({ operation }) => attrsText(operation));
  if (leaves.some(waitsForMember) || attrs.includes(undefined)) return undefined;

  const made = members.flatMap(({ outputs }) => outputs);
  const [output, another] = made.filter((slot) => lastReaders[slot] >= end || results.includes(slot));
  if (output === undefined || another !== undefined) return undefined;
  const names = new Map(made.map((slot, i) => [slot, `${i}`]));
  const inputs = [...new Set(members.flatMap((task) => task.inputs))].filter((slot) => !names.has(slot));
  for (const [i, slot] of inputs.entries()) names.set(slot, `${invariant.has(slot) ? "invariant" : "input"}${i}`);
  const lines = members.map(
    (task, i) => `${task.operation.type}${attrs[i]}${task.inputs.map((slot) => names.get(slot))}`,
  );
  const shapes = members.flatMap(({ operation }) =>
    operation.inputs.map(({ partialShape }) => formatShape(partialShape)),
  );
  return { text: `${lines.join(";")} ${shapes} ${names.get(output)}`, end, leaves, members, inputs, output };
}

/** The blocks that have a twin, by the index of their first task. There are none unless they are most of the function. */
export function findBlocks(layout: Layout): Map<number, Block> {
  const { tasks, lastReaders } = layout;
  const order = indicesUpTo(tasks.length).filter((index) => !isLeaf(tasks[index]));
  /** Before each task, how many computed tensors wait for a reader. */
  const live = new Int32Array(tasks.length + 1);
  for (const index of order) {
    for (const slot of tasks[index].outputs.filter((output) => lastReaders[output] > index)) {
      live[index + 1]++;
      live[lastReaders[slot] + 1]--;
    }
  }
  for (let index = 1; index < live.length; index++) live[index] += live[index - 1];

  const blocks = new Map<number, Block>();
  for (const { start, period, length } of findRepeats(order.map((index) => tasks[index].operation.type))) {
    // The cuts go where the fewest tensors cross.
    const crossing = (shift: number): number => live[order[start + shift + period]];
    const shift = indicesUpTo((length % period) + 1).reduce((best, next) =>
      crossing(next) < crossing(best) ? next : best,
    );
    const runs = indicesUpTo(Math.floor(length / period)).map((i) =>
      order.slice(start + shift + i * period, start + shift + (i + 1) * period),
    );
    const found = runs.map((run) => toBlock(layout, run));
    const twins = new Map<string | undefined, number>();
    for (const block of found) twins.set(block?.text, (twins.get(block?.text) ?? 0) + 1);
    for (const [i, block] of found.entries()) if (block && twins.get(block.text) !== 1) blocks.set(runs[i][0], block);
  }
  const covered = [...blocks.values()].reduce((sum, { members }) => sum + members.length, 0);
  return 2 * covered >= order.length ? blocks : new Map();
}
