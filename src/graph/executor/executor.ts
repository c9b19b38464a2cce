import { workPlaced } from "../../backends/accelerator.ts";
import { blame, invalidArgument, resourceExhausted } from "../../core/errors.ts";
import { Lock } from "../../core/lock.ts";
import { onHost, runAfterEffects, stepOf } from "../../core/pending.ts";
import type { Effect } from "../../core/queue.ts";
import { onCpu, residence } from "../../core/residence.ts";
import { formatShape, shapesCompatible } from "../../core/shape.ts";
import { PAUSE, type Suspendable } from "../../core/suspension.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { eagerResources, type Resources } from "../../ops/resources.ts";
import { VariableView } from "../../ops/state/views.ts";
import { atNode } from "../origins.ts";
import { asksForCpu } from "../placement.ts";
import type { FunctionGraph } from "../tracer.ts";
import { compiled } from "./compiled.ts";
import { computeStep } from "./short-cuts.ts";
import type { SingleStep } from "./specialization.ts";
import { type Slots, Specializations } from "./specializations.ts";
import { Temporaries } from "./temporaries.ts";

/** Runs a function's graph: first the passes, and then one specialization at a time. */
export class Executor {
  /** The specializations for arguments that are all different resources, as nearly all are. */
  readonly specializations: Specializations;
  /** The strongest effect of the function's nodes. */
  readonly effect: Effect | undefined;
  readonly #outputs: FunctionGraph["outputs"];
  /** The position among the inputs of each resource that is changed; -1 for one that comes from elsewhere. */
  readonly #changed: readonly number[];
  readonly #withAliases: () => Specializations;
  /** The arguments that are resources, where their being the same would matter. */
  readonly #handles: readonly number[];

  /** `invariantInputs` marks the parameters that tend to get the same tensor in run after run. */
  constructor(fn: FunctionGraph, invariantInputs: readonly boolean[] = []) {
    let cautious: Specializations | undefined;
    this.specializations = new Specializations(fn, true, invariantInputs);
    this.#outputs = fn.outputs;
    this.#withAliases = () => {
      cautious ??= new Specializations(fn, false, invariantInputs);
      return cautious;
    };
    const effects = this.specializations.fn.body.flatMap(({ op }) => op.effect ?? []);
    const writes = effects.includes("write");
    this.effect = writes ? "write" : effects[0];
    const positions = new Map(this.specializations.fn.inputs.map((input, i) => [input, i]));
    this.#changed = this.specializations.fn.body
      .flatMap(({ op, inputs }) => (op.effect === "write" ? inputs.filter(({ dtype }) => dtype === "resource") : []))
      .map((handle) => positions.get(handle) ?? -1);
    this.#handles = writes ? fn.inputs.flatMap(({ dtype }, i) => (dtype === "resource" ? i : [])) : [];
  }

  /**
   * As `run`, for a whole call. An update is a read, a segment and a write, and another call in between would lose it.
   * So awaited calls that change resources take turns, and each builds on what those before it wrote.
   */
  *runInTurn(inputs: readonly HostTensor[], resources = eagerResources): Suspendable<HostTensor[]> {
    if (this.#changed.length === 0) return yield* this.#runWhole(inputs, resources);
    const lock = locks.get(resources) ?? (locks.set(resources, new Lock()).get(resources) as Lock);
    let release: (() => void) | undefined;
    const acquire = async (signal?: AbortSignal): Promise<void> => {
      release = await lock.acquire(signal);
    };
    try {
      yield { ...PAUSE, later: acquire, keepsOrder: true };
      yield PAUSE;
      const written = () =>
        this.#changed.includes(-1) ? undefined : this.#changed.map((position) => inputs[position]);
      return yield* VariableView.writing(this.#runWhole(inputs, resources), written);
    } finally {
      release?.();
    }
  }

  *#runWhole(inputs: readonly HostTensor[], resources: Resources): Suspendable<HostTensor[]> {
    const temporaries = new Temporaries();
    const outputs = yield* this.run(inputs, resources, temporaries);
    temporaries.close(outputs);
    return outputs;
  }

  /** A call on tensors that may be anywhere. If its driver is synchronous, the results may be pending. */
  *call(inputs: readonly Tensor[]): Suspendable<Tensor[]> {
    const outputs = (): TensorInfo[] => this.#outputs.map((output) => ({ ...output.info(), value: undefined }));
    const [work, { effect }] = [this.#runOnHost(inputs), this];
    // The work gets a driver of its own, which must go on in the view of the call that awaits it.
    const later = (signal?: AbortSignal) => runAfterEffects(VariableView.current?.wrap(work) ?? work, effect, signal);
    const keepsOrder = this.#changed.length > 0;
    return (yield { ...stepOf({ work, effect, inputs, outputs }), later, keepsOrder }) as Tensor[];
  }

  *#runOnHost(inputs: readonly Tensor[]): Suspendable<HostTensor[]> {
    const results = yield* this.runInTurn(yield* onHost(inputs));
    // Folded results are the same objects in every run, and a tape knows tensors by identity.
    return results.map((result) => result.withShape(result.dims));
  }

  /** `inputs` includes what the function captured. */
  *run(
    inputs: readonly HostTensor[],
    resources = eagerResources,
    temporaries?: Temporaries,
  ): Suspendable<HostTensor[]> {
    const specializations = this.#specializationsFor(inputs);
    const slots: Slots = [...inputs];
    const read = (slot: number): HostTensor => slots[slot] as HostTensor;
    for (let specialization = specializations.start; specialization.remaining; ) {
      specialization =
        specializations.repeated(specialization, slots) ?? (yield* specializations.after(specialization, slots));
      for (const [slot, value] of specialization.constants) slots[slot] = value;
      for (const step of specialization.steps) {
        const operands = step.inputs.map(read);
        if ("mayKeep" in step && step.mayKeep) temporaries?.expose(operands);
        let results: HostTensor[];
        if ("segment" in step && residence.hasDevice) results = yield* workPlaced(compiled(step.segment), operands);
        else if ("segment" in step) {
          results = (yield compiled(step.segment).forCpu.step(operands)) as HostTensor[];
          temporaries?.add(results, compiled(step.segment).forCpu);
        } else if (step.operation.op.definition.asyncKernel)
          results = yield* runAsyncKernel(step, operands, resources, temporaries);
        else {
          // An assignment copies nothing, and a pause among a step's assignments would show half an update.
          if (step.operation.type !== "AssignVariableOp" && operands.some(isLarge)) yield PAUSE;
          results = residence.hasDevice
            ? yield* runWaiting(step, operands, resources)
            : runKernel(step, operands, resources, temporaries);
        }
        for (let i = 0; i < results.length; i++) slots[step.outputs[i]] = results[i];
        for (const slot of step.releases) slots[slot] = undefined;
      }
      for (const [slot, source] of specialization.copies) slots[slot] = slots[source];
    }
    return specializations.layout.outputs.map(read);
  }

  #specializationsFor(inputs: readonly HostTensor[]): Specializations {
    if (this.#handles.length < 2) return this.specializations;
    const live = this.#handles.map((i) => inputs[i].storage[0]).filter((resource) => resource !== undefined);
    return new Set<unknown>(live).size === live.length ? this.specializations : this.#withAliases();
  }
}

const locks = new WeakMap<Resources, Lock>();

/** Whether a kernel in plain JavaScript may take long over it. One string can hold a whole image. */
const isLarge = (tensor: HostTensor): boolean =>
  tensor.isOnDevice || tensor.storage.length >= 4096 || tensor.dtype === "string";

/** Compiled code trusts the shapes that were planned, and those may rest on what a file declared. */
function checkShapes(results: HostTensor[], { shapes }: SingleStep): HostTensor[] {
  for (let i = 0; i < results.length; i++) {
    const { shape } = results[i];
    if (shapesCompatible(shape, shapes[i])) continue;
    throw invalidArgument(
      `output ${i} has shape ${formatShape(shape)}, but was inferred as ${formatShape(shapes[i])}.`,
    );
  }
  return results;
}

function runKernel(
  step: SingleStep,
  inputs: readonly HostTensor[],
  resources: Resources,
  temporaries?: Temporaries,
): HostTensor[] {
  try {
    return checkShapes(computeStep(step, inputs, resources, temporaries), step);
  } catch (error) {
    throw atNode(blame(error, step.operation.type), step.operation);
  }
}

/** As `runKernel`, where operands may have to be fetched from a GPU. */
function runWaiting(step: SingleStep, inputs: readonly HostTensor[], resources: Resources): Suspendable<HostTensor[]> {
  const run = (): HostTensor[] => runKernel(step, inputs, resources);
  return step.operation.op.retrying(asksForCpu(step.operation) ? () => onCpu(run) : run);
}

function* runAsyncKernel(
  step: SingleStep,
  inputs: readonly HostTensor[],
  resources: Resources,
  temporaries?: Temporaries,
): Suspendable<HostTensor[]> {
  const node = step.operation;
  try {
    return checkShapes(yield* node.op.runAsyncKernel(inputs, node.attrs, { resources, node, temporaries }), step);
  } catch (cause) {
    const isOverflow = cause instanceof RangeError && cause.message.includes("call stack");
    throw atNode(isOverflow ? resourceExhausted("Functions call one another too deeply.", { cause }) : cause, node);
  }
}
