// What the contenders share. Each runs in a process of its own, is told which work to time, and prints one line of
// JSON for each piece of work. tensorflow/contender.py follows the same protocol.

import { readFileSync } from "node:fs";
import { join } from "node:path";

/** The name of a piece of work, such as `model:resnet50:1`, `matmul:256x256x256:nt`, `train:convnet` or `add`. */
export type Work = string;

export interface Measurement {
  readonly work: Work;
  /** Some of the results. Contenders must agree on them before their times count. */
  readonly answer: readonly number[];
  readonly milliseconds: readonly number[];
  readonly peakMegabytes?: number;
}

export interface Trial {
  answer(): Promise<ArrayLike<number>> | ArrayLike<number>;
  run(): unknown;
  /** How many times `run` does the work. */
  readonly repeats?: number;
}

export interface Order {
  readonly works: readonly Work[];
  readonly seconds: number;
  readonly cache: string;
}

export const ANSWER_LENGTH = 64;
const MIN_SAMPLES = 5;

/** Values in -0.5..0.5 that every contender can make for itself. */
export function pattern(count: number, salt = 0): Float32Array {
  const values = new Float32Array(count);
  for (let i = 0; i < count; i++) values[i] = (((i % 10007) * (i % 10007) + 31 * i + 97 * salt) % 1009) / 1009 - 0.5;
  return values;
}

export function parseMatmul(sizes: string, layout: string) {
  const [m, k, n] = sizes.split("x").map(Number);
  const [transposeA, transposeB] = [layout[0] === "t", layout[1] === "t"];
  return {
    m,
    k,
    n,
    transposeA,
    transposeB,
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

/** Carries out the order in this process's argument. */
export async function contend(prepare: (work: string[], cache: string) => Promise<Trial>): Promise<void> {
  const { works, seconds, cache } = JSON.parse(process.argv[2]) as Order;
  for (const work of works) {
    const { answer, run, repeats = 1 } = await prepare(work.split(":"), cache);
    const values = await answer();
    const sample = async (duration: number): Promise<number[]> => {
      const times: number[] = [];
      for (const end = performance.now() + 1000 * duration; times.length < MIN_SAMPLES || performance.now() < end; ) {
        const start = performance.now();
        await run();
        times.push((performance.now() - start) / repeats);
      }
      return times;
    };
    await sample(seconds / 2);
    const spread = Array.from(
      { length: ANSWER_LENGTH },
      (_, i) => values[Math.floor((i * values.length) / ANSWER_LENGTH)],
    );
    console.log(JSON.stringify({ work, answer: spread, milliseconds: await sample(seconds) }));
  }
}
