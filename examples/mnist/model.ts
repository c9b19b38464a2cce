import * as tf from "tensorloom";

const { Conv2D, Dense, Dropout, Flatten, MaxPooling2D } = tf.keras.layers;
const { Adam, schedules } = tf.keras.optimizers;

/** With `steps`, the learning rate starts high and falls to zero over that many steps. */
export function buildModel(steps?: number): tf.keras.Sequential {
  const model = new tf.keras.Sequential([
    tf.keras.Input([28, 28, 1]),
    new Conv2D(32, 3, { activation: "relu" }),
    new MaxPooling2D(2),
    new Conv2D(64, 3, { activation: "relu" }),
    new MaxPooling2D(2),
    new Flatten(),
    new Dropout(0.5),
    new Dense(10, { activation: "softmax" }),
  ]);
  const learningRate = steps ? new schedules.CosineDecay(0.004, steps) : undefined;
  model.compile({
    optimizer: new Adam({ learningRate }),
    loss: "sparse_categorical_crossentropy",
    metrics: ["accuracy"],
  });
  return model;
}
