// Pools the GPU's buffers, up to a cap. The garbage collector does not see them, and may be slow to free the tensors
// that hold them, so at the cap the oldest are moved to host memory. That takes an await, unless a copy is there.

import { resourceExhausted } from "../../core/errors.ts";
import { waitForGpu } from "../../core/placement.ts";
import type { Suspension } from "../../core/suspension.ts";
import { gpuSettings } from "../gpu-settings.ts";
import type { WebGpuContext } from "./device.ts";
import { transferred } from "./transfers.ts";

/** A piece of GPU memory. It does not refer to the tensors that use it, so that they can be collected. */
export interface GpuAllocation {
  readonly bytes: number;
  /** Absent while the elements are only in host memory. */
  buffer?: GPUBuffer;
  /** The elements, once they have been downloaded. */
  saved?: ArrayBuffer;
  saving?: Promise<ArrayBuffer>;
  /** Whether it copies a tensor in host memory, and can be made again from that. */
  readonly isUpload: boolean;
  /** When it was last used. The count goes up each time the program awaits. */
  tick?: number;
}

const SMALLEST_BUFFER = 256;

/** Four sizes to each doubling, so that buffers fit many tensors and waste under a fifth. */
function sizeClass(bytes: number): number {
  const step = Math.max(SMALLEST_BUFFER, 2 ** (Math.floor(Math.log2(bytes)) - 2));
  return Math.ceil(bytes / step) * step;
}

const hasCopy = ({ saved, isUpload }: GpuAllocation): boolean => isUpload || saved !== undefined;
const bytesOf = (allocations: readonly GpuAllocation[]): number =>
  allocations.reduce((sum, { buffer }) => sum + (buffer?.size ?? 0), 0);
const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

export class GpuMemory {
  readonly device: WebGpuContext;
  /** The bytes of all buffers, and of those that allocations hold. */
  total = 0;
  held = 0;
  readonly #idle = new Map<number, GPUBuffer[]>();
  /** The allocations that have a buffer, the least recently used first. */
  readonly #allocations = new Set<GpuAllocation>();
  readonly #finalizers = new FinalizationRegistry<GpuAllocation>((allocation) => this.free(allocation));
  #tick = 0;
  #isTickOpen = false;

  constructor(device: WebGpuContext) {
    this.device = device;
  }

  /** Frees the allocation once `owner` has been collected. */
  freeWith(allocation: GpuAllocation, owner: object): void {
    this.#finalizers.register(owner, allocation);
  }

  free(allocation: GpuAllocation): void {
    this.#evict(allocation);
    allocation.saved = allocation.saving = undefined;
  }

  #evict(allocation: GpuAllocation): void {
    if (!allocation.buffer) return;
    this.held -= allocation.buffer.size;
    this.#allocations.delete(allocation);
    this.giveBack(allocation.buffer);
    allocation.buffer = undefined;
  }

  /** Commands run in order, so a buffer may be taken again while earlier ones have yet to use it. */
  giveBack(buffer: GPUBuffer): void {
    if (!this.#idle.get(buffer.size)?.push(buffer)) this.#idle.set(buffer.size, [buffer]);
  }

  /** Gives the allocation this buffer, and marks it as the most recently used. */
  assign(allocation: GpuAllocation, buffer: GPUBuffer): void {
    if (!this.#allocations.delete(allocation)) this.held += buffer.size;
    this.#allocations.add(Object.assign(allocation, { buffer, tick: this.#tick }));
    if (this.#isTickOpen) return;
    this.#isTickOpen = true;
    queueMicrotask(() => {
      [this.#tick, this.#isTickOpen] = [this.#tick + 1, false];
    });
  }

  /** A buffer of at least so many bytes. The allocations in `needed` keep theirs. */
  take(bytes: number, needed: readonly GpuAllocation[]): GPUBuffer {
    const { largestBuffer } = this.device;
    if (bytes > largestBuffer) {
      throw resourceExhausted(
        `A tensor of ${megabytes(bytes)} is beyond this GPU's limit of ${megabytes(largestBuffer)} for one buffer. ` +
          'Use a smaller batch, or run this part under tf.device("/device:CPU:0", ...).',
      );
    }
    const size = Math.min(sizeClass(bytes), largestBuffer);
    for (;;) {
      const idle = this.total <= gpuSettings.memoryLimit ? this.#idle.get(size)?.pop() : undefined;
      if (idle) return idle;
      if (this.total + size <= gpuSettings.memoryLimit) break;
      if (!this.#destroyIdle() && !this.#evictCopied(needed)) throw this.#exhausted(size, needed);
    }
    this.total += size;
    return this.device.createStorage(size);
  }

  #destroyIdle(): boolean {
    for (const [size, buffers] of this.#idle) {
      const buffer = buffers.pop();
      if (buffers.length === 0) this.#idle.delete(size);
      if (!buffer) continue;
      this.total -= size;
      this.device.destroy(buffer);
      return true;
    }
    return false;
  }

  #evictCopied(needed: readonly GpuAllocation[]): boolean {
    for (const allocation of this.#allocations) {
      if (!hasCopy(allocation) || needed.includes(allocation)) continue;
      this.#evict(allocation);
      return true;
    }
    return false;
  }

  #unsaved(): GpuAllocation[] {
    return [...this.#allocations].filter((allocation) => !hasCopy(allocation));
  }

  #exhausted(size: number, needed: readonly GpuAllocation[]): Error {
    const facts = `The GPU's buffers would pass their cap of ${megabytes(gpuSettings.memoryLimit)} with ${megabytes(size)} more.`;
    const advice = this.#unsaved().every((allocation) => needed.includes(allocation))
      ? "One step needs all of them. Raise tf.config.gpuMemoryLimit, or use a smaller batch."
      : "Tensors are freed only while the program awaits. Await a result's data() in each iteration of the loop, " +
        "declare results with `using`, or raise tf.config.gpuMemoryLimit.";
    return resourceExhausted(`${facts} ${advice}`);
  }

  /**
   * The wait after which buffers of these sizes can be taken beside the `needed` allocations, if there is no room for them now.
   * It moves other tensors to host memory. Where that cannot help, `take` reports the lack.
   */
  roomFor(sizes: readonly number[], needed: readonly GpuAllocation[]): Suspension | undefined {
    const { memoryLimit } = gpuSettings;
    const uploads = needed.filter(({ buffer }) => !buffer).map(({ bytes }) => bytes);
    const wanted = [...sizes, ...uploads].reduce((sum, bytes) => sum + sizeClass(bytes), 0);
    if (this.held + wanted <= memoryLimit) return undefined;
    const movable = this.#unsaved().filter((allocation) => !needed.includes(allocation));
    const excess = bytesOf(movable) + bytesOf([...new Set(needed)]) + wanted - memoryLimit;
    if (excess <= 0 || movable.length === 0) return undefined;
    const wait = waitForGpu(() => this.#spill(movable, Math.max(excess, memoryLimit / 4)));
    // A program that filled the memory without awaiting gets an error, since its queued work would grow without bound.
    const awaits =
      bytesOf(movable.filter(({ tick }) => tick === this.#tick)) + Math.max(0, ...sizes) <= memoryLimit / 2;
    const refuse = (): never => {
      throw this.#exhausted(wanted, needed);
    };
    return awaits ? wait : { ...wait, now: refuse, mayBeQueued: false };
  }

  /** The allocation's elements in host memory. From then on its buffer can be taken at any time. */
  async save(allocation: GpuAllocation): Promise<ArrayBuffer> {
    const read = (): Promise<ArrayBuffer> => this.device.read(allocation.buffer as GPUBuffer, allocation.bytes);
    const saving = allocation.saving ?? transferred("from GPU", allocation.bytes, read);
    allocation.saving = saving;
    const saved = await saving;
    // Unless it was freed meanwhile.
    if (allocation.saving === saving) allocation.saved = saved;
    return saved;
  }

  /** Saves the first of these allocations, up to about so many bytes. */
  #spill(allocations: readonly GpuAllocation[], bytes: number): Promise<unknown> {
    const saves: Promise<unknown>[] = [];
    for (let i = 0, sum = 0; i < allocations.length && sum < bytes; i++) {
      sum += allocations[i].buffer?.size ?? 0;
      if (allocations[i].buffer) saves.push(this.save(allocations[i]));
    }
    return Promise.all(saves);
  }

  /** Spills until half of the cap can be taken without a wait. It is called when the program is waiting anyway. */
  async makeRoom(): Promise<void> {
    const { memoryLimit } = gpuSettings;
    if (this.held <= memoryLimit / 2) return;
    const unsaved = this.#unsaved();
    if (bytesOf(unsaved) > memoryLimit / 2) await this.#spill(unsaved, bytesOf(unsaved) - memoryLimit / 4);
  }
}
