export * from "./arithmetic.ts";
export * from "./cast.ts";
export * from "./clip.ts";
export * from "./comparison.ts";
export * from "./complex.ts";
export * from "./elementary.ts";
export * from "./matmul.ts";
export * from "./special.ts";
