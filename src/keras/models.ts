// `tf.keras.models`

export { type CloneOptions, cloneModel } from "./clone.ts";
export { modelFromJson } from "./configs/from-json.ts";
export { Functional } from "./functional.ts";
export { Model } from "./model.ts";
export { loadModel } from "./saving.ts";
export { Sequential } from "./sequential.ts";
