// What the GPU runtime needs of a driver. Its commands take effect in the order in which they are given.

import type { GpuSchedule } from "../../compiler/gpu/plan.ts";
import type { GpuTarget } from "../../compiler/gpu/target.ts";

export interface GpuBuffer {
  readonly size: number;
  /** Set by a driver that tells only afterwards that it had no memory for it. */
  readonly isInvalid?: boolean;
}

export interface LoadedSchedule<Buffer> {
  /**
   * Queues the dispatches on these buffers. If the driver has yet to say that it could do so, this gives a promise, which
   * rejects if the results were not written.
   */
  launch(buffers: readonly Buffer[]): Promise<void> | undefined;
}

export interface GpuContext<Buffer extends GpuBuffer = GpuBuffer> {
  readonly target: Omit<GpuTarget, "maxStoredScores">;
  /** In bytes: the largest buffer that a kernel can bind, and the cap on all of them unless the program sets one. */
  readonly largestBuffer: number;
  readonly defaultLimit: number;
  readonly isLost: boolean;
  /** Throws the error that says why the device was lost, if it was. */
  checkAlive(): void;

  /** `undefined` if the device has no room. A driver that finds that out later calls `onRefusal` then. */
  createBuffer(size: number, onRefusal: () => void): Buffer | undefined;
  destroy(buffer: Buffer): void;
  write(buffer: Buffer, bytes: Uint8Array): void;
  /** Fills `target` from an offset in the buffer, by way of staging memory of that size. Nothing may write the buffer meanwhile. */
  read(buffer: Buffer, offset: number, target: Uint8Array): Promise<void>;
  load(schedule: GpuSchedule): LoadedSchedule<Buffer>;
}
