import "./configs/read-model.ts";
import { Functional } from "./functional.ts";
import { declareBuiltInLayers } from "./layers/call-options.ts";
import * as layers from "./layers/index.ts";
import { Sequential } from "./sequential.ts";

// `Lambda` is left out because it runs user code, which may take any call option.
declareBuiltInLayers([...Object.values(layers).filter((type) => type !== layers.Lambda), Functional, Sequential]);

export type { ActivationLike, ActivationName } from "./activations.ts";
export type { BaseModel, LoadWeightsOptions, SaveModelOptions } from "./base-model.ts";
export * as activations from "./builtin/activations.ts";
export * as constraints from "./builtin/constraints.ts";
export * as initializers from "./builtin/initializers.ts";
export * as regularizers from "./builtin/regularizers.ts";
export * as callbacks from "./callbacks/index.ts";
export type { ConstraintLike, ConstraintName } from "./constraints.ts";
export { Functional, type FunctionalOptions, model } from "./functional.ts";
export type { InitializerLike, InitializerName } from "./initializers.ts";
export { Input, type InputOptions, type KerasTensor } from "./input.ts";
export * as layers from "./layers/index.ts";
export * as losses from "./losses/index.ts";
export * as metrics from "./metrics/index.ts";
export { type AnyModel, Model } from "./model.ts";
export * as models from "./models.ts";
export * as optimizers from "./optimizers/index.ts";
export type { RegularizerLike, RegularizerName } from "./regularizers.ts";
export * as saving from "./saving.ts";
export { loadModel } from "./saving.ts";
export { Sequential } from "./sequential.ts";
export {
  Configurable,
  type ConfigurableClass,
  type KerasConfig,
  type Schema,
  type Serialized,
} from "./serialization.ts";
export type {
  Concrete,
  Each,
  Given,
  KerasTensorsOf,
  MasksOf,
  Shapes,
  Structure,
  SymbolicOptions,
  Tensors,
} from "./structures.ts";
export type { ModelSummaryOptions } from "./summary.ts";
export type { Batch, ClassWeights, Examples } from "./training/batches.ts";
export type { CompileOptions, MetricLists, PerOutput } from "./training/compile.ts";
export type { LossLike, LossName, MeasureName, MetricLike, MetricName, OptimizerName } from "./training/identifiers.ts";
export type { History, Logs, Verbosity } from "./training/logs.ts";
export type { EvaluateOptions, FitOptions, OnBatchOptions, PredictOptions } from "./training/options.ts";
export type { BatchSource } from "./training/sources.ts";
export type { StepLogs } from "./training/steps.ts";
