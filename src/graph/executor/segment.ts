import type { Target } from "../../compiler/ir/target.ts";
import type { Program } from "../../compiler/primitives.ts";
import { type Schedule, scheduleProgram } from "../../compiler/schedule/schedule.ts";
import type { Value } from "../../compiler/value.ts";
import type { Incremental } from "../../core/incremental.ts";
import type { Operation } from "../graph.ts";
import type { Level } from "../passes/cluster.ts";

/** A cluster of nodes as one program, for concrete shapes. */
export interface Segment {
  /** The nodes that it was lowered from. */
  readonly members: readonly Operation[];
  /** Whether they ask for the CPU, though there is a GPU. */
  readonly isPinned: boolean;
  /** The positions of the inputs that tend to be the same tensor in every run. Prepacking reads only these. */
  readonly invariantInputs: readonly number[];
  /** Its kernels for a CPU. The result is cached. */
  schedule(target: Target): Incremental<Schedule>;
  /** Its primitives, for a GPU. This can cost as much as lowering does, so code for the CPU should not ask. */
  program(): Program;
}

/** It takes the level's inputs, and gives these of its results. */
export function segmentOf(
  { members, inputs, results, isPinned }: Level,
  outputs: readonly number[],
  isInvariant: (slot: number) => boolean,
): Segment {
  const values = [...inputs.values()];
  const invariantInputs = [...inputs.keys()].flatMap((slot, i) => (isInvariant(slot) ? i : []));
  const program = {
    inputs: values,
    outputs: outputs.map((slot) => results.get(slot) as Value),
    invariantInputs: invariantInputs.map((i) => values[i]),
  };
  const schedules = new Map<Target, Incremental<Schedule>>();
  return {
    members: members.map(({ operation }) => operation),
    isPinned,
    invariantInputs,
    schedule(target) {
      if (!schedules.has(target)) schedules.set(target, scheduleProgram(program, target));
      return schedules.get(target) as Incremental<Schedule>;
    },
    program: () => program,
  };
}
