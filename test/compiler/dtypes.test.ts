// Every real dtype in vector code, against the interpreter. All these results are exact.

import fc from "fast-check";
import { expect } from "vitest";
import type { Machine } from "../../src/backends/machine.ts";
import { checkedIndices, gather, iota, mapTensors, matmul, scatter } from "../../src/compiler/builders.ts";
import { interpret } from "../../src/compiler/interpreter/interpret.ts";
import { type Program, topologicalOrder } from "../../src/compiler/primitives.ts";
import { scheduleProgram } from "../../src/compiler/schedule/schedule.ts";
import { select, Value } from "../../src/compiler/value.ts";
import { type DType, dtypes, floatTypes, integerTypes, isFloat, isInteger, realTypes } from "../../src/core/dtypes.ts";
import type { HostTensor } from "../../src/core/tensor.ts";
import * as tf from "../../src/index.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededNumbers } from "../support/random.ts";
import { flusherFor, upTo } from "./cases.ts";
import { type Build, type Guarded, testEveryEmitter, toProgram } from "./harness.ts";

const ALL = [...realTypes, "bool"] as const;
const ARITHMETIC = [...integerTypes, "float32", "float64"] as const;

/** At and around each limit of an integer dtype, and where floats stop holding integers. */
const EDGES = [0, 1, 7, 8, 15, 16, 24, 31, 32, 52, 53, 63, 64].flatMap((power) =>
  [-1n, 0n, 1n].flatMap((step) => [2n ** BigInt(power) + step, -(2n ** BigInt(power)) + step]),
);
const FLOAT_EDGES = [
  ...EDGES.map(Number),
  -0,
  0.5,
  -0.5,
  1.5,
  2.5,
  -0.99,
  2 ** 31 - 0.5,
  -(2 ** 31) - 0.5,
  2 ** 63 + 2048,
  2 ** 64 - 2048,
  1e-40,
  1e-310,
  1e300,
  Infinity,
  -Infinity,
  Number.NaN,
];

/** A third of them are edges, and the others have every magnitude. */
function samples(dtype: DType, shape: number[], seed: number): tf.Tensor {
  const count = shape.reduce((a, b) => a * b);
  const [choices, high, low] = [0, 1, 2].map((i) => seededNumbers(count, 3 * seed + i, 0, 1));
  const pick = <T>(edges: T[], i: number, other: () => T): T =>
    choices[i] < 1 / 3 ? edges[Math.floor(high[i] * edges.length)] : other();
  if (dtype === "bool")
    return tf.tensor(
      Array.from(choices, (x) => x < 0.5),
      { shape },
    );
  if (isFloat(dtype)) {
    const values = Float64Array.from(choices, (_, i) =>
      pick(FLOAT_EDGES, i, () => (high[i] - 0.5 + low[i] / 1e7) * 3 ** (66 * choices[i] - 24)),
    );
    return tf.tensor(values, { shape, dtype });
  }
  const bits = 8 * dtypes[dtype].bytes;
  const values = Array.from(choices, (choice, i) => {
    const noise = BigInt(Math.floor(high[i] * 2 ** 32)) * 0x9e3779b97f4a7c15n + BigInt(Math.floor(low[i] * 2 ** 24));
    const value = pick(EDGES, i, () => BigInt.asIntN(bits, noise) >> BigInt(Math.floor(choice * 3 * bits) % bits));
    return dtypes[dtype].kind === "signed" ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value);
  });
  return tf.tensor(bits === 64 ? values : values.map(Number), { shape, dtype });
}

const smallIntegers = (dtype: DType, shape: number[], seed: number): tf.Tensor =>
  tf.tensor(
    Array.from(
      seededNumbers(
        shape.reduce((a, b) => a * b),
        seed,
        -4,
        5,
      ),
      Math.floor,
    ),
    { shape, dtype },
  );

/** The tensor as arithmetic on this machine takes it. bfloat16 is the upper half of a float32, and has its limit. */
function flushed(machine: Machine, tensor: HostTensor): HostTensor {
  const { dtype, dims } = tensor;
  if (!isFloat(dtype) || dtype === "float16") return tensor;
  const flush = flusherFor(machine, dtype === "float64" ? dtype : "float32");
  const values = Float64Array.from({ length: tensor.size }, (_, i) => flush(tensor.elementAt(i) as number));
  return tf.tensor(values, { shape: [...dims], dtype }).host();
}

/** The program with every value flushed, inputs included. */
function flushing(machine: Machine, { inputs, outputs }: Program): Program {
  const rewritten = new Map<Value, Value>();
  const find = (value: Value): Value => rewritten.get(value) as Value;
  for (const value of topologicalOrder(outputs)) {
    const { primitive, sources, dtype, dims } = value;
    const plain = sources.length === 0 ? value : new Value(primitive, sources.map(find), dtype, dims);
    rewritten.set(
      value,
      mapTensors([plain], dtype, ([tensor]) => flushed(machine, tensor)),
    );
  }
  return { inputs, outputs: outputs.map(find) };
}

interface Emitter {
  readonly run: Guarded;
  readonly machine: Machine;
}

/**
 * An element must be the interpreter's, or else what the interpreter gives when it flushes subnormals as the machine does.
 * WebAssembly flushes none. Only the minimum and maximum of floats may differ in the sign of a zero.
 */
function expectInterpreters(
  { run, machine }: Emitter,
  what: string,
  build: Build,
  tensors: tf.Tensor[],
  anyZero = false,
): void {
  const [program, hosts] = [toProgram(build, tensors), tensors.map((tensor) => tensor.host())];
  const expected = interpret(program)(hosts);
  const agree = (a: unknown, b: unknown): boolean => Object.is(a, b) || (anyZero && a === b);
  let expectedFlushed: HostTensor[] | undefined;
  for (const [output, actual] of run(build, ...tensors).entries()) {
    expect([actual.dtype, actual.dims]).toEqual([expected[output].dtype, expected[output].dims]);
    const actualFlushed = flushed(machine, actual);
    for (let i = 0; i < actual.size; i++) {
      const [got, wanted] = [actual.elementAt(i), expected[output].elementAt(i)];
      if (agree(got, wanted)) continue;
      expectedFlushed ??= interpret(flushing(machine, program))(hosts);
      if (agree(actualFlushed.elementAt(i), expectedFlushed[output].elementAt(i))) continue;
      const inputs = tensors.map((tensor) => (i < tensor.size ? tensor.host().elementAt(i) : "-"));
      expect.fail(`${what}: output ${output} has ${got} at ${i}, not ${wanted}. The inputs there are ${inputs}.`);
    }
  }
}

/** In registers of its own lanes; beside float32, where it is promoted or split; and read and written with strides. */
function expectEveryLayout(
  emitter: Emitter,
  what: string,
  dtype: DType,
  compute: (a: Value, b: Value) => Value,
  anyZero = false,
): void {
  const shape = [5, 171];
  const tensors = [samples(dtype, shape, 1), samples(dtype, shape, 2), tf.zeros(shape)];
  const layouts: Record<string, Build> = {
    alone: compute,
    mixed: (a, b, float) => select(float.lt(1), compute(a, b), compute(b, b)),
    strided: (a, b) => compute(a.reverse([1]), b.sliceAxis(0, 0, 1).reverse([1])),
    transposed: (a, b) => compute(a, b).permute([1, 0]),
  };
  for (const [name, build] of Object.entries(layouts))
    expectInterpreters(emitter, `${what}, ${name}`, build, tensors, anyZero);
}

for (const dtype of ARITHMETIC) {
  testEveryEmitter(
    `${dtype} arithmetic, comparisons and selects`,
    (run, machine) => {
      const emitter = { run, machine };
      const integer = isInteger(dtype);
      const check = (what: string, compute: (a: Value, b: Value) => Value) =>
        expectEveryLayout(emitter, what, dtype, compute, what === "min" || what === "max");
      for (const op of ["neg", "abs", "floor", "ceil", "round", "trunc", integer ? "not" : "sqrt"] as const)
        check(op, (a) => a.apply(op));
      for (const op of ["add", "sub", "mul", "div", "min", "max"] as const) check(op, (a, b) => a.combine(op, b));
      for (const op of ["eq", "ne", "lt", "le"] as const) check(op, (a, b) => a.compare(op, b));
      check("select", (a, b) => select(a.lt(b).ne(a.eq(1)), a, b.neg()));
      if (!integer) return;
      for (const op of ["rem", "and", "or", "xor"] as const) check(op, (a, b) => a.combine(op, b));
      for (const count of [0, 3, 8 * dtypes[dtype].bytes - 1])
        for (const op of ["shl", "shr"] as const) check(`${op} ${count}`, (a) => a.combine(op, count));
      check("a comparison after an overflow", (a, b) => a.mul(b).add(b).combine("shl", 1).lt(a.not()));
    },
    [1],
  );
}

for (const from of ALL) {
  testEveryEmitter(
    `casts from ${from}`,
    (run, machine) => {
      const emitter = { run, machine };
      for (const to of ALL) {
        expectEveryLayout(emitter, to, from, (a) => a.cast(to));
        expectInterpreters(emitter, `${to}, then int64`, (a) => a.cast(to).cast("int64"), [samples(from, [300], 3)]);
      }
    },
    [1],
  );
}

testEveryEmitter(
  "a bitcast keeps the bits and changes the sign's meaning",
  (run, machine) => {
    const emitter = { run, machine };
    for (const from of integerTypes) {
      for (const to of realTypes.filter((other) => dtypes[other].bytes === dtypes[from].bytes)) {
        expectEveryLayout(emitter, `${from} as ${to}`, from, (a, b) => a.add(b).bitcast(to).cast("float64"));
        expectEveryLayout(emitter, `${from} as ${to} and back`, from, (a, b) => a.bitcast(to).bitcast(from).lt(b));
      }
    }
  },
  [1],
);

testEveryEmitter(
  "machine code takes subnormals for zero, but moves them whole, and leaves the caller's mode",
  (run, machine) => {
    for (const [dtype, tiny] of [
      ["float32", 2 ** -140],
      ["float64", 2 ** -1060],
    ] as const) {
      const [flush, x] = [flusherFor(machine, dtype), tf.tensor(new Array(100_000).fill(tiny), { dtype })];
      const results = run(
        (x, big) => [x.mul(2 ** 30), big.mul(2 ** -100), x.reverse([0])],
        x,
        tf.tensor(new Array(100_000).fill(tiny * 2 ** 100), { dtype }),
      );
      expect(results.map((result) => [...new Set(result.dataSync() as Float64Array)])).toEqual([
        [flush(tiny) * 2 ** 30],
        [flush(tiny)],
        [tiny],
      ]);
      expect((x.dataSync()[0] as number) * 2 ** 100 > 0).toBe(true);
    }
    const [widened] = run((x) => x.cast("float32"), tf.tensor([2 ** -24, -(2 ** -15)], { dtype: "float16" }));
    expect([...widened.dataSync()]).toEqual([2 ** -24, -(2 ** -15)]);
  },
);

testEveryEmitter(
  "constants keep all their bits, also where two results share a kernel",
  (run, machine) => {
    const [emitter, { target }] = [{ run, machine }, machine];
    const constants = {
      int64: -0x123456789abcdefn,
      uint64: 0xfedcba9876543210n,
      uint32: 0xfffffff0,
      int8: -100,
      float64: Math.PI,
    };
    for (const [dtype, constant] of Object.entries(constants)) {
      const tensors = [samples(dtype as DType, [300], 1)];
      const build: Build = (a) => [a.add(constant), a.mul(constant), select(a.lt(constant).or(false), a, constant)];
      expectInterpreters(emitter, dtype, build, tensors);
      expect(scheduleProgram(toProgram(build, tensors), target).now().steps).toHaveLength(1);
    }
  },
  [1],
);

testEveryEmitter("random chains of casts and ops over all dtypes", (run, machine) => {
  const emitter = { run, machine };
  const ops = fc.constantFrom(...(["add", "sub", "mul", "div"] as const));
  const steps = fc.array(fc.tuple(fc.constantFrom(...ALL), ops, fc.nat(3)), { minLength: 2, maxLength: 6 });
  const cases = fc.tuple(fc.constantFrom(...ALL), fc.constantFrom(...ALL), upTo(40), upTo(300), steps);
  const property = fc.property(cases, ([first, second, rows, columns, chosen]) => {
    const build: Build = (start, row) =>
      chosen.reduce((before, [dtype, op, way]) => {
        const [x, y] = [before.cast(dtype), (way === 3 ? iota(start.shape) : row).cast(dtype)];
        const hasArithmetic = (ARITHMETIC as readonly DType[]).includes(dtype);
        return way > 0 && hasArithmetic ? x.combine(op, y) : select(start.cast("bool").ne(y.cast("bool")), x, y);
      }, start);
    expectInterpreters(emitter, "a chain", build, [samples(first, [rows, columns], 1), samples(second, [columns], 2)]);
  });
  fc.assert(property, { seed: 11, numRuns: 120 });
});

testEveryEmitter("reductions along and across rows", (run, machine) => {
  const emitter = { run, machine };
  for (const dtype of [...ARITHMETIC, "bool"] as const) {
    for (const op of dtype === "bool" ? (["min", "max"] as const) : (["add", "mul", "min", "max"] as const)) {
      if (isFloat(dtype) && op === "mul") continue;
      for (const shape of [
        [300, 37],
        [3, 4999],
      ]) {
        // Odd factors never wrap to zero, sums of small whole floats are exact, and one rare bool decides its row.
        const x = isFloat(dtype)
          ? smallIntegers(dtype, shape, 1)
          : samples(dtype === "bool" ? "int16" : dtype, shape, 1);
        const terms = (a: Value): Value =>
          dtype === "bool" ? a.and(4095).compare(op === "min" ? "ne" : "eq", 77) : op === "mul" ? a.or(1) : a;
        const build: Build = (a) =>
          [0, 1].flatMap((axis) => [
            terms(a).reduce(op, [axis]),
            terms(a.reverse([0]))
              .reduce(op, [axis])
              .cast("float32"),
          ]);
        expectInterpreters(emitter, `${op} of ${dtype} [${shape}]`, build, [x]);
      }
    }
  }
});

testEveryEmitter("the rows of a large matrix are reduced several at a time", (run, machine) => {
  const emitter = { run, machine };
  for (const dtype of ["float32", "float64", "int8", "int32", "bfloat16"] as const) {
    // The first leaves a tail in each row, and the second has an outer axis and rows that no group divides.
    for (const [batch, rows, length] of [
      [1, 132, 531],
      [2, 130, 512],
    ]) {
      const shapes = [[batch, rows, length], [batch, 1, length], [rows]];
      const build: Build = (matrix, vector, bias) => {
        const [a, x, b] = [matrix, vector, bias].map((each) => each.cast(dtype === "bfloat16" ? "float32" : dtype));
        return [a.mul(x).sum([2]).add(b), a.reverse([1]).sub(x).reduce("max", [2]), a.reduce("min", [2]).mul(b)];
      };
      const inputs = shapes.map((shape, seed) => smallIntegers(dtype, shape, seed));
      expectInterpreters(emitter, `${dtype} [${shapes[0]}]`, build, inputs);
    }
  }
});

testEveryEmitter("a few rows times a large matrix in place", (run, machine) => {
  for (const [rows, depth, columns] of [
    [1, 256, 1024],
    [3, 448, 640],
    [4, 64, 4288],
    [1, 257, 1088],
  ]) {
    const inputs = [
      [rows, depth],
      [depth, columns],
    ].map((shape, seed) => smallIntegers("float32", shape, seed));
    expectInterpreters({ run, machine }, `${rows}x${depth}x${columns}`, (a, b) => matmul(a, b).max(-9), inputs);
  }
});

testEveryEmitter(
  "gathers at int64 indices, and scatters",
  (run, machine) => {
    const emitter = { run, machine };
    const indices = tf.tensor(Array.from(seededNumbers(90, 1, 0, 23), (x) => BigInt(Math.floor(x))));
    for (const dtype of ALL) {
      const op = dtype === "bool" || floatTypes.slice(0, 2).includes(dtype as "float16") ? "replace" : "add";
      const build: Build = (table, updates, at) => {
        const rows = checkedIndices(at.add(1), 24, "ids");
        return [gather(table, rows), scatter(op, table, rows, updates)];
      };
      expectInterpreters(emitter, dtype, build, [samples(dtype, [24, 45], 1), samples(dtype, [90, 45], 2), indices]);
    }
  },
  [1],
);

testEveryEmitter("products of 32- and 64-bit dtypes, with an epilogue of another width", (run, machine) => {
  const emitter = { run, machine };
  const types = fc.constantFrom(...(["float64", "float64", "int64", "uint64", "int32", "uint32"] as const));
  const sizes = fc.oneof(fc.tuple(upTo(20), upTo(70), upTo(70)), fc.tuple(upTo(9), upTo(900), upTo(20)));
  const property = fc.property(
    types,
    sizes,
    fc.boolean(),
    fc.constantFrom(...ALL),
    (dtype, [m, k, n], flip, result) => {
      const make = isFloat(dtype) ? smallIntegers : samples;
      const tensors = [make(dtype, [m, k], 1), make(dtype, flip ? [n, k] : [k, n], 2), make(dtype, [n], 3)];
      const build: Build = (a, b, bias) =>
        matmul(a, flip ? b.permute([1, 0]) : b)
          .add(bias)
          .cast(result);
      expectInterpreters(emitter, "a product", build, tensors, true);
    },
  );
  fc.assert(property, { seed: 5, numRuns: 60 });
});

testEveryEmitter("a float64 product of several blocks in every direction keeps its precision", (run) => {
  const [m, n, k] = [211, 531, 403];
  const [a, b] = [m * k, k * n].map((size, i) => Float64Array.from(seededNumbers(size, i), (x) => x / 3));
  const [actual] = run(
    matmul,
    tf.tensor(a, { shape: [m, k], dtype: "float64" }),
    tf.tensor(b, { shape: [k, n], dtype: "float64" }),
  );
  const errors = Float64Array.from(actual.storage as Float64Array);
  for (let i = 0; i < m; i++)
    for (let d = 0; d < k; d++) for (let j = 0; j < n; j++) errors[i * n + j] -= a[i * k + d] * b[d * n + j];
  expect(errors.findIndex((error) => !(Math.abs(error) < 1e-13))).toBe(-1);
});

testEveryBackend("int64 and float64 ops between float32 ones share their kernel", () => {
  const mixed = tf.function((x: tf.Tensor<"float32">, counts: tf.Tensor<"int64">) => {
    const whole = tf.add(tf.cast(tf.multiply(x, 4), "int64"), counts);
    return tf.add(tf.cast(tf.sqrt(tf.cast(whole, "float64")), "float32"), x);
  });
  const args = [tf.tensor([0.25, 2.25]), tf.tensor([2n ** 40n - 1n, 0n])] as const;
  expect([...mixed(...args).dataSync()]).toEqual([2 ** 20 + 0.25, 5.25]);
  expect(
    mixed
      .getConcreteFunction(...args)
      .describeKernels()
      .match(/(?<=^ *)\w+/gm),
  ).toEqual(["segment", "map"]);
});
