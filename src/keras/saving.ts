// `tf.keras.saving`

import type { Tensor } from "../core/tensor.ts";
import { atLocation } from "../formats/model-location.ts";
import type { PathLike } from "../io/files.ts";
import type { PickedFiles } from "../io/picked.ts";
import type { DownloadProgress } from "../io/progress.ts";
import type { KerasTensor } from "./input.ts";
import type { ConnectedLayer } from "./layers/layer.ts";
import type { Model } from "./model.ts";
import type { SerializableClass } from "./serialization.ts";
import type { KerasTensorsOf } from "./structures.ts";

export { registerSerializable as register } from "./serialization.ts";

export interface LoadModelOptions {
  /** Classes and functions by their names in the file. `register` makes one available to every load. */
  readonly customObjects?: Readonly<Record<string, SerializableClass<unknown> | ((...args: never[]) => unknown)>>;
  /** Whether the model is compiled as it was saved, with its optimizer's state. True by default. */
  readonly compile?: boolean;
  /** Called as a model is downloaded from a URL, and once more when it has loaded. */
  readonly onProgress?: (progress: DownloadProgress) => void;
  readonly signal?: AbortSignal;
}

/** A model from a file. Only a functional or a sequential one has inputs and outputs. */
export interface SavedKerasModel<In = Tensor, Out = Tensor> extends Model<In, Out> {
  readonly layers: readonly ConnectedLayer[];
  readonly input: KerasTensorsOf<In>;
  readonly output: KerasTensorsOf<Out>;
  readonly inputs: KerasTensor[];
  readonly outputs: KerasTensor[];
}

/**
 * Opens a `.keras` file, a `.h5` file, or a TF.js layers model (its folder, or `model.json`), from a path, a URL
 * or picked files. Give `In` and `Out` for a model that takes or gives several tensors.
 */
export async function loadModel<In = Tensor, Out = Tensor>(
  path: PathLike | PickedFiles,
  options: LoadModelOptions = {},
): Promise<SavedKerasModel<In, Out>> {
  return atLocation(path, options, async (found) => {
    const files = await import("./files/training.ts");
    return (await files.loadModel(found, options)) as unknown as SavedKerasModel<In, Out>;
  });
}
