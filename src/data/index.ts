export * from "./dataset.ts";
export * from "./records.ts";
