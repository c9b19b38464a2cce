import { KernelBuilder } from "../../compiler/ir/builder.ts";
import type { Kernel, Target } from "../../compiler/ir/instructions.ts";
import type { Schedule } from "../../compiler/schedule/plan.ts";
import { allocate, type DType, type TypedArray } from "../../core/dtypes.ts";
import { alignUp, KERNEL_FIELDS, Machine, type Workspace } from "../machine.ts";
import type { RunUnits } from "../threads/crew.ts";
import { emitWasm } from "./emit.ts";
import { Heap } from "./heap.ts";

/** Engines keep a few of the 16 vector registers for themselves. */
const WASM_TARGET: Target = {
  name: "wasm",
  lanes: 4,
  pointerBytes: 4,
  unrollsSums: false,
  tile: { rows: 4, vectors: 2 },
};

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
  k.fma(1, 1, 1);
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

  #codeOf(kernel: Kernel): { id: number; bytes: Uint8Array } {
    if (!this.#code.has(kernel))
      this.#code.set(kernel, { id: ++this.#kernelCount, bytes: emitWasm(kernel, this.fusesMultiplyAdd) });
    return this.#code.get(kernel) as { id: number; bytes: Uint8Array };
  }

  protected describe(kernel: Kernel, job: Float64Array): void {
    const { id, bytes } = this.#codeOf(kernel);
    [job[KERNEL_FIELDS], job[KERNEL_FIELDS + 1], job[KERNEL_FIELDS + 2]] = [
      id,
      this.#heap.addressOf(bytes) as number,
      bytes.length,
    ];
  }

  /** Puts a plan's code in the memory. That moves the workspace, so it comes first. */
  override load(plan: Schedule): void {
    for (const { kernel } of plan.steps) this.#heap.keep(this.#codeOf(kernel).bytes);
  }

  reserve(bytes: number): Workspace {
    return this.#heap.reserve(bytes);
  }

  protected allocateLarge(dtype: DType, size: number): TypedArray {
    return allocate(dtype, size) as TypedArray;
  }

  run(plan: Schedule, buffers: readonly TypedArray[], threads: number): void {
    const heap = this.#heap;
    const isResult = (i: number): boolean => plan.buffers[i].kind === "result";
    heap.admit(buffers.filter((_, i) => !isResult(i)));
    this.load(plan);

    let bytes = this.bytesFor(plan, threads);
    const offsets = buffers.map((buffer) => {
      if (heap.addressOf(buffer) !== undefined) return undefined;
      bytes += alignUp(buffer.byteLength);
      return bytes - alignUp(buffer.byteLength);
    });
    const workspace = this.reserve(bytes);
    const addresses = offsets.map((offset, i) => {
      if (offset === undefined) return heap.addressOf(buffers[i]) as number;
      if (!isResult(i)) heap.write(workspace.address + offset, buffers[i]);
      return workspace.address + offset;
    });
    this.launch(plan, workspace, addresses, threads);
    for (const [i, buffer] of buffers.entries()) if (isResult(i)) heap.read(addresses[i], buffer);
  }
}
