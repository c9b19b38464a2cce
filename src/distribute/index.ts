export { type BroadcastOptions, type Cluster, type ClusterOptions, connect } from "./cluster.ts";
export { ParallelDevice } from "./parallel/device.ts";
export type { ReduceOp } from "./reductions.ts";
export { connectToCluster, type RemoteCluster, type RemoteClusterOptions } from "./remote/cluster.ts";
export type { ClusterSpec } from "./remote/cluster-spec.ts";
export { type ConfigGetOptions, type ConfigStore, type ConfigStoreOptions, configStore } from "./store/store.ts";
export { type MirroredOptions, MirroredStrategy } from "./strategies/mirrored.ts";
export { MultiWorkerMirroredStrategy, type MultiWorkerOptions } from "./strategies/multi-worker.ts";
export { getReplicaContext, type ReplicaContext } from "./strategies/replica.ts";
export {
  PerReplica,
  type ReplicaArguments,
  Strategy,
  type StrategyOptions,
  type StrategyReduceOptions,
} from "./strategies/strategy.ts";
