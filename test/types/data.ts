import * as tf from "../../src/index.ts";

type Floats = tf.Tensor<"float32">;
const { Dataset } = tf.data;

const pairs = Dataset.fromTensorSlices([tf.ones([4, 2]), tf.tensor([0, 1, 0, 1], { dtype: "int32" })]);
pairs.shuffle(4).batch(2) satisfies tf.data.Dataset<[Floats, tf.Tensor<"int32">]>;
pairs.map(([x, y]) => [y, x]) satisfies tf.data.Dataset<[tf.Tensor<"int32">, Floats]>;
pairs.map(async ([x]) => ({ x, name: "a" })).batch(2) satisfies tf.data.Dataset<{
  x: Floats;
  name: tf.Tensor<"string">;
}>;
pairs satisfies tf.data.Dataset<unknown>;
// @ts-expect-error an element is one argument
pairs.map((x: Floats, _y: tf.Tensor) => x);

Dataset.fromTensorSlices([
  [1, 2],
  [3, 4],
]) satisfies tf.data.Dataset<Floats>;
Dataset.fromTensorSlices([
  [[1], [2]],
  ["a", "b"],
]) satisfies tf.data.Dataset<[Floats, tf.Tensor<"string">]>;
Dataset.zip({ i: Dataset.range(3), pair: pairs }).map(({ i, pair }) => [i.item() + 1n, pair[0].dataSync()[0] + 1]);
Dataset.range(1, 5, { outputType: "float32" }) satisfies tf.data.Dataset<Floats>;
Dataset.fromGenerator(() => [[1, "a"]], {
  outputSignature: [new tf.TensorSpec([], "int32"), new tf.TensorSpec([], "string")],
}) satisfies tf.data.Dataset<[tf.Tensor<"int32">, tf.Tensor<"string">]>;

const columns = { age: { dtype: "float32", default: 0 }, city: "string", bought: "int32" } as const;
for await (const [features, label] of tf.data.csvDataset("a.csv", { columns, labelName: "bought" }).batch(8)) {
  features satisfies { age: Floats; city: tf.Tensor<"string"> };
  label satisfies tf.Tensor<"int32">;
  // @ts-expect-error the label is no feature
  features.bought;
}
// @ts-expect-error there is no such column
tf.data.csvDataset("a.csv", { columns, labelName: "sold" });
tf.data.csvDataset("a.csv", { labelName: "any" }) satisfies tf.data.Dataset<[Record<string, tf.Tensor>, tf.Tensor]>;

(await tf.data.imageDatasetFromDirectory("photos")) satisfies tf.data.Dataset<[Floats, tf.Tensor<"int32">]>;
(await tf.data.imageDatasetFromDirectory("photos", { labelMode: null })) satisfies tf.data.Dataset<Floats>;
