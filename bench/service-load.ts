// The process that service.ts measures. Its arguments are the cache folder and a small SavedModel.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import * as tf from "tensorloom";
import { readModelInput } from "./protocol.ts";

const [cache, smallModel] = process.argv.slice(2);
const TIMER_MS = 5;

const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), "utf8"));

function check(actual: tf.Tensor, expected: ArrayLike<number>): void {
  const values = actual.dataSync() as Float32Array;
  if (values.length !== expected.length || !values.every((value, i) => Math.abs(value - expected[i]) < 1e-3))
    throw new Error("An answer differs from TensorFlow's.");
}

async function residentMegabytes(): Promise<number[]> {
  const { x, module } = readJson(smallModel, "../expected.json");
  const model = await tf.loadModel(smallModel);
  const megabytes: number[] = [];
  while (megabytes.length < 5) {
    for (let i = 0; i < 10_000; i++) check((await model.run({ x })).y, module.y.flat());
    megabytes.push(Math.round(process.memoryUsage.rss() / 2 ** 20));
  }
  return megabytes;
}

/** For the first ten calls, which also compile the model, and for ten more. */
async function worstLateness(): Promise<number[]> {
  const folder = join(cache, "models", "resnet50");
  const { bytes, dtype, shape } = readModelInput(cache, "resnet50", 1);
  const inputs = { input: tf.fromBytes(bytes, { dtype, shape }) };
  const model = await tf.loadModel(join(folder, "model"));

  const expected = Uint8Array.from(Buffer.from(readJson(folder, "case.json").outputs.output_0.data, "base64"));

  const tenCalls = async (): Promise<number> => {
    let [worst, isDone] = [0, false];
    const watch = async (): Promise<void> => {
      while (!isDone) {
        const start = performance.now();
        await setTimeout(TIMER_MS);
        worst = Math.max(worst, performance.now() - start - TIMER_MS);
      }
    };
    const watching = watch();
    const results = await Promise.all(Array.from({ length: 10 }, () => model.run(inputs)));
    isDone = true;
    await watching;
    for (const { output_0 } of results) check(output_0, new Float32Array(expected.buffer));
    return worst;
  };
  return [await tenCalls(), await tenCalls()];
}

await tf.ready();
// Memory comes first, so that nothing of the large model is being freed in the meantime.
console.log(JSON.stringify({ megabytes: await residentMegabytes(), lateness: await worstLateness() }));
