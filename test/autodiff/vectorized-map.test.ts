// Each function is vectorised, and compared with calling it on one row after another.

import { expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectStatus } from "../support/expect.ts";

let seed = 0;
const random = (...shape: number[]): any =>
  tf.random.statelessUniform(shape, [++seed, 1], { minval: 0.5, maxval: 1.5 });
const ints = (values: any): any => tf.tensor(values, { dtype: "int32" });
const [matrix, filter, vector] = [random(4, 5), random(2, 2, 4, 2), random(4)];
const image = (x: any) => tf.reshape(tf.tile(x, [4, 1]), [2, 3, 2, 4]);
const idsOf = (x: any) => tf.argMax(x, { axis: 0, outputType: "int32" });

/** Each takes a 3x4 row, and a vector of 4. */
const RULED: Record<string, (x: any, v: any) => any> = {
  broadcasting: (x, v) => tf.where(tf.greater(x, v), tf.exp(x.mul(v)), tf.add(random1, v.sum())),
  activations: (x, v) => tf.addN([tf.nn.relu(x.sub(1)), tf.tanh(x), tf.nn.softmax(x), tf.nn.biasAdd(shared, v)]),
  reductions: (x) => [x.sum({ axis: 0 }), x.max({ axis: -1 }), x.mean(), tf.cumsum(x, { axis: 1 }), idsOf(x)],
  moves: (x, v) => [
    tf.transpose(x),
    tf.concat([x, shared], 0),
    tf.stack([v, vector], { axis: 1 }),
    ...tf.split(x, 2, { axis: 1 }),
    ...tf.unstack(x),
    tf.pad(x, [
      [1, 0],
      [0, 2],
    ]),
    tf.slice(x, "::-1", tf.newAxis, 2),
    tf.squeeze(tf.expandDims(x, 0), { axis: 0 }),
    tf.broadcastTo(v, [2, 3, 4]),
    tf.fill([2], v.sum()),
    tf.shape(x),
  ],
  gathers: (x, v) => [
    tf.gather(x, ints([2, 0]), { axis: 1 }),
    tf.gather(matrix, idsOf(x), { axis: 1 }),
    tf.gather(v, idsOf(x)),
    tf.oneHot(idsOf(x), 3),
  ],
  products: (x, v) => [
    tf.matmul(x, matrix),
    tf.matmul(shared, x, { transposeB: true }),
    tf.matmul(x, x, { transposeA: true }),
    tf.matmul(tf.reshape(x, [3, 1, 4]), matrix),
    tf.einsum("ij,j->i", x, v),
    tf.einsum("...j,jk->...k", x, matrix),
  ],
  images: (x) => [
    tf.nn.conv2d(image(x), filter, 1, "SAME"),
    tf.nn.maxPool2d(image(x), 2, 1, "VALID"),
    tf.nn.avgPool2d(image(x), 2, 1, "SAME"),
  ],
  matrices: (x) => tf.linalg.inv(tf.add(tf.matmul(x, x, { transposeB: true }), tf.eye(3))),
  constant: () => vector,
};
const [shared, random1] = [random(3, 4), random(2, 1, 1)];

const LOOPED: typeof RULED = {
  "an op without a rule": (x, v) => tf.tensorScatterNdAdd(x, ints([[1]]), tf.expandDims(v, 0)),
  "a branch": (x, v) =>
    tf.cond(
      tf.greater(v.sum(), 4),
      () => x.mul(2),
      () => x.neg(),
    ),
  "a loop over lists": (x, v) => tf.scan((sum: any, row: any) => sum.mul(0.5).add(row), x, { initializer: v }),
  "shapes that differ by row": (x) => tf.booleanMask(x, tf.greater(x, 1)).sum(),
};

function expectSame(actual: any, expected: any) {
  for (const [i, tensor] of [expected].flat().entries()) {
    const found = [actual].flat()[i];
    expect([found.dtype, found.shape]).toEqual([tensor.dtype, tensor.shape]);
    const [a, b] = [found.dataSync(), tensor.dataSync()];
    for (let k = 0; k < b.length; k++) expect(Math.abs(a[k] - b[k])).toBeLessThan(1e-4 * (1 + Math.abs(b[k])));
  }
}

/** The gradient of a weighted sum of the float results, for both arguments. */
const gradientOf = (f: (x: any, v: any) => any) => (x: any, v: any) =>
  tf.grad(([x, v]: any) => {
    const floats = [f(x, v)].flat().filter(({ dtype }) => dtype === "float32");
    return tf.addN(floats.map((y) => tf.sin(y).sum()));
  })([x, v]);

for (const [name, f] of Object.entries({ ...RULED, ...LOOPED })) {
  test(`vectorizedMap: ${name}`, () => {
    const elems: any = [random(5, 3, 4), random(5, 4)];
    const options = { fallbackToWhileLoop: name in LOOPED };
    const map = (elems: any) => tf.vectorizedMap(([x, v]: any) => f(x, v), elems, options);
    const byRow = (g: typeof f) => (elems: any) => tf.mapFn(([x, v]: any) => g(x, v), elems);
    const expected = byRow(f)(elems);
    expectSame(map(elems), expected);
    const inputSignature = [[new tf.TensorSpec([null, 3, 4]), new tf.TensorSpec([null, 4])]];
    expectSame(tf.function(map, { inputSignature })(elems), expected);

    // The gradient of each row, inside the map and through it.
    const gradients = byRow(gradientOf(f))(elems);
    expectSame(
      tf.vectorizedMap(([x, v]: any) => gradientOf(f)(x, v), elems),
      gradients,
    );
    expectSame(gradientOf((x, v) => map([x, v]))(elems[0], elems[1]), gradients);
  });
}

test("an op without a rule is named if loops are ruled out", () => {
  const f = (x: any) => LOOPED["an op without a rule"](x, vector);
  const map = () => tf.vectorizedMap(f, random(2, 3, 4), { fallbackToWhileLoop: false });
  expectStatus(map, "UNIMPLEMENTED", /TensorScatterAdd/);
});

test("one row serves all, each row draws its own numbers, and effects happen for each row", () => {
  const [calls, weight] = [new tf.Variable(0), new tf.Variable(3)];
  const tape = new tf.GradientTape();
  const draws = tf.vectorizedMap(() => tf.random.uniform([]), tf.zeros([3]));
  const [sums, counts] = tape.record(() =>
    tf.vectorizedMap(
      ([a, b]) => {
        calls.assignAdd(1);
        return [a.mul(weight).add(b), calls.read()];
      },
      [tf.tensor([1, 2, 3]), tf.tensor([10])],
    ),
  );
  expect([sums.arraySync(), new Set(draws.dataSync()).size, counts.arraySync()]).toEqual([[13, 16, 19], 3, [1, 2, 3]]);
  expect(tf.convertToTensor(tape.gradient(sums, weight)!).item()).toBe(6);
});

test("a Hessian has no loop, and is the same in groups of rows", () => {
  const a = random(40, 40);
  const hessian = (parallelIterations?: number) => (x: tf.Tensor<"float32">) => {
    const tape = new tf.GradientTape();
    const slope = tape.record(() => {
      tape.watch(x);
      return tf.grad((x) => tf.matmul(tf.matmul(x, a), x, { transposeB: true }))(x);
    });
    return tf.reshape(tape.jacobian(slope, x, { parallelIterations })!, [40, 40]);
  };
  const [x, expected] = [random(1, 40), tf.add(a, tf.transpose(a))];
  for (const size of [undefined, 7])
    for (const f of [hessian(size), tf.function(hessian(size))]) expectSame(f(x), expected);
  expect(tf.function(hessian()).getConcreteFunction(x).toDot()).not.toMatch(/While/);
});
