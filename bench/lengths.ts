// What an input of a new length costs: a transformer encoder meets 200 lengths, and then meets them again.
// It prints the milliseconds for each on average; tensorflow/lengths.py is its twin.

import * as tf from "tensorloom";

const { Add, Dense, LayerNormalization, MultiHeadAttention } = tf.keras.layers;
const [WIDTH, HEADS, BLOCKS, LENGTHS] = [256, 4, 4, 200];

const inputs = tf.keras.Input([null, WIDTH]);
let x = inputs;
for (let block = 0; block < BLOCKS; block++) {
  x = new LayerNormalization().apply(new Add().apply([x, new MultiHeadAttention(HEADS, WIDTH / HEADS).apply([x, x])]));
  const hidden = new Dense(4 * WIDTH, { activation: "gelu" }).apply(x);
  x = new LayerNormalization().apply(new Add().apply([x, new Dense(WIDTH).apply(hidden)]));
}
const model = new tf.keras.Functional({ inputs, outputs: x });
const encode = tf.function((batch) => model.apply(batch), { inputSignature: [new tf.TensorSpec([1, null, WIDTH])] });

await tf.ready();
const batches = Array.from({ length: LENGTHS }, (_, i) => tf.random.normal([1, 8 + i, WIDTH]));
encode(tf.zeros([1, 7, WIDTH]));
const [first, second] = [0, 1].map(() => {
  const start = performance.now();
  for (const batch of batches) encode(batch);
  return (performance.now() - start) / LENGTHS;
});
console.log(JSON.stringify([first, second]));
