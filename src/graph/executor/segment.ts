import { type ConcreteProgram, SymbolicProgram } from "../../compiler/symbolic-program.ts";
import type { Value } from "../../compiler/value.ts";
import type { Place } from "../../core/placement.ts";
import type { SizeBinding } from "../../core/size-expressions.ts";
import type { Operation } from "../graph.ts";
import type { Level } from "../passes/cluster.ts";

/** A cluster of nodes as one program, for concrete shapes. */
export interface Segment extends ConcreteProgram {
  /** The nodes that it was lowered from. */
  readonly members: readonly Operation[];
  /** The device that they ask for, where there is a choice. */
  readonly place: Place | undefined;
  /** The positions of the inputs that tend to be the same tensor in every run. Prepacking reads only these. */
  readonly invariantInputs: readonly number[];
  name(): string;
}

/** What a segment needs to know of its function's weights. */
export interface Weights {
  readonly invariant: ReadonlySet<number>;
  readonly weightCount: number;
}

/** Gives the segment for each value of the symbols. It takes the level's inputs, and gives these of its results. */
export function segmentOf(
  level: Level,
  outputs: readonly number[],
  { invariant, weightCount }: Weights,
  hasSymbols = false,
): (binding?: SizeBinding) => Segment {
  const inputs = [...level.inputs.values()];
  const invariantInputs = [...level.inputs.keys()].flatMap((slot, i) => (invariant.has(slot) ? i : []));
  const results = outputs.map((slot) => level.results.get(slot) as Value);
  const program = new SymbolicProgram(
    { inputs, outputs: results, invariantInputs: invariantInputs.map((i) => inputs[i]), weightCount },
    hasSymbols,
  );
  const [members, { place }] = [level.members.map(({ operation }) => operation), level];
  const name = (): string => [...new Set(members.map(({ type }) => type))].join(", ");
  const segment = ({ schedule, program }: ConcreteProgram): Segment => ({
    schedule,
    program,
    members,
    place,
    invariantInputs,
    name,
  });
  const shared = program.concrete && segment(program.concrete);
  return (binding) => shared ?? segment(program.at(binding as SizeBinding));
}
