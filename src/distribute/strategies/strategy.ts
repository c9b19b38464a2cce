import { describeValue, fromValues } from "../../core/create.ts";
import { type DType, isFloat } from "../../core/dtypes.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { Lock } from "../../core/lock.ts";
import { mapLeaves } from "../../core/nest.ts";
import { checkNoMore, checkOptions } from "../../core/options.ts";
import { normalizeAxis } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { Cast } from "../../ops/math/cast.ts";
import { Max, Min, Prod, Sum } from "../../ops/reduction/reduce.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { current, type SharedStep, type StepResults } from "../current.ts";
import {
  type CollectiveReduceOp,
  checkReduction,
  checkTensor,
  combinerOf,
  type ExchangeKind,
  finish,
} from "../reductions.ts";
import { CompiledStep } from "./compiled-step.ts";
import { type ReplicaCall, type ReplicaGroup, runCalls } from "./program.ts";
import { Replica } from "./replica.ts";
import { rangeOf, rowCountOf, sliceBatch } from "./shards.ts";

export interface StrategyOptions {
  /** Gradients are exchanged in buckets of at least this many bytes; 0 sends each alone. 4 MiB by default. */
  readonly bytesPerPack?: number;
}

export interface StrategyReduceOptions {
  /** An axis to reduce along too, such as that of the examples. The replicas' sizes along it may differ. */
  readonly axis?: number;
}

/** A value for each of the replicas in this process. */
export class PerReplica<T> {
  readonly values: readonly T[];

  constructor(values: readonly T[]) {
    this.values = values;
  }

  map<U>(change: (value: T) => U): PerReplica<U> {
    return new PerReplica(this.values.map((value) => change(value)));
  }
}

/** Arguments, of which each may differ between the replicas. */
export type ReplicaArguments<Args> = { [K in keyof Args]: Args[K] | PerReplica<Args[K]> };

const toFloat = (x: unknown): unknown =>
  x instanceof Tensor && !isFloat(x.dtype) ? Cast({ x }, { DstT: "float32" }) : x;

/** Trains replicas of one model synchronously, each on its part of every batch. */
export abstract class Strategy {
  readonly numReplicasInSync: number;
  /** Whether this process has replica 0. Only that one saves, logs and shows progress in `fit`. */
  readonly isChief: boolean;
  readonly #localIds: readonly number[];
  readonly #placement: ReplicaGroup;
  readonly #bytesPerPack: number;
  readonly #steps = new WeakMap<object, CompiledStep>();
  #openScopes = 0;
  /** Steps run one at a time, since their exchanges would otherwise interleave. */
  readonly #lock = new Lock();

  /** @internal */
  constructor(placement: ReplicaGroup, localIds: readonly number[], count: number, options: StrategyOptions) {
    const { bytesPerPack = 4 * 2 ** 20 } = options;
    if (!Number.isInteger(bytesPerPack) || bytesPerPack < 0)
      throw invalidArgument(`bytesPerPack must be a whole number from 0 up, but is ${bytesPerPack}.`);
    [this.#placement, this.#localIds, this.#bytesPerPack] = [placement, localIds, bytesPerPack];
    [this.numReplicasInSync, this.isChief] = [count, localIds[0] === 0];
  }

  /** @internal */
  get changesNothing(): boolean {
    return this.numReplicasInSync === 1;
  }

  /** Models that are made or compiled in the callback train with this strategy. An async one is in scope until it ends. */
  scope<T>(callback: () => T): T {
    if (typeof callback !== "function")
      throw invalidArgument(`scope needs a function, but got ${describeValue(callback)}.`);
    if (current.strategy && current.strategy !== this) throw failedPrecondition("Another strategy's scope is open.");
    const close = (): void => {
      if (--this.#openScopes === 0) current.strategy = undefined;
    };
    current.strategy = this;
    this.#openScopes++;
    let result: T | undefined;
    try {
      result = callback();
      return result instanceof Promise ? (result.finally(close) as T) : result;
    } finally {
      if (!(result instanceof Promise)) close();
    }
  }

  #replica(id: number, share?: number): Replica {
    return new Replica({ id, count: this.numReplicasInSync, bytesPerPack: this.#bytesPerPack, share });
  }

  #localValues<T>(value: T | PerReplica<T>): readonly T[] {
    if (!(value instanceof PerReplica)) return this.#localIds.map(() => value);
    const [found, count] = [value.values?.length, this.#localIds.length];
    if (found === count) return value.values;
    throw invalidArgument(`A PerReplica has ${found} values, but this process has ${count} replicas.`);
  }

  /**
   * Runs a synchronous function on every replica, traced and compiled as by `tf.function`. An optimizer that it uses
   * applies the sum of the replicas' gradients, so divide the loss by the size of the global batch.
   */
  async run<Args extends unknown[], Result>(
    step: (...args: Args) => Result,
    ...[args = [] as ReplicaArguments<Args>]: [] extends Args
      ? [args?: ReplicaArguments<Args>]
      : [args: NoInfer<ReplicaArguments<Args>>]
  ): Promise<PerReplica<Result>> {
    if (typeof step !== "function" || !Array.isArray(args))
      throw invalidArgument("run needs a function, and an array of its arguments.");
    const name = step.name || "a function";
    const compiled = this.#steps.get(step) ?? new CompiledStep(name, (given) => step(...(given as Args)), false);
    this.#steps.set(step, compiled);
    const calls = this.#localIds.map((id, i) => {
      const own = mapLeaves(args, (leaf) => this.#localValues(leaf)[i]) as unknown[];
      return compiled.callFor(this.#replica(id), own);
    });
    return new PerReplica((await this.#lock.run(() => runCalls(calls, this.#placement, `run (${name})`))) as Result[]);
  }

  #join(parts: readonly Tensor[], how: ExchangeKind, label: string): Promise<Tensor> {
    return this.#lock.run(async () => (await this.#placement.exchange(parts, how, label)[0]()).settled());
  }

  /** Combines a value over all the replicas, of all processes. */
  async reduce<D extends DType>(
    op: CollectiveReduceOp,
    value: Tensor<D> | PerReplica<Tensor<D>>,
    options: StrategyReduceOptions = {},
  ): Promise<Tensor<D>> {
    checkOptions("reduce", options, ["axis"]);
    const parts = this.#localValues(value).map((part) => checkTensor(part, "reduce"));
    checkReduction(parts[0], op, "reduce");
    const [how, label] = [combinerOf(op), `reduce (${op})`];
    if (options.axis === undefined)
      return finish(await this.#join(parts, how, label), op, this.numReplicasInSync) as Tensor<D>;

    const axis = normalizeAxis(options.axis, parts[0].rank);
    const along = { sum: Sum, min: Min, max: Max, product: Prod }[how];
    const reduced = parts.map((input) => along({ input, reduction_indices: axis }));
    const sizes = parts.map(({ shape }) => fromValues(shape[axis], "int32"));
    const [total, count] = await Promise.all([this.#join(reduced, how, label), this.#join(sizes, "sum", label)]);
    return finish(total, op, Number(count.item())) as Tensor<D>;
  }

  /** The values of all the replicas, joined along the first axis. */
  async gather<D extends DType>(value: Tensor<D> | PerReplica<Tensor<D>>, ...rest: never[]): Promise<Tensor<D>> {
    checkNoMore("gather", rest);
    const parts = this.#localValues(value).map((part) => checkTensor(part, "gather"));
    if (parts.some(({ rank }) => rank === 0)) throw invalidArgument("gather: a scalar has no axis to be joined along.");
    return (await this.#join(parts, "gather", "gather")) as Tensor<D>;
  }

  /** Each batch, divided by rows. Every process must read the same batches. A part of a small one may be empty. */
  distributeDataset<T>(batches: AsyncIterable<T> | Iterable<T>): AsyncIterable<PerReplica<T>> {
    if (!(Symbol.asyncIterator in Object(batches) || Symbol.iterator in Object(batches)))
      throw invalidArgument(`distributeDataset needs a dataset or an iterable, but got ${describeValue(batches)}.`);
    const [ids, count] = [this.#localIds, this.numReplicasInSync];
    return {
      async *[Symbol.asyncIterator]() {
        for await (const batch of batches) {
          const rows = rowCountOf(batch);
          yield new PerReplica(ids.map((id) => sliceBatch(batch as T, ...rangeOf(rows, id, count))));
        }
      },
    };
  }

  /** @internal */
  shareStep<Batch>(name: string, step: (batch: Batch) => StepResults): SharedStep<Batch> {
    const compiled = new CompiledStep(name, ([batch]) => mapLeaves(step(batch as Batch), toFloat), true);
    const callsFor = (batch: Batch, rows: number): ReplicaCall[] => {
      if (rows === 0) throw invalidArgument("A batch for several replicas must not be empty.");
      return this.#localIds.map((id) => {
        const [start, end] = rangeOf(rows, id, this.numReplicasInSync);
        // Not every layer accepts an empty batch. So a replica without rows gets the first row, with a weight of zero.
        const part = start < end ? sliceBatch(batch, start, end) : sliceBatch(batch, 0, 1);
        return compiled.callFor(this.#replica(id, (end - start) / rows), [part]);
      });
    };
    return {
      run: (batch) =>
        this.#lock.run(async () => {
          const rows = rowCountOf(batch);
          const calls = callsFor(batch, rows);
          return (await runCalls(calls, this.#placement, `a ${name} step on ${rows} examples`))[0] as StepResults;
        }),
      build: (batch) => void callsFor(batch, rowCountOf(batch)),
      get trace() {
        return compiled.anyTrace;
      },
    };
  }

  /** @internal */
  async beginRun(_weights: readonly Variable[]): Promise<void> {}

  /** @internal */
  async fromChief(read: () => Promise<Uint8Array> | Uint8Array): Promise<Uint8Array> {
    return read();
  }
}
