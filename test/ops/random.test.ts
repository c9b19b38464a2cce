import { expect } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const COUNT = 20_003;
const KEY = 0x0123456789abcdefn;
/** The counter's lowest word overflows part of the way through. */
const COUNTER = 0xfffff123n;

/** Philox 4x32-10, straight from its paper. */
function philoxBlock(counter: bigint): number[] {
  const low = (x: bigint) => BigInt.asUintN(32, x);
  let words = [0n, 32n, 64n, 96n].map((shift) => low(counter >> shift));
  for (let round = 0n; round < 10n; round++) {
    const [first, second] = [0xd2511f53n * words[0], 0xcd9e8d57n * words[2]];
    const keys = [low(KEY + round * 0x9e3779b9n), low((KEY >> 32n) + round * 0xbb67ae85n)];
    words = [(second >> 32n) ^ words[1] ^ keys[0], low(second), (first >> 32n) ^ words[3] ^ keys[1], low(first)];
  }
  return words.map(Number);
}

const words = Array.from({ length: Math.ceil(COUNT / 4) }, (_, block) => philoxBlock(COUNTER + BigInt(block))).flat();
const units = words.map((word) => (word % 2 ** 23) / 2 ** 23);
const normals = units.map((_, i) => {
  const [first, second] = units.slice(i - (i % 2), i - (i % 2) + 2);
  return Math.sqrt(-2 * Math.log(Math.max(first, 1e-7))) * (i % 2 === 0 ? Math.sin : Math.cos)(2 * Math.PI * second);
});

testEveryMode("long draws follow Philox's sequence", (run) => {
  const start = [[KEY], [COUNTER, 0n]].map((values) => tf.tensor(values, { dtype: "uint64" }));
  const draw = (op: string, dtype: tf.DType) =>
    run((key, counter) => tf.execute(op, [[COUNT], key, counter, 1], { dtype })[0], start[0], start[1]);
  expectClose(draw("StatelessRandomUniformFullIntV2", "uint32"), words.slice(0, COUNT), { rtol: 0, atol: 0 });
  expectClose(draw("StatelessRandomUniformV2", "float32"), units.slice(0, COUNT), { rtol: 0, atol: 0 });
  expectClose(draw("StatelessRandomNormalV2", "float32"), normals.slice(0, COUNT), { atol: 1e-5 });
});

testEveryMode("a shape may be known only when the function runs", (run) => {
  expect(run((shape) => tf.random.normal(shape), tf.tensor([3, 0, 2], { dtype: "int32" })).shape).toEqual([3, 0, 2]);
});
