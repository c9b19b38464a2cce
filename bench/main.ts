// Times Tensorloom and its peers in turn, checks that their answers agree, and prints a table in Markdown.

import { writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { program } from "commander";
import { type Bar, chart } from "./chart.ts";
import { stopContenders, timeChains, timeLengths, timeLoop, timeNewSizes } from "./contenders.ts";
import { measurePeak } from "./peak.ts";
import type { Measurement } from "./protocol.ts";
import { timeInRounds } from "./rounds.ts";
import { type Contender, ROWS, type Row } from "./rows.ts";

const options = program
  .name("npm run bench --")
  .option("--only <regex>", "the rows whose label or contenders match, and the figures whose name does", "")
  .option("--seconds <n>", "how long to time each piece of work", Number, 1.5)
  .option("--chart <file>", "also draw the models and training steps, in SVG")
  .parse()
  .opts<{ only: string; seconds: number; chart?: string }>();

/** Relative to the largest value of an answer. */
const TOLERANCE = 1e-3;

const quantile = ({ milliseconds }: Measurement, share: number): number =>
  milliseconds.toSorted((a, b) => a - b)[Math.round(share * (milliseconds.length - 1))];

/** The median, and half the range of the middle half. */
function formatTime(measurement: Measurement, scale = 1): string {
  const [low, median, high] = [0.25, 0.5, 0.75].map((share) => scale * quantile(measurement, share));
  const time =
    median < 0.1
      ? `${(1000 * median).toPrecision(3)} µs`
      : median < 1000
        ? `${median.toPrecision(3)} ms`
        : `${(median / 1000).toPrecision(3)} s`;
  const memory = measurement.peakMegabytes ? `, ${measurement.peakMegabytes.toFixed(0)} MB` : "";
  return `${time} ±${((50 * (high - low)) / median).toFixed(0)}%${memory}`;
}

function checkAnswers(row: Row, ours: Measurement, peer: Contender, theirs: Measurement): void {
  const largest = Math.max(...theirs.answer.map(Math.abs));
  const at = theirs.answer.findIndex((value, i) => !(Math.abs(value - ours.answer[i]) <= TOLERANCE * largest));
  if (at >= 0)
    throw new Error(`${row.label}: ${row.ours} gives ${ours.answer[at]} where ${peer} gives ${theirs.answer[at]}.`);
}

/** What is measured besides the table, by the names that `--only` knows. */
const FIGURES: Record<string, () => Promise<string>> = {
  chain: async () => timeChains(),
  loop: async () => timeLoop(),
  lengths: async () => timeLengths(),
  "new sizes": async () => timeNewSizes(),
  fit: async () => (await import("./fit.ts")).measure(),
  stream: async () => (await import("./stream.ts")).measure(),
  ranks: async () => (await import("./ranks.ts")).measure(),
  service: async () => (await import("./service.ts")).measure(),
};

const isChosen = (text: string): boolean => new RegExp(options.only, "i").test(text);
const rows = ROWS.filter((row) => isChosen(`${row.label} ${row.ours} ${row.peers}`));
// Before any contender is there to disturb it.
const peak = await measurePeak(2);
const find = await timeInRounds(rows, options.seconds).finally(stopContenders);

const bars: Bar[] = [];
const lines = rows.map((row) => {
  const ours = find(row.ours, row.work);
  const peers = row.peers.map((name) => ({ name, measurement: find(name, row.against?.work ?? row.work) }));
  if (!row.against) for (const { name, measurement } of peers) checkAnswers(row, ours, name, measurement);
  const [best] = peers.toSorted((a, b) => quantile(a.measurement, 0.5) - quantile(b.measurement, 0.5));
  const scale = row.against?.scale ?? 1;
  const ratio = (scale * quantile(best.measurement, 0.5)) / quantile(ours, 0.5);
  if (row.peers.includes("XLA") && !row.operations && !row.isExtra) bars.push({ label: row.label, ratio });
  const speed = row.operations && row.operations / quantile(ours, 0.5) / 1e6;
  const share = speed && peak ? `${speed.toFixed(0)} (${((100 * speed) / peak).toFixed(0)}%)` : "";
  return `| ${row.label} | ${row.ours}: ${formatTime(ours)} | ${best.name}: ${formatTime(best.measurement, scale)} | ${ratio.toFixed(2)}x | ${share} |`;
});
console.log(
  `${cpus()[0].model}, Node ${process.versions.node}${peak ? `, FMA peak of ${peak.toFixed(0)} GFLOP/s on two threads` : ""}\n`,
);
console.log(
  [
    "| Work | Tensorloom | Fastest peer | Speed-up | GFLOP/s (of peak) |",
    "| --- | --- | --- | --: | --: |",
    ...lines,
    "",
  ].join("\n"),
);
for (const [name, measure] of Object.entries(FIGURES)) if (isChosen(name)) console.log((await measure()).trim());
if (options.chart)
  writeFileSync(options.chart, chart("Speed-up over TensorFlow 2.19 at its best, on two threads", bars));
