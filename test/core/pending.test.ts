import { join } from "node:path";
import { beforeEach, describe, expect, test } from "vitest";
import { runOrQueue } from "../../src/core/pending.ts";
import { suspend } from "../../src/core/suspension.ts";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";

const outOfRange = () => tf.gather(tf.tensor([1, 2]), tf.tensor([5, 0], { dtype: "int32" }));
const INVALID = { code: "INVALID_ARGUMENT" };

describe("in asynchronous mode", () => {
  beforeEach(() => {
    tf.config.synchronousExecution = false;
  });

  test("a result has its shape at once, and its value when awaited", async () => {
    const x = tf.tensor([[1, 2, 3]]);
    const y = tf.add(tf.matmul(tf.transpose(x), x), 1);
    expect(y.shape).toEqual([3, 3]);
    expectStatus(() => y.dataSync(), "FAILED_PRECONDITION", /Await its data\(\)/);
    await tf.asyncWait();
    expect([...y.dataSync()]).toEqual([2, 3, 4, 3, 5, 7, 4, 7, 10]);
  });

  test("a shape that depends on the data arrives with it", async () => {
    const places = tf.where(tf.greater(tf.tensor([1, -1, 2]), 0));
    expect(places.rank).toBe(2);
    expectStatus(() => places.shape, "FAILED_PRECONDITION", /shape has not arrived/);
    expect(await places.array()).toEqual([[0n], [2n]]);
    expect(places.shape).toEqual([2, 1]);
  });

  test("an error surfaces at the read of what depends on it, and nowhere else", async () => {
    const [faulty, misfit, sound] = [tf.neg(outOfRange()), tf.add([1, 2], [1, 2, 3]), tf.add(1, 2)];
    await expect(faulty.data()).rejects.toMatchObject({ ...INVALID, message: expect.stringMatching(/^GatherV2/) });
    await expect(tf.neg(misfit).data()).rejects.toMatchObject(INVALID);
    expect(await sound.array()).toBe(3);
    await tf.asyncWait();
  });

  test("a failed assignment surfaces once, at a wait or at a read of state", async () => {
    const v = new tf.Variable([1, 2]);
    v.assign(outOfRange());
    await expect(tf.asyncWait()).rejects.toMatchObject(INVALID);
    expect(await v.array()).toEqual([1, 2]);
    v.assign(outOfRange());
    await expect(v.array()).rejects.toMatchObject(INVALID);
    await tf.asyncWait();
  });

  test("tapes, variables and functions keep the program's order", async () => {
    const w = new tf.Variable(tf.add(tf.zeros([2]), 3));
    const square = tf.function((x: tf.Tensor) => tf.mul(x, tf.square(w)));
    const gradients = [1, 2].map(() => {
      const tape = new tf.GradientTape();
      const y = tape.record(() => tf.neg(square(tf.add([1, 2], 0))));
      const gradient = tf.convertToTensor(tape.gradient(y, w) as tf.Tensor);
      w.assignAdd([1, 1]);
      return gradient.array();
    });
    expectStatus(() => w.arraySync(), "FAILED_PRECONDITION", /asyncWait/);
    expect((await Promise.all(gradients)).flat()).toEqual([-6, -12, -8, -16]);
    expect(await w.array()).toEqual([5, 5]);
  });

  test("a function that uses a queued result is saved with its value", async () => {
    const [scale, folder] = [tf.add([1, 2], 1), join(temporaryFolder(), "model")];
    const f = tf.function((x) => tf.mul(x, scale), { inputSignature: [new tf.TensorSpec([2], "float32")] });
    await tf.asyncWait();
    await tf.savedModel.save({ f }, folder);
    const restored = (await tf.savedModel.load(folder)).f as (x: tf.Tensor) => tf.Tensor;
    expect(await restored(tf.tensor([10, 10])).array()).toEqual([20, 30]);
  });

  test("a checkpoint holds the values at the point of the call", async () => {
    const v = new tf.Variable(1);
    const checkpoint = new tf.train.Checkpoint({ v });
    v.assignAdd(1);
    const saving = checkpoint.save(join(temporaryFolder(), "ckpt"));
    v.assignAdd(10);
    await checkpoint.restore(await saving);
    expect(await v.array()).toBe(2);
  });
});

test("a synchronous call leaves a device's step to the queue, and what depends on it follows", async () => {
  function* work() {
    return [yield* suspend({ what: "A device", later: async () => tf.tensor(7), mayBeQueued: true })];
  }
  const [late] = runOrQueue({ work: work(), effect: undefined, outputs: () => [{ dtype: "float32", shape: [] }] });
  const v = new tf.Variable(0);
  v.assign(late as tf.Tensor<"float32">);
  const doubled = tf.function(() => tf.mul(v, 2))();
  expect(tf.add(1, 2).item()).toBe(3);
  expect(await doubled.array()).toBe(14);
  expect(v.item()).toBe(7);
});
