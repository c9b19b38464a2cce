// A run of fit that can be checked by hand, for the backup that a release wrote halfway through it.

import * as tf from "tensorloom";

export const STEPS = 8;

/** One weight, from 0, learns `y = 2x` from points with `x = 1`. */
export async function train(folder: string, stopAfter?: number): Promise<{ weight: number; steps: number }> {
  const layer = new tf.keras.layers.Dense(1, { useBias: false, kernelInitializer: "zeros" });
  const model = new tf.keras.Sequential([tf.keras.Input([1]), layer]);
  model.compile({ optimizer: new tf.keras.optimizers.SGD({ learningRate: 0.1, momentum: 0.5 }), loss: "mse" });
  const controller = new AbortController();
  let steps = 0;
  const onBatchEnd = (): void => {
    if (++steps === stopAfter) controller.abort();
  };
  const callbacks = [new tf.keras.callbacks.BackupAndRestore(folder, { saveFreq: 1 }), { onBatchEnd }];
  const options = { batchSize: 1, epochs: 2, verbose: 0, signal: controller.signal, callbacks } as const;
  await model.fit(tf.ones([STEPS / 2, 1]), tf.fill([STEPS / 2, 1], 2), options);
  return { weight: Number(model.getWeights()[0].item()), steps };
}
