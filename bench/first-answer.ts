// Loads a model, answers once, and prints the start of the answer and the peak memory in megabytes.

import * as tf from "tensorloom";

const model = await tf.loadModel(process.argv[2]);
const [output] = Object.values(await model.run({ input: tf.ones([1, 224, 224, 3]) }));
console.log(
  JSON.stringify([[...(output.dataSync() as Float32Array).subarray(0, 8)], process.resourceUsage().maxRSS / 1024]),
);
