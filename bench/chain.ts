// Shows that building, optimising and running a graph takes time in proportion to its size.

import { fileURLToPath } from "node:url";
import * as tf from "tensorloom";

/** Ten times the nodes may take at most this many times as long. */
export const CHAIN_LIMIT = 15;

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

/** The least milliseconds, of a few rounds, for chains of 10,000 and 100,000 nodes. */
export function measureChains(): { short: number; long: number; ratio: number } {
  const rounds = Array.from({ length: ROUNDS }, () => [timeChain(10_000), timeChain(100_000)]);
  const [short, long] = [0, 1].map((i) => Math.min(...rounds.map((round) => round[i])));
  return { short, long, ratio: long / short };
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const { short, long, ratio } = measureChains();
  console.log(`10,000 nodes: ${short.toFixed(0)} ms\n100,000 nodes: ${long.toFixed(0)} ms`);
  console.log(`${ratio.toFixed(1)}x, of at most ${CHAIN_LIMIT}x`);
  if (ratio > CHAIN_LIMIT) process.exitCode = 1;
}
