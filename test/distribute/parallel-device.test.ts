import * as tf from "tensorloom";
import { afterEach, beforeEach, expect, test } from "vitest";

let parallel: tf.distribute.ParallelDevice;
const pack = (...values: number[][]): tf.Tensor<"float32"> => parallel.pack(values.map((value) => tf.tensor(value)));
const unpack = (tensor: unknown): unknown[] => parallel.unpack(tensor as tf.Tensor).map((part) => part.arraySync());

beforeEach(() => {
  tf.config.deviceCount = 2;
  parallel = new tf.distribute.ParallelDevice(["CPU:0", "CPU:1"]);
});
afterEach(() => {
  parallel.close();
});

test("an op runs on each component, whatever their shapes", () => {
  const x = pack([1, 2], [3, 4, 5]);
  expect(x.staticShape).toEqual([-1]);
  expect(unpack(tf.device(parallel.name, () => tf.add(x, 1)))).toEqual([
    [2, 3],
    [4, 5, 6],
  ]);
  expect(unpack(tf.reduceMean(x))).toEqual([1.5, 4]);
  expect(unpack(parallel.deviceIds)).toEqual([0, 1]);
  expect(() => x.arraySync()).toThrow("Unpack it");
});

test("a variable has a value on each component, and tapes and functions use it", () => {
  const [scale, x] = [parallel.scope(() => tf.variable(2)), pack([1, 2], [3, 4, 5])];
  const gradientOf = (input: tf.Tensor) => {
    const tape = new tf.GradientTape();
    const loss = tape.record(() => tf.reduceMean(tf.multiply(input, scale)));
    return tape.gradient(loss, scale) as tf.Tensor<"float32">;
  };
  expect(unpack(gradientOf(x))).toEqual([1.5, 4]);
  tf.function((input: tf.Tensor) => void scale.assignSub(gradientOf(input)))(x);
  expect(unpack(scale)).toEqual([0.5, -2]);
});

test("collectives work eagerly, in functions and under a tape", () => {
  const x = pack([1, 2], [3, 6]);
  expect(unpack(parallel.allReduce(x, "max"))).toEqual([
    [3, 6],
    [3, 6],
  ]);
  expect(unpack(parallel.allGather(pack([1], [2, 3])))).toEqual([
    [1, 2, 3],
    [1, 2, 3],
  ]);
  const centered = tf.function((input: tf.Tensor) => tf.subtract(input, parallel.allReduce(input, "mean")));
  expect(unpack(centered(x))).toEqual([
    [-1, -2],
    [1, 2],
  ]);
  const tape = new tf.GradientTape();
  const y = tape.record(() => {
    tape.watch(x);
    return tf.multiply(parallel.allReduce(x), x);
  });
  expect(unpack(tape.gradient(y, x))).toEqual([
    [8, 16],
    [8, 16],
  ]);
  expect(() => parallel.allReduce(pack([1], [2, 3]))).toThrow("replica 0 has [1] and replica 1 has [2]");
});

test("one component's failure is named, and the rest do not run", () => {
  const total = parallel.scope(() => tf.variable([0, 0]));
  expect(() => total.assignAdd(pack([1, 1, 1], [1, 1]))).toThrow(/CPU:0/);
  expect(unpack(total)).toEqual([
    [0, 0],
    [0, 0],
  ]);
});

test("mixed dtypes, a wrong count and a shared variable are refused", () => {
  expect(() => parallel.pack([tf.tensor(1)])).toThrow("2 tensors");
  expect(() => parallel.pack<tf.DType>([tf.tensor(1), tf.tensor(true)])).toThrow("float32, bool");
  expect(() => tf.variable([0]).assign(pack([1], [2]))).toThrow("ordinary variable");
});
