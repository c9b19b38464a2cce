// Replays what Keras 3 made of many layer configs: see fixtures/keras/layers.py.

import { readFileSync } from "node:fs";
import { describe, expect, onTestFinished, test } from "vitest";
import * as tf from "../../src/index.ts";
import type { AdaptableLayer } from "../../src/keras/layers/preprocessing/adapt.ts";
import { maskOf, setMask } from "../../src/keras/masks.ts";
import { camelKeys } from "../../src/keras/serialization.ts";

interface Recorded {
  dtype?: tf.DType;
  shape: number[];
  values?: tf.Values;
}

interface Case {
  class: string;
  config: Record<string, unknown>;
  options?: Record<string, unknown>;
  inputs: Recorded[];
  masks?: (boolean[][] | null)[];
  states?: number[][];
  adapt?: Recorded;
  frozen?: boolean;
  weights: [name: string, shape: number[]][];
  /** These three are of a call in training, and `inference` of a call after it. */
  outputs: Recorded[];
  mask?: boolean[];
  gradients: number[];
  inference?: Recorded[];
  /** The dtypes of the outputs under the policy mixed_float16, if Keras can run the layer so. */
  mixed?: tf.DType[];
}

type AnyLayer = tf.keras.layers.Layer<tf.Tensor | tf.Tensor[], tf.Tensor | tf.Tensor[], object>;

const cases: Case[] = JSON.parse(readFileSync(new URL("../fixtures/keras/layers.json", import.meta.url), "utf8"));

function pattern(shape: tf.Shape, salt: number, scale = 1, offset = 0): tf.Tensor<"float32"> {
  const length = shape.reduce((a, b) => a * b, 1);
  return tf.tensor(
    Float32Array.from({ length }, (_, i) => Math.sin(i * 1.7 + salt) * scale + offset),
    { shape },
  );
}

const toTensor = ({ dtype, shape, values }: Recorded, salt = 0): tf.Tensor =>
  values ? tf.tensor(values, { dtype, shape }) : pattern(shape, salt, 2);

const flat = (tensor: tf.Tensor): unknown[] => tf.reshape(tensor, [-1]).arraySync() as unknown[];

function expectNear(actual: readonly unknown[], expected: readonly unknown[], tolerance = 1e-4): void {
  const snapped = actual.map((value, i) => {
    const wanted = expected[i];
    return typeof wanted === "number" && Math.abs(Number(value) - wanted) <= tolerance * (1 + Math.abs(wanted))
      ? wanted
      : value;
  });
  expect(snapped).toEqual(expected);
}

function expectOutputs(actual: tf.Tensor[], expected: Recorded[]): void {
  const layout = ({ dtype, shape }: Recorded | tf.Tensor) => ({ dtype, shape });
  expect(actual.map(layout)).toEqual(expected.map(layout));
  for (const [i, tensor] of actual.entries()) expectNear(flat(tensor), expected[i].values as unknown[]);
}

/** The layer as our own config makes it again, with the recorded weights or adapted. */
function makeLayer(recorded: Case, inputs: tf.Tensor[]): AnyLayer {
  const type = tf.keras.layers[recorded.class as "Dense"];
  const first = type.fromConfig(recorded.config);
  const layer = type.fromConfig(JSON.parse(JSON.stringify(first.getConfig()))) as AnyLayer;
  if (recorded.adapt) (layer as unknown as AdaptableLayer).adapt(toTensor(recorded.adapt));
  layer.ensureBuilt(inputs.length === 1 ? inputs[0].shape : inputs.map(({ shape }) => shape));
  expect(layer.weights.map(({ name, shape }) => [name.split("/").at(-1), shape])).toEqual(recorded.weights);
  if (!recorded.adapt)
    layer.setWeights(
      recorded.weights.map(([name, shape], i) => pattern(shape, 10 + i, 0.5, Number(name.includes("variance")))),
    );
  layer.trainable = !recorded.frozen;
  return layer;
}

/** May compile the step, which takes the inputs and then the initial states. */
type Prepare = <R>(step: (...args: tf.Tensor[]) => R, args: tf.Tensor[]) => typeof step;

function run(recorded: Case, prepare: Prepare) {
  const inputs = recorded.inputs.map(toTensor);
  const states = (recorded.states ?? []).map((shape, i) => pattern(shape, 20 + i));
  const layer = makeLayer(recorded, inputs);
  const options = Object.entries(camelKeys(recorded.options ?? {})).map(([key, value]) => [
    key,
    Array.isArray(value) ? tf.tensor(value, { dtype: /mask$/i.test(key) ? "bool" : "float32" }) : value,
  ]);
  const call = (args: tf.Tensor[], training: boolean): tf.Tensor[] => {
    const masked = inputs.map((_, i) => {
      const mask = recorded.masks?.[i];
      return mask ? setMask(tf.identity(args[i]), tf.tensor(mask, { dtype: "bool" })) : args[i];
    });
    const initialState = states.length > 0 ? args.slice(inputs.length) : undefined;
    const input = masked.length === 1 ? masked[0] : masked;
    return [layer.apply(input, { ...Object.fromEntries(options), initialState, training })].flat();
  };
  const step = (...args: tf.Tensor[]) => {
    const sources = [...layer.trainableWeights, ...args.filter(({ dtype }) => dtype === "float32")];
    const tape = new tf.GradientTape();
    const { outputs, loss } = tape.record(() => {
      for (const source of sources) tape.watch(source);
      const outputs = call(args, true);
      const terms = outputs.flatMap((y, i) =>
        y.dtype.includes("float")
          ? [tf.reduceSum(tf.multiply(tf.cast(y, "float32"), pattern(recorded.outputs[i].shape, 30 + i)))]
          : [],
      );
      return {
        outputs,
        loss: tf.addN([tf.scalar(0), ...terms, ...layer.losses.map((loss) => tf.cast(loss, "float32"))]),
      };
    });
    const gradients = tape.gradient(loss, sources).map((gradient) => gradient && tf.convertToTensor(gradient));
    return { outputs, gradients, mask: maskOf(outputs[0]) ?? null };
  };

  const args = [...inputs, ...states];
  const { outputs, gradients, mask } = prepare(step, args)(...args);
  const sums = gradients.map((g) => (g ? tf.reduceSum(tf.multiply(g, pattern(g.shape, 40))).item() : 0));
  return { outputs, sums, mask, infer: () => call(args, false) };
}

function replay(recorded: Case, prepare: Prepare): void {
  const { outputs, sums, mask, infer } = run(recorded, prepare);
  expectOutputs(outputs, recorded.outputs);
  expect(mask ? flat(mask) : undefined).toEqual(recorded.mask);
  expectNear(sums, recorded.gradients);
  if (recorded.inference) expectOutputs(infer(), recorded.inference);
}

/** The results are those of float32, but for rounding to 11 bits. A random layer draws other numbers in float16. */
function replayMixed(recorded: Case): void {
  tf.keras.mixedPrecision.setGlobalPolicy("mixed_float16");
  onTestFinished(() => tf.keras.mixedPrecision.setGlobalPolicy(null));
  const { outputs, sums } = run(recorded, (step) => step);
  if (recorded.mixed) expect(outputs.map(({ dtype }) => dtype)).toEqual(recorded.mixed);
  if (JSON.stringify(recorded.config).includes('"seed"')) return;
  for (const [i, y] of outputs.entries()) expectNear(flat(y), recorded.outputs[i].values as unknown[], 2 ** -6);
  expectNear(sums, recorded.gradients, 2 ** -6);
}

/** The batch size is unknown, and so are the sizes between it and the last where no weight or option needs them. */
function looseSpec({ class: name, config }: Case, { shape, dtype }: tf.Tensor): tf.TensorSpec {
  const needsSizes =
    config.unroll ||
    config.data_format === "channels_first" ||
    (config.axis ?? -1) !== -1 ||
    /PReLU|CenterCrop|ConvLSTM|Adaptive|Elastic|Pipeline/.test(`${name} ${Object(config.layer).class_name}`);
  const sizes = shape.map((size, axis) => (axis === 0 || (!needsSizes && axis < shape.length - 1) ? null : size));
  return new tf.TensorSpec(sizes, dtype);
}

describe.each(cases.map((recorded, i) => [`${recorded.class} (${i})`, recorded] as const))("%s", (_, recorded) => {
  test("matches Keras", () => replay(recorded, (step) => step));
  test("matches Keras under a mixed policy", () => replayMixed(recorded));

  if (recorded.class === "Activation") return;
  test("matches Keras when traced with unknown sizes", () =>
    replay(
      recorded,
      (step, args) => tf.function(step, { inputSignature: args.map((x) => looseSpec(recorded, x)) }) as typeof step,
    ));
});
