import type { Tensor } from "../../core/tensor.ts";
import { ReadFile } from "../../ops/string/files.ts";
import type { TensorLike } from "../types.ts";

/** The whole of a local file as a string scalar. In a function that will be saved, pass a `tf.savedModel.Asset`. */
export const readFile = (filename: TensorLike<"string">): Tensor<"string"> =>
  ReadFile({ filename }) as Tensor<"string">;
