// JPEG's Huffman tables: the typical ones of the standard's annex K.3, and optimal ones by its annex K.2.

import { indicesUpTo } from "../../core/shape.ts";

export interface HuffmanTable {
  /** How many codes have each length, from 1 to 16 bits. */
  readonly counts: readonly number[];
  /** In the order of their codes. */
  readonly symbols: readonly number[];
}

/** An AC symbol is a run of zeros and a size from 1 to 10. After the common ones, the rest follow in order. */
function acSymbols(common: string): number[] {
  const first = common.split(" ").map((hex) => Number.parseInt(hex, 16));
  return [...new Set([...first, ...indicesUpTo(256).filter((symbol) => symbol % 16 >= 1 && symbol % 16 <= 10)])];
}

/** The DC and the AC table for luma, and then those for chroma. */
export const TYPICAL_TABLES: readonly HuffmanTable[] = [
  { counts: [0, 1, 5, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0], symbols: indicesUpTo(12) },
  {
    counts: [0, 2, 1, 3, 3, 2, 4, 3, 5, 5, 4, 4, 0, 0, 1, 125],
    symbols: acSymbols(
      "1 2 3 0 4 11 5 12 21 31 41 6 13 51 61 7 22 71 14 32 81 91 a1 8 23 42 b1 c1 15 52 d1 f0 24 33 62 72 82",
    ),
  },
  { counts: [0, 3, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 0, 0, 0, 0], symbols: indicesUpTo(12) },
  {
    counts: [0, 2, 1, 2, 4, 4, 3, 4, 7, 5, 4, 4, 0, 1, 2, 119],
    symbols: acSymbols(
      "0 1 2 3 11 4 5 21 31 6 12 41 51 7 61 71 13 22 32 81 8 14 42 91 a1 b1 c1 9 23 33 52 f0 15 62 72 d1 a 16 24 34 e1 25 f1",
    ),
  },
];

const MAX_BITS = 16;

/** The table that codes symbols with these frequencies in the fewest bits. */
export function optimalTable(frequencies: ArrayLike<number>): HuffmanTable {
  const used = indicesUpTo(256).filter((symbol) => frequencies[symbol] > 0);
  // An extra, rarest symbol takes the code of all ones, which JPEG forbids.
  const trees = [...used, 256].map((symbol) => ({ weight: frequencies[symbol] ?? 1, symbols: [symbol] }));
  const lengths = new Array<number>(257).fill(0);
  while (trees.length > 1) {
    trees.sort((a, b) => a.weight - b.weight || b.symbols[0] - a.symbols[0]);
    const [first, second] = trees.splice(0, 2);
    const symbols = [...first.symbols, ...second.symbols];
    for (const symbol of symbols) lengths[symbol]++;
    trees.push({ weight: first.weight + second.weight, symbols });
  }

  const counts = indicesUpTo(257).map((bits) => lengths.filter((length) => length === bits).length);
  // Limits the code length: two overlong codes are replaced by their prefix, and by a sibling of a shorter code.
  for (let bits = counts.length - 1; bits > MAX_BITS; bits--) {
    for (; counts[bits] > 0; counts[bits] -= 2) {
      const shorter = counts.findLastIndex((count, length) => count > 0 && length < bits - 1);
      counts[shorter]--;
      counts[shorter + 1] += 2;
      counts[bits - 1]++;
    }
  }
  counts[counts.findLastIndex((count) => count > 0)]--;
  return { counts: counts.slice(1, MAX_BITS + 1), symbols: used.sort((a, b) => lengths[a] - lengths[b]) };
}

/** Each symbol's code and its length, by the symbol. */
export function codesOf({ counts, symbols }: HuffmanTable): { code: number; bits: number }[] {
  const codes: { code: number; bits: number }[] = [];
  for (let bits = 1, code = 0, next = 0; bits <= MAX_BITS; bits++, code *= 2)
    for (let i = 0; i < counts[bits - 1]; i++) codes[symbols[next++]] = { code: code++, bits };
  return codes;
}
