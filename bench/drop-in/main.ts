// Packages that were written for tfjs-node, end to end: on our stand-in for it, and on TF.js's wasm back end.
// Run alone, as `tsx bench/drop-in/main.ts [package]...`, it only compares the answers and counts the plans.

import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { node } from "../contenders.ts";
import { cache, installOurs, installWasm } from "./install.ts";
import type { Report } from "./program.ts";

const PACKAGES = ["face-api", "face-api tiny", "nsfwjs", "nsfwjs mid", "upscaler", "human"];
const PHOTOS = 3;
/** Every number of an answer is about 1 at most. */
const TOLERANCE = 1e-3;

/** TF.js's wasm has no decoder, so both sides get the pixels. */
function decodePhotos(folder: string): string {
  const tf = createRequire(join(folder, "/"))("@tensorflow/tfjs-node");
  const photos = Array.from({ length: PHOTOS }, (_, i) => {
    const file = readFileSync(join(folder, `node_modules/@vladmandic/face-api/demo/sample${i + 1}.jpg`));
    const image = tf.node.decodeJpeg(file, 3, 2);
    return { shape: image.shape, pixels: Buffer.from(image.dataSync()).toString("base64") };
  });
  writeFileSync(join(cache, "photos.json"), JSON.stringify(photos));
  return join(cache, "photos.json");
}

function* compare(names: readonly string[], rounds: number) {
  const folders = [installOurs(), installWasm()];
  const [photos, [command, program]] = [decodePhotos(folders[0]), node("drop-in/program.ts")];
  for (const name of names) {
    const [ours, theirs] = folders.map((folder): Report => {
      const output = execFileSync(command, [program, folder, photos, name, `${rounds * PHOTOS}`], { encoding: "utf8" });
      return JSON.parse(output.slice(output.lastIndexOf('{"backend"')));
    });
    if (ours.backend !== "tensorflow" || theirs.backend !== "wasm")
      throw new Error(`${name} ran on ${ours.backend} and ${theirs.backend}.`);
    const [actual, expected] = [ours.answers.flat(), theirs.answers.flat()];
    const error = Math.max(...expected.map((value, i) => Math.abs(value - actual[i])));
    if (expected.length === 0 || actual.length !== expected.length || !(error <= TOLERANCE))
      throw new Error(`${name}: ${actual.length} numbers differ from wasm's ${expected.length} by up to ${error}.`);
    yield { name, ours, theirs, error, count: expected.length };
  }
}

export function measure(): string {
  // The mean, since a new size costs some calls more than others. The first two rounds warm up.
  const mean = ({ milliseconds }: Report): number =>
    milliseconds.slice(2 * PHOTOS).reduce((sum, time, _, { length }) => sum + time / length, 0);
  const times = (report: Report): string => `${mean(report).toFixed(1)} ms (${report.milliseconds[0].toFixed(0)} ms)`;
  const lines = [...compare(PACKAGES, 8)].map(
    ({ name, ours, theirs }) =>
      `| ${name} | ${times(ours)} | ${times(theirs)} | ${(mean(theirs) / mean(ours)).toFixed(2)}x |`,
  );
  return ["| A photo (the first) | Tensorloom | TF.js wasm | Speed-up |", "| --- | --- | --- | --: |", ...lines].join(
    "\n",
  );
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  for (const { name, ours, error, count } of compare(process.argv.length > 2 ? process.argv.slice(2) : PACKAGES, 3))
    console.log(
      `${name}: ${count} numbers within ${error.toExponential(1)}; plans compiled/run: ${ours.plans.join(" ")}`,
    );
}
