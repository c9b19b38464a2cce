import * as tf from "../../src/index.ts";

/** A tensor as the scripts in `test/fixtures` write it. */
export function decode({ dtype, shape, data }: any): tf.Tensor {
  const bytes = (text: string) => Buffer.from(text, "base64");
  return tf.fromBytes(dtype === "string" ? data.map(bytes) : bytes(data), { dtype, shape });
}
