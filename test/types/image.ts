import * as tf from "tensorloom";

const pixels = tf.image.decodeImage(new Uint8Array(0)) satisfies tf.Tensor<"uint8">;
tf.image.resize(pixels, [2, 2]) satisfies tf.Tensor<"float32">;
tf.image.resize(pixels, [2, 2], { method: "nearest" }) satisfies tf.Tensor<"uint8">;
tf.image.flipLeftRight(pixels) satisfies tf.Tensor<"uint8">;
tf.image.convertImageDtype(pixels, "float16") satisfies tf.Tensor<"float16">;

// @ts-expect-error: HSV needs floats
tf.image.rgbToHsv(pixels);
// @ts-expect-error: a PNG holds integers
tf.image.encodePng(tf.tensor([[[0.5]]]));
// @ts-expect-error: there is no such method
tf.image.resize(pixels, [2, 2], { method: "cubic" });
