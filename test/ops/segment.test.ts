import fc from "fast-check";
import * as tf from "../../src/index.ts";
import { expectClose, expectStatus } from "../support/expect.ts";
import { testEveryBackend, testEveryMode } from "../support/modes.ts";
import { seededNumbers, seededTensor } from "../support/random.ts";

type Data = tf.Tensor<"float32">;
type Ids = tf.Tensor<"int32">;

const SEGMENTS = 11;
const total = (values: number[]) => values.reduce((a, b) => a + b, 0);
const mean = (values: number[]) => total(values) / values.length;
const reductions: [string, typeof tf.segmentMin, typeof tf.unsortedSegmentMin, typeof total][] = [
  ["sum", tf.segmentSum, tf.unsortedSegmentSum, total],
  ["mean", tf.segmentMean, tf.unsortedSegmentMean, mean],
  ["product", tf.segmentProd, tf.unsortedSegmentProd, (values) => values.reduce((a, b) => a * b, 1)],
  ["minimum", tf.segmentMin, tf.unsortedSegmentMin, (values) => Math.min(...values)],
  ["maximum", tf.segmentMax, tf.unsortedSegmentMax, (values) => Math.max(...values)],
];

/** Values near 1, so that products stay finite, and enough rows that no segment is empty. */
function example(rows: number, inner: number) {
  const ids = Int32Array.from(seededNumbers(rows, 2, 0, SEGMENTS));
  const data = seededTensor([rows, inner], 1, { low: 0.9, high: 1.1 });
  return { data, ids: tf.tensor(ids, { dtype: "int32" }), sorted: tf.tensor(ids.toSorted(), { dtype: "int32" }) };
}

function reduceNaively(data: Data, ids: Ids, reduce: (values: number[]) => number): number[] {
  const [inner, segments] = [data.shape[1], ids.dataSync()];
  const groups = Array.from({ length: SEGMENTS * inner }, (): number[] => []);
  for (const [i, value] of data.dataSync().entries())
    groups[segments[Math.floor(i / inner)] * inner + (i % inner)].push(value);
  return groups.map(reduce);
}

function forLargeSizes(check: (inputs: ReturnType<typeof example>) => void): void {
  const sizes = [fc.integer({ min: 500, max: 900 }), fc.integer({ min: 1, max: 40 })] as const;
  fc.assert(
    fc.property(...sizes, (rows, inner) => check(example(rows | 1, inner | 1))),
    { seed: 1, numRuns: 2 },
  );
}

for (const [kind, reduceSorted, reduceUnsorted, reference] of reductions) {
  const reduceBoth = (data: Data, ids: Ids, sorted: Ids) => [
    reduceUnsorted(data, ids, SEGMENTS),
    reduceSorted(data, sorted),
  ];

  testEveryMode(`segment ${kind} matches a naive loop at large, odd sizes`, (run) => {
    forLargeSizes(({ data, ids, sorted }) => {
      const [ofUnsorted, ofSorted] = run(reduceBoth, data, ids, sorted);
      expectClose(ofUnsorted, reduceNaively(data, ids, reference));
      expectClose(ofSorted, reduceNaively(data, sorted, reference));
    });
  });

  testEveryBackend(`segment ${kind} gives the same bits on any number of threads`, () => {
    const { data, ids, sorted } = example(2001, 37);
    const [one, ...more] = [1, 2, 3].map((threads) => {
      tf.config.threads = threads;
      return tf.function(reduceBoth)(data, ids, sorted);
    });
    for (const results of more)
      for (const [i, result] of results.entries()) expectClose(result, one[i], { rtol: 0, atol: 0 });
  });
}

testEveryMode("SparseSegmentMean of every row is the segment mean", (run) => {
  forLargeSizes(({ data, sorted }) => {
    const indices = Int32Array.from({ length: data.shape[0] }, (_, i) => i);
    const [means] = run((x, ids) => tf.execute("SparseSegmentMean", [x, indices, ids]), data, sorted);
    expectClose(means, reduceNaively(data, sorted, mean));
  });
});

testEveryMode("an id beyond the last segment is an error, and a negative one is dropped", (run) => {
  const sums = (ids: tf.Tensor<"int64">) => tf.unsortedSegmentSum([1, 2], ids, 2);
  for (const id of [2n, 2n ** 31n, 2n ** 32n]) {
    expectStatus(() => run(sums, tf.tensor([0n, id])), "INVALID_ARGUMENT", new RegExp(`${id}`));
  }
  expectClose(run(sums, tf.tensor([-(2n ** 32n), 1n])), [0, 2]);
});
