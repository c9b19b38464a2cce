// Sobol's sequence of evenly spread points, in the order of the Gray code.

import { attr } from "../../core/attrs.ts";
import { allocate } from "../../core/dtypes.ts";
import { fromNumbers, scalarOf } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { UNKNOWN } from "../../core/shape.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";
import { DIMENSIONS, DIRECTION_BITS } from "./sobol-directions.generated.ts";

const DIGITS = 31;

/** The direction numbers of each dimension, as fractions of 2^31. */
function* directions(): Generator<number[], never> {
  const bytes = atob(DIRECTION_BITS);
  let at = 0;
  const take = (count: number): number => {
    let value = 0;
    for (const end = at + count; at < end; at++)
      value = 2 * value + ((bytes.charCodeAt(at >> 3) >> (7 - (at & 7))) & 1);
    return value;
  };
  yield Array.from({ length: DIGITS }, (_, j) => 2 ** (DIGITS - 1 - j));
  for (;;) {
    const degree = take(4);
    const coefficients = take(degree - 1);
    const numbers = Array.from({ length: degree }, (_, j) => (2 * take(j) + 1) << (DIGITS - 1 - j));
    for (let j = degree; j < DIGITS; j++) {
      numbers[j] = numbers[j - degree] ^ (numbers[j - degree] >> degree);
      for (let k = 1; k < degree; k++) if ((coefficients >> (degree - 1 - k)) & 1) numbers[j] ^= numbers[j - k];
    }
    yield numbers;
  }
}

export const SobolSample = defineOp("SobolSample", {
  inputs: { dim: "int32", num_results: "int32", skip: "int32" },
  outputs: { samples: "dtype" },
  attrs: { dtype: attr.type(["float32", "float64"], "float32") },
  shape(inputs) {
    const [dim, count, skip = 0] = (["dim", "num_results", "skip"] as const).map((name) =>
      knownScalar(inputs[name], name),
    );
    if ((dim ?? 1) < 1 || (count ?? 1) < 1 || skip < 0 || skip + (count ?? 0) >= 2 ** DIGITS - 1)
      throw invalidArgument(
        "dim and num_results must be 1 or more, skip 0 or more, and skip + num_results below 2^31 - 1.",
      );
    if ((dim ?? 1) > DIMENSIONS) throw unimplemented(`dim may be at most ${DIMENSIONS}, but is ${dim}.`);
    return [count ?? UNKNOWN, dim ?? UNKNOWN];
  },
  kernel({ skip }, { dtype }, { shapes }) {
    const [[count, dim], first, all] = [shapes, scalarOf(skip), directions()];
    const values = allocate("float64", count * dim);
    for (let axis = 0; axis < dim; axis++) {
      const numbers = all.next().value;
      let point = numbers.reduce((sum, number, j) => (((first ^ (first >> 1)) >> j) & 1 ? sum ^ number : sum), 0);
      for (let i = 0, next = first + 1; i < count; i++, next++) {
        point ^= numbers[31 - Math.clz32(next & -next)];
        values[i * dim + axis] = point / 2 ** DIGITS;
      }
    }
    return fromNumbers(dtype, shapes, values);
  },
  gradient: null,
});
