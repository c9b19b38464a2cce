// A program against the API of commit 784b09d, with a subclass of each kind. It must keep compiling, unchanged.
// Run at that commit with a folder as its argument, it wrote the files in test/fixtures/released.

import * as tf from "tensorloom";

const { layers, losses, metrics, optimizers } = tf.keras;

class Scale extends layers.Layer {
  #gain!: tf.Variable;

  protected override build(shape: tf.Shape): void {
    this.#gain = this.addWeight({ name: "gain", shape: shape.slice(-1), initializer: "ones" });
  }

  protected call(input: tf.Tensor): tf.Tensor {
    return tf.multiply(input, this.#gain);
  }
}

class Regressor extends tf.keras.Model {
  readonly layers = [new Scale(), new layers.Dense(1, { useBias: false })];
  readonly output = new layers.Flatten();

  protected call(input: tf.Tensor, options: tf.keras.layers.CallOptions): tf.Tensor {
    return this.output.apply(this.layers.reduce((x, layer) => layer.apply(x, options), input));
  }
}

class AbsoluteError extends losses.Loss {
  protected call(yTrue: tf.Tensor, yPred: tf.Tensor): tf.Tensor {
    return tf.abs(tf.subtract(yTrue, yPred));
  }
}

class Batches extends metrics.Metric {
  readonly #count = tf.variable(0);

  updateState(): void {
    this.#count.assignAdd(1);
  }

  result(): tf.Tensor {
    return this.#count.read();
  }

  resetState(): void {
    this.#count.assign(0);
  }
}

class Averaging extends optimizers.Optimizer {
  protected update(variable: tf.Variable, gradient: tf.Tensor, step: tf.keras.optimizers.OptimizerStep): void {
    const total = this.slot(variable, "total").assignAdd(gradient);
    variable.assignSub(tf.multiply(step.learningRate, tf.divide(total, step.count)));
  }
}

export const [points, targets] = [
  [[1], [2]],
  [[3], [6]],
];
export const images = (): tf.Tensor => tf.reshape(tf.linspace(0, 1, 50), [2, 5, 5, 1]);

export function buildModels(): { regressor: tf.keras.Model; convnet: tf.keras.Sequential } {
  const regressor = new Regressor();
  regressor.compile({ optimizer: new Averaging(0.1), loss: new AbsoluteError(), metrics: [new Batches()] });
  regressor.apply(points);
  regressor.setWeights([[1], [[1]]]);

  const convolution = new layers.Conv2D(2, 2, { activation: "relu", kernelInitializer: "he_normal" });
  const pooling = new layers.MaxPooling2D(2);
  const sizes: (readonly [number, number])[] = [convolution.kernelSize, convolution.strides, pooling.poolSize];
  const convnet = new tf.keras.Sequential([tf.keras.Input([5, 5, 1]), convolution, pooling, new layers.Flatten()]);
  convnet.add(new layers.Dropout(0.25, { seed: 1 }));
  convnet.add(new layers.Dense(sizes.length, { activation: "softmax" }));
  convnet.compile({ optimizer: "adam", loss: "sparse_categorical_crossentropy", metrics: ["accuracy"] });
  return { regressor, convnet };
}

export async function store(folder: string): Promise<void> {
  const models = buildModels();
  await models.regressor.fit(points, targets, { verbose: false });
  await models.convnet.fit(images(), [0, 2], { epochs: 3, verbose: false });
  await new tf.train.Checkpoint(models).write(`${folder}/checkpoint`);
  await tf.savedModel.save(models.convnet, `${folder}/saved_model`);
}

if (process.argv[1]?.endsWith("program.ts")) await store(process.argv[2]);
