import { inspect } from "node:util";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

const INTEGER_LIMITS = {
  int8: [-128, 127],
  uint8: [0, 255],
  int16: [-32768, 32767],
  uint16: [0, 65535],
  int32: [-(2 ** 31), 2 ** 31 - 1],
  uint32: [0, 2 ** 32 - 1],
  int64: [-(2n ** 63n), 2n ** 63n - 1n],
  uint64: [0n, 2n ** 64n - 1n],
  qint8: [-128, 127],
  quint8: [0, 255],
  qint16: [-32768, 32767],
  quint16: [0, 65535],
  qint32: [-(2 ** 31), 2 ** 31 - 1],
};

for (const [name, limits] of Object.entries(INTEGER_LIMITS)) {
  const dtype = name as tf.DType;
  test(`${dtype} holds its extremes, and refuses what lies beyond`, async () => {
    const x = tf.tensor(limits, { dtype });
    expect(tf.fromBytes(await x.bytes(), { dtype, shape: [2] }).arraySync()).toEqual(limits);
    expectStatus(() => tf.tensor(BigInt(limits[0]) - 1n, { dtype }), "INVALID_ARGUMENT", /range/);
    expectStatus(() => tf.tensor(BigInt(limits[1]) + 1n, { dtype }), "INVALID_ARGUMENT", /range/);
    expectStatus(() => tf.tensor(0.5, { dtype }), "INVALID_ARGUMENT", /whole/);
  });
}

test("floats have their standard bytes", async () => {
  const hex = async (dtype: tf.DType) =>
    Buffer.from((await tf.tensor(-1.5, { dtype }).bytes()) as Uint8Array).toString("hex");
  expect(await Promise.all((["float16", "bfloat16", "float32", "float64", "complex64"] as const).map(hex))).toEqual([
    "00be",
    "c0bf",
    "0000c0bf",
    "000000000000f8bf",
    "0000c0bf00000000",
  ]);
});

test("the dtype follows the values' JavaScript type", () => {
  const values = [1, [true], [["a"]], 2n, { real: 1, imag: 2 }, new Int32Array(2), new BigUint64Array(1), []];
  expect(values.map((value) => tf.tensor(value).dtype)).toEqual([
    "float32",
    "bool",
    "string",
    "int64",
    "complex64",
    "int32",
    "uint64",
    "float32",
  ]);
});

test("strings are bytes, which need not be text", async () => {
  const strings = [Uint8Array.of(255, 0), new Uint8Array()];
  expect(await tf.fromBytes(strings, { dtype: "string", shape: [2, 1] }).bytes()).toEqual(strings);
  expect(tf.tensor(["é"]).dataSync()).toEqual(["é"]);
});

test("a tensor shares no memory with its source or its reader", () => {
  const source = Float32Array.of(1, 2);
  const x = tf.tensor(source);
  source[0] = 9;
  x.dataSync()[1] = 9;
  expect(x.arraySync()).toEqual([1, 2]);
});

test("bad values are refused by name", () => {
  const circular: any[] = [];
  circular.push(circular);
  expectStatus(() => tf.tensor([[1, 2], [3]]), "INVALID_ARGUMENT", /not rectangular/);
  expectStatus(() => tf.tensor([1, "a"]), "INVALID_ARGUMENT", /"a" into float32/);
  expectStatus(() => tf.tensor([1, null as any]), "INVALID_ARGUMENT", /null/);
  expectStatus(() => tf.tensor([1, 2, 3], { shape: [2, 2] }), "INVALID_ARGUMENT", /needs 4 values/);
  expectStatus(() => tf.tensor(1, { dtype: "float" as any }), "INVALID_ARGUMENT", /not a dtype/);
  expectStatus(() => tf.tensor(2 ** 60, { dtype: "int64" }), "INVALID_ARGUMENT", /bigint/);
  expectStatus(() => tf.tensor([1], [1] as any), "INVALID_ARGUMENT", /such as { dtype, shape }/);
  expectStatus(() => tf.tensor(circular), "INVALID_ARGUMENT", /limit/);
  expectStatus(() => tf.fromBytes(new Uint8Array(7), { dtype: "int64", shape: [1] }), "INVALID_ARGUMENT", /8 bytes/);
  expectStatus(() => tf.fill([2 ** 16, 2 ** 16], 1), "RESOURCE_EXHAUSTED", /limit/);
  expectStatus(() => (tf.tensor(1) as any) + 1, "INVALID_ARGUMENT", /operators/);
});

test("execute checks the op's name, inputs and attributes", () => {
  const x = tf.tensor([1, 2]);
  expect(tf.execute("ConcatV2", [[x, [3]], 0])[0].arraySync()).toEqual([1, 2, 3]);
  expectStatus(() => tf.execute("Nope", []), "NOT_FOUND", /Nope/);
  expectStatus(() => tf.execute("AddV2", [x]), "INVALID_ARGUMENT", /AddV2: takes 2 inputs/);
  expectStatus(() => tf.execute("AddV2", [x, x], { axis: 1 }), "INVALID_ARGUMENT", /no attribute axis/);
  expectStatus(() => tf.execute("AddV2", [x, tf.tensor(1n)]), "INVALID_ARGUMENT", /float32 here, but is int64/);
  expectStatus(() => tf.execute("Cast", [x]), "INVALID_ARGUMENT", /needs the attribute DstT/);
});

test("console.log shows the dtype, the shape and aligned values", () => {
  expect(
    inspect(
      tf.tensor([
        [0.1, -2],
        [30, 4],
      ]),
    ),
  ).toBe("Tensor float32 [2, 2]\n[[0.1,  -2],\n [ 30,   4]]");
  expect(inspect(tf.range(1000))).toMatch(/\[1000\]\n\[0, 1, 2, \.\.\., 997, 998, 999\]$/);
  expect(inspect(tf.variable(["a"], { name: "v" }))).toBe('Variable "v" string [1]\n["a"]');
});

test("a variable stands for its current value, and an earlier read keeps its own", () => {
  const v = tf.variable([1, 2]);
  const before = v.read();
  v.assignAdd([10, 10]).assignSub([1, 2]);
  expect([before.arraySync(), tf.add(v, 1).arraySync()]).toEqual([
    [1, 2],
    [11, 11],
  ]);
  expectStatus(() => v.assign([1, 2, 3]), "INVALID_ARGUMENT", /holds float32 \[2\]/);
  expect(
    tf
      .variable([1], { shape: [null] })
      .assign([1, 2, 3])
      .arraySync(),
  ).toEqual([1, 2, 3]);
});
