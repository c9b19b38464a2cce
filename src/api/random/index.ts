export { Generator } from "./generator.ts";
export type { CategoricalOptions, NormalOptions, SeedOptions, UniformOptions } from "./options.ts";
export { setSeed } from "./seeds.ts";
export * from "./stateful.ts";
export * from "./stateless.ts";
