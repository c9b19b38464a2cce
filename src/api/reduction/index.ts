export * from "./positions.ts";
export * from "./reduce.ts";
export * from "./scans.ts";
