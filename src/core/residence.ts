// What the rest of the runtime needs to know of tensors that lie on a GPU. They travel through variables, lists and
// the executor like any others. Code that needs their elements raises `Unready`, and is run again once they have come.

import { type StatusCode, StatusError } from "./errors.ts";
import { formatShape } from "./shape.ts";
import { runLater, runWhilePossible, type Suspendable, type Suspension } from "./suspension.ts";
import type { HostTensor } from "./tensor.ts";

export const residence = {
  /** Whether a GPU has ever been started. Until then every tensor is in ordinary memory. */
  hasDevice: false,
  /** Whether the ops that are called now must run on the CPU. */
  isOnCpu: false,
};

/** Runs `body` with its ops on the CPU, or, if not `isOnCpu`, wherever they run best. */
export function onCpu<T>(body: () => T, isOnCpu = true): T {
  const outer = residence.isOnCpu;
  residence.isOnCpu = isOnCpu;
  try {
    return body();
  } finally {
    residence.isOnCpu = outer;
  }
}

/** An error for a caller that cannot wait. For one that can, `remedy` removes its cause. It comes before any effect. */
export class Unready extends StatusError {
  readonly #remedy: () => Promise<unknown>;
  readonly #mayBeQueued: boolean;

  constructor(code: StatusCode, message: string, remedy: () => Promise<unknown>, mayBeQueued = true) {
    super(code, message);
    this.#remedy = remedy;
    this.#mayBeQueued = mayBeQueued;
  }

  get step(): Suspension {
    const refuse = (): never => {
      throw this;
    };
    const now = this.#mayBeQueued ? undefined : refuse;
    return { what: "Waiting for the GPU", now, later: this.#remedy, mayBeQueued: this.#mayBeQueued };
  }
}

export const isOnDevice = (tensor: HostTensor): boolean => tensor.isOnDevice;

/** The error for reading these tensors, which are on the GPU. */
export function unfetched(tensors: readonly HostTensor[]): Unready {
  const [{ dtype, shape }] = tensors;
  return new Unready(
    "FAILED_PRECONDITION",
    `This ${dtype} ${formatShape(shape)} tensor is on the GPU, which cannot be read synchronously. ` +
      "Use await tensor.data() or await tensor.array() instead.",
    () => Promise.all(tensors.map((tensor) => tensor.settled())),
  );
}

export function requireElements(tensors: readonly HostTensor[]): void {
  if (residence.hasDevice && tensors.some(isOnDevice)) throw unfetched(tensors.filter(isOnDevice));
}

/** Pauses until the elements of all these tensors can be read. */
export function* fetched(tensors: readonly HostTensor[]): Suspendable<void> {
  if (tensors.some(isOnDevice)) yield unfetched(tensors.filter(isOnDevice)).step;
}

/** Calls `attempt`, and pauses and calls it again for as long as it raises `Unready`. */
export function* retrying<T>(attempt: (isRetry: boolean) => T): Suspendable<T> {
  for (let isRetry = false; ; isRetry = true) {
    try {
      return attempt(isRetry);
    } catch (error) {
      if (!(error instanceof Unready)) throw error;
      yield error.step;
    }
  }
}

/** As `retrying`, for code that awaits. The first attempt is made at once. */
export async function whenReady<T>(attempt: () => T): Promise<T> {
  const progress = runWhilePossible(retrying(attempt));
  return "rest" in progress ? runLater(progress.rest) : progress.result;
}
