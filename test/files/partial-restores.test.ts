// Restores in which nothing matches, or only a part.

import { setTimeout } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import * as tf from "../../src/index.ts";
import { expectRejection } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";

const { Checkpoint, CheckpointManager } = tf.train;
const variable = (value = 0) => new tf.Variable(value);

async function saved(objects: Record<string, object>): Promise<string> {
  const folder = temporaryFolder();
  await new CheckpointManager(new Checkpoint(objects), folder).save();
  return folder;
}

/** What `body` warns of, then or soon after. */
async function warnings(body: () => Promise<unknown>): Promise<string> {
  const warn = vi.spyOn(console, "warn").mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  warn.mockClear();
  await body();
  await setTimeout(2);
  return warn.mock.calls.join("\n");
}

function network(isBuilt: boolean): tf.keras.Sequential {
  const model = new tf.keras.Sequential([new tf.keras.layers.Dense(1)]);
  model.compile({ optimizer: "adam", loss: "mse" });
  if (isBuilt) model.build([null, 1]);
  return model;
}

test("a restore in which nothing matches throws, and changes nothing", async () => {
  const folder = await saved({ model: { w: variable(1) } });
  for (const objects of [
    { net: { w: variable() } },
    { net: network(false) },
    { model: { kernel: variable() } },
    { root: network(true) },
  ]) {
    const checkpoint = new Checkpoint(objects);
    await expectRejection(checkpoint.restore(folder), "FAILED_PRECONDITION", /Nothing in .* It holds model\/w/);
    await expectRejection(new CheckpointManager(checkpoint, folder).restoreOrInitialize(), "FAILED_PRECONDITION");
    expect(checkpoint.saveCounter.item()).toBe(0n);
  }
});

test("a partial restore names both sides, unless it is expected", async () => {
  const folder = await saved({ step: variable(1), model: variable(2) });
  const checkpoint = () => new Checkpoint({ step: variable(), net: variable() });
  const both = /No variable has taken model\/.* It has no value for net\./;
  expect(await warnings(() => checkpoint().restore(folder))).toMatch(both);
  expect(await warnings(() => new CheckpointManager(checkpoint(), folder).restoreOrInitialize())).toMatch(both);
  expect(await warnings(async () => (await checkpoint().restore(folder)).expectPartial())).toBe("");
});

test("values that wait for an unbuilt model or an empty field are not reported", async () => {
  const [trained, model] = [network(true), network(false)];
  await trained.fit([[1]], [[2]], { verbose: 0 });
  class Holder {
    late: tf.Variable | undefined = undefined;
  }
  const [folder, holder] = [await saved({ model: trained, outer: { holder: { late: variable(5) } } }), new Holder()];
  expect(await warnings(() => new Checkpoint({ model, outer: { holder } }).restore(folder))).toBe("");
  holder.late = variable();
  expect([holder.late.item(), model.apply([[1]]).item()]).toEqual([5, trained.apply([[1]]).item()]);
});

test("values that a model turns out not to take are reported once it is built", async () => {
  const [folder, layer] = [await saved({ model: { gain: variable(1) } }), new tf.keras.layers.Dense(1)];
  expect(await warnings(() => new Checkpoint({ model: layer }).restore(folder))).toBe("");
  expect(await warnings(async () => layer.apply([[1]]))).toMatch(/No variable has taken model\/gain/);
});
