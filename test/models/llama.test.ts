// The language-model example, against what `transformers` gave for the files that it wrote.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { loadLlama } from "../../examples/llama/model.ts";
import { expectClose } from "../support/expect.ts";
import { root } from "../support/process.ts";

const folder = join(root, "test/fixtures/llama");
const { ids, logits }: { ids: number[]; logits: number[][] } = JSON.parse(
  readFileSync(join(folder, "answers.json"), "utf8"),
);

test("the logits are those of transformers, for a prompt, single tokens and more text", async () => {
  const model = await loadLlama(folder, { context: ids.length });
  let length = 0;
  for (const count of [9, 1, 1, 1, 1, 1, 5, 1, 8]) {
    length += count;
    expectClose(model.read(ids.slice(length - count, length)), logits[length - 1], { rtol: 1e-4, atol: 1e-4 });
  }
  expect(() => model.read([0])).toThrow(/longer than the context/);
});

test("8-bit weights move the logits by a small part of their range", async () => {
  const [model, expected] = [await loadLlama(folder, { context: 9, int8: true }), logits[8]];
  const range = Math.max(...expected) - Math.min(...expected);
  expectClose(model.read(ids.slice(0, 9)), expected, { rtol: 0, atol: 0.05 * range });
});
