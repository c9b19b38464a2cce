// What an iteration of a loop costs inside a function, against an eager op on as many values.

import * as tf from "tensorloom";
import { sample } from "./protocol.ts";

const [VALUES, REPEATS, SECONDS] = [16, 1000, 1];

async function microseconds(run: () => unknown): Promise<number> {
  await sample({ run }, SECONDS);
  const times = (await sample({ run, repeats: REPEATS }, SECONDS)).sort((a, b) => a - b);
  return 1000 * times[times.length >> 1];
}

const [zeros, ones] = [tf.zeros([VALUES]), tf.ones([VALUES])];
// The trip count follows from the data, so nothing can count it ahead.
const loop = tf.function((start: tf.Tensor<"float32">) =>
  tf.whileLoop(
    (x) => tf.less(tf.reduceSum(x), VALUES * REPEATS),
    (x) => [tf.add(x, ones)],
    [start],
  ),
);
const [last] = loop(zeros)[0].dataSync();
if (last !== REPEATS) throw new Error(`The loop gave ${last}, not ${REPEATS}.`);

const iteration = await microseconds(() => loop(zeros));
const eager = await microseconds(() => {
  for (let i = 0; i < REPEATS; i++) tf.add(zeros, ones);
});
console.log(
  `- An iteration of a data-dependent loop over ${VALUES} values takes ${iteration.toFixed(3)} µs, and an eager add ` +
    `${eager.toFixed(3)} µs: ${(iteration / eager).toFixed(2)}x.`,
);
