// MNIST (Yann LeCun, Corinna Cortes and Christopher J. C. Burges), from the IDX files that the server has.

import * as tf from "tensorloom";

export const SIDE = 28;

const [IMAGES_HEADER_BYTES, LABELS_HEADER_BYTES] = [16, 8];

async function fetchBytes(file: string, offset: number, length: number, signal?: AbortSignal): Promise<Uint8Array> {
  const response = await fetch(file, { headers: { Range: `bytes=${offset}-${offset + length - 1}` }, signal });
  if (response.status !== 206) throw new Error(`${file} did not load: the server answered ${response.status}.`);
  return new Uint8Array(await response.arrayBuffer());
}

/** The first images of a split as [count, 28, 28, 1] in 0..1, and their class numbers. */
export async function loadDigits(
  split: "train" | "t10k",
  count: number,
  signal?: AbortSignal,
): Promise<[tf.Tensor, tf.Tensor]> {
  const [pixels, labels] = await Promise.all([
    fetchBytes(`${split}-images-idx3-ubyte`, IMAGES_HEADER_BYTES, count * SIDE * SIDE, signal),
    fetchBytes(`${split}-labels-idx1-ubyte`, LABELS_HEADER_BYTES, count, signal),
  ]);
  const images = tf.fromBytes(pixels, { dtype: "uint8", shape: [count, SIDE, SIDE, 1] });
  return [tf.divide(tf.cast(images, "float32"), 255), tf.tensor(Int32Array.from(labels))];
}
