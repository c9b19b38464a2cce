export * from "./loss-scale.ts";
export * from "./multi.ts";
export { type GradientAndVariable, Optimizer, type OptimizerStep, type WeightDecayExclusions } from "./optimizer.ts";
export type { OptimizerOptions } from "./options.ts";
export * from "./rules.ts";
export * as schedules from "./schedules.ts";
