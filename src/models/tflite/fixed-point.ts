// The sigmoid and the tanh of TFLite's integer LSTM. They are computed in 16-bit fixed point, and are off by several
// units, which a recurrence would magnify. So they are reproduced bit for bit, as a table of all 65,536 results.

import { fromNumbers } from "../../core/elements.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add } from "../../ops/compose.ts";
import { GatherV2 } from "../../ops/indexing/gather.ts";

/** With no integer bits, this is as close to 1 as a number gets. */
export const ONE = 2 ** 15 - 1;

const saturated = (x: number): number => Math.max(-(2 ** 15), Math.min(ONE, x));
const fixed = (x: number, integerBits = 0): number => Math.round(x * 2 ** (15 - integerBits));
/** The product has the integer bits of both factors. */
const times = (x: number, y: number): number => saturated(Math.floor((x * y + 2 ** 14) / 2 ** 15));
const halved = (x: number, count: number): number => Math.sign(x) * Math.round(Math.abs(x) / 2 ** count);

/** exp(x) for x in [-1/4, 0), by a Taylor series around -1/8. */
function expNearZero(x: number): number {
  const offset = x + fixed(1 / 8);
  const square = times(offset, offset);
  const higher = times(halved(times(square, square), 2) + times(square, offset), fixed(1 / 3));
  const center = fixed(Math.exp(-1 / 8));
  return saturated(center + times(center, offset + halved(higher + square, 1)));
}

/** exp(-magnitude), as that of the part below 1/4 times a factor for each higher bit. */
function expOfNegative(magnitude: number, integerBits: number): number {
  const quarter = fixed(1 / 4, integerBits);
  if (magnitude > 128 * quarter) return 0;
  const quarters = Math.ceil(magnitude / quarter) - 1;
  let result = expNearZero(saturated((quarters * quarter - magnitude) * 2 ** integerBits));
  for (let bit = 0; quarters >> bit; bit++)
    if ((quarters >> bit) & 1) result = times(result, fixed(Math.exp(-(2 ** bit) / 4)));
  return result;
}

/** 2 / (1 + x) with two integer bits, by three of Newton's steps. */
function twiceReciprocal(x: number): number {
  const half = halved(x + ONE, 1);
  let estimate = fixed(48 / 17, 2) + times(half, fixed(-32 / 17, 2));
  for (let step = 0; step < 3; step++) estimate += saturated(4 * times(estimate, fixed(1, 2) - times(half, estimate)));
  return estimate;
}

const FUNCTIONS = {
  sigmoid(x: number, integerBits: number): number {
    if (x === 0) return fixed(1 / 2);
    const ofMagnitude = saturated(2 * twiceReciprocal(expOfNegative(Math.abs(x), integerBits)));
    return x > 0 ? ofMagnitude : ONE - ofMagnitude;
  },
  tanh: (x: number, integerBits: number): number =>
    x && Math.sign(x) * saturated(4 * (twiceReciprocal(expOfNegative(Math.abs(x), integerBits + 1)) - fixed(1, 2))),
};

const tables = new Map<string, Tensor>();

/** `x` holds 16-bit numbers as int32s. The results do too, and have no integer bits. */
export function inFixedPoint(name: keyof typeof FUNCTIONS, x: Tensor, integerBits: number): Tensor {
  const key = `${name} ${integerBits}`;
  const results = (): Int32Array => new Int32Array(2 ** 16).map((_, i) => FUNCTIONS[name](i - 2 ** 15, integerBits));
  const params = tables.get(key) ?? fromNumbers("int32", [2 ** 16], results());
  tables.set(key, params);
  return GatherV2({ params, indices: add(x, 2 ** 15), axis: 0 });
}
