// Small differentiable programs with branches, loops and arrays.

import * as tf from "../../src/index.ts";

export type Float = tf.Tensor<"float32">;
export type Program = (x: Float) => Float;

const int = (value: number) => tf.tensor(value, { dtype: "int32" });
export const input = tf.reshape(tf.tensor([0.3, -0.2, 0.9, 0.4, 0.1, -0.5]), [2, 3]);
export const matrix = tf.reshape(tf.tensor([0.5, -0.3, 0.2, 0.1, 0.4, -0.6, 0.7, 0.3, -0.2]), [3, 3]);
const captured = tf.tensor(0.7);

export const isPositive = (x: Float) => tf.greater(tf.reduceSum(x), 0);

export function repeat(
  count: tf.TensorLike<"int32">,
  step: (x: Float, i: tf.Tensor<"int32">) => Float,
  initial: Float,
): Float {
  return tf.whileLoop(
    (i) => tf.less(i, count),
    (i, x) => [tf.add(i, 1), step(x, i)],
    [int(0), initial],
  )[1];
}

/** The programs, which all use `weights`, and what turns one into the program for its gradients. */
export function flowPrograms(weights: Float) {
  const layer = (x: Float): Float => tf.tanh(tf.reshape(tf.matmul(tf.reshape(x, [-1, 3]), weights), tf.shape(x)));

  const programs: Record<string, Program> = {
    branches: (x) =>
      tf.cond(
        isPositive(x),
        () => tf.multiply(layer(x), captured),
        () => tf.square(x),
      ),
    cases: (x) =>
      tf.switchCase(tf.cast(isPositive(x), "int32"), [() => tf.multiply(tf.sin(x), captured), () => layer(layer(x))], {
        default: () => x,
      }),
    loop: (x) => repeat(3, (h) => tf.add(layer(h), tf.multiply(x, captured)), x),
    "loop of no iterations": (x) => repeat(0, layer, tf.square(x)),
    "variables that reach the result only in later iterations": (x) =>
      tf.whileLoop(
        (i) => tf.less(i, 4),
        (i, _, b, c) => [tf.add(i, 1), tf.sin(b), tf.multiply(c, captured), layer(x)],
        [int(0), tf.zerosLike(x), tf.zerosLike(x), tf.onesLike(x)],
      )[1],
    "nested loops": (x) => repeat(3, (h, i) => repeat(i, (g) => tf.multiply(layer(g), x), tf.add(h, captured)), x),
    "branches in a loop": (x) => repeat(3, (h) => tf.subtract(programs.branches(h), 0.6), x),
    "loop in a branch": (x) =>
      tf.cond(
        isPositive(x),
        () => programs.loop(x),
        () => tf.exp(x),
      ),
    "growing shape": (x) =>
      tf.whileLoop(
        (h) => tf.less(tf.size(h), 20),
        (h) => [tf.concat([layer(h), tf.multiply(h, captured)], 0)],
        [x],
        { shapeInvariants: [null] },
      )[0],
    "custom and recomputed gradients in a loop": (x) => {
      const steeper = tf.customGradient((h: Float) => [tf.sin(h), (upstream) => tf.multiply(upstream, tf.exp(h))]);
      return repeat(2, (h) => steeper(tf.recomputeGrad(layer)(h)), x);
    },
    mapFn: (x) => tf.mapFn((row) => tf.multiply(layer(row), captured), x),
    scan: (x) => tf.scan((h, row) => layer(tf.add(tf.multiply(h, captured), row)), x, { reverse: true }),
    "rows of a variable": (x) => repeat(2, (h, i) => tf.multiply(h, tf.gather(weights, i)), x),
    "overwritten and reread items": (x) => {
      const array = new tf.TensorArray("float32", { dynamicSize: true }).unstack(x);
      const changed = array.write(0, layer(array.read(1))).write(3, array.read(0));
      return tf.concat(
        [changed.gather([0, 3, 0]), tf.reshape(changed.scatter([1], tf.ones([1, 3])).concat(), [-1, 3])],
        0,
      );
    },
  };

  /** The gradients of the sum of squares of `program`, for the input, the variable and the captured tensor. */
  function gradientsOf(program: Program, x: Float): Float[] {
    const tape = new tf.GradientTape();
    const sources = [x, weights, captured];
    const loss = tape.record(() => {
      tape.watch(sources);
      return tf.reduceSum(tf.square(program(x)));
    });
    return tape
      .gradient(loss, sources)
      .map((found, i) => (found ? tf.convertToTensor(found) : tf.zerosLike(sources[i])));
  }

  const slopeOf =
    (program: Program): Program =>
    (x) =>
      tf.concat(
        gradientsOf(program, x).map((gradient) => tf.reshape(gradient, [-1])),
        0,
      );

  return { programs, slopeOf };
}
