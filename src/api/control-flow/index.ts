export { type VectorizedMapOptions, vectorizedMap } from "../vectorize/vectorized-map.ts";
export { type Branches, cond, type SwitchCaseOptions, switchCase } from "./branches.ts";
export { type ShapeInvariants, type WhileLoopOptions, whileLoop } from "./loops.ts";
export { mapFn, type ScanOptions, scan } from "./sequences.ts";
export type { FlowValue } from "./structure.ts";
export { TensorArray, type TensorArrayOptions } from "./tensor-array.ts";
