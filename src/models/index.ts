export type { ModelArtifacts, ModelHandler } from "../formats/tfjs/artifacts.ts";
export type { DownloadProgress } from "../io/progress.ts";
export type { ModelSummary } from "./inspect.ts";
export { loadModel } from "./load.ts";
export type { LoadedModel, ModelInputs, ModelRunOptions, ModelSignature, ModelTensorSpec } from "./model.ts";
export * as savedModel from "./objects/index.ts";
export type { LoadOptions, ModelFormat, Parameter as ModelParameter, Quantization } from "./source.ts";
export { inspectModel } from "./summarize.ts";
