import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const scaledCube = tf.defineOp("ScaledCube", {
  inputs: { x: "float32" },
  outputs: { y: "float32" },
  attrs: { scale: "float" },
  shape: ({ x }) => ({ y: x }),
  kernel: ({ x }, { scale }) => ({ y: x.data.map((value) => scale * value ** 3) }),
  gradient: (upstream, { x }, { scale }) => ({ x: tf.multiply(upstream.y, tf.multiply(3 * scale, tf.square(x))) }),
});

const positives = tf.defineOp("Positives", {
  inputs: { x: "float32" },
  outputs: { kept: "float32", count: "int64" },
  shape: () => ({ kept: [null], count: [] }),
  kernel({ x }) {
    const data = x.data.filter((value) => value > 0);
    return { kept: { data, shape: [data.length] }, count: BigInt64Array.of(BigInt(data.length)) };
  },
});

function derivative(body: (x: tf.Tensor<"float32">) => tf.Tensor, x: tf.Tensor<"float32">): tf.Tensor {
  const tape = new tf.GradientTape();
  const y = tape.record(() => {
    tape.watch(x);
    return body(x);
  });
  return tf.convertToTensor(tape.gradient(y, x)!);
}

testEveryMode("a custom op has a value and two derivatives", (run) => {
  const cube = (x: tf.Tensor<"float32">) => scaledCube({ x }, { scale: 2 }).y;
  const all = (x: tf.Tensor<"float32">) => [cube(x), derivative(cube, x), derivative((at) => derivative(cube, at), x)];

  const [value, first, second] = run(all, tf.tensor([1, -2]));

  expectClose(value, [2, -16]);
  expectClose(first, [6, 24]);
  expectClose(second, [12, -24]);
});

testEveryMode("an output's shape may depend on the data", (run) => {
  const keep = (x: tf.Tensor<"float32">) => {
    const { kept, count } = positives({ x });
    return [tf.add(kept, 1), count];
  };

  expect(run(keep, tf.tensor([1, -1, 2])).map((result) => result.arraySync())).toEqual([[2, 3], 2n]);
});

test("an input of unknown rank is traced without the shape function", () => {
  const cube = tf.function((x: tf.Tensor<"float32">) => scaledCube({ x }, { scale: 1 }).y, {
    inputSignature: [new tf.TensorSpec(null, "float32")],
  });

  expect(cube(tf.tensor([[2]])).arraySync()).toEqual([[8]]);
});

test("a kernel cannot change its input, and takes strings and complex numbers", () => {
  const reverse = tf.defineOp("ReverseInPlace", {
    inputs: { words: "string", z: "complex64" },
    outputs: { backwards: "string", swapped: "complex64" },
    shape: ({ words, z }) => ({ backwards: words, swapped: z }),
    kernel: ({ words, z }) => ({ backwards: words.data.reverse(), swapped: z.data.reverse() }),
  });
  const z = tf.tensor({ real: 1, imag: 2 });

  const { backwards, swapped } = reverse({ words: ["a", "b"], z });

  expect([backwards.arraySync(), swapped.item(), z.item()]).toEqual([
    ["b", "a"],
    { real: 2, imag: 1 },
    { real: 1, imag: 2 },
  ]);
});

test("mistakes in a definition are named", () => {
  const base = {
    inputs: { x: "float32" },
    outputs: { y: "float32" },
    shape: () => ({ y: [2] }),
    kernel: () => ({ y: new Float32Array(2) }),
  } as const;
  const short = tf.defineOp("TooShort", { ...base, kernel: () => ({ y: new Float32Array(1) }) });
  const misshapen = tf.defineOp("Misshapen", { ...base, gradient: () => ({ x: tf.tensor([1, 2, 3]) }) });

  expectStatus(() => tf.defineOp("MatMul", base), "ALREADY_EXISTS");
  expectStatus(() => tf.defineOp("Twice", { ...base, inputs: { y: "float32" } }), "INVALID_ARGUMENT", /y twice/);
  expectStatus(() => short({ x: 1 }), "INVALID_ARGUMENT", /TooShort.*2 values/);
  expectStatus(
    () => derivative((x) => misshapen({ x }).y, tf.tensor(1)),
    "INVALID_ARGUMENT",
    /its gradient is float32 \[3\]/,
  );
  expectStatus(() => derivative((x) => positives({ x }).kept, tf.tensor([1])), "NOT_FOUND", /no gradient/);
});
