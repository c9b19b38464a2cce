// The tensors that TensorBoard's plugins expect.

import { fromNumbers, fromStrings, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { encodeText } from "../../core/text.ts";
import { encodePng } from "../../formats/images/png.ts";

/** A row of left edge, right edge and count for each of some buckets of equal width. */
export function bucketsOf(data: HostTensor, buckets: number): HostTensor {
  const values = numbersOf(data);
  const rows = new Float64Array(3 * buckets);
  if (values.length === 0 || buckets === 0) return fromNumbers("float64", [buckets, 3], rows);
  let [min, max] = [Infinity, -Infinity];
  for (const value of values) {
    if (!Number.isFinite(value)) throw invalidArgument(`the data has the value ${value}, which fits in no bucket.`);
    min = Math.min(min, value);
    max = Math.max(max, value);
  }
  const width = (max - min) / buckets;
  for (let i = 0; i < buckets; i++) rows.set([min + i * width, i === buckets - 1 ? max : min + (i + 1) * width], 3 * i);
  for (const value of values) {
    const bucket = width === 0 ? buckets : Math.floor((value - min) / width);
    rows[3 * Math.min(bucket, buckets - 1) + 2]++;
  }
  return fromNumbers("float64", [buckets, 3], rows);
}

/** The width and the height as text, and then a PNG file for each of the first images. */
export function imageFilesOf(images: HostTensor, maxOutputs: number): HostTensor {
  const [count, height, width, channels] = images.dims;
  const size = height * width * channels;
  const files = indicesUpTo(Math.min(count, maxOutputs)).map((i) => {
    const samples = (images.storage as Uint8Array).subarray(i * size, (i + 1) * size);
    return encodePng({ height, width, channels, samples }, -1);
  });
  return fromStrings([2 + files.length], [encodeText(String(width)), encodeText(String(height)), ...files]);
}
