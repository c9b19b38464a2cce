import { asyncWait } from "../../core/queue.ts";
import type { Tensor } from "../../core/tensor.ts";
import { MatchingFiles, ReadFile, WriteFile } from "../../ops/string/files.ts";
import type { TensorLike } from "../types.ts";

/** The whole of a local file as a string scalar. In a function that will be saved, pass a `tf.savedModel.Asset`. */
export const readFile = (filename: TensorLike<"string">): Tensor<"string"> =>
  ReadFile({ filename }) as Tensor<"string">;

/** Writes a string to a file, and makes any missing folders. The promise settles when the file is whole. */
export function writeFile(filename: TensorLike<"string">, contents: TensorLike<"string">): Promise<void> {
  WriteFile({ filename, contents });
  return asyncWait();
}

/** The sorted paths that match any of the patterns. Read them with `await paths.array()`. */
export const matchingFiles = (pattern: TensorLike<"string">): Tensor<"string"> =>
  MatchingFiles({ pattern }) as Tensor<"string">;
