// Models from picked files, and the progress of downloads. A real page is driven in test/integration/browser.test.ts.

import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { expect, test } from "vitest";
import { zip } from "../../src/formats/zip.ts";
import * as tf from "../../src/index.ts";
import { expectClose, expectRejection } from "../support/expect.ts";
import { root } from "../support/process.ts";
import { serveFolder } from "../support/server.ts";

const fixtures = join(root, "test/fixtures/models");
const expected = JSON.parse(readFileSync(join(fixtures, "expected.json"), "utf8"));

const contents = new Map(
  readdirSync(join(fixtures, "module"), { recursive: true, encoding: "utf8" })
    .map((name) => `module/${name.replaceAll("\\", "/")}`)
    .filter((path) => statSync(join(fixtures, path)).isFile())
    .map((path) => [path, new Uint8Array(readFileSync(join(fixtures, path)))]),
);

const loose = () => [...contents].map(([path, bytes]) => new File([bytes], basename(path)));
const inFolder = (folder: string) =>
  [...contents].map(([path, bytes]) =>
    Object.assign(new File([bytes], basename(path)), { webkitRelativePath: folder + path }),
  );

test.each([
  ["a folder", async () => inFolder("")],
  ["a folder within a folder", async () => [...inFolder("export/"), new File(["{}"], "notes.json")]],
  ["its files one by one", async () => ({ files: loose() })],
  ["a zip archive", async () => new File([(await zip(contents, true)) as Uint8Array<ArrayBuffer>], "module.zip")],
])("a SavedModel loads from %s", async (_, pick) => {
  const model = await tf.loadModel(await pick());
  expectClose((await model.run({ x: tf.tensor(expected.x) })).y, tf.tensor(expected.module.y));
  const { ids } = await model.run({ words: tf.tensor(["two", "zero"]) }, { signature: "look_up" });
  expect([...ids.dataSync()]).toEqual([2n, 0n]);
});

test("picked files that are not one model are refused", async () => {
  const text = (name: string) => new File(["text"], name);
  await expectRejection(tf.loadModel([]), "INVALID_ARGUMENT", /No files/);
  await expectRejection(tf.loadModel([text("a.txt"), text("b.txt")]), "INVALID_ARGUMENT", /no model: a.txt, b.txt/);
  await expectRejection(tf.loadModel([...inFolder("1/"), ...inFolder("2/")]), "INVALID_ARGUMENT", /several models/);
  await expectRejection(tf.loadModel([text("a"), text("a")]), "INVALID_ARGUMENT", /Two .* "a"/);
  await expectRejection(tf.loadModel(text("../a.pb")), "PERMISSION_DENIED");
  await expectRejection(tf.loadModel({} as any), "INVALID_ARGUMENT", /Expected a path/);
});

test("mounted files are read by path, and cannot be written", async () => {
  const folder = await tf.io.mountFiles(inFolder(""));
  const reader = await tf.train.loadCheckpoint(`${folder}/module/variables/variables`);
  expect((await reader.getTensor("unused/.ATTRIBUTES/VARIABLE_VALUE")).arraySync()).toEqual([123, 123, 123, 123]);
  await expectRejection(tf.savedModel.save({}, `${folder}/copy`), "UNIMPLEMENTED", /read-only/);
  await expectRejection(tf.io.download(`${folder}/module`), "FAILED_PRECONDITION", /page/);
});

test.each([true, false])("a download reports its progress, where the server has ranges: %s", async (ranges) => {
  const { url } = await serveFolder(fixtures, { ranges });
  const reports: tf.DownloadProgress[] = [];
  await tf.loadModel(`${url}/module`, { onProgress: (progress) => reports.push(progress) });
  const totalBytes = [...contents.values()].reduce((sum, { length }) => sum + length, 0);
  expect(reports.at(-1)).toEqual({ loadedBytes: totalBytes, totalBytes });
  expect(reports[0].loadedBytes).toBeLessThan(reports[0].totalBytes);
  const loaded = reports.map(({ loadedBytes }) => loadedBytes);
  expect(loaded).toEqual(loaded.toSorted((a, b) => a - b));
});
