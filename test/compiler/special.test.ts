// The vector code of the special functions, against their series for single numbers.

import { digamma, lgamma } from "../../src/compiler/interpreter/special/gamma.ts";
import { erfinv, ndtri } from "../../src/compiler/interpreter/special/integrals.ts";
import { fromNumbers } from "../../src/core/elements.ts";
import { expectClose } from "../support/expect.ts";
import { seededNumbers } from "../support/random.ts";
import { testEveryEmitter } from "./harness.ts";

const EDGES = [0, -0, 1, -1, 2, -2, 0.5, 1e-30, -1e-30, 1e30, 1 - 2 ** -24, Infinity, -Infinity, Number.NaN];
const WIDE = [...EDGES, ...seededNumbers(500, 1, -9, 30), ...seededNumbers(200, 2, -30, 30).map(Math.exp)];
const UNIT = [...EDGES, ...seededNumbers(500, 3), ...seededNumbers(200, 4, -80, 0).map(Math.exp)];

const FUNCTIONS = [
  ["lgamma", lgamma, WIDE, 3e-14],
  ["digamma", digamma, WIDE, 3e-14],
  ["erfinv", erfinv, UNIT, 0],
  ["ndtri", ndtri, UNIT, 0],
] as const;

for (const [dtype, rtol] of [
  ["float32", 5e-7],
  ["float64", 4e-15],
] as const) {
  for (const [name, exact, points, atol] of FUNCTIONS) {
    testEveryEmitter(
      `${name} of ${dtype}`,
      (run) => {
        const x = fromNumbers(dtype, [points.length], points);
        const [actual] = run((value) => value.apply(name), x);
        expectClose(actual, fromNumbers(dtype, x.dims, Array.from(x.storage, exact)), { rtol, atol });
      },
      [1],
    );
  }

  for (const name of ["atan2", "hypot"] as const) {
    testEveryEmitter(
      `${name} of ${dtype}`,
      (run) => {
        const sides = [...EDGES, 3e38, 1e-37, ...seededNumbers(60, 5, -4, 4)];
        const [y, x] = [sides.flatMap((side) => sides.map(() => side)), sides.flatMap(() => sides)].map((values) =>
          fromNumbers(dtype, [values.length], values),
        );
        const expected = Array.from(y.storage, (rise, i) => Math[name](rise, x.storage[i]));
        const [actual] = run((a, b) => a.combine(name, b), y, x);
        expectClose(actual, fromNumbers(dtype, x.dims, expected), { rtol, atol: 2e-38 });
      },
      [1],
    );
  }
}
