// All that Keras knows of distributed training: the strategy in scope, and the replica whose step is being traced.

import type { Tensor } from "../core/tensor.ts";
import type { ConcreteFunction } from "../graph/concrete-function.ts";
import type { IndexedSlices } from "../ops/indexed-slices.ts";
import type { Variable } from "../ops/state/variable.ts";

export type Figures = Readonly<Record<string, Tensor>>;

/** A step that all replicas take together, each on its part of a batch. They end it with the same state. */
export interface SharedStep<Batch> {
  /** Gives the figures, averaged over the replicas. */
  run(batch: Batch): Promise<Figures>;
  /** Traces this process's part, which makes the variables. */
  build(batch: Batch): void;
  /** Any one trace, once there is one. */
  readonly trace: ConcreteFunction | undefined;
}

export interface TrainingStrategy {
  /** Whether it has one replica, which runs where a model would anyway. */
  readonly changesNothing: boolean;
  /** Whether this is the process that writes files and shows progress. */
  readonly isChief: boolean;
  shareStep<Batch>(name: string, step: (batch: Batch) => Figures): SharedStep<Batch>;
  /** Gives every process the chief's weights now, and its other variables as steps first use them. */
  beginRun(weights: readonly Variable[]): Promise<void>;
  /** Gives every process the bytes that the chief's call of `read` gives. It is a barrier too. */
  fromChief(read: () => Promise<Uint8Array> | Uint8Array): Promise<Uint8Array>;
}

export interface TracedReplica {
  readonly replicaIdInSyncGroup: number;
  /** The gradients of the whole batch. `state` is what the optimizer will change by them, alike on all replicas. */
  combineGradients(
    gradients: readonly (Tensor | IndexedSlices)[],
    state: readonly Variable[],
  ): (Tensor | IndexedSlices)[];
  /** The mean over the replicas, each by its part of the batch. */
  mean(value: Tensor): Tensor;
  /** A loss that is a sum, or a sum over a count, scaled so that its `mean` is that of the whole batch. */
  asPartOfBatch(total: Tensor, count?: Tensor): Tensor;
}

export const current: { strategy?: TrainingStrategy; replica?: TracedReplica } = {};

/** The state of metrics. What the replicas add to these is summed, where their changes to others are averaged. */
export const summedVariables = /* @__PURE__ */ new WeakSet<Variable>();
