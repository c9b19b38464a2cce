import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { topologicalOrder } from "../../src/compiler/primitives.ts";
import { input, scalar } from "../../src/compiler/value.ts";
import { canVectorize } from "../../src/compiler/vectorizable.ts";
import { getOp } from "../../src/core/dispatch.ts";
import * as tf from "../../src/index.ts";
import type { DefinedOp } from "../../src/ops/define.ts";
import { power } from "../../src/ops/math/formulas.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { type Run, testEveryMode } from "../support/modes.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";

type Interval = readonly [low: number, high: number];

const int32 = (values: tf.Values) => tf.tensor(values, { dtype: "int32" });
const float64 = (values: tf.Values) => tf.tensor(values, { dtype: "float64" });

function call(run: Run, op: string, inputs: tf.Tensor[], attrs = {}): tf.Tensor {
  return run((args: tf.Tensor[]) => tf.execute(op, args, attrs)[0], inputs);
}

/** An odd length leaves a tail after any number of vector lanes. */
function forLargeLengths(check: (length: number, seed: number) => void): void {
  const lengths = fc.integer({ min: 5000, max: 10_000 }).map((half) => 2 * half + 1);
  fc.assert(fc.property(lengths, fc.nat(1000), check), { seed: 1, numRuns: 1, endOnFailure: true });
}

const floorMod = (x: number, y: number) => (x % y !== 0 && x % y < 0 !== y < 0 ? (x % y) + y : x % y);

const FUNCTIONS: [op: string, reference: (...values: number[]) => number, ...domains: Interval[]][] = [
  ["Abs", Math.abs, [-9, 9]],
  ["Sign", Math.sign, [-9, 9]],
  ["Floor", Math.floor, [-9, 9]],
  ["Ceil", Math.ceil, [-9, 9]],
  ["Square", (x) => x * x, [-9, 9]],
  ["Reciprocal", (x) => 1 / x, [-9, 9]],
  ["Rsqrt", (x) => x ** -0.5, [0, 99]],
  ["Exp", Math.exp, [-80, 80]],
  ["Expm1", Math.expm1, [-1, 1]],
  ["Log", Math.log, [0, 99]],
  ["Log1p", Math.log1p, [-1, 1]],
  ["Sigmoid", (x) => 1 / (1 + Math.exp(-x)), [-80, 80]],
  ["Tan", Math.tan, [-1.5, 1.5]],
  ["Asin", Math.asin, [-1.1, 1.1]],
  ["Acos", Math.acos, [-1.1, 1.1]],
  ["Atan", Math.atan, [-5, 5]],
  ["Sinh", Math.sinh, [-89.3, 89.3]],
  ["Cosh", Math.cosh, [-89.3, 89.3]],
  ["Tanh", Math.tanh, [-9, 9]],
  ["Asinh", Math.asinh, [-9, 9]],
  ["Acosh", Math.acosh, [-2, 9]],
  ["Atanh", Math.atanh, [-1.1, 1.1]],
  ["Sub", (x, y) => x - y, [-9, 9], [-9, 9]],
  ["DivNoNan", (x, y) => x / y, [-9, 9], [-9, 9]],
  ["SquaredDifference", (x, y) => (x - y) ** 2, [-9, 9], [-9, 9]],
  ["Maximum", Math.max, [-9, 9], [-9, 9]],
  ["Pow", (x, y) => x ** y, [0, 9], [-3, 3]],
  ["Xlogy", (x, y) => x * Math.log(y), [-9, 9], [0, 9]],
  ["Atan2", Math.atan2, [-9, 9], [-9, 9]],
  ["FloorMod", floorMod, [-999, 999], [-9, 9]],
  ["TanhGrad", (y, dy) => dy * (1 - y * y), [-0.9, 0.9], [-9, 9]],
  ["ClipByValue", (x, low, high) => Math.max(Math.min(x, high), low), [-9, 9], [-5, 0], [0, 5]],
];

describe.each(FUNCTIONS)("%s", (name, reference, ...domains) => {
  testEveryMode("agrees with JavaScript over many float32 values", (run) =>
    forLargeLengths((length, seed) => {
      const columns = domains.map((domain, i) => seededNumbers(length, seed + i, ...domain));
      const expected = columns[0].map((_, i) => reference(...columns.map((column) => column[i])));

      const actual = call(
        run,
        name,
        columns.map((column) => tf.tensor(column)),
      );

      expectClose(actual, expected, { rtol: 1e-5, atol: 0 });
    }),
  );

  test("lowers to vector code", () => {
    const op = getOp(name) as DefinedOp;
    const inputs = domains.map(() => input("float32", [9]));
    const attrs = { T: "float32" };

    expect(canVectorize(op.lower(inputs, attrs, op.infer(inputs, attrs))!)).toBe(true);
  });
});

testEveryMode("a float32 remainder is exact, however large the quotient", (run) => {
  const spread = (seed: number) =>
    seededNumbers(5001, seed, -120, 120).map((power, i) => (i % 3 ? 1 : -1) * 2 ** power);
  const [x, y] = [spread(1).with(0, 1), spread(2).with(0, 0.1)];
  // A subnormal result may be flushed to zero.
  const tolerance = { rtol: 0, atol: 2 ** -126 };

  expectClose(
    call(run, "Mod", [tf.tensor(x), tf.tensor(y)]),
    x.map((value, i) => value % y[i]),
    tolerance,
  );
});

test("a small constant exponent costs only multiplications", () => {
  const cube = power(input("float32", [9]), scalar(3, "float32"));

  const steps = topologicalOrder([cube]).map(({ primitive }) =>
    primitive.kind === "map" ? primitive.op : primitive.kind,
  );

  expect(steps).toEqual(["input", "mul", "mul"]);
});

testEveryMode("Pow with a constant exponent keeps the special cases", (run) => {
  const bases = [-2, -0, 0.5, Number.NEGATIVE_INFINITY, Number.NaN];
  for (const exponent of [0, 1, 2, 3, 7, -1, -2, 0.5]) {
    const actual = run((x) => tf.pow(x, exponent), tf.tensor(bases));

    expectClose(
      actual,
      bases.map((base) => base ** exponent),
    );
  }
});

describe("integers", () => {
  testEveryMode("int32 products wrap", (run) => {
    expect(call(run, "Mul", [int32(123456789), int32(987654321)]).item()).toBe(-67153019);
  });

  testEveryMode("int64 sums are exact beyond 2 ** 53", (run) => {
    expect(run((x) => tf.add(x, 1), tf.tensor(9007199254740993n)).item()).toBe(9007199254740994n);
  });

  test("a number that int32 cannot hold is refused", () => {
    expectStatus(() => int32(3e9), "INVALID_ARGUMENT", /3000000000/);
    expectStatus(() => tf.add(int32(1), 3e9), "INVALID_ARGUMENT", /3000000000/);
  });

  testEveryMode("division by zero is an error", (run) => {
    for (const op of ["Div", "RealDiv", "FloorDiv", "TruncateDiv", "FloorMod", "Mod", "TruncateMod"]) {
      for (const dtype of ["int32", "int64"] as const) {
        const divisors = tf.tensor(new Array(1001).fill(3).with(1000, 0), { dtype });

        expectStatus(() => call(run, op, [tf.tensor(7, { dtype }), divisors]), "INVALID_ARGUMENT", /division by zero/);
      }
    }
  });

  testEveryMode("the least int32 divided by -1 wraps", (run) => {
    expect(call(run, "FloorDiv", [int32(-(2 ** 31)), int32(-1)]).item()).toBe(-(2 ** 31));
  });
});

testEveryMode("Select takes whole branches, rows or elements, and routes gradients likewise", (run) => {
  const choose = (condition: tf.Tensor, t: tf.Tensor) => {
    const tape = new tf.GradientTape();
    const chosen = tape.record(() => {
      tape.watch(t);
      return tf.execute("Select", [condition, t, tf.negative(t)])[0];
    });
    return [chosen, tf.convertToTensor(tape.gradient([chosen], [t])[0]!)];
  };
  const t = tf.tensor([1, 2, 3, 4], { shape: [2, 2] });
  const cases: [tf.Values, number[]][] = [
    [false, [-1, -2, -3, -4]],
    [
      [true, false],
      [1, 2, -3, -4],
    ],
    [
      [
        [true, false],
        [false, true],
      ],
      [1, -2, -3, 4],
    ],
  ];
  for (const [condition, expected] of cases) {
    const [chosen, gradient] = run(choose, tf.tensor(condition), t);

    expectClose(chosen, expected);
    expectClose(gradient, expected.map(Math.sign));
  }
  expectStatus(() => run(choose, tf.tensor([true, false, true]), t), "INVALID_ARGUMENT", /Select/);
});

testEveryMode("BatchMatMulV2 agrees with a naive product", (run) => {
  const size = fc.integer({ min: 1, max: 45 });
  const property = fc.property(size, size, size, fc.boolean(), fc.boolean(), (rows, depth, columns, adj_x, adj_y) => {
    const x = seededTensor(adj_x ? [3, depth, rows] : [3, rows, depth], 1);
    const y = seededTensor(adj_y ? [columns, depth] : [depth, columns], 2);
    const [left, right] = [x.dataSync(), y.dataSync()];
    const expected = Array.from({ length: 3 * rows * columns }, (_, at) => {
      const [start, i, j] = [
        Math.floor(at / (rows * columns)) * rows * depth,
        Math.floor(at / columns) % rows,
        at % columns,
      ];
      let sum = 0;
      for (let k = 0; k < depth; k++) {
        sum += left[start + (adj_x ? k * rows + i : i * depth + k)] * right[adj_y ? j * depth + k : k * columns + j];
      }
      return sum;
    });

    expectClose(call(run, "BatchMatMulV2", [x, y], { adj_x, adj_y }), expected, { atol: 1e-5 });
  });
  fc.assert(property, { seed: 1, numRuns: 6 });
});

testEveryMode("Bucketize and Bincount agree with counting by hand", (run) =>
  forLargeLengths((length, seed) => {
    const values = seededNumbers(length, seed);
    const boundaries = [...seededNumbers(13, seed + 1).sort()];
    const expected = Array.from(values, (value) => boundaries.filter((boundary) => boundary <= value).length);
    const counts = boundaries.map((_, bin) => expected.filter((bucket) => bucket === bin).length);

    const buckets = call(run, "Bucketize", [tf.tensor(values)], { boundaries });

    expectClose(buckets, expected);
    expectClose(call(run, "Bincount", [buckets, int32(13), int32([])]), counts);
  }),
);

describe("special functions", () => {
  const precise = { rtol: 1e-11, atol: 0 };

  test("have their closed forms", () => {
    const { PI, E, LN2 } = Math;
    expectClose(
      tf.lgamma(float64([0.5, 21, -0.5])),
      [PI ** 0.5, 2432902008176640000, 2 * PI ** 0.5].map(Math.log),
      precise,
    );
    expectClose(tf.zeta(float64([2, 4]), 1), [PI ** 2 / 6, PI ** 4 / 90], precise);
    expectClose(tf.igammac(1, float64([0.5, 100])), [E ** -0.5, E ** -100], precise);
    expectClose(tf.betainc(0.5, 0.5, float64([0.25, 0.75])), [1 / 3, 2 / 3], precise);
    expectClose(tf.spence(float64([0.5, 2])), [PI ** 2 / 12 - LN2 ** 2 / 2, -(PI ** 2) / 12], precise);
  });

  test("erfcinv undoes erfc far into the tail", () => {
    const x = float64([-2, 0.01, 0.4, 3, 26]);

    expectClose(tf.erfcinv(tf.erfc(x)), x, precise);
  });

  test("stay right, and end, for huge arguments", () => {
    // A gamma distribution of a large shape a has 1 / 2 + 1 / (3 * sqrt(2 * pi * a)) of its mass below its mean.
    const shapes = [1e7, 1e10, 1e30];
    const masses = shapes.map((a) => 0.5 + 1 / (3 * Math.sqrt(2 * Math.PI * a)));
    expectClose(tf.igamma(float64(shapes), shapes), masses, { rtol: 1e-9, atol: 0 });
    expectClose(tf.betainc(1e6, 1e6, float64(0.5)), [0.5], { rtol: 1e-9, atol: 0 });
    expectClose(tf.zeta(2, float64(0.5 - 1e15)), [Math.PI ** 2], precise);
  });
});

describe("partial shapes", () => {
  const cases: [op: string, inputs: tf.PartialShape[], expected: tf.PartialShape, attrs?: object][] = [
    ["Maximum", [[-1, 1], [3]], [-1, 3]],
    ["Atan2", [null, [3]], null],
    ["Equal", [[-1], [3]], null, { incompatible_shape_error: false }],
    ["Equal", [[2], [3]], [], { incompatible_shape_error: false }],
    [
      "SqrtGrad",
      [
        [-1, 2],
        [3, -1],
      ],
      [3, 2],
    ],
    ["MatMul", [null, [5, -1]], [-1, 5], { transpose_b: true }],
    [
      "BatchMatMulV2",
      [
        [-1, 1, 2, -1],
        [7, 3, 4],
      ],
      [-1, 7, 2, 4],
    ],
    ["Cross", [[2, -1], null], [2, 3]],
    ["Betainc", [[], [-1, 2], [4, -1]], [4, 2]],
    ["Range", [[], [], null], [-1]],
  ];

  test.each(cases)("%s of %j gives %j", (name, shapes, expected, attrs = {}) => {
    const inputs = shapes.map((shape) => ({ dtype: "float32" as const, shape }));

    const [result] = (getOp(name) as DefinedOp).infer(inputs, { T: "float32", ...attrs });

    expect(result.shape).toEqual(expected);
  });
});
