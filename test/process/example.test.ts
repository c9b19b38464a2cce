// The MNIST example, on small data sets that the test makes.

import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { loadSplit } from "../../examples/mnist/idx.ts";
import * as tf from "../../src/index.ts";
import { runProgram, temporaryFolder } from "../support/process.ts";

function idx(shape: number[], value: (index: number) => number): Buffer {
  const header = Buffer.alloc(4 + 4 * shape.length);
  for (const [i, word] of [0x800 + shape.length, ...shape].entries()) header.writeUInt32BE(word, 4 * i);
  return Buffer.concat([
    header,
    Uint8Array.from({ length: shape.reduce((a, b) => a * b) }, (_, index) => value(index)),
  ]);
}

/** Each image has one bright band, whose height is its class. */
function writeDataSet(): string {
  const folder = temporaryFolder();
  const images = (count: number) =>
    idx([count, 28, 28], (at) => (Math.floor((at % 784) / 56) === (Math.floor(at / 784) % 10) + 2 ? 255 : 0));
  writeFileSync(join(folder, "train-images-idx3-ubyte.gz"), gzipSync(images(1000)));
  writeFileSync(
    join(folder, "train-labels.idx1-ubyte"),
    idx([1000], (at) => at % 10),
  );
  writeFileSync(join(folder, "T10K-IMAGES-IDX3-UBYTE"), images(50));
  writeFileSync(
    join(folder, "t10k-labels-idx1-ubyte"),
    idx([50], (at) => at % 10),
  );
  return folder;
}

const train = (...args: string[]) =>
  runProgram(process.execPath, ["--import", "tsx", "examples/mnist/train.ts", ...args]);

test("it names the back end, shows its progress, learns an easy task and saves the model", async () => {
  const [data, out] = [writeDataSet(), temporaryFolder()];
  expect(train("--data", data, "--epochs", "3", "--out", out)).toMatchObject({
    status: 0,
    stdout: expect.stringMatching(/(x86|arm64|wasm) back end.*epoch 3\/3 \[=+\] 8\/8.*\ntest accuracy 1\.0000\n$/s),
  });
  const [images, labels] = loadSplit(data, "t10k");
  const { output_0 } = (await tf.loadModel(join(out, "saved_model"))).runSync({ inputs: images });
  expect(Array.from(tf.argMax(output_0.ensureDType("float32"), { axis: 1 }).dataSync(), Number)).toEqual(
    Array.from(labels.dataSync(), Number),
  );
  const reloaded = await tf.keras.loadModel(join(out, "model.keras"));
  expect((await reloaded.evaluate(images, labels)).accuracy).toBe(1);
  expect(readdirSync(join(out, "logs", "train"))).toEqual([expect.stringContaining("tfevents")]);
});

test("a missing file gets one line that names it", () => {
  const folder = writeDataSet();
  rmSync(join(folder, "t10k-labels-idx1-ubyte"));
  expect(train("--data", folder)).toMatchObject({
    status: 1,
    stderr: expect.stringMatching(/^error: .*t10k-labels-idx1-ubyte: .*\n$/),
  });
});

test.each([
  ["train-images-idx3-ubyte.gz", (bytes: Buffer) => bytes.subarray(0, 200), /unexpected end/],
  ["train-images-idx3-ubyte.gz", () => idx([3, 32, 32], () => 0), /32x32, not 28x28/],
  ["train-labels.idx1-ubyte", (bytes: Buffer) => bytes.subarray(0, 500), /promises 1000 values, but 492/],
  ["train-labels.idx1-ubyte", () => Buffer.from("<html>Not found</html>"), /not an IDX file/],
  ["train-labels.idx1-ubyte", () => idx([999], () => 0), /999 labels for the 1000 images/],
  ["train-labels.idx1-ubyte", () => idx([1000], () => 10), /classes are 0 to 9/],
])("damage to %s is named", (name, damage, cause) => {
  const folder = writeDataSet();
  writeFileSync(join(folder, name), damage(readFileSync(join(folder, name))));
  expect(() => loadSplit(folder, "train")).toThrow(new RegExp(`${name}: .*${cause.source}`));
});
