import * as tf from "tensorloom";

const spectrum = tf.signal.rfft(tf.tensor([1, 2], { dtype: "float64" })) satisfies tf.Tensor<"complex128">;
tf.signal.irfft(spectrum) satisfies tf.Tensor<"float64">;
tf.signal.stft([1, 2, 3], 2, 1, { windowFn: tf.signal.hammingWindow }) satisfies tf.Tensor<"complex64">;

// @ts-expect-error: fft needs complex numbers
tf.signal.fft(tf.tensor([1, 2]));
// @ts-expect-error: rfft needs real numbers
tf.signal.rfft(spectrum);
