// `tf.keras.mixedPrecision`

export { DTypePolicy, DTypePolicy as Policy, globalPolicy, setGlobalPolicy } from "./dtype-policy.ts";
export { LossScaleOptimizer } from "./optimizers/loss-scale.ts";
