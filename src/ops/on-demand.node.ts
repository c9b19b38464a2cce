import type { GraphDef } from "../formats/protos/graph_pb.ts";
import "./index.ts";

/** Registers the ops that a graph uses. Only a browser has to fetch any: in Node they all load with the package. */
export async function loadOpsOf(_graph: GraphDef | undefined): Promise<void> {}
