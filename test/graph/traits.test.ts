// Passes learn about an op from its traits or by comparing op objects. A name in a string would escape the type checker,
// and would miss the other ops that share the property.

import { readdirSync, readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { findOp } from "../../src/core/dispatch.ts";
import "../../src/index.ts";

const ROOT = new URL("../../src/", import.meta.url);

const COMMENT = /\/\*.*?\*\/|\/\/[^\n]*/gs;
const STRING = /["`](\w+)["`]/g;
const COMPARED_STRING = /(?:[!=]==|case) "(\w+)"/g;
const WORD_IN_REGEX = /(?<=\/\^?\(|\/\^|\w\|)(\w+)/g;

/** The op names in a source file's strings and regular expressions. A file that defines ops may spell, but not compare, names. */
function opNamesIn(source: string): string[] {
  const code = source.replace(COMMENT, "");
  return [code.includes("defineOp(") ? COMPARED_STRING : STRING, WORD_IN_REGEX]
    .flatMap((pattern) => Array.from(code.matchAll(pattern), ([, word]) => word))
    .filter((word) => findOp(word));
}

test("op names are found in comparisons, sets and regular expressions, but not in comments or definitions", () => {
  expect(opNamesIn('a === "Const"; new Set(["NoOp", "other"]); /^(MatMul|x)/; // "Identity"')).toEqual([
    "Const",
    "NoOp",
    "MatMul",
  ]);
  expect(opNamesIn('defineOp("If", {}); type !== "While";')).toEqual(["While"]);
});

test.each(["graph", "exchange", "plan"])("no file in %s/ tests an op's name", (folder) => {
  const files = readdirSync(new URL(folder, ROOT), { recursive: true, encoding: "utf8" })
    .map((name) => `${folder}/${name.replaceAll("\\", "/")}`)
    .filter((file) => file.endsWith(".ts"));
  const found = files.flatMap((file) =>
    opNamesIn(readFileSync(new URL(file, ROOT), "utf8")).map((name) => `${file}: ${name}`),
  );

  expect(files.length).toBeGreaterThan(0);
  expect(found).toEqual([]);
});
