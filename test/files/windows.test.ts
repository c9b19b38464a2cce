// Files and the command as a Windows user meets them: backslashes, drives, and files that another program has open.

import { closeSync, openSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join, parse, toNamespacedPath } from "node:path";
import { setTimeout } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { describe, expect, onTestFinished, test } from "vitest";
import { splitName } from "../../src/cli/inputs.ts";
import * as tf from "../../src/index.ts";
import { parentOf } from "../../src/io/paths.ts";
import { expectRejection } from "../support/expect.ts";
import { root, runProgram, scriptArguments, temporaryFolder } from "../support/process.ts";

const { gfile } = tf.io;

test("the parent of a file at the top of a drive is the drive's root", () => {
  expect(["C:\\a", "c:/a/", "C:\\a\\b"].map(parentOf)).toEqual(["C:\\", "c:/", "C:\\a"]);
});

test("an equals sign in a path with a drive or a server does not name an input", () => {
  for (const path of ["C:\\lr=1\\x.npy", "\\\\server\\lr=1\\x.npy", ".\\lr=1\\x.npy"]) {
    expect(splitName(path)).toEqual([undefined, path]);
    expect(splitName(`x=${path}`)).toEqual(["x", path]);
  }
});

function doubler() {
  const factor = tf.variable(2);
  const call = tf.function((x: tf.Tensor) => ({ y: tf.multiply(x, factor) }), {
    inputSignature: [new tf.TensorSpec([2], "float32", "x")],
  });
  return { factor, call };
}

describe.runIf(process.platform === "win32")("on Windows", () => {
  test("a model saves twice and loads, however its path is spelled", async () => {
    const folder = join(temporaryFolder(), "my modèls 模型");
    const spellings = [
      folder,
      `${folder}\\`,
      folder.replaceAll("\\", "/"),
      toNamespacedPath(folder),
      pathToFileURL(folder),
    ];
    for (const [i, path] of spellings.entries()) {
      await tf.savedModel.save({ w: tf.variable(i) }, path);
      expect((await tf.savedModel.load<{ w: tf.Variable }>(spellings.at(i - 1) as string)).w.item()).toBe(i);
    }
    expect(readdirSync(dirname(folder))).toEqual([basename(folder)]);
  });

  test("a file and a checkpoint can lie at the top of a drive", async ({ skip }) => {
    const folder = temporaryFolder();
    const [drive, name] = [parse(folder).root, basename(folder)];
    onTestFinished(() => {
      for (const entry of readdirSync(drive)) if (entry.startsWith(name)) rmSync(drive + entry);
    });
    try {
      writeFileSync(`${drive}${name}.txt`, "old");
    } catch {
      skip("this user may not write there");
    }
    await gfile.writeFile(`${drive}${name}.txt`, "new");
    expect(readFileSync(`${drive}${name}.txt`, "utf8")).toBe("new");
    await new tf.train.Checkpoint({ w: tf.variable(1) }).write(drive + name);
    expect(await gfile.glob(`${drive}${name}.i*`)).toEqual([`${drive}${name}.index`]);
  });

  test("backslashes separate the names of a relative pattern", async () => {
    const cwd = temporaryFolder();
    for (const name of ["a.csv", "b.csv", "c.txt"]) await gfile.writeFile(join(cwd, "data", name), "");
    const script = `process.chdir(process.env.FOLDER);
      for (const pattern of process.argv.slice(1)) console.log(String(await tf.io.gfile.glob(pattern)));`;
    const args = [...scriptArguments(script), "data\\*.csv", ".\\d*\\c.txt", "data\\c.txt"];
    const { stdout } = runProgram(process.execPath, args, { env: { FOLDER: cwd } });
    expect(stdout).toBe("data\\a.csv,data\\b.csv\n.\\data/c.txt\ndata\\c.txt\n");
  });

  test("a write waits for a reader to close the file, and keeps the old contents if it does not", async () => {
    const path = join(temporaryFolder(), "file");
    writeFileSync(path, "first");
    const brief = openSync(path, "r");
    await Promise.all([gfile.writeFile(path, "second"), setTimeout(200).then(() => closeSync(brief))]);
    const lasting = openSync(path, "r");
    await expectRejection(gfile.writeFile(path, "third"), "PERMISSION_DENIED", /has either one open/);
    closeSync(lasting);
    expect([readdirSync(dirname(path)), readFileSync(path, "utf8")]).toEqual([["file"], "second"]);
  });

  test("the command takes drives and backslashes", async () => {
    const cwd = temporaryFolder();
    const model = doubler();
    await tf.savedModel.save(model, join(cwd, "my model"), { signatures: model.call });
    // PowerShell writes a byte order mark.
    await gfile.writeFile(join(cwd, "lr=1", "x.json"), "\ufeff[1, 2]\r\n");
    const args = ["run", ".\\my model\\", join(cwd, "lr=1", "x.json"), "--out", "out\\y.json"];
    const outcome = runProgram(process.execPath, [join(root, "dist/cli/main.js"), ...args], { cwd });
    expect(outcome).toMatchObject({ status: 0, stderr: "" });
    expect(JSON.parse(readFileSync(join(cwd, "out", "y.json"), "utf8"))).toEqual({ y: [2, 4] });
  });
});
