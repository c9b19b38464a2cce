export { AUTOTUNE } from "./arguments.ts";
export * from "./dataset.ts";
export type { FileNames } from "./sources/paths.ts";
export * from "./sources/records.ts";
export { INFINITE_CARDINALITY, UNKNOWN_CARDINALITY } from "./stage.ts";
export type * from "./types.ts";
