import * as tf from "tensorloom";

const { Conv2D, Dense, Dropout, Flatten, MaxPooling2D } = tf.keras.layers;

export function buildModel(): tf.keras.Sequential {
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
  model.compile({ optimizer: "adam", loss: "sparse_categorical_crossentropy", metrics: ["accuracy"] });
  return model;
}
