import { expect, test } from "vitest";
import { start } from "./start.ts";

/** A batch runs only when it is full. */
const UNTIL_FULL = { maxBatchSize: 4, timeoutMs: 600_000 };

test("requests share a run, and each gets its own rows", async () => {
  const { ask } = await start({ batching: UNTIL_FULL, warmUpIterations: 0 });
  const together = (bodies: object[]) => Promise.all(bodies.map((body) => ask("echo:predict", body)));
  // This signature gives the size of the batch that it sees.
  const sizes = await together([[0], [0, 0], [0]].map((inputs) => ({ signature_name: "rows", inputs })));
  expect(sizes.map(({ json }) => json.outputs)).toEqual([[4], [4, 4], [4]]);

  const rows = [0, 1, 2, 3].map((i) => ({ real: i, count: 10 * i, text: `t${i}`, flag: i > 1 }));
  const echoes = await together(rows.map((row) => ({ signature_name: "echo", instances: [row] })));
  expect(echoes.map(({ json }) => json.predictions)).toMatchObject(rows.map((row) => [row]));

  const picks = await together([0, 9, 2, 1].map((index) => ({ signature_name: "pick", inputs: [index] })));
  expect(picks.map(({ status, json }) => json.outputs?.[0] ?? status)).toEqual([10, 400, 30, 20]);
});

test("a model with state, and a request larger than a batch, run alone", async () => {
  const { ask } = await start({ batching: UNTIL_FULL });
  expect((await ask("echo:predict", { inputs: [0] })).json).toEqual({ outputs: [1] });
  expect((await ask("echo:predict", { signature_name: "rows", inputs: [0, 0, 0, 0, 0] })).json.outputs[0]).toBe(5);
});

test("a batch that is due is padded to an allowed size", async () => {
  const { ask } = await start({ batching: { allowedBatchSizes: [3, 8], timeoutMs: 5 } });
  expect((await ask("echo:predict", { signature_name: "rows", inputs: [0, 0] })).json).toEqual({ outputs: [3, 3] });
});
