// Plans a stage: as much of a graph as can be settled from the shapes that are known now. Shape arithmetic is
// folded, runs of lowerable ops become compiled segments, and the rest are single steps between them.

import { compile, type Executable } from "../../backends/executable.ts";
import { constant, input, type Value } from "../../compiler/value.ts";
import { canVectorize } from "../../compiler/vectorizable.ts";
import { isHandle } from "../../core/dtypes.ts";
import { StatusError } from "../../core/errors.ts";
import { isFullyKnown, partialSizeOf, type Shape } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { type Operation, valueFromParts } from "../graph.ts";

/** A node, with the slots of the frame that hold its inputs and outputs. */
export interface Task {
  readonly operation: Operation;
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
}

export type Step = ({ readonly operation: Operation } | { readonly segment: Executable }) & {
  readonly inputs: readonly number[];
  readonly outputs: readonly number[];
  /** The slots that nothing reads after this step. */
  readonly releases: number[];
};

export interface Stage {
  /** Values that are the same in every run of this stage. */
  readonly constants: ReadonlyMap<number, HostTensor>;
  readonly steps: readonly Step[];
  /** The slots whose shapes only running tells. The next stage is chosen by them. */
  readonly dynamic: readonly number[];
  /** The tasks that wait for those shapes. */
  readonly deferred: readonly Task[];
}

/** Single steps, and then one segment. */
interface Level {
  readonly tasks: Task[];
  readonly inputs: Map<number, Value>;
  readonly results: Map<number, Value>;
}

/** Where a node runs: the single steps of level `n` are at `2n`, and its segment at `2n + 1`. */
type Position = number;

/** A folded value may be this much larger than its inputs. Beyond that, making it in a kernel is cheaper. */
const MAX_FOLDED_GROWTH = 1024;

class Planner {
  readonly constants = new Map<number, HostTensor>();
  readonly levels: Level[] = [];
  readonly dynamic: number[] = [];
  readonly deferred: Task[] = [];
  readonly #infos = new Map<number, TensorInfo>();
  readonly #positions = new Map<Operation, Position>();
  readonly #waiting = new Set<Operation>();
  readonly #describe: (slot: number) => TensorInfo;

  constructor(describe: (slot: number) => TensorInfo) {
    this.#describe = describe;
  }

  #level(position: Position): Level {
    while (this.levels.length <= position >> 1) this.levels.push({ tasks: [], inputs: new Map(), results: new Map() });
    return this.levels[position >> 1];
  }

  add(task: Task): void {
    const { operation } = task;
    const before = [...operation.inputs.map((tensor) => tensor.operation), ...operation.controlInputs];
    const inputs = before.some((node) => this.#waiting.has(node))
      ? undefined
      : task.inputs.map((slot) => this.#infos.get(slot) ?? this.#describe(slot));
    if (!inputs?.every(({ shape }) => isFullyKnown(shape))) {
      this.#waiting.add(operation);
      this.deferred.push(task);
      return;
    }

    const earliest = before.reduce((latest, node) => Math.max(latest, this.#positions.get(node) ?? 0), 0);
    let outputs: TensorInfo[] = operation.outputs.map(({ dtype }) => ({ dtype, shape: null }));
    try {
      outputs = operation.op.infer(inputs, operation.attrs);
      if (this.#fold(task, inputs, outputs)) {
        // A constant needs no step, but it still passes on the order that control edges ask for.
        if (operation.controlInputs.length > 0) this.#positions.set(operation, earliest);
        return;
      }
      if (this.#lower(task, inputs, outputs, earliest | 1)) return;
    } catch (error) {
      // As a single step it raises this again, in its turn among the effects.
      if (!(error instanceof StatusError)) throw error;
    }
    const position = earliest + (earliest & 1);
    this.#level(position).tasks.push(task);
    this.#place(task, outputs, position);
  }

  #place({ operation, outputs: slots }: Task, outputs: readonly TensorInfo[], position: Position): void {
    this.#positions.set(operation, position);
    for (const [i, slot] of slots.entries()) {
      this.#infos.set(slot, outputs[i]);
      if (!isFullyKnown(outputs[i].shape)) this.dynamic.push(slot);
    }
  }

  #fold(
    { operation: { op, attrs }, outputs: slots }: Task,
    inputs: readonly TensorInfo[],
    outputs: readonly TensorInfo[],
  ): boolean {
    if (
      op.definition.effect ||
      op.definition.routine ||
      outputs.length === 0 ||
      outputs.some(({ dtype }) => isHandle(dtype))
    )
      return false;
    const sizeOfAll = (infos: readonly TensorInfo[]): number =>
      infos.reduce((sum, { shape }) => sum + partialSizeOf(shape), 0);
    let values = op.name === "Const" ? [attrs.value as HostTensor] : outputs.map(valueFromParts);
    if (values.includes(undefined)) {
      if (!inputs.every(({ value }) => value) || sizeOfAll(outputs) > sizeOfAll(inputs) + MAX_FOLDED_GROWTH)
        return false;
      values = op.run(
        inputs.map(({ value }) => value as HostTensor),
        attrs,
      );
    }
    for (const [i, value] of (values as HostTensor[]).entries()) {
      this.constants.set(slots[i], value);
      this.#infos.set(slots[i], value.info());
    }
    return true;
  }

  #lower(task: Task, inputs: readonly TensorInfo[], outputs: readonly TensorInfo[], position: Position): boolean {
    const { op, attrs } = task.operation;
    const mustBeKnown = op.flagsFor(op.inputs, attrs, op.definition.constantInputs);
    if (
      !op.definition.lower ||
      inputs.some(({ value }, i) => mustBeKnown[i] && !value) ||
      !outputs.every(({ shape }) => isFullyKnown(shape))
    )
      return false;

    const level = this.#level(position);
    const fresh = new Map<number, Value>();
    const operands = inputs.map(({ dtype, shape, value }, i) => {
      if (value) return mustBeKnown[i] ? value : constant(value);
      const slot = task.inputs[i];
      const known = level.results.get(slot) ?? level.inputs.get(slot) ?? fresh.get(slot);
      return known ?? (fresh.set(slot, input(dtype, shape as Shape)).get(slot) as Value);
    });
    const results = op.lower(operands, attrs, outputs);
    if (!results || !canVectorize(results, operands.filter((_, i) => !mustBeKnown[i]) as Value[])) return false;

    for (const [slot, value] of fresh) level.inputs.set(slot, value);
    for (const [i, slot] of task.outputs.entries()) level.results.set(slot, results[i]);
    this.#place(task, outputs, position);
    return true;
  }
}

/** `describe` tells of the slots that were filled before this stage. `results` are the slots to keep to the end. */
export function planStage(
  tasks: readonly Task[],
  describe: (slot: number) => TensorInfo,
  results: readonly number[],
): Stage {
  const planner = new Planner(describe);
  for (const task of tasks) planner.add(task);
  const { constants, dynamic, deferred } = planner;

  // Backwards, so that it is known what is still needed after each step.
  const needed = new Set([...results, ...dynamic, ...deferred.flatMap(({ inputs }) => inputs)]);
  const steps: Step[] = [];
  const prepend = (step: Step): void => {
    step.releases.push(...new Set([...step.inputs, ...step.outputs].filter((slot) => !needed.has(slot))));
    for (const slot of step.inputs) needed.add(slot);
    steps.push(step);
  };
  for (const { tasks: singles, inputs, results: values } of planner.levels.toReversed()) {
    const outputs = [...values.keys()].filter((slot) => needed.has(slot));
    if (outputs.length > 0) {
      const segment = compile({
        inputs: [...inputs.values()],
        outputs: outputs.map((slot) => values.get(slot) as Value),
      });
      prepend({ segment, inputs: [...inputs.keys()], outputs, releases: [] });
    }
    for (const task of singles.toReversed()) prepend({ ...task, releases: [] });
  }
  return {
    constants: new Map([...constants].filter(([slot]) => needed.has(slot))),
    steps: steps.reverse(),
    dynamic,
    deferred,
  };
}
