// Products of narrow factors, against naive sums.

import { afterEach, expect, test, vi } from "vitest";
import type { Machine } from "../../src/backends/machine.ts";
import { x86Target } from "../../src/backends/x86/processor.ts";
import { AVX512 } from "../../src/backends/x86/selection.ts";
import { concat, gather, matmul } from "../../src/compiler/builders.ts";
import { convolve } from "../../src/compiler/convolution.ts";
import { DEFAULT_CACHES } from "../../src/compiler/ir/target.ts";
import { describeSchedule } from "../../src/compiler/schedule/describe.ts";
import { scheduleProgram } from "../../src/compiler/schedule/schedule.ts";
import { constant, input, type Value } from "../../src/compiler/value.ts";
import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";
import { compile, type Guarded, testEveryEmitter, toProgram } from "./harness.ts";

afterEach(() => vi.restoreAllMocks());

type Bytes = "int8" | "uint8";

/** Half of the elements are at the ends of the range, where a saturating instruction would go wrong. */
function seededBytes(dtype: Bytes, shape: number[], seed: number): tf.Tensor<Bytes> {
  const low = dtype === "int8" ? -128 : 0;
  const count = shape.reduce((a, b) => a * b, 1);
  const values = Array.from(seededNumbers(count, seed, -128, 384), (x) => low + Math.min(255, Math.max(0, x | 0)));
  return tf.tensor(values, { dtype, shape });
}

function chooser(seed: number): <const T>(...options: T[]) => T {
  const draws = seededNumbers(64, seed, 0, 1).values();
  return (...options) => options[Math.floor((draws.next().value as number) * options.length)];
}

type Entry = (row: number, column: number) => number;

function entriesOf(matrix: tf.Tensor, isTransposed = false): Entry {
  const [data, width] = [matrix.dataSync() as Float32Array, matrix.shape[matrix.rank - 1]];
  return (row, column) => (isTransposed ? data[column * width + row] : data[row * width + column]);
}

function naiveProduct(rows: number, depth: number, columns: number, a: Entry, b: Entry): number[] {
  return Array.from({ length: rows * columns }, (_, i) => {
    let sum = 0;
    for (let d = 0; d < depth; d++) sum += a(Math.floor(i / columns), d) * b(d, i % columns);
    return sum;
  });
}

const flip = (x: Value, isTransposed: boolean): Value => (isTransposed ? x.moveAxis(1, 0) : x);
const widen = (x: Value, zeroPoint: number): Value => (zeroPoint ? x.cast("int32").sub(zeroPoint) : x.cast("int32"));

/** Runs with the processor's own dot product, and with the one that every processor has. */
function testEveryDot(name: string, body: (run: Guarded) => void): void {
  const both = (run: Guarded, { target }: Machine): void => {
    for (const dotType of new Set([target.dotType, "i16"] as const)) {
      vi.spyOn(target, "dotType", "get").mockReturnValue(dotType);
      body(run);
    }
  };
  testEveryEmitter(name, both, [2]);
}

testEveryDot("products of bytes are exact, with any zero points and layouts", (run) => {
  for (let seed = 0; seed < 24; seed++) {
    const choose = chooser(seed);
    const [rows, depth, columns] = [choose(1, 2, 7, 50), choose(3, 4, 9, 64, 130, 2501), choose(2, 16, 33, 128)];
    const [flipsA, flipsB, aZero, bZero] = [
      choose(false, true),
      choose(false, true),
      choose(0, -7, 128),
      choose(0, 0, 99),
    ];
    const a = seededBytes(choose("int8", "uint8"), flipsA ? [depth, rows] : [rows, depth], seed);
    const b = seededBytes(choose("int8", "uint8"), flipsB ? [columns, depth] : [depth, columns], seed + 100);
    const [actual] = run((x, y) => matmul(flip(widen(x, aZero), flipsA), flip(widen(y, bZero), flipsB)), a, b);
    const [left, right] = [entriesOf(a, flipsA), entriesOf(b, flipsB)];
    const expected = naiveProduct(
      rows,
      depth,
      columns,
      (i, d) => left(i, d) - aZero,
      (d, j) => right(d, j) - bZero,
    );
    expect([...actual.dataSync()], `seed ${seed}`).toEqual(expected);
  }
});

testEveryDot("one row of bytes multiplies weights that are stored by column", (run) => {
  for (const [depth, columns] of [
    [4, 3],
    [100, 17],
    [768, 40],
    [20_012, 2],
  ]) {
    const [a, b] = [seededBytes("int8", [1, depth], 1), seededBytes("int8", [columns, depth], 2)];
    const [actual] = run((x, y) => matmul(widen(x, 9), flip(widen(y, 0), true)), a, b);
    const left = entriesOf(a);
    expect([...actual.dataSync()]).toEqual(
      naiveProduct(1, depth, columns, (i, d) => left(i, d) - 9, entriesOf(b, true)),
    );
  }
});

testEveryDot("a quantised convolution pads with its zero point, and is requantised", (run) => {
  for (let seed = 0; seed < 12; seed++) {
    const choose = chooser(seed);
    const [size, taps, stride, dilation] = [9, choose(1, 3, 3), choose(1, 2), choose(1, 1, 2)];
    const [groups, depth, width] = [choose(1, 1, 2), choose(3, 8, 18), choose(5, 32)];
    const [xZero, wZero, scale] = [choose(-128, 3), choose(0, 0, -5), 2 ** -9];
    const [channels, outputs] = [groups * depth, groups * width];
    const [x, w] = [
      seededBytes("int8", [2, size, size, channels], seed),
      seededBytes("int8", [outputs, taps, taps, depth], 50),
    ];
    const axis = {
      input: size,
      output: Math.ceil(size / stride),
      taps,
      stride,
      dilation,
      padBefore: dilation * (taps >> 1),
    };
    // Small weights arrive as an int32 constant, since their cast is folded.
    const [xs, ws, isFolded] = [x.dataSync(), w.dataSync(), choose(false, true)];
    const folded = tf.tensor(
      Int32Array.from(ws, (weight) => weight - wZero),
      { shape: w.shape },
    );
    const [actual] = run(
      (image, filter) => {
        const wide = isFolded ? constant(folded.host()) : widen(filter, wZero);
        const sums = convolve(widen(image, xZero), wide.permute([1, 2, 3, 0]), [axis, axis]);
        return sums.cast("float32").mul(scale).apply("round").max(-128).min(127).cast("int8");
      },
      x,
      w,
    );
    const pixel: (group: number) => Entry = (group) => (position, d) => {
      const [image, tap] = [Math.floor(position / axis.output ** 2), Math.floor(d / depth)];
      const [row, column] = [
        (Math.floor(position / axis.output) % axis.output) * stride +
          Math.floor(tap / taps) * dilation -
          axis.padBefore,
        (position % axis.output) * stride + (tap % taps) * dilation - axis.padBefore,
      ];
      if (Math.min(row, column) < 0 || Math.max(row, column) >= size) return 0;
      return xs[((image * size + row) * size + column) * channels + group * depth + (d % depth)] - xZero;
    };
    const [positions, terms] = [2 * axis.output ** 2, taps * taps * depth];
    const byGroup = Array.from({ length: groups }, (_, group) =>
      naiveProduct(positions, terms, width, pixel(group), (d, j) => ws[(group * width + j) * terms + d] - wZero),
    );
    const expected = Array.from({ length: positions * outputs }, (_, i) => {
      const exact = scale * byGroup[Math.floor(i / width) % groups][Math.floor(i / outputs) * width + (i % width)];
      const even = Math.abs(exact % 1) === 0.5 ? 2 * Math.round(exact / 2) : Math.round(exact);
      return Math.max(-128, Math.min(127, even)) | 0;
    });
    expect([...actual.dataSync()], `seed ${seed}`).toEqual(expected);
  }
});

testEveryEmitter(
  "float products read 8-bit and 16-bit weights, in place and packed",
  (run) => {
    for (let seed = 0; seed < 36; seed++) {
      const choose = chooser(seed);
      const [rows, depth, columns] = [choose(1, 1, 3, 13, 60), choose(1, 6, 64, 301), choose(1, 19, 128, 700)];
      const [dtype, flips, op] = [
        choose("float16", "bfloat16", "int8", "uint8"),
        choose(false, true),
        choose("mul", "div", ""),
      ];
      const shape = flips ? [columns, depth] : [depth, columns];
      const b =
        dtype === "int8" || dtype === "uint8"
          ? seededBytes(dtype, shape, seed)
          : seededTensor(shape, seed, { dtype, low: -128, high: 128 });
      const [a, scales] = [seededTensor([rows, depth], 1), seededTensor([1, columns], 2, { low: 0.5, high: 2 })];
      const build = (x: Value, y: Value, scale: Value): Value =>
        matmul(x, flip(op ? y.cast("float32").combine(op, flip(scale, flips)) : y.cast("float32"), flips));
      const [weight, scale] = [entriesOf(b, flips), entriesOf(scales)];
      const power = { mul: 1, div: -1, "": 0 }[op];
      const expected = naiveProduct(rows, depth, columns, entriesOf(a), (d, j) => weight(d, j) * scale(0, j) ** power);
      const program = toProgram(build, [a, b, scales]);
      const packed = compile({ ...program, invariantInputs: program.inputs.slice(1) });
      for (const [actual] of [run(build, a, b, scales), packed([a, b, scales].map((tensor) => tensor.host()))])
        expectClose(actual, expected, { rtol: 1e-5, atol: 2e-3 });
    }
  },
  [1],
);

function unpackInt4(bytes: Value): Value {
  const halves = [bytes.combine("shl", 4).combine("shr", 4), bytes.combine("shr", 4)];
  return concat(
    halves.map((half) => half.expandDims(2)),
    2,
  ).reshape([bytes.shape[0], 2 * bytes.shape[1]]);
}

testEveryEmitter(
  "products read two 4-bit weights from each byte, with a scale and a zero point for each block",
  (run) => {
    for (let seed = 0; seed < 16; seed++) {
      const choose = chooser(seed);
      const [rows, blocks, block, pairs] = [choose(1, 3, 9, 50), choose(1, 3), choose(1, 16, 101), choose(5, 64, 200)];
      const [depth, columns, dtype] = [blocks * block, 2 * pairs, choose("float32", "int32")];
      const [a, b] = [seededBytes("int8", [rows, depth], seed), seededBytes("int8", [depth, pairs], 9)];
      // Whole numbers keep the sums exact.
      const [zeros, scales] = [3, 4].map((i) => tf.round(seededTensor([blocks, 1, columns], i, { low: -4, high: 4 })));
      const [byte, zero, scale] = [b, zeros, scales].map((tensor) => entriesOf(tensor));
      const weight: Entry = (d, j) =>
        (((byte(d, j >> 1) << (j & 1 ? 24 : 28)) >> 28) - zero(Math.floor(d / block), j)) *
        scale(Math.floor(d / block), j);
      const build = (x: Value, y: Value, z: Value, s: Value): Value => {
        const inBlocks = unpackInt4(y).reshape([blocks, block, columns]).cast(dtype);
        return matmul(x.cast(dtype), inBlocks.sub(z.cast(dtype)).mul(s.cast(dtype)).reshape([depth, columns]));
      };
      const actual = Array.from(run(build, a, b, zeros, scales)[0].dataSync() as Float32Array, (sum) => sum + 0);
      expect(actual, `seed ${seed}`).toEqual(naiveProduct(rows, depth, columns, entriesOf(a), weight));
    }
  },
  [1],
);

/** The schedule of `count` layers of square weights. */
function scheduleLayers(count: number, rows: number, weights: Value, layer: (x: Value, w: Value) => Value) {
  const inputs = Array.from({ length: count }, () => input(weights.dtype, weights.dims));
  const x = input("float32", [rows, weights.shape[0]]);
  const program = {
    inputs: [x, ...inputs],
    outputs: [inputs.reduce(layer, x)],
    invariantInputs: inputs,
    weightCount: count * weights.size,
  };
  return scheduleProgram(program, x86Target(AVX512, DEFAULT_CACHES, true)).now();
}

const floatLayer = (x: Value, w: Value): Value => matmul(x, w.cast("float32"));
const integerLayer = (x: Value, w: Value): Value =>
  matmul(widen(x.cast("int8"), 5), w.cast("int32"))
    .cast("float32")
    .mul(0.5);

test("narrow weights reach the product's kernel", () => {
  const kernelsOf = (...args: [number, Value, typeof floatLayer]) => describeSchedule(scheduleLayers(1, ...args));
  expect(kernelsOf(1, input("bfloat16", [256, 256]), floatLayer)).toMatch("gemm 1x256 by bfloat16 256x256");
  expect(kernelsOf(1, input("int8", [256, 128]), (x, w) => floatLayer(x, unpackInt4(w)))).toMatch("by int4 256x256");
  expect(kernelsOf(99, input("int8", [256, 256]), integerLayer)).toMatch(
    "gemm uint8 99x256 by dot 256x256: mul(float32(",
  );
});

test("a large model keeps no copy of its weights, and packs one matrix at a time", () => {
  const [size, count] = [2048, 12];
  for (const [dtype, layer] of [
    ["float32", floatLayer],
    ["bfloat16", floatLayer],
    ["int8", integerLayer],
  ] as const) {
    for (const rows of [1, 8, 128]) {
      const { prepacking, arenaBytes } = scheduleLayers(count, rows, input(dtype, [size, size]), layer);
      const kept = prepacking?.scheduleFor([...prepacking.cacheKeys.keys()]).now().outputs ?? [];
      for (const { shape } of kept) expect(shape.reduce((a, b) => a * b)).toBeLessThanOrEqual(size);
      expect(arenaBytes, `${dtype}, ${rows} rows`).toBeLessThan(1.5 * 4 * size * size);
    }
  }
});

test("a function that host ops cut into segments still reads its weights narrow", () => {
  const [weights, log] = [
    [1, 2].map((seed) => seededTensor([128, 128], seed, { dtype: "bfloat16" })),
    tf.variable(tf.zeros([4096, 128])),
  ];
  const layers = tf.function((x: tf.Tensor<"float32">) =>
    weights.reduce((h, w) => {
      log.scatterUpdate({ indices: [0], values: tf.matmul(h, tf.cast(w, "float32")) });
      return tf.gather(log, [0]);
    }, x),
  );
  tf.profiler.start();
  layers(tf.ones([1, 128]));
  const table = tf.profiler.stop().table();
  expect(table).toMatch(/ 2 +ResourceScatterUpdate/);
  expect(table).toMatch(/ 2 +gemm 1x128 by bfloat16 128x128/);
});

testEveryEmitter(
  "a gather widens only the rows that it takes",
  (run, { target }) => {
    const [table, ids] = [seededTensor([50, 21], 1, { dtype: "float16" }), tf.tensor([49, 0, 7], { dtype: "int32" })];
    const build = (rows: Value, indices: Value): Value => gather(rows.cast("float32"), indices);
    const all = table.arraySync() as number[][];
    expect(run(build, table, ids)[0].arraySync()).toEqual([all[49], all[0], all[7]]);
    expect(describeSchedule(scheduleProgram(toProgram(build, [table, ids]), target).now())).toMatch(
      "map 63: float32(x0)",
    );
  },
  [1],
);

test("quantised layers that are compiled once for all sizes give the sums of plain int32", () => {
  const [filter, matrix] = [seededBytes("int8", [3, 3, 3, 64], 1), seededBytes("uint8", [64, 70], 2)];
  const wide = (x: tf.Tensor, zeroPoint: number) => tf.subtract(tf.cast(x, "int32"), zeroPoint);
  const layers = (x: tf.Tensor) => {
    const sums = tf.execute("Conv2D", [wide(x, -3), wide(filter, 0)], { strides: [1, 2, 2, 1], padding: "SAME" })[0];
    return tf.matmul(wide(tf.cast(sums, "int8"), 4), wide(matrix, 120));
  };
  const compiled = tf.function(layers);
  for (const [batch, size] of [
    [2, 5],
    [3, 8],
    [4, 11],
    [2, 20],
    [1, 7],
    [5, 2],
    [3, 9],
  ]) {
    const x = seededBytes("int8", [batch, size, size + 1, 3], size);
    // Eager ops store each wide factor, and so multiply int32.
    expect(compiled(x).dataSync(), `${x.shape}`).toEqual(layers(x).dataSync());
  }
});
