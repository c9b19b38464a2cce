import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { testRecordedCalls } from "../fixtures/media/replay.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";
import { seededNumbers } from "../support/random.ts";

const { linalg } = tf;
const TIGHT = { rtol: 1e-9, atol: 1e-9 };
const A = [
  [1, 2],
  [3, 4],
];

type Precise = "float64" | "complex128";
type Matrix = tf.Tensor<Precise>;

function fromParts(parts: ArrayLike<number>, shape: readonly number[], dtype: Precise): Matrix {
  return tf.fromBytes(new Uint8Array(Float64Array.from(parts).buffer), { dtype, shape });
}

function sample(shape: readonly number[], dtype: Precise, seed = 1): Matrix {
  return fromParts(
    seededNumbers(
      shape.reduce((a, b) => a * b, dtype === "float64" ? 1 : 2),
      seed,
    ),
    shape,
    dtype,
  );
}

/** `left diag(values) rightᴴ` */
const rebuilt = (left: Matrix, values: tf.Tensor, right: Matrix): Matrix =>
  tf.matmul(tf.matmul(left, linalg.diag(tf.cast(values, left.dtype))), right, { adjointB: true });

function expectOrthonormal(x: Matrix): void {
  expectClose(tf.matmul(x, x, { adjointA: true }), tf.eye(x.shape[1], { dtype: x.dtype }), TIGHT);
}

/** The gradient of a fixed weighting of `f`'s result must agree with a central difference along a random direction. */
function expectGradient(f: (x: Matrix) => tf.Tensor, x: Matrix): void {
  const inner = (a: tf.Tensor, b: tf.Tensor) => {
    const [left, right] = [a, b].map((side) => side.dataSync() as Float64Array);
    return left.reduce((sum, part, i) => sum + part * right[i], 0);
  };
  const tape = new tf.GradientTape();
  const y = tape.record(() => {
    tape.watch(x);
    return f(x);
  });
  const [weights, direction] = [sample(y.shape, y.dtype as Precise, 7), sample(x.shape, x.dtype, 8)];
  const [gradient] = tape.gradient([y], [x], { outputGradients: [weights] });
  const at = (step: number) => inner(weights, f(tf.add(x, tf.multiply(direction, step))));
  expectClose([inner(tf.convertToTensor(gradient!), direction)], [(at(1e-6) - at(-1e-6)) / 2e-6], { rtol: 1e-5 });
}

describe.each(["float64", "complex128"] as const)("in %s", (dtype) => {
  const shapes = [
    [1, 1],
    [5, 5],
    [23, 7],
    [6, 19],
  ];
  const shifted = (size: number) => tf.add(sample([size, size], dtype), tf.multiply(tf.eye(size, { dtype }), size));

  test.each(shapes)("qr and svd rebuild a %d by %d matrix, also one of rank 1 or 0", (rows, columns) => {
    const low = tf.matmul(sample([rows, 1], dtype), sample([1, columns], dtype, 2));
    for (const a of [sample([rows, columns], dtype), low, tf.multiply(low, 0)]) {
      const { q, r } = linalg.qr(a);
      const { s, u, v } = linalg.svd(a);
      const full = linalg.svd(a, { fullMatrices: true });
      expectClose(tf.matmul(q, r), a, TIGHT);
      expectClose(rebuilt(u, s, v), a, TIGHT);
      for (const basis of [q, u, v, full.u, full.v]) expectOrthonormal(basis);
      expect([full.u.shape[1], full.v.shape[1]]).toEqual([rows, columns]);
      expectClose(linalg.svd(a, { computeUv: false }), s.dataSync().sort().reverse(), TIGHT);
    }
  });

  test.each([1, 2, 31])(
    "eigh rebuilds a matrix of size %d from its lower triangle, also with repeated values",
    (size) => {
      const [x, column] = [sample([size, size], dtype), sample([size, 1], dtype)];
      for (const a of [tf.add(x, linalg.adjoint(x)), tf.matmul(column, column, { adjointB: true })]) {
        const { e, v } = linalg.eigh(linalg.bandPart(a, -1, 0));
        expectClose(rebuilt(v, e, v), a, TIGHT);
        expectOrthonormal(v);
        expectClose(tf.cast(linalg.eigvalsh(a), "float64"), tf.cast(e, "float64").dataSync().sort(), TIGHT);
      }
    },
  );

  test("the solvers and sqrtm satisfy their equations", () => {
    const [a, x] = [shifted(17), sample([17, 3], dtype, 2)];
    const [b, positive, upper] = [tf.matmul(a, x), tf.matmul(a, a, { adjointB: true }), linalg.bandPart(a, 0, -1)];
    expectClose(linalg.solve(a, b), x, TIGHT);
    expectClose(tf.matmul(linalg.inv(a), b), x, TIGHT);
    for (const fast of [true, false]) expectClose(linalg.lstsq(a, b, { fast }), x, TIGHT);
    expectClose(linalg.choleskySolve(linalg.cholesky(positive), tf.matmul(positive, x)), x, TIGHT);
    expectClose(linalg.triangularSolve(a, tf.matmul(upper, x), { lower: false }), x, TIGHT);
    expectClose(linalg.sqrtm(tf.matmul(a, a)), a, TIGHT);
  });

  test.each([
    [3, 3],
    [5, 3],
    [3, 4],
  ])("gradients through a %d by %d matrix are its differences", (rows, columns) => {
    const a = sample([2, rows, columns], dtype);
    // Whatever the vectors' signs and phases, u diag(s²) vᴴ is the same.
    expectGradient((x) => {
      const { s, u, v } = linalg.svd(x);
      return rebuilt(u, tf.square(s), v);
    }, a);
    expectGradient((x) => linalg.svd(x, { computeUv: false }), a);
    expectGradient((x) => linalg.qr(x).q, a);
    expectGradient((x) => linalg.lstsq(x, sample([2, rows, 2], dtype, 3), { l2Regularizer: 0.3 }), a);
  });

  test("gradients through a square matrix are its differences", () => {
    expectGradient(
      (x) => {
        const { e, v } = linalg.eigh(x);
        return rebuilt(v, tf.square(e), v);
      },
      sample([4, 4], dtype),
    );
    expectGradient(linalg.eigvalsh, sample([4, 4], dtype));
    expectGradient(linalg.det, shifted(4));
    expectGradient(linalg.sqrtm, shifted(4));
    expectGradient((x) => linalg.tridiagonalSolve(x, sample([5], dtype)), sample([3, 5], dtype));
  });

  test("gradients have gradients", () => {
    const gradientOf = (f: (x: Matrix) => tf.Tensor) => (x: Matrix) => {
      const tape = new tf.GradientTape();
      const y = tape.record(() => {
        tape.watch(x);
        return f(x);
      });
      return tf.convertToTensor(tape.gradient([y], [x])[0]!);
    };
    expectGradient(gradientOf(linalg.inv), shifted(3));
    expectGradient(
      gradientOf((x) => tf.einsum("ij,jk,kl->ii", x, x, x)),
      shifted(3),
    );
    expectGradient(
      gradientOf((x) => linalg.logdet(tf.matmul(x, x, { adjointB: true }))),
      shifted(3),
    );
  });
});

test("a matrix of ones, whose rounding errors dwindle to nothing, has orthonormal vectors", () => {
  const ones = fromParts(new Array(44 * 44).fill(1), [44, 44], "float64");
  for (const basis of [linalg.qr(ones).q, linalg.svd(ones).u, linalg.eigh(ones).v]) expectOrthonormal(basis);
});

testEveryMode("einsum takes any number of operands, and implies its output", (run) => {
  const a = tf.tensor(A);
  expect(run((x) => tf.einsum("ij, jk, kl, l", x, x, x, [1, 0]), a).arraySync()).toEqual([37, 81]);
  expect(run((x) => tf.einsum("ba", x), a).arraySync()).toEqual([
    [1, 3],
    [2, 4],
  ]);
  expect(run((x) => tf.einsum("ii", x), a).item()).toBe(5);
  expect(run((x) => tf.einsum("...i,i,...i", x, [1, 2], x), a).arraySync()).toEqual([9, 41]);
  expectStatus(() => run((x) => tf.einsum("ij,jk", x), a), "INVALID_ARGUMENT", /2 inputs/);
});

testEveryMode("tensordot, matvec and cross multiply", (run) => {
  const a = tf.tensor(A);
  expect(run((x) => tf.tensordot(x, x, 1), a).arraySync()).toEqual([
    [7, 10],
    [15, 22],
  ]);
  expect(
    run(
      (x) =>
        tf.tensordot(x, x, [
          [0, -1],
          [1, 0],
        ]),
      a,
    ).item(),
  ).toBe(29);
  expect(run((x) => tf.tensordot(x, [1, 2, 3], 0), a).shape).toEqual([2, 2, 3]);
  expect(run((x) => linalg.matvec(x, [1, 1], { transposeA: true }), a).arraySync()).toEqual([4, 6]);
  expect(run(() => linalg.cross([1, 0, 0], [0, 1, 0])).arraySync()).toEqual([0, 0, 1]);
  expectStatus(
    () =>
      tf.tensordot(a, a, [
        [0, 0],
        [0, 1],
      ]),
    "INVALID_ARGUMENT",
    /repeats/,
  );
});

test("diagonals are built, read and replaced", () => {
  expect(tf.eye(1, { numColumns: 2, batchShape: [2], dtype: "bool" }).arraySync()).toEqual([
    [[true, false]],
    [[true, false]],
  ]);
  expect(linalg.diag([7], { k: 1, paddingValue: 9 }).arraySync()).toEqual([
    [9, 7],
    [9, 9],
  ]);
  expect(linalg.diagPart(A, { k: [0, 1] }).arraySync()).toEqual([
    [0, 2],
    [1, 4],
  ]);
  expect(linalg.setDiag(A, [0], { k: -1 }).arraySync()).toEqual([
    [1, 2],
    [0, 4],
  ]);
  expect(linalg.tensorDiagPart(linalg.tensorDiag(A)).arraySync()).toEqual(A);
  expect(linalg.trace(A).item()).toBe(5);
});

testEveryMode("norms of vectors and matrices", (run) => {
  const check = (options: tf.linalg.NormOptions, expected: number[]) =>
    expectClose(
      run(
        (x) => tf.norm(x, options),
        tf.tensor([
          [1, -2],
          [3, 4],
        ]),
      ),
      expected,
    );
  check({}, [Math.sqrt(30)]);
  check({ ord: 3 }, [Math.cbrt(100)]);
  check({ ord: 1, axis: 0 }, [4, 6]);
  check({ ord: Infinity, axis: -1 }, [2, 4]);
  check({ ord: "fro", axis: [0, 1] }, [Math.sqrt(30)]);
  check({ ord: 1, axis: [-2, -1] }, [6]);
  check({ ord: Infinity, axis: [0, 1] }, [7]);
  check({ ord: 2, axis: [1, 0] }, [Math.sqrt(15 + Math.sqrt(125))]);
  expectClose(linalg.normalize([[3, 4]], { axis: 1 }).normalized, tf.tensor([[0.6, 0.8]]));
  expectStatus(() => tf.norm(A, { ord: "fro" }), "INVALID_ARGUMENT", /vectors/);
});

test("determinants, LU, rank and the pseudo-inverse", () => {
  const { sign, logAbsDeterminant } = linalg.slogdet(A);
  expectClose([sign.item(), logAbsDeterminant.item(), linalg.det(A).item()], [-1, Math.LN2, -2]);
  expectClose(
    linalg.logdet([
      [2, 1],
      [1, 2],
    ]),
    [Math.log(3)],
  );
  expectClose(linalg.lu(A).lu, [3, 4, 1 / 3, 2 / 3]);
  expectClose(linalg.lu(A).p, [1, 0]);
  const deficient = [
    [1, 2],
    [2, 4],
    [0, 0],
  ];
  expectClose(
    linalg.pinv(deficient),
    [1, 2, 0, 2, 4, 0].map((x) => x / 25),
  );
  expectClose(linalg.cholesky(A), [Number.NaN, 0, Number.NaN, Number.NaN]);
  expect(linalg.matrixRank(deficient).item()).toBe(1);
  expectStatus(
    () =>
      linalg.inv([
        [1, 2],
        [2, 4],
      ]),
    "INVALID_ARGUMENT",
    /not invertible/,
  );
});

test("the three tridiagonal formats agree", () => {
  const compact = [
    [1, 2, 9],
    [4, 5, 6],
    [9, 3, 1],
  ];
  const matrix = [
    [4, 1, 0],
    [3, 5, 2],
    [0, 1, 6],
  ];
  for (const [diagonalsFormat, diagonals] of [
    ["compact", compact],
    ["sequence", compact],
    ["matrix", matrix],
  ] as const) {
    expectClose(linalg.tridiagonalMatmul(diagonals, [[1], [2], [3]], { diagonalsFormat }), [6, 19, 20]);
    expectClose(linalg.tridiagonalSolve(diagonals, [6, 19, 20], { diagonalsFormat }), tf.tensor([1, 2, 3]));
  }
});

test.each([[[null, null]], [null]])("functions and gradients trace for the shape %j", (shape) => {
  const body = (x: tf.Tensor<"float32">) => {
    const tape = new tf.GradientTape();
    const results = tape.record(() => {
      tape.watch(x);
      const positive = tf.einsum("...ij,...kj->...ik", x, x);
      return [
        linalg.cholesky(positive),
        linalg.sqrtm(positive),
        linalg.eigvalsh(positive),
        linalg.det(x),
        tf.norm(x),
        linalg.trace(linalg.matrixTranspose(x)),
      ];
    });
    return [...results, linalg.pinv(x), tf.convertToTensor(tape.gradient(results, [x])[0]!)];
  };
  const traced = tf.function(body, { inputSignature: [new tf.TensorSpec(shape, "float32")] })(tf.tensor(A));
  for (const [i, expected] of body(tf.tensor(A)).entries())
    expectClose(traced[i], expected, { rtol: 1e-3, atol: 1e-4 });
});

testRecordedCalls("linalg", tf.linalg);

test("the exponential of a rotation's generator is the rotation, and has its derivative", () => {
  const rotation = (angle: tf.Tensor<"float32">) => tf.linalg.expm(tf.reshape(angle.mul([0, -1, 1, 0]), [2, 2]));
  const [cos, sin] = [Math.cos(20), Math.sin(20)];
  expectClose(rotation(tf.tensor(20)), [cos, -sin, sin, cos], { atol: 1e-5 });
  expectClose(tf.function(tf.grad((angle) => rotation(angle).slice(1, 0)))(tf.tensor(20)), [cos], { atol: 1e-5 });
  expect(tf.linalg.expm([[[Infinity]], [[0]]]).arraySync()).toEqual([[[Number.NaN]], [[1]]]);
});
