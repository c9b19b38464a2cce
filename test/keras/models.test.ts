import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";

const { Input, Sequential, layers, models } = tf.keras;

/** Multiplies by a weight that starts at `factor`. */
const times = (factor: number, name?: string) =>
  new layers.Dense(1, { name, useBias: false, kernelInitializer: new tf.keras.initializers.Constant(factor) });

describe("a functional model", () => {
  function twoBranches() {
    const [a, b, shared] = [Input([1], { name: "a" }), Input([1], { name: "b" }), times(2, "shared")];
    const sum = new layers.Add({ name: "sum" }).apply([shared.apply(shared.apply(a)), shared.apply(b)]);
    return tf.keras.model({ inputs: [a, b], outputs: { sum, triple: times(3, "triple").apply(sum) } });
  }

  test("shares a layer, and takes its inputs in order or by name", () => {
    const model = twoBranches();
    expect(model.weights).toHaveLength(2);
    expectClose(model.apply([[[1]], [[10]]]).triple, [72]);
    expectClose(model.apply({ b: [[10]], a: [[1]] } as never).sum, [24]);
  });

  test("sums the gradients of a shared layer's uses", () => {
    const [model, tape] = [twoBranches(), new tf.GradientTape()];
    const sum = tape.record(() => model.apply([[[1]], [[10]]]).sum);
    // The derivative of w²a + wb.
    expectClose(tape.gradient(sum, model.getLayer("shared").weights)[0] as tf.Tensor, [14]);
  });

  test("can be cut at any layer", () => {
    const model = twoBranches();
    const middle = model.getLayer("sum").output;
    expectClose(tf.keras.model({ inputs: model.input, outputs: middle }).apply([[[1]], [[1]]]), [6]);
    expectClose(tf.keras.model({ inputs: middle, outputs: model.output.triple }).apply([[5]]), [15]);
  });

  test("is cloned with new weights and the same sharing", () => {
    const model = twoBranches();
    model.setWeights([[[0]], [[0]]]);
    const clone = models.cloneModel(model);
    expect(clone.weights).toHaveLength(2);
    expectClose(clone.apply([[[1]], [[10]]]).triple, [72]);
  });

  test("survives its own config", () => {
    const again = tf.keras.Functional.fromConfig(JSON.parse(JSON.stringify(twoBranches().getConfig())));
    expectClose((again.apply({ a: [[1]], b: [[10]] } as never) as any).triple, [72]);
  });

  test("has a summary", () => {
    const [model, lines] = [twoBranches(), [] as string[]];
    model.getLayer("triple").trainable = false;
    model.summary({ printFn: (line) => lines.push(line.replace(/ +/g, " ")) });
    expect(lines).toEqual(
      expect.arrayContaining([
        "shared (Dense) (null, 1) 1 a, shared, b",
        "Total params: 2 (8.00 B)",
        "Non-trainable params: 1 (4.00 B)",
      ]),
    );
  });

  test("names what is wrong with its graph or its inputs", () => {
    const [a, b] = [Input([1], { name: "a" }), Input([1], { name: "b" })];
    const make = (inputs: any, outputs: any) => () => tf.keras.model({ inputs, outputs });
    expectStatus(make(a, times(1).apply(b)), "INVALID_ARGUMENT", /need the input b/);
    expectStatus(make(a, times(1, "twin").apply(times(1, "twin").apply(a))), "INVALID_ARGUMENT", /named twin/);
    expectStatus(make(a, tf.ones([1])), "INVALID_ARGUMENT", /must be KerasTensors/);
    expectStatus(() => tf.add(a as never, 1), "INVALID_ARGUMENT", /KerasTensor.*Lambda/);
    expectStatus(() => twoBranches().apply([tf.ones([1, 1])] as never), "INVALID_ARGUMENT", /2 inputs, but got 1/);
    expectStatus(() => twoBranches().apply([[[1]], [[1, 2]]]), "INVALID_ARGUMENT", /input b must have the shape/);
    expectStatus(() => twoBranches().getLayer("absent"), "NOT_FOUND", /It has: .*shared/);
  });
});

test("a sequential model is built late, nested and popped", () => {
  const model = new Sequential([times(2), new Sequential([times(3)]), times(5)]);
  model.build([null, 1]);
  expect(model.countParams()).toBe(3);
  model.pop();
  expectClose(model.apply([[1]]), [6]);
  expect(model.output.staticShape).toEqual([-1, 1]);
});

describe("a layer of one's own", () => {
  class Probe extends layers.Layer {
    seen: tf.keras.layers.CallOptions = {};
    protected call(input: tf.Tensor, options: tf.keras.layers.CallOptions): tf.Tensor {
      this.seen = options;
      this.addLoss(tf.reduceSum(tf.onesLike(input)));
      return input;
    }
  }

  test("gets the mask of the layer before and the training flag of the model around", () => {
    const probe = new Probe();
    const model = new Sequential([new layers.Embedding(3, 2, { maskZero: true }), new layers.Dense(1), probe]);
    model.apply([[2, 0, 1]], { training: true });
    expect(probe.seen.training).toBe(true);
    expect(probe.seen.mask?.arraySync()).toEqual([[true, false, true]]);
  });

  test("keeps only the losses of the last call", () => {
    const model = new Sequential([new Probe()]);
    model.apply([[1, 1, 1]]);
    model.apply([[1, 1]]);
    expect(model.losses.map((loss) => loss.item())).toEqual([2]);
  });

  test("may assign fields that have the names of Keras's properties", () => {
    class Classifier extends tf.keras.Model {
      constructor() {
        super();
        Object.assign(this, { layers: [times(2)], output: times(3) });
      }
      protected call(x: tf.Tensor): tf.Tensor {
        return (this as any).output.apply(this.layers[0].apply(x));
      }
    }
    const model = new Classifier();
    expectClose(model.apply([[1]]), [6]);
    expect(model.weights).toHaveLength(2);
  });
});
