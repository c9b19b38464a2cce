import { HostTensor } from "../../core/tensor.ts";
import type { FunctionGraph } from "../tracer.ts";

/** What a Switch gives on the side that is not taken. A node with a dead input does not run, and gives dead outputs. */
export const DEAD: HostTensor = new HostTensor("bool", [0], new Uint8Array());

const BRANCHING_OPS = new Set(["Switch", "RefSwitch", "Merge", "RefMerge"]);

/** Whether values may be dead. Then each edge also decides whether a node runs, and few rewrites are sound. */
export const hasBranches = ({ body }: FunctionGraph): boolean => body.some(({ type }) => BRANCHING_OPS.has(type));
