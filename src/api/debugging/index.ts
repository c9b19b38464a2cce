export * from "./assertions.ts";
export * from "./numerics.ts";
