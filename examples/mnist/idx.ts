// Reads a data set in the IDX files of MNIST (Yann LeCun, Corinna Cortes and Christopher J. C. Burges).

import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import * as tf from "tensorloom";

export const SIDE = 28;
export const CLASSES = 10;

const UNSIGNED_BYTES = 8;
const MAX_BYTES = 2 ** 30;

/** Copies of the files differ in letter case, in a dot for the last hyphen, and in being gzipped. */
function findFile(folder: string, name: string): string {
  const plain = (text: string): string => text.toLowerCase().replace(/\.gz$/, "").replace(/[._]/g, "-");
  if (!statSync(folder, { throwIfNoEntry: false })?.isDirectory())
    throw new Error(`${folder}: there is no such folder`);
  const found = readdirSync(folder).find((entry) => plain(entry) === name && statSync(join(folder, entry)).isFile());
  if (!found) throw new Error(`${join(folder, name)}: there is no such file, with or without .gz`);
  return join(folder, found);
}

/** A file of bytes whose entries have the given shape. */
function readIdx(path: string, entryShape: readonly number[]): tf.Tensor<"uint8"> {
  try {
    const stored = readFileSync(path);
    const bytes =
      stored[0] === 0x1f && stored[1] === 0x8b ? gunzipSync(stored, { maxOutputLength: MAX_BYTES }) : stored;
    const rank = 1 + entryShape.length;
    if (bytes.length < 4 + 4 * rank || bytes.readUInt32BE(0) !== 256 * UNSIGNED_BYTES + rank) {
      throw new Error(`it is not an IDX file of bytes with ${rank} dimension${rank > 1 ? "s" : ""}`);
    }
    const shape = Array.from({ length: rank }, (_, axis) => bytes.readUInt32BE(4 + 4 * axis));
    if (shape[0] === 0) throw new Error("it has no entries");
    if (`${shape.slice(1)}` !== `${entryShape}`)
      throw new Error(`its images are ${shape.slice(1).join("x")}, not ${entryShape.join("x")}`);
    const [values, promised] = [bytes.subarray(4 + 4 * rank), shape.reduce((a, b) => a * b)];
    if (values.length !== promised)
      throw new Error(`it is damaged: its header promises ${promised} values, but ${values.length} follow`);
    return tf.fromBytes(values, { dtype: "uint8", shape });
  } catch (error) {
    throw new Error(`${path}: ${(error as Error).message}`);
  }
}

/** Images as [n, 28, 28, 1] in 0..1, and their class numbers. */
export function loadSplit(folder: string, split: "train" | "t10k"): [tf.Tensor<"float32">, tf.Tensor<"int32">] {
  const [imagePath, labelPath] = [
    findFile(folder, `${split}-images-idx3-ubyte`),
    findFile(folder, `${split}-labels-idx1-ubyte`),
  ];
  const [images, labels] = [readIdx(imagePath, [SIDE, SIDE]), readIdx(labelPath, [])];
  if (labels.size !== images.shape[0])
    throw new Error(`${labelPath}: it has ${labels.size} labels for the ${images.shape[0]} images of ${imagePath}`);
  const stray = labels.dataSync().findIndex((label) => label >= CLASSES);
  if (stray >= 0)
    throw new Error(
      `${labelPath}: label ${stray} is ${labels.dataSync()[stray]}, but the classes are 0 to ${CLASSES - 1}`,
    );
  const scale = tf.function((pixels: tf.Tensor<"uint8">) =>
    tf.divide(tf.cast(tf.reshape(pixels, [-1, SIDE, SIDE, 1]), "float32"), 255),
  );
  return [scale(images), tf.cast(labels, "int32")];
}
