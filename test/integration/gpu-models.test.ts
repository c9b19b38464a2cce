// Whole models on the GPU back ends.

import { join } from "node:path";
import { expect, test } from "vitest";
import { buildModel } from "../../examples/mnist/model.ts";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { GPU_BACKENDS, profiled, useGpu } from "../support/gpu.ts";
import { temporaryFolder } from "../support/process.ts";
import { runPython } from "../support/python.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";

/** The CPU may keep tensors, and check the few indices that it was given, before it uploads them. */
const ALLOWED = /^(GPU |transfer to GPU|VarHandleOp$|placed on CPU: .*index checks$|map 36: |reduce 1 over 36: )/;

test("MobileNetV2 and a transformer give TensorFlow's answers, with all their arithmetic on the GPU", async () => {
  const folder = temporaryFolder();
  await runPython(new URL("gpu-models.py", import.meta.url), [folder]);
  tf.config.backend = "webgpu";
  for (const [name, kinds] of Object.entries({
    mobilenet: ["gemm", "reduce"],
    transformer: ["gather", "gemm", "reduce"],
  })) {
    const model = await tf.loadModel(join(folder, name));
    const { input, output } = await tf.io.readNpz(join(folder, `${name}.npz`));
    const [key] = Object.keys(model.signatures.serving_default.inputs);
    // The first call also folds the graph's constants.
    let results = Object.values(await model.run({ [key]: input }));
    const names = await profiled(async () => {
      results = Object.values(await model.run({ [key]: input }));
    });
    expect(names.filter((kernel) => !ALLOWED.test(kernel))).toEqual([]);
    expect(names.map((kernel) => kernel.split(" ")[1])).toEqual(expect.arrayContaining(kinds));
    expectClose(await results[0].settled(), output, { rtol: 1e-3, atol: 1e-4 });
  }
});

test.each(GPU_BACKENDS)(
  "five training steps of the convnet on %s match the CPU, and download nothing but the figures",
  async (backend) => {
    const images = seededTensor([10, 28, 28, 1], 1, { low: 0 });
    const labels = tf.tensor(Int32Array.from(seededNumbers(10, 2, 0, 10), Math.floor), { dtype: "int32" });
    const train = async () => {
      tf.random.setSeed(3);
      const model = buildModel();
      model.setWeights(model.weights.map(({ shape }, i) => seededTensor(shape, i, { low: -0.1, high: 0.1 })));
      const losses: number[] = [];
      const names = await profiled(async () => {
        for (let step = 0; step < 5; step++) {
          const [x, y] = tf.device("/device:CPU:0", () =>
            [images, labels].map((all) => tf.gather(all, [step, step + 5])),
          );
          losses.push((await model.trainOnBatch(x, y)).loss);
        }
      });
      return { losses, names, weights: await Promise.all(model.weights.map((weight) => weight.settled())) };
    };
    const expected = await train();
    await useGpu(backend);
    const { losses, names, weights } = await train();
    expectClose(losses, expected.losses, { rtol: 1e-4 });
    // Adam moves a weight by up to 1e-3 a step, and magnifies the rounding of a gradient that is nearly zero.
    for (const [i, weight] of weights.entries()) expectClose(weight, expected.weights[i], { atol: 2e-5 });
    expect(names.filter((name) => name.startsWith("transfer from"))).toEqual(["transfer from GPU: 4 bytes"]);
    expect(names.filter((name) => name.startsWith("gemm"))).toEqual([]);
  },
);
