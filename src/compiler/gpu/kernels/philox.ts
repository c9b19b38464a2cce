// Random bits. A thread makes one block of four words.

import { indicesUpTo } from "../../../core/shape.ts";
import { PHILOX_KEY_STEPS, PHILOX_MULTIPLIERS, PHILOX_ROUNDS } from "../../philox.ts";
import type { Value } from "../../value.ts";
import { type GpuScalar, multiplyHigh } from "../builder.ts";
import { type Dispatch, LaunchBuilder } from "../launch.ts";
import type { GpuTarget } from "../target.ts";

/** The words that lie `block` blocks after the counter. All are u32. */
export function philoxBlock(key: readonly GpuScalar[], counter: readonly GpuScalar[], block: GpuScalar): GpuScalar[] {
  const k = block.builder;
  let carry = block;
  const words = counter.map((word) => {
    const sum = word.add(carry);
    carry = sum.lt(carry).select(1, 0);
    return k.variable(sum);
  });
  k.range(0, PHILOX_ROUNDS, 1, (round) => {
    const [a, b, c, d] = words.map((word) => word.get());
    const [first, second] = PHILOX_MULTIPLIERS;
    const [low, high] = key.map((word, i) => word.add(round.mul(PHILOX_KEY_STEPS[i])));
    const mixed = [
      multiplyHigh(c, second).xor(b).xor(low),
      c.mul(second),
      multiplyHigh(a, first).xor(d).xor(high),
      a.mul(first),
    ];
    for (const [i, word] of words.entries()) word.set(mixed[i]);
  });
  return words.map((word) => word.get());
}

export function philoxLaunches(target: GpuTarget, value: Value): Dispatch[] {
  const k = new LaunchBuilder(target, value);
  return k.forEach(`philox ${value.size}`, value.shape[0], 8, (item) => {
    const [key, counter] = value.sources.map((words) =>
      indicesUpTo(words.size).map((i) => k.array(words).as("u32").load(k.u32(i))),
    );
    k.array(value)
      .as("u32")
      .store(item.mul(4), ...philoxBlock(key, counter, item));
  });
}
