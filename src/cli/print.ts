// All that the command prints passes through here, since the names and strings in a file are untrusted.

import { formatShape } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";

/** Characters that move the cursor, start a terminal escape sequence, or reorder the text around them. */
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

/** Escapes unsafe characters as JSON does, so a line of JSON keeps its meaning. */
export const plain = (text: string): string =>
  text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);

export function print(lines: readonly string[]): void {
  console.log(lines.map(plain).join("\n"));
}

export const printJson = (value: unknown): void => print([JSON.stringify(value)]);

/** A longer cell shifts only the rest of its own row, and does not widen the column. */
const MAX_COLUMN_WIDTH = 80;

/** Lines of aligned columns. */
export function table(rows: readonly (readonly string[])[], indent = "  "): string[] {
  const cells = rows.map((row) => row.map(plain));
  const widths: number[] = [];
  for (const row of cells) {
    for (const [i, { length }] of row.entries()) {
      widths[i] = Math.max(widths[i] ?? 0, length > MAX_COLUMN_WIDTH ? 0 : length);
    }
  }
  return cells.map((row) => (indent + row.map((cell, i) => cell.padEnd(widths[i])).join("  ")).trimEnd());
}

export const counted = (count: number, noun: string): string =>
  `${count.toLocaleString("en-US")} ${noun}${count === 1 ? "" : "s"}`;

/** A tensor's name, dtype and shape, and below them its values, with the middle of a large one left out. */
export function tensorLines(name: string, tensor: Tensor): string[] {
  const [, ...values] = tensor.toString().split("\n");
  return [`${name}: ${tensor.dtype} ${formatShape(tensor.dims)}`, ...values];
}

/** What `show` prints for a file, as text and as JSON. */
export interface Description {
  lines(): string[];
  json(): unknown;
}
