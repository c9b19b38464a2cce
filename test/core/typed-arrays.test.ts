import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

const FINE = 1 + 2 ** -40;

test.each<[tf.DType, any]>([
  ["float32", Float32Array.of(0.5)],
  ["float64", Float64Array.of(FINE)],
  ["int8", Int8Array.of(-128)],
  ["int16", Int16Array.of(-32768)],
  ["int32", Int32Array.of(2 ** 31 - 1)],
  ["int64", BigInt64Array.of(-(2n ** 63n))],
  ["uint8", Uint8Array.of(255)],
  ["uint8", Uint8ClampedArray.of(255)],
  ["uint8", Buffer.of(255)],
  ["uint16", Uint16Array.of(65535)],
  ["uint32", Uint32Array.of(2 ** 32 - 1)],
  ["uint64", BigUint64Array.of(2n ** 64n - 1n)],
])("a typed array names its dtype, %s, wherever it becomes a tensor", async (dtype, array) => {
  const [batch] = await tf.data.Dataset.fromTensors(array).batch(1).toArray();
  const tensors = [
    tf.tensor(array),
    tf.tensor([array, array]),
    tf.convertToTensor(array),
    tf.variable(array),
    tf.identity(array),
    tf.stack([array, array]),
    tf.function((x) => x)(array),
    batch,
  ] as tf.Tensor[];
  for (const tensor of tensors) expect([tensor.dtype, tensor.dataSync()[0]]).toEqual([dtype, array[0]]);
  expect(tf.tensor(array.slice(0, 0)).dtype).toBe(dtype);
});

test("plain numbers follow a typed array, and a typed array follows a tensor or a given dtype", () => {
  expect(tf.multiply(2, Float64Array.of(FINE)).item()).toBe(2 * FINE);
  expect(tf.add(tf.ones([1]), Int32Array.of(2)).dtype).toBe("float32");
  expect(tf.tensor(Int32Array.of(2), { dtype: "float32" }).dtype).toBe("float32");
});

test("rows of different typed arrays need a dtype", () => {
  const rows = [Float32Array.of(1), Float64Array.of(FINE)];
  expectStatus(() => tf.tensor(rows), "INVALID_ARGUMENT", /float32.*Float64Array.*dtype/);
  expect(tf.tensor(rows, { dtype: "float64" }).arraySync()).toEqual([[1], [FINE]]);
});
