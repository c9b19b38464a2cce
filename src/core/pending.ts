// Tensors whose values come later, and the choice between running work now and queueing it.

import type { Handler } from "./context.ts";
import type { DType } from "./dtypes.ts";
import { blame, failedPrecondition } from "./errors.ts";
import { onPlace, placement } from "./placement.ts";
import { type Effect, eagerMode, enqueue, holdsEffects, mustQueue, readInOrder, reported } from "./queue.ts";
import { formatShape, isFullyKnown, type Shape } from "./shape.ts";
import { dtypesOf } from "./signature.ts";
import {
  runLater,
  runWhilePossible,
  type Suspendable,
  type Suspension,
  suspend,
  unlessAborted,
  wrapSteps,
} from "./suspension.ts";
import { type HostTensor, Tensor, type TensorInfo } from "./tensor.ts";

type Outcome<D extends DType> = { readonly value: Tensor<D> } | { readonly error: unknown };

let allowsUnknownSizes = false;

/** Runs code that can handle unknown sizes, as gradients can. It sees -1 for a size that has not arrived. */
export function withUnknownSizes<T>(body: () => T): T {
  const outer = allowsUnknownSizes;
  allowsUnknownSizes = true;
  try {
    return body();
  } finally {
    allowsUnknownSizes = outer;
  }
}

/** The result of queued work. Once that has ended, it stands for the tensor that was made, or for the error. */
export class PendingTensor<D extends DType = DType> extends Tensor<D> {
  readonly #expected: TensorInfo;
  #outcome: Outcome<D> | undefined;
  readonly #ended: Promise<void> | undefined;

  /** It is the result at `index` of some work, or has failed from the start. */
  constructor(expected: TensorInfo, results: Promise<readonly Tensor[]> | { readonly error: unknown }, index = 0) {
    super(expected.dtype as D, expected.shape);
    this.#expected = expected;
    if (results instanceof Promise) this.#ended = this.#follow(results, index);
    else this.#outcome = results;
  }

  async #follow(results: Promise<readonly Tensor[]>, index: number): Promise<void> {
    try {
      const value = (await results)[index] as Tensor<D>;
      this.#outcome = { value };
      Object.assign(this, { partialShape: value.partialShape });
    } catch (error) {
      this.#outcome = { error };
    }
  }

  /** The tensor that was made, which may lie on a device; `undefined` until then, and after an error. */
  get value(): Tensor<D> | undefined {
    return this.#outcome && "value" in this.#outcome ? this.#outcome.value : undefined;
  }

  override get handler(): Handler | undefined {
    return this.value ? this.value.handler : queueHandler;
  }

  override get hasArrived(): boolean {
    return this.value?.hasArrived ?? false;
  }

  #read(what: string): Tensor<D> {
    if (!this.#outcome) {
      throw failedPrecondition(
        `This tensor's ${what} has not arrived yet. Await its data() or array(), or tf.asyncWait(), first.`,
      );
    }
    if ("error" in this.#outcome) throw reported(this.#outcome.error);
    return this.#outcome.value;
  }

  host(): HostTensor<D> {
    return this.#read("value").host();
  }

  override async settled(): Promise<HostTensor<D>> {
    await this.#ended;
    return this.#read("value").settled();
  }

  /** As `settled`, for queued work. The program does not see an error thrown here, so it stays unreported. */
  async forwarded(): Promise<HostTensor<D>> {
    await this.#ended;
    if (this.#outcome && "error" in this.#outcome) throw this.#outcome.error;
    return this.hasArrived ? this.host() : this.settled();
  }

  override info(): TensorInfo {
    return this.value?.info() ?? this.#expected;
  }

  get #showsStaticShape(): boolean {
    return isFullyKnown(this.partialShape) || (allowsUnknownSizes && this.partialShape !== null);
  }

  override get dims(): Shape {
    return this.#showsStaticShape ? super.dims : this.#read("shape").dims;
  }

  override get rank(): number {
    return (this.partialShape ?? this.dims).length;
  }

  override get size(): number {
    return this.#showsStaticShape ? super.size : this.#read("size").size;
  }

  override toString(): string {
    const state = this.#outcome ? "failed" : "pending";
    return this.value?.toString() ?? `Tensor ${this.dtype} ${formatShape(this.partialShape)} (${state})`;
  }
}

/** The tensors in host memory, if all have arrived. */
export function arrived(tensors: readonly Tensor[]): HostTensor[] | undefined {
  return tensors.every((tensor) => tensor.hasArrived) ? tensors.map((tensor) => tensor.host()) : undefined;
}

/** The tensors in host memory. It pauses if one has not arrived. */
export function* onHost(tensors: readonly Tensor[]): Suspendable<HostTensor[]> {
  const present = arrived(tensors);
  if (present) return present;
  const settle = (tensor: Tensor) =>
    tensor.hasArrived ? tensor.host() : tensor instanceof PendingTensor ? tensor.forwarded() : tensor.settled();
  return yield* suspend({
    what: "Waiting for a pending tensor",
    later: (signal) => unlessAborted(Promise.all(tensors.map(settle)), signal),
    mayBeQueued: true,
  });
}

/** As `onHost`, for the tensors among the values of some pairs. */
export function* entriesOnHost<K, V>(entries: readonly (readonly [K, V])[]): Suspendable<(readonly [K, V])[]> {
  const tensors = (yield* onHost(
    entries.map(([, value]) => value).filter((value) => value instanceof Tensor),
  )).values();
  return entries.map(([key, value]) => [key, value instanceof Tensor ? (tensors.next().value as V) : value]);
}

/** An op or a function call. */
export interface Job {
  readonly work: Suspendable<readonly Tensor[]>;
  readonly effect: Effect | undefined;
  /** The tensors that it reads, which must not be freed while it is queued. */
  readonly inputs?: readonly Tensor[];
  /** The static dtypes and shapes of the results. It is called only if they will be pending. */
  outputs(): readonly TensorInfo[];
}

function queueJob({ effect, inputs = [], outputs }: Job, work: Job["work"]): Tensor[] {
  const expected = outputs();
  for (const input of inputs) input.keep();
  const place = placement.current;
  const results = enqueue(place === 0 ? work : wrapSteps(work, (step) => onPlace(place, step)), effect);
  return expected.map((info, index) => new PendingTensor(info, results, index));
}

/** Runs a job synchronously if it can. Otherwise it queues what remains, and returns pending tensors. */
export function runOrQueue(job: Job): Tensor[] {
  if (mustQueue(job.effect)) return queueJob(job, job.work);
  const progress = runWhilePossible(job.work);
  return "rest" in progress ? queueJob(job, progress.rest) : (progress.result as Tensor[]);
}

/** A job as one step of larger work. A synchronous driver may get pending results; an awaiting one never does. */
export function stepOf(job: Job): Suspension<readonly Tensor[]> {
  return {
    what: "A function call",
    now: () => runOrQueue(job),
    later: (signal) => runAfterEffects(job.work, job.effect, signal),
  };
}

/** Runs awaited work beside the queue, once the effects that it could depend on have happened. */
export async function runAfterEffects<T>(
  work: Suspendable<T>,
  effect: Effect | undefined,
  signal?: AbortSignal,
): Promise<T> {
  if (effect && holdsEffects())
    await unlessAborted(
      readInOrder(() => {}),
      signal,
    );
  try {
    return await runLater(work, signal);
  } catch (error) {
    throw reported(error);
  }
}

/** Runs an op on the CPU once earlier work has ended and its inputs have arrived. Devices pass it the ops that they lack. */
export const queueHandler: Handler = {
  isTracing: false,
  handle(op, inputs, attrs) {
    function* work(): Suspendable<HostTensor[]> {
      const operands = yield* onHost(inputs);
      try {
        return yield* op.work(operands, attrs);
      } catch (error) {
        throw blame(error, op.name);
      }
    }
    const infos = inputs.map((input) => input.info());
    try {
      return runOrQueue({ work: work(), effect: op.effect, inputs, outputs: () => op.infer(infos, attrs) });
    } catch (error) {
      if (!eagerMode.isAsynchronous || op.effect) throw error;
      // As in TensorFlow, even operands that do not fit are an error of the read.
      const failure = { error: blame(error, op.name) };
      return dtypesOf(op.outputs, attrs).map((dtype) => new PendingTensor({ dtype, shape: null }, failure));
    }
  },
};
