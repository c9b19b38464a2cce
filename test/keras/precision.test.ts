// Mixed policies, `floatx` and LoRA. layers.test.ts compares each layer's results and gradients with Keras's.

import { afterEach, describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";

const { config, Input, layers, loadModel, mixedPrecision, models, optimizers, Sequential } = tf.keras;
const X = [
  [1, 2],
  [3, -1],
];
const Y = [[1], [-1]];

afterEach(() => {
  mixedPrecision.setGlobalPolicy(null);
  config.setFloatx("float32");
});

const small = () => new Sequential([Input([2]), new layers.Dense(3), new layers.Dense(1)]);

describe("a mixed policy", () => {
  test("shows weights in the narrow dtype only within a call", () => {
    class Counter extends layers.Layer {
      seen: string[] = [];
      readonly narrow = this.addWeight({ shape: [2], initializer: "ones" });
      readonly wide = this.addWeight({ shape: [], autocast: false });
      protected call(x: tf.Tensor): tf.Tensor {
        this.seen = [x, this.narrow, tf.gather(this.narrow, 0), this.wide].map(({ dtype }) => dtype);
        this.narrow.assignAdd(tf.multiply(x, this.narrow));
        return x;
      }
    }
    const layer = new Counter({ dtype: "mixed_bfloat16" });
    layer.apply([1, 2]);
    expect(layer.seen).toEqual(["bfloat16", "bfloat16", "bfloat16", "float32"]);
    expect([layer.dtype, layer.narrow.dtype, layer.narrow.arraySync()]).toEqual(["float32", "float32", [2, 3]]);
  });

  test("scales the loss for float16 only, and skips a step that overflows", async () => {
    const isScaled = (policy: tf.keras.PolicyName, autoScaleLoss?: boolean): boolean => {
      const model = new Sequential([], { dtype: policy });
      model.compile({ autoScaleLoss });
      return model.optimizer instanceof optimizers.LossScaleOptimizer;
    };
    expect([isScaled("mixed_float16"), isScaled("mixed_float16", false), isScaled("mixed_bfloat16")]).toEqual([
      true,
      false,
      false,
    ]);

    mixedPrecision.setGlobalPolicy("mixed_float16");
    const model = new Sequential([Input([1]), new layers.Dense(1, { useBias: false, kernelInitializer: "zeros" })]);
    model.compile({ optimizer: new optimizers.SGD({ learningRate: 0.25 }), loss: "mse" });
    // The gradient is -2, and 2^15 times that is beyond float16.
    await model.trainOnBatch([[1]], [[1]]);
    expect(model.weights[0].item()).toBe(0);
    await model.trainOnBatch([[1]], [[1]]);
    expect(model.weights[0].item()).toBe(0.5);
  });

  test("lasts through a clone and a file, but one from Python needs the global policy", async () => {
    mixedPrecision.setGlobalPolicy("mixed_float16");
    const model = small();
    mixedPrecision.setGlobalPolicy(null);
    await model.save("ram://precision/mixed.keras");
    for (const copy of [models.cloneModel(model), await loadModel("ram://precision/mixed.keras")])
      expect(copy.apply(X).dtype).toBe("float16");

    const fromPython = model.toJson().replaceAll('"computes_mixed":true,', "");
    const widened = models.modelFromJson(fromPython);
    expect([widened.apply(X).dtype, widened.layers[0].getConfig().dtype]).toEqual(["float32", "mixed_float16"]);
    mixedPrecision.setGlobalPolicy("mixed_bfloat16");
    expect(models.modelFromJson(fromPython).apply(X).dtype).toBe("float16");
  });

  test("is the dtype of a quantized layer's output", () => {
    mixedPrecision.setGlobalPolicy("mixed_float16");
    const model = new Sequential([Input([2], { dtype: "int32" }), new layers.Embedding(3, 4), new layers.Dense(2)]);
    const before = tf.cast(model.apply([[1, 2]]), "float32");
    model.quantize("int8");
    expect([model.apply([[1, 2]]).dtype, model.layers[1].getConfig().dtype]).toEqual([
      "float16",
      "int8_from_mixed_float16",
    ]);
    expectClose(tf.cast(model.apply([[1, 2]]), "float32"), before, { rtol: 0, atol: 2e-3 });
  });

  test("must be known", () => {
    expectStatus(() => mixedPrecision.setGlobalPolicy("mixed" as never), "INVALID_ARGUMENT", /mixed_float16/);
    expectStatus(() => config.setFloatx("int32" as never), "INVALID_ARGUMENT", /float64/);
  });
});

test("floatx is the dtype of inputs, layers, targets and new tensors", async () => {
  config.setFloatx("float64");
  const model = new Sequential([Input([1]), new layers.Dense(1, { useBias: false, kernelInitializer: "zeros" })]);
  model.compile({ optimizer: new optimizers.SGD({ learningRate: 0.5 }), loss: "mse" });
  await model.trainOnBatch([[1]], [[0.1]]);
  expect(model.weights[0].item()).toBe(0.1);
  const made = [model.input, tf.keras.ops.zeros([1]), tf.keras.random.normal([1])];
  expect(made.map(({ dtype }) => dtype)).toEqual(["float64", "float64", "float64"]);
});

describe("LoRA", () => {
  async function adapted(quantization?: tf.keras.QuantizationMode) {
    tf.random.setSeed(1);
    const [table, dense] = [new layers.Embedding(4, 6, { embeddingsInitializer: "he_uniform" }), new layers.Dense(1)];
    const model = new Sequential([Input([], { dtype: "int32" }), table, dense]);
    if (quantization) model.quantize(quantization);
    const [before, frozen] = [model.apply([0, 3]), [table.embeddings.read(), dense.kernel.read()]];
    table.enableLora(2);
    dense.enableLora(1, { loraAlpha: 2 });
    expectClose(model.apply([0, 3]), before);
    model.compile({ optimizer: new optimizers.SGD({ learningRate: 0.02 }), loss: "mse" });
    const { history } = await model.fit([0, 3], Y, { epochs: 20, verbose: 0 });
    expect(history.loss[19]).toBeLessThan(history.loss[0] / 2);
    expect([table.embeddings, dense.kernel].map((x) => x.arraySync())).toEqual(frozen.map((x) => x.arraySync()));
    return model;
  }

  test.each([
    [undefined, 1e-6],
    ["int8", 0.05],
  ] as const)("trains only the factors, which a file merges (%s)", async (quantization, atol) => {
    const model = await adapted(quantization);
    await model.save("ram://precision/lora.keras");
    const loaded = await loadModel("ram://precision/lora.keras");
    expectClose(loaded.apply([0, 3]), model.apply([0, 3]), { rtol: 0, atol });
    const shapes = (each: tf.keras.Model) => each.trainableWeights.map(({ shape }) => shape);
    for (const copy of [loaded, models.cloneModel(model)]) expect(shapes(copy)).toEqual(shapes(model));

    const b = loaded.weightsByPath()[`${loaded.name}/${loaded.layers[0].name}/lora_embeddings_b`];
    expect(tf.norm(b).item()).toBe(0);
    await loaded.trainOnBatch([1, 2], Y);
    expect(tf.norm(b).item()).toBeGreaterThan(0);
  });

  test("is refused where it cannot work", () => {
    const built = <T extends tf.keras.layers.Layer>(layer: T): T => {
      layer.apply(tf.ones([1, 2, 2]));
      return layer;
    };
    expectStatus(() => new layers.Dense(1).enableLora(1), "FAILED_PRECONDITION", /must be built/);
    expectStatus(() => built(new layers.Dense(1, { loraRank: 1 })).enableLora(1), "FAILED_PRECONDITION", /already/);
    expectStatus(() => built(new layers.Dense(1)).enableLora(0), "INVALID_ARGUMENT", /rank/);
    expectStatus(
      () => built(new layers.Dense(1, { kernelConstraint: "non_neg" })).enableLora(1),
      "INVALID_ARGUMENT",
      /constraint/,
    );
    expectStatus(() => built(new layers.DepthwiseConv1D(1)).enableLora(1), "UNIMPLEMENTED", /no LoRA/);
  });
});
