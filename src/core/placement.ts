// What all layers need to know about devices. A tensor on a GPU travels through variables, lists and plans like any other.
// Whoever needs its elements plans a transfer first; reading them without one is an error.

import { failedPrecondition } from "./errors.ts";
import { formatShape } from "./shape.ts";
import type { Suspendable, Suspension } from "./suspension.ts";
import type { HostTensor } from "./tensor.ts";

/** The CPU, or the index of a GPU. Where there is no GPU, ops run on the CPU either way. */
export type Place = "CPU" | number;

/** Where the ops that are called now run. */
export const placement: { current: Place } = { current: 0 };

export function onPlace<T>(place: Place, body: () => T): T {
  const outer = placement.current;
  placement.current = place;
  try {
    return body();
  } finally {
    placement.current = outer;
  }
}

export const onCpu = <T>(body: () => T): T => onPlace("CPU", body);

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
