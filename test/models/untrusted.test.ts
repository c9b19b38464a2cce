// A model's files may be damaged, or written to do harm.

import { existsSync, readFileSync, rmSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { seededNumbers } from "../support/random.ts";
import { copyOf, editBytes, editMetaGraphs, expected, fixture } from "./fixtures.ts";

function fileOutside(folder = temporaryFolder()): string {
  const path = join(folder, "outside.txt");
  writeFileSync(path, "a\nb\n");
  return path;
}

describe.each([
  ["loadModel", tf.loadModel],
  ["savedModel.load", tf.savedModel.load],
])("%s", (_, load) => {
  test("refuses an asset whose name leaves the folder", async () => {
    const folder = copyOf("module");
    const outside = fileOutside(join(folder, ".."));
    for (const filename of ["../../outside.txt", "..\\..\\outside.txt", outside, `file://${outside}`]) {
      editMetaGraphs(folder, ({ assetFileDef }) => Object.assign(assetFileDef[0], { filename }));
      await expectRejection(load(folder), "PERMISSION_DENIED", /leads out of the folder/);
    }
  });

  test("refuses an asset that is a link to a file outside", async () => {
    const folder = copyOf("module");
    rmSync(join(folder, "assets/words.txt"));
    symlinkSync(fileOutside(), join(folder, "assets/words.txt"));
    await expectRejection(load(folder), "PERMISSION_DENIED", /leads out of the folder/);
  });

  test.each(["saved_model.pb", "variables/variables.index", "variables/variables.data-00000-of-00001"])(
    "names %s when it is cut short",
    async (name) => {
      const folder = copyOf("module");
      editBytes(join(folder, name), (bytes) => bytes.subarray(0, 10));
      await expectRejection(load(folder), "DATA_LOSS", new RegExp(name));
    },
  );

  test.each(["assets/words.txt", "variables/variables.index"])("names %s when it is missing", async (name) => {
    const folder = copyOf("module");
    rmSync(join(folder, name));
    await expectRejection(load(folder), "NOT_FOUND", new RegExp(name));
  });
});

test("a model's ops reach other files only where the caller allows it", async () => {
  const [path, prefix] = [fileOutside(), join(temporaryFolder(), "written")];
  const model = await tf.loadModel(fixture("module"));
  await expectRejection(model.run({ path }, { signature: "read" }), "PERMISSION_DENIED", /allowFiles/);
  await expectRejection(model.run({ path: prefix }, { signature: "write" }), "PERMISSION_DENIED");
  expect(existsSync(`${prefix}.index`)).toBe(false);

  const allowed = await tf.loadModel(fixture("module"), { allowFiles: (asked) => [path, prefix].includes(asked) });
  await allowed.run({ path: prefix }, { signature: "write" });
  expect(existsSync(`${prefix}.index`)).toBe(true);
  await expectRejection(allowed.run({ path: fileOutside() }, { signature: "read" }), "PERMISSION_DENIED");
  expect(allowed.runSync({ path }, { signature: "read" }).lines.item()).toBe(2n);
});

test("a restored function gains no rights inside the caller's own", async () => {
  const path = tf.tensor(fileOutside());
  const { read } = (await tf.savedModel.load(fixture("module"))).signatures;
  expectStatus(() => read(path), "PERMISSION_DENIED");
  expectStatus(() => tf.function((given: tf.Tensor) => read(given))(path), "PERMISSION_DENIED");

  const allowed = await tf.savedModel.load(fixture("module"), { allowFiles: true });
  expect(allowed.signatures.read(path).lines.item()).toBe(2n);
});

test("a child named __proto__ is an ordinary property", async () => {
  const folder = copyOf("module");
  editMetaGraphs(folder, ({ objectGraphDef }) =>
    Object.assign(objectGraphDef?.nodes[0].children[0] ?? {}, { localName: "__proto__" }),
  );
  expect(Object.getPrototypeOf(await tf.savedModel.load(folder))).toBe(Object.prototype);
});

/** Changes a few bytes. Small steps mostly leave a message that still parses, and so reach past the decoder. */
function mutate(original: Uint8Array, seed: number): Uint8Array {
  const bytes = Uint8Array.from(original);
  const [count, ...draws] = seededNumbers(25, seed, 0, 1);
  for (let i = 0; i <= count * Math.min(bytes.length / 2000, 11); i++) {
    const [place, change] = [Math.floor(draws[2 * i] * bytes.length), draws[2 * i + 1]];
    bytes[place] = seed % 4 === 0 ? change * 256 : bytes[place] + (change < 0.5 ? 1 : -1);
  }
  return bytes;
}

const MUTATIONS = 60;
const { x } = expected;

async function callObjects(path: string): Promise<unknown> {
  const { signatures, __call__: call } = await tf.savedModel.load(path);
  return [signatures.serving_default?.({ x }), typeof call === "function" && call(x)];
}

test.each([
  ["module", "saved_model.pb", async (path: string) => (await tf.loadModel(path)).run({ x })],
  ["module", "saved_model.pb", callObjects],
  ["tf1", "saved_model.pb", async (path: string) => (await tf.loadModel(path)).run({ x })],
  ["frozen.pb", "", async (path: string) => (await tf.loadModel(path)).run({ input: x })],
  ["frozen.pbtxt", "", async (path: string) => (await tf.loadModel(path)).run({ input: x })],
])("mutations of %s %s end in a result or a status error (%#)", async (name, file, use) => {
  const path = copyOf(name);
  const original = readFileSync(join(path, file));
  const crashes: string[] = [];
  for (let seed = 0; seed < MUTATIONS; seed++) {
    writeFileSync(join(path, file), mutate(original, seed));
    await use(path).catch((error) => error instanceof tf.StatusError || crashes.push(`${seed}: ${error.stack}`));
  }
  expect(crashes).toEqual([]);
});
