// Ops whose results cannot be recorded from TensorFlow: they have state, touch files, are not unique, or have no CPU kernel.

import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { afterAll, expect, test, vi } from "vitest";
import { readEvents } from "../../src/formats/events.ts";
import { SummarySchema } from "../../src/formats/protos/event_pb.ts";
import { file_tensor_shape, TensorShapeProtoSchema } from "../../src/formats/protos/tensor_shape_pb.ts";
import * as tf from "../../src/index.ts";
import { Resources } from "../../src/ops/resources.ts";
import { expectClose } from "../support/expect.ts";

const folder = mkdtempSync(join(tmpdir(), "rare-"));
afterAll(() => rmSync(folder, { recursive: true }));
const normal = (...shape: number[]) => tf.random.statelessNormal(shape, [shape.length, shape[0]]);
const near = { rtol: 0, atol: 1e-9 };

function gradientOf(f: (x: any) => tf.Tensor, x: tf.Tensor): tf.Tensor {
  const tape = new tf.GradientTape();
  const y = tape.record(() => {
    tape.watch(x);
    return f(x);
  });
  return tape.gradient(y, x)!;
}

/** Compares the gradient along one direction with a central difference. */
function expectSlope(f: (x: any) => tf.Tensor, x: any, step: number, rtol: number): void {
  const direction = tf.random.statelessNormal(x.shape, [8, 9], { dtype: x.dtype });
  const [up, down] = [step, -step].map((size) => f(x.add(direction.mul(size))));
  expectClose(gradientOf(f, x).mul(direction).sum(), up.sub(down).div(2 * step), { rtol, atol: 0 });
}

test.each([
  ["a random matrix", normal(2, 9, 9).cast("float64")],
  [
    "a rotation",
    tf.tensor(
      [
        [0, 1, 0],
        [0, 0, 1],
        [1, 0, 0],
      ],
      { dtype: "float64" },
    ),
  ],
  [
    "a defective matrix",
    tf.tensor(
      [
        [2, 1],
        [0, 2],
      ],
      { dtype: "float64" },
    ),
  ],
  ["zeros", tf.zeros([3, 3]).cast("float64")],
])("eig gives unit eigenvectors of %s", (_, a) => {
  const { e, v } = tf.linalg.eig(a);
  expectClose(a.cast("complex128").matmul(v), v.mul(tf.expandDims(e, -2)), near);
  expectClose(v.abs().square().sum({ axis: -2 }), tf.onesLike(e.abs()), near);
});

test("the gradient of eigenvectors is their slope", () => {
  const size = (a: tf.Tensor<"float64">) => tf.linalg.eig(a).v.abs().pow(3).sum();
  expectSlope(size, normal(4, 4).cast("float64"), 1e-6, 1e-6);
});

test("the gradient of BlockLSTMV2 is its slope", () => {
  const peepholes = { wci: normal(3), wcf: normal(3), wco: normal(3), use_peephole: true };
  const rest = {
    seq_len_max: 3,
    cs_prev: normal(2, 3),
    h_prev: normal(2, 3),
    w: normal(7, 12).mul(0.3),
    b: normal(12),
  };
  expectSlope((x) => tf.raw.BlockLSTMV2({ x, ...rest, ...peepholes }).h.sum(), normal(4, 2, 4), 1e-2, 1e-2);
});

test("approxMinK takes along any axis, and has a gradient", () => {
  const least = (x: tf.Tensor<"float32">) => tf.nn.approxMinK(x, 1, { reductionDimension: 0 });
  const x = tf.tensor([
    [3, 1],
    [2, 5],
  ]);
  expect(Object.values(least(x)).map((t) => t.arraySync())).toEqual([[[2, 1]], [[1, 0]]]);
  expectClose(
    gradientOf((x) => least(x).values, x),
    tf.tensor([
      [0, 1],
      [1, 0],
    ]),
    near,
  );
});

test("Conv takes groups, channels first and three spatial axes", () => {
  const [x, filter, strides] = [normal(2, 5, 6, 4), normal(3, 2, 2, 6), [1, 1, 1, 1]];
  const first = (t: tf.Tensor) => tf.transpose(t, { perm: [0, 3, 1, 2] });
  const grouped = tf.raw.Conv({
    input: first(x),
    filter,
    strides,
    padding: "SAME",
    groups: 2,
    data_format: "CHANNELS_FIRST",
  });
  expectClose(grouped, first(tf.nn.conv2d(x, filter, 1, "SAME")), near);
  const solid = {
    input: normal(1, 4, 4, 4, 2),
    filter: normal(2, 2, 2, 2, 3),
    strides: [1, 1, 2, 1, 1],
    padding: "VALID",
  } as const;
  expectClose(tf.raw.Conv(solid), tf.raw.Conv3D(solid), near);
});

test("ragged rows go into variants and back, with their gradients", () => {
  const splits = [
    [0, 2, 2, 3],
    [0, 1, 3, 6],
  ];
  const roundTrip = (values: tf.Tensor, change = (rows: any) => rows) =>
    tf.raw.RaggedTensorFromVariant({
      encoded_ragged: change(
        tf.raw.RaggedTensorToVariant({ rt_nested_splits: splits, rt_dense_values: values, batched_input: true }),
      ),
      input_ragged_rank: 1,
      output_ragged_rank: 2,
      Tvalues: "float32",
    });
  const values = tf.tensor([1, 2, 3, 4, 5, 6]);
  const { output_nested_splits, output_dense_values } = roundTrip(values, (rows) => tf.gather(rows, [2, 1, 0]));
  expect(output_nested_splits.map((t) => t.cast("int32").arraySync())).toEqual([
    [0, 1, 1, 3],
    [0, 3, 4, 6],
  ]);
  expect(output_dense_values.arraySync()).toEqual([4, 5, 6, 1, 2, 3]);
  expect(gradientOf((x) => roundTrip(x).output_dense_values.square(), values).arraySync()).toEqual([
    2, 4, 6, 8, 10, 12,
  ]);
});

test("a sparse tensor's rows go into strings or variants, and back", () => {
  const sparse = tf.sparse.fromDense([
    [0, 1],
    [0, 0],
    [2, 3],
  ]);
  const again = tf.io.deserializeManySparse(tf.io.serializeManySparse(sparse), "float32");
  expect(tf.sparse.toDense(again).arraySync()).toEqual([
    [0, 1],
    [0, 0],
    [2, 3],
  ]);
  const boxed = tf.execute("SerializeSparse", [sparse.indices, sparse.values, sparse.denseShape], {
    out_type: "variant",
  });
  expect(tf.execute("DeserializeSparse", boxed, { dtype: "float32" })[1].arraySync()).toEqual([1, 2, 3]);
});

test("decodeProto and encodeProto agree with a protocol buffer library", async () => {
  const descriptors = join(folder, "shape.desc");
  writeFileSync(
    descriptors,
    toBinary(FileDescriptorSetSchema, create(FileDescriptorSetSchema, { file: [file_tensor_shape.proto] })),
  );
  const messages = [{ dim: [{ size: -3n }, { size: 4n }] }, { unknownRank: true }].map((fields) =>
    toBinary(TensorShapeProtoSchema, create(TensorShapeProtoSchema, fields)),
  );
  const [type, fields] = ["tensorflow.TensorShapeProto", ["unknown_rank", "dim"]];
  const bytes = tf.fromBytes(messages, { dtype: "string", shape: [2] });
  const { sizes, values } = tf.io.decodeProto(bytes, type, fields, ["bool", "string"], descriptors);
  expect([sizes.arraySync(), values[0].arraySync()]).toEqual([
    [
      [0, 2],
      [1, 0],
    ],
    [[false], [true]],
  ]);
  const inner = tf.io.decodeProto(values[1], `${type}.Dim`, ["size"], ["int64"], descriptors);
  expect(inner.values[0].reshape([-1]).arraySync()).toEqual([-3n, 4n, 0n, 0n]);
  expect(await tf.io.encodeProto(sizes, values, fields, type, descriptors).bytes()).toEqual(messages);
  expect(() => tf.io.decodeProto(bytes, type, ["dim"], ["int32"], descriptors)).toThrow(/dim needs string/);
});

test("a learned unigram sampler counts the true classes", () => {
  const draw = () =>
    tf.random.learnedUnigramCandidateSampler([[2]], 1, 1, false, 4, { seed: 1 }).trueExpectedCount.item();
  expect([draw(), draw(), draw()]).toEqual([1 / 4, 2 / 5, 3 / 6].map(Math.fround));
});

test("draws that could never end are refused", () => {
  expect(() => tf.random.statelessPoisson([1], [1, 2], 1e12)).toThrow(/beyond 2147483647/);
  expect(() => tf.random.indexShuffle(9, [1, 2], 5)).toThrow(/index must be in/);
  expect(() => tf.random.fixedUnigramCandidateSampler([[0]], 1, 2, true, 3, { unigrams: [1, 0, 0] })).toThrow(
    /only 1 are/,
  );
});

test("the small ops count, print, lock and tell the time", () => {
  const resource = new tf.Variable(tf.tensor(1, { dtype: "int32" })).handle;
  const count = () => tf.raw.ResourceCountUpTo({ resource, limit: 3, T: "int32" }).item();
  expect([count(), count()]).toEqual([1, 2]);
  expect(count).toThrow(/limit of 3/);
  const log = vi.spyOn(console, "error").mockImplementation(() => {});
  const print = tf.function((x: tf.Tensor) => tf.raw.Print({ input: x, data: [x], message: "x: ", first_n: 1 }));
  for (const _ of [1, 2]) print(tf.tensor([1, 2, 3, 4]));
  expect(log.mock.calls).toEqual([["x: [1 2 3...]"]]);
  log.mockRestore();
  tf.raw.ConsumeMutexLock({ mutex_lock: tf.raw.MutexLock({ mutex: tf.raw.MutexV2() }) });
  expect(() => tf.raw.MutexLock({ mutex: resource })).toThrow(/a mutex/);
  const [before, time] = [Date.now() / 1000, tf.raw.Timestamp().item()];
  expect(time >= before && time <= Date.now() / 1000).toBe(true);
  expect(tf.raw.ParallelConcat({ values: [tf.tensor([1]), tf.tensor([2])], shape: [2] }).arraySync()).toEqual([1, 2]);
  expect(new Set(tf.raw.NonDeterministicInts({ shape: [9] }).dataSync()).size).toBe(9);
});

test("files are written and listed, but not by a graph without permission", async () => {
  const paths = ["b", "a"].map((name) => join(folder, "made", `${name}.txt`));
  for (const path of paths) await tf.io.writeFile(path, "text");
  await expect(tf.io.writeFile(join(paths[0], "below"), "text")).rejects.toThrow(/b\.txt/);
  expect(readFileSync(paths[0], "utf8")).toBe("text");
  expect(await tf.io.matchingFiles(join(folder, "made", "*.txt")).array()).toEqual(paths.sort());
  expect(() => new Resources().permit(paths[0], "write")).toThrow(/may not write/);
});

test("MergeV2Checkpoints joins the slices of a tensor, and removes its parts", async () => {
  const [prefixes, merged] = [[0, 1].map((i) => join(folder, "parts", `part-${i}`)), join(folder, "merged")];
  for (const [i, prefix] of prefixes.entries())
    tf.raw.SaveV2({
      prefix,
      tensor_names: ["w", `b${i}`],
      shape_and_slices: [`2 ${i},1`, ""],
      tensors: [[i + 1], [9]],
    });
  tf.raw.MergeV2Checkpoints({ checkpoint_prefixes: prefixes, destination_prefix: merged });
  const restored = tf.raw.RestoreV2({
    prefix: merged,
    tensor_names: ["w", "b1"],
    shape_and_slices: ["", ""],
    dtypes: ["float32", "float32"],
  });
  expect(await Promise.all(restored.map((t) => t.array()))).toEqual([[1, 2], [9]]);
  expect(existsSync(join(folder, "parts"))).toBe(false);
});

test("a graph's own summary writer writes events", async () => {
  const [writer, logdir] = [tf.raw.SummaryWriter(), join(folder, "logs")];
  tf.raw.CreateSummaryFileWriter({ writer, logdir, max_queue: 1, flush_millis: 9, filename_suffix: "" });
  tf.raw.WriteSummary({ writer, step: 4, tensor: 1.5, tag: "loss", summary_metadata: "" });
  tf.raw.WriteGraphSummary({ writer, step: 5, tensor: "graph" });
  tf.raw.CloseSummaryWriter({ writer });
  await tf.asyncWait();
  const events: unknown[] = [];
  for await (const { step, what } of readEvents(join(logdir, readdirSync(logdir)[0]))) events.push([step, what.case]);
  expect(events).toEqual([
    [0n, "fileVersion"],
    [4n, "summary"],
    [5n, "graphDef"],
  ]);
});

test("ImageSummary centres signed values, and marks those that are not finite", async () => {
  const tensor = tf.tensor([-2, 0, 1, Number.NaN]).reshape([1, 1, 4, 1]);
  const [{ tag, value }] = fromBinary(
    SummarySchema,
    (await tf.raw.ImageSummary({ tag: "x", tensor }).bytes())[0],
  ).value;
  const png = tf.fromBytes([(value.value as any).encodedImageString], { dtype: "string", shape: [] });
  expect([tag, [...tf.raw.DecodePng({ contents: png }).dataSync()]]).toEqual(["x/image/0", [1, 128, 191, 255]]);
});
