// A pipeline whose source text is the same for every factor, for the snapshot that a release wrote with a factor of 2.

import * as tf from "tensorloom";

export const scaled = (folder: string, factor: number) =>
  tf.data.Dataset.range(4)
    .map((x) => ({ scaled: tf.multiply(x, factor) }))
    .snapshot(folder);
