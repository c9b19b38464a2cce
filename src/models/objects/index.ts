// `tf.savedModel`

export { Asset } from "./asset.ts";
export type { RestoredConcreteFunction, RestoredFunction } from "./functions.ts";
export { load, type RestoredModel, type RestoredSignature, type RestoreOptions } from "./load.ts";
export { type SaveOptions, type SignatureFunction, save } from "./save.ts";
