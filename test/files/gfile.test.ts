import { closeSync, openSync, statSync, symlinkSync, writeSync } from "node:fs";
import { pathToFileURL } from "node:url";
import fc from "fast-check";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { nameMatcher } from "../../src/io/wildcards.ts";
import { expectRejection, expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { answerToTen, describeFileSystem, gather, pattern, saveModel } from "./contract.ts";
import { mapStore } from "./map-store.ts";

const { gfile } = tf.io;

describeFileSystem("a local path", temporaryFolder);
describeFileSystem("file://", () => pathToFileURL(temporaryFolder()).href);
describeFileSystem("ram://", () => "ram://");
describeFileSystem("a user's scheme", () => mapStore().root);

test("reads at positions past 2 and 4 GiB", async () => {
  const path = `${temporaryFolder()}/sparse`;
  const descriptor = openSync(path, "w");
  for (const position of [2 ** 31 - 2, 2 ** 32 + 1]) writeSync(descriptor, "mark", position);
  closeSync(descriptor);

  expect((await gfile.stat(path)).length).toBe(2 ** 32 + 5);
  expect(await gfile.readText(path, { offset: 2 ** 31 - 2, length: 4 })).toBe("mark");
  const file = new gfile.GFile(path);
  await file.seek(-4, 2);
  expect([await file.read(), await file.tell()]).toEqual(["mark", 2 ** 32 + 5]);
});

test("a GFile reads whole characters, and lines longer than its buffer", async () => {
  const long = `${"x".repeat(300_000)}\n`;
  await gfile.writeFile("ram://text", `aé€\n${long}end`);
  const file = new gfile.GFile("ram://text");
  expect([await file.read(2), await file.tell()]).toEqual(["aé", 3]);
  expect(await gather(file)).toEqual(["€\n", long, "end"]);
  expect(await new gfile.GFile("ram://text", "rb").read(2)).toEqual(Uint8Array.of(0x61, 0xc3));
  await expectRejection(file.write("x"), "PERMISSION_DENIED");
  await expectRejection(file.seek(-1), "INVALID_ARGUMENT");
  await file.close();
  await expectRejection(file.read(), "FAILED_PRECONDITION", /closed/);
  expectStatus(() => new gfile.GFile("ram://text", "z" as "r"), "INVALID_ARGUMENT");
});

test("a GFile replaces the old file at its first flush", async () => {
  const path = `${temporaryFolder()}/file`;
  await gfile.writeFile(path, "old");
  const file = new gfile.GFile(path, "w");
  await file.write("a");
  expect(await gfile.readText(path)).toBe("old");
  await file.flush();
  expect(await gfile.readText(path)).toBe("a");
  await Promise.all([file.write("b"), file.write("c"), file.close(), file.close()]);
  expect(await gfile.readText(path)).toBe("abc");
});

test("ram:// keeps its own copy of the bytes, and ops can read it", async () => {
  const bytes = Buffer.from("abc");
  await gfile.writeFile("ram://own", bytes);
  bytes.fill(0);
  (await gfile.readFile("ram://own")).fill(0);
  await gfile.appendFile("ram://own", "d");
  await gfile.copy("ram://own", "ram://copy");
  await Promise.all([gfile.appendFile("ram://own", "e"), gfile.appendFile("ram://copy", "f")]);
  expect(["own", "copy"].map((name) => tf.io.readFile(`ram://${name}`).item())).toEqual(["abcde", "abcdf"]);
  expectStatus(() => tf.io.readFile(`${mapStore().root}file`), "FAILED_PRECONDITION", /gfile.readFile/);
});

test("a checkpoint can lie at the root of ram://", async () => {
  await new tf.train.Checkpoint({ v: new tf.Variable(7) }).save("ram://root-ckpt");
  expect(await tf.train.latestCheckpoint("ram://")).toBe("ram://root-ckpt-1");
});

test("links are not followed by removal, nor round in a circle by a walk", async () => {
  const [folder, outside] = [temporaryFolder(), await gfile.mkdtemp({ dir: temporaryFolder() })];
  if (process.platform !== "win32") expect(statSync(outside).mode & 0o077).toBe(0);
  await gfile.writeFile(`${outside}/kept`, "");
  for (const [name, target] of Object.entries({ back: folder, broken: "nowhere", out: outside })) {
    symlinkSync(target, `${folder}/${name}`);
  }
  expect(await gather(gfile.walk(folder))).toEqual([
    [folder, ["back", "out"], ["broken"]],
    [`${folder}/out`, [], ["kept"]],
  ]);
  await gfile.remove(`${folder}/broken`);
  await gfile.rmtree(folder);
  expect(await gfile.listdir(outside)).toEqual(["kept"]);
});

test("rmtree removes what it can, and counts the rest", async () => {
  const { root, put } = mapStore((call, key) => {
    if (call === "remove" && key.includes("locked")) throw new tf.StatusError("PERMISSION_DENIED", "it is locked");
  });
  for (const key of ["t/a/locked", "t/a/free", "t/b/free", "t/c/d/locked", "t/locked", "t/z"]) put(key, pattern(1));
  const error = await gfile.rmtree(`${root}t`).catch((error) => error);
  expect(error).toBeInstanceOf(gfile.RemovalError);
  expect(error).toMatchObject({ code: "PERMISSION_DENIED", undeletedFiles: 3, undeletedDirs: 4 });
});

test("a store that goes down at any step of a save leaves a whole model, and the next save tidies up", async () => {
  let changesLeft = Number.POSITIVE_INFINITY;
  const { root } = mapStore((call) => {
    if (["write", "remove"].includes(call) && changesLeft-- <= 0) throw new Error("it is down");
  });
  const answers: unknown[] = [];
  for (let finished = false; !finished; ) {
    const folder = `${root}${answers.length}`;
    await saveModel(folder, tf.add, 1);
    changesLeft = answers.length;
    finished = await saveModel(folder, tf.multiply, 2).then(
      () => true,
      () => false,
    );
    changesLeft = Number.POSITIVE_INFINITY;
    answers.push(await answerToTen(folder));
    await saveModel(folder, tf.subtract, 3);
    expect([await answerToTen(folder), await gfile.exists(`${folder}/.previous-model`)]).toEqual([7, false]);
  }
  expect(answers.join(" ")).toMatch(/^(11 ){10,}(20 )+20$/);
});

test("a save that fails once puts the old model back where Python looks for it", async () => {
  let fails = false;
  const { root } = mapStore((call, key) => {
    if (!fails || call !== "write" || key !== "m/saved_model.pb") return;
    fails = false;
    throw new Error("not now");
  });
  await saveModel(`${root}m`, tf.add, 1);
  fails = true;
  await expectRejection(saveModel(`${root}m`, tf.multiply, 2), "UNKNOWN", /saved_model.pb: not now/);
  expect(await gfile.listdir(`${root}m`)).toEqual(["saved_model.pb", "variables"]);
  expect(await answerToTen(`${root}m`)).toBe(11);
});

test("bad schemes, stores and options are refused", async () => {
  const store = { stat: async () => undefined, read: async () => undefined, list: async () => ({ keys: [] }) };
  expectStatus(() => gfile.registerScheme("ram", store), "ALREADY_EXISTS");
  expectStatus(() => gfile.registerScheme("a://b", store), "INVALID_ARGUMENT");
  expectStatus(() => gfile.registerScheme("partial", {} as never), "INVALID_ARGUMENT", /stat/);
  expectStatus(() => gfile.configure({ cache: { blockBytes: 0 } }), "INVALID_ARGUMENT", /blockBytes/);
  expectStatus(() => gfile.configure({ s3: { endPoint: "" } as never }), "INVALID_ARGUMENT", /endPoint/);
  gfile.registerScheme("frozen", store);
  expect(gfile.getRegisteredSchemes()).toEqual(expect.arrayContaining(["", "file", "ram", "gs", "s3", "frozen"]));
  await expectRejection(gfile.writeFile("frozen://a", ""), "UNIMPLEMENTED", /read-only/);
  await expectRejection(gfile.writeFile("ram://a", 5 as never), "INVALID_ARGUMENT");
  await expectRejection(gfile.readFile("ram://a/../b"), "INVALID_ARGUMENT");
});

test.each([
  ["\\[z]", "[z]", true],
  ["q\\*", "qq", false],
  ["[", "[", true],
  ["[]a]", "]", true],
  ["[!]a]", "b", true],
  ["[a-]", "-", true],
  ["[^a-c]", "b", false],
  ["[[:alpha:]]?", "x😀", true],
  ["{x,y}", "x", false],
  [`${"*a".repeat(40)}b`, "a".repeat(200), false],
  [`[${"[:a:]".repeat(60)}`, "a", false],
])("as in fnmatch, whether %s fits %s is %s", (glob, name, fits) => {
  expect(nameMatcher(glob)(name)).toBe(fits);
});

test("wildcards agree with regular expressions", () => {
  const expressions: Record<string, string> = { a: "a", b: "b", "*": ".*", "?": ".", "[ab]": "[ab]", "[!a]": "[^a]" };
  const tokens = fc.array(fc.constantFrom(...Object.keys(expressions)), { maxLength: 6 });
  const names = fc.string({ unit: fc.constantFrom("a", "b", "c"), maxLength: 6 });
  const agree = fc.property(tokens, names, (glob, name) => {
    const expected = new RegExp(`^${glob.map((token) => expressions[token]).join("")}$`).test(name);
    expect(nameMatcher(glob.join(""))(name)).toBe(expected);
  });
  fc.assert(agree, { seed: 1, numRuns: 500 });
});
