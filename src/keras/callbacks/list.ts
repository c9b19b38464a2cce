import { describeValue } from "../../core/create.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import type { VariableView } from "../../ops/state/views.ts";
import type { PredictOptions } from "../training/options.ts";
import type { Steps } from "../training/steps.ts";
import { Callback, type CallbackLike, type CallbackParams, joinRun } from "./callback.ts";

type Hook = Extract<keyof Callback, `on${string}` | "close">;

const HOOKS = /^on((Train|Test|Predict)?Batch|Train|Test|Predict|Epoch)(Begin|End)$|^onInvalidLoss$/;
const ALIASES: Partial<Record<Hook, Hook>> = { onTrainBatchBegin: "onBatchBegin", onTrainBatchEnd: "onBatchEnd" };

const methodOf = (callback: CallbackLike, hook: Hook) =>
  (callback[hook] ?? callback[ALIASES[hook] ?? hook]) as ((...args: unknown[]) => unknown) | undefined;

function checkCallback(callback: unknown): void {
  if (typeof callback !== "object" || callback === null)
    throw invalidArgument(
      `A callback must be an object with methods such as onEpochEnd, but is ${describeValue(callback)}.`,
    );
  const stray =
    isPlainObject(callback) && Object.keys(callback).find((key) => /^on[A-Z_]/.test(key) && !HOOKS.test(key));
  if (stray) throw invalidArgument(`A callback has ${stray}, which is never called. See tf.keras.callbacks.Callback.`);
}

/** Wraps each invocation of the callbacks. */
export type CallbackWrapper = (call: () => Promise<void>) => Promise<void>;

/** The callbacks of one run. They are called in the order in which they were given. */
export class CallbackList {
  readonly all: readonly CallbackLike[];
  readonly #called: readonly CallbackLike[];
  readonly #around: CallbackWrapper;

  constructor(
    callbacks: readonly CallbackLike[] | undefined,
    steps: Steps,
    params: CallbackParams,
    around: CallbackWrapper,
  ) {
    this.#around = around;
    this.all = [callbacks ?? []].flat();
    for (const callback of this.all) {
      checkCallback(callback);
      if (callback instanceof Callback) joinRun(callback, steps, params);
    }
    this.#called = this.all.filter(({ chiefOnly }) => steps.isChief || !chiefOnly);
  }

  /** Creates the callbacks of one `evaluate` or `predict`, calls `run` with them, and closes them. */
  static async during<T>(
    steps: Steps,
    options: PredictOptions,
    view: VariableView,
    run: (callbacks: CallbackList) => Promise<T>,
  ): Promise<T> {
    const params = { epochs: 1, steps: options.steps, verbose: options.verbose ?? false };
    const callbacks = new CallbackList(options.callbacks, steps, params, (call) => view.admitting(call));
    try {
      return await run(callbacks);
    } finally {
      await callbacks.call("close");
    }
  }

  has(hook: Hook): boolean {
    return this.#called.some((callback) => methodOf(callback, hook));
  }

  async call<H extends Hook>(hook: H, ...args: Parameters<NonNullable<Callback[H]>>): Promise<void> {
    if (!this.has(hook)) return;
    await this.#around(async () => {
      for (const callback of this.#called) await methodOf(callback, hook)?.apply(callback, args);
    });
  }

  #stateful(): CallbackLike[] {
    return this.all.filter((callback) => callback.getState);
  }

  getStates(): unknown[] {
    return this.#stateful().map((callback) => callback.getState?.());
  }

  async setStates(states: readonly unknown[]): Promise<void> {
    const stateful = this.#stateful();
    if (states.length !== stateful.length)
      throw failedPrecondition(`it has the state of ${states.length} callbacks, and this run ${stateful.length}.`);
    for (const [i, callback] of stateful.entries()) await callback.setState?.(states[i]);
  }
}

/** A callback made of functions. A plain object with the same functions does as well, but has no `this.model`. */
export class LambdaCallback extends Callback {
  constructor(methods: CallbackLike & ThisType<Callback>) {
    super();
    checkCallback(methods);
    Object.assign(this, methods);
  }
}
