export * from "./candidates.ts";
export * from "./distributions.ts";
export { Generator, getGlobalGenerator, setGlobalGenerator } from "./generator.ts";
export type {
  CategoricalOptions,
  DiscreteDType,
  NormalOptions,
  RateDType,
  SeedOptions,
  UniformOptions,
} from "./options.ts";
export { setSeed } from "./seeds.ts";
export * from "./stateful.ts";
export * from "./stateless.ts";
