// Plans a specialization: the steps that run as much of a function as can be settled from the shapes that are known now.

import { type SizedInfo, valueAt } from "../../compiler/sized-info.ts";
import type { Stepwise } from "../../core/incremental.ts";
import { isFullyKnown, type PartialShape, sizeOf } from "../../core/shape.ts";
import { areConcrete, exampleOf } from "../../core/size.ts";
import type { SizeBinding } from "../../core/size-expressions.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { Wiring } from "../../plan/plan.ts";
import type { Operation } from "../graph.ts";
import { Clustering, type Knowledge, type Level } from "../passes/cluster.ts";
import type { GraphOptimizerOptions } from "./options.ts";
import { type Segment, segmentOf, type Weights } from "./segment.ts";
import type { Layout, Task } from "./tasks.ts";

export interface SingleStep extends Wiring {
  readonly operation: Operation;
  /** What later steps assume of its outputs. */
  readonly shapes: readonly PartialShape[];
}

export interface SegmentStep extends Wiring {
  readonly segment: Segment;
}

export type SpecializedStep = SingleStep | SegmentStep;

export interface Specialization {
  /** Values that are the same in every run of this specialization. */
  readonly constants: readonly (readonly [slot: number, value: HostTensor])[];
  readonly steps: readonly SpecializedStep[];
  /** Slots that get another's tensor once the steps have run. */
  readonly copies: readonly (readonly [slot: number, source: number])[];
  /** The slots of which later tasks need to know more than planning tells. The next specialization is chosen by them. */
  readonly deciding: readonly number[];
  /** `undefined` for the last specialization. */
  readonly remaining: Remainder | undefined;
}

/** Gives a part of a specialization for each value of the symbols. */
type Instantiator<T> = (binding: SizeBinding) => T;

/** A specialization whose sizes may be symbolic. */
export type SpecializationTemplate = Instantiator<Specialization>;

/** The work that is left for later specializations. */
export interface Remainder {
  /** The tasks that wait for shapes. */
  readonly deferred: readonly Task[];
  /** The index of the first task that no specialization has looked at. */
  readonly unseen: number;
  /** What planning tells of the filled slots that all these read. */
  readonly known: Knowledge;
}

/** A specialization looks no further once this many tasks wait. Otherwise a chain of unknown shapes takes quadratic time. */
const MAX_DEFERRED = 256;

/** Gathers the steps from the last to the first, so that it is known what is still needed after each. */
class Steps {
  readonly reversed: Instantiator<SpecializedStep>[] = [];
  readonly needed: Set<number>;

  constructor(needed: Iterable<number>) {
    this.needed = new Set(needed);
  }

  #slots(inputs: readonly number[], outputs: readonly number[]): Wiring {
    const releases = [...new Set([...inputs, ...outputs])].filter((slot) => !this.needed.has(slot));
    for (const slot of inputs) this.needed.add(slot);
    return { inputs, outputs, releases };
  }

  addSingles(singles: readonly Task[], { slots }: Knowledge): void {
    for (const { inputs, outputs, operation } of singles.toReversed()) {
      const dims = outputs.map((slot) => (slots.get(slot) as SizedInfo).shape);
      const shapes = dims as readonly PartialShape[];
      const step = { operation, shapes, ...this.#slots(inputs, outputs) };
      if (dims.every((shape) => !shape || areConcrete(shape))) this.reversed.push(() => step);
      else
        this.reversed.push((binding) => ({
          ...step,
          shapes: dims.map((shape) => shape && binding.evaluateAll(shape)),
        }));
    }
  }

  addSegment(level: Level, weights: Weights, hasSymbols: boolean): void {
    const outputs = [...level.results.keys()].filter((slot) => this.needed.has(slot));
    if (outputs.length === 0) return;
    const segmentAt = segmentOf(level, outputs, weights, hasSymbols);
    const { inputs, releases } = this.#slots([...level.inputs.keys()], outputs);
    this.reversed.push((binding) => ({ segment: segmentAt(binding), inputs, outputs, releases }));
  }
}

/**
 * Plans the next part of what remains. It adds to the remainder's knowledge, and its guards to `example`. It gives nothing
 * if the function is better off without symbols.
 */
export function* specialize(
  layout: Layout,
  remaining: Remainder,
  options: Required<GraphOptimizerOptions>,
  example: SizeBinding,
): Stepwise<SpecializationTemplate | undefined> {
  const { tasks, lastReaders } = layout;
  let { known, unseen } = remaining;
  const clustering = new Clustering(known, layout.invariant, options, example);
  const { constants, aliases, levels, deferred } = clustering;
  for (const task of remaining.deferred) clustering.add(task);
  while (unseen < tasks.length && deferred.length < MAX_DEFERRED) {
    clustering.add(tasks[unseen++]);
    yield;
  }
  if (clustering.needsExactSizes) return undefined;

  const readByDeferred = new Set(deferred.flatMap(({ inputs }) => inputs));
  const awaited = [...known.slots.keys()].filter((slot) => lastReaders[slot] >= unseen || readByDeferred.has(slot));
  const kept = new Set([...layout.outputs, ...awaited]);
  const copies = [...aliases].filter(([slot]) => kept.has(slot));

  let weightCount = 0;
  for (const [slot, traced] of layout.weights) {
    const shape = known.slots.get(slot)?.shape ?? traced;
    if (shape && isFullyKnown(shape)) weightCount += exampleOf(sizeOf(shape));
  }

  const steps = new Steps([...kept, ...copies.map(([, source]) => source)]);
  for (const level of levels.toReversed()) {
    if (level.members.length >= options.minClusterSize)
      steps.addSegment(level, { invariant: layout.invariant, weightCount }, example.symbols.length > 0);
    else steps.addSingles(level.members, known);
    steps.addSingles(level.singles, known);
  }

  const slots = new Map(awaited.map((slot) => [slot, known.slots.get(slot) as SizedInfo]));
  const needed = [...constants].filter(([slot]) => steps.needed.has(slot));
  const fixed = needed.flatMap(([slot, { value }]) => (value ? [[slot, value] as const] : []));
  const varying = needed.filter(([, { value }]) => !value);
  const ordered = steps.reversed.reverse();
  const deciding = [...slots].filter(([, { shape }]) => !isFullyKnown(shape)).map(([slot]) => slot);
  const rest = deferred.length > 0 ? { deferred, unseen, known: { slots } } : undefined;
  return (binding) => ({
    constants: fixed.concat(varying.map(([slot, info]) => [slot, valueAt(info, binding)] as const)),
    steps: ordered.map((stepAt) => stepAt(binding)),
    copies,
    deciding,
    remaining: rest,
  });
}
