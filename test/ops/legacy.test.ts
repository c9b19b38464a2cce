// TensorFlow no longer runs this op, so it is compared with the formula that replaced it.

import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";
import { seededTensor } from "../support/random.ts";

testEveryMode("BatchNormWithGlobalNormalization and its gradients are those of batchNormalization", (run) => {
  const inputs = [seededTensor([2, 3, 2, 4], 1), ...[2, 3, 4, 5].map((seed) => tf.abs(seededTensor([4], seed)))];
  const [t, m, v, beta, gamma] = inputs;
  const withGradients = (compute: () => tf.Tensor): tf.Tensor[] => {
    const tape = new tf.GradientTape();
    const result = tape.record(() => {
      tape.watch(inputs);
      return tf.square(compute());
    });
    return [
      result,
      ...tape.gradient(result, inputs).map((slope) => (slope ? tf.convertToTensor(slope) : tf.zeros([4]))),
    ];
  };
  for (const scales of [true, false]) {
    const attrs = { variance_epsilon: 0.25, scale_after_normalization: scales };
    const actual = run(() => withGradients(() => tf.execute("BatchNormWithGlobalNormalization", inputs, attrs)[0]));
    const expected = withGradients(() => tf.nn.batchNormalization(t, m, v, beta, scales ? gamma : null, 0.25));
    for (const [i, each] of actual.entries()) expectClose(each, expected[i], { rtol: 1e-5, atol: 1e-5 });
  }
});
