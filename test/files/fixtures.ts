import { copyFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import * as tf from "../../src/index.ts";
import { root, temporaryFolder } from "../support/process.ts";

export const fixture = (name: string): string => join(root, "test/fixtures/files", name);

/** A copy that a test may damage, of the fixture or of all the files with its prefix. */
export function copyOf(name: string): string {
  const folder = temporaryFolder();
  for (const file of readdirSync(fixture("")))
    if (file.startsWith(name)) copyFileSync(fixture(file), join(folder, file));
  return join(folder, name);
}

export async function readAll(path: string): Promise<Record<string, unknown>> {
  const reader = await tf.train.loadCheckpoint(path);
  const values: Record<string, unknown> = {};
  for (const key of reader.keys()) values[key] = (await reader.getTensor(key)).arraySync();
  return values;
}

/** One step of what the fixtures were trained with. */
export function trainStep(
  model: { apply(x: tf.Tensor): tf.Tensor },
  optimizer: tf.keras.optimizers.Optimizer,
  variables: () => tf.Variable[],
): void {
  const x = tf.tensor([1, -2, 0.5, 3], { shape: [2, 2] });
  const tape = new tf.GradientTape();
  const loss = tape.record(() => tf.reduceSum(tf.square(model.apply(x) as tf.Tensor<"float32">)));
  const sources = variables();
  optimizer.applyGradients(tape.gradient(loss, sources).map((gradient, i) => [gradient, sources[i]]));
}

/** The model of the fixture "keras3", not yet built. */
export function smallSequential(): tf.keras.Sequential {
  const { Dense, Flatten } = tf.keras.layers;
  return new tf.keras.Sequential([new Dense(3, { activation: "tanh" }), new Flatten(), new Dense(1)]);
}
