// A linked command list, callable on tensors. It finds the storage of each buffer, runs the list, and raises its faults.

import type { KernelSequence, Prepacking, ScheduleBuffer } from "../compiler/schedule/schedule.ts";
import { type DType, dtypes, reinterpretStorage, type TypedArray } from "../core/dtypes.ts";
import { Lock } from "../core/lock.ts";
import { transferOf } from "../core/placement.ts";
import type { Shape } from "../core/shape.ts";
import { PAUSE, runNow, type Suspendable, type Suspension } from "../core/suspension.ts";
import { HostTensor } from "../core/tensor.ts";
import type { CommandList } from "./commands/list.ts";
import type { Executable } from "./device.ts";
import { type Bindings, type Extent, handOff, isHeavy, type Machine } from "./machine.ts";
import { findPrepacked } from "./prepacked.ts";
import { selection } from "./selection.ts";

/** Where the storage of one of a command list's buffers comes from. */
export type Source =
  | { readonly kind: "input"; readonly index: number }
  | { readonly kind: "constant"; readonly tensor: HostTensor }
  | { readonly kind: "prepacked"; readonly group: number; readonly index: number }
  /** It is newly allocated, unless the caller donates the input that it may overwrite. */
  | { readonly kind: "result"; readonly dtype: DType; readonly size: number; readonly overwrites?: number };

export interface LinkedTensor {
  /** The index of its buffer. */
  readonly buffer: number;
  readonly dtype: DType;
  readonly shape: Shape;
}

/** The prepacking of one schedule. */
export interface PrepackGroup {
  readonly prepacking: Prepacking;
  /** For each of the schedule's invariant inputs, by its index there, where that comes from. */
  readonly inputs: ReadonlyMap<number, Source>;
  link(sequence: KernelSequence): CpuExecutable;
}

/** A way for a run to fail. `tensorOf` gives a tensor that the list wrote before it stopped. */
export type Fault = (detail: number, tensorOf: (tensor: LinkedTensor) => HostTensor) => Error;

export interface Linked {
  readonly list: CommandList;
  /** For each of the list's buffers. */
  readonly sources: readonly Source[];
  readonly outputs: readonly LinkedTensor[];
  readonly groups: readonly PrepackGroup[];
  /** A run that fails sets one scalar to 1 plus the index of its fault, and the next to a detail. */
  readonly faults: readonly Fault[];
  readonly faultScalar: number | undefined;
  /** If the list runs one schedule and has no temporaries: the source of each of that schedule's buffers. */
  readonly scheduleSources: readonly number[] | undefined;
}

export interface RunOptions {
  /** The values of the list's scalars, which the run updates. */
  readonly scalars?: number[];
  /** Whether the run may overwrite an input. Nothing else may hold its storage. */
  readonly isDonated?: (input: number) => boolean;
}

/** The first run emits the code, which takes a few milliseconds for each kernel. */
const FEW_KERNELS = 8;

const NO_OPTIONS: RunOptions = {};

function storageOf(source: Source | ScheduleBuffer, inputs: readonly HostTensor[]): TypedArray {
  const tensor = source.kind === "constant" ? source.tensor : inputs[(source as { index: number }).index];
  return tensor.storage as TypedArray;
}

function tensorOf({ buffer, dtype, shape }: LinkedTensor, buffers: readonly TypedArray[]): HostTensor {
  const storage = buffers[buffer];
  return new HostTensor(
    dtype,
    shape,
    storage.constructor === dtypes[dtype].array ? storage : reinterpretStorage(storage, dtype),
  );
}

/** The inputs that prepacking reads, their storage at the last run, and what each group made of that. */
interface LastRun {
  readonly inputs: readonly number[];
  hasRun: boolean;
  weights: readonly unknown[] | undefined;
  prepacked: readonly (readonly TypedArray[])[];
}

const weightInputsOf = ({ groups }: Linked): number[] =>
  groups.flatMap(({ inputs }) =>
    [...inputs.values()].flatMap((source) => (source.kind === "input" ? source.index : [])),
  );

/** Ensures that only one of several concurrent first calls packs the weights. */
const prepackLock = new Lock();

export class CpuExecutable implements Executable {
  readonly linked: Linked;
  readonly #machine: Machine;
  readonly #last: LastRun;

  constructor(machine: Machine, linked: Linked, last?: LastRun) {
    this.linked = linked;
    this.#machine = machine;
    this.#last = last ?? { inputs: weightInputsOf(linked), hasRun: false, weights: undefined, prepacked: [] };
  }

  /** The same list for other sizes. They share their prepacked weights, so no size holds on to an old copy. */
  resized(linked: Linked): CpuExecutable {
    return new CpuExecutable(this.#machine, linked, this.#last);
  }

  preparation(inputs: readonly HostTensor[]): Suspension | undefined {
    return transferOf(inputs);
  }

  #isPrepacked(inputs: readonly HostTensor[]): boolean {
    const { weights, inputs: positions } = this.#last;
    if (!weights) return this.linked.groups.length === 0;
    for (let i = 0; i < positions.length; i++) if (weights[i] !== inputs[positions[i]].storage) return false;
    return true;
  }

  *#prepackGroup(
    { prepacking, inputs: sources, link }: PrepackGroup,
    given: readonly HostTensor[],
  ): Suspendable<TypedArray[]> {
    const inputs: HostTensor[] = [];
    for (const [index, source] of sources)
      inputs[index] = source.kind === "constant" ? source.tensor : given[(source as { index: number }).index];
    const dependencies = prepacking.cacheKeys.map((key) => key.dependencies.map((buffer) => storageOf(buffer, inputs)));
    const machine = this.#machine;
    return yield* findPrepacked(prepacking, dependencies, function* (missing) {
      const { linked } = link(yield* prepacking.scheduleFor(missing).get());
      const kept = linked.outputs.map(({ buffer }) => buffer);
      const lasting = machine.allocateLasting(kept.map((buffer) => linked.sources[buffer] as Extent));
      const places = new Map(kept.map((buffer, i) => [buffer, lasting[i]]));
      const bindings = {
        buffers: linked.sources.map((source, i) => places.get(i) ?? storageOf(source, inputs)),
        scalars: [],
      };
      yield* machine.work(linked.list, () => bindings, selection().threads);
      return lasting;
    });
  }

  *#prepack(inputs: readonly HostTensor[]): Suspendable<readonly (readonly TypedArray[])[]> {
    if (this.#isPrepacked(inputs)) return this.#last.prepacked;
    const prepacked: TypedArray[][] = [];
    for (const group of this.linked.groups) prepacked.push(yield* this.#prepackGroup(group, inputs));
    [this.#last.prepacked, this.#last.weights] = [prepacked, this.#last.inputs.map((i) => inputs[i].storage)];
    return prepacked;
  }

  #bind(
    inputs: readonly HostTensor[],
    prepacked: readonly (readonly TypedArray[])[],
    { scalars, isDonated }: RunOptions,
  ): Bindings {
    const { sources, list } = this.linked;
    const buffers = new Array<TypedArray>(sources.length);
    for (let i = 0; i < sources.length; i++) {
      const source = sources[i];
      if (source.kind === "prepacked") buffers[i] = prepacked[source.group][source.index];
      else if (source.kind !== "result") buffers[i] = storageOf(source, inputs);
      // A new view, since caches know a tensor's contents by the identity of its storage.
      else if (source.overwrites !== undefined && isDonated?.(source.overwrites))
        buffers[i] = reinterpretStorage(inputs[source.overwrites].storage as TypedArray, source.dtype) as TypedArray;
      else buffers[i] = this.#machine.allocate(source.dtype, source.size);
    }
    return { buffers, scalars: scalars ?? list.scalars.map(() => 0) };
  }

  #collect({ buffers, scalars }: Bindings): HostTensor[] {
    const { outputs, faults, faultScalar } = this.linked;
    this.#last.hasRun = true;
    if (faultScalar !== undefined && scalars[faultScalar] > 0)
      throw faults[scalars[faultScalar] - 1](scalars[faultScalar + 1], (tensor) => tensorOf(tensor, buffers));
    return outputs.map((output) => tensorOf(output, buffers));
  }

  run(inputs: readonly HostTensor[], options = NO_OPTIONS): HostTensor[] {
    const { list } = this.linked;
    const prepacked = this.#isPrepacked(inputs) ? this.#last.prepacked : runNow(this.#prepack(inputs));
    const bindings = this.#bind(inputs, prepacked, options);
    if (!list.isEmpty) this.#machine.run(list, bindings, selection().threads);
    return this.#collect(bindings);
  }

  #packsMuch(inputs: readonly HostTensor[]): boolean {
    if (this.#isPrepacked(inputs)) return false;
    return this.#last.inputs.reduce((sum, i) => sum + inputs[i].size, 0) >= handOff.leastWork;
  }

  /** Whether a run is known to be too short to be worth taking off the event loop. */
  isLight(inputs: readonly HostTensor[]): boolean {
    const { list } = this.linked;
    if (!this.#last.hasRun && list.code.length > FEW_KERNELS) return false;
    return !list.hasLoops && !isHeavy(list, selection().threads) && !this.#packsMuch(inputs);
  }

  *work(inputs: readonly HostTensor[], options = NO_OPTIONS): Suspendable<HostTensor[]> {
    if (this.isLight(inputs)) {
      yield PAUSE;
      return this.run(inputs, options);
    }
    const prepacked = this.#isPrepacked(inputs) ? this.#last.prepacked : yield* prepackLock.hold(this.#prepack(inputs));
    // During an awaited run the program goes on, and may read a variable or abort, so such a run overwrites nothing.
    const bind = (isAwaited: boolean): Bindings =>
      this.#bind(inputs, prepacked, isAwaited ? { scalars: options.scalars } : options);
    return this.#collect(yield* this.#machine.work(this.linked.list, bind, selection().threads));
  }
}
