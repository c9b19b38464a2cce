// What the contenders share. Each is a process of its own, which reads one order in JSON from each line of its input,
// and answers with one line. tensorflow/contender.py follows the same protocol.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";

/** The name of a piece of work, such as `model:resnet50:1`, `matmul:256x256x256:nt`, `train:convnet` or `op:3`. */
export type Work = string;

export interface Measurement {
  readonly work: Work;
  /** Some of the results. Contenders must agree on them before their times count. */
  readonly answer: readonly number[];
  readonly milliseconds: readonly number[];
  readonly peakMegabytes?: number;
  /** Why the contender cannot do this work. It then has no answer and no times. */
  readonly refusal?: string;
}

export interface Trial {
  answer(): Promise<ArrayLike<number>> | ArrayLike<number>;
  run(): unknown;
  /** How many times `run` does the work. */
  readonly repeats?: number;
  release?(): unknown;
}

export interface Order {
  readonly work: Work;
  readonly seconds: number;
  /** The pieces of work that will be asked for again. The contender may free all others. */
  readonly keep: readonly Work[];
}

export const ANSWER_LENGTH = 64;
const MIN_SAMPLES = 2;

/** Values in -0.5..0.5 that every contender can make for itself. */
export function pattern(count: number, salt = 0): Float32Array {
  const values = new Float32Array(count);
  for (let i = 0; i < count; i++) values[i] = (((i % 10007) * (i % 10007) + 31 * i + 97 * salt) % 1009) / 1009 - 0.5;
  return values;
}

/** `layout` has `n` or `t` for each factor, and then `64` for float64. */
export function parseMatmul(sizes: string, layout: string) {
  const [m, k, n] = sizes.split("x").map(Number);
  const [transposeA, transposeB] = [layout[0] === "t", layout[1] === "t"];
  return {
    m,
    k,
    n,
    transposeA,
    transposeB,
    dtype: layout.endsWith("64") ? ("float64" as const) : ("float32" as const),
    aShape: transposeA ? [k, m] : [m, k],
    bShape: transposeB ? [n, k] : [k, n],
  };
}

/** The input that export_models.py saved beside a model, repeated to fill a batch. */
export function readModelInput(cache: string, name: string, batch: number) {
  const { dtype, shape, data } = JSON.parse(readFileSync(join(cache, "models", name, "case.json"), "utf8")).inputs
    .input;
  return {
    dtype: dtype as "float32" | "int32",
    shape: [batch, ...shape.slice(1)] as number[],
    bytes: Buffer.concat(new Array(batch).fill(Buffer.from(data, "base64"))),
  };
}

/** A model in TF.js's format, as its `io.fromMemory` takes it. */
export function readTfjsModel(cache: string, name: string): object {
  const json = JSON.parse(readFileSync(join(cache, name, "model.json"), "utf8"));
  const [{ paths, weights }] = json.weightsManifest;
  const shards = paths.map((path: string) => readFileSync(join(cache, name, path)));
  return { ...json, weightSpecs: weights, weightData: Uint8Array.from(Buffer.concat(shards)).buffer };
}

export async function sample(
  { run, repeats = 1 }: Partial<Trial> & Pick<Trial, "run">,
  seconds: number,
): Promise<number[]> {
  // The first run finds the caches full of another contender's data, and its threads asleep.
  await run();
  const times: number[] = [];
  for (const end = performance.now() + 1000 * seconds; times.length < MIN_SAMPLES || performance.now() < end; ) {
    const start = performance.now();
    await run();
    times.push((performance.now() - start) / repeats);
  }
  return times;
}

/** Carries out orders until the input ends. The process's argument is the cache folder. */
export async function contend(prepare: (work: string[], cache: string) => Promise<Trial>): Promise<void> {
  const prepared = new Map<Work, { trial: Trial; answer: number[] }>();
  const start = async (work: Work) => {
    const trial = await prepare(work.split(":"), process.argv[2]);
    const values = await trial.answer();
    const at = (i: number): number => values[Math.floor((i * values.length) / ANSWER_LENGTH)];
    return { trial, answer: Array.from({ length: ANSWER_LENGTH }, (_, i) => at(i)) };
  };
  for await (const line of createInterface({ input: process.stdin })) {
    const { work, seconds, keep } = JSON.parse(line) as Order;
    for (const [known, { trial }] of prepared)
      if (!keep.includes(known) && prepared.delete(known)) await trial.release?.();
    try {
      const { trial, answer } = prepared.get(work) ?? (await start(work));
      prepared.set(work, { trial, answer });
      console.log(JSON.stringify({ work, answer, milliseconds: await sample(trial, seconds) }));
    } catch (error) {
      console.log(JSON.stringify({ work, answer: [], milliseconds: [], refusal: String(error) }));
    }
  }
}
