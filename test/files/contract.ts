// What every filesystem must do. Codes of errors are those that Python's tf.io.gfile gives on a local disk.

import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectRejection } from "../support/expect.ts";

const { gfile } = tf.io;

/** Bytes whose period is prime, so that a block in the wrong place shows. */
export function pattern(length: number, seed = 0): Uint8Array {
  const period = Uint8Array.from({ length: 251 }, (_, i) => (i + seed) % 251);
  return new Uint8Array(Buffer.alloc(length, period));
}

export async function gather<T>(items: AsyncIterable<T>): Promise<T[]> {
  const all: T[] = [];
  for await (const item of items) all.push(item);
  return all;
}

/** A model that applies `op` to its input and a weight. */
export function saveModel(folder: string, op: typeof tf.add, weight: number): Promise<void> {
  const w = new tf.Variable(weight);
  const call = tf.function((x) => op(x, w), { inputSignature: [new tf.TensorSpec([], "float32", "x")] });
  return tf.savedModel.save({ w, call }, folder);
}

export const answerToTen = async (folder: string): Promise<unknown> =>
  (await (await tf.loadModel(folder)).run({ x: 10 })).output_0.item();

/** Runs the suite in new folders below the one that `base` gives. */
export function describeFileSystem(name: string, base: () => string): void {
  const check = (title: string, body: (at: (name?: string) => string) => Promise<void>): void =>
    test(title, async () => {
      const root = await gfile.mkdtemp({ dir: base() });
      await body((name) => (name ? gfile.join(root, name) : root));
      await gfile.rmtree(root);
      expect(await gfile.exists(root)).toBe(false);
    });

  describe(name, () => {
    check("writes, describes and reads files, whole and in parts", async (at) => {
      // Windows allows no question mark in a name.
      const odd = process.platform === "win32" ? "a b+é#%&.bin" : "a b+é#%?&.bin";
      const [path, bytes] = [at(`new/${odd}`), pattern(1000)];
      await gfile.writeFile(path, [bytes.subarray(0, 1), bytes.subarray(1)]);
      await gfile.writeFile(at("empty"), "");

      expect(await gfile.readFile(path)).toEqual(bytes);
      expect(await gfile.readFile(path, { offset: 300, length: 5 })).toEqual(bytes.slice(300, 305));
      expect(await gfile.readFile(path, { offset: 998, length: 5 })).toEqual(bytes.slice(998));
      expect(await gfile.readFile(path, { offset: 2 ** 33 })).toHaveLength(0);
      expect(await gfile.readText(at("empty"))).toBe("");
      const { mtimeNsec, ...rest } = await gfile.stat(path);
      expect(rest).toEqual({ length: 1000, isDirectory: false });
      expect(Math.abs(Number(mtimeNsec) / 1e6 - Date.now())).toBeLessThan(600_000);
      expect(await gfile.listdir(at("new"))).toEqual([odd]);
      expect([await gfile.isdir(at("new")), await gfile.isdir(path), await gfile.exists(at("ne"))]).toEqual([
        true,
        false,
        false,
      ]);

      await gfile.writeFile(path, pattern(1000, 1));
      expect(await gfile.readFile(path)).toEqual(pattern(1000, 1));
    });

    check("refuses what is missing or of the wrong kind", async (at) => {
      await gfile.writeFile(at("folder/file"), "x");
      for (const call of [gfile.stat, gfile.readFile, gfile.listdir, gfile.remove, gfile.rmtree]) {
        await expectRejection(call(at("missing")), "NOT_FOUND", /missing/);
      }
      await expectRejection(gfile.listdir(at("folder/file")), "NOT_FOUND");
      await expectRejection(gfile.mkdir(at("missing/below")), "NOT_FOUND");
      await expectRejection(gfile.readFile(at("folder")), "FAILED_PRECONDITION");
      await expectRejection(gfile.writeFile(at("folder"), "x"), "FAILED_PRECONDITION");
      await expectRejection(gfile.remove(at("folder")), "FAILED_PRECONDITION");
      await expectRejection(gfile.makedirs(at("folder/file/below")), "FAILED_PRECONDITION");
      await expectRejection(gfile.readFile(at("folder/file"), { signal: AbortSignal.abort() }), "CANCELLED");
    });

    check("keeps the old file when a write fails", async (at) => {
      await gfile.writeFile(at("file"), "old");
      function* failing() {
        yield "new";
        throw new Error("no more");
      }
      await expect(gfile.writeFile(at("file"), failing())).rejects.toThrow("no more");
      expect([await gfile.readText(at("file")), await gfile.listdir(at())]).toEqual(["old", ["file"]]);
    });

    check("appends in the order of the calls", async (at) => {
      await Promise.all(["one\n", "tw", "o\r\n"].map((text) => gfile.appendFile(at("logs/log"), text)));
      const file = new gfile.GFile(at("logs/log"), "a");
      await file.write("three");
      expect(await file.tell()).toBe(14);
      await file.close();
      expect(await new gfile.GFile(at("logs/log")).readlines()).toEqual(["one\n", "two\n", "three"]);
    });

    check("lists, walks and matches", async (at) => {
      for (const name of ["a/x.txt", "a/.h", "a/[z]", "a/b/y.txt", "ab"]) await gfile.writeFile(at(name), name);
      await gfile.makedirs(at("a/b/c"));

      expect(await gfile.listdir(at("a"))).toEqual([".h", "[z]", "b", "x.txt"]);
      const steps = [
        [at("a"), ["b"], [".h", "[z]", "x.txt"]],
        [at("a/b"), ["c"], ["y.txt"]],
        [at("a/b/c"), [], []],
      ];
      expect(await gather(gfile.walk(at("a")))).toEqual(steps);
      expect(await gather(gfile.walk(at("a"), { topdown: false }))).toEqual(steps.reverse());
      expect(await gather(gfile.walk(at("missing")))).toEqual([]);
      const matches = {
        "a/*": ["a/.h", "a/[z]", "a/b", "a/x.txt"],
        "a/**/*.txt": ["a/b/y.txt"],
        "*/b/?.txt": ["a/b/y.txt"],
        "a/[!x.]*": ["a/[z]", "a/b"],
        "a/[[]z]": ["a/[z]"],
        "missing/*": [],
        ab: ["ab"],
      };
      for (const [glob, names] of Object.entries(matches)) {
        expect(await gfile.glob(`${at()}/${glob}`), glob).toEqual(names.map(at).sort());
      }
    });

    check("copies and renames, also to another scheme", async (at) => {
      await gfile.writeFile(at("a/o n+e"), "1");
      await gfile.copy(at("a/o n+e"), at("a/b/two"));
      await gfile.writeFile(at("other"), "other");
      await expectRejection(gfile.copy(at("other"), at("a/b/two")), "ALREADY_EXISTS");
      await expectRejection(gfile.rename(at("other"), at("a/b/two")), "ALREADY_EXISTS");
      await expectRejection(gfile.copy(at("a"), at("c")), "INVALID_ARGUMENT");
      await expectRejection(gfile.rename(at("a"), at("a/b/c")), "INVALID_ARGUMENT");
      await expectRejection(gfile.rename(at("other"), at("a"), { overwrite: true }), "FAILED_PRECONDITION");
      await expectRejection(gfile.rename(at("a/b"), at("a"), { overwrite: true }), "FAILED_PRECONDITION");
      await gfile.copy(at("other"), at("other"), { overwrite: true });
      await gfile.rename(at("other"), `${at()}//other`, { overwrite: true });
      await gfile.rename(at("other"), at("a/o n+e"), { overwrite: true });

      const away = `ram://away-${crypto.randomUUID()}`;
      await gfile.rename(at("a"), at("c"));
      await gfile.rename(at("c"), away);
      expect(await gfile.listdir(at())).toEqual([]);
      await gfile.rename(away, at("d"));
      expect([await gfile.readText(at("d/o n+e")), await gfile.readText(at("d/b/two"))]).toEqual(["other", "1"]);
    });

    check("holds a manager's checkpoints", async (at) => {
      const v = new tf.Variable([0, 0]);
      const manager = new tf.train.CheckpointManager(new tf.train.Checkpoint({ v }), at(), { maxToKeep: 1 });
      for (const value of [1, 2]) {
        v.assign([value, -value]);
        await manager.save();
      }
      v.assign([0, 0]);
      expect(await manager.restoreOrInitialize()).toBe(at("ckpt-2"));
      expect(v.arraySync()).toEqual([2, -2]);
      expect(await gfile.listdir(at())).toEqual(["checkpoint", "ckpt-2.data-00000-of-00001", "ckpt-2.index"]);
    });

    check("holds a SavedModel, and one of another graph in its place", async (at) => {
      await saveModel(at(), tf.add, 1);
      expect(await answerToTen(at())).toBe(11);
      await saveModel(at(), tf.multiply, 2);
      expect(await answerToTen(at())).toBe(20);
      expect(await gfile.listdir(at())).toEqual(["saved_model.pb", "variables"]);
    });

    check("holds records, and feeds a dataset", async (at) => {
      const writer = new tf.io.TFRecordWriter(at("records"), { compression: "GZIP" });
      for (const text of ["a", "bc"]) await writer.write(text);
      await writer.close();
      const records = await gather(tf.data.tfRecordDataset(at("records"), { compression: "GZIP" }));
      expect(records.map((record) => record.item())).toEqual(["a", "bc"]);
    });

    check("feeds a dataset of lines from the files that fit a pattern", async (at) => {
      await gfile.writeFile(at("part-0.txt"), "a\nb\n");
      await gfile.writeFile(at("part-1.txt"), "c");
      const lines = await gather(tf.data.textLineDataset(await gfile.glob(`${at()}/part-*`)));
      expect(lines.map((line) => line.item())).toEqual(["a", "b", "c"]);
    });

    check("holds a Keras file", async (at) => {
      const model = new tf.keras.Sequential([tf.keras.Input([2]), new tf.keras.layers.Dense(1)]);
      model.weights[0].assign([[2], [3]]);
      await model.save(at("model.keras"));
      const loaded = await tf.keras.loadModel(at("model.keras"));
      expect((await loaded.predict([[1, 10]])).arraySync()).toEqual([[32]]);
    });

    check("holds an event log that grows", async (at) => {
      const writer = tf.summary.createFileWriter(at());
      for (const step of [0, 1]) {
        writer.asDefault(() => tf.summary.scalar("loss", 0.5, { step }));
        await writer.flush();
      }
      await writer.close();
      // The first event gives the format's version.
      expect(await gather(tf.data.tfRecordDataset(await gfile.glob(`${at()}/*tfevents*`)))).toHaveLength(3);
    });
  });
}
