// Runs one plan for many turns of a loop. The kernels and their parameters stay the same; only the addresses of the
// buffers move from turn to turn.

import { dtypes } from "../../core/dtypes.ts";
import type { Schedule, Walk } from "./schedule.ts";

/** Inputs and outputs go by their index in the program. */
export interface Repetition {
  readonly turns: number;
  /** Whether the first turn has the last rows. */
  readonly backwards: boolean;
  /** The inputs that come with a row for each turn, and the bytes in a row. */
  readonly rowInputs: ReadonlyMap<number, number>;
  /** The inputs that, after the first turn, are an output of the turn before. */
  readonly states: ReadonlyMap<number, number>;
  /** The outputs of which every turn's value is wanted. */
  readonly rowOutputs: ReadonlySet<number>;
}

/** An input does not stay in its place for the next turn, and checks are looked at only once. */
export const canRepeat = ({ outputs, buffers, failures }: Schedule): boolean =>
  failures.length === 0 && outputs.every(({ buffer }) => buffers[buffer].kind !== "input");

export const rowOfTurn = (turn: number, rows: number, backwards: boolean): number =>
  backwards ? rows - 1 - (turn % rows) : turn % rows;

/**
 * Each output gains a first axis, with `rowOfTurn` as the index. Two rows serve where only the last turn counts, and
 * one where all turns give the same.
 */
export function repeatPlan(plan: Schedule, { turns, backwards, rowInputs, states, rowOutputs }: Repetition): Schedule {
  const kept = new Set([...rowOutputs].map((output) => plan.outputs[output].buffer));
  const walks = plan.buffers.map((buffer, i): Walk => {
    if (buffer.kind === "result")
      return { rows: kept.has(i) ? turns : 2, rowBytes: buffer.size * dtypes[buffer.dtype].bytes, backwards };
    if (buffer.kind !== "input") return { rows: 1, rowBytes: 0, backwards };
    const follows = plan.outputs[states.get(buffer.index) ?? -1]?.buffer;
    return { rows: turns, rowBytes: rowInputs.get(buffer.index) ?? 0, backwards, follows };
  });
  return {
    ...plan,
    buffers: plan.buffers.map((buffer, i) =>
      buffer.kind === "result" ? { ...buffer, size: buffer.size * walks[i].rows } : buffer,
    ),
    outputs: plan.outputs.map((output) => ({ ...output, shape: [walks[output.buffer].rows, ...output.shape] })),
    turns,
    walks,
  };
}

/** Where a buffer lies in a turn, given where each starts. */
export function addressInTurn(walks: readonly Walk[], starts: readonly number[], buffer: number, turn: number): number {
  const { rows, rowBytes, backwards, follows } = walks[buffer];
  if (follows !== undefined && turn > 0) return addressInTurn(walks, starts, follows, turn - 1);
  return starts[buffer] + rowOfTurn(turn, rows, backwards) * rowBytes;
}
