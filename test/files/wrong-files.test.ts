import { cpSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { zip } from "../../src/formats/zip.ts";
import * as tf from "../../src/index.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";
import { root, temporaryFolder } from "../support/process.ts";
import { floats, writeTfjsModel } from "../support/tfjs.ts";

const fixturePath = (name: string): string => join(root, "test/fixtures", name);
const fixture = (name: string): Buffer => readFileSync(fixturePath(name));
const bytes = (text: string): Buffer => Buffer.from(text, "latin1");

function fileWith(name: string, content: Uint8Array): string {
  const path = join(temporaryFolder(), name);
  writeFileSync(path, content);
  return path;
}

const HTML = bytes('\n<!DOCTYPE html>\n<html lang="en"><head><title>Sign in</title></head></html>\n');
const POINTER = bytes(`version https://git-lfs.github.com/spec/v1\noid sha256:${"0".repeat(64)}\nsize 12345\n`);

const strangers: [string, Uint8Array][] = [
  ["empty", bytes("")],
  ["HTML page", HTML],
  ["Git LFS pointer", POINTER],
  ["XML", bytes('<?xml version="1.0"?><Error><Code>AccessDenied</Code></Error>')],
  ["gzip", gzipSync(HTML)],
  ["tar archive", bytes(`${"model/".padEnd(257, "\0")}ustar${"\0".repeat(250)}`)],
  ["pickle", bytes("\x80\x04\x95\x05\0\0\0\0\0\0\0K\x01.")],
  ["PyTorch", await zip(new Map([["archive/data.pkl", bytes("\x80\x02")]]), false)],
  ["zip archive of a model", await zip(new Map([["m/saved_model.pb", bytes("\x08\x01")]]), false)],
  ["ONNX", bytes("\x08\x08\x12\x07pytorch\x1a\x052.1.0")],
  ["safetensors", bytes('\x02\0\0\0\0\0\0\0{"w":1}')],
];

const built = () => new tf.keras.Sequential([tf.keras.Input([1]), new tf.keras.layers.Dense(1)]);

/** Each reader, the name of the file that it is given, and a sound file of its kind. */
const readers: [string, string, (path: string) => Promise<unknown>, Uint8Array][] = [
  ["loadModel", "a.pb", tf.loadModel, fixture("models/frozen.pb")],
  ["loadModel", "a.pbtxt", tf.loadModel, fixture("models/frozen.pbtxt")],
  ["loadModel", "a.keras", tf.loadModel, fixture("keras-files/trained3.keras")],
  ["loadModel", "model.json", tf.loadModel, bytes('{"modelTopology": {"node": [{"name": "x"}]}}')],
  ["loadModel", "saved_model.pb", tf.loadModel, fixture("models/module/saved_model.pb")],
  ["savedModel.load", "saved_model.pb", tf.savedModel.load, fixture("models/module/saved_model.pb")],
  ["keras.loadModel", "a.h5", tf.keras.loadModel, fixture("keras-files/trained2.h5")],
  ["loadWeights", "a.weights.h5", (path) => built().loadWeights(path), fixture("keras-files/trained2.h5")],
  ["loadCheckpoint", "a.index", tf.train.loadCheckpoint, fixture("files/bundle.index")],
  ["readNpy", "a.npy", tf.io.readNpy, fixture("files/matrix.npy")],
  ["readNpz", "a.npz", tf.io.readNpz, fixture("files/arrays.npz")],
];

describe.each(readers)("%s of %s", (_, name, read, sound) => {
  test.each(strangers)("says that the file is %s, and what to give", async (kind, content) => {
    const path = fileWith(name, content);
    await expectRejection(read(path), "DATA_LOSS", new RegExp(`${name} is not .*: it is .*${kind}.*Give `));
  });

  test("says that the file is cut short", async () => {
    const cut = sound.subarray(0, Math.floor(sound.length * 0.6));
    await expectRejection(read(fileWith(name, cut)), "DATA_LOSS", /cut short.*Download or copy it again/);
  });

  test("has words of its own for random bytes", async () => {
    const noise = Uint8Array.from({ length: 300 }, (_, i) => (i * 151 + 7) % 256);
    const error = await read(fileWith(name, noise)).catch((caught) => caught);
    expect(error).toMatchObject({ code: "DATA_LOSS", message: expect.stringMatching(/is not|is damaged/) });
    expect((error as Error).message).not.toMatch(/tag|wire type|central directory|premature/i);
  });
});

test("a file for another reader is sent there", async () => {
  const [keras, graph] = [fixturePath("keras-files/trained3.keras"), fixture("models/frozen.pb")];
  await expectRejection(tf.savedModel.load(keras), "NOT_FOUND", /not a SavedModel: .*\.keras archive\. tf\.loadModel/);
  await expectRejection(tf.train.loadCheckpoint(keras), "NOT_FOUND", /not a checkpoint: .*\.keras archive/);
  await expectRejection(tf.loadModel(fileWith("saved_model.pb", graph)), "DATA_LOSS", /it is a GraphDef/);
  await expectRejection(
    tf.keras.loadModel(fixturePath("models/module/saved_model.pb")),
    "DATA_LOSS",
    /of a SavedModel/,
  );
  await expectRejection(
    tf.keras.loadModel(fixturePath("tflite/classifier.tflite")),
    "DATA_LOSS",
    /TensorFlow Lite.*tf\.loadModel/,
  );
  await expectRejection(tf.loadModel(fixturePath("files/bundle.index")), "DATA_LOSS", /tf\.train\.loadCheckpoint/);
  await expectRejection(tf.io.readNpy(fixturePath("files/arrays.npz")), "DATA_LOSS", /tf\.io\.readNpz/);
  const config = fileWith("model.json", bytes('{"class_name": "Sequential", "config": {}}'));
  await expectRejection(tf.loadModel(config), "DATA_LOSS", /config of a Keras model, without weights/);
  expectStatus(() => tf.importGraphDef(HTML), "INVALID_ARGUMENT", /not a GraphDef: it is an HTML page/);
});

test("a Keras file opens without its extension", async () => {
  for (const name of ["trained3.keras", "trained2.h5"])
    expect((await tf.loadModel(fileWith("download", fixture(`keras-files/${name}`)))).format).toBe("keras");
});

test.each([
  ["Git LFS pointer", POINTER],
  ["HTML page", HTML],
  ["cut short", Uint8Array.of(1, 2, 3)],
])("weights that are %s are named", async (problem, content) => {
  const folder = join(temporaryFolder(), "model");
  mkdirSync(folder);
  cpSync(fixturePath("models/module"), folder, { recursive: true });
  writeFileSync(join(folder, "variables/variables.data-00000-of-00001"), content);
  await expectRejection(tf.loadModel(folder), "DATA_LOSS", new RegExp(`variables\\.data.*${problem}`));

  const tfjs = writeTfjsModel([], [floats("w", [100], new Array(100).fill(1))]);
  for (const name of readdirSync(tfjs)) if (name !== "model.json") writeFileSync(join(tfjs, name), content);
  await expectRejection(tf.loadModel(tfjs), "DATA_LOSS", new RegExp(problem));
});
