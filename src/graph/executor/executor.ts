import { blame } from "../../core/errors.ts";
import { LruCache } from "../../core/lru.ts";
import { type Suspendable, suspend } from "../../core/suspension.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { eagerResources, type Resources } from "../../ops/resources.ts";
import { type FunctionGraph, isExpandable, replay, trace } from "../tracer.ts";
import { planStage, type Stage, type Step, type Task } from "./stage.ts";

/** Stages kept for one function, beyond those that a single run may need. */
const STAGE_CAPACITY = 256;

type Frame = (HostTensor | undefined)[];

/** The function without ops that are defined by other ops. Its captures must be passed as they were when traced. */
function expanded(fn: FunctionGraph): FunctionGraph {
  if (!fn.body.some(({ op }) => isExpandable(op))) return fn;
  const count = fn.inputs.length - fn.captured.length;
  // Captured resources stay concrete, so that their effects are ordered no more strictly than before.
  const isConcrete = (i: number): boolean =>
    fn.captured[i - count]?.dtype === "resource" && fn.captured[i - count].info().value !== undefined;
  return trace(
    fn.name,
    fn.inputs.map((input) => input.info()),
    (inputs) =>
      replay(
        fn,
        inputs.map((input, i) => (isConcrete(i) ? fn.captured[i - count] : input)),
      ),
    true,
  );
}

function signatureOf({ dtype, shape, content }: TensorInfo): string {
  return content ? `${dtype}(${content.dtype}[${content.shape ?? "?"}])` : `[${shape}]`;
}

/** Runs a function's graph. It plans one stage at a time, and keeps each for the shapes that it saw. */
export class Executor {
  readonly #tasks: readonly Task[];
  readonly #inputs: readonly number[];
  readonly #outputs: readonly number[];
  readonly #extraInputs: readonly HostTensor[];
  readonly #stages: LruCache<string, Stage & { readonly id: number }>;
  #stageCount = 0;

  constructor(original: FunctionGraph) {
    const fn = expanded(original);
    const slots = new Map<Tensor, number>();
    const slotOf = (tensor: Tensor): number => slots.get(tensor) ?? slots.set(tensor, slots.size).size - 1;
    this.#inputs = fn.inputs.map(slotOf);
    this.#extraInputs = fn === original ? [] : fn.captured.map((tensor) => tensor.host());
    this.#tasks = fn.body.map((operation) => ({
      operation,
      inputs: operation.inputs.map(slotOf),
      outputs: operation.outputs.map(slotOf),
    }));
    this.#outputs = fn.outputs.map(slotOf);
    this.#stages = new LruCache(STAGE_CAPACITY + (fn.body.length >> 3));
  }

  /** `inputs` includes what the function captured. */
  *run(inputs: readonly HostTensor[], resources: Resources = eagerResources): Suspendable<HostTensor[]> {
    const frame: Frame = [...inputs, ...this.#extraInputs];
    const history: Stage[] = [];
    let [tasks, deciding, previous] = [this.#tasks, this.#inputs, 0];
    while (tasks.length > 0) {
      let key = `${previous}`;
      for (const slot of deciding) key += signatureOf((frame[slot] as HostTensor).info());
      const stage =
        this.#stages.get(key) ??
        this.#stages.set(key, { ...this.#plan(tasks, frame, history), id: ++this.#stageCount });
      for (const [slot, value] of stage.constants) frame[slot] = value;
      for (const step of stage.steps) {
        const operands = step.inputs.map((slot) => frame[slot] as HostTensor);
        const results =
          "operation" in step && !step.operation.op.definition.routine
            ? runSingle(step.operation, operands, resources)
            : yield* runSuspending(step, operands, resources);
        for (let i = 0; i < results.length; i++) frame[step.outputs[i]] = results[i];
        for (const slot of step.releases) frame[slot] = undefined;
      }
      history.push(stage);
      [tasks, deciding, previous] = [stage.deferred, stage.dynamic, stage.id];
    }
    return this.#outputs.map((slot) => frame[slot] as HostTensor);
  }

  #plan(tasks: readonly Task[], frame: Frame, history: readonly Stage[]): Stage {
    const describe = (slot: number): TensorInfo => {
      const info = (frame[slot] as HostTensor).info();
      if (history.some(({ constants }) => constants.has(slot))) return info;
      // What a handle holds is part of the key only for the function's own inputs and for dynamic slots.
      return {
        dtype: info.dtype,
        shape: info.shape,
        content: slot < this.#inputs.length || info.dtype === "resource" ? info.content : undefined,
      };
    };
    return planStage(tasks, describe, this.#outputs);
  }
}

function runSingle(node: Task["operation"], inputs: readonly HostTensor[], resources: Resources): HostTensor[] {
  try {
    return node.op.run(inputs, node.attrs, { resources, node });
  } catch (error) {
    throw blame(error, node.op.name);
  }
}

function* runSuspending(step: Step, inputs: readonly HostTensor[], resources: Resources): Suspendable<HostTensor[]> {
  if ("segment" in step) return yield* suspend({ what: "A compiled segment", now: () => step.segment(inputs) });
  const node = step.operation;
  return yield* node.op.runRoutine(inputs, node.attrs, { resources, node });
}
