export * from "./elementwise.ts";
export * from "./joins.ts";
export * from "./splits.ts";
export type * from "./types.ts";
export * from "./unicode.ts";
