export type { SizesLike } from "./arguments.ts";
export * from "./blocks.ts";
export * from "./creation.ts";
export * from "./joins.ts";
export * from "./reorder.ts";
export * from "./repeat.ts";
export * from "./shapes.ts";
export * from "./slices.ts";
