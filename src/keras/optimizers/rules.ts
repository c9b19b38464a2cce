// The optimizers that have an update rule of their own.

export {
  Adam,
  Adamax,
  type AdamOptions,
  AdamW,
  Lion,
  type LionOptions,
  type MomentsOptions,
  Nadam,
  ScheduleFreeAdamW,
  type ScheduleFreeOptions,
} from "./adam.ts";
export * from "./adaptive.ts";
export * from "./layerwise.ts";
export * from "./sgd.ts";
