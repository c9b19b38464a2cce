import * as tf from "tensorloom";

const words = tf.tensor(["a b"]);

tf.strings.length(words) satisfies tf.Tensor<"int32">;
tf.strings.toNumber(words) satisfies tf.Tensor<"float32">;
tf.strings.toNumber("1", { outType: "int64" }) satisfies tf.Tensor<"int64">;
tf.strings.split("a b") satisfies tf.Tensor<"string">;
tf.strings.lower(tf.strings.split(["a b"])) satisfies tf.RaggedTensor<"string">;
tf.strings.asString(tf.tensor([1])) satisfies tf.Tensor<"string">;
// @ts-expect-error Numbers have no case.
tf.strings.lower(tf.tensor([1]));
// @ts-expect-error Positions are integers.
tf.strings.substr(words, tf.tensor(0.5), 1);

const table = new tf.lookup.StaticHashTable(new tf.lookup.KeyValueTensorInitializer(words, tf.tensor([1n])), -1);
table.lookup(["a"]) satisfies tf.Tensor<"int64">;
table.lookup(tf.strings.split(["a b"])) satisfies tf.RaggedTensor<"int64">;
// @ts-expect-error The keys are strings.
table.lookup(tf.tensor([1]));
// @ts-expect-error The values are int32.
new tf.lookup.MutableHashTable("string", "int32", "none");
