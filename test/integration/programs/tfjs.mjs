import * as tf from "tensorloom/tfjs-node";

const model = tf.sequential({ layers: [tf.layers.dense({ inputShape: [64], units: 64, kernelInitializer: "ones" })] });
const [least] = await model
  .predict(tf.ones([8, 64]))
  .min()
  .data();
console.log(`${tf.getBackend()} ${least}`);
