// What all layers need to know about devices. A tensor on a GPU travels through variables, lists and plans like any other.
// Whoever needs its elements plans a transfer first; reading them without one is an error.

import { failedPrecondition } from "./errors.ts";
import { formatShape } from "./shape.ts";
import type { Suspendable, Suspension } from "./suspension.ts";
import type { HostTensor } from "./tensor.ts";

/** Whether the ops that are called now must run on the CPU. */
export const placement = { isPinnedToCpu: false };

/** Runs `body` with its ops on the CPU or, if not `isPinned`, wherever they run best. */
export function onCpu<T>(body: () => T, isPinned = true): T {
  const outer = placement.isPinnedToCpu;
  placement.isPinnedToCpu = isPinned;
  try {
    return body();
  } finally {
    placement.isPinnedToCpu = outer;
  }
}

export const isOnDevice = (tensor: HostTensor): boolean => tensor.isOnDevice;

export const notTransferred = ({ dtype, dims }: HostTensor): Error =>
  failedPrecondition(
    `This ${dtype} ${formatShape(dims)} tensor is on the GPU, which cannot be read synchronously. ` +
      "Use await tensor.data() or await tensor.array() instead.",
  );

/** A wait for the GPU. A synchronous op or function call that meets one leaves the rest of its work to the queue. */
export const waitForGpu = (later: () => Promise<unknown>): Suspension => ({
  what: "Waiting for the GPU",
  later,
  mayBeQueued: true,
});

/** The transfer of those tensors that are on a GPU to host memory, if there are any. */
export function transferOf(tensors: readonly HostTensor[]): Suspension | undefined {
  if (!tensors.some(isOnDevice)) return undefined;
  return waitForGpu(() => Promise.all(tensors.filter(isOnDevice).map((tensor) => tensor.settled())));
}

/** Pauses until the elements of all these tensors can be read. */
export function* transferToHost(tensors: readonly HostTensor[]): Suspendable<void> {
  const transfer = transferOf(tensors);
  if (transfer) yield transfer;
}

/** The wait for the deferred bounds checks behind these tensors, if any are open. It fails if one of them does. */
export function checksOf(tensors: readonly HostTensor[]): Suspension | undefined {
  if (!tensors.some((tensor) => tensor.checks)) return undefined;
  return waitForGpu(() => Promise.all(tensors.map((tensor) => tensor.checks)));
}
