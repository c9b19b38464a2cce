import * as tf from "tensorloom";

const x = tf.tensor([[1]]);

tf.raw.MatMul({ a: x, b: x, transpose_a: true }) satisfies tf.Tensor<"float32">;
tf.raw.Cast({ x, DstT: "int32" }) satisfies tf.Tensor<"int32">;
tf.raw.Shape({ input: x }) satisfies tf.Tensor<"int32">;
// @ts-expect-error An input is missing.
tf.raw.MatMul({ a: x });
// @ts-expect-error Strings have no sine.
tf.raw.Sin({ x: tf.tensor("a") });

const round = tf.defineOp("RoundTo", {
  inputs: { x: "float32" },
  outputs: { y: "int32" },
  attrs: { step: "int" },
  shape: (inputs) => ({ y: inputs.x }),
  kernel: (inputs, { step }) => ({ y: Int32Array.from(inputs.x.data, (value) => step * Math.round(value / step)) }),
});
round({ x }, { step: 2 }).y satisfies tf.Tensor<"int32">;
// @ts-expect-error The attribute is missing.
round({ x });
// @ts-expect-error The input is float32.
round({ x: tf.tensor("a") }, { step: 2 });

tf.defineOp("WrongArray", {
  inputs: { x: "float32" },
  outputs: { y: "int32" },
  shape: (inputs) => ({ y: inputs.x }),
  // @ts-expect-error The output needs an Int32Array.
  kernel: (inputs) => ({ y: inputs.x.data }),
});
