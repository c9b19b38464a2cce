// Sorts, scans, searches and rejection sampling on drawn inputs, against naive references.

import fc from "fast-check";
import { expect, test } from "vitest";
import { indicesUpTo } from "../../src/core/shape.ts";
import * as tf from "../../src/index.ts";
import { drawTruncatedNormal } from "../../src/ops/random/sampling.ts";
import { testEveryBackend } from "../support/modes.ts";
import { seededNumbers } from "../support/random.ts";

const int32 = (values: tf.Values): tf.Tensor => tf.tensor(values, { dtype: "int32" });
const listOf = (x: tf.Tensor): number[] => Array.from(x.dataSync() as Float32Array, Number);
const upTo = (max: number): fc.Arbitrary<number> => fc.integer({ min: 1, max });
const DTYPES = ["float32", "float64", "float16", "int8", "int32", "int64", "uint32", "uint64"] as const;
const EDGES = [0, -0, Number.NaN, Infinity, -Infinity];

/** Values with many ties, and for floats with zeros of both signs, infinities and NaN. */
function drawn(shape: number[], dtype: tf.DType, seed: number, spread: number): tf.Tensor {
  const count = shape.reduce((a, b) => a * b, 1);
  const values = Array.from(seededNumbers(count, seed, dtype.startsWith("u") ? 0 : -spread, spread), Math.floor);
  if (dtype.startsWith("float")) for (let i = seed % 97; i < count; i += 97) values[i] = EDGES[i % EDGES.length];
  return tf.cast(tf.tensor(values, { shape, dtype: "float64" }), dtype);
}

const anyDraw = fc.record({
  dtype: fc.constantFrom(...DTYPES),
  seed: fc.nat(1e6),
  spread: fc.constantFrom(3, 100, 2e9),
});

testEveryBackend("TopKV2 equals a stable sort, with NaN as the largest", () => {
  const sizes = fc.record({ rows: upTo(70), length: upTo(900), share: fc.constantFrom(0.002, 0.02, 0.1, 0.5, 1) });
  const property = fc.property(anyDraw, sizes, ({ dtype, seed, spread }, { rows, length, share }) => {
    const [x, k] = [drawn([rows, length], dtype, seed, spread), Math.ceil(share * length)];
    const all = listOf(tf.cast(x, "float64"));
    const isAbove = (a: number, b: number): number => Number(a > b || (Number.isNaN(a) && !Number.isNaN(b)));
    const expected = indicesUpTo(rows).flatMap((row) => {
      const own = all.slice(row * length, (row + 1) * length);
      return indicesUpTo(length)
        .sort((i, j) => isAbove(own[j], own[i]) - isAbove(own[i], own[j]))
        .slice(0, k);
    });

    const [values, indices] = tf.execute("TopKV2", [x, int32(k)]);

    expect(listOf(indices).join()).toBe(expected.join());
    expect(listOf(tf.cast(values, "float64")).join()).toBe(
      expected.map((column, i) => all[Math.floor(i / k) * length + column]).join(),
    );
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

testEveryBackend("Cumsum adds in order along any axis", () => {
  const shapes = fc.tuple(upTo(5), upTo(20), upTo(300));
  const flags = fc.record({ exclusive: fc.boolean(), reverse: fc.boolean() });
  const dtypes = fc.constantFrom("float32", "float64", "int16", "int64");
  const property = fc.property(shapes, fc.nat(2), flags, dtypes, (shape, axis, attrs, dtype) => {
    const x = drawn(shape, dtype, shape[2], 100);
    const [terms, length, stride] = [listOf(x), shape[axis], shape.slice(axis + 1).reduce((a, b) => a * b, 1)];
    const expected = terms.map((_, at) => {
      const place = Math.floor(at / stride) % length;
      let total = 0;
      for (let i = 0; i < length; i++)
        if (i === place ? !attrs.exclusive : i > place === attrs.reverse) total += terms[at + (i - place) * stride];
      return total;
    });

    expect(listOf(tf.execute("Cumsum", [x, int32(axis)], attrs)[0]).join()).toBe(expected.join());
  });
  fc.assert(property, { seed: 2, numRuns: 30 });
});

testEveryBackend("large truncated normal draws have the bits of the sequential definition", () => {
  const key = tf.tensor([123456789n], { dtype: "uint64" });
  const counter = tf.tensor([2n ** 64n - 70000n, 5n], { dtype: "uint64" });

  const [actual] = tf.execute("StatelessTruncatedNormalV2", [int32([20001]), key, counter, int32(1)], {
    dtype: "float32",
  });

  const expected = drawTruncatedNormal({ key: key.host(), counter: counter.host() }, [20001], "float32");
  expect(listOf(actual)).toEqual(listOf(expected));
});

test("UniqueV2 groups the slices that compare equal", () => {
  const dtypes = fc.constantFrom(...DTYPES.filter((dtype) => dtype !== "float16"));
  const property = fc.property(dtypes, upTo(200), upTo(2), fc.nat(1e6), (dtype, count, width, seed) => {
    const x = drawn([width, count], dtype, seed, 3);
    const all = listOf(x);
    const firstOf = (i: number): number =>
      indicesUpTo(count).find(
        (j) => i === j || indicesUpTo(width).every((row) => all[row * count + i] === all[row * count + j]),
      )!;
    const firsts = indicesUpTo(count).filter((i) => firstOf(i) === i);

    const [, memberships] = tf.execute("UniqueV2", [x, int32([1])]);

    expect(listOf(memberships)).toEqual(indicesUpTo(count).map((i) => firsts.indexOf(firstOf(i))));
  });
  fc.assert(property, { seed: 3, numRuns: 40 });
});

test("Where lists the coordinates of what is not zero", () => {
  const property = fc.property(fc.tuple(upTo(6), upTo(7), upTo(9)), anyDraw, ([a, b, c], { dtype, seed }) => {
    const x = drawn([a, b, c], dtype, seed, 2);
    const expected = listOf(tf.cast(x, "float64")).flatMap((value, i) =>
      value === 0 ? [] : [Math.floor(i / b / c), Math.floor(i / c) % b, i % c],
    );

    expect(listOf(tf.execute("Where", [x])[0])).toEqual(expected);
  });
  fc.assert(property, { seed: 4, numRuns: 40 });
});

testEveryBackend("Where searches a large tensor by blocks", () => {
  const cases = [
    ["float32", [131, 7, 149], 2],
    ["float16", [140_001], 2],
    ["float64", [2, 65_536], 2],
    ["int64", [515, 1, 257], 2],
    ["bool", [515, 257], 1],
  ] as const;
  for (const [dtype, shape, spread] of cases) {
    const x = drawn([...shape], dtype, 1, spread);
    const strides = shape.map((_, axis) => shape.slice(axis + 1).reduce((a: number, b) => a * b, 1));
    const expected = listOf(tf.cast(x, "float64")).flatMap((value, i) =>
      value === 0 ? [] : strides.map((stride, axis) => Math.floor(i / stride) % shape[axis]),
    );
    expect(listOf(tf.execute("Where", [x])[0]).join()).toBe(expected.join());
  }
  const rare = new Float32Array(200_000);
  expect(tf.execute("Where", [tf.tensor(rare)])[0].shape).toEqual([0, 1]);
  expect(listOf(tf.execute("Where", [tf.tensor(rare.with(8191, 1e-40).with(199_999, 1))])[0])).toEqual([8191, 199_999]);
});

testEveryBackend("Unique groups many slices as a Map does", () => {
  const count = 70_001;
  for (const [dtype, width, spread] of [
    ["int64", 1, 5000],
    ["int32", 1, 2e9],
    ["float32", 1, 100],
    ["float64", 3, 9],
  ] as const) {
    const x = drawn([count, width], dtype, 5, spread);
    const [all, groups] = [listOf(x), new Map<string, number>()];
    const expected = indicesUpTo(count).map((i) => {
      const slice = all.slice(i * width, (i + 1) * width);
      const key = slice.some(Number.isNaN) ? `NaN ${i}` : slice.join();
      return groups.get(key) ?? groups.set(key, groups.size).size - 1;
    });

    const [distinct, memberships] = tf.execute("UniqueV2", [x, int32([0])]);

    expect(listOf(memberships).join()).toBe(expected.join());
    expect(distinct.shape).toEqual([groups.size, width]);
    expect(listOf(tf.gather(distinct, memberships)).join()).toBe(all.join());
  }
});

/** Corners are whole numbers, so that every area is exact. They come in any order, and some boxes are empty. */
function suppressNaively(
  corners: number[][],
  scores: number[],
  most: number,
  overlap: number,
  least: number,
): number[] {
  const side = (a: number[], b: number[], axis: number): number => {
    const [p, q] = [a, b].map((box) => [box[axis], box[axis + 2]]);
    return Math.max(Math.min(Math.max(...p), Math.max(...q)) - Math.max(Math.min(...p), Math.min(...q)), 0);
  };
  const shared = (a: number[], b: number[]): number => side(a, b, 0) * side(a, b, 1);
  const clash = (a: number[], b: number[]): boolean =>
    Math.fround(shared(a, b) / (shared(a, a) + shared(b, b) - shared(a, b))) > overlap;
  const candidates = indicesUpTo(scores.length).filter((i) => scores[i] > least);
  const chosen: number[] = [];
  for (const i of candidates.sort((a, b) => (scores[a] === scores[b] ? a - b : scores[b] - scores[a])))
    if (chosen.length < most && !chosen.some((j) => clash(corners[i], corners[j]))) chosen.push(i);
  return chosen;
}

testEveryBackend("non-max suppression of many boxes is the greedy choice", () => {
  const count = 4500;
  const [boxes, scores] = [drawn([count, 4], "int32", 1, 12), drawn([count], "float32", 2, 100)];
  for (const [most, overlap, least] of [
    [37, 0.5, 0],
    [10_000, 0.25, 90],
    [150, 0, -Infinity],
    [0, 0.5, 0],
    [5, 1, Infinity],
  ]) {
    const limits = [int32(most), tf.tensor(overlap), tf.tensor(least)];
    const [chosen] = tf.execute("NonMaxSuppressionV3", [tf.cast(boxes, "float32"), scores, ...limits]);
    expect(listOf(chosen)).toEqual(
      suppressNaively(boxes.arraySync() as number[][], listOf(scores), most, overlap, least),
    );
  }
});

testEveryBackend("combined non-max suppression treats each class of each image apart", () => {
  const [images, count, classes, most] = [2, 400, 3, 20];
  for (const variants of [1, classes]) {
    const boxes = tf.cast(drawn([images, count, variants, 4], "int32", 3, 12), "float32");
    const scores = tf.tensor(seededNumbers(images * count * classes, 4), { shape: [images, count, classes] });
    const limits = [int32(most), int32(most * classes), tf.tensor(0.5), tf.tensor(0.25)];
    const [corners, all] = [boxes.arraySync() as number[][][][], scores.arraySync() as number[][][]];
    const expected = indicesUpTo(images).map((image) =>
      indicesUpTo(classes)
        .flatMap((label) => {
          const [own, values] = [
            corners[image].map((box) => box[label % variants]),
            all[image].map((row) => row[label]),
          ];
          return suppressNaively(own, values, most, 0.5, 0.25).map((i) => ({ box: own[i], score: values[i] }));
        })
        .sort((a, b) => b.score - a.score)
        .map(({ box }) => box),
    );

    const [chosen] = tf.execute("CombinedNonMaxSuppression", [boxes, scores, ...limits], { clip_boxes: false });

    expect(chosen.arraySync()).toEqual(expected);
  }
});
