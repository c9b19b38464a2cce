// A module with custom gradients of each kind, and what those gradients are at `POINTS`.

import * as tf from "../../src/index.ts";
import type { Floats, Unary } from "../support/derivatives.ts";

export const POINTS = [0.5, -1.25, 2];

const saved = (f: Unary) => tf.function(f, { inputSignature: [new tf.TensorSpec([null], "float32")] });

const softSign = tf.customGradient((t: Floats) => {
  const slope = tf.exp(t.mul(t).neg());
  return [tf.sign(t), (upstream) => upstream.mul(slope)];
});
const double = tf.customGradient((t: Floats) => [t.add(1), (upstream) => upstream.mul(2)]);

export class WithGradients extends tf.Module {
  readonly w = new tf.Variable(3);
  readonly innerTensor = saved((x) => softSign(x).add(softSign(x.mul(2))));
  readonly variable = saved(
    tf.customGradient((t: Floats) => [t.mul(this.w), (upstream) => [upstream.mul(this.w).mul(2), tf.reduceMax(t)]]),
  );
  readonly loop = saved(
    (x) =>
      tf.whileLoop(
        (i) => tf.less(i, 3),
        (i, t) => [tf.add(i, 1), double(t)],
        [tf.tensor(0), x],
      )[1],
  );
  readonly recomputed = saved(tf.recomputeGrad((t: Floats) => tf.sin(t.mul(this.w))));
}

/** By the argument and by `w`. */
export const GRADIENTS: Record<string, [number[], number]> = {
  innerTensor: [POINTS.map((t) => Math.exp(-t * t) + 2 * Math.exp(-4 * t * t)), 0],
  variable: [[6, 6, 6], 2],
  loop: [[8, 8, 8], 0],
  recomputed: [POINTS.map((t) => 3 * Math.cos(3 * t)), POINTS.reduce((sum, t) => sum + t * Math.cos(3 * t), 0)],
};
