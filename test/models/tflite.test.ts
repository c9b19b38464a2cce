// The answers are TFLite's own: see test/fixtures/tflite/generate.py.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { isInexact } from "../../src/core/dtypes.ts";
import { readLiteFile } from "../../src/formats/tflite/file.ts";
import { BUILTIN_OPERATORS } from "../../src/formats/tflite/schema.ts";
import * as tf from "../../src/index.ts";
import { BUILTINS } from "../../src/models/tflite/operators/index.ts";
import { expectClose, expectRejection } from "../support/expect.ts";
import { testEveryBackend } from "../support/modes.ts";
import { root, runProgram } from "../support/process.ts";
import { seededNumbers } from "../support/random.ts";
import { decode } from "../support/recorded.ts";

interface Case {
  readonly model: string;
  readonly runs: readonly { readonly inputs: unknown[]; readonly outputs: unknown[] }[];
  /** How far an integer may be off. */
  readonly steps: number;
}

const fixture = (name: string): string => join(root, "test/fixtures/tflite", name);
const cases: Record<string, Case> = JSON.parse(gunzipSync(readFileSync(fixture("cases.json.gz"))).toString());
const bytesOf = ({ model }: Case) => new Uint8Array(Buffer.from(model, "base64"));
const load = (bytes: Uint8Array<ArrayBuffer>) => tf.loadModel(new File([bytes], "model.tflite"));

async function expectRun(model: tf.LoadedModel, { inputs, outputs }: Case["runs"][number], steps = 0): Promise<void> {
  const results = await model.run({ ...inputs.map(decode) } as object as tf.ModelInputs, {
    outputs: Object.keys(outputs),
  });
  for (const [i, expected] of outputs.map(decode).entries()) {
    if (expected.dtype === "string") expect(await results[i].bytes()).toEqual(await expected.bytes());
    else
      expectClose(
        results[i],
        expected,
        isInexact(expected.dtype) ? { rtol: 1e-5, atol: 1e-5 } : { rtol: 0, atol: steps },
      );
  }
}

for (const [name, recorded] of Object.entries(cases)) {
  testEveryBackend(name, async () => {
    const model = await load(bytesOf(recorded));
    for (const run of recorded.runs) await expectRun(model, run, recorded.steps);
  });
}

test("the table has only builtin operators, and each is tested", () => {
  const files = [...Object.values(cases).map(bytesOf), readFileSync(fixture("random.tflite"))].map(readLiteFile);
  const used = new Set(
    files.flatMap(({ subgraphs }) => subgraphs.flatMap(({ operators }) => operators.map(({ name }) => name))),
  );
  expect([...BUILTINS.keys()].filter((name) => !BUILTIN_OPERATORS.includes(name) || !used.has(name))).toEqual([]);
});

test("random operators draw from their distributions", async () => {
  const {
    0: uniform,
    1: normal,
    2: picks,
  } = await (await tf.loadModel(fixture("random.tflite"))).run({}, { outputs: ["0", "1", "2"] });
  const moments = (x: tf.Tensor) =>
    [x, tf.square(x)].map((power) => Number(tf.reduceMean(tf.cast(power, "float32")).item()));
  expectClose([uniform, normal, picks].flatMap(moments), [1 / 2, 1 / 3, 0, 1, 3 / 4, 3 / 4], { atol: 0.05 });
});

test("resetStates starts a recurrent model again", async () => {
  const recorded = cases["LSTM of float32 weights 1"];
  const model = await load(bytesOf(recorded));
  await expectRun(model, recorded.runs[0]);
  model.resetStates();
  await expectRun(model, recorded.runs[0]);
  await expectRun(model, recorded.runs[1]);
});

test("signatures share their variables, and the first is the default", async () => {
  const model = await tf.loadModel(fixture("signatures.tflite"));
  expect([model.format, Object.keys(model.signatures)]).toEqual(["tflite", ["add", "split"]]);
  expect(model.runSync({ x: [1, 2], times: 4 }).total.arraySync()).toEqual([4, 8]);
  const { half, negated } = await model.run({}, { signature: "split" });
  expect([half.arraySync(), negated.arraySync()]).toEqual([
    [2, 4],
    [-4, -8],
  ]);
});

test("an input goes by its key, its position or its tensor's name, and shows its scale", async () => {
  const model = await tf.loadModel(fixture("classifier.tflite"));
  const { inputs, outputs } = model.signatures.serving_default;
  expect([`${inputs.image}`, `${outputs.logits}`]).toEqual(["uint8 [1, 8, 8, 3]", "int8 [1, 24]"]);
  // It was calibrated on values from -1 to 1.
  expect(inputs.image.quantization?.scale).toBeCloseTo(2 / 255, 3);
  expect(Math.abs(Number(inputs.image.quantization?.zeroPoint) - 128)).toBeLessThan(3);
  const image = tf.cast(tf.tensor(seededNumbers(192, 1, 0, 256), { shape: [1, 8, 8, 3] }), "uint8");
  const { logits } = await model.run({ image });
  for (const name of ["0", "serving_default_image:0"])
    expect((await model.run({ [name]: image })).logits.arraySync()).toEqual(logits.arraySync());
  await expectRejection(model.run({ image: tf.zeros([1, 8, 8, 3]) }), "INVALID_ARGUMENT", /must be uint8/);
});

test("weights are views on the file's bytes", () => {
  const bytes = bytesOf(cases["full int8"]);
  const weights = readLiteFile(bytes).subgraphs[0].tensors.flatMap(({ constant }) => constant ?? []);
  expect(weights.map(({ dtype }) => dtype)).toContain("int8");
  for (const tensor of weights) expect(tensor.rawBytes().buffer).toBe(bytes.buffer);
});

test("show lists a file's own operators and scales, and bench runs it", () => {
  const command = (name: string, ...flags: string[]) =>
    runProgram(process.execPath, ["dist/cli/main.js", name, fixture("classifier.tflite"), ...flags]);
  expect(command("show").stdout).toMatch(
    /TensorFlow Lite model.*image +uint8 .* scale 0\.007\d+, zero point 12\d.*DEPTHWISE_CONV_2D 1.*Unsupported: nothing/s,
  );
  expect(command("bench", "--runs", "1")).toMatchObject({ status: 0, stderr: "" });
});

test("an unknown operator is named at load", async () => {
  const bytes = Buffer.from(bytesOf(cases["Mfcc of float32 1"]));
  bytes.write("Mine", bytes.indexOf("Mfcc"));
  await expectRejection(
    load(new Uint8Array(bytes)),
    "UNIMPLEMENTED",
    /model\.tflite uses operators that are not supported: Mine/,
  );
});

describe("a damaged file", () => {
  test("is DATA_LOSS wherever it is cut", async () => {
    const bytes = new Uint8Array(readFileSync(fixture("classifier.tflite")));
    for (let end = 8; end < bytes.length - 8; end += 97)
      await expectRejection(load(bytes.slice(0, end)), "DATA_LOSS", /model\.tflite is damaged/);
  });

  test("loads, or else is refused with a status, whichever bytes are changed", async () => {
    const sound = Object.values(cases).map(bytesOf);
    const outcomes = new Set<string>();
    for (let seed = 0; seed < Number(process.env.TENSORLOOM_FUZZ_RUNS ?? 800); seed++) {
      const bytes = sound[seed % sound.length].slice();
      const draws = seededNumbers(2 + 2 * (seed % 3), seed, 0, 1);
      for (let i = 0; i < draws.length; i += 2)
        bytes[8 + Math.floor(draws[i] * (bytes.length - 8))] = 256 * draws[i + 1] ** 3;
      outcomes.add(
        await load(bytes).then(
          () => "loaded",
          (error) => error.code ?? `seed ${seed}: ${error}`,
        ),
      );
    }
    outcomes.delete("RESOURCE_EXHAUSTED");
    expect([...outcomes].sort()).toEqual(["DATA_LOSS", "UNIMPLEMENTED", "loaded"]);
  });
});
