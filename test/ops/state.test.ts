import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryBackend, testEveryMode } from "../support/modes.ts";
import { seededNumbers } from "../support/random.ts";

/** The step, its attributes, the variables, the other inputs, and the variables as TensorFlow leaves them. */
// biome-ignore format: one row for each case
const steps: [string, Record<string, boolean>, number[][], (number | number[])[], number[][]][] = [
  ["GradientDescent", {}, [[1, -2]], [0.1, [0.75, -3]], [[0.925, -1.7]]],
  ["Momentum", {}, [[1, -2], [0.5, 0.25]], [0.1, [0.75, -3], 0.9], [[0.88, -1.7225], [1.2, -2.775]]],
  ["Momentum", { use_nesterov: true }, [[1, -2], [0.5, 0.25]], [0.1, [0.75, -3], 0.9], [[0.817, -1.4502499], [1.2, -2.775]]],
  ["KerasMomentum", {}, [[1, -2], [0.5, 0.25]], [0.1, [0.75, -3], 0.9], [[1.375, -1.475], [0.375, 0.525]]],
  ["KerasMomentum", { use_nesterov: true }, [[1, -2], [0.5, 0.25]], [0.1, [0.75, -3], 0.9], [[1.2625, -1.2275], [0.375, 0.525]]],
  ["Adagrad", {}, [[1, -2], [0.5, 0.25]], [0.1, [0.75, -3]], [[0.9272393, -1.9013606], [1.0625, 9.25]]],
  ["Adagrad", { update_slots: false }, [[1, -2], [0.5, 0.25]], [0.1, [0.75, -3]], [[0.89393395, -1.4], [0.5, 0.25]]],
  ["AdagradV2", {}, [[1, -2], [0.5, 0.25]], [0.1, 0.01, [0.75, -3]], [[0.9279384, -1.9016838], [1.0625, 9.25]]],
  ["Adadelta", {}, [[1, -2], [0.5, 0.25], [0.125, 1]], [0.1, 0.8, 0.01, [0.75, -3]], [[0.96187717, -1.7873409], [0.5125, 1.9999999], [0.12906699, 1.7044775]]],
  ["CenteredRMSProp", {}, [[1, -2], [0.25, -0.125], [0.5, 0.25], [0.125, -1]], [0.1, 0.8, 0.9, 0.01, [0.75, -3]], [[0.7689146, -0.8566679], [0.35, -0.7], [0.5125, 1.9999999], [0.23108542, -1.1433321]]],
  ["RMSProp", {}, [[1, -2], [0.5, 0.25], [0.125, -1]], [0.1, 0.8, 0.9, 0.01, [0.75, -3]], [[0.78374285, -0.88839626], [0.5125, 1.9999999], [0.21625717, -1.1116037]]],
  ["Adam", {}, [[1, -2], [0.125, -1], [0.5, 0.25]], [0.81, 0.64, 0.1, 0.9, 0.8, 0.01, [0.75, -3]], [[0.91843057, -1.7339251], [0.18750001, -1.2], [0.5125, 1.9999999]]],
  ["Adam", { use_nesterov: true }, [[1, -2], [0.125, -1], [0.5, 0.25]], [0.81, 0.64, 0.1, 0.9, 0.8, 0.01, [0.75, -3]], [[0.8939597, -1.694014], [0.18750001, -1.2], [0.5125, 1.9999999]]],
];

for (const [name, attrs, initial, inputs, expected] of steps) {
  testEveryMode(`ResourceApply${name} ${JSON.stringify(attrs)} takes TensorFlow's step`, (run) => {
    const variables = initial.map((values) => tf.variable(values));
    run(() => tf.execute(`ResourceApply${name}`, [...variables.map(({ handle }) => handle), ...inputs], attrs));
    for (const [i, variable] of variables.entries()) expectClose(variable, expected[i]);
  });
}

for (const [name, attrs, initial, inputs] of steps.filter(([name]) => !["GradientDescent", "Adam"].includes(name))) {
  testEveryMode(`ResourceSparseApply${name} ${JSON.stringify(attrs)} steps a row once for each mention`, (run) => {
    const at = inputs.findIndex(Array.isArray);
    const rows = [
      [0.75, -3],
      [1, 2],
      [-2, 0.5],
    ];
    const stepped = (gradients: number[][]) => {
      const variables = initial.map((values) => tf.variable(values));
      for (const gradient of gradients)
        tf.execute(
          `ResourceApply${name}`,
          [...variables.map(({ handle }) => handle), ...inputs.with(at, gradient)],
          attrs,
        );
      return variables;
    };
    const expected = [stepped([rows[1]]), stepped([]), stepped([rows[0], rows[2]])];

    const tables = initial.map((values) => tf.variable([values, values, values]));
    const operands = [...inputs.slice(0, at), rows, tf.tensor([2, 0, 2], { dtype: "int32" }), ...inputs.slice(at + 1)];
    run(() => tf.execute(`ResourceSparseApply${name}`, [...tables.map(({ handle }) => handle), ...operands], attrs));
    for (const [i, table] of tables.entries()) expectClose(table, tf.stack(expected.map((row) => row[i].read())));
  });
}

testEveryMode("rows of a large variable change in place, and no value that was read changes", (run) => {
  const initial = tf.ones([2 ** 16, 2]);
  const table = tf.variable(initial);
  const [between, picked] = run(() => {
    table.scatterAdd({
      indices: [5, 9, 5],
      values: [
        [1, 2],
        [3, 4],
        [5, 6],
      ],
    });
    const value = table.read();
    table.scatterUpdate({ indices: [[9], [0]], values: 0 });
    const rows = tf.gather(table, [[5, 9]]);
    table.scatterSub({ indices: 5, values: [1, 1] });
    return [value, rows];
  });
  expectClose(
    picked,
    tf.tensor([
      [
        [7, 9],
        [0, 0],
      ],
    ]),
  );
  expectClose(tf.gather(between, [0, 5, 9]), [1, 1, 7, 9, 4, 5]);
  expectClose(tf.gather(table, [0, 1, 5, 9]), [0, 0, 1, 1, 6, 8, 0, 0]);
  expectClose(tf.gather(initial, [5]), [1, 1]);
  expectStatus(() => table.scatterAdd({ indices: [0, 2 ** 16], values: 1 }), "INVALID_ARGUMENT", /65536/);
  expectClose(tf.gather(table, [0]), [0, 0]);
});

test("a step does not broadcast", () => {
  const { handle } = tf.variable([1, 2]);
  expectStatus(() => tf.execute("ResourceApplyGradientDescent", [handle, 0.1, [1]]), "INVALID_ARGUMENT", /delta/);
  expectStatus(() => tf.execute("ResourceApplyGradientDescent", [handle, [1, 1], [1, 1]]), "INVALID_ARGUMENT", /alpha/);
});

describe.each([
  ["scatterUpdate", [4, 20, 5], [10, 2, 30]],
  ["scatterAdd", [14, 20, 37], [10, 22, 30]],
  ["scatterSub", [6, 20, 23], [10, 18, 30]],
  ["scatterMul", [40, 20, 300], [10, 40, 30]],
  ["scatterDiv", [2.5, 20, 3], [10, 10, 30]],
  ["scatterMin", [4, 20, 2], [10, 2, 30]],
  ["scatterMax", [10, 20, 30], [10, 20, 30]],
] as const)("%s", (method, afterRows, afterScalar) => {
  const initial = [[10], [20], [30]];

  testEveryMode("applies repeated indices in order", (run) => {
    const variable = tf.variable(initial);
    run(() => void variable[method]({ indices: [2, 0, 2], values: [[2], [4], [5]] }));
    expectClose(variable, afterRows);
  });

  test("takes a scalar index and a scalar value", () => {
    expectClose(tf.variable(initial)[method]({ indices: 1, values: 2 }), afterScalar);
  });

  testEveryMode("leaves the variable alone when an index is out of range", (run) => {
    const variable = tf.variable(initial);
    const update = (indices: tf.Tensor<"int64">) => void variable[method]({ indices, values: 2 });
    for (const index of [3n, -1n]) expectStatus(() => run(update, tf.tensor([0n, index])), "INVALID_ARGUMENT");
    expectClose(variable, initial.flat());
  });

  test("refuses values of another shape", () => {
    expectStatus(() => tf.variable(initial)[method]({ indices: [0, 1], values: [1] }), "INVALID_ARGUMENT", /\[2, 1\]/);
  });
});

testEveryMode("tuple scatters change single elements, and no earlier read", (run) => {
  const variable = tf.variable([
    [1, 2],
    [3, 4],
  ]);
  const before = run(() => {
    const value = variable.read();
    variable
      .scatterNdUpdate([[0, 1]], [9])
      .scatterNdAdd(
        [
          [1, 0],
          [1, 0],
        ],
        [10, 20],
      )
      .scatterNdSub([1], [[1, 1]]);
    return value;
  });
  expectClose(variable, [1, 9, 32, 3]);
  expectClose(before, [1, 2, 3, 4]);
});

testEveryMode("a gather from a variable has a gradient for only the rows that it read", (run) => {
  const table = tf.variable([
    [1, 2],
    [3, 4],
    [5, 6],
  ]);
  const gradient = run(
    (ids) => {
      const tape = new tf.GradientTape();
      return tape.gradient(
        tape.record(() => [tf.gather(table, ids), tf.gatherNd(table, [[0]])]),
        table,
      );
    },
    tf.tensor([[2n, 2n]]),
  );
  expect((gradient as tf.IndexedSlices).values.shape).toEqual([3, 2]);
  expectClose(tf.convertToTensor(gradient!), [1, 1, 0, 0, 2, 2]);
});

testEveryMode("VariableShape and a batched ResourceGather see the latest value", (run) => {
  const variable = tf.variable([[0]], { shape: [null, null] });
  const [shape, picked] = run(() => {
    const { handle } = variable.assign([
      [1, 2, 3],
      [4, 5, 6],
    ]);
    return [
      ...tf.execute("VariableShape", [handle]),
      ...tf.execute("ResourceGather", [handle, [2, 0]], { dtype: "float32", batch_dims: 1 }),
    ];
  });
  expectClose(shape, [2, 3]);
  expectClose(picked, [3, 4]);
});

test("DestroyResourceOp leaves an eager variable to its owner, as TensorFlow does", () => {
  const variable = tf.variable([1]);
  tf.execute("DestroyResourceOp", [variable.handle]);
  expectClose(variable, [1]);
});

test("a lookup of many rows of a large variable sees an update made in place, and keeps its own values", () => {
  const [rows, width] = [5000, 70];
  const table = tf.variable(tf.tile(tf.reshape(tf.range(0, rows, 1, { dtype: "float32" }), [rows, 1]), [1, width]));
  const indices = Array.from({ length: 4000 }, (_, i) => (i * 7) % rows);
  const lastColumn = (x: tf.Tensor): unknown => tf.gather(x, width - 1, { axis: 1 }).arraySync();

  const before = tf.gather(table, indices);
  table.scatterAdd({ indices: [7], values: 100 });

  expect(lastColumn(tf.gather(table, indices))).toEqual(indices.with(1, 107));
  expect(lastColumn(before)).toEqual(indices);
});

testEveryBackend("many updates of a large variable's rows apply in order, and no value that was read changes", () => {
  const updaters = {
    scatterAdd: (a: number, b: number) => a + b,
    scatterSub: (a: number, b: number) => a - b,
    scatterMul: (a: number, b: number) => a * b,
    scatterMin: Math.min,
    scatterMax: Math.max,
    scatterUpdate: (_: number, b: number) => b,
  };
  for (const [rows, width, count, reached = rows - 1] of [
    [3000, 70, 2500],
    [2000, 150, 1100],
    [70_000, 1, 400],
    [20_000, 4, 40, 10],
  ]) {
    const expected = seededNumbers(rows * width, 1);
    const table = tf.variable(tf.tensor(expected.slice(), { shape: [rows, width] }));
    const [before, initial] = [table.read(), expected.slice()];
    for (const [seed, [method, combine]] of Object.entries(updaters).entries()) {
      const indices = Array.from(seededNumbers(count, seed + 2, 0, reached), Math.floor);
      const updates = seededNumbers(count * width, seed + 9);
      table[method as "scatterAdd"]({ indices, values: tf.tensor(updates, { shape: [count, width] }) });
      for (const [i, row] of indices.entries())
        for (let j = 0; j < width; j++)
          expected[row * width + j] = combine(expected[row * width + j], updates[i * width + j]);
    }
    expectClose(table.read(), tf.tensor(expected, { shape: [rows, width] }), { rtol: 0, atol: 0 });
    expectClose(before, tf.tensor(initial, { shape: [rows, width] }), { rtol: 0, atol: 0 });
  }
});
