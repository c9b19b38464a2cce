export * from "./conversions.ts";
export * from "./crosses.ts";
export type { CrossDType, HashedCrossOptions } from "./features.ts";
export * from "./math.ts";
export * from "./rearrange.ts";
export * from "./segments.ts";
export type { SparseLike } from "./sparse-tensor.ts";
