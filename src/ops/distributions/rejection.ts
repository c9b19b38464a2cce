// Draws by rejection. Each takes its random words in TensorFlow's order, so that a seed gives TensorFlow's numbers.
// rejection-kernels.ts has the vector code of the gamma and Poisson draws.

import { lgamma, stirlingCorrection } from "../../compiler/interpreter/special/gamma.ts";
import { invalidArgument } from "../../core/errors.ts";
import { RESERVED_PER_VALUE, type WordStream } from "../random/sampling.ts";

/** Gives the value at `index`, for one set of parameters. The values are asked for in order. */
export type DrawValue = (index: number) => number;

/** Hands out pairs of numbers one at a time, the second of each pair first. */
class Backwards {
  readonly #pair: () => readonly number[];
  #first = 0;
  hasFirst = false;

  constructor(pair: () => readonly number[]) {
    this.#pair = pair;
  }

  next(): number {
    this.hasFirst = !this.hasFirst;
    if (!this.hasFirst) return this.#first;
    const pair = this.#pair();
    this.#first = pair[0];
    return pair[1];
  }
}

/** Starts each value at its own place in the sequence, so that rejections in one do not shift the next. */
function apart(stream: WordStream, draw: (uniform: () => number) => number, blocks = RESERVED_PER_VALUE): DrawValue {
  const uniforms = new Backwards(() => [stream.float64(), stream.float64()]);
  const uniform = (): number => uniforms.next();
  return (index) => {
    stream.seek(index * blocks);
    uniforms.hasFirst = false;
    return draw(uniform);
  };
}

/** Marsaglia and Tsang's method (2000). */
export function gamma(stream: WordStream, alpha: number): DrawValue {
  if (Math.abs(alpha - 1) < Number.EPSILON) return apart(stream, (uniform) => -Math.log(1 - uniform()));
  const d = alpha + (alpha < 1 ? 2 / 3 : -1 / 3);
  const c = 1 / 3 / Math.sqrt(d);
  const normals = new Backwards(() => stream.normalPair(true));
  return apart(stream, (uniform) => {
    for (normals.hasFirst = false; ; ) {
      const x = normals.next();
      const root = 1 + c * x;
      const v = root * root * root;
      if (v <= 0) continue;
      const u = uniform();
      if (u < 1 - 0.0331 * (x * x) * (x * x) || Math.log(u) < 0.5 * x * x + d * (1 - v + Math.log(v)))
        return alpha < 1 ? d * v * uniform() ** (1 / alpha) : d * v;
    }
  });
}

/** From this mean on, Hörmann's transformed rejection (1993) replaces counting events one by one. */
export const LARGE_MEAN = 10;

/** A count above `highest` is drawn again, so the rate must not exceed it. */
export function poisson(stream: WordStream, rate: number, highest: number): DrawValue {
  if (rate < LARGE_MEAN) {
    const limit = Math.exp(-rate);
    return apart(stream, (uniform) => {
      let count = 0;
      for (let product = uniform(); product > limit; product *= uniform()) count++;
      return count;
    });
  }
  const b = 0.931 + 2.53 * Math.sqrt(rate);
  const [a, scale] = [-0.059 + 0.02483 * b, 1.1239 + 1.1328 / (b - 3.4)];
  return apart(stream, (uniform) => {
    for (;;) {
      const [u, v] = [uniform() - 0.5, uniform()];
      const margin = 0.5 - Math.abs(u);
      const k = Math.floor(((2 * a) / margin + b) * u + rate + 0.43);
      if (k > highest) continue;
      if (Number.isNaN(k) || (margin >= 0.07 && v <= 0.9277 - 3.6224 / (b - 2))) return k;
      if (k < 0 || (margin < 0.013 && v > margin)) continue;
      if (Math.log((v * scale) / (a / margin ** 2 + b)) <= k * Math.log(rate) - rate - lgamma(k + 1)) return k;
    }
  });
}

/** What Stirling's formula leaves out of `log(k!)`. */
const stirlingError = (k: number): number =>
  k >= 15
    ? stirlingCorrection(k + 1)
    : lgamma(k + 1) - (k + 0.5) * Math.log(k + 1) + (k + 1) - 0.5 * Math.log(2 * Math.PI);

/** TensorFlow sets aside this many blocks for a binomial number of a small mean. */
const RESERVED_FOR_SMALL_MEAN = 42;

/** `round` is to the precision of the parameters, in which TensorFlow chooses the method. */
export function binomial(stream: WordStream, count: number, p: number, round: (x: number) => number): DrawValue {
  if (count <= 0 || p <= 0) return () => 0;
  if (p >= 1 || !Number.isFinite(count + p)) return () => (Number.isNaN(p) ? p : count);
  if (p > 0.5) {
    const failures = binomial(stream, count, round(1 - p), round);
    return (index) => count - failures(index);
  }
  if (round(count * p) < LARGE_MEAN) {
    const countSuccesses = (uniform: () => number): number => {
      for (let successes = 0, trials = 0; ; successes++) {
        trials += Math.ceil(Math.log(uniform()) / Math.log1p(-p));
        if (trials > count) return successes;
      }
    };
    return apart(stream, countSuccesses, RESERVED_FOR_SMALL_MEAN);
  }
  const deviation = Math.sqrt(count * p * (1 - p));
  const b = 1.15 + 2.53 * deviation;
  const [a, scale] = [-0.0873 + 0.0248 * b + 0.01 * p, (2.83 + 5.1 / b) * deviation];
  const [odds, mode] = [p / (1 - p), Math.floor((count + 1) * p)];
  const ofMode =
    (mode + 0.5) * Math.log((mode + 1) / (odds * (count - mode + 1))) +
    stirlingError(mode) +
    stirlingError(count - mode);
  return apart(stream, (uniform) => {
    for (;;) {
      const [u, v] = [uniform() - 0.5, uniform()];
      const margin = 0.5 - Math.abs(u);
      const k = Math.floor(((2 * a) / margin + b) * u + count * p + 0.5);
      if (margin >= 0.07 && v <= 0.92 - 4.2 / b) return k;
      if (k < 0 || k > count) continue;
      const ofDrawn =
        (count + 1) * Math.log((count - mode + 1) / (count - k + 1)) +
        (k + 0.5) * Math.log((odds * (count - k + 1)) / (k + 1)) -
        stirlingError(k) -
        stirlingError(count - k);
      if (Math.log((v * scale) / (a / margin ** 2 + b)) <= ofMode + ofDrawn) return k;
    }
  });
}

/** Plain normal proposals are used when the mean and so many deviations on one side lie within the bounds. */
const WIDE_SIDE = 1.3;
const MAX_REJECTED_BLOCKS = 1000;

/**
 * Robert's method (1995), which proposes from a normal, a uniform or an exponential distribution. TensorFlow's numbers
 * depend on how it shares the work among threads. These are those of one thread.
 */
export function truncatedNormal(stream: WordStream, parameters: readonly number[], isDouble: boolean): DrawValue {
  const [mean, stddev, least, most] = parameters;
  if (!(stddev > 0 && least < most && Number.isFinite(mean + stddev) && [least, most].some(Number.isFinite))) {
    throw invalidArgument(
      `the mean must be finite, stddev above 0, minval below maxval and one of them finite, but they are ${parameters.join(", ")}.`,
    );
  }
  const scale = least === -Infinity || most < mean ? -stddev : stddev;
  const [low, high] = (scale < 0 ? [most, least] : [least, most]).map((bound) => (bound - mean) / scale);
  const root = Math.sqrt(low * low + 4);
  const uniforms = (): number[] =>
    Array.from({ length: isDouble ? 2 : 4 }, () => (isDouble ? stream.float64() : stream.float32()));

  const fromNormal = (): number[] =>
    [...stream.normalPair(isDouble), ...(isDouble ? [] : stream.normalPair(false))].filter(
      (z) => z >= low && z <= high,
    );
  const fromUniform = (): number[] => {
    const [points, tests] = [uniforms().map((u) => u * (high - low) + low), uniforms()];
    return points.filter((z, i) => tests[i] <= Math.exp((Math.max(low, 0) ** 2 - z * z) / 2));
  };
  const fromExponential = (): number[] => {
    const rate = (low + root) / 2;
    return uniforms().flatMap((u, i, all) => {
      const z = low - Math.log(u) / rate;
      return i % 2 === 0 && z < high && all[i + 1] <= Math.exp(-((rate - z) ** 2) / 2) ? z : [];
    });
  };
  const isWide = (low < -WIDE_SIDE && high >= 0) || (high > WIDE_SIDE && low <= 0);
  const isNarrow = high - low < (2 * Math.exp(0.5 + (low * (low - root)) / 4)) / (low + root);
  const propose = isWide ? fromNormal : isNarrow ? fromUniform : fromExponential;

  let accepted: number[] = [];
  return () => {
    for (let tries = 0; accepted.length === 0; tries++) {
      if (tries === MAX_REJECTED_BLOCKS) throw invalidArgument("the bounds lie too far from the mean to draw between.");
      accepted = propose();
    }
    return (accepted.shift() as number) * scale + mean;
  };
}
