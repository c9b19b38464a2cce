// Runs a launch of a compiled kernel, a thread at a time. It throws at an access that is out of bounds or misaligned, at a
// barrier or warp instruction that only some threads reach, at a race, and at a read of shared memory that was never written.

import { type CompiledKernel, SHARED_SPAN } from "./compile.ts";
import { runtime, widenHalf } from "./instructions.ts";

const WARP = 32;

/** An address is an allocation's number times this, and an offset. So one that overshoots never reaches a neighbour. */
export const ALLOCATION_SPAN = 2 ** 37;

export type Allocations = ReadonlyMap<number, DataView>;

/** For each unit of some memory: who last wrote it and who last read it, as `1 + thread + 1024 * interval`. */
interface Shadow {
  readonly writers: Float64Array;
  readonly readers: Float64Array;
}
const MANY_THREADS = 1023;

/** The memory as one launch sees it. An interval is one workgroup's time between two of its barriers. */
class Memory {
  /** Where the last access lies in the view that it was given. */
  offset = 0;
  thread = 0;
  interval = 0;
  #firstInterval = 0;
  readonly #allocations: Allocations;
  readonly #shared: DataView[];
  readonly #shadows = new Map<DataView, Shadow>();

  constructor(allocations: Allocations, shared: readonly number[]) {
    this.#allocations = allocations;
    this.#shared = shared.map((bytes) => new DataView(new ArrayBuffer(bytes)));
  }

  startWorkgroup(): void {
    this.#firstInterval = ++this.interval;
  }

  /** Another thread's access is safe only if it was in this workgroup, and before a barrier. */
  #conflicts(stamp: number, isShared: boolean): boolean {
    const interval = Math.floor(stamp / 1024);
    if (stamp === 0 || (isShared && interval < this.#firstInterval)) return false;
    return interval < this.#firstInterval || (interval === this.interval && stamp % 1024 !== 1 + this.thread);
  }

  #track(view: DataView, bytes: number, isWrite: boolean, isShared: boolean): void {
    // Memory is tracked in units of its first access. A narrower access after that is not checked.
    const unit = Math.min(4, bytes);
    if (!this.#shadows.has(view)) {
      const count = view.byteLength / unit;
      this.#shadows.set(view, { writers: new Float64Array(count), readers: new Float64Array(count) });
    }
    const { writers, readers } = this.#shadows.get(view);
    const [size, stamp] = [view.byteLength / writers.length, 1 + this.thread + 1024 * this.interval];
    for (let i = Math.floor(this.offset / size); i * size < this.offset + bytes; i++) {
      const isRace =
        size <= bytes && (this.#conflicts(writers[i], isShared) || (isWrite && this.#conflicts(readers[i], isShared)));
      if (isRace) throw new Error(`threads race for byte ${i * size} of ${isShared ? "shared memory" : "a buffer"}`);
      if (isShared && !isWrite && writers[i] < 1024 * this.#firstInterval)
        throw new Error("shared memory was read before it was written");
      if (isWrite) writers[i] = stamp;
      else
        readers[i] =
          readers[i] > 1024 * this.interval && readers[i] !== stamp ? 1024 * this.interval + MANY_THREADS : stamp;
    }
  }

  #locate(view: DataView | undefined, offset: number, bytes: number): DataView {
    if (!view || !(offset + bytes <= view.byteLength))
      throw new Error(`${bytes} bytes at ${offset} lie outside ${view?.byteLength}`);
    if (offset % bytes !== 0) throw new Error(`${bytes} bytes at ${offset} are misaligned`);
    this.offset = offset;
    return view;
  }

  global(address: number, bytes: number, access: string): DataView {
    const number = Math.floor(address / ALLOCATION_SPAN);
    const view = this.#locate(this.#allocations.get(number), address - number * ALLOCATION_SPAN, bytes);
    if (access !== "readOnly") this.#track(view, bytes, access === "write", false);
    return view;
  }

  shared(address: number, bytes: number, access: string): DataView {
    const view = this.#locate(this.#shared[Math.floor(address / SHARED_SPAN)], address % SHARED_SPAN, bytes);
    this.#track(view, bytes, access === "write", true);
    return view;
  }
}

const lanes = [...Array(WARP).keys()];

/** Each register is one 8 by 8 matrix of 16-bit elements, whose rows are given by eight threads. */
function loadMatrices(memory: Memory, opcode: string, values, firstThread: number): number[][] {
  const rows = values.map(([address], lane) => {
    memory.thread = firstThread + lane;
    const view = memory.shared(address, 16, "read");
    return Array.from({ length: 8 }, (_, i) => view.getUint16(memory.offset + 2 * i, true));
  });
  const element = (matrix: number, row: number, column: number): number =>
    opcode.includes(".trans") ? rows[8 * matrix + column][row] : rows[8 * matrix + row][column];
  return lanes.map((lane) =>
    [0, 1, 2, 3].map(
      (matrix) => element(matrix, lane >> 2, 2 * (lane & 3)) | (element(matrix, lane >> 2, 2 * (lane & 3) + 1) << 16),
    ),
  );
}

/** `mma` of 16 rows by 8 columns. `values` has each thread's registers of A, of B and of the sums. */
function multiplyFragments(opcode: string, values): number[][] {
  const [, depth, type] = /m16n8k(\d+)\.row\.col\.f32\.(\w+)/.exec(opcode);
  const perWord = type === "tf32" ? 1 : 2;
  const decode = (word: number, k: number): number => {
    if (type === "tf32") return runtime.toFloat(word & ~0x1fff);
    const bits = k % 2 === 0 ? word & 0xffff : word >>> 16;
    return type === "f16" ? widenHalf(bits) : runtime.toFloat(bits << 16);
  };
  // A thread's group is its row of A or column of B, and its place in the group is a word of the depth.
  const holder = (line: number, k: number) => values[4 * (line % 8) + (Math.floor(k / perWord) % 4)];
  const isDeep = (k: number): number => Number(k >= 4 * perWord);
  const line = (count: number, wordOf) =>
    Array.from({ length: count }, (_, i) => Array.from({ length: Number(depth) }, (_, k) => decode(wordOf(i, k), k)));
  const a = line(16, (row, k) => holder(row, k)[0][(row >> 3) + 2 * isDeep(k)]);
  const b = line(8, (column, k) => holder(column, k)[1][isDeep(k)]);
  return lanes.map((lane) =>
    values[lane][2].map((sum: number, i: number) => {
      const [row, column] = [a[(lane >> 2) + 8 * (i >> 1)], b[2 * (lane & 3) + (i & 1)]];
      return runtime.ofFloat(row.reduce((total, factor, k) => total + factor * column[k], runtime.toFloat(sum)));
    }),
  );
}

/** Runs a warp until it ends or reaches a barrier, and gives that barrier's line. */
function runWarp(memory: Memory, threads: Generator[], firstThread: number): number | undefined {
  for (let answers = []; ; ) {
    const stops = threads.map((thread, lane) => {
      memory.thread = firstThread + lane;
      return thread.next(answers[lane]).value;
    });
    const [first] = stops;
    if (stops.some((stop) => stop?.line !== first?.line))
      throw new Error("only some threads of a warp met at an instruction");
    if (!first || first.opcode === "bar") return first?.line;
    if (threads.length < WARP) throw new Error(`${first.opcode} needs a whole warp`);
    const values = stops.map((stop) => stop.values);
    if (first.opcode.startsWith("shfl.sync.bfly"))
      answers = values.map(([, distance], lane) => [values[lane ^ distance][0]]);
    else if (first.opcode.startsWith("mma")) answers = multiplyFragments(first.opcode, values);
    else answers = loadMatrices(memory, first.opcode, values, firstThread);
  }
}

export function execute(kernel: CompiledKernel, workgroups: number, given: Int32Array, allocations: Allocations): void {
  const memory = new Memory(allocations, kernel.shared);
  for (let workgroup = 0; workgroup < workgroups; workgroup++) {
    memory.startWorkgroup();
    const warps: Generator[][] = [];
    for (let thread = 0; thread < kernel.threads; thread++) {
      if (thread % WARP === 0) warps.push([]);
      warps.at(-1).push(kernel.start(memory, given, workgroup, thread));
    }
    for (;;) {
      const lines = warps.map((warp, i) => runWarp(memory, warp, i * WARP));
      if (lines.some((line) => line !== lines[0])) throw new Error("only some warps met at a barrier");
      if (lines[0] === undefined) break;
      memory.interval++;
    }
  }
}
