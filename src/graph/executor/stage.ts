// Plans a stage: the steps that run as much of a function as can be settled from the shapes that are known now.

import { compile } from "../../backends/executable.ts";
import type { Value } from "../../compiler/value.ts";
import { isFullyKnown, type PartialShape } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import type { Operation } from "../graph.ts";
import { Clustering, type Knowledge, type Level } from "../passes/cluster.ts";
import type { OptimizerOptions } from "./options.ts";
import type { Layout, Task } from "./tasks.ts";

interface Slots {
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
  /** The slots that nothing reads after this step. */
  readonly releases: readonly number[];
}

export interface SingleStep extends Slots {
  readonly operation: Operation;
  /** What later steps assume of its outputs. */
  readonly shapes: readonly PartialShape[];
}

export interface SegmentStep extends Slots {
  readonly segment: ReturnType<typeof compile>;
  /** The nodes that it was compiled from. */
  readonly members: readonly Operation[];
}

export type Step = SingleStep | SegmentStep;

export interface Stage {
  /** Values that are the same in every run of this stage. */
  readonly constants: readonly (readonly [slot: number, value: HostTensor])[];
  readonly steps: readonly Step[];
  /** Slots that get another's tensor once the steps have run. */
  readonly copies: readonly (readonly [slot: number, source: number])[];
  /** The tasks that wait for a later stage. */
  readonly deferred: readonly Task[];
  /** The slots of which those tasks need to know more than planning tells. The next stage is chosen by them. */
  readonly deciding: readonly number[];
  /** What planning does tell of the slots that those tasks read. */
  readonly known: Knowledge;
}

/** Gathers the steps from the last to the first, so that it is known what is still needed after each. */
class Steps {
  readonly reversed: Step[] = [];
  readonly needed: Set<number>;

  constructor(needed: Iterable<number>) {
    this.needed = new Set(needed);
  }

  #slots(inputs: readonly number[], outputs: readonly number[]): Slots {
    const releases = [...new Set([...inputs, ...outputs])].filter((slot) => !this.needed.has(slot));
    for (const slot of inputs) this.needed.add(slot);
    return { inputs, outputs, releases };
  }

  addSingles(tasks: readonly Task[], { slots }: Knowledge): void {
    for (const { operation, inputs, outputs } of tasks.toReversed()) {
      const shapes = outputs.map((slot) => (slots.get(slot) as TensorInfo).shape);
      this.reversed.push({ operation, shapes, ...this.#slots(inputs, outputs) });
    }
  }

  addSegment({ members, inputs, results }: Level, steady: ReadonlySet<number>): void {
    const outputs = [...results.keys()].filter((slot) => this.needed.has(slot));
    if (outputs.length === 0) return;
    const segment = compile({
      inputs: [...inputs.values()],
      outputs: outputs.map((slot) => results.get(slot) as Value),
      steadyInputs: [...inputs].filter(([slot]) => steady.has(slot)).map(([, value]) => value),
    });
    const operations = members.map(({ operation }) => operation);
    this.reversed.push({ segment, members: operations, ...this.#slots([...inputs.keys()], outputs) });
  }
}

/** `known` tells of the slots that were filled before this stage. It is added to. */
export function planStage(
  layout: Layout,
  tasks: readonly Task[],
  known: Knowledge,
  options: Required<OptimizerOptions>,
): Stage {
  const { constants, aliases, levels, deferred } = new Clustering(tasks, known, options);
  const awaited = [...new Set(deferred.flatMap(({ inputs }) => inputs))].filter((slot) => known.slots.has(slot));
  const kept = new Set([...layout.outputs, ...awaited]);
  const copies = [...aliases].filter(([slot]) => kept.has(slot));

  const steps = new Steps([...kept, ...copies.map(([, source]) => source)]);
  for (const level of levels.toReversed()) {
    if (level.members.length >= options.minClusterSize) steps.addSegment(level, layout.steady);
    else steps.addSingles(level.members, known);
    steps.addSingles(level.singles, known);
  }

  const slots = new Map(awaited.map((slot) => [slot, known.slots.get(slot) as TensorInfo]));
  const isOpen = (slot: number, { shape, value }: TensorInfo): boolean =>
    !isFullyKnown(shape) || (layout.predicates.has(slot) && !value);
  return {
    constants: [...constants].filter(([slot]) => steps.needed.has(slot)),
    steps: steps.reversed.reverse(),
    copies,
    deferred,
    deciding: [...slots].filter(([slot, info]) => isOpen(slot, info)).map(([slot]) => slot),
    known: { slots, dead: known.dead },
  };
}
