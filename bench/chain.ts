// Shows that building, optimising and running a graph takes time in proportion to its size.

import * as tf from "tensorloom";

const ROUNDS = 3;

/** Traces, optimises, compiles and runs a chain of this many nodes. No pass can shorten it. */
function timeChain(length: number): number {
  const start = performance.now();
  const chain = tf.function((first: tf.Tensor<"float32">, step: tf.Tensor<"float32">) => {
    let x = first;
    for (let i = 0; i < length / 2; i++) x = tf.abs(tf.add(x, step));
    return x;
  });
  const [result] = chain(tf.tensor([0, 0, 0, 0]), tf.tensor([1, 1, 1, 1])).dataSync();
  if (result !== length / 2) throw new Error(`The chain gave ${result}, not ${length / 2}.`);
  return performance.now() - start;
}

const rounds = Array.from({ length: ROUNDS }, () => [timeChain(10_000), timeChain(100_000)]);
const [short, long] = [0, 1].map((i) => Math.min(...rounds.map((round) => round[i])));
console.log(
  `- Building, optimising and running a chain takes ${short.toFixed(0)} ms for 10,000 nodes and ` +
    `${long.toFixed(0)} ms for 100,000: ${(long / short).toFixed(1)}x.`,
);
