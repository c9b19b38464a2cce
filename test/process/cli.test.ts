// The `tensorloom` command, as a process.

import { readFileSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setImmediate } from "node:timers/promises";
import * as tf from "tensorloom";
import { afterEach, describe, expect, test } from "vitest";
import { root, runProgram, temporaryFolder } from "../support/process.ts";
import { constant, floats, node, placeholder, type, writeTfjsModel } from "../support/tfjs.ts";

// Waiting for a process blocks this thread, and the test runner must hear from it now and then.
afterEach(() => setImmediate());

const tensorloom = (cwd: string, ...args: string[]) =>
  runProgram(process.execPath, [join(root, "dist/cli/main.js"), ...args], { cwd });

function succeed(cwd: string, ...args: string[]): string {
  const { status, stdout, stderr } = tensorloom(cwd, ...args);
  expect({ status, stderr }).toEqual({ status: 0, stderr: "" });
  return stdout;
}

const json = (cwd: string, ...args: string[]) => JSON.parse(succeed(cwd, ...args, "--json"));

function expectFailure(cwd: string, args: string[], status: number, message: RegExp): void {
  const result = tensorloom(cwd, ...args);
  expect(result).toEqual({ status, stdout: "", stderr: expect.stringMatching(/^error: .*\n$/) });
  expect(result.stderr).toMatch(message);
}

/** y = x * [2, 3] */
const scaler = (...more: object[]) =>
  writeTfjsModel(
    [placeholder("x", "FLOAT", [-1, 2]), constant("w", "FLOAT", [2]), node("y", "Mul", ["x", "w"]), ...more],
    [floats("w", [2], [2, 3])],
  );

const echo = (name = "text") =>
  writeTfjsModel([placeholder(name, "STRING", [-1]), node("same", "Identity", [name], { T: type("STRING") })]);

describe("show", () => {
  test("a model's signatures, parameters, ops and unsupported ops", () => {
    const cwd = scaler(node("z", "Frobnicate", ["y"]));
    expect(succeed(cwd, "show", ".", "--parameters")).toMatch(
      /input +x +float32 +\[\?, 2\].*2 values in 1 tensor\n +w +float32 +\[2\].*Mul 1.*Unsupported: 1 op\n +Frobnicate/s,
    );
    expect(json(cwd, "show", "model.json")).toMatchObject({
      format: "tfjs",
      signatures: { serving_default: { inputs: { x: { dtype: "float32", shape: [-1, 2] } } } },
      parameterCount: 2,
      ops: { Mul: 1 },
      unsupported: [{ op: "Frobnicate" }],
    });
  });

  test("a checkpoint, by its folder or its index", async () => {
    const cwd = temporaryFolder();
    await new tf.train.Checkpoint({ kernel: tf.variable([[1, 2, 3]]) }).save(join(cwd, "ckpt"));
    const name = "kernel/.ATTRIBUTES/VARIABLE_VALUE";
    expect(json(cwd, "show", ".").tensors).toContainEqual({ name, dtype: "float32", shape: [1, 3] });
    expect(succeed(cwd, "show", "ckpt-1.index", "--tensor", name)).toBe(`${name}: float32 [1, 3]\n[[1, 2, 3]]\n`);
  });

  test.each(["", "GZIP", "ZLIB"] as const)("the first records of a file with compression %j", async (compression) => {
    const cwd = temporaryFolder();
    const writer = new tf.io.TFRecordWriter(join(cwd, "part-0"), { compression });
    // An Example whose feature "n" is the int64 list [7].
    await writer.write(Buffer.from("0a0c0a0a0a016e12051a030a0107", "hex"));
    for (const record of ["plain text", "third"]) await writer.write(record);
    await writer.close();
    expect(json(cwd, "show", "part-0", "--records", "2")).toEqual({
      kind: "records",
      compression,
      records: [
        { size: 14, features: { n: { dtype: "int64", values: [7] } } },
        { size: 10, bytes: "plain text" },
      ],
      hasMore: true,
    });
    if (!compression) expect(succeed(cwd, "show", "part-0")).toMatch(/3 records.*n +int64 \[1\] +\[7\].*"third"/s);
  });
});

describe("run", () => {
  test("takes JSON in place, and prints the outputs", () => {
    expect(succeed(scaler(), "run", ".", "[[1, 2]]")).toBe("y: float32 [1, 2]\n[[2, 6]]\n");
  });

  test("takes a JSON file from Windows, and writes JSON that keeps what is not finite", () => {
    const cwd = scaler();
    writeFileSync(join(cwd, "IN.JSON"), '\ufeff{\r\n"x:0": [["NaN", "-Infinity"], [1, 1]]\r\n}\r\n');
    succeed(cwd, "run", ".", "IN.JSON", "--out", "out.json");
    expect(readFileSync(join(cwd, "out.json"), "utf8")).toBe('{"y":[["NaN","-Infinity"],[2,3]]}\n');
  });

  test("takes and writes NumPy's files", async () => {
    const cwd = scaler();
    await tf.io.writeNpz(join(cwd, "in.npz"), { x: [[1, 2]] });
    succeed(cwd, "run", ".", "in.npz", "--out", "once.npy");
    succeed(cwd, "run", ".", "x=once.npy", "--fetch", "y", "--fetch", "w", "--out", "twice.npz");
    const { y, w } = await tf.io.readNpz(join(cwd, "twice.npz"));
    expect([y.arraySync(), w.arraySync()]).toEqual([[[4, 18]], [2, 3]]);
  });

  test("takes files as a batch of strings, or as raw elements", () => {
    const [cwd, numeric] = [echo(), scaler()];
    writeFileSync(join(cwd, "image.jpg"), Uint8Array.of(0xff, 0xd8));
    writeFileSync(join(cwd, "empty.json"), "{}");
    expect(json(cwd, "run", ".", "image.jpg", "--bytes", "empty.json")).toEqual({ same: [{ b64: "/9g=" }, "{}"] });
    writeFileSync(join(numeric, "x.f32"), Float32Array.of(1, 2, 3, 4));
    expect(json(numeric, "run", ".", "--bytes", "x=x.f32").y.flat()).toEqual([2, 6, 6, 12]);
  });
});

test("bench makes up inputs, and gives times, a profile and a trace", () => {
  const cwd = scaler();
  expect(succeed(cwd, "bench", ".", "--batch", "4096", "--runs", "3", "--profile", "--trace", "trace.json")).toMatch(
    /input +x: float32 \[4096, 2\]\nruns +3\n.*median +[\d.]+ ms.*ms +share +calls +kernel/s,
  );
  expect(JSON.parse(readFileSync(join(cwd, "trace.json"), "utf8")).traceEvents).not.toEqual([]);
  const { inputs, milliseconds } = json(cwd, "bench", ".", "--shape", "x=5,2", "--runs", "4");
  expect(inputs).toEqual([{ name: "x", dtype: "float32", shape: [5, 2] }]);
  expect(milliseconds.min).toBeLessThanOrEqual(milliseconds.median);
});

test("names and strings from a model cannot control the terminal", () => {
  const cwd = echo("a\u001b[2J\u009b\u202e\nb");
  const escaped = String.raw`a\u001b[2J\u009b\u202e\u000ab`;
  expect(succeed(cwd, "show", ".")).toContain(escaped);
  expect(succeed(cwd, "run", ".", '["\u009b2J"]', "--json")).toBe(`${String.raw`{"same":["\u009b2J"]}`}\n`);
  expectFailure(cwd, ["run", "."], 2, /a\\u001b\[2J\\u009b\\u202e b/);
});

test("--help lists the commands and the exit codes", () => {
  expect(succeed(root, "--help")).toMatch(/show.*run.*bench.*doctor.*Exit codes/s);
});

describe("a failure is one line, and an exit code for its kind", () => {
  test.each([
    [["shwo"], 2, /unknown command 'shwo' \(Did you mean show\?\)/],
    [["bench", ".", "--runs", "0"], 2, /at least 1/],
    [["run", ".", "x=[1, 2]"], 2, /x must be float32 \[\?, 2\], but is float32 \[2\]/],
    [["run", ".", "q=1"], 2, /no input named "q".*takes x: float32/],
    [["run", ".", "x=[[1,"], 2, /The input x: it is not JSON/],
    [["show", "absent"], 3, /no model, checkpoint or record file at absent/],
    [["show", "shard1.bin"], 4, /shard1\.bin/],
  ])("%j", (args, status, message) => {
    expectFailure(scaler(), args, status, message);
  });

  test("an unsupported op", () => {
    expectFailure(scaler(node("z", "Frobnicate", ["y"])), ["run", ".", "[[1, 2]]"], 5, /Frobnicate/);
  });

  test("a truncated shard", () => {
    const cwd = scaler();
    truncateSync(join(cwd, "shard1.bin"), 3);
    expectFailure(cwd, ["run", ".", "[[1, 2]]"], 4, /shard1\.bin, weight "w" at offset 0/);
  });
});
