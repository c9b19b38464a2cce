export type { RowUpdates } from "../../ops/state/variable.ts";
export * from "../debugging/print.ts";
export * from "./gather.ts";
export * from "./masks.ts";
export * from "./positions.ts";
export * from "./scatter.ts";
export * from "./segments.ts";
