// Times fit on the first examples of MNIST. Its arguments are the folder and their number; tensorflow/epoch.py is its twin.

import * as tf from "tensorloom";
import { loadSplit } from "../examples/mnist/idx.ts";
import { buildModel } from "../examples/mnist/model.ts";

const [folder, examples] = [process.argv[2], Number(process.argv[3])];
const [images, labels] = loadSplit(folder, "train");
// Alone, the strategy changes nothing. ranks.ts runs this script under mpirun.
const strategy = new tf.distribute.MultiWorkerMirroredStrategy();
const model = strategy.scope(() => buildModel());

async function train(count: number) {
  const [x, y] = [
    tf.gather(images, tf.range(count, { dtype: "int32" })),
    tf.gather(labels, tf.range(count, { dtype: "int32" })),
  ];
  const start = performance.now();
  const { history } = await model.fit(x, y, { batchSize: 128, verbose: false });
  return { seconds: (performance.now() - start) / 1000, accuracy: history.accuracy[0] };
}

// This compiles the steps for a whole batch and for the last one.
await train(4 * 128 + (examples % 128));
const result = await train(examples);
if (strategy.isChief) console.log(JSON.stringify(result));
