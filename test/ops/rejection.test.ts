// The vector code of the draws by rejection, against the plain samplers, which the recorded cases hold to TensorFlow's numbers.

import { expect } from "vitest";
import * as tf from "../../src/index.ts";
import { gamma, poisson } from "../../src/ops/distributions/rejection.ts";
import { WordStream } from "../../src/ops/random/sampling.ts";
import { positionOf } from "../../src/ops/random/stateless.ts";
import { testEveryBackend } from "../support/modes.ts";

const SAMPLES = 1001;
const seed = tf.tensor([3, 4], { dtype: "int32" });

/** The results of `draw` that differ from those of the sampler. */
function differences(parameters, samplerFor, draw, round = (x) => x) {
  const drawn = tf.transpose(draw([SAMPLES, parameters.length], tf.tensor(Float64Array.from(parameters))));
  const stream = new WordStream(positionOf(seed.host()));
  return Array.from(tf.cast(drawn, "float64").dataSync()).flatMap((got, index) => {
    const parameter = parameters[Math.floor(index / SAMPLES)];
    const wanted = round(samplerFor(stream, parameter)(index));
    const agrees = Object.is(got, wanted) || Math.abs(got - wanted) <= 1e-11 * Math.abs(wanted) + 1e-300;
    return agrees ? [] : [{ parameter, got, wanted }];
  });
}

testEveryBackend("gamma numbers do not depend on their neighbours in a vector", () => {
  const alphas = [0.05, 1, 0.7, 1.5, Number.NaN, 8, 1, 3e6, 0, -2, Number.POSITIVE_INFINITY];
  const draw = (shape, alpha) => tf.raw.StatelessRandomGammaV2({ shape, seed, alpha });
  expect(differences(alphas, gamma, draw)).toEqual([]);
});

testEveryBackend("nor do Poisson numbers, which are drawn again above the dtype's range", () => {
  const draw = (dtype) => (shape, lam) => tf.raw.StatelessRandomPoisson({ shape, seed, lam, dtype });
  const upTo = (highest) => (stream, rate) => poisson(stream, rate, highest);
  const rates = [0, 77, 0.3, 9.99, 10, Number.NaN, -1, 1e6];
  expect(differences(rates, upTo(Number.MAX_VALUE), draw("float64"))).toEqual([]);
  const toHalf = (count) => tf.tensor(count, { dtype: "float16" }).item();
  expect(differences([3, 65_500], upTo(65_504), draw("float16"), toHalf)).toEqual([]);
});
