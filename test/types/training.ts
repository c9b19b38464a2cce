// Subclasses written against the first release must keep compiling.

import * as tf from "../../src/index.ts";

export class Logged extends tf.keras.Sequential {
  override fit(x: tf.Tensor | tf.Values, y: tf.Tensor | tf.Values, options?: tf.keras.FitOptions) {
    return super.fit(x, y, options);
  }

  override evaluate(x: tf.Tensor | tf.Values, y: tf.Tensor | tf.Values, options?: tf.keras.EvaluateOptions) {
    return super.evaluate(x, y, options);
  }

  override predict(x: tf.Tensor | tf.Values, options?: tf.keras.PredictOptions): Promise<tf.Tensor> {
    return super.predict(x, options);
  }

  override compile(options: tf.keras.CompileOptions): void {
    super.compile(options);
  }
}

export class Sign extends tf.keras.optimizers.Optimizer {
  readonly name = "sign";
  readonly weightDecay = 0.1;

  protected update(variable: tf.Variable, gradient: tf.Tensor, step: tf.keras.optimizers.OptimizerStep): void {
    variable.assignSub(tf.multiply(tf.sign(gradient), step.learningRate));
  }
}

export class Zero extends tf.keras.metrics.Metric {
  updateState(_yTrue: tf.Tensor, _yPred: tf.Tensor): void {}
  result = () => tf.scalar(0);
  resetState(): void {}
}

export async function train(model: tf.keras.Model, batches: AsyncIterable<[tf.Tensor, tf.Tensor]>): Promise<void> {
  await model.fit(batches, { callbacks: [{ onEpochEnd: (epoch, logs) => logs.loss.toFixed(epoch) }] });
  // @ts-expect-error: the option is `epochs`
  await model.fit([[1]], [1], { epoch: 2 });
  // @ts-expect-error: there is no such optimizer
  model.compile({ optimizer: "adamm" });
}
