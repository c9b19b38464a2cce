export { connectToCluster, type RemoteCluster, type RemoteClusterOptions } from "./remote/cluster.ts";
export type { ClusterSpec } from "./remote/cluster-spec.ts";
