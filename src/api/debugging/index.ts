export * from "./assertions.ts";
