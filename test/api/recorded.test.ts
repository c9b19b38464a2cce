// Replays the calls of public functions that test/fixtures/functions/generate.py recorded from TensorFlow.

import { readFileSync } from "node:fs";
import { gunzipSync } from "node:zlib";
import { afterAll, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { decode } from "../support/recorded.ts";

const file = new URL("../fixtures/functions/recorded.json.gz", import.meta.url);
const { cases, binomials } = JSON.parse(gunzipSync(readFileSync(file)).toString());
const camel = (name: string) => name.replace(/_(.)/g, (_, letter) => letter.toUpperCase());
afterAll(() => tf.random.setSeed(null));

for (const [index, { name, args, options, grads, results }] of cases.entries()) {
  test(`${camel(name)} gives TensorFlow's answer in case ${index}`, () => {
    const call = camel(name)
      .split(".")
      .reduce((parent: any, key) => parent[key], tf);
    const given = args.map((arg: any) => (arg.tensor ? decode(arg.tensor) : arg));
    const named = Object.entries(options).map(([key, value]) => [camel(key), value]);
    const sources = given.filter((arg: any) => grads && arg.dtype === "float32");
    tf.random.setSeed(7);
    const tape = new tf.GradientTape();
    const [outputs, loss] = tape.record(() => {
      tape.watch(sources);
      const result = call(...given, ...(named.length > 0 ? [Object.fromEntries(named)] : []));
      const all: tf.Tensor[] = result instanceof tf.Tensor ? [result] : Object.values(result);
      return [all, grads && all[0].square().sum()];
    });
    const found = [
      ...outputs,
      ...(grads ? tape.gradient(loss, sources as tf.Tensor[]).map((x) => tf.convertToTensor(x!)) : []),
    ];

    expect(found.map(({ dtype, shape }) => [dtype, shape])).toEqual(results.map((x: any) => [x.dtype, x.shape]));
    for (const [i, tensor] of found.entries()) {
      if (/float|complex/.test(tensor.dtype)) expectClose(tensor, decode(results[i]), { rtol: 1e-4, atol: 1e-4 });
      else expect(tensor.arraySync()).toEqual(decode(results[i]).arraySync());
    }
  });
}

test("a generator's binomial numbers and its state after them are TensorFlow's", () => {
  const generator = tf.random.Generator.fromSeed(5);
  const draw = tf.function(() => generator.binomial([3, 2], [9, 80], [0.3, 0.6]));
  expect([draw(), draw(), generator.state].map((x) => x.arraySync())).toEqual(
    binomials.map((x: any) => decode(x).arraySync()),
  );
});
