export { Adam, Adamax, type AdamOptions, AdamW, Lion, type LionOptions, type MomentsOptions, Nadam } from "./adam.ts";
export {
  Adadelta,
  type AdadeltaOptions,
  Adagrad,
  type AdagradOptions,
  RMSprop,
  type RMSpropOptions,
} from "./adaptive.ts";
export { type GradientAndVariable, Optimizer, type OptimizerStep, type WeightDecayExclusions } from "./optimizer.ts";
export type { OptimizerOptions } from "./options.ts";
export * as schedules from "./schedules.ts";
export { SGD, type SGDOptions } from "./sgd.ts";
