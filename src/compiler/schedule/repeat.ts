// Runs one plan for many turns of a loop. The kernels and their parameters stay the same; only the addresses of the
// buffers move from turn to turn.

import { dtypes } from "../../core/dtypes.ts";
import type { Plan, Walk } from "./plan.ts";

/** Inputs and outputs go by their index in the program. */
export interface Repetition {
  readonly turns: number;
  /** The inputs that come with a row for each turn, and the bytes in a row. */
  readonly rowInputs: ReadonlyMap<number, number>;
  /** The inputs that, after the first turn, are an output of the turn before. */
  readonly states: ReadonlyMap<number, number>;
  /** The outputs of which every turn's value is wanted. */
  readonly rowOutputs: ReadonlySet<number>;
}

/** An output that is an input or a constant has no place of its own in each turn, and checks are looked at only once. */
export const canRepeat = ({ outputs, buffers, failures }: Plan): boolean =>
  failures.length === 0 && outputs.every(({ buffer }) => buffers[buffer].kind === "result");

/** Each output gains a first axis, and turn `t` writes its row `t % rows`. Two rows serve where only the last counts. */
export function repeatPlan(plan: Plan, { turns, rowInputs, states, rowOutputs }: Repetition): Plan {
  const kept = new Set([...rowOutputs].map((output) => plan.outputs[output].buffer));
  const rowsOf = (buffer: number): number => (kept.has(buffer) ? turns : Math.min(turns, 2));
  const walks = plan.buffers.map((buffer, i): Walk => {
    if (buffer.kind === "result") return { rows: rowsOf(i), rowBytes: buffer.size * dtypes[buffer.dtype].bytes };
    const index = buffer.kind === "input" ? buffer.index : -1;
    const output = states.get(index);
    return { rows: turns, rowBytes: rowInputs.get(index) ?? 0, follows: plan.outputs[output ?? -1]?.buffer };
  });
  return {
    ...plan,
    buffers: plan.buffers.map((buffer, i) =>
      buffer.kind === "result" ? { ...buffer, size: buffer.size * rowsOf(i) } : buffer,
    ),
    outputs: plan.outputs.map((output) => ({ ...output, shape: [rowsOf(output.buffer), ...output.shape] })),
    turns,
    walks,
  };
}

/** Where a buffer lies in a turn, given where each starts. */
export function addressInTurn(walks: readonly Walk[], starts: readonly number[], buffer: number, turn: number): number {
  const { rows, rowBytes, follows } = walks[buffer];
  if (follows !== undefined && turn > 0) return addressInTurn(walks, starts, follows, turn - 1);
  return starts[buffer] + (turn % rows) * rowBytes;
}
