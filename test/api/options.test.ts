import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";
import { findOptionsTakers, type OptionsTaker } from "../support/signatures.ts";

const { layers } = tf.keras;
const x = tf.ones([2, 3, 4]);

test.each<[string, string, (options: any) => unknown]>([
  ["keepdims", "keepDims", (options) => x.sum(options)],
  ["dim", "axis", (options) => tf.nn.softmax(x, options)],
  ["transpose_b", "transposeB", (options) => tf.matmul(x, x, options)],
  ["from_logits", "fromLogits", (options) => tf.keras.losses.binaryCrossentropy(x, x, options)],
  ["from_logits", "fromLogits", (options) => new tf.keras.losses.BinaryCrossentropy(options)],
  ["lr", "learningRate", (options) => new tf.keras.optimizers.Adam(options)],
  ["use_causal_mask", "useCausalMask", (options) => new layers.MultiHeadAttention(1, 2).apply(x, options)],
  ["use_causal_mask", "useCausalMask", (options) => new layers.Attention().apply([x, x], options)],
  ["initial_state", "initialState", (options) => new layers.LSTM(2).apply(tf.keras.Input([3, 4]), options)],
  ["trainig", "training", (options) => new tf.keras.Sequential([new layers.Dropout(0.5)]).apply(x, options)],
  ["Training", "training", (options) => new Scale().apply(x, options)],
])("%s is refused, with the suggestion %s", (given, meant, call) => {
  expectStatus(() => call({ [given]: true }), "INVALID_ARGUMENT", new RegExp(`"${given}". Did you mean "${meant}"`));
});

test("options are refused where there are none, and so is a bare value in their place", () => {
  expectStatus(() => (tf.nn.relu as any)(x, { maxValue: 6 }), "INVALID_ARGUMENT", /no option "maxValue"/);
  expectStatus(() => new layers.Dense(1).apply(x, { gain: 2 } as any), "INVALID_ARGUMENT", /no option "gain"/);
  expectStatus(() => tf.nn.softmax(x, 1 as any), "INVALID_ARGUMENT", /such as { axis }, but are 1/);
  expect([x, x].map(tf.exp)).toHaveLength(2);
});

class Scale extends layers.Layer<tf.Tensor, tf.Tensor, { gain?: number }> {
  inner = new layers.Lambda(tf.nn.softmax as any);

  protected call(input: tf.Tensor, options: { gain?: number }) {
    return tf.multiply(this.inner.apply(input, options as any) as any, options.gain ?? 1);
  }
}

test("a layer of one's own takes its own options, and may pass them all on", () => {
  expect(new Scale().apply([[0, 0]], { gain: 4, training: true } as any).arraySync()).toEqual([[2, 2]]);
});

const model = () => {
  const made = new tf.keras.Sequential([tf.keras.Input([1]), new layers.Dense(1)]);
  made.compile({ optimizer: "sgd", loss: "mse" });
  return made;
};

/** For the calls that look at their receiver or their other arguments before their options. */
const receivers: Record<string, () => unknown> = {
  BaseModel: model,
  Functional: model,
  AdditiveAttention: () => new layers.AdditiveAttention(),
  MultiHeadAttention: () => new layers.MultiHeadAttention(1, 2),
  SummaryWriter: () => tf.summary.createFileWriter("ram://options"),
};
const leadingArguments: Record<string, unknown[]> = {
  "io.gfile.copy": ["ram://a", "ram://b"],
  "io.gfile.rename": ["ram://a", "ram://b"],
  "io.gfile.walk": ["ram://a"],
  "data.tfRecordDataset": ["ram://a"],
  "keras.models.loadModel": ["ram://a"],
  "keras.BaseModel.save": ["ram://a.keras"],
  "keras.BaseModel.loadWeights": ["ram://a.keras"],
  "keras.layers.Activation": ["relu"],
  "keras.layers.AdditiveAttention.apply": [[x, x]],
  "keras.layers.MultiHeadAttention.apply": [x],
  "keras.layers.RNN": [new layers.GRUCell(1)],
  "keras.layers.StackedRNNCells": [[new layers.GRUCell(1)]],
  "keras.layers.Bidirectional": [new layers.GRU(1)],
  "keras.layers.TimeDistributed": [new layers.Dense(1)],
  "keras.layers.Pipeline": [[new layers.Dense(1)]],
  "keras.layers.SpectralNormalization": [new layers.Dense(1)],
  "keras.Functional.quantize": ["int8"],
};
/** The platform's options, and those that the library passes to a hook. */
const NOT_OURS = /^StatusError$|\.computeMask$/;
/** These are taken out before the rest are checked. */
const TAKEN_FIRST = ["keras.layers.Embedding.weights"];

async function refusalOf({ path, kind, position }: OptionsTaker): Promise<string> {
  const find = (names: readonly string[]) => names.reduce((owner: any, name) => owner?.[name], tf);
  const [owner, name, label] = [find(path.slice(0, -1)), path.at(-1)!, path.join(".")];
  const args = [...(leadingArguments[label] ?? new Array(position).fill(1)).slice(0, position), { bogus: true }];
  try {
    if (kind === "constructor") new owner[name](...args);
    else if (kind === "function") await (await owner[name](...args))?.next?.();
    else await ((receivers[path.at(-2)!]?.() as any) ?? Object.create(owner.prototype))[name](...args);
  } catch (error: any) {
    return error.message;
  }
  return "nothing is refused";
}

test("everything public that takes options refuses an unknown one, and knows all those of its type", async () => {
  const takers = findOptionsTakers().filter(({ path }) => !NOT_OURS.test(path.join(".")));
  expect(takers.length).toBeGreaterThan(500);
  const faults = new Set<string>();
  for (const taker of takers) {
    const message = await refusalOf(taker);
    const known = /no option "bogus".* The options are: (.*)\./.exec(message)?.[1].split(", ");
    const missing = taker.names.filter(
      (name) => !known?.includes(name) && !TAKEN_FIRST.includes([...taker.path, name].join(".")),
    );
    if (missing.length > 0)
      faults.add(`${taker.kind} ${taker.path.join(".")}: ${known ? `lacks ${missing}` : message}`);
  }
  expect([...faults]).toEqual([]);
}, 180_000);

test("an argument that only Python's function takes is refused where it would change the result", async () => {
  const rows: any = tf.RaggedTensor.fromRowLengths([1, 2, 3], [1, 2]);
  expectStatus(() => rows.rowLengths({ axis: 2 }), "INVALID_ARGUMENT", /no option "axis"/);
  expectStatus(() => rows.boundingShape(1), "INVALID_ARGUMENT", /no further argument, but got 1/);
  await expect((tf.train.latestCheckpoint as any)("ram://run", "other")).rejects.toThrow(/no further argument/);
  const strategy: any = new tf.distribute.MirroredStrategy();
  await expect(strategy.gather(x, { axis: 1 })).rejects.toThrow(/no option "axis"/);
});
