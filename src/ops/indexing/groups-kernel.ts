// Groups many slices in emitted code. They are hashed in vector code on all threads. One thread then fills the table, since
// groups are numbered in the order in which they first occur; it knows the hashes ahead, and so never waits for a slot.

import { iota } from "../../compiler/builders.ts";
import { type CustomKernel, custom } from "../../compiler/custom.ts";
import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import type { Int } from "../../compiler/ir/instructions.ts";
import { denseCursor, storeAt, sweep } from "../../compiler/templates/sweep.ts";
import { select, type Value } from "../../compiler/value.ts";

/** The hash of a slice with a NaN. All others are not negative. */
const ALONE = -1;
const SLICES_AHEAD = 16;

/** The upper bits are the well mixed ones. */
function hashesOf(words: Value, floatWords: number): Value {
  const salts = iota(words.dims, 1).mul(0x3c6ef372);
  const spread = words.add(salts).bitcast("uint32").mul(0x9e3779b1);
  const mixed = spread.combine("xor", spread.combine("shr", 15)).mul(0x85ebca6b);
  const hashes = mixed.sum([1]).combine("shr", 1).bitcast("int32");
  if (floatWords === 0) return hashes;
  // The last word of each float holds its exponent.
  const exponents = words.sliceAxis(1, floatWords - 1, words.shape[1] / floatWords, floatWords);
  return select(exponents.eq(-1).reduce("max", [1]), ALONE, hashes);
}

function emitGrouping(k: KernelBuilder): void {
  const [words, hashes, memberships, slots] = ["source0", "source1", "result", "workspace"].map((name) =>
    k.buffer(name),
  );
  const [count, shift] = [k.parameter("count"), k.parameter("shift")];
  const [countBytes, sliceBytes] = [k.mul(count, 4), k.mul(k.parameter("width"), 4)];
  const [firsts, lastSlot] = [k.add(memberships, countBytes), k.sub(k.parameter("slots"), 1)];
  const clear = (at: Int, length: Int): void =>
    sweep(k, length, [denseCursor("int32", at)], 1, ([to], [lanes]) => storeAt(k, to, lanes, k.constant("i32", 0)));
  const wordAt = (base: Int, position: Int) => ({ base, index: k.int("shl", position, 2) });
  clear(slots, k.parameter("slots"));
  clear(firsts, count);

  // A slot holds 1 plus the first slice of a group.
  const [groups, slice] = [k.set(0), k.set(words)];
  k.range(0, count, 1, (position) => {
    const ahead = k.loadInt(wordAt(hashes, k.min(k.add(position, SLICES_AHEAD), k.sub(count, 1))));
    if (k.target.prefetches) k.prefetch(wordAt(slots, k.int("and", k.int("shr", ahead, shift), lastSlot)), "write");
    const [hash, group] = [k.loadInt(wordAt(hashes, position)), k.set(groups)];
    k.if(hash, "!=", ALONE, () => {
      const slot = k.int("shr", hash, shift);
      k.loop(() => {
        const other = k.sub(k.loadInt(wordAt(slots, slot)), 1);
        k.if(other, "<", 0, () => {
          k.storeInt(wordAt(slots, slot), k.add(position, 1));
          k.break();
        });
        const [differences, otherSlice] = [k.set(0), k.add(words, k.mul(other, sliceBytes))];
        k.range(0, sliceBytes, 4, (index) => {
          const [a, b] = [slice, otherSlice].map((base) => k.loadInt({ base, index }));
          k.int("or", differences, k.int("xor", a, b), differences);
        });
        k.if(differences, "==", 0, () => {
          k.set(k.loadInt(wordAt(memberships, other)), group);
          k.break();
        });
        k.int("and", k.add(slot, 1), lastSlot, slot);
      });
    });
    k.storeInt(wordAt(memberships, position), group);
    k.if(group, "==", groups, () => {
      k.storeInt(wordAt(firsts, groups), position);
      k.advance(groups, 1);
    });
    k.advance(slice, sliceBytes);
  });
  k.storeInt({ base: firsts, index: countBytes }, groups);
}

/**
 * For int32 `[count, width]`: the group of each slice, then `count` places for the first slice of each group, and then the
 * number of groups. A float takes `floatWords` words, which are all ones in a NaN.
 */
export function groupWords(words: Value, floatWords: number, interpret: CustomKernel["interpret"]): Value {
  const [count, width] = words.shape;
  // The table stays at most two thirds full.
  const bits = Math.ceil(Math.log2(1.5 * count));
  const kernel: CustomKernel = {
    name: `groups of slices${floatWords > 0 ? ` with floats of ${floatWords} words` : ""}`,
    interpret,
    emit: emitGrouping,
    launch: () => ({
      parameters: { count, width, slots: 2 ** bits, shift: 31 - bits },
      units: 1,
      work: count * (10 + width),
      workspaceBytes: 4 * 2 ** bits,
    }),
  };
  return custom(kernel, [words, hashesOf(words, floatWords)], "int32", [2 * count + 1]);
}
