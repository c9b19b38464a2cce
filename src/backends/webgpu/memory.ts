// Pools the GPU's buffers, up to a cap. The garbage collector does not see them, and may be slow to free the tensors
// that hold them, so at the cap the oldest are moved to ordinary memory. That takes an await, unless a copy is there.

import { resourceExhausted } from "../../core/errors.ts";
import { waitForGpu } from "../../core/placement.ts";
import type { Suspension } from "../../core/suspension.ts";
import { gpuSettings } from "../gpu-settings.ts";
import type { WebGpuContext } from "./device.ts";
import { transferred } from "./transfers.ts";

/** The memory of some tensors. It refers to none of them, so that they can be collected. */
export interface GpuAllocation {
  readonly bytes: number;
  /** Absent while the elements are only in ordinary memory. */
  buffer?: GPUBuffer;
  /** The elements, once they have been downloaded. */
  saved?: ArrayBuffer;
  saving?: Promise<ArrayBuffer>;
  /** Whether it copies a tensor in ordinary memory, and can be made again from that. */
  readonly isUpload: boolean;
  /** The stretch between two awaits in which it was last used. */
  stretch?: number;
}

const SMALLEST_BUFFER = 256;

/** Four sizes to each doubling, so that buffers fit many tensors and waste under a fifth. */
function sizeClass(bytes: number): number {
  const step = Math.max(SMALLEST_BUFFER, 2 ** (Math.floor(Math.log2(bytes)) - 2));
  return Math.ceil(bytes / step) * step;
}

const hasCopy = ({ saved, isUpload }: GpuAllocation): boolean => isUpload || saved !== undefined;
const bytesOf = (blocks: readonly GpuAllocation[]): number =>
  blocks.reduce((sum, { buffer }) => sum + (buffer?.size ?? 0), 0);
const megabytes = (bytes: number): string => `${(bytes / 2 ** 20).toFixed(1)} MiB`;

export class GpuMemory {
  readonly device: WebGpuContext;
  /** The bytes of all buffers, and of those that blocks hold. */
  total = 0;
  held = 0;
  readonly #idle = new Map<number, GPUBuffer[]>();
  /** The blocks that have a buffer, the least recently used first. */
  readonly #blocks = new Set<GpuAllocation>();
  readonly #finalizers = new FinalizationRegistry<GpuAllocation>((block) => this.free(block));
  #stretch = 0;
  #isStretchOpen = false;

  constructor(device: WebGpuContext) {
    this.device = device;
  }

  /** Frees the block once `owner` has been collected. */
  tie(block: GpuAllocation, owner: object): void {
    this.#finalizers.register(owner, block);
  }

  free(block: GpuAllocation): void {
    this.#evict(block);
    block.saved = block.saving = undefined;
  }

  #evict(block: GpuAllocation): void {
    if (!block.buffer) return;
    this.held -= block.buffer.size;
    this.#blocks.delete(block);
    this.giveBack(block.buffer);
    block.buffer = undefined;
  }

  /** Commands run in order, so a buffer may be taken again while earlier ones have yet to use it. */
  giveBack(buffer: GPUBuffer): void {
    if (!this.#idle.get(buffer.size)?.push(buffer)) this.#idle.set(buffer.size, [buffer]);
  }

  /** Notes a use of the block, which has this buffer from now on. */
  assign(block: GpuAllocation, buffer: GPUBuffer): void {
    if (!this.#blocks.delete(block)) this.held += buffer.size;
    this.#blocks.add(Object.assign(block, { buffer, stretch: this.#stretch }));
    if (this.#isStretchOpen) return;
    this.#isStretchOpen = true;
    queueMicrotask(() => {
      [this.#stretch, this.#isStretchOpen] = [this.#stretch + 1, false];
    });
  }

  /** A buffer of at least so many bytes. The blocks in `needed` keep theirs. */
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
    for (const block of this.#blocks) {
      if (!hasCopy(block) || needed.includes(block)) continue;
      this.#evict(block);
      return true;
    }
    return false;
  }

  #unsaved(): GpuAllocation[] {
    return [...this.#blocks].filter((block) => !hasCopy(block));
  }

  #exhausted(size: number, needed: readonly GpuAllocation[]): Error {
    const facts = `The GPU's buffers would pass their cap of ${megabytes(gpuSettings.memoryLimit)} with ${megabytes(size)} more.`;
    const advice = this.#unsaved().every((block) => needed.includes(block))
      ? "One step needs all of them. Raise tf.config.gpuMemoryLimit, or use a smaller batch."
      : "Tensors are freed only while the program awaits. Await a result's data() in each iteration of the loop, " +
        "declare results with `using`, or raise tf.config.gpuMemoryLimit.";
    return resourceExhausted(`${facts} ${advice}`);
  }

  /**
   * The wait after which buffers of these sizes can be taken beside the `needed` blocks, if there is no room for them now.
   * It moves other tensors to ordinary memory. Where that cannot help, `take` reports the lack.
   */
  roomFor(sizes: readonly number[], needed: readonly GpuAllocation[]): Suspension | undefined {
    const { memoryLimit } = gpuSettings;
    const uploads = needed.filter(({ buffer }) => !buffer).map(({ bytes }) => bytes);
    const wanted = [...sizes, ...uploads].reduce((sum, bytes) => sum + sizeClass(bytes), 0);
    if (this.held + wanted <= memoryLimit) return undefined;
    const movable = this.#unsaved().filter((block) => !needed.includes(block));
    const excess = bytesOf(movable) + bytesOf([...new Set(needed)]) + wanted - memoryLimit;
    if (excess <= 0 || movable.length === 0) return undefined;
    const wait = waitForGpu(() => this.#spill(movable, Math.max(excess, memoryLimit / 4)));
    // A program that filled the memory without awaiting would only fill the queue next.
    const awaits =
      bytesOf(movable.filter(({ stretch }) => stretch === this.#stretch)) + Math.max(0, ...sizes) <= memoryLimit / 2;
    const refuse = (): never => {
      throw this.#exhausted(wanted, needed);
    };
    return awaits ? wait : { ...wait, now: refuse, mayBeQueued: false };
  }

  /** The block's elements in ordinary memory. From then on its buffer can be taken at any time. */
  async save(block: GpuAllocation): Promise<ArrayBuffer> {
    const read = (): Promise<ArrayBuffer> => this.device.read(block.buffer as GPUBuffer, block.bytes);
    const saving = block.saving ?? transferred("from GPU", block.bytes, read);
    block.saving = saving;
    const saved = await saving;
    // Unless it was freed meanwhile.
    if (block.saving === saving) block.saved = saved;
    return saved;
  }

  /** Saves the first of these blocks, up to about so many bytes. */
  #spill(blocks: readonly GpuAllocation[], bytes: number): Promise<unknown> {
    const saves: Promise<unknown>[] = [];
    for (let i = 0, sum = 0; i < blocks.length && sum < bytes; i++) {
      sum += blocks[i].buffer?.size ?? 0;
      if (blocks[i].buffer) saves.push(this.save(blocks[i]));
    }
    return Promise.all(saves);
  }

  /** For a program that is waiting anyway: makes half of the cap available to whatever it does before it next waits. */
  async makeRoom(): Promise<void> {
    const { memoryLimit } = gpuSettings;
    if (this.held <= memoryLimit / 2) return;
    const unsaved = this.#unsaved();
    if (bytesOf(unsaved) > memoryLimit / 2) await this.#spill(unsaved, bytesOf(unsaved) - memoryLimit / 4);
  }
}
