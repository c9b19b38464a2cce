export * from "./checkpoint.ts";
export * from "./manager.ts";
export * from "./reader.ts";
export * from "./status.ts";
