import { expect, test } from "vitest";
import { runProgram, scriptArguments, temporaryFolder } from "../support/process.ts";

test("another process reuses the snapshot of an equal pipeline, and of no other", () => {
  const folder = temporaryFolder();
  const run = (factor: number): string => {
    const script = `
      let calls = 0;
      const factor = Number(process.env.FACTOR);
      const scale = (x) => { calls++; return tf.multiply(x, factor); };
      const dataset = tf.data.Dataset.range(100).map(scale).snapshot(${JSON.stringify(folder)});
      console.log(await dataset.reduce(0, (sum, x) => sum + Number(x.item())), calls >= 100 ? "computed" : "read");`;
    return runProgram(process.execPath, scriptArguments(script), { env: { FACTOR: String(factor) } }).stdout.trim();
  };
  expect([2, 3, 2].map(run)).toEqual(["9900 computed", "14850 computed", "9900 read"]);
});
