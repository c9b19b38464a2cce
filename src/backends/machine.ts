// What the CPU back ends share: allocating results, laying out a run's workspace, and taking it through the pool.

import { BLOCK_BYTES } from "../compiler/ir/builder.ts";
import { type Kernel, SCRATCH_BYTES } from "../compiler/ir/instructions.ts";
import type { Target } from "../compiler/ir/target.ts";
import { type DType, dtypes, reinterpretStorage, type TypedArray } from "../core/dtypes.ts";
import { Lock } from "../core/lock.ts";
import { profiling } from "../core/profiling.ts";
import { allocateSmall } from "../core/slabs.ts";
import { inSlices, type Suspendable, unlessAborted } from "../core/suspension.ts";
import { type EncodedList, encode } from "./commands/encode.ts";
import { ARENA, type CommandList, type FrameRegister } from "./commands/list.ts";
import { buildWalker } from "./commands/walker.ts";
import { takeBuffer } from "./free-list.ts";
import type { Stop } from "./threads/member.ts";
import { type Connection, isDone, Pool, type Run, SLICE_WORK } from "./threads/pool.ts";
import { CONTROL } from "./threads/protocol.ts";
import { buildWorkerLoop } from "./threads/work-stealing.ts";

/** Memory that emitted code can reach. Unless it is leased, it is good until the next call of `reserve`. */
export interface Workspace {
  readonly address: number;
  /** The whole memory that it lies in, and where in that it starts. */
  readonly words: Int32Array;
  readonly byteOffset: number;
}

/** A run's workspace, and the addresses of the caller's buffers. */
export interface RunMemory {
  readonly workspace: Workspace;
  readonly bytes: number;
  readonly addresses: readonly number[];
  /** For a back end that works on copies: these bring a buffer in before the run, and take it out afterwards. */
  copyIn?(buffer: number): void;
  copyOut?(buffer: number): void;
}

export interface Extent {
  readonly dtype: DType;
  readonly size: number;
}

/** What a run of a command list is given. It updates `scalars`. */
export interface Bindings {
  readonly buffers: readonly TypedArray[];
  readonly scalars: number[];
}

interface OpenRun<B> {
  readonly run: Run;
  readonly placement: RunMemory;
  readonly bindings: B;
  close(): void;
}

export const alignUp = (bytes: number): number => Math.ceil(bytes / BLOCK_BYTES) * BLOCK_BYTES;

/** In cycles for each thread. Where the event loop is not waiting, a kernel is cut up only every few tens of milliseconds. */
const LONG_SLICE_WORK = 300_000_000;
/** Handing a run to the coordinator and hearing back costs up to a tenth of this. */
const WORTH_HANDING_OFF_MS = 4;
const LOOP_QUANTUM_MS = 50;

/** The least work, in cycles for each thread, that an awaited run takes off the calling thread: about 4 ms. */
export const handOff = { leastWork: SLICE_WORK };

export const isHeavy = ({ work }: CommandList, threads: number): boolean => work >= handOff.leastWork * threads;

export abstract class Machine {
  /** The profiler sets it, so that a page without one ships no code to describe kernels. */
  static onStops: ((list: EncodedList, stops: readonly Stop[]) => void) | undefined;

  abstract readonly target: Target;
  /** Awaited runs hold this, since each takes all the threads. */
  readonly #lock = new Lock();
  /** What other threads reach by address, which the garbage collector cannot see. */
  readonly #pinned = new Map<Run, unknown>();
  readonly #encodings = new WeakMap<CommandList, EncodedList[]>();
  #pool: Pool | undefined;

  protected abstract readonly connection: Connection;
  /** Changes when the addresses that `loadCode` gave are no longer good. */
  protected abstract readonly codeVersion: number;

  /** Emits a kernel's code, unless that has been done. */
  protected abstract emit(kernel: Kernel): unknown;
  /** Gives the address of a kernel's code. It may move the workspace. */
  protected abstract loadCode(kernel: Kernel): number;
  /** As `loadCode`, for the pool's own code. */
  protected abstract loadPermanently(kernel: Kernel): number;
  /** Zeroed memory that JavaScript on every thread can reach too. */
  protected abstract shareMemory(bytes: number): Workspace;

  abstract reserve(bytes: number): Workspace;
  /** Keeps other runs out of a workspace, until the returned function is called. */
  protected abstract lease(workspace: Workspace, bytes: number): () => void;
  /** Reserves a workspace that starts with so many bytes for the run's own use, and finds the buffers' addresses. */
  protected abstract place(list: CommandList, buffers: readonly TypedArray[], bytes: number): RunMemory;
  /** The copies that are worth making before `place`, since they serve later runs too. */
  protected copiesToCache?(list: CommandList, buffers: readonly TypedArray[]): (() => unknown)[];

  /** Memory for a result that is too large for a slab. It need not be zeroed. */
  protected abstract allocateLarge(dtype: DType, size: number): TypedArray;

  /** Memory for a result. */
  allocate(dtype: DType, size: number): TypedArray {
    const small = allocateSmall(dtype, size);
    if (small) return small;
    const free = takeBuffer(size * dtypes[dtype].bytes);
    return free ? (reinterpretStorage(free, dtype) as TypedArray) : this.allocateLarge(dtype, size);
  }

  /** Memory for results that will be read in run after run, as packed weights are. */
  allocateLasting(extents: readonly Extent[]): TypedArray[] {
    return extents.map(({ dtype, size }) => this.allocate(dtype, size));
  }

  get pool(): Pool {
    if (this.#pool) return this.#pool;
    const { address, words, byteOffset } = this.shareMemory(CONTROL.bytes);
    let workerLoop: number | undefined;
    this.#pool = new Pool(this.connection, {
      control: new Int32Array(words.buffer, byteOffset, CONTROL.bytes / 4),
      address,
      walker: this.loadPermanently(buildWalker(this.target)),
      workerLoop: () => {
        workerLoop ??= this.loadPermanently(buildWorkerLoop(this.target));
        return workerLoop;
      },
    });
    return this.#pool;
  }

  #setRegister(words: Int32Array, frame: number, register: FrameRegister, value: number): void {
    if (this.target.pointerBytes === 4) words[frame + register] = value;
    else {
      words[frame + 2 * register] = value;
      words[frame + 2 * register + 1] = Math.floor(value / 2 ** 32);
    }
  }

  /** The list's words, with the addresses of its kernels' code. Call it before reserving the workspace. */
  encode(list: CommandList, threads: number, sliceWork = LONG_SLICE_WORK): EncodedList {
    const known = this.#encodings.get(list) ?? [];
    let encoded = known.find((other) => other.threads === threads && other.sliceWork === sliceWork);
    if (!encoded) {
      encoded = encode(list, this.target.pointerBytes, threads, sliceWork);
      this.#encodings.set(list, [...known.filter((other) => other.threads === threads), encoded]);
    }
    if (encoded.codeVersion !== this.codeVersion) {
      for (const { register, kernel } of list.code)
        this.#setRegister(encoded.words, 0, register, this.loadCode(kernel));
      encoded.codeVersion = this.codeVersion;
    }
    return encoded;
  }

  /** A workspace holds the threads' scratch memory, the frame and the arena, in that order. */
  bytesFor(list: CommandList, { threads, words }: EncodedList): number {
    return Math.max(threads, this.pool.size) * SCRATCH_BYTES + words.byteLength + list.arenaBytes;
  }

  /** Writes a run's frame to its workspace. */
  start(list: CommandList, encoded: EncodedList, { workspace, addresses }: RunMemory, scalars: readonly number[]): Run {
    const { address, words, byteOffset } = workspace;
    const scratchCount = Math.max(encoded.threads, this.pool.size);
    const frame = address + scratchCount * SCRATCH_BYTES;
    const first = (byteOffset + scratchCount * SCRATCH_BYTES) / 4;
    words.set(encoded.words, first);
    this.#setRegister(words, first, ARENA, frame + encoded.words.byteLength);
    for (let i = 0; i < addresses.length; i++) this.#setRegister(words, first, list.buffers[i].register, addresses[i]);
    for (let i = 0; i < scalars.length; i++) this.#setRegister(words, first, list.scalars[i], scalars[i]);
    return { frame, scratch: address, position: encoded.start, encoded, scratchCount, stops: profiling.spans && [] };
  }

  #finish(list: CommandList, run: Run, { words, byteOffset }: Workspace, scalars: number[]): void {
    const [first, width] = [(byteOffset + run.frame - run.scratch) / 4, this.target.pointerBytes / 4];
    for (let i = 0; i < scalars.length; i++) scalars[i] = words[first + width * list.scalars[i]];
    if (run.stops) Machine.onStops?.(run.encoded, run.stops);
  }

  run(list: CommandList, { buffers, scalars }: Bindings, threads: number): void {
    if (this.copiesToCache) for (const copy of this.copiesToCache(list, buffers)) copy();
    const encoded = this.encode(list, threads);
    const placement = this.place(list, buffers, this.bytesFor(list, encoded));
    const { copyIn, copyOut } = placement;
    for (let i = 0; copyIn && i < buffers.length; i++) copyIn(i);
    const run = this.start(list, encoded, placement, scalars);
    while (!isDone(run)) this.pool.advance(run);
    this.#finish(list, run, placement.workspace, scalars);
    for (let i = 0; copyOut && i < buffers.length; i++) copyOut(i);
  }

  /** Starts a run that may be left and taken up again. It keeps its memory until `close` is called. */
  #open<B extends Bindings>(list: CommandList, bindings: B, threads: number, sliceWork: number): OpenRun<B> {
    const encoded = this.encode(list, threads, sliceWork);
    const placement = this.place(list, bindings.buffers, this.bytesFor(list, encoded));
    const run = this.start(list, encoded, placement, bindings.scalars);
    const release = this.lease(placement.workspace, placement.bytes);
    this.#pinned.set(run, [list, bindings]);
    this.pool.openRuns.add(run);
    const close = (): void => {
      release();
      this.#pinned.delete(run);
      this.pool.openRuns.delete(run);
    };
    return { run, placement, bindings, close };
  }

  #advanceFor(run: Run, milliseconds: number): void {
    const deadline = performance.now() + milliseconds;
    while (!isDone(run) && performance.now() < deadline) this.pool.advance(run);
  }

  /**
   * As `run`, as work that can pause. Awaited, a heavy list waits for the lock before `bind` is called. A light one with a loop
   * starts at once, and waits for the lock only if it turns out to be long. A loop may never end, so it returns to its
   * driver and releases the lock now and then.
   */
  *work<B extends Bindings>(list: CommandList, bind: (isAwaited: boolean) => B, threads: number): Suspendable<B> {
    const quantum = list.hasLoops ? LOOP_QUANTUM_MS : Number.POSITIVE_INFINITY;
    let open: OpenRun<B> | undefined;
    let unlock: (() => void) | undefined;
    let inFlight: Promise<void> | undefined;

    const now = (): void => {
      if (!open) {
        const bindings = bind(false);
        for (const copy of this.copiesToCache?.(list, bindings.buffers) ?? []) copy();
        open = this.#open(list, bindings, threads, LONG_SLICE_WORK);
        for (const buffer of bindings.buffers.keys()) open.placement.copyIn?.(buffer);
      }
      this.#advanceFor(open.run, quantum);
      if (isDone(open.run)) for (const buffer of open.bindings.buffers.keys()) open.placement.copyOut?.(buffer);
    };

    const awaited = async (signal?: AbortSignal): Promise<void> => {
      if (!open) {
        if (isHeavy(list, threads)) unlock = await this.#lock.acquire(signal);
        const bindings = bind(true);
        await inSlices(list.code, ({ kernel }) => this.emit(kernel));
        if (this.copiesToCache) await inSlices(this.copiesToCache(list, bindings.buffers), (copy) => copy());
        open = this.#open(list, bindings, threads, unlock && this.pool.hasCoordinator ? LONG_SLICE_WORK : SLICE_WORK);
        if (open.placement.copyIn) await inSlices(bindings.buffers.keys(), open.placement.copyIn);
        if (!unlock) this.#advanceFor(open.run, WORTH_HANDING_OFF_MS);
      }
      const { run, placement, bindings } = open;
      if (!isDone(run)) {
        unlock ??= await this.#lock.acquire(signal);
        await this.pool.advanceAwaited(run, quantum, signal);
      }
      if (isDone(run) && placement.copyOut) await inSlices(bindings.buffers.keys(), placement.copyOut);
    };
    // An abort rejects at once, but the run keeps its memory and the lock until its threads have stopped.
    const later = (signal?: AbortSignal): Promise<void> => {
      inFlight = awaited(signal).finally(() => {
        unlock?.();
        inFlight = unlock = undefined;
      });
      return unlessAborted(inFlight, signal);
    };

    try {
      do yield { what: "A compiled segment", now, later };
      while (!open || !isDone(open.run));
      this.#finish(list, open.run, open.placement.workspace, open.bindings.scalars);
      return open.bindings;
    } finally {
      const close = (): void => open?.close();
      if (inFlight) inFlight.then(close, close);
      else close();
    }
  }
}
