// The context of one replica while its step is traced.

import { divideNoNan } from "../../api/math/index.ts";
import type { DType } from "../../core/dtypes.ts";
import { dtypes } from "../../core/dtypes.ts";
import { isFullyKnown, partialSizeOf } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { traceScope } from "../../graph/function.ts";
import { ConcatV2, SplitV } from "../../ops/array/joins.ts";
import { StopGradient } from "../../ops/basic.ts";
import { div, mul, reshape } from "../../ops/compose.ts";
import { IndexedSlices } from "../../ops/indexed-slices.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { current, type TracedReplica } from "../current.ts";
import { exchange } from "../exchange-op.ts";
import { type CollectiveReduceOp, checkReduction, checkTensor, combinerOf, finish } from "../reductions.ts";

/** Gives the function of `strategy.run` its replica's id, and collectives over the replicas. */
export interface ReplicaContext {
  readonly replicaIdInSyncGroup: number;
  readonly numReplicasInSync: number;
  /** Reduces the replicas' values, and gives each the result. A sum or a mean has a gradient. */
  allReduce<D extends DType>(op: CollectiveReduceOp, value: Tensor<D>): Tensor<D>;
  /** Concatenates the replicas' values along the first axis, and gives each the result. */
  allGather<D extends DType>(value: Tensor<D>): Tensor<D>;
}

export interface ReplicaSettings {
  readonly id: number;
  readonly count: number;
  readonly bytesPerPack: number;
  /**
   * The replica's share of the batch in `fit`. A custom step has none: it scales its own loss, and gradients are
   * summed.
   */
  readonly share?: number;
}

/** The variables that optimizers update, with gradients that are the same on all replicas. */
export const trainedVariables = /* @__PURE__ */ new WeakSet<Variable>();

/** Groups consecutive tensors of one dtype into buckets. Returns the indices in each bucket. */
function bucketsOf(tensors: readonly Tensor[], bytesPerPack: number): number[][] {
  const buckets: number[][] = [];
  const open = new Map<DType, { members: number[]; bytes: number }>();
  for (const [i, { dtype, partialShape }] of tensors.entries()) {
    const bucket = (isFullyKnown(partialShape) && open.get(dtype)) || { members: [], bytes: 0 };
    if (bucket.members.push(i) === 1) buckets.push(bucket.members);
    bucket.bytes += partialSizeOf(partialShape) * dtypes[dtype].bytes;
    if (isFullyKnown(partialShape) && bucket.bytes < bytesPerPack) open.set(dtype, bucket);
    else open.delete(dtype);
  }
  return buckets;
}

export class Replica implements ReplicaContext, TracedReplica {
  readonly replicaIdInSyncGroup: number;
  readonly numReplicasInSync: number;
  /** The replica's weight in a mean. */
  readonly share: number;
  /** 0 if the replica has no examples, and runs only to take part in the exchanges; otherwise 1. */
  readonly presence: number;
  /** Replicas with equal keys trace the same ops. */
  readonly key: string;
  readonly #settings: ReplicaSettings;

  constructor(settings: ReplicaSettings) {
    const { id, count, share = 1 / count } = settings;
    [this.replicaIdInSyncGroup, this.numReplicasInSync, this.share] = [id, count, share];
    [this.presence, this.key, this.#settings] = [Math.sign(share), JSON.stringify(settings), settings];
  }

  /** Runs `body` as this replica. */
  during<T>(body: () => T): T {
    const outer = [current.replica, traceScope.key] as const;
    [current.replica, traceScope.key] = [this, this.key];
    try {
      return body();
    } finally {
      [current.replica, traceScope.key] = outer;
    }
  }

  allReduce<D extends DType>(op: CollectiveReduceOp, value: Tensor<D>): Tensor<D> {
    const tensor = checkTensor(value, "allReduce");
    checkReduction(tensor, op, "allReduce");
    return finish(exchange(tensor, combinerOf(op)), op, this.numReplicasInSync) as Tensor<D>;
  }

  allGather<D extends DType>(value: Tensor<D>): Tensor<D> {
    return exchange(checkTensor(value, "allGather"), "gather", this.presence) as Tensor<D>;
  }

  mean(value: Tensor): Tensor {
    return exchange(value, "sum", this.share);
  }

  asPartOfBatch(total: Tensor, count?: Tensor): Tensor {
    if (this.#settings.share === undefined) return count ? divideNoNan(total, count) : total;
    const share = this.share || 1;
    if (!count) return div(total, share);
    return divideNoNan(total, mul(exchange(StopGradient({ input: count }), "sum", this.presence), share));
  }

  /** Sums tensors over the replicas. Small ones are packed into buckets, in the order given. */
  sumInBuckets(tensors: readonly Tensor[], weight: number): Tensor[] {
    const sums: Tensor[] = [];
    for (const members of bucketsOf(tensors, this.#settings.bytesPerPack)) {
      const parts = members.map((i) => tensors[i]);
      if (parts.length === 1) {
        sums[members[0]] = exchange(parts[0], "sum", weight);
        continue;
      }
      const value = exchange(ConcatV2({ values: parts.map((part) => reshape(part, [-1])), axis: 0 }), "sum", weight);
      const sizes = parts.map(({ size }) => size);
      const split = SplitV({ value, size_splits: sizes, split_dim: 0 }, { num_split: sizes.length });
      for (const [k, i] of members.entries()) sums[i] = reshape(split[k], parts[k].dims);
    }
    return sums;
  }

  combineGradients(
    gradients: readonly (Tensor | IndexedSlices)[],
    state: readonly Variable[],
  ): (Tensor | IndexedSlices)[] {
    for (const variable of state) trainedVariables.add(variable);
    const weight = this.#settings.share ?? 1;
    // The backward pass reaches the last weights first.
    const dense = gradients.filter((gradient) => !(gradient instanceof IndexedSlices)).reverse() as Tensor[];
    const sums = this.sumInBuckets(dense, weight);
    return gradients.map((gradient) => {
      if (!(gradient instanceof IndexedSlices)) return sums.pop() as Tensor;
      const values = exchange(gradient.values, "gather", weight);
      return new IndexedSlices(values, this.allGather(gradient.indices), gradient.denseShape);
    });
  }
}

/** The replica whose step is being traced; `undefined` outside one. */
export const getReplicaContext = (): ReplicaContext | undefined => current.replica as Replica | undefined;
