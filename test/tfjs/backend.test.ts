// Recording and caching in the TF.js back end. TF.js's own cpu back end gives the expected values.

import * as tfjs from "@tensorflow/tfjs";
import { beforeEach, describe, expect, test } from "vitest";
import "../../src/tfjs/index.ts";
import type { MemoryInfo } from "../../src/tfjs/index.ts";

tfjs.env().set("PROD", true);
beforeEach(async () => void (await tfjs.setBackend("tensorloom")));

const random = (shape: number[], seed = 1) => tfjs.randomUniform(shape, -1, 1, "float32", seed);

/** How many plans some work compiles and runs. */
async function plansOf(work: () => unknown): Promise<{ compiled: number; run: number }> {
  const before = tfjs.memory() as MemoryInfo;
  await work();
  const after = tfjs.memory() as MemoryInfo;
  return { compiled: after.plansCompiled - before.plansCompiled, run: after.plansRun - before.plansRun };
}

async function expectAsOnCpu(work: () => tfjs.Tensor[] | Promise<tfjs.Tensor[]>, tolerance = 1e-5): Promise<void> {
  const read = async () => (await work()).map((x) => ({ dtype: x.dtype, shape: x.shape, values: x.dataSync() }));
  const actual = await read();
  await tfjs.setBackend("cpu");
  const expected = await read();
  await tfjs.setBackend("tensorloom");
  expect(actual.map(({ dtype, shape }) => [dtype, shape])).toEqual(expected.map(({ dtype, shape }) => [dtype, shape]));
  for (const [i, { values }] of expected.entries())
    tfjs.test_util.expectArraysClose(actual[i].values, values, tolerance);
}

function modelOf(...layers: tfjs.layers.Layer[]): tfjs.Sequential {
  const model = tfjs.sequential({ layers });
  model.setWeights(
    model.weights.map(({ shape }, i) =>
      random(shape as number[], i + 1)
        .abs()
        .mul(0.2),
    ),
  );
  for (const weight of model.getWeights()) weight.dataSync();
  return model;
}

const convolutional = () =>
  modelOf(
    tfjs.layers.conv2d({ inputShape: [8, 8, 3], filters: 4, kernelSize: 3, padding: "same", activation: "relu" }),
    tfjs.layers.batchNormalization(),
    tfjs.layers.maxPooling2d({ poolSize: 2 }),
    tfjs.layers.flatten(),
    tfjs.layers.dense({ units: 3, activation: "softmax" }),
  );

test("it has every kernel that TF.js's cpu back end has", () => {
  const namesOf = (backend: string) => tfjs.getKernelsForBackend(backend).map(({ kernelName }) => kernelName);
  expect(namesOf("tensorloom")).toEqual(expect.arrayContaining(namesOf("cpu")));
});

describe("plans", () => {
  test("nothing runs until a value is read, and then a chain is one plan", async () => {
    const chain = (seed: number) => tfjs.tidy(() => random([5, 7], seed).mul(seed).exp().add(1).log().sum(1));
    expect(await plansOf(() => chain(1).dispose())).toEqual({ compiled: 0, run: 0 });
    expect(await plansOf(() => chain(2).dataSync())).toEqual({ compiled: 1, run: 1 });
    expect(await plansOf(() => chain(3).dataSync())).toEqual({ compiled: 0, run: 1 });
  });

  test("a layers model is one plan, whatever its number of batches", async () => {
    const model = convolutional();
    const predict = (count: number) =>
      (model.predict(random([count, 8, 8, 3]), { batchSize: 2 }) as tfjs.Tensor).data();
    // The other plan slices the batch out of the input.
    expect(await plansOf(() => predict(2))).toEqual({ compiled: 2, run: 2 });
    await predict(20);
    expect((await plansOf(() => predict(20))).compiled).toBe(0);
  });

  test("a graph model with two outputs is one plan", async () => {
    const node = (name: string, op: string, ...input: string[]) => ({ name, op, input, attr: {} });
    const nodes = [node("x", "Placeholder"), node("w", "Const"), node("h", "MatMul", "x", "w")];
    const model = tfjs.loadGraphModelSync(
      tfjs.io.fromMemorySync({
        modelTopology: { node: [...nodes, node("a", "Relu", "h"), node("b", "Neg", "h")], versions: {} },
        weightSpecs: [{ name: "w", shape: [2, 2], dtype: "float32" }],
        weightData: Float32Array.of(1, 2, 3, -4).buffer,
      }),
    );
    const plans = await plansOf(() => {
      const results = model.execute(tfjs.tensor([[1, 1]]), ["a", "b"]) as tfjs.Tensor[];
      expect(results.map((y) => y.arraySync())).toEqual([[[4, 0]], [[-4, 2]]]);
    });
    expect(plans).toEqual({ compiled: 1, run: 1 });
  });

  test("a new crop before a model, or a new slice after it, compiles only itself", async () => {
    const [model, image] = [convolutional(), random([1, 20, 20, 3])];
    const classify = (size: number, column: number) =>
      tfjs.tidy(() => {
        const crop = tfjs.image.resizeBilinear(image.slice(0, [1, size, size, 3]) as tfjs.Tensor4D, [8, 8]);
        return (model.predict(crop) as tfjs.Tensor).slice([0, column], [1, 1]);
      });
    classify(10, 0).dataSync();
    expect(await plansOf(() => classify(11, 0).dataSync())).toEqual({ compiled: 1, run: 3 });
    expect(await plansOf(() => classify(11, 1).dataSync())).toEqual({ compiled: 1, run: 3 });
  });

  test("later steps of training compile nothing", async () => {
    const model = convolutional();
    model.compile({ optimizer: "adam", loss: "categoricalCrossentropy", metrics: ["accuracy"] });
    const [x, y] = [random([40, 8, 8, 3]), tfjs.softmax(random([40, 3]))];
    const train = () => model.fit(x, y, { batchSize: 4, epochs: 2, verbose: 0 });
    await train();
    const { compiled, run } = await plansOf(train);
    expect(compiled).toBe(0);
    expect(run).toBeGreaterThanOrEqual(20);
  });

  test("a long chain that is never read runs in pieces that share plans", async () => {
    let x = tfjs.zeros([3]);
    const { compiled, run } = await plansOf(() => {
      for (let i = 0; i < 10_000; i++) {
        const last = x;
        x = tfjs.tidy(() => last.add(2).sub(1));
        last.dispose();
      }
    });
    expect(x.arraySync()).toEqual([10_000, 10_000, 10_000]);
    expect(run).toBeGreaterThan(15);
    expect(compiled).toBeLessThan(5);
  });

  test("results that are leaked unread do not cut later work at new places", async () => {
    const step = (leaks: number) => {
      for (let i = 0; i < leaks; i++) tfjs.scalar(1).neg();
      let x = tfjs.ones([2]);
      for (let i = 0; i < 20; i++) x = x.sin();
      x.dataSync();
    };
    await tfjs.time(() => step(1));
    const { compiled } = await plansOf(() => {
      for (let i = 0; i < 400; i++) step(7);
    });
    expect(compiled).toBe(0);
  });

  test("calls that wait hold a limited amount of what was disposed of", async () => {
    const block = new Float32Array(2 ** 22).fill(1);
    const sums: tfjs.Tensor[] = [];
    const { run } = await plansOf(() => {
      for (let i = 0; i < 12; i++) sums.push(tfjs.tidy(() => tfjs.tensor(block).sum()));
    });
    expect(run).toBeGreaterThanOrEqual(8);
    expect(tfjs.addN(sums).arraySync()).toBe(12 * 2 ** 22);
  });
});

describe("values", () => {
  test("a convolutional model trains as on the cpu back end", () =>
    expectAsOnCpu(async () => {
      const model = convolutional();
      model.compile({ optimizer: tfjs.train.momentum(0.05, 0.9), loss: "categoricalCrossentropy" });
      await model.fit(random([10, 8, 8, 3]), tfjs.softmax(random([10, 3])), {
        batchSize: 4,
        epochs: 2,
        shuffle: false,
        verbose: 0,
      });
      return model.getWeights();
    }, 1e-4));

  test("a recurrent model trains as on the cpu back end", () =>
    expectAsOnCpu(async () => {
      const model = modelOf(
        tfjs.layers.embedding({ inputDim: 5, outputDim: 3, inputLength: 6 }),
        tfjs.layers.lstm({ units: 4, recurrentInitializer: "zeros" }),
        tfjs.layers.dense({ units: 1 }),
      );
      model.compile({ optimizer: "sgd", loss: "meanSquaredError" });
      await model.fit(random([8, 6]).abs().mul(5).floor(), random([8, 1]), {
        batchSize: 4,
        epochs: 2,
        shuffle: false,
        verbose: 0,
      });
      return model.getWeights();
    }));

  test("random programs give the same values, whenever they read and dispose", async () => {
    const steps: ((a: tfjs.Tensor, b: tfjs.Tensor) => tfjs.Tensor)[] = [
      (a, b) => a.add(b).tanh(),
      (a, b) => a.mul(b),
      (a, b) => a.matMul(b).sin(),
      (a) => a.transpose(),
      (a) => a.reshape([9]).reverse().reshape([3, 3]),
      (a, b) => tfjs.split(tfjs.concat([a, b]), 2)[1],
      (a, b) => tfjs.tidy(() => a.slice([1, 0], [1, 3]).mul(b).cos()),
    ];
    for (let seed = 1; seed <= 30; seed++) {
      await expectAsOnCpu(() => {
        let state = seed;
        const pick = (count: number) => {
          state = (state * 48271) % 2147483647;
          return state % count;
        };
        const seen: number[] = [];
        const program = () => {
          const variable = tfjs.variable(random([3, 3], 3));
          const live = [random([3, 3], 1), random([3, 3], 2)];
          const any = () => [...live, variable][pick(live.length + 1)];
          for (let i = 0; i < 25; i++) {
            live.push(steps[pick(steps.length)](any(), any()));
            if (pick(3) === 0) live.splice(pick(live.length), 1)[0].dispose();
            if (pick(6) === 0) variable.assign(live[pick(live.length)]);
            if (pick(5) === 0) seen.push(...any().dataSync());
          }
          return live;
        };
        return [...(seed % 2 ? tfjs.tidy(program) : program()), tfjs.tensor(seen)];
      }, 1e-4);
    }
  });

  test("dtypes and values that TensorFlow refuses act as on the cpu back end", () =>
    expectAsOnCpu(() => {
      const [whole, mask] = [tfjs.tensor1d([-3, 0, 2], "int32"), tfjs.tensor1d([true, false, true], "bool")];
      const reversed = whole.reverse();
      return [tfjs.concat([tfjs.tensor([]), whole]), mask.mul(mask), whole.pow(reversed), whole.floorDiv(reversed)];
    }));

  test("an axis that is named twice is reduced once", () => {
    expect(tfjs.tensor1d([-3, 0, 2], "int32").sum([0, 0]).arraySync()).toBe(-1);
  });

  test("an array may be filled again before its tensor is used, and after it is read", () => {
    const array = Float32Array.of(1, 2);
    const doubled = tfjs.tensor(array).mul(2);
    array.fill(0);
    doubled.dataSync().fill(0);
    expect(doubled.arraySync()).toEqual([2, 4]);
  });

  test("a tensor moves to another back end and back", async () => {
    const x = tfjs.tensor([1, 2]).mul(3);
    const y = x.add(1);
    await tfjs.setBackend("cpu");
    const z = x.neg();
    await tfjs.setBackend("tensorloom");
    expect(tfjs.stack([x, y, z]).arraySync()).toEqual([
      [3, 6],
      [4, 7],
      [-3, -6],
    ]);
  });

  test("tidy leaves only its result", () => {
    const counts = () => [tfjs.memory().numTensors, tfjs.memory().numBytes, tfjs.backend().numDataIds()];
    const [tensors, bytes, ids] = counts();
    tfjs.tidy(() => random([4]).square().reshape([2, 2]).sum(0));
    expect(counts()).toEqual([tensors + 1, bytes + 8, ids + 1]);
  });
});

describe("errors", () => {
  test("a bad shape or a known bad index is thrown by its call", () => {
    expect(() =>
      random([2])
        .exp()
        .add(random([3])),
    ).toThrow(/^Add: /);
    expect(() => tfjs.gather(random([2]).exp(), [2])).toThrow("the index value 2 is not in [0, 1]");
  });

  test("a computed bad index is thrown by each read that depends on it, and by no other", () => {
    const indices = tfjs.tensor([1, 5]).toInt();
    const [bad, good] = [tfjs.gather(random([2]), indices).add(1), indices.neg()];
    expect(good.arraySync()).toEqual([-1, -5]);
    expect(() => bad.dataSync()).toThrow(/GatherV2.*5/);
    expect(() => bad.neg().dataSync()).toThrow(/GatherV2.*5/);
  });
});
