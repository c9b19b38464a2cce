import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";

const int32 = (values: tf.Values) => tf.tensor(values, { dtype: "int32" });
const complex = (real: number, imag: number) => ({ real, imag });

function expectTensor(actual: tf.Tensor, dtype: tf.DType, values: unknown): void {
  expect([actual.dtype, actual.arraySync()]).toEqual([dtype, values]);
}

function slopeOf(body: (x: tf.Tensor<"float32">) => tf.Tensor, x: tf.Tensor<"float32">): tf.Tensor<"float32"> {
  const tape = new tf.GradientTape();
  const y = tape.record(() => {
    tape.watch(x);
    return body(x);
  });
  return tf.convertToTensor(tape.gradient([y], [x])[0]!);
}

describe("arithmetic", () => {
  test("a plain operand takes the dtype of the tensor on either side", () => {
    expectTensor(tf.sub(10, int32([1, 2])), "int32", [9, 8]);
    expectTensor(tf.mul(tf.variable([1.5]), 2), "float32", [3]);
    expectTensor(tf.addN([int32([1]), [2], [3]]), "int32", [6]);
  });

  test("add joins strings", () => {
    expectTensor(tf.add(tf.tensor(["a", "b"]), "c"), "string", ["ac", "bc"]);
  });

  test("divide turns integers into floats, and floorDiv and truncateDiv do not", () => {
    expectTensor(tf.divide(int32([7, -7]), 2), "float64", [3.5, -3.5]);
    expectTensor(tf.div(tf.tensor([51], { dtype: "uint8" }), 2), "float32", [25.5]);
    expectTensor(tf.floorDiv(int32([7, -7]), 2), "int32", [3, -4]);
    expectTensor(tf.truncateDiv(int32([7, -7]), 2), "int32", [3, -3]);
    expectTensor(tf.mod(int32([7, -7]), 3), "int32", [1, 2]);
  });

  test("dtypes are not mixed when the compiler cannot tell", () => {
    const [ints] = tf.execute("Identity", [int32(1)]);

    expectStatus(() => tf.divide(tf.tensor(1, { dtype: "float64" }), ints), "INVALID_ARGUMENT", /tf.cast/);
  });

  test("arguments keep their mathematical order", () => {
    expectClose(tf.atan2(1, -2), [Math.atan2(1, -2)]);
    expectClose(tf.igamma(1, 2), [1 - Math.exp(-2)]);
    expectClose(tf.polygamma(1, 0.5), [Math.PI ** 2 / 2]);
    expectClose(tf.polyval([2, 0, 1], [3, -1]), [19, 3]);
    expectClose(tf.lbeta([[2, 3]]), [Math.log(1 / 12)]);
    expectTensor(tf.nextafter(1, 2), "float32", 1 + 2 ** -23);
    expectTensor(tf.reciprocalNoNan([0, 4]), "float32", [0, 0.25]);
  });

  testEveryMode("second derivatives pass through the gradient ops", (run) => {
    const x = 0.7;
    const logistic = 1 / (1 + Math.exp(-x));
    const cases: [(x: tf.Tensor<"float32">) => tf.Tensor, number][] = [
      [tf.tanh, (-2 * Math.tanh(x)) / Math.cosh(x) ** 2],
      [tf.sigmoid, logistic * (1 - logistic) * (1 - 2 * logistic)],
      [tf.sqrt, -0.25 * x ** -1.5],
      [tf.rsqrt, 0.75 * x ** -2.5],
      [tf.reciprocal, 2 * x ** -3],
    ];
    for (const [body, expected] of cases) {
      expectClose(
        run((at) => slopeOf((inner) => slopeOf(body, inner), at), tf.tensor(x)),
        [expected],
      );
    }
  });
});

testEveryMode("strings and bools are compared element by element", (run) => {
  expectTensor(
    run(() => tf.equal(["a", "b"], ["a", "c"])),
    "bool",
    [true, false],
  );
  expectTensor(
    run(() => tf.logicalXor([true, true, false], [true, false, false])),
    "bool",
    [false, true, false],
  );
  expectTensor(
    run(() => tf.isFinite([1, Number.NaN])),
    "bool",
    [true, false],
  );
});

test("the parts of complex numbers keep their precision, and real numbers count as complex ones", () => {
  const z = tf.complex(tf.tensor([3], { dtype: "float64" }), -4);

  expectTensor(tf.conj(z), "complex128", [complex(3, 4)]);
  expectTensor(tf.real(z), "float64", [3]);
  expectTensor(tf.imag(z), "float64", [-4]);
  expectTensor(tf.abs(z), "float64", [5]);
  expectTensor(tf.imag([2]), "float32", [0]);
  expectClose(tf.angle([2, -2]), [0, Math.PI]);
});

describe("casts", () => {
  test("plain numbers are not rounded to float32 on the way", () => {
    expectTensor(tf.cast([16777217, -1.9], "int32"), "int32", [16777217, -1]);
  });

  test("saturateCast stops at limits that the source cannot hold", () => {
    expectTensor(tf.saturateCast(tf.tensor([3e9, -3e9, 5.5]), "int32"), "int32", [2 ** 31 - 1, -(2 ** 31), 5]);
    expectTensor(tf.saturateCast(int32([-1, 300, 7]), "uint8"), "uint8", [0, 255, 7]);
    expectTensor(tf.saturateCast(int32([70000]), "float16"), "float16", [65504]);
  });
});

describe("matmul", () => {
  test("transposes without conjugating, and takes adjoints, at any rank", () => {
    for (const shape of [
      [2, 1],
      [1, 2, 1],
    ]) {
      const z = tf.tensor([complex(0, 1), complex(2, 0)], { shape });

      expect(tf.matmul(z, z, { transposeA: true }).item()).toEqual(complex(3, 0));
      expect(tf.matmul(z, z, { adjointA: true }).item()).toEqual(complex(5, 0));
    }
  });

  test("broadcasts a batch whose rank is unknown while tracing", () => {
    const inputSignature = [new tf.TensorSpec(null, "float32")];
    const product = tf.function((x: tf.Tensor<"float32">) => tf.matmul(x, [[1, 10]], { transposeB: true }), {
      inputSignature,
    });

    expectTensor(product(tf.tensor([[[1, 2]], [[3, 4]]])), "float32", [[[21]], [[43]]]);
  });

  test("refuses an operand that is both transposed and adjoint", () => {
    expectStatus(() => tf.matmul([[1]], [[1]], { transposeB: true, adjointB: true }), "INVALID_ARGUMENT", /not both/);
  });
});

describe("clipping", () => {
  test("clipByValue broadcasts its limits, but never its input", () => {
    expectTensor(tf.clipByValue([[-5, 5]], [-1, 0], 2), "float32", [[-1, 2]]);
    expectStatus(() => tf.clipByValue([1], [0, 0], 2), "INVALID_ARGUMENT", /clipByValue/);
  });

  testEveryMode("clipByNorm scales only what is too long", (run) => {
    const rows = tf.tensor([
      [3, 4],
      [0.3, 0.4],
    ]);

    expectClose(
      run((x) => tf.clipByNorm(x, 1, { axes: [1] }), rows),
      [0.6, 0.8, 0.3, 0.4],
    );
    expectClose(
      run((x) => tf.clipByNorm(x, 2.5), tf.tensor([[3], [4]])),
      [1.5, 2],
    );
  });

  test("clipByNorm has a gradient at zero", () => {
    expectClose(
      slopeOf((x) => tf.clipByNorm(x, 2), tf.tensor([0, 0])),
      [1, 1],
    );
  });

  test("clipByGlobalNorm keeps slices sparse, and ignores missing gradients", () => {
    const slices = new tf.IndexedSlices(tf.tensor([4]), int32([1]), int32([3]));

    const [[dense, missing, sparse], norm] = tf.clipByGlobalNorm([tf.tensor([3]), null, slices], 1);

    expectClose(norm, [5]);
    expectClose(tf.convertToTensor(dense!), [0.6]);
    expect([missing, sparse]).toEqual([null, expect.any(tf.IndexedSlices)]);
    expectClose(tf.convertToTensor(sparse!), [0, 0.8, 0]);
  });

  test("clipByGlobalNorm shows an infinite norm as NaN", () => {
    const [[clipped]] = tf.clipByGlobalNorm([tf.tensor([1, Number.POSITIVE_INFINITY])], 1);

    expectClose(clipped, [Number.NaN, Number.NaN]);
  });
});

describe("range", () => {
  test("infers its dtype as Python does", () => {
    expectTensor(tf.range(3), "int32", [0, 1, 2]);
    expectTensor(tf.range(5, 0, -2), "int32", [5, 3, 1]);
    expectTensor(tf.range(0, 1, 0.5), "float32", [0, 0.5]);
    expectTensor(tf.range(1n, 3), "int64", [1n, 2n]);
    expectTensor(tf.range(1, int32(3), { dtype: "float64" }), "float64", [1, 2]);
  });

  testEveryMode("takes a limit that is known only when it runs", (run) => {
    expectTensor(
      run((limit) => tf.range(limit), int32(2)),
      "int32",
      [0, 1],
    );
  });

  test("refuses a length that could never be allocated", () => {
    expectStatus(() => tf.range(2n ** 50n), "RESOURCE_EXHAUSTED");
  });
});

describe("linspace", () => {
  test("includes both ends", () => {
    expectTensor(tf.linspace(10, 12, 3), "float32", [10, 11, 12]);
    expectTensor(tf.linspace(10, 12, 1), "float32", [10]);
    expectTensor(tf.linspace(10, 12, 0), "float32", []);
  });

  testEveryMode("runs along any axis between tensors", (run) => {
    const lines = run((stop, num) => tf.linspace(0, stop, num, { axis: -1 }), tf.tensor([2, -4]), int32(3));

    expectTensor(lines, "float32", [
      [0, 1, 2],
      [0, -2, -4],
    ]);
  });

  test("is differentiable in its ends", () => {
    expectClose(
      slopeOf((stop) => tf.linspace(0, stop, 5), tf.tensor(3)),
      [0.25 + 0.5 + 0.75 + 1],
    );
  });
});

describe("counting", () => {
  const values = [
    [1, 1, 3],
    [0, 1, 0],
  ];

  testEveryMode("bincount makes as many bins as the values need, within limits", (run) => {
    expectTensor(
      run((x) => tf.bincount(x), int32(values)),
      "int32",
      [2, 3, 0, 1],
    );
    expectTensor(
      run((x) => tf.bincount(x, { maxLength: 2 }), int32(values)),
      "int32",
      [2, 3],
    );
    expectTensor(
      run((x) => tf.bincount(x, { minLength: 2 }), int32([])),
      "int32",
      [0, 0],
    );
  });

  test("bincount weighs values, or marks them row by row", () => {
    expectTensor(tf.bincount([1, 1], { weights: [0.5, 2] }), "float32", [0, 2.5]);
    expectTensor(tf.bincount(values, { axis: -1, binaryOutput: true }), "int32", [
      [0, 1, 0, 1],
      [1, 1, 0, 0],
    ]);
    expectStatus(() => tf.bincount([1, -1]), "INVALID_ARGUMENT", /negative/);
  });

  test("values beyond the bins go to those at the ends", () => {
    expectTensor(tf.histogramFixedWidth([-1, 0, 1.5, 2, 5, 15], [0, 5], { nbins: 5 }), "int32", [2, 1, 1, 0, 2]);
    expectTensor(tf.bucketize([-5, 10, 150], [0, 10, 100]), "int32", [0, 2, 3]);
  });
});

test("softplus and logSigmoid hold far from zero", () => {
  expectClose(tf.softplus([0, 200]), [Math.LN2, 200]);
  expectClose(tf.logSigmoid([0, -200]), [-Math.LN2, -200]);
});
