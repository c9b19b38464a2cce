// Times the language-model example as llama-bench times llama.cpp, after checking its logits. Arguments: FOLDER BITS

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadLlama } from "../../examples/llama/model.ts";
import { DECODED, PROMPT_LENGTH, type Rates, REPEATS } from "./work.ts";

const [folder, bits] = process.argv.slice(2);
const { ids, logits }: { ids: number[]; logits: number[][] } = JSON.parse(
  readFileSync(join(folder, "answers.json"), "utf8"),
);
const model = await loadLlama(folder, { context: ids.length, int8: bits === "8" });
const prompt = ids.slice(0, PROMPT_LENGTH);

const errors = [prompt, ...ids.slice(PROMPT_LENGTH).map((id) => [id])].map((part, step) => {
  const [actual, expected] = [model.read(part).dataSync(), logits[step]];
  const largest = expected.reduce((most, value) => Math.max(most, Math.abs(value)), 0);
  return expected.reduce((most, value, i) => Math.max(most, Math.abs(value - actual[i])), 0) / largest;
});

/** The first run is a warm-up, as llama-bench's is. */
function tokensPerSecond(parts: readonly number[][]): number[] {
  return Array.from({ length: 1 + REPEATS }, () => {
    model.reset();
    const start = performance.now();
    for (const part of parts) model.read(part).dataSync();
    return (1000 * parts.flat().length) / (performance.now() - start);
  }).slice(1);
}

const rates: Rates = {
  prompt: tokensPerSecond([prompt]),
  decoding: tokensPerSecond(ids.slice(0, DECODED).map((id) => [id])),
};
console.log(JSON.stringify({ rates, error: Math.max(...errors) }));
