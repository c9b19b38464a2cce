// The training steps, as a user would write them. tensorflow/training.py has their twins.

import * as tf from "tensorloom";
import { buildModel } from "../examples/mnist/model.ts";
import { pattern, type Trial } from "./protocol.ts";

const filled = (shape: readonly number[], salt: number, scale: number): tf.Tensor<"float32"> =>
  tf.multiply(
    tf.tensor(
      pattern(
        shape.reduce((a, b) => a * b),
        salt,
      ),
      { shape },
    ),
    scale,
  );

const classes = (shape: number[], salt: number, count: number): tf.Tensor<"int32"> =>
  tf.cast(tf.multiply(tf.add(filled(shape, salt, 1), 0.5), count), "int32");

function trainingTrial(
  weights: tf.Variable[],
  x: tf.Tensor,
  y: tf.Tensor,
  loss: (x: tf.Tensor, y: tf.Tensor, training: boolean) => tf.Tensor,
): Trial {
  const optimizer = new tf.keras.optimizers.Adam();
  const gradientsOf = (inputs: tf.Tensor, targets: tf.Tensor, training: boolean) => {
    const tape = new tf.GradientTape();
    const value = tape.record(() => loss(inputs, targets, training));
    return { value, gradients: tape.gradient(value, weights) };
  };
  const step = tf.function((inputs: tf.Tensor, targets: tf.Tensor) => {
    const { value, gradients } = gradientsOf(inputs, targets, true);
    optimizer.applyGradients(gradients.map((gradient, i) => [gradient, weights[i]]));
    return value;
  });
  return {
    // The norm of each weight's gradient, without dropout.
    answer: () =>
      tf
        .function(gradientsOf)(x, y, false)
        .gradients.map((gradient) => Number(tf.norm(tf.convertToTensor(gradient as tf.Tensor)).item())),
    run: () => step(x, y).item(),
  };
}

function classifierTrial(model: tf.keras.Sequential, x: tf.Tensor): Trial {
  model.setWeights(model.weights.map(({ shape }, i) => filled(shape, i, 0.2)));
  const loss = new tf.keras.losses.SparseCategoricalCrossentropy();
  return trainingTrial(model.weights, x, classes([x.shape[0]], 51, 10), (inputs, y, training) =>
    loss.apply(y, model.apply(inputs, { training })),
  );
}

export const convnet = (): Trial => classifierTrial(buildModel(), filled([128, 28, 28, 1], 50, 1));

export function lstm(): Trial {
  const { Dense, Embedding, LSTM } = tf.keras.layers;
  const model = new tf.keras.Sequential([
    tf.keras.Input([80], { dtype: "int32" }),
    new Embedding(10_000, 128),
    new LSTM(128),
    new Dense(10, { activation: "softmax" }),
  ]);
  return classifierTrial(model, classes([32, 80], 50, 10_000));
}

export function transformer(): Trial {
  const [batch, length, width, heads, vocabulary, layers] = [16, 64, 128, 4, 1000, 2];
  const weights: tf.Variable[] = [];
  const weight = (...shape: number[]): tf.Variable =>
    weights[weights.push(tf.variable(filled(shape, weights.length, 0.2))) - 1];
  const dense = (inputs: number, outputs: number) => {
    const [kernel, bias] = [weight(inputs, outputs), weight(outputs)];
    return (x: tf.Tensor): tf.Tensor => tf.add(tf.matmul(x, kernel), bias);
  };
  const normalization = () => {
    const [scale, offset] = [weight(width), weight(width)];
    return (x: tf.Tensor): tf.Tensor => {
      const centered = tf.subtract(x, tf.reduceMean(x, { axis: -1, keepDims: true }));
      const variance = tf.reduceMean(tf.square(centered), { axis: -1, keepDims: true });
      return tf.add(tf.multiply(tf.multiply(centered, tf.rsqrt(tf.add(variance, 1e-3))), tf.add(scale, 1)), offset);
    };
  };
  const block = () => {
    const [query, key, value, output] = [0, 1, 2, 3].map(() => dense(width, width));
    const [up, down, first, second] = [
      dense(width, 4 * width),
      dense(4 * width, width),
      normalization(),
      normalization(),
    ];
    const swap = (x: tf.Tensor): tf.Tensor => tf.transpose(x, { perm: [0, 2, 1, 3] });
    const byHead = (x: tf.Tensor): tf.Tensor => swap(tf.reshape(x, [batch, length, heads, width / heads]));
    return (x: tf.Tensor): tf.Tensor => {
      const scores = tf.multiply(
        tf.matmul(byHead(query(x)), byHead(key(x)), { transposeB: true }),
        (width / heads) ** -0.5,
      );
      const attended = tf.reshape(swap(tf.matmul(tf.nn.softmax(scores), byHead(value(x)))), [batch, length, width]);
      const mixed = first(tf.add(x, output(attended)));
      return second(tf.add(mixed, down(tf.nn.gelu(up(mixed)))));
    };
  };
  const embedding = weight(vocabulary, width);
  const stages = [...Array.from({ length: layers }, block), dense(width, vocabulary)];
  return trainingTrial(
    weights,
    classes([batch, length], 50, vocabulary),
    classes([batch, length], 51, vocabulary),
    (ids, targets) => {
      const logits = stages.reduce((x, stage) => stage(x), tf.gather(embedding, ids));
      return tf.reduceMean(tf.nn.sparseSoftmaxCrossEntropyWithLogits(targets, logits));
    },
  );
}
