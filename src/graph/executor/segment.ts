import type { Placeable } from "../../backends/accelerator.ts";
import { type Compiled, compile } from "../../backends/executable.ts";
import type { Value } from "../../compiler/value.ts";
import type { Operation } from "../graph.ts";
import type { Level } from "../passes/cluster.ts";

/** A cluster of nodes as one compiled program. */
export interface Segment {
  readonly segment: Compiled;
  readonly placeable: Placeable;
  /** The nodes that it was compiled from. */
  readonly members: readonly Operation[];
}

/** It takes the level's inputs, and gives these of its results. */
export function segmentOf(
  { members, inputs, results, isPinned }: Level,
  outputs: readonly number[],
  isInvariant: (slot: number) => boolean,
): Segment {
  const program = {
    inputs: [...inputs.values()],
    outputs: outputs.map((slot) => results.get(slot) as Value),
    invariantInputs: [...inputs].filter(([slot]) => isInvariant(slot)).map(([, value]) => value),
  };
  const segment = compile(program);
  const operations = members.map(({ operation }) => operation);
  const name = (): string => [...new Set(operations.map(({ type }) => type))].join(", ");
  return { segment, placeable: { program, forCpu: segment, isPinned, name }, members: operations };
}
