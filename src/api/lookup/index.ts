export * from "./initializers.ts";
export * from "./tables.ts";
