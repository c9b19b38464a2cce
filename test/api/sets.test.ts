import { expect } from "vitest";
import * as tf from "../../src/index.ts";
import { testEveryMode } from "../support/modes.ts";

testEveryMode("sets may be dense or sparse, on either side", (run) => {
  const [a, b] = [
    [
      [3, 1, 2],
      [4, 4, 5],
    ],
    [
      [2, 7],
      [6, 6],
    ],
  ].map((rows) => tf.tensor(rows, { dtype: "int32" }));
  const forms = (x: tf.Tensor<"int32">) => [x, tf.sparse.fromDense(x)];
  for (const first of forms(a)) {
    for (const second of forms(b)) {
      const results = run(() => [
        tf.sets.union(first, second),
        tf.sets.intersection(first, second),
        tf.sets.difference(first, second),
        tf.sets.difference(first, second, { aminusb: false }),
      ]);
      expect(results.map((sets) => tf.sparse.toDense(sets).arraySync())).toEqual([
        [
          [1, 2, 3, 7],
          [4, 5, 6, 0],
        ],
        [[2], [0]],
        [
          [1, 3],
          [4, 5],
        ],
        [[7], [6]],
      ]);
    }
  }
  expect(run(() => tf.sets.size(tf.sparse.fromDense(a))).arraySync()).toEqual([3, 2]);
});
