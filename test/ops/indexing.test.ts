import fc from "fast-check";
import { describe, expect, test } from "vitest";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryBackend, testEveryMode } from "../support/modes.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";

const RUNS = { seed: 1, numRuns: 3 };
const EXACT = { rtol: 0, atol: 0 };
const odd = (min: number, max: number) => fc.integer({ min, max }).map((size) => size | 1);
const seededIds = (count: number, limit: number, seed = 2) => Int32Array.from(seededNumbers(count, seed, 0, limit));
const ints = (values: tf.Values, shape?: number[]) => tf.tensor(values, { dtype: "int32", shape });
const tabulate = (length: number, at: (i: number) => number) => Array.from({ length }, (_, i) => at(i));

describe("large, odd sizes", () => {
  testEveryMode("GatherV2 with a batch axis", (run) => {
    const property = fc.property(odd(3, 50), odd(100, 200), odd(1, 40), (rows, count, inner) => {
      const [params, ids] = [seededTensor([3, rows, inner], 1), seededIds(3 * count, rows)];
      const values = params.dataSync();
      const expected = tabulate(3 * count * inner, (i) => {
        const slot = Math.floor(i / inner);
        return values[(Math.floor(slot / count) * rows + ids[slot]) * inner + (i % inner)];
      });
      expectClose(
        run((x, at) => tf.gather(x, at, { batchDims: 1 }), params, ints(ids, [3, count])),
        expected,
        EXACT,
      );
    });
    fc.assert(property, RUNS);
  });

  testEveryMode("GatherNd and the tuple scatters", (run) => {
    const combiners = [
      [tf.tensorScatterNdUpdate, (_: number, b: number) => b],
      [tf.tensorScatterNdAdd, (a: number, b: number) => a + b],
      [tf.tensorScatterNdSub, (a: number, b: number) => a - b],
      [tf.tensorScatterNdMin, Math.min],
      [tf.tensorScatterNdMax, Math.max],
    ] as const;
    const property = fc.property(odd(5, 20), odd(500, 900), odd(1, 30), (side, count, inner) => {
      const [base, updates] = [seededTensor([side, side, inner], 1), seededTensor([count, inner], 3)];
      const ids = seededIds(2 * count, side);
      const [indices, values, changes] = [ints(ids, [count, 2]), base.dataSync(), updates.dataSync()];
      const places = tabulate(count * inner, (i) => {
        const tuple = 2 * Math.floor(i / inner);
        return (ids[tuple] * side + ids[tuple + 1]) * inner + (i % inner);
      });
      expectClose(
        run((x, at) => tf.gatherNd(x, at), base, indices),
        places.map((place) => values[place]),
        EXACT,
      );
      for (const [scatter, combine] of combiners) {
        const expected = values.slice();
        for (const [i, place] of places.entries()) expected[place] = combine(expected[place], changes[i]);
        expectClose(
          run((x, at, y) => scatter(x, at, y), base, indices, updates),
          expected,
          EXACT,
        );
      }
    });
    fc.assert(property, RUNS);
  });

  testEveryMode("OneHot and ReverseSequence", (run) => {
    const property = fc.property(odd(200, 400), odd(3, 100), (count, depth) => {
      const [ids, x] = [seededIds(count, depth + 1), seededTensor([count, depth], 1)];
      const values = x.dataSync();
      const hot = tabulate(count * depth, (i) => Number(ids[Math.floor(i / depth)] === i % depth));
      const reversed = tabulate(count * depth, (i) => {
        const [length, step] = [ids[Math.floor(i / depth)], i % depth];
        return values[step < length ? i - step + length - 1 - step : i];
      });
      expectClose(
        run((at) => tf.oneHot(at, depth), ints(ids)),
        hot,
        EXACT,
      );
      expectClose(
        run((input, lengths) => tf.reverseSequence(input, lengths), x, ints(ids)),
        reversed,
        EXACT,
      );
    });
    fc.assert(property, RUNS);
  });

  testEveryMode("a band that is packed and unpacked is the band part", (run) => {
    const property = fc.property(odd(40, 110), odd(40, 110), fc.nat(30), fc.nat(30), (rows, columns, below, above) => {
      const x = seededTensor([3, rows, columns], 1);
      const expected = x.dataSync().map((value, i) => {
        const diagonal = (i % columns) - (Math.floor(i / columns) % rows);
        return -below <= diagonal && diagonal <= above ? value : 0;
      });
      const results = run((input) => {
        const k = [-below, above];
        const [packed] = tf.execute("MatrixDiagPartV3", [input, k, 7]);
        return [
          ...tf.execute("MatrixBandPart", [input, below, above]),
          ...tf.execute("MatrixDiagV3", [packed, k, rows, columns, 0]),
        ];
      }, x);
      for (const result of results) expectClose(result, expected, EXACT);
    });
    fc.assert(property, RUNS);
  });
});

describe("an index out of range", () => {
  const table = seededTensor([5, 4099], 1);
  const row = seededTensor([1, 4099], 2);
  const calls: Record<string, (tuples: tf.Tensor<"int64">) => unknown> = {
    gather: (at) => tf.gather(table, at),
    gatherNd: (at) => tf.gatherNd(table, at),
    scatterNd: (at) => tf.scatterNd(at, row, table.shape),
    tensorScatterNdUpdate: (at) => tf.tensorScatterNdUpdate(table, at, row),
    tensorScatterNdMax: (at) => tf.tensorScatterNdMax(table, at, row),
  };
  for (const [name, call] of Object.entries(calls)) {
    testEveryMode(`fails ${name}`, (run) => {
      // The last is 1 once it is cut to 32 bits.
      for (const index of [5n, -1n, 2n ** 31n - 1n, 2n ** 32n + 1n]) {
        expectStatus(() => run(call, tf.tensor([[index]])), "INVALID_ARGUMENT", new RegExp(`${index}`));
      }
    });
  }
});

testEveryBackend("ScatterNd gives the same bits on any number of threads", () => {
  const [indices, updates] = [ints(seededIds(3001, 7), [3001, 1]), seededTensor([3001, 37], 1)];
  const [one, ...more] = [1, 2, 3].map((threads) => {
    tf.config.threads = threads;
    return tf.function((at: tf.Tensor<"int32">, x: tf.Tensor<"float32">) => tf.scatterNd(at, x, [7, 37]))(
      indices,
      updates,
    );
  });
  for (const result of more) expectClose(result, one, EXACT);
});

type Spec = [shape: tf.ShapeLike, dtype?: tf.DType];

test.each<[string, (inputs: tf.Tensor[]) => tf.Tensor, Spec[], tf.PartialShape]>([
  ["GatherV2", ([x, at]) => tf.gather(x, at, { axis: 1 }), [[[null, 9, 4]], [[null, 2], "int32"]], [-1, -1, 2, 4]],
  ["GatherV2 of an unknown rank", ([x]) => tf.gather(x, [0]), [[null]], null],
  ["GatherV2 on an unknown axis", ([x, axis]) => tf.gather(x, [0], { axis }), [[[3, 4]], [[], "int32"]], [-1, -1]],
  ["GatherNd", ([x, at]) => tf.gatherNd(x, at), [[[null, 9, 4]], [[null, 2], "int32"]], [-1, 4]],
  ["OneHot", ([at]) => tf.oneHot(at, 7, { axis: 0 }), [[[null], "int32"]], [7, -1]],
  ["Where", ([x]) => tf.where(x), [[[null, 3], "bool"]], [-1, 2]],
  ["Unique", ([x]) => tf.unique(x).idx, [[[6]]], [6]],
  ["DynamicStitch", ([x]) => tf.dynamicStitch([[4, 0, 1, 2]], [x]), [[[null, 3]]], [5, 3]],
  ["MatrixDiagPartV3", ([x]) => tf.execute("MatrixDiagPartV3", [x, [-1, 1], 0])[0], [[[null, 4, null]]], [-1, 3, -1]],
  ["SegmentSum", ([x, ids]) => tf.segmentSum(x, ids), [[[null, 3]], [[null], "int32"]], [-1, 3]],
  [
    "UnsortedSegmentMax",
    ([x, ids]) => tf.unsortedSegmentMax(x, ids, 5),
    [[[null, 2, 3]], [[4, null], "int32"]],
    [5, 3],
  ],
  ["booleanMask", ([x, mask]) => tf.booleanMask(x, mask), [[[null, 3]], [[null], "bool"]], [-1, 3]],
])("%s infers a partial shape", (_, call, specs, expected) => {
  const inputSignature = specs.map(([shape, dtype = "float32"]) => new tf.TensorSpec(shape, dtype));
  const seen: tf.PartialShape[] = [];
  tf.function((...inputs: tf.Tensor[]) => void seen.push(call(inputs).staticShape), { inputSignature })(
    ...specs.map(([shape, dtype = "float32"]) => {
      const sizes = (shape ?? [1]).map((size) => size ?? 4);
      return tf.tensor(new Uint8Array(sizes.reduce((a, b) => a * b, 1)), { shape: sizes, dtype });
    }),
  );
  expect(seen).toEqual([expected]);
});
