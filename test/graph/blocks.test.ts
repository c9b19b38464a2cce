// A function that meets many shapes plans its repeated layers once. Eager ops give the expected values.

import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

const [WIDTH, LAYERS] = [24, 5];

/** How the middle layer may differ from the others. */
const QUIRKS = [
  "none",
  "scale",
  "attribute",
  "operand order",
  "constant weights",
  "tapped",
  "sorts",
  "counts",
] as const;

function stackOfLayers(quirk: (typeof QUIRKS)[number], areFrozen: boolean) {
  const calls = tf.variable(0);
  const weights = Array.from({ length: 3 * LAYERS }, (_, i) => {
    const value = seededTensor([WIDTH, WIDTH], i, { low: -0.3, high: 0.3 });
    return areFrozen || (quirk === "constant weights" && i === 7) ? value : tf.variable(value);
  });
  const run = (input: tf.Tensor): tf.Tensor[] => {
    const taps: tf.Tensor[] = [];
    let x = input;
    for (let layer = 0; layer < LAYERS; layer++) {
      const has = (name: typeof quirk): boolean => layer === 2 && quirk === name;
      const [query, key, value] = weights
        .slice(3 * layer, 3 * layer + 3)
        .map((w, i) => tf.matmul(x, w, { transposeB: i === 1 && has("attribute") }));
      const scores = tf.multiply(tf.matmul(query, key, { transposeB: true }), has("scale") ? 0.5 : 0.2);
      const mixed = tf.matmul(tf.nn.softmax(has("sorts") ? tf.sort(scores) : scores), value);
      if (has("tapped")) taps.push(mixed);
      if (has("counts")) calls.assignAdd(tf.reduceMean(mixed));
      const sum = has("operand order") ? tf.subtract(mixed, x) : tf.subtract(x, mixed);
      const centred = tf.subtract(sum, tf.reduceMean(sum, { axis: 1, keepDims: true }));
      const variance = tf.reduceMean(tf.square(centred), { axis: 1, keepDims: true });
      const normed = tf.multiply(centred, tf.rsqrt(tf.add(variance, 0.01)));
      x = tf.reshape(tf.tanh(normed), tf.shape(x));
    }
    return [x, ...taps];
  };
  return { run, weights, calls, traced: tf.function(run, { inputSignature: [new tf.TensorSpec([null, WIDTH])] }) };
}

testEveryBackend("layers that share a plan keep their own weights, and one that differs keeps its difference", () => {
  for (const quirk of QUIRKS) {
    for (const areFrozen of [false, true]) {
      const { run, traced, weights, calls } = stackOfLayers(quirk, areFrozen);
      for (const length of [3, 4, 5, 6, 17, 6]) {
        const x = seededTensor([length, WIDTH], length);
        const [actual, expected] = [traced, run].map((fn) => {
          calls.assign(0);
          return [...fn(x), calls.read()];
        });
        for (const [i, tensor] of expected.entries()) expectClose(actual[i], tensor, { atol: 1e-4 });
        const changed = weights[4];
        if (changed instanceof tf.Variable) changed.assign(tf.negative(changed));
      }
    }
  }
});

test.each([false, true])("a new length is scheduled once, and not for each layer (frozen: %s)", (areFrozen) => {
  const { traced } = stackOfLayers("none", areFrozen);
  const segmentsFor = (length: number): string[] => {
    traced(seededTensor([length, WIDTH], 1));
    return traced
      .getConcreteFunction()
      .describeKernels()
      .match(/^segment .*/gm)!;
  };
  expect([30, 31, 32].map((length) => segmentsFor(length).length)).toEqual([1, 1, 1]);
  const segments = segmentsFor(33);
  expect(segments.filter((text) => text === segments[2]).length).toBeGreaterThanOrEqual(LAYERS - 1);
});
