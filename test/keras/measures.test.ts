// Losses, metrics and schedules, made from Keras's configs, against Keras's answers.

import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import type { Serializable } from "../../src/keras/serialization.ts";
import recorded from "../fixtures/keras/measures.json" with { type: "json" };
import { expectClose, expectStatus } from "../support/expect.ts";

const { losses, metrics, optimizers } = tf.keras;
const data = recorded.data as Record<string, number[] | number[][]>;

/** The object from Keras's config, after a further round through its own. */
function revive<T>(exported: object, className: string, config: tf.keras.KerasConfig): T {
  const type = (exported as Record<string, typeof Serializable>)[className];
  const written = type.fromConfig(config).getConfig();
  expect(config).toMatchObject(written);
  return type.fromConfig(written) as T;
}

for (const [i, { kind, className, config, inputs, plain, weighted }] of recorded.measures.entries()) {
  test(`${kind}.${className} gives Keras's answer, with and without weights (case ${i})`, () => {
    const measure = (weights?: number[]): tf.Tensor => {
      const [yTrue, yPred] = inputs.map((name) => data[name]);
      if (kind === "losses")
        return revive<tf.keras.losses.Loss>(losses, className, config).apply(yTrue, yPred, weights);
      const metric = revive<tf.keras.metrics.Metric>(metrics, className, config);
      metric.updateState(yTrue, yPred);
      metric.resetState();
      metric.updateState(yTrue.slice(0, 3), yPred.slice(0, 3), weights?.slice(0, 3));
      metric.updateState(yTrue.slice(3), yPred.slice(3), weights?.slice(3));
      return metric.result();
    };
    expectClose(measure(), plain);
    expectClose(measure(recorded.data.weights), weighted);
  });
}

for (const [i, { className, config, rates }] of recorded.schedules.entries()) {
  test(`${className} gives Keras's rates (case ${i})`, () => {
    const schedule = revive<tf.keras.optimizers.schedules.LearningRateSchedule>(
      optimizers.schedules,
      className,
      config,
    );
    expectClose(
      recorded.steps.map((step) => Number(schedule.apply(step).item())),
      rates,
      { atol: 1e-7 },
    );
  });
}

test("the states of a metric on two parts of the data add up to its state on the whole", () => {
  const { bits, chances } = recorded.data;
  for (const make of [() => new metrics.AUC(), () => new metrics.F1Score(), () => new metrics.RootMeanSquaredError()]) {
    const [first, second, whole] = [make(), make(), make()];
    first.updateState(bits.slice(0, 3), chances.slice(0, 3));
    second.updateState(bits.slice(3), chances.slice(3));
    whole.updateState(bits, chances);
    for (const [i, variable] of first.variables.entries()) variable.assignAdd(second.variables[i]);
    expectClose(first.result(), whole.result());
  }
});

test("Mean and Sum weigh their values", () => {
  const [mean, sum] = [new metrics.Mean(), new metrics.Sum()];
  for (const metric of [mean, sum]) {
    metric.updateState(
      [
        [1, 3],
        [5, 7],
      ],
      [1, 0],
    );
    metric.updateState(10, 2);
  }
  expectClose(mean.result(), [6]);
  expectClose(sum.result(), [24]);
});

test("mistakes get errors that name them", () => {
  const mse = new losses.MeanSquaredError();
  expectStatus(() => mse.apply([[1], [2]], [[1], [2]], [1, 2, 3]), "INVALID_ARGUMENT", /weights are \[3\]/);
  expectStatus(
    () =>
      mse.apply(
        [[1], [2]],
        [
          [1, 2],
          [3, 4],
        ],
      ),
    "INVALID_ARGUMENT",
    /\[2, 1\].*\[2, 2\]/,
  );
  expectStatus(() => new losses.Huber({ reduction: "avg" as "sum" }), "INVALID_ARGUMENT", /reduction/);
  expectStatus(() => new metrics.Precision({ threshold: 0.2 } as object), "INVALID_ARGUMENT", /no option "threshold"/);
  expectStatus(() => new optimizers.Adam({ clipnorm: 1, clipvalue: 1 }), "INVALID_ARGUMENT", /Only one/);
  expectStatus(() => new optimizers.SGD({ lr: 1 } as object), "INVALID_ARGUMENT", /no option "lr"/);
});
