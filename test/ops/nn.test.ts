import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

type Attrs = Record<string, tf.AttributeValue>;
type Padding = "SAME" | "VALID" | "EXPLICIT";

const call = (op: string, inputs: (tf.Tensor | readonly number[])[], attrs: Attrs = {}): tf.Tensor =>
  tf.execute(op, inputs, attrs)[0];
const numbers = (x: tf.Tensor) => x.dataSync() as Float32Array;
const between = (min: number, max: number) => fc.integer({ min, max });
const product = (sizes: readonly number[]) => sizes.reduce((a, b) => a * b, 1);
const options = { seed: 7, numRuns: 8 };
const tolerance = { rtol: 1e-4, atol: 1e-4 };

interface Axis {
  size: number;
  taps: number;
  stride: number;
  dilation: number;
  before: number;
  after: number;
}

function anyAxis(largest: number, dilation: number): fc.Arbitrary<Axis> {
  return fc.record({
    size: between(5, largest),
    taps: between(1, 3),
    stride: between(1, 3),
    dilation: between(1, dilation),
    before: between(0, 2),
    after: between(0, 2),
  });
}

/** Every `[output pixel, tap, input pixel]` that a batch of windows reads, from the documented formulas. */
function naiveWindows(batch: number, axes: Axis[], padding: Padding) {
  let reads = Array.from({ length: batch }, (_, image) => [image, 0, image]);
  const outputs = axes.map(({ size, taps, stride, dilation, before, after }) => {
    const span = (taps - 1) * dilation + 1;
    const padded = padding === "EXPLICIT" ? before + size + after : size;
    const count = Math.ceil((padding === "SAME" ? size : padded - span + 1) / stride);
    const shift = { SAME: Math.max(0, (count - 1) * stride + span - size) >> 1, VALID: 0, EXPLICIT: before }[padding];
    reads = reads.flatMap(([output, tap, input]) =>
      Array.from({ length: count * taps }, (_, i) => [Math.floor(i / taps), i % taps]).flatMap(([o, t]) => {
        const at = o * stride + t * dilation - shift;
        return at >= 0 && at < size ? [[output * count + o, tap * taps + t, input * size + at]] : [];
      }),
    );
    return count;
  });
  return { reads, outputs };
}

function windowAttrs(axes: Axis[], padding: Padding): Attrs {
  return {
    strides: [1, ...axes.map((axis) => axis.stride), 1],
    padding,
    ...(padding === "EXPLICIT" && { explicit_paddings: [0, 0, ...axes.flatMap((a) => [a.before, a.after]), 0, 0] }),
  };
}

/** The op's result, and its gradient for each input. */
function withGradients(op: string, attrs: Attrs) {
  return (inputs: tf.Tensor[], upstream: tf.Tensor): tf.Tensor[] => {
    const tape = new tf.GradientTape();
    const result = tape.record(() => {
      tape.watch(inputs);
      return call(op, inputs, attrs);
    });
    return [result, ...(tape.gradient([result], inputs, { outputGradients: [upstream] }) as tf.Tensor[])];
  };
}

const convolutions = {
  Conv2D: fc.tuple(fc.tuple(anyAxis(19, 2), anyAxis(19, 2)), fc.constantFrom<Padding>("SAME", "VALID", "EXPLICIT")),
  DepthwiseConv2dNative: fc.tuple(
    fc.tuple(anyAxis(19, 2), anyAxis(19, 2)),
    fc.constantFrom<Padding>("SAME", "EXPLICIT"),
  ),
  Conv3D: fc.tuple(fc.tuple(anyAxis(6, 2), anyAxis(6, 2), anyAxis(7, 2)), fc.constant<Padding>("VALID")),
};

for (const [op, geometry] of Object.entries<fc.Arbitrary<[Axis[], Padding]>>(convolutions)) {
  testEveryMode(`${op} and its gradients match naive loops`, (run) => {
    const sizes = fc.tuple(between(1, 2), between(1, 3), between(1, 5), between(1, 19), between(1, 3));
    const property = fc.property(geometry, sizes, ([axes, padding], [batch, someGroups, someDepth, width, threads]) => {
      tf.config.threads = threads;
      const isDepthwise = op.startsWith("Depthwise");
      const [groups, depth, perGroup] = isDepthwise ? [width, 1, someGroups] : [someGroups, someDepth, width];
      const [channels, filters] = [groups * depth, groups * perGroup];
      const { reads, outputs } = naiveWindows(batch, axes, padding);
      const input = seededTensor([batch, ...axes.map((axis) => axis.size), channels], 1);
      const filter = seededTensor(
        [...axes.map((a) => a.taps), ...(isDepthwise ? [groups, perGroup] : [depth, filters])],
        2,
      );
      const upstream = seededTensor([batch, ...outputs, filters], 3);

      const [x, w, dy] = [input, filter, upstream].map(numbers);
      const [y, dx, dw] = [dy, x, w].map(({ length }) => new Float64Array(length));
      for (const [output, tap, pixel] of reads) {
        for (let f = 0; f < filters; f++) {
          for (let d = 0; d < depth; d++) {
            const i = pixel * channels + Math.floor(f / perGroup) * depth + d;
            const [j, k] = [(tap * depth + d) * filters + f, output * filters + f];
            y[k] += x[i] * w[j];
            dx[i] += dy[k] * w[j];
            dw[j] += dy[k] * x[i];
          }
        }
      }

      const attrs = { ...windowAttrs(axes, padding), dilations: [1, ...axes.map((axis) => axis.dilation), 1] };
      const actual = run(withGradients(op, attrs), [input, filter], upstream);
      for (const [i, expected] of [y, dx, dw].entries()) expectClose(actual[i], expected, tolerance);
    });
    fc.assert(property, options);
  });
}

for (const op of ["MaxPool", "AvgPool"]) {
  testEveryMode(`${op} and its gradient match naive loops`, (run) => {
    const geometry = fc.tuple(anyAxis(37, 1), anyAxis(37, 1));
    const paddings = fc.constantFrom<Padding>("SAME", "VALID");
    const property = fc.property(
      geometry,
      paddings,
      between(1, 35),
      between(1, 3),
      (axes, padding, channels, threads) => {
        tf.config.threads = threads;
        const { reads, outputs } = naiveWindows(2, axes, padding);
        const input = seededTensor([2, ...axes.map((axis) => axis.size), channels], 1);
        const upstream = seededTensor([2, ...outputs, channels], 2);
        const pixelsOf = Array.from({ length: 2 * product(outputs) }, (): number[] => []);
        for (const [output, , pixel] of reads) pixelsOf[output].push(pixel);

        const [x, dy] = [input, upstream].map(numbers);
        const [y, dx] = [dy, x].map(({ length }) => new Float64Array(length));
        for (let k = 0; k < y.length; k++) {
          const window = pixelsOf[Math.floor(k / channels)].map((pixel) => pixel * channels + (k % channels));
          const sharers = op === "AvgPool" ? window : [window.reduce((best, i) => (x[i] > x[best] ? i : best))];
          for (const i of sharers) {
            y[k] += x[i] / sharers.length;
            dx[i] += dy[k] / sharers.length;
          }
        }

        const attrs = { ...windowAttrs(axes, padding), ksize: [1, ...axes.map((axis) => axis.taps), 1] };
        const actual = run(withGradients(op, attrs), [input], upstream);
        for (const [i, expected] of [y, dx].entries()) expectClose(actual[i], expected, tolerance);
      },
    );
    fc.assert(property, options);
  });
}

const slopes: [string, number[][], Attrs][] = [
  [
    "Conv2D",
    [
      [1, 6, 5, 4],
      [2, 2, 2, 2],
    ],
    { strides: [1, 2, 1, 1], dilations: [1, 2, 3, 1], padding: "SAME" },
  ],
  [
    "DepthwiseConv2dNative",
    [
      [1, 2, 5, 5],
      [2, 3, 2, 2],
    ],
    { strides: [1, 1, 1, 2], dilations: [1, 1, 3, 2], padding: "VALID", data_format: "NCHW" },
  ],
  [
    "Conv3D",
    [
      [1, 4, 3, 3, 2],
      [2, 2, 1, 1, 2],
    ],
    { strides: [1, 1, 2, 1, 1], dilations: [1, 2, 2, 1, 1], padding: "SAME" },
  ],
];

test.each(slopes)("the gradients of a dilated %s agree with finite differences", (op, shapes, attrs) => {
  const inputs: tf.Tensor[] = shapes.map((shape, i) => seededTensor(shape, i, { dtype: "float64" }));
  const upstream = seededTensor(call(op, inputs, attrs).shape, 9, { dtype: "float64" });
  const weights = numbers(upstream);
  const [, ...gradients] = withGradients(op, attrs)(inputs, upstream);
  for (const [which, input] of inputs.entries()) {
    const nudged = (at: number, by: number): number => {
      const values = Array.from(numbers(input), (value, i) => (i === at ? value + by : value));
      const result = call(op, inputs.with(which, tf.tensor(values, { shape: input.shape, dtype: "float64" })), attrs);
      return numbers(result).reduce((sum, value, i) => sum + value * weights[i], 0);
    };
    expectClose(
      gradients[which],
      Array.from(numbers(input), (_, at) => (nudged(at, 1e-3) - nudged(at, -1e-3)) / 2e-3),
    );
  }
});

testEveryMode("NCHW gives the transposes of NHWC's results and gradients", (run) => {
  const toNchw = (x: tf.Tensor) => call("Transpose", [x, [0, 3, 1, 2]]);
  const [x, filter, upstream] = [
    [2, 7, 5, 3],
    [3, 2, 3, 3],
    [2, 4, 5, 3],
  ].map((shape, i) => seededTensor(shape, i));
  for (const op of ["Conv2D", "MaxPool", "AvgPool"]) {
    const results = (data_format: string, order: (sizes: number[]) => number[], move: (x: tf.Tensor) => tf.Tensor) => {
      const attrs = {
        data_format,
        padding: "SAME",
        strides: order([2, 1]),
        ...(op !== "Conv2D" && { ksize: order([3, 2]) }),
      };
      return run(withGradients(op, attrs), op === "Conv2D" ? [move(x), filter] : [move(x)], move(upstream));
    };
    const last = results(
      "NHWC",
      (sizes) => [1, ...sizes, 1],
      (same) => same,
    );
    const first = results("NCHW", (sizes) => [1, 1, ...sizes], toNchw);
    for (const [i, result] of last.entries()) expectClose(first[i], i < 2 ? toNchw(result) : result, tolerance);
  }
});

testEveryMode("activations cover a long, odd vector", (run) => {
  const x = seededTensor([10007], 1, { low: -9, high: 9 });
  const references: Record<string, (x: number) => number> = {
    Relu: (v) => Math.max(v, 0),
    Relu6: (v) => Math.min(Math.max(v, 0), 6),
    LeakyRelu: (v) => (v > 0 ? v : 0.2 * v),
    Elu: (v) => (v > 0 ? v : Math.expm1(v)),
    Softplus: (v) => Math.log1p(Math.exp(v)),
    Softsign: (v) => v / (1 + Math.abs(v)),
  };
  for (const [op, reference] of Object.entries(references)) {
    expectClose(
      run((features) => call(op, [features]), x),
      Array.from(numbers(x), reference),
    );
  }
});

testEveryMode("softmax and its cross-entropy cover odd numbers of rows and classes", (run) => {
  const [rows, classes] = [131, 101];
  const logits = seededTensor([rows, classes], 1, { low: -9, high: 9 });
  const labels = Array.from({ length: rows }, (_, row) => (7 * row) % classes);
  const expected = logits.arraySync() as number[][];
  const probabilities = expected.map((row) => {
    const total = row.reduce((sum, logit) => sum + Math.exp(logit), 0);
    return row.map((logit) => Math.exp(logit) / total);
  });
  expectClose(
    run((x) => call("Softmax", [x]), logits),
    probabilities.flat(),
  );
  expectClose(
    run((x) => call("SparseSoftmaxCrossEntropyWithLogits", [x, labels]), logits),
    labels.map((label, row) => -Math.log(probabilities[row][label])),
  );
});

testEveryMode("batch normalization in inference uses the given statistics", (run) => {
  const x = tf.tensor([
    [
      [
        [1, 2],
        [3, 6],
      ],
    ],
  ]);
  const normalize = (input: tf.Tensor) =>
    call("FusedBatchNormV3", [input, tf.tensor([2, 3]), tf.tensor([1, 0]), tf.tensor([1, 2]), tf.tensor([3, 15])], {
      is_training: false,
      epsilon: 1,
    });
  expectClose(run(normalize, x), [1, 0, 3, 3]);
});

test("TopK of a long row matches a full sort, and sends its gradient to the chosen", () => {
  const x = seededTensor([5003], 1);
  const largest = numbers(x).toSorted().reverse().slice(0, 3);
  const [values, gradient] = withGradients("TopK", { k: 3 })([x], tf.tensor([1, 2, 3]));
  expectClose(values, largest);
  expectClose(
    gradient,
    Array.from(numbers(x), (value) => largest.indexOf(value) + 1),
  );
});

test("a pooling window far larger than its input costs nothing more", () => {
  const attrs = { ksize: [1, 2 ** 30, 2 ** 30, 1], strides: [1, 1, 1, 1], padding: "SAME" };
  expectClose(call("AvgPool", [tf.tensor([1, 3], { shape: [1, 1, 2, 1] })], attrs), [2, 2]);
});

test("bad windows are refused", () => {
  const [x, filter] = [seededTensor([1, 4, 4, 2], 1), seededTensor([2, 2, 2, 2], 2)];
  const convolve = (attrs: Attrs) => () =>
    call("Conv2D", [x, filter], { strides: [1, 1, 1, 1], padding: "VALID", ...attrs });
  expectStatus(convolve({ strides: [1, 0, 1, 1] }), "INVALID_ARGUMENT", /strides/);
  expectStatus(convolve({ strides: [2, 1, 1, 1] }), "UNIMPLEMENTED", /batch/);
  expectStatus(convolve({ dilations: [1, 9, 1, 1] }), "INVALID_ARGUMENT", /does not fit/);
  expectStatus(convolve({ padding: "EXPLICIT" }), "INVALID_ARGUMENT", /explicit_paddings/);
});

test("shapes are inferred from partial ones", () => {
  const shapes: tf.PartialShape[] = [];
  const filter = seededTensor([3, 3, 2, 5], 1);
  const body = (x: tf.Tensor, unranked: tf.Tensor) => {
    const attrs = { strides: [1, 2, 2, 1], padding: "SAME" };
    const results = [
      call("Conv2D", [x, filter], attrs),
      call("MaxPool", [x], { ...attrs, ksize: [1, 2, 2, 1] }),
      call("Conv2D", [unranked, filter], attrs),
    ];
    shapes.push(...results.map((result) => result.staticShape));
    return results;
  };
  const x = seededTensor([1, 9, 4, 2], 2);
  tf.function(body, {
    inputSignature: [new tf.TensorSpec([null, 9, null, 2], "float32"), new tf.TensorSpec(null, "float32")],
  })(x, x);
  expect(shapes.slice(0, 3)).toEqual([
    [-1, 5, -1, 5],
    [-1, 5, -1, 2],
    [-1, -1, -1, 5],
  ]);
});
