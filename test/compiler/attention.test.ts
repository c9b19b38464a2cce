// Fused attention and its gradients, against plain arithmetic in float64.

import fc from "fast-check";
import { expect, test } from "vitest";
import { selection } from "../../src/backends/selection.ts";
import { iota, matmul, philox } from "../../src/compiler/builders.ts";
import { interpret } from "../../src/compiler/interpreter/interpret.ts";
import { scheduleProgram } from "../../src/compiler/schedule/schedule.ts";
import { input, select, type Value } from "../../src/compiler/value.ts";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";
import { type Build, testEveryEmitter, toProgram } from "./harness.ts";

interface Setting {
  readonly heads: number;
  /** How many heads of queries share each head of keys and values. */
  readonly group: number;
  readonly queries: number;
  readonly keys: number;
  readonly depth: number;
  readonly width: number;
  /** What the last operand does: add to the scores, mask them, or drop weights. */
  readonly noise: "none" | "bias" | "mask" | "dropout";
  readonly isCausal: boolean;
  /** Whether the scores are computed as keys by queries, as Keras's are. */
  readonly isTransposed: boolean;
}

const [SCALE, MASKED] = [0.5, -1e9];

/** Queries, keys, values, the result's gradient and the noise. Heads come after steps, as they do from a dense layer. */
const shapesOf = ({ heads, group, queries, keys, depth, width }: Setting): number[][] => [
  [queries, heads, group, depth],
  [keys, heads, 1, depth],
  [keys, heads, 1, width],
  [queries, heads, group, width],
  [queries, keys],
];

const operandsOf = (setting: Setting): tf.Tensor[] => shapesOf(setting).map((shape, seed) => seededTensor(shape, seed));

/** The result, and the gradients of the queries, the keys and the values. */
const attention =
  ({ noise: use, isCausal, isTransposed }: Setting): Build =>
  (...operands) => {
    const [q, k, v, upstream] = operands.slice(0, 4).map((x) => x.moveAxis(0, 2));
    const noise = operands[4];
    const flip = (x: Value): Value => x.moveAxis(3, 2);
    const byPairs = (a: Value, b: Value): Value => (isTransposed ? flip(matmul(b, flip(a))) : matmul(a, flip(b)));
    const masked = (x: Value, fill: number): Value => {
      const causal = isCausal ? select(iota(noise.dims, 1).le(iota(noise.dims, 0)), x, fill) : x;
      return use === "mask" ? select(noise.gt(0.8), causal, fill) : causal;
    };
    const dropped = (x: Value): Value => (use === "dropout" ? select(noise.gt(0), x.mul(2), 0) : x);

    const scaled = byPairs(q, k).mul(SCALE);
    const logits = masked(use === "bias" ? scaled.add(noise) : scaled, MASKED);
    const exponentials = logits.sub(logits.reduce("max", [3], true)).exp();
    const p = exponentials.div(exponentials.sum([3], true));
    const weights = dropped(p);
    const result = matmul(weights, v);
    const dv = matmul(flip(weights), upstream).sum([1], true);
    const dp = dropped(byPairs(upstream, v));
    const ds = masked(dp.sub(dp.mul(p).sum([3], true)).mul(p), 0).mul(SCALE);
    const dk = isTransposed ? flip(matmul(flip(q), ds)) : matmul(flip(ds), q);
    return [result, matmul(ds, k), dk.sum([1], true), dv].map((x) => x.moveAxis(2, 0));
  };

function reference(setting: Setting, tensors: readonly tf.Tensor[]): Float64Array[] {
  const { heads, group, queries, keys, depth, width, noise: use, isCausal } = setting;
  const [q, k, v, upstream, noise] = tensors.map((tensor) => tensor.dataSync() as Float32Array);
  const [result, dq, dk, dv] = [upstream, q, k, v].map(({ length }) => new Float64Array(length));
  const dot = (a: Float32Array, i: number, b: Float32Array, j: number, length: number): number =>
    a.subarray(i * length, (i + 1) * length).reduce((sum, x, d) => sum + x * b[j * length + d], 0);
  for (let row = 0; row < queries * heads * group; row++) {
    const query = Math.floor(row / heads / group);
    const pairs = Array.from({ length: keys }, (_, key) => {
      const [at, own] = [key * heads + (Math.floor(row / group) % heads), noise[query * keys + key]];
      const isAllowed = !(isCausal && key > query) && !(use === "mask" && own <= Math.fround(0.8));
      const logit = isAllowed ? SCALE * dot(q, row, k, at, depth) + (use === "bias" ? own : 0) : MASKED;
      const kept = use !== "dropout" ? 1 : own > 0 ? 2 : 0;
      return { at, isAllowed, logit, kept, dp: kept * dot(upstream, row, v, at, width) };
    });
    const largest = pairs.reduce((most, { logit }) => Math.max(most, logit), -Infinity);
    const total = pairs.reduce((sum, { logit }) => sum + Math.exp(logit - largest), 0);
    const p = pairs.map(({ logit }) => Math.exp(logit - largest) / total);
    const meanDp = pairs.reduce((sum, { dp }, key) => sum + dp * p[key], 0);
    for (const [key, { at, isAllowed, kept, dp }] of pairs.entries()) {
      const ds = isAllowed ? SCALE * p[key] * (dp - meanDp) : 0;
      for (let d = 0; d < width; d++) {
        result[row * width + d] += kept * p[key] * v[at * width + d];
        dv[at * width + d] += kept * p[key] * upstream[row * width + d];
      }
      for (let d = 0; d < depth; d++) {
        dq[row * depth + d] += ds * k[at * depth + d];
        dk[at * depth + d] += ds * q[row * depth + d];
      }
    }
  }
  return [result, dq, dk, dv];
}

const TOLERANCE = { rtol: 2e-5, atol: 1e-5 };

const PLAIN: Setting = {
  heads: 2,
  group: 1,
  queries: 40,
  keys: 37,
  depth: 8,
  width: 16,
  noise: "none",
  isCausal: false,
  isTransposed: false,
};

const settings = fc.record<Setting>({
  heads: fc.integer({ min: 1, max: 3 }),
  group: fc.integer({ min: 1, max: 2 }),
  queries: fc.oneof(fc.integer({ min: 8, max: 20 }), fc.integer({ min: 21, max: 130 })),
  keys: fc.oneof(fc.integer({ min: 16, max: 33 }), fc.integer({ min: 34, max: 150 })),
  depth: fc.constantFrom(2, 5, 16, 19, 32),
  width: fc.constantFrom(3, 8, 16, 24, 70),
  noise: fc.constantFrom("none", "bias", "mask", "dropout"),
  isCausal: fc.boolean(),
  isTransposed: fc.boolean(),
});

/** The kinds of the kernels that multiply. */
function productsOf(build: Build, tensors: readonly tf.Tensor[]): string[] {
  const { steps } = scheduleProgram(toProgram(build, tensors), selection().machine.target).now();
  return steps.flatMap(({ spec }) => {
    if (spec.template === "rowwise" && spec.stages.some(({ kind }) => kind === "product")) return "attention";
    return spec.template === "gemm" ? "gemm" : [];
  });
}

testEveryEmitter(
  "attention and its gradients are fused and right, with any mask, layout and grouping of heads",
  (run) => {
    fc.assert(
      fc.property(settings, (setting) => {
        const [build, tensors] = [attention(setting), operandsOf(setting)];
        const expected = reference(setting, tensors);
        for (const [i, actual] of run(build, ...tensors).entries()) expectClose(actual, expected[i], TOLERANCE);
        expect(new Set(productsOf(build, tensors))).toEqual(new Set(["attention"]));
      }),
      { seed: 5, numRuns: Number(process.env.ATTENTION_RUNS ?? 12) },
    );
  },
  [3],
);

testEveryEmitter(
  "one long head is cut into parts, and its causal mask is computed in the kernel",
  (run) => {
    const setting = { ...PLAIN, heads: 1, queries: 512, keys: 530, depth: 3, width: 2, isCausal: true };
    const tensors = operandsOf(setting);
    const expected = reference(setting, tensors);
    for (const [i, actual] of run(attention(setting), ...tensors).entries())
      expectClose(actual, expected[i], TOLERANCE);
    expect(new Set(productsOf(attention(setting), tensors))).toEqual(new Set(["attention"]));
  },
  [3],
);

const bitsByBackend = new Map<string, string[]>();

testEveryEmitter(
  "rows too long for the scratch memory are right, with the same bits on any threads",
  (run, machine) => {
    const setting = { ...PLAIN, queries: 60, keys: 4100, depth: 3, width: 2 };
    const tensors = operandsOf(setting);
    const forward: Build = (...operands) => (attention(setting)(...operands) as Value[])[0];
    const results = [...run(attention(setting), ...tensors), ...run(forward, ...tensors)];
    const expected = reference(setting, tensors);
    for (const [i, actual] of results.entries()) expectClose(actual, expected[i % 4], TOLERANCE);
    const bits = results.map((result) => Buffer.from(result.rawBytes()).toString("base64"));
    expect(bits).toEqual(bitsByBackend.get(machine.target.name) ?? bits);
    bitsByBackend.set(machine.target.name, bits);
  },
);

testEveryEmitter(
  "infinities and NaN reach just the results that plain arithmetic takes them to",
  (run) => {
    const setting: Setting = { ...PLAIN, noise: "bias" };
    const forward: Build = (...operands) => (attention(setting)(...operands) as Value[])[0];
    for (const odd of [NaN, Infinity, -Infinity]) {
      for (const operand of [0, 1, 2, 4]) {
        const tensors = operandsOf(setting);
        const { shape } = tensors[operand];
        // Among the last elements, which the last two vectors of a row share. In the bias it also fills a row.
        const values = Float32Array.from(tensors[operand].dataSync() as Float32Array).with(-6, odd);
        tensors[operand] = tf.tensor(operand === 4 ? values.fill(odd, 0, setting.keys) : values, { shape });
        expectClose(run(forward, ...tensors)[0], reference(setting, tensors)[0], TOLERANCE);
      }
    }
  },
  [1],
);

test("the memory of attention and its gradients is linear in the length", () => {
  const bytesAt = (length: number): number => {
    const setting = { ...PLAIN, heads: 4, queries: length, keys: length, depth: 64, width: 64, isCausal: true };
    const inputs = shapesOf(setting).map((shape) => input("float32", shape));
    const outputs = attention(setting)(...inputs) as Value[];
    return scheduleProgram({ inputs, outputs }, selection().machine.target).now().arenaBytes;
  };
  const [short, long] = [bytesAt(4096), bytesAt(16384)];
  expect(long).toBeLessThan(4.1 * short);
  // Less than the scores of one head.
  expect(long).toBeLessThan(4 * 16384 ** 2);
});

/** With dropout by Philox's words from the `skip`th on. The last operand has the key and the counter. */
const withRandomDropout =
  (setting: Setting, skip: number): Build =>
  (...operands) =>
    attention({ ...setting, noise: "dropout" })(...operands.with(4, randomNoise(setting, skip, operands[4])));

function randomNoise({ queries, keys }: Setting, skip: number, seed: Value): Value {
  const words = philox(seed.sliceAxis(0, 0, 2), seed.sliceAxis(0, 5, 4, -1), skip + queries * keys);
  return words
    .sliceAxis(0, skip, queries * keys)
    .reshape([queries, keys])
    .cast("float32");
}

testEveryEmitter(
  "dropout's random words are generated inside the kernel, wherever a row starts in their sequence",
  (run, { target }) => {
    // The counter's low word is about to carry.
    const seed = tf.tensor([7, -3, 0, 5, 1, -20], { dtype: "int32" });
    for (const [skip, queries, keys] of [
      [0, 40, 32],
      [1, 131, 37],
      [7, 530, 19],
    ]) {
      const setting: Setting = { ...PLAIN, heads: 1, queries, keys, noise: "dropout", isTransposed: skip === 1 };
      const [build, tensors] = [withRandomDropout(setting, skip), operandsOf(setting).with(4, seed)];
      const [noise] = interpret(toProgram((words) => randomNoise(setting, skip, words), [seed]))([seed.host()]);
      const expected = reference(setting, tensors.with(4, noise));
      for (const [i, actual] of run(build, ...tensors).entries()) expectClose(actual, expected[i], TOLERANCE);
      const { steps } = scheduleProgram(toProgram(build, tensors), target).now();
      expect(steps.map(({ spec }) => spec.template)).not.toContain("philox");
    }
  },
  [3],
);

testEveryBackend("a traced step of Keras's attention with dropout stores no random words for its scores", () => {
  const layer = new tf.keras.layers.MultiHeadAttention(2, 8, { dropout: 0.25 });
  const x = seededTensor([3, 50, 8], 1);
  layer.apply([x, x]);
  const step = tf.function((given: tf.Tensor) => {
    const tape = new tf.GradientTape();
    const result = tape.record(() => {
      tape.watch(given);
      return layer.apply([given, given], { training: true }) as tf.Tensor;
    });
    return [result, tape.gradient([result], [given])[0]];
  });
  const kernels = step.getConcreteFunction(x).describeKernels();
  expect(kernels.match(/rows 6x50 of 50: .*philox/g)).toHaveLength(2);
  expect(kernels).not.toContain(`philox ${6 * 50 * 50}`);
});

test("attention may have more scores than a tensor holds, but a product that is stored may not", () => {
  const { target } = selection().machine;
  const setting = { ...PLAIN, heads: 4, queries: 32768, keys: 32768, isCausal: true };
  const inputs = shapesOf(setting).map((shape) => input("float32", shape));
  const outputs = attention(setting)(...inputs) as Value[];
  expect(scheduleProgram({ inputs, outputs }, target).now().arenaBytes).toBeLessThan(2 ** 30);
  expect(() => tf.matmul(tf.ones([2 ** 16, 2]), tf.ones([2, 2 ** 16]))).toThrow(/beyond the limit/);
});

test("scores that are an output are not computed twice", () => {
  const build: Build = (q, k, v) => {
    const logits = matmul(q, k);
    const weights = logits.sub(logits.reduce("max", [1], true)).exp();
    return [matmul(weights, v), weights];
  };
  const tensors = [
    [40, 16],
    [16, 50],
    [50, 16],
  ].map((shape) => seededTensor(shape, 0));
  expect(productsOf(build, tensors)).toEqual(["gemm", "gemm"]);
});

testEveryBackend("traced attention and the tape's gradients of it are fused and right as the lengths vary", () => {
  const step = tf.function((q: tf.Tensor, k: tf.Tensor, v: tf.Tensor, upstream: tf.Tensor) => {
    const tape = new tf.GradientTape();
    const result = tape.record(() => {
      for (const x of [q, k, v]) tape.watch(x);
      const scores = tf.einsum("shgd,thgd->hgts", k, tf.multiply(q, SCALE));
      return tf.einsum("hgts,shgd->thgd", tf.nn.softmax(scores), v);
    });
    const gradients = tape.gradient([result], [q, k, v], { outputGradients: [upstream] });
    return [result, ...gradients.map((gradient) => tf.convertToTensor(gradient as tf.Tensor))];
  });
  for (const [queries, keys] of [
    [40, 37],
    [50, 61],
    [33, 90],
    [9, 16],
    [3, 40],
    [20, 3],
    [100, 700],
    [70, 65],
  ]) {
    const setting = { ...PLAIN, queries, keys };
    const tensors = operandsOf(setting);
    const expected = reference(setting, tensors);
    tf.profiler.start();
    const results = step(tensors[0], tensors[1], tensors[2], tensors[3]);
    const table = tf.profiler.stop().table();
    for (const [i, actual] of results.entries()) expectClose(actual, expected[i], TOLERANCE);
    if (queries > 8 && keys >= 16) expect(table).toMatch(new RegExp(`rows 2x${queries} of ${keys}: gemm`));
  }
});
