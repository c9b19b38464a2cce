import { KernelBuilder } from "../../compiler/ir/builder.ts";
import type { Kernel } from "../../compiler/ir/instructions.ts";
import { DEFAULT_CACHES, DEFAULT_COSTS, targetFor } from "../../compiler/ir/target.ts";
import type { KernelSequence } from "../../compiler/schedule/schedule.ts";
import { measureCompile } from "../../core/built-in-metrics.ts";
import { allocate, type DType, type TypedArray } from "../../core/dtypes.ts";
import { inSlices } from "../../core/suspension.ts";
import { alignUp, KERNEL_FIELDS, type Loan, Machine, type Workspace } from "../machine.ts";
import type { RunUnits } from "../threads/crew.ts";
import { emitWasm } from "./emit.ts";
import { Heap } from "./heap.ts";
import { hasInstruction } from "./selection.ts";

/** WebAssembly hides the processor, so this assumes the fewest registers. Engines keep a few for themselves. */
const WASM_TARGET = targetFor({
  name: "wasm",
  vectorBytes: 16,
  pointerBytes: 4,
  vectorRegisters: 16,
  reservedVectorRegisters: 4,
  integerRegisters: 11,
  unrollsSums: false,
  prefetches: false,
  hasInstruction,
  caches: DEFAULT_CACHES,
  costs: DEFAULT_COSTS,
});

/** Each thread compiles a kernel when it first meets it, from the bytes in the shared memory. */
function connect(memory: WebAssembly.Memory): RunUnits {
  const MAX_INSTANCES = 2048;
  const instances = new Map<number, (...args: number[]) => void>();
  return (job, firstUnit, endUnit, thread) => {
    let run = instances.get(job[4]);
    if (!run) {
      // Growing by nothing refreshes this thread's idea of the memory's size.
      if (memory.buffer.byteLength < job[5] + job[6]) memory.grow(0);
      const module = new WebAssembly.Module(new Uint8Array(memory.buffer, job[5], job[6]).slice());
      run = new WebAssembly.Instance(module, { host: { memory } }).exports.run as (...args: number[]) => void;
      if (instances.size >= MAX_INSTANCES) instances.clear();
      instances.set(job[4], run);
    }
    run(job[0], job[1], firstUnit, endUnit, job[2] + thread * job[3]);
  };
}

function hasRelaxedMultiplyAdd(): boolean {
  const k = new KernelBuilder(WASM_TARGET);
  k.fma(k.constant("f32", 1), 1, 1);
  return WebAssembly.validate(emitWasm(k.finish(), true));
}

/** Runs WebAssembly, which sees only its own memory, so tensors are copied in and out. */
export class WasmMachine extends Machine {
  readonly target = WASM_TARGET;
  readonly fusesMultiplyAdd = hasRelaxedMultiplyAdd();
  readonly #heap = new Heap();
  protected readonly connection = { data: this.#heap.memory, connect };
  protected readonly runUnits = connect(this.#heap.memory);

  readonly #code = new WeakMap<Kernel, { id: number; bytes: Uint8Array }>();
  #kernelCount = 0;

  protected emit(kernel: Kernel): { id: number; bytes: Uint8Array } {
    if (!this.#code.has(kernel)) {
      this.#code.set(kernel, {
        id: ++this.#kernelCount,
        bytes: measureCompile("emit", () => emitWasm(kernel, this.fusesMultiplyAdd)),
      });
      kernel.release?.();
    }
    return this.#code.get(kernel) as { id: number; bytes: Uint8Array };
  }

  protected describe(kernel: Kernel, job: Float64Array): void {
    const { id, bytes } = this.emit(kernel);
    [job[KERNEL_FIELDS], job[KERNEL_FIELDS + 1], job[KERNEL_FIELDS + 2]] = [
      id,
      this.#heap.addressOf(bytes) as number,
      bytes.length,
    ];
  }

  /** Puts a plan's code in the memory. That moves the workspace, so it comes first. */
  override load(plan: KernelSequence): void {
    for (const { kernel } of plan.steps) this.#heap.keep(this.emit(kernel).bytes);
  }

  reserve(bytes: number): Workspace {
    return this.#heap.reserve(bytes);
  }

  protected allocateLarge(dtype: DType, size: number): TypedArray {
    return allocate(dtype, size) as TypedArray;
  }

  /** Finds room in the workspace for each buffer that is not resident. */
  #place(plan: KernelSequence, buffers: readonly TypedArray[], threads: number): Placement {
    const heap = this.#heap;
    this.load(plan);
    let bytes = this.bytesFor(plan, threads);
    const offsets = buffers.map((buffer) => {
      if (heap.addressOf(buffer) !== undefined) return undefined;
      bytes += alignUp(buffer.byteLength);
      return bytes - alignUp(buffer.byteLength);
    });
    const workspace = this.reserve(bytes);
    const addresses = offsets.map((offset, i) =>
      offset === undefined ? (heap.addressOf(buffers[i]) as number) : workspace.address + offset,
    );
    return {
      workspace,
      bytes,
      addresses,
      copyIn(i) {
        if (offsets[i] !== undefined && !isResult(plan, i)) heap.write(addresses[i], buffers[i]);
      },
      copyOut(i) {
        if (isResult(plan, i)) heap.read(addresses[i], buffers[i]);
      },
    };
  }

  run(plan: KernelSequence, buffers: readonly TypedArray[], threads: number): void {
    for (const array of this.#heap.admit(inputsOf(plan, buffers))) this.#heap.keep(array);
    const { workspace, addresses, copyIn, copyOut } = this.#place(plan, buffers, threads);
    for (let i = 0; i < buffers.length; i++) copyIn(i);
    this.launch(plan, workspace, addresses, threads);
    for (let i = 0; i < buffers.length; i++) copyOut(i);
  }

  protected async lend(plan: KernelSequence, buffers: readonly TypedArray[], threads: number): Promise<Loan> {
    await inSlices(this.#heap.admit(inputsOf(plan, buffers)), (array) => this.#heap.keep(array));
    const placement = this.#place(plan, buffers, threads);
    return { ...placement, giveBack: this.#heap.lend(placement.bytes) };
  }
}

type Placement = Required<Omit<Loan, "giveBack">> & { readonly bytes: number };

const isResult = (plan: KernelSequence, buffer: number): boolean => plan.buffers[buffer].kind === "result";
const inputsOf = (plan: KernelSequence, buffers: readonly TypedArray[]): TypedArray[] =>
  buffers.filter((_, i) => !isResult(plan, i));
