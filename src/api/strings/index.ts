export * from "./elementwise.ts";
export * from "./joins.ts";
export * from "./splits.ts";
export type { StringsLike, Unit } from "./types.ts";
export * from "./unicode.ts";
