import * as tf from "../../src/index.ts";
import { expectClose } from "../support/expect.ts";
import { testEveryMode } from "../support/modes.ts";
import { seededNumbers } from "../support/random.ts";

type Words = tf.Tensor<"int32">;

const clamp = (count: number) => Math.min(Math.max(count, 0), 31);

const FUNCTIONS: Record<keyof typeof tf.bitwise, (x: number, y: number) => number> = {
  bitwiseAnd: (x, y) => x & y,
  bitwiseOr: (x, y) => x | y,
  bitwiseXor: (x, y) => x ^ y,
  invert: (x) => ~x,
  leftShift: (x, y) => x << clamp(y),
  rightShift: (x, y) => x >> clamp(y),
  populationCount: (x) => (x >>> 0).toString(2).replaceAll("0", "").length,
};

const LENGTH = 20_011;
const x = Int32Array.from(seededNumbers(LENGTH, 1, 0, 2 ** 24), (value) => Math.imul(value, 0x9e3779b1));
const y = Int32Array.from(seededNumbers(LENGTH, 2, -5, 40));

for (const [name, reference] of Object.entries(FUNCTIONS)) {
  testEveryMode(`${name} agrees with JavaScript over many int32 values`, (run) => {
    const compute: (x: Words, y: Words) => tf.Tensor = tf.bitwise[name as keyof typeof FUNCTIONS];

    const actual = run(compute, tf.tensor(x, { dtype: "int32" }), tf.tensor(y, { dtype: "int32" }));

    expectClose(
      actual,
      x.map((word, i) => reference(word, y[i])),
      { rtol: 0, atol: 0 },
    );
  });
}
