// Pools the GPU's buffers, up to a cap. The garbage collector does not see them, and may be slow to free the tensors
// that hold them, so at the cap the oldest are moved to host memory. That takes an await, unless a copy is there.

import type { GpuTarget } from "../../compiler/gpu/target.ts";
import { resourceExhausted } from "../../core/errors.ts";
import { waitForGpu } from "../../core/placement.ts";
import type { Suspension } from "../../core/suspension.ts";
import type { GpuBuffer, GpuContext } from "./context.ts";
import { Downloads } from "./downloads.ts";
import { gpuSettings } from "./settings.ts";
import { transferred } from "./transfers.ts";

/** A piece of GPU memory. It does not refer to the tensors that use it, so that they can be collected. */
export interface GpuAllocation {
  readonly bytes: number;
  /** Absent while the elements are only in host memory. */
  buffer?: GpuBuffer;
  /** The elements, once they have been downloaded. */
  saved?: ArrayBuffer;
  saving?: Promise<ArrayBuffer>;
  /** Whether it copies a tensor in host memory, and can be made again from that. */
  readonly isUpload: boolean;
  /** When it was last used. The count goes up each time the program awaits. */
  tick?: number;
}

const SMALLEST_BUFFER = 256;
const MAX_STAGING_BYTES = 2 ** 24;

/** Four sizes to each doubling, so that buffers fit many tensors and waste under a fifth. */
function sizeClass(bytes: number): number {
  const step = Math.max(SMALLEST_BUFFER, 2 ** (Math.floor(Math.log2(bytes)) - 2));
  return Math.ceil(bytes / step) * step;
}

const hasCopy = ({ saved, isUpload }: GpuAllocation): boolean => isUpload || saved !== undefined;
const bytesOf = (allocations: readonly GpuAllocation[]): number =>
  allocations.reduce((sum, { buffer }) => sum + (buffer?.size ?? 0), 0);
const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

export const outOfMemory = (bytes: number): Error =>
  resourceExhausted(
    `The GPU has no memory for ${megabytes(bytes)} more. No variable was changed by this step, and other tensors are as they were. ` +
      "Try it again, which moves tensors to host memory first, or use a smaller batch.",
  );

export class GpuMemory {
  readonly context: GpuContext;
  /** The bytes of all buffers, and of those that allocations hold. */
  total = 0;
  held = 0;
  readonly #idle = new Map<number, GpuBuffer[]>();
  /** The allocations that have a buffer, the least recently used first. */
  readonly #allocations = new Set<GpuAllocation>();
  readonly #finalizers = new FinalizationRegistry<GpuAllocation>((allocation) => this.free(allocation));
  readonly #downloads: Downloads;
  /** The buffers that are being downloaded, and whether each goes back to the pool afterwards. */
  readonly #reading = new Map<GpuBuffer, boolean>();
  /** What the pool had when the device last ran out of memory. It grows past that only when it has no other way. */
  #ceiling = Number.POSITIVE_INFINITY;
  #tick = 0;
  #isTickOpen = false;

  constructor(context: GpuContext) {
    this.context = context;
    this.#downloads = new Downloads(context);
  }

  /** The cap on the buffers and the staging memory together. */
  get limit(): number {
    return gpuSettings.memoryLimit ?? this.context.defaultLimit;
  }

  get #stagingBytes(): number {
    return Math.min(MAX_STAGING_BYTES, 2 ** Math.floor(Math.log2(this.limit / 16)));
  }

  /** The most that the buffers may take. */
  get #room(): number {
    return Math.min(this.limit - this.#stagingBytes, this.#ceiling);
  }

  get target(): GpuTarget {
    const { target, largestBuffer } = this.context;
    return { ...target, maxStoredScores: Math.min(largestBuffer, this.limit / 8) / 4 };
  }

  /** Frees the allocation once `owner` has been collected. */
  freeWith(allocation: GpuAllocation, owner: object): void {
    this.#finalizers.register(owner, allocation);
  }

  free(allocation: GpuAllocation): void {
    this.#evict(allocation);
    allocation.saved = allocation.saving = undefined;
  }

  /** Lets go of a buffer that the device never made, so that the allocation's copy is uploaded again. */
  dropIfInvalid(allocation: GpuAllocation): void {
    if (allocation.buffer?.isInvalid && hasCopy(allocation)) this.#evict(allocation);
  }

  #evict(allocation: GpuAllocation): void {
    if (!allocation.buffer) return;
    this.held -= allocation.buffer.size;
    this.#allocations.delete(allocation);
    this.giveBack(allocation.buffer);
    allocation.buffer = undefined;
  }

  /** Commands run in order, so a buffer may be taken again while earlier ones have yet to use it. */
  giveBack(buffer: GpuBuffer): void {
    if (this.#reading.has(buffer)) this.#reading.set(buffer, true);
    else if (!this.#idle.get(buffer.size)?.push(buffer)) this.#idle.set(buffer.size, [buffer]);
  }

  /** Gives the allocation this buffer, and marks it as the most recently used. */
  assign(allocation: GpuAllocation, buffer: GpuBuffer): void {
    if (!this.#allocations.delete(allocation)) this.held += buffer.size;
    this.#allocations.add(Object.assign(allocation, { buffer, tick: this.#tick }));
    if (this.#isTickOpen) return;
    this.#isTickOpen = true;
    queueMicrotask(() => {
      [this.#tick, this.#isTickOpen] = [this.#tick + 1, false];
    });
  }

  /** A buffer of at least so many bytes. The allocations in `needed` keep theirs. */
  take(bytes: number, needed: readonly GpuAllocation[]): GpuBuffer {
    const { largestBuffer } = this.context;
    if (bytes > largestBuffer) {
      throw resourceExhausted(
        `A tensor of ${megabytes(bytes)} is beyond this GPU's limit of ${megabytes(largestBuffer)} for one buffer. ` +
          'Use a smaller batch, or run this part under tf.device("/device:CPU:0", ...).',
      );
    }
    const size = Math.min(sizeClass(bytes), largestBuffer);
    for (let isRefused = false; ; ) {
      const idle = this.total <= this.#room ? this.#idle.get(size)?.pop() : undefined;
      if (idle && !idle.isInvalid) return idle;
      if (idle) continue;
      if (this.total + size <= this.#room) {
        const buffer = this.#create(size);
        if (buffer) return buffer;
        isRefused = true;
      }
      if (this.#destroyIdle() || this.#evictCopied(needed)) continue;
      if (isRefused) throw outOfMemory(size);
      if (this.#ceiling === Number.POSITIVE_INFINITY) throw this.#exhausted(size, needed);
      this.#ceiling = Number.POSITIVE_INFINITY;
    }
  }

  #create(size: number): GpuBuffer | undefined {
    const noteRefusal = (): void => {
      this.total -= size;
      this.#ceiling = this.total;
    };
    const buffer = this.context.createBuffer(size, noteRefusal);
    this.total += size;
    if (!buffer) noteRefusal();
    return buffer;
  }

  #destroyIdle(): boolean {
    for (const [size, buffers] of this.#idle) {
      const buffer = buffers.pop();
      if (buffers.length === 0) this.#idle.delete(size);
      if (!buffer) continue;
      if (!buffer.isInvalid) this.total -= size;
      this.context.destroy(buffer);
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
    return [...this.#allocations].filter((allocation) => !hasCopy(allocation) && !allocation.buffer?.isInvalid);
  }

  #exhausted(size: number, needed: readonly GpuAllocation[]): Error {
    const facts = `The GPU's buffers would pass their cap of ${megabytes(this.limit)} with ${megabytes(size)} more.`;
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
    const room = this.#room;
    const uploads = needed.filter(({ buffer }) => !buffer).map(({ bytes }) => bytes);
    const wanted = [...sizes, ...uploads].reduce((sum, bytes) => sum + sizeClass(bytes), 0);
    if (this.held + wanted <= room) return undefined;
    const movable = this.#unsaved().filter((allocation) => !needed.includes(allocation));
    const excess = bytesOf(movable) + bytesOf([...new Set(needed)]) + wanted - room;
    if (excess <= 0 || movable.length === 0) return undefined;
    const wait = waitForGpu(() => this.#spill(movable, Math.max(excess, room / 4)));
    // A program that filled the memory without awaiting gets an error, since its queued work would grow without bound.
    const awaits = bytesOf(movable.filter(({ tick }) => tick === this.#tick)) + Math.max(0, ...sizes) <= this.limit / 2;
    const refuse = (): never => {
      throw this.#exhausted(wanted, needed);
    };
    return awaits ? wait : { ...wait, now: refuse, mayBeQueued: false };
  }

  async #download(buffer: GpuBuffer, bytes: number): Promise<ArrayBuffer> {
    this.#reading.set(buffer, false);
    try {
      return await transferred("from GPU", bytes, () => this.#downloads.read(buffer, bytes, this.#stagingBytes));
    } finally {
      const isIdle = this.#reading.get(buffer);
      this.#reading.delete(buffer);
      if (isIdle) this.giveBack(buffer);
    }
  }

  /** The allocation's elements in host memory. From then on its buffer can be taken at any time. */
  async save(allocation: GpuAllocation): Promise<ArrayBuffer> {
    const saving = allocation.saving ?? this.#download(allocation.buffer as GpuBuffer, allocation.bytes);
    allocation.saving = saving;
    try {
      const saved = await saving;
      // Unless it was freed meanwhile.
      if (allocation.saving === saving) allocation.saved = saved;
      return saved;
    } catch (error) {
      allocation.saving = undefined;
      throw error;
    }
  }

  /** Saves the first of these allocations, up to about so many bytes. */
  #spill(allocations: readonly GpuAllocation[], bytes: number): Promise<unknown> {
    const saves: Promise<unknown>[] = [];
    for (let i = 0, sum = 0; i < allocations.length && sum < bytes; i++) {
      const { buffer } = allocations[i];
      sum += buffer?.size ?? 0;
      // A buffer that the device never made has nothing to save, and its own readers get the error.
      if (buffer) saves.push(this.save(allocations[i]).catch((error) => buffer.isInvalid || Promise.reject(error)));
    }
    return Promise.all(saves);
  }

  /** Spills until half of the cap can be taken without a wait. It is called when the program is waiting anyway. */
  async makeRoom(): Promise<void> {
    const room = this.#room;
    if (this.held <= room / 2) return;
    const unsaved = this.#unsaved();
    if (bytesOf(unsaved) > room / 2) await this.#spill(unsaved, bytesOf(unsaved) - room / 4);
  }
}
