export * from "./create.ts";
export * from "./crosses.ts";
export type { FromTensorOptions, RaggedLike, RaggedOrDense, ToTensorOptions } from "./ragged-tensor.ts";
export * from "./rearrange.ts";
export * from "./reductions.ts";
