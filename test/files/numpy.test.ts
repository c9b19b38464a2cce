import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectRejection } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { fixture } from "./fixtures.ts";

const described = (tensors: Record<string, tf.Tensor>) =>
  Object.fromEntries(
    Object.entries(tensors).map(([name, t]) => [name, [t.dtype, t.shape, Array.from<any>(t.dataSync())]]),
  );

function withHeader(descr: string, shape: string): Uint8Array {
  const text = `{'descr': ${descr}, 'fortran_order': False, 'shape': ${shape}, }\n`;
  return Buffer.from(`\x93NUMPY\x01\x00${String.fromCharCode(text.length)}\x00${text}12345678`, "latin1");
}

test("a .npy file is read, and written again byte for byte", async () => {
  const matrix = await tf.io.readNpy(fixture("matrix.npy"));
  expect(described({ matrix })).toEqual({ matrix: ["float32", [2, 3], [1, 2, 3, 4, 5, 6]] });
  const path = join(temporaryFolder(), "copy.npy");
  await tf.io.writeNpy(path, matrix);
  expect(readFileSync(path)).toEqual(readFileSync(fixture("matrix.npy")));
});

test("a .npz file may hold column-major, big-endian and text arrays", async () => {
  expect(described(await tf.io.readNpz(fixture("arrays.npz")))).toEqual({
    columns: ["int16", [2, 3, 4], Array.from({ length: 24 }, (_, i) => i)],
    big: ["complex128", [1], [1.5, -2]],
    scalar: ["uint64", [], [2n ** 64n - 1n]],
    bytes: ["string", [2], ["a\0b", ""]],
    unicode: ["string", [2], ["é😀", "x"]],
    empty: ["bool", [0, 2], []],
  });
});

test.each([false, true])("a .npz file is written, with compress %s", async (compress) => {
  const tensors = { ...(await tf.io.readNpz(fixture("arrays.npz"))), "a/b:0": tf.zeros([2000]) };
  const bytes = await tf.io.encodeNpz(tensors, { compress });
  expect(bytes.length < 8000).toBe(compress);
  expect(described(await tf.io.readNpz(bytes))).toEqual(described(tensors));
});

test("what cannot be read or written is refused", async () => {
  await expectRejection(tf.io.readNpy(withHeader("'|O'", "(1,)")), "UNIMPLEMENTED", /pickled/);
  await expectRejection(tf.io.readNpy(withHeader("[('a', '<f4')]", "(1,)")), "UNIMPLEMENTED", /records/);
  await expectRejection(tf.io.readNpy(withHeader("'<f4'", "(1000000, 1000000)")), "DATA_LOSS", /too few/);
  await expectRejection(tf.io.readNpy(withHeader("'|S0'", "(1000000000,)")), "DATA_LOSS", /too few/);
  await expectRejection(tf.io.readNpy(fixture("arrays.npz")), "DATA_LOSS", /arrays.npz/);
  await expectRejection(tf.io.readNpz(fixture("matrix.npy")), "DATA_LOSS", /matrix.npy/);
  await expectRejection(tf.io.encodeNpy(tf.tensor(1, { dtype: "bfloat16" })), "UNIMPLEMENTED", /bfloat16/);
});

test("an entry that fails its checksum is DATA_LOSS", async () => {
  const archive = Buffer.from(await tf.io.encodeNpz({ word: "original" }));
  archive[archive.indexOf("original")] ^= 1;
  await expectRejection(tf.io.readNpz(archive), "DATA_LOSS", /word.npy/);
});

test("a string that ends in a zero byte is refused, since NumPy would drop that byte", async () => {
  await expect(async () => tf.io.encodeNpy(tf.tensor(["a\0"]))).rejects.toThrow(/ends in a zero byte/);
});
