// The interface between Keras and distributed training: the current strategy, and the replica whose step is being
// traced.

import type { Tensor } from "../core/tensor.ts";
import type { ConcreteFunction } from "../graph/concrete-function.ts";
import type { IndexedSlices } from "../ops/indexed-slices.ts";
import type { Variable } from "../ops/state/variable.ts";

export type StepResults = Readonly<Record<string, Tensor>>;

/** A step that all replicas run together, each on its part of a batch. Their variables are equal afterwards. */
export interface SharedStep<Batch> {
  /** Runs the step, and returns its logs averaged over the replicas. */
  run(batch: Batch): Promise<StepResults>;
  /** Traces this process's part, which makes the variables. */
  build(batch: Batch): void;
  /** Any one trace, once there is one. */
  readonly trace: ConcreteFunction | undefined;
}

export interface TrainingStrategy {
  /** Whether the strategy has a single replica on the default device, and so can be ignored. */
  readonly changesNothing: boolean;
  /** Whether this is the process that writes files and shows progress. */
  readonly isChief: boolean;
  shareStep<Batch>(name: string, step: (batch: Batch) => StepResults): SharedStep<Batch>;
  /** Broadcasts the chief's weights now, and its other variables when a step first uses them. */
  beginRun(weights: readonly Variable[]): Promise<void>;
  /** Calls `read` on the chief, and broadcasts the bytes. It also acts as a barrier. */
  fromChief(read: () => Promise<Uint8Array> | Uint8Array): Promise<Uint8Array>;
}

export interface TracedReplica {
  readonly replicaIdInSyncGroup: number;
  /** Combines the replicas' gradients. `state` is the variables that the optimizer updates equally on all replicas. */
  combineGradients(
    gradients: readonly (Tensor | IndexedSlices)[],
    state: readonly Variable[],
  ): (Tensor | IndexedSlices)[];
  /** The mean over the replicas, each weighted by its share of the batch. */
  mean(value: Tensor): Tensor;
  /** Scales this replica's loss, `total` or `total / count`, so that its `mean` is the loss of the whole batch. */
  asPartOfBatch(total: Tensor, count?: Tensor): Tensor;
}

export const current: { strategy?: TrainingStrategy; replica?: TracedReplica } = {};

/**
 * The variables of metrics. The replicas' updates to these are summed, while updates to other variables are averaged.
 */
export const summedVariables = /* @__PURE__ */ new WeakSet<Variable>();
