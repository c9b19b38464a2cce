import { KernelBuilder } from "../../compiler/ir/builder.ts";
import type { Kernel } from "../../compiler/ir/instructions.ts";
import { DEFAULT_CACHES, DEFAULT_COSTS, targetFor } from "../../compiler/ir/target.ts";
import { measureCompile } from "../../core/built-in-metrics.ts";
import { allocate, type DType, type TypedArray } from "../../core/dtypes.ts";
import type { CommandList } from "../commands/list.ts";
import { alignUp, Machine, type RunMemory, type Workspace } from "../machine.ts";
import type { CallCode } from "../threads/member.ts";
import type { Connection } from "../threads/pool.ts";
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
  multipliesByLane: false,
  masksAccesses: false,
  prefetches: false,
  // The relaxed dot product is exact only where one factor has 7 bits.
  dotType: "i16",
  loadsHalves: false,
  overflowsToMinimum: false,
  hasInstruction,
  caches: DEFAULT_CACHES,
  costs: DEFAULT_COSTS,
});

/**
 * WebAssembly cannot load code by itself, so emitted functions call one another through this one. Code lies in the shared
 * memory as a number that identifies it, its length and its module. Each thread compiles a module when it first meets it.
 */
function connect(memory: WebAssembly.Memory, _require: unknown, fail: (error: unknown) => void): CallCode {
  const MAX_INSTANCES = 2048;
  const instances = new Map<number, (...args: number[]) => number>();
  let words = new Uint32Array(memory.buffer);
  let depth = 0;
  const find = (header: number): ((...args: number[]) => number) => {
    const known = instances.get(words[header]);
    if (known) return known;
    // Growing by nothing refreshes this thread's idea of the memory's size.
    memory.grow(0);
    words = new Uint32Array(memory.buffer);
    if (instances.size >= MAX_INSTANCES) instances.clear();
    if (!instances.has(words[header])) {
      const module = new WebAssembly.Module(new Uint8Array(memory.buffer, 4 * header + 8, words[header + 1]).slice());
      instances.set(
        words[header],
        new WebAssembly.Instance(module, { host: { memory, call } }).exports.run as () => number,
      );
    }
    return find(header);
  };
  const call: CallCode = (code, a, b, c, d, e) => {
    depth++;
    try {
      return find(code >>> 2)(a, b, c, d, e);
    } catch (error) {
      if (depth === 1) throw error;
      fail(error);
      return 0;
    } finally {
      depth--;
    }
  };
  return call;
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
  protected readonly connection = {
    data: this.#heap.memory,
    connect,
    connectHere: (fail) => connect(this.#heap.memory, () => {}, fail),
  } as Connection;

  readonly #code = new WeakMap<Kernel, Uint8Array>();
  #kernelCount = 0;

  protected emit(kernel: Kernel): Uint8Array {
    let code = this.#code.get(kernel);
    if (!code) {
      const module = measureCompile("emit", () => emitWasm(kernel, this.fusesMultiplyAdd));
      kernel.release?.();
      code = new Uint8Array(8 + module.length);
      new Uint32Array(code.buffer, 0, 2).set([++this.#kernelCount, module.length]);
      code.set(module, 8);
      this.#code.set(kernel, code);
    }
    return code;
  }

  protected get codeVersion(): number {
    return this.#heap.version;
  }

  protected loadCode(kernel: Kernel): number {
    return this.#heap.keep(this.emit(kernel));
  }

  protected loadPermanently(kernel: Kernel): number {
    const code = this.emit(kernel);
    const { address } = this.#heap.reservePermanently(code.length);
    this.#heap.write(address, code);
    return address;
  }

  protected shareMemory(bytes: number): Workspace {
    return this.#heap.reservePermanently(bytes);
  }

  reserve(bytes: number): Workspace {
    return this.#heap.reserve(bytes);
  }

  protected lease(workspace: Workspace, bytes: number): () => void {
    return this.#heap.lease(workspace, bytes);
  }

  protected allocateLarge(dtype: DType, size: number): TypedArray {
    return allocate(dtype, size) as TypedArray;
  }

  protected override copiesToCache(list: CommandList, buffers: readonly TypedArray[]): (() => unknown)[] {
    const inputs = buffers.filter(
      (_, i) => list.buffers[i].access === "read" || list.buffers[i].access === "invariant",
    );
    return this.#heap.admit(inputs).map((array) => () => this.#heap.keep(array));
  }

  /** A buffer that is not resident gets room in the workspace. */
  protected place(list: CommandList, buffers: readonly TypedArray[], frameBytes: number): RunMemory {
    const heap = this.#heap;
    let bytes = frameBytes;
    const resident = buffers.map((buffer, i) => {
      const { access } = list.buffers[i];
      return access === "write" || access === "readWrite" ? undefined : heap.addressOf(buffer);
    });
    const offsets = buffers.map((buffer, i) => {
      const offset = bytes;
      if (resident[i] === undefined) bytes += alignUp(buffer.byteLength);
      return offset;
    });
    const workspace = heap.reserve(bytes);
    const addresses = offsets.map((offset, i) => resident[i] ?? workspace.address + offset);
    return {
      workspace,
      bytes,
      addresses,
      copyIn(i) {
        if (resident[i] === undefined && list.buffers[i].access !== "write") heap.write(addresses[i], buffers[i]);
      },
      copyOut(i) {
        const { access } = list.buffers[i];
        if (access === "write" || access === "readWrite") heap.read(addresses[i], buffers[i]);
      },
    };
  }
}
