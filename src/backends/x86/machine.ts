import { BLOCK_BYTES } from "../../compiler/ir/builder.ts";
import type { Kernel } from "../../compiler/ir/instructions.ts";
import type { Schedule } from "../../compiler/schedule/plan.ts";
import { allocate, type DType, dtypes, reinterpretStorage, type TypedArray } from "../../core/dtypes.ts";
import { resourceExhausted } from "../../core/errors.ts";
import { alignUp, KERNEL_FIELDS, Machine, type Workspace } from "../machine.ts";
import { emitX86, X86_TARGET } from "./emit.ts";
import { openNative } from "./native.node.ts";

/** Below this, zeroing costs less than the detour that avoids it. */
const UNZEROED_BYTES = 16 * 1024;

/** Runs machine code on tensors where they lie. */
export class X86Machine extends Machine {
  readonly target = X86_TARGET;
  readonly #native = openNative();
  protected readonly connection = this.#native.connection;
  protected readonly runUnits = this.#native.runUnits;

  readonly #code = new WeakMap<Kernel, number>();
  readonly #unmapper = new FinalizationRegistry<[number, number]>(([address, bytes]) =>
    this.#native.unmap(address, bytes),
  );
  #workspace: Workspace | undefined;

  protected describe(kernel: Kernel, job: Float64Array): void {
    let address = this.#code.get(kernel);
    if (address === undefined) {
      const code = emitX86(kernel);
      address = this.#native.map(code);
      this.#code.set(kernel, address);
      this.#unmapper.register(kernel, [address, code.length]);
    }
    job[KERNEL_FIELDS] = address;
  }

  #memory(bytes: number): ArrayBuffer {
    try {
      return this.#native.allocate(bytes);
    } catch (cause) {
      throw resourceExhausted(`There is no memory for ${bytes} more bytes.`, { cause });
    }
  }

  reserve(bytes: number): Workspace {
    if (!this.#workspace || this.#workspace.words.byteLength < bytes + BLOCK_BYTES) {
      this.#workspace = undefined;
      const words = new Uint32Array(this.#memory(alignUp(bytes) + BLOCK_BYTES));
      const start = this.#native.addressOf(words);
      this.#workspace = { address: alignUp(start), words, byteOffset: alignUp(start) - start };
    }
    return this.#workspace;
  }

  protected allocateLarge(dtype: DType, size: number): TypedArray {
    const bytes = size * dtypes[dtype].bytes;
    return (
      bytes < UNZEROED_BYTES ? allocate(dtype, size) : reinterpretStorage(new Uint8Array(this.#memory(bytes)), dtype)
    ) as TypedArray;
  }

  // The caller holds the buffers for as long as this takes, and their memory never moves.
  run(plan: Schedule, buffers: readonly TypedArray[], threads: number): void {
    this.launch(plan, this.reserve(this.bytesFor(plan, threads)), buffers.map(this.#native.addressOf), threads);
  }
}
