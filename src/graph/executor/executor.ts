import { Incremental } from "../../core/incremental.ts";
import { Lock } from "../../core/lock.ts";
import { arrived, onHost, runAfterEffects, stepOf } from "../../core/pending.ts";
import type { Effect } from "../../core/queue.ts";
import type { Suspendable } from "../../core/suspension.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { eagerResources, type Resources } from "../../ops/resources.ts";
import { VariableView } from "../../ops/state/views.ts";
import { Call } from "../../plan/call.ts";
import type { Callee, Plan } from "../../plan/plan.ts";
import { PlanRunner } from "../../plan/run.ts";
import { optimizeStepwise } from "../passes/index.ts";
import type { FunctionGraph } from "../tracer.ts";
import type { Compile } from "./iterations.ts";
import { planOf } from "./plans.ts";
import { Specializations } from "./specializations.ts";
import { NOT_A_PARAMETER, writtenParameters } from "./writes.ts";

const executors = new WeakMap<FunctionGraph, Executor>();
const locks = new WeakMap<Resources, Lock>();

const lockOf = (resources: Resources): Lock =>
  locks.get(resources) ?? (locks.set(resources, new Lock()).get(resources) as Lock);

export const executorFor = (fn: FunctionGraph): Executor =>
  executors.get(fn) ?? (executors.set(fn, new Executor(fn)).get(fn) as Executor);

export const compile: Compile = (fn, invariantInputs) =>
  invariantInputs ? new Executor(fn, invariantInputs) : executorFor(fn);

/** Runs a function's graph: first the passes, and then the plan of each specialization in turn. */
export class Executor implements Callee {
  /** The specializations for calls whose resources are all distinct and are not being written by another. */
  readonly specializations: Specializations;
  /** The strongest effect of the function's nodes. */
  readonly effect: Effect | undefined;
  readonly retainsInputs: boolean;
  readonly nodeCount: number;
  readonly #outputs: FunctionGraph["outputs"];
  /** The position among the inputs of each resource that is changed. */
  readonly #changed: readonly number[];
  /** The specializations for other calls. They keep every access to a resource as the function has it. */
  readonly #unfused: () => Specializations;
  /** The positions of the resource arguments, if the function writes. Aliasing among them would then change its results. */
  readonly #handles: readonly number[];

  /** `invariantInputs` marks the parameters that get the same tensor in run after run. `optimized` is `fn` after the passes. */
  constructor(fn: FunctionGraph, invariantInputs: readonly boolean[] = [], optimized?: FunctionGraph) {
    let unfused: Specializations | undefined;
    this.specializations = new Specializations(fn, true, invariantInputs, optimized);
    this.#outputs = fn.outputs;
    this.#unfused = () => {
      unfused ??= new Specializations(fn, false, invariantInputs);
      return unfused;
    };
    const { body } = this.specializations.fn;
    const effects = body.flatMap(({ op }) => op.effect ?? []);
    const writes = effects.includes("write");
    this.effect = writes ? "write" : effects[0];
    this.retainsInputs = body.some(({ op }) => op.retainsInputs);
    this.nodeCount = body.length;
    this.#changed = writtenParameters(this.specializations.fn);
    this.#handles = writes ? fn.inputs.flatMap(({ dtype }, i) => (dtype === "resource" ? i : [])) : [];
  }

  /** As the constructor, with pauses between the passes. */
  static *build(fn: FunctionGraph): Suspendable<Executor> {
    return new Executor(fn, [], yield* new Incremental("graph", () => optimizeStepwise(fn, true)).get());
  }

  get changesResources(): boolean {
    return this.#changed.length > 0;
  }

  /**
   * As `run`, for a whole call. An update is a read, a launch and a write, and another call in between would lose it.
   * So awaited calls that change resources hold a lock, and each sees what those before it wrote.
   */
  runExclusively(inputs: readonly HostTensor[], resources = eagerResources): Suspendable<HostTensor[]> {
    const work = this.run(inputs, resources);
    if (this.#changed.length === 0) return work;
    const written = () =>
      this.#changed.includes(NOT_A_PARAMETER) ? undefined : this.#changed.map((position) => inputs[position]);
    const locked = lockOf(resources).hold(VariableView.writing(work, written));
    if (resources === eagerResources) return VariableView.betweenCopyUpdates(locked);
    // A session may be given the program's own variables, which other sessions and functions write too.
    const writesArguments = this.#changed.some((position) => position !== NOT_A_PARAMETER);
    return writesArguments ? VariableView.betweenCopyUpdates(lockOf(eagerResources).hold(locked)) : locked;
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
    const results = yield* this.runExclusively(arrived(inputs) ?? (yield* onHost(inputs)));
    // Folded results are the same objects in every run, and a tape tells tensors apart by identity.
    return results.map((result) => result.withShape(result.dims));
  }

  /** `inputs` includes what the function captured. */
  *run(inputs: readonly HostTensor[], resources = eagerResources): Suspendable<HostTensor[]> {
    const specializations = this.#mayFuseAccesses(inputs) ? this.specializations : this.#unfused();
    const { layout } = specializations;
    const call = new Call(inputs, resources, layout.lastReaders.length);
    for (let current = specializations.start; current.remaining; ) {
      current = specializations.repeated(current, call.slots) ?? (yield* specializations.after(current, call.slots));
      current.runner ??= new PlanRunner(planOf(current, layout, compile));
      current.runner.start(call);
      for (let work = current.runner.advance(call); work; work = current.runner.advance(call)) yield* work;
    }
    call.close();
    return call.read(layout.outputs);
  }

  *planFor(inputs: readonly TensorInfo[]): Suspendable<Plan | undefined> {
    const { specializations } = this;
    const first = yield* specializations.following(specializations.start, inputs);
    return first.remaining ? undefined : planOf(first, specializations.layout, compile);
  }

  #mayFuseAccesses(inputs: readonly HostTensor[]): boolean {
    if (this.#changed.length > 0 && VariableView.mustRepeatUpdates) return false;
    if (this.#handles.length < 2) return true;
    const live = this.#handles.map((i) => inputs[i].storage[0]).filter((resource) => resource !== undefined);
    return new Set<unknown>(live).size === live.length;
  }
}
