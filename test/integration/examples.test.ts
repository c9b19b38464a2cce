import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { root } from "../support/process.ts";

async function run(name: string, ...args: string[]): Promise<string> {
  const command = ["tsx", "--tsconfig", "tsconfig.build.json", `examples/${name}/main.ts`, ...args];
  return (await promisify(execFile)("npx", command, { cwd: root })).stdout;
}

const figure = (output: string, label: string): number => Number(new RegExp(`${label} ([\\d.]+)`).exec(output)?.[1]);

test("the table classifier tells penguins apart", async () => {
  const output = await run("table");
  expect(figure(output, "test accuracy")).toBeGreaterThan(0.9);
  expect(output).toContain("Biscoe: Gentoo");
});

test("fine-tuning a loaded SavedModel beats training only its new head", async () => {
  const output = await run("fine-tune");
  const frozen = figure(output, "frozen base: test accuracy");
  expect(figure(output, "fine-tuned: test accuracy")).toBeGreaterThan(Math.max(frozen, 0.9));
});

test("the transformer learns more than the frequencies of letters, and writes", async () => {
  const output = await run("text", "--steps", "200");
  // Guessing by frequency alone costs about 3 nats for each character of English.
  expect(figure(output, "final loss")).toBeLessThan(2.6);
  expect(output.split("final loss")[1].match(/\b[a-z]{2,8}\b/g)?.length).toBeGreaterThan(40);
});

test("the language model, choosing the likeliest tokens, writes what transformers does", async () => {
  const folder = "test/fixtures/llama";
  const { prompt, text } = JSON.parse(readFileSync(join(root, folder, "answers.json"), "utf8"));
  for (const choice of [
    ["--top-k", "1"],
    ["--top-p", "0"],
  ])
    expect(await run("llama", folder, prompt, "--tokens", "12", ...choice)).toBe(`${text}\n`);
});
