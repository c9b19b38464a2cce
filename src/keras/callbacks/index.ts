export { SwapEMAWeights, type SwapEMAWeightsOptions } from "./averages.ts";
export { BackupAndRestore, type BackupAndRestoreOptions } from "./backup.ts";
export { Callback, type CallbackLike, type CallbackParams, type StepLoss } from "./callback.ts";
export { CSVLogger, type CSVLoggerOptions } from "./csv-logger.ts";
export {
  LearningRateScheduler,
  type LearningRateSchedulerOptions,
  ReduceLROnPlateau,
  type ReduceLROnPlateauOptions,
} from "./learning-rate.ts";
export { LambdaCallback } from "./list.ts";
export { ModelCheckpoint, type ModelCheckpointOptions } from "./model-checkpoint.ts";
export type { MonitorOptions } from "./monitor.ts";
export { EarlyStopping, type EarlyStoppingOptions, TerminateOnNaN, type TerminateOnNaNOptions } from "./stopping.ts";
export { TensorBoard, type TensorBoardOptions } from "./tensorboard.ts";
