import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import type { Vec } from "../ir/instructions.ts";
import { multiplyHigh } from "../ir/trigonometry.ts";
import { PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS } from "../philox.ts";
import { loadAt, type OperandCursor, startOf, storeAt, sweep } from "./sweep.ts";

/** A unit of work is one block of four words. Each lane works on a counter of its own. */
export interface PhiloxSpec {
  readonly template: "philox";
}

const WORD = { dtype: "uint32" } as const;

/** A counter of four words plus `count`. */
function skipAhead(k: KernelBuilder, counter: readonly Vec[], count: Vec): Vec[] {
  const words = [k.add(counter[0], count)];
  let carry = k.lt(words[0], count);
  for (let i = 1; i < counter.length; i++) {
    if (i > 1) carry = k.and(carry, k.eq(counter[i - 1], -1));
    words.push(k.add(counter[i], k.keep(k.like(count, 1), carry)));
  }
  return words;
}

export function emitPhilox(k: KernelBuilder): void {
  const [key, counter] = [startOf(k, "key", WORD), startOf(k, "counter", WORD)];
  const [result, blockBytes] = [k.add(startOf(k, "result", WORD), k.mul(k.firstUnit, 16)), k.set(16)];
  const outputs = indicesUpTo(4).map(
    (word): OperandCursor => ({ spec: { ...WORD, along: "strided" }, at: k.add(result, 4 * word), step: blockBytes }),
  );
  const numbers: OperandCursor = { spec: { dtype: "iota", along: "dense" }, at: k.firstUnit, step: 1 };
  const [first, second] = PHILOX_MULTIPLIERS;

  sweep(k, k.sub(k.endUnit, k.firstUnit), [numbers, ...outputs], 1, ([number, ...targets], [lanes]) => {
    const start = indicesUpTo(4).map((word) => k.load("u32", { base: counter, offset: 4 * word }, "single"));
    const keys = indicesUpTo(2).map((word) => k.load("u32", { base: key, offset: 4 * word }, "single"));
    const [a, b, c, d] = skipAhead(k, start, k.unsigned(loadAt(k, number, lanes)));
    k.repeat(PHILOX_ROUNDS, () => {
      const mixed = [
        k.xor(k.xor(multiplyHigh(k, c, second), b), keys[0]),
        k.xor(k.xor(multiplyHigh(k, a, first), d), keys[1]),
      ];
      k.binary("mul", c, second, b);
      k.binary("mul", a, first, d);
      k.copy(mixed[0], a);
      k.copy(mixed[1], c);
      for (const [word, step] of PHILOX_KEY_STEPS.entries()) k.binary("add", keys[word], step, keys[word]);
    });
    for (const [word, value] of [a, b, c, d].entries()) storeAt(k, targets[word], lanes, value);
  });
}
