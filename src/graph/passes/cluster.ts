// Sorts the nodes whose input shapes are known now into levels, each of single steps and then one cluster for the
// compiler. On the way it folds shape arithmetic. Other nodes wait for a later specialization.

import { activeGpu } from "../../backends/gpu/open.ts";
import { loweringOf } from "../../compiler/builders.ts";
import { constantOf, isConcreteInfo, isKnown, type SizedInfo, tensorOf } from "../../compiler/sized-info.ts";
import { input, type Value } from "../../compiler/value.ts";
import { canVectorize, isVectorizable } from "../../compiler/vectorizable.ts";
import { StatusError } from "../../core/errors.ts";
import type { Place } from "../../core/placement.ts";
import { type Dims, isFullyKnown, sizeOf } from "../../core/shape.ts";
import { equals, exampleOf, isSymbolic } from "../../core/size.ts";
import { NO_SYMBOLS, type SizeBinding } from "../../core/size-expressions.ts";
import { AssignVariableOp } from "../../ops/state/variables.ts";
import { inferWithSymbols } from "../../ops/symbolic-inference.ts";
import type { GraphOptimizerOptions } from "../executor/options.ts";
import type { Task } from "../executor/tasks.ts";
import type { Operation } from "../graph.ts";
import { atNode } from "../origins.ts";
import { placeOf } from "../placement.ts";
import { evaluate, isFoldable } from "./fold.ts";

/** What is known when a specialization starts or ends. */
export interface Knowledge {
  readonly slots: Map<number, SizedInfo>;
}

export class Level {
  readonly singles: Task[] = [];
  readonly members: Task[] = [];
  /** What the members read from outside, and what they give, by slot. */
  readonly inputs = new Map<number, Value>();
  readonly results = new Map<number, Value>();
  /** Whether the members ask for the CPU, though there is a GPU. */
  place: Place | undefined;
}

/** Where a node runs: the single steps of level `n` are at `2n`, and its cluster at `2n + 1`. */
type Position = number;
const DEFERRED: Position = Number.POSITIVE_INFINITY;

const MIN_WEIGHTS = 1024;

export class Clustering {
  readonly known: Knowledge;
  /** The slots whose values are known, or follow from the symbols. */
  readonly constants = new Map<number, SizedInfo>();
  /** Slots that hold the same tensor as another. Steps read only the other. */
  readonly aliases = new Map<number, number>();
  readonly levels: Level[] = [];
  readonly deferred: Task[] = [];
  /** Set if symbols kept a contraction out of its cluster, as varying channels do. By itself it would run much slower. */
  needsExactSizes = false;
  readonly #positions = new Map<Operation, Position>();
  readonly #waiting = new Set<Operation>();
  /**
   * For each slot, the position of the last assignment that its value depends on. Forwarding has replaced the read that
   * made this an edge, but an op that fails must still find the assignment made, as it does in TensorFlow.
   */
  readonly #assignedAt = new Map<number, Position>();
  readonly #invariant: ReadonlySet<number>;
  readonly #options: Required<GraphOptimizerOptions>;
  readonly #binding: SizeBinding;

  /** Symbolic sizes are decided by `binding`, which must be the current one while tasks are added. */
  constructor(
    known: Knowledge,
    invariant: ReadonlySet<number>,
    options: Required<GraphOptimizerOptions>,
    binding = NO_SYMBOLS,
  ) {
    this.#binding = binding;
    this.known = known;
    this.#invariant = invariant;
    this.#options = options;
  }

  /** Tasks come in the order of the body. */
  add(given: Task): void {
    const { operation } = given;
    let earliest: Position = 0;
    let isReady = true;
    for (const node of given.after) {
      isReady &&= !this.#waiting.has(node);
      earliest = Math.max(earliest, this.#positions.get(node) ?? 0);
    }
    const inputs = given.inputs.map((slot) => this.known.slots.get(slot) as SizedInfo);
    const task =
      this.aliases.size > 0 ? { ...given, inputs: given.inputs.map((slot) => this.aliases.get(slot) ?? slot) } : given;
    let assigned: Position = 0;
    for (const slot of given.inputs.concat(task.inputs)) assigned = Math.max(assigned, this.#assignedAt.get(slot) ?? 0);
    for (const node of operation.controlInputs)
      if (node.is(AssignVariableOp)) assigned = Math.max(assigned, this.#positionOf(node));

    if (isReady && assigned !== DEFERRED && inputs.every(({ shape }) => isFullyKnown(shape))) {
      const position = this.#settle(task, inputs, earliest, Math.max(earliest, assigned));
      if (position > 0) this.#positions.set(operation, position);
    } else {
      this.#waiting.add(operation);
      this.deferred.push(given);
    }
    if (assigned > 0) for (const slot of task.outputs) this.#assignedAt.set(slot, assigned);
    if (operation.is(AssignVariableOp)) this.#assignedAt.set(task.inputs[1], this.#positionOf(operation));
  }

  #positionOf(node: Operation): Position {
    return this.#waiting.has(node) ? DEFERRED : (this.#positions.get(node) ?? 0);
  }

  /** Gives the task's position. That is `earliest` or later, and `earliestFailure` or later if the task can fail. */
  #settle(task: Task, inputs: readonly SizedInfo[], earliest: Position, earliestFailure: Position): Position {
    const { operation, outputs: slots } = task;
    const { op } = operation;
    // A node that needs no step still passes its control dependencies on.
    if (op.definition.isIdentity) {
      for (const [i, slot] of slots.entries()) this.#alias(slot, task.inputs[i]);
      return earliest;
    }

    let outputs: SizedInfo[] = operation.outputs.map(({ dtype }) => ({ dtype, shape: null }));
    let position = earliestFailure + (earliestFailure & 1);
    try {
      outputs = this.#infer(operation, inputs);
      if (operation.constant || (outputs.every(isKnown) && isFoldable(operation))) {
        // The info of a constant that lies on a GPU has no value.
        for (const [i, slot] of slots.entries())
          this.constants.set(slot, { ...outputs[i], value: operation.constant ?? outputs[i].value });
        for (const [i, slot] of slots.entries()) this.known.slots.set(slot, outputs[i]);
        return earliest;
      }
      const start = this.#preparesWeights(task, inputs) ? 2 * (this.levels.length - 1) : 0;
      const clusters = this.#options.jit
        ? [earliest, earliestFailure].map((at) => this.#clusterFor(operation, Math.max(at, start)))
        : [];
      position =
        [...new Set(clusters)].find((at) => this.#join(at, task, inputs, outputs, at >= earliestFailure)) ?? position;
    } catch (error) {
      // The node becomes a single step, which raises this error again at its place among the effects.
      if (!(error instanceof StatusError)) throw error;
    }
    if ((position & 1) === 0) this.#level(position).singles.push(task);
    for (const [i, slot] of slots.entries()) this.known.slots.set(slot, outputs[i]);
    return position;
  }

  /**
   * Whether the task reads only weights, as their cast or transpose does. It then joins the newest cluster, where its reader is
   * likely to be. In an earlier one, its result would have to be stored.
   */
  #preparesWeights(task: Task, inputs: readonly SizedInfo[]): boolean {
    return (
      task.inputs.every((slot) => this.constants.has(slot) || this.#invariant.has(slot)) &&
      inputs.some(({ shape }) => exampleOf(sizeOf(shape as Dims)) >= MIN_WEIGHTS)
    );
  }

  /** The outputs, with their values where those can be folded. */
  #infer(node: Operation, inputs: readonly SizedInfo[]): SizedInfo[] {
    if (!inputs.every(isConcreteInfo))
      return inferWithSymbols(node.op, inputs, node.attrs, this.#binding, (...infos) => evaluate(node, ...infos));
    const outputs = node.op.infer(inputs, node.attrs);
    const values = node.constant ? [node.constant] : this.#options.constantFolding && evaluate(node, inputs, outputs);
    return values ? values.map((value) => value.info()) : outputs;
  }

  #alias(slot: number, source: number): void {
    this.aliases.set(slot, source);
    this.known.slots.set(slot, this.known.slots.get(source) as SizedInfo);
  }

  #level(position: Position): Level {
    while (this.levels.length <= position >> 1) this.levels.push(new Level());
    return this.levels[position >> 1];
  }

  /** The first cluster from `earliest` on that runs on the node's device. */
  #clusterFor(node: Operation, earliest: Position): Position {
    const level: Level | undefined = this.levels[earliest >> 1];
    const fits = !level?.members.length || level.place === placeOf(node);
    return fits ? earliest | 1 : this.#clusterFor(node, earliest + 2);
  }

  /** Adds the task to a cluster, if all of it can be vector code and it takes whatever sizes are symbolic. */
  #join(
    position: Position,
    task: Task,
    inputs: readonly SizedInfo[],
    outputs: readonly SizedInfo[],
    mayFail: boolean,
  ): boolean {
    const { op, attrs } = task.operation;
    if (!op.definition.lower || !outputs.every(({ shape }) => isFullyKnown(shape))) return false;
    const mustBeKnown = op.flagsFor(op.inputs, attrs, op.definition.constantInputs);
    if (inputs.some((info, i) => mustBeKnown[i] && !isKnown(info))) return false;

    const level = this.#level(position);
    const fresh = new Map<number, Value>();
    const operands = inputs.map((info, i) => {
      if (isKnown(info)) return mustBeKnown[i] ? tensorOf(info) : constantOf(info);
      const slot = task.inputs[i];
      const known = level.results.get(slot) ?? level.inputs.get(slot) ?? fresh.get(slot);
      return known ?? (fresh.set(slot, input(info.dtype, info.shape as Dims)).get(slot) as Value);
    });
    // One op that the GPU lacks, such as a 64-bit one, would send its whole cluster to the CPU.
    const hasKernel = (placeOf(task.operation) === "CPU" ? undefined : activeGpu()?.hasKernel) ?? isVectorizable;
    const isAllowed = (value: Value): boolean => hasKernel(value) && (mayFail || value.primitive.kind !== "checked");
    const given = operands.filter((_, i) => !mustBeKnown[i]) as Value[];
    const { pinCount } = this.#binding;
    const results = this.#binding.withoutPins(() => {
      const lowered = loweringOf(
        (error) => atNode(error, task.operation),
        () => op.lower(operands, attrs, outputs),
      );
      // A view is not told when a symbolic size empties it, so such a result is left to a single step.
      if (lowered?.some(({ count }) => isSymbolic(count) && equals(count, 0))) return undefined;
      return lowered && canVectorize(lowered, given, isAllowed) ? lowered : undefined;
    });
    if (op.definition.isContraction && this.#binding.pinCount > pinCount) this.needsExactSizes = true;
    if (!results) return false;

    level.members.push(task);
    level.place = placeOf(task.operation);
    for (const [slot, value] of fresh) level.inputs.set(slot, value);
    for (const [i, slot] of task.outputs.entries()) level.results.set(slot, results[i]);
    return true;
  }
}
