export { matmul } from "../math/matmul.ts";
export * from "./decompositions.ts";
export * from "./diagonals.ts";
export * from "./einsum.ts";
export * from "./norms.ts";
export * from "./products.ts";
export * from "./solvers.ts";
export * from "./tridiagonal.ts";
export type { MatrixDType, PairFunction } from "./types.ts";
