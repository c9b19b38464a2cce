// Tensors on the GPU.

import type { DType, Storage } from "../../core/dtypes.ts";
import { failedPrecondition } from "../../core/errors.ts";
import { notTransferred } from "../../core/placement.ts";
import { formatShape, type Shape } from "../../core/shape.ts";
import { HostTensor, type TensorInfo } from "../../core/tensor.ts";
import { gpuSettings } from "../gpu-settings.ts";
import type { GpuAllocation, GpuMemory } from "./memory.ts";
import { fromWords } from "./transfers.ts";
import type { Verdict } from "./verdict.ts";

/** Smaller tensors make enough garbage in the JavaScript heap by themselves. */
const MIN_BALLAST = 2 ** 16;

/** What a tensor shares with its reshapes. Its block is freed when it is collected, or all of them are disposed of. */
export class Holding {
  readonly memory: GpuMemory;
  readonly block: GpuAllocation;
  /** Never touched, so it takes no memory. But the collector counts it, and comes sooner when the pool is filling. */
  readonly ballast: ArrayBuffer | undefined;
  verdict: Verdict | undefined;
  /** The tensors that were handed out or kept, and have not been disposed of. */
  holders = 0;
  isFreed = false;
  /** Whether the program has awaited the elements. That a block was spilled must not decide what can be read. */
  isFetched = false;

  constructor(memory: GpuMemory, block: GpuAllocation) {
    this.memory = memory;
    this.block = block;
    const isFilling = memory.held > gpuSettings.memoryLimit / 8;
    this.ballast = isFilling && block.bytes >= MIN_BALLAST ? new ArrayBuffer(block.bytes) : undefined;
    memory.tie(block, this);
  }

  free(): void {
    this.isFreed = true;
    this.memory.free(this.block);
  }
}

/** It stands wherever a tensor in ordinary memory can, but its `storage` is an error until it has been transferred. */
export class DeviceTensor<D extends DType = DType> extends HostTensor<D> {
  readonly #holding: Holding;
  #storage: Storage<D> | undefined;
  /** One that is only passing between steps does not count among the holders. */
  #state: "passing" | "handedOut" | "kept" | "disposed" = "passing";

  static {
    // biome-ignore lint/complexity/noThisInStatic: the class's name is not bound yet in every build
    Object.defineProperty(this.prototype, "storage", {
      get(this: DeviceTensor) {
        return this.#elements();
      },
      set() {},
    });
  }

  constructor(dtype: D, shape: Shape, holding: Holding) {
    super(dtype, shape, undefined as never);
    this.#holding = holding;
  }

  get holding(): Holding {
    if (this.#state !== "disposed" && !this.#holding.isFreed) return this.#holding;
    throw failedPrecondition(
      `This ${this.dtype} ${formatShape(this.dims)} tensor was disposed of, by \`using\` or Symbol.dispose.`,
    );
  }

  #elements(): Storage<D> {
    const { isFetched, block } = this.holding;
    if (!isFetched) throw notTransferred(this);
    this.#storage ??= fromWords(this.dtype, block.saved as ArrayBuffer) as Storage<D>;
    return this.#storage;
  }

  override get isOnDevice(): boolean {
    return !this.#holding.isFetched;
  }

  override get checks(): Promise<void> | undefined {
    return this.#holding.verdict?.doubt;
  }

  /** A copy in ordinary memory, whatever the checks say. It stays good if this tensor is disposed of meanwhile. */
  async download(): Promise<HostTensor<D>> {
    const { memory, block } = this.holding;
    return new HostTensor(this.dtype, this.dims, fromWords(this.dtype, await memory.save(block)) as Storage<D>);
  }

  override async settled(): Promise<HostTensor<D>> {
    const { holding } = this;
    if (holding.isFetched) return new HostTensor(this.dtype, this.dims, this.storage);
    const [copy] = await Promise.all([this.download(), this.checks, holding.memory.makeRoom()]);
    holding.isFetched = true;
    return copy;
  }

  override info(): TensorInfo {
    return this.isOnDevice ? { dtype: this.dtype, shape: this.dims } : super.info();
  }

  /** Ops and function calls hand out each result through this. */
  override withShape(shape: Shape): HostTensor<D> {
    const tensor = new DeviceTensor(this.dtype, shape, this.holding);
    tensor.#state = "handedOut";
    this.#holding.holders++;
    return tensor;
  }

  override keep(): void {
    if (this.#state === "passing") this.#holding.holders++;
    if (this.#state !== "disposed") this.#state = "kept";
  }

  override [Symbol.dispose](): void {
    if (this.#state !== "handedOut") return;
    this.#state = "disposed";
    if (--this.#holding.holders === 0) this.#holding.free();
  }

  override toString(): string {
    const isGone = this.#state === "disposed" || this.#holding.isFreed;
    if (!isGone && !this.isOnDevice) return super.toString();
    return `Tensor ${this.dtype} ${formatShape(this.dims)} (${isGone ? "disposed of" : "on the GPU"})`;
  }
}
