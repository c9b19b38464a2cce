// Plans a stage: the steps that run as much of a function as can be settled from the shapes that are known now.

import type { Placeable } from "../../backends/accelerator.ts";
import { compile } from "../../backends/executable.ts";
import type { Value } from "../../compiler/value.ts";
import type { Stepwise } from "../../core/gradual.ts";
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
  readonly placeable: Placeable;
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
  /** The slots of which later tasks need to know more than planning tells. The next stage is chosen by them. */
  readonly deciding: readonly number[];
  /** `undefined` for the last stage. */
  readonly remaining: Remainder | undefined;
}

/** The work that is left for later stages. */
export interface Remainder {
  /** The tasks that wait for shapes. */
  readonly deferred: readonly Task[];
  /** The index of the first task that no stage has looked at. */
  readonly unseen: number;
  /** What planning tells of the filled slots that all these read. */
  readonly known: Knowledge;
}

/** A stage looks no further once this many tasks wait. Otherwise a chain of unknown shapes takes quadratic time. */
const MAX_DEFERRED = 256;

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

  addSegment({ members, inputs, results, isPinned }: Level, steady: ReadonlySet<number>): void {
    const outputs = [...results.keys()].filter((slot) => this.needed.has(slot));
    if (outputs.length === 0) return;
    const program = {
      inputs: [...inputs.values()],
      outputs: outputs.map((slot) => results.get(slot) as Value),
      steadyInputs: [...inputs].filter(([slot]) => steady.has(slot)).map(([, value]) => value),
    };
    const segment = compile(program);
    const operations = members.map(({ operation }) => operation);
    const name = (): string => [...new Set(operations.map(({ type }) => type))].join(", ");
    this.reversed.push({
      segment,
      placeable: { program, forCpu: segment, isPinned, name },
      members: operations,
      ...this.#slots([...inputs.keys()], outputs),
    });
  }
}

/** Plans the next part of what remains. It adds to the remainder's knowledge. */
export function* planStage(layout: Layout, remaining: Remainder, options: Required<OptimizerOptions>): Stepwise<Stage> {
  const { tasks, lastReaders } = layout;
  let { known, unseen } = remaining;
  const clustering = new Clustering(known, options);
  const { constants, aliases, levels, deferred } = clustering;
  for (const task of remaining.deferred) clustering.add(task);
  while (unseen < tasks.length && deferred.length < MAX_DEFERRED) {
    clustering.add(tasks[unseen++]);
    yield;
  }

  const readByDeferred = new Set(deferred.flatMap(({ inputs }) => inputs));
  const awaited = [...known.slots.keys()].filter((slot) => lastReaders[slot] >= unseen || readByDeferred.has(slot));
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
    deciding: [...slots].filter(([slot, info]) => isOpen(slot, info)).map(([slot]) => slot),
    remaining: deferred.length > 0 ? { deferred, unseen, known: { slots, dead: known.dead } } : undefined,
  };
}
