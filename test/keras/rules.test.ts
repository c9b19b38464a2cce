// Rules of Keras that are easy to miss, against its own answers.

import { join } from "node:path";
import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import type { Serializable } from "../../src/keras/serialization.ts";
import { camelKeys } from "../../src/keras/serialization.ts";
import recorded from "../fixtures/keras/rules.json" with { type: "json" };
import { expectClose } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";

const { activations, constraints, layers, Input, Sequential } = tf.keras;
const data = Object.fromEntries(Object.entries(recorded.data).map(([name, values]) => [name, tf.tensor(values)]));
const make = (exported: object, name: string, ...args: unknown[]) => Reflect.construct(Object(exported)[name], args);
const reloaded = <T extends Serializable>(object: T): T => Object(object.constructor).fromConfig(object.getConfig());

for (const { className, args, key, weights, output, areConstant } of recorded.noneLayers) {
  test(`${className} takes null for ${key} as Keras takes None`, () => {
    const made: tf.keras.layers.Layer = make(layers, className, ...args, camelKeys({ [key]: null }));
    for (const layer of [made, reloaded(made)]) {
      layer.apply(data.steps);
      if (areConstant)
        expect(layer.weights.map((w) => new Set(w.dataSync() as Float32Array).size === 1)).toEqual(areConstant);
      else {
        layer.setWeights(weights as number[][]);
        expectClose(layer.apply(data.steps), output as number[]);
      }
    }
  });
}

test("a constraint with a null axis takes one norm over all axes", () => {
  for (const [name, expected] of Object.entries(recorded.noneConstraints))
    expectClose(reloaded(make(constraints, name, { axis: null })).apply(data.scores), expected);
});

const activate: Record<string, (x: tf.Tensor) => tf.Tensor> = {
  none: (x) => x,
  sigmoid: activations.sigmoid,
  softmax: activations.softmax,
  softmaxOfColumns: (x) => activations.softmax(x, { axis: 0 }),
  plainSigmoid: (x) => tf.sigmoid(x),
  plainSoftmax: (x) => tf.nn.softmax(x),
};

for (const { kind, className, options, inputs, activation, eager, traced } of recorded.measures) {
  test(`${kind}.${className} with ${JSON.stringify(options)} after the activation ${activation}`, () => {
    const measure = (wrap: (f: (x: tf.Tensor) => tf.Tensor) => (x: tf.Tensor) => tf.Tensor): tf.Tensor => {
      const thing = reloaded(make(Object(tf.keras)[kind], className, camelKeys(options)));
      return wrap((x) => {
        // Keras's answers are for a result of the trace, as a model's output is.
        const pair = [data[inputs[0]], activate[activation](tf.identity(x))];
        if (kind === "losses") return thing.apply(...pair);
        thing.updateState(...pair);
        return thing.result();
      })(data[inputs[1]]);
    };
    expectClose(
      measure((f) => f),
      eager,
      { rtol: 1e-4 },
    );
    expectClose(measure(tf.function), traced, { rtol: 1e-4 });
  });
}

function partlyFrozen(): tf.keras.Sequential {
  const dense = () => new layers.Dense(2, { kernelRegularizer: new tf.keras.regularizers.L2({ l2: 0.1 }) });
  const base = new Sequential([
    Input([4]),
    dense(),
    new layers.BatchNormalization(),
    dense(),
    new layers.BatchNormalization(),
  ]);
  const model = new Sequential([Input([4]), base, new layers.Dense(4)]);
  model.setWeights(recorded.thawed.before);
  base.trainable = false;
  for (const layer of base.layers.slice(2)) layer.trainable = true;
  return model;
}

test.each(["as it is", "loaded", "cloned"])(
  "layers unfrozen inside a frozen model train as in Keras: %s",
  async (how) => {
    const { flags, counts, loss, after, before } = recorded.thawed;
    let model = partlyFrozen();
    if (how === "loaded") {
      const path = join(temporaryFolder(), "model.keras");
      await model.save(path);
      model = (await tf.keras.loadModel(path)) as tf.keras.Sequential;
    } else if (how === "cloned") {
      model = tf.keras.models.cloneModel(model);
      model.setWeights(before);
    }
    expect(model.weights.map(({ trainable }) => trainable)).toEqual(flags);
    expect(
      [model, model.layers[0]].map((m) => [m.trainableWeights.length, m.nonTrainableWeights.length, m.losses.length]),
    ).toEqual(counts);
    model.compile({ optimizer: new tf.keras.optimizers.SGD({ learningRate: 0.1 }), loss: "mse" });
    expectClose([(await model.trainOnBatch(data.scores, data.chances)).loss], [loss]);
    for (const [i, weight] of model.weights.entries()) expectClose(weight, after[i]);
  },
);

test("a layer that is made frozen freezes the layers within it, and tapes still watch frozen weights", () => {
  const frozen = [
    new Sequential([Input([3, 4]), new layers.Dense(4)], { trainable: false }),
    new layers.TimeDistributed(new layers.Dense(4), { trainable: false }),
    new layers.Bidirectional(new layers.GRU(2), { trainable: false }),
  ];
  const model = new Sequential([Input([3, 4]), ...frozen]);
  expect(model.trainableWeights).toEqual([]);
  const tape = new tf.GradientTape();
  expect(
    tape.gradient(
      tape.record(() => model.apply(data.steps)),
      model.weights[0],
    ),
  ).not.toBeNull();
  model.trainable = true;
  expect(model.trainableWeights).toHaveLength(10);
});
