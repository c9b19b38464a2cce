// The language-model example beside llama.cpp, on a model of 135M random weights and two threads.

import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { runAs } from "../contenders.ts";
import { DECODED, PROMPT_LENGTH, type Rates, REPEATS } from "./work.ts";

const here = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
const folder = here("../../.cache/llama");
const ROUNDS = 2;

/** llama.cpp's formats of each width, and how far our logits may be from those of `transformers`, relative to the largest. */
const WIDTHS = [
  { bits: 16, formats: ["F16", "BF16"], tolerance: 1e-3 },
  { bits: 8, formats: ["Q8_0"], tolerance: 0.1 },
];

/** One result for each setting of flash attention. */
function timePeer(program: string, format: string): Rates[] {
  const args = `-t 2 -p ${PROMPT_LENGTH} -n ${DECODED} -r ${REPEATS} -fa 0,1 -o json -m`.split(" ");
  const output = execFileSync(program, [...args, join(folder, `${format}.gguf`)], { encoding: "utf8", stdio: "pipe" });
  const tests: { samples_ts: number[] }[] = JSON.parse(output);
  return [0, 2].map((i) => ({ prompt: tests[i].samples_ts, decoding: tests[i + 1].samples_ts }));
}

function median(rounds: readonly Rates[], part: keyof Rates): number {
  const rates = rounds.flatMap((round) => round[part]).sort((a, b) => a - b);
  return rates[rates.length >> 1];
}

export async function measure(): Promise<string> {
  const python = process.env.TENSORLOOM_LLAMA_PYTHON;
  if (!python)
    throw new Error("Set TENSORLOOM_LLAMA_PYTHON to a Python with transformers and gguf, beside which is llama-bench.");
  if (!existsSync(join(folder, "answers.json"))) execFileSync(python, [here("export.py"), folder], { stdio: "pipe" });

  const lines = WIDTHS.flatMap(({ bits, formats, tolerance }) => {
    const rounds = Array.from({ length: ROUNDS }, () => ({
      ours: JSON.parse(runAs("x86", "llama/decode", folder, `${bits}`)) as { rates: Rates; error: number },
      theirs: formats.flatMap((format) => timePeer(join(dirname(python), "llama-bench"), format)),
    }));
    const [{ ours, theirs }] = rounds;
    if (!(ours.error <= tolerance)) throw new Error(`At ${bits} bits, the logits are off by ${ours.error}.`);
    const labels = { decoding: `Decoding ${DECODED} tokens`, prompt: `Reading a prompt of ${PROMPT_LENGTH}` };
    return (["decoding", "prompt"] as const).map((part) => {
      const inRounds = (pick: (round: (typeof rounds)[0]) => Rates): number => median(rounds.map(pick), part);
      const rate = inRounds((round) => round.ours.rates);
      const best = Math.max(...theirs.map((_, setting) => inRounds((round) => round.theirs[setting])));
      const cells = [rate.toFixed(0), best.toFixed(0), `${(rate / best).toFixed(2)}x`, ours.error.toPrecision(2)];
      return `| ${labels[part]}, ${bits} bits | ${cells.join(" | ")} |`;
    });
  });
  return `| Tokens a second | Tensorloom | llama.cpp | Speed-up | Error of the logits |\n| --- | --: | --: | --: | --: |\n${lines.join("\n")}`;
}
