export type { ModelArtifacts, ModelHandler } from "../formats/tfjs/artifacts.ts";
export type { DownloadProgress } from "../io/progress.ts";
export { loadModel } from "./load.ts";
export type { LoadedModel, ModelInputs, ModelRunOptions, ModelSignature, ModelTensorSpec } from "./model.ts";
export * as savedModel from "./objects/index.ts";
export type { LoadOptions, ModelFormat, Quantization } from "./source.ts";
