// Vitest fails a run that leaves a rejection unhandled, so these tests check for that too.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import * as tf from "../../src/index.ts";

const { Dataset } = tf.data;
type Numbers = tf.data.Dataset<number>;

function watchedSource() {
  const state = { open: 0, made: 0 };
  const source = Dataset.fromGenerator(async function* () {
    state.open++;
    try {
      for (let i = 0; ; i++) {
        if (i % 7 === 0) await sleep(0);
        state.made++;
        yield i;
      }
    } finally {
      state.open--;
    }
  });
  return { state, source };
}

const pipelines: Record<string, (source: Numbers) => tf.data.Dataset<unknown>> = {
  "parallel map": (source) => source.map(async (x) => x, { numParallelCalls: 4 }),
  "nested prefetch": (source) => source.prefetch(3).shuffle(4).batch(2).prefetch(2),
  zip: (source) => Dataset.zip([source, source.prefetch(2)]),
  interleave: (source) => source.interleave(() => source, { cycleLength: 3 }),
  "parallel interleave": (source) => source.interleave(() => source, { cycleLength: 12, numParallelCalls: 2 }),
  sample: (source) => Dataset.sampleFromDatasets([source, source]),
  cache: (source) => source.cache().repeat().window(2),
};

test.each(Object.keys(pipelines))("leaving a loop over %s closes every source", async (name) => {
  const { state, source } = watchedSource();
  let seen = 0;
  for await (const _ of pipelines[name](source)) if (++seen === 5) break;
  expect([seen, state.open]).toEqual([5, 0]);
});

test.each(Object.keys(pipelines))("an error under %s reaches the loop, and closes every source", async (name) => {
  const { state, source } = watchedSource();
  const failing = source.map(async (x) => (x < 5 ? x : Promise.reject(new Error(`no ${x}`))), { numParallelCalls: 3 });
  await expect(pipelines[name](failing).take(1000).toArray()).rejects.toThrow("no 5");
  expect(state.open).toBe(0);
});

test("a parallel map keeps its order, with just as many calls under way as it may", async () => {
  let [running, most] = [0, 0];
  const slow = async (delay: number): Promise<number> => {
    most = Math.max(most, ++running);
    await sleep(delay);
    running--;
    return delay;
  };
  const delays = [40, 1, 9, 0, 5, 2, 1];
  expect(
    await Dataset.fromGenerator(() => delays)
      .map(slow, { numParallelCalls: 3 })
      .toArray(),
  ).toEqual(delays);
  expect(most).toBe(3);
});

test("prefetch reads ahead by its size and no further", async () => {
  const { state, source } = watchedSource();
  for await (const _ of source.prefetch(3)) {
    await expect.poll(() => state.made).toBe(4);
    await sleep(10);
    break;
  }
  expect(state.made).toBe(4);
});

test("a pipeline that finds nothing lets timers run, and can be closed while it looks", async () => {
  const iterator = Dataset.range(Infinity)
    .filter(() => false)
    [Symbol.asyncIterator]();
  const next = iterator.next();
  await sleep(1);
  await iterator.return?.();
  expect((await next).done).toBe(true);
});

test.each(["", "GZIP"] as const)("closing ends a download that has stalled (compression %j)", async (compression) => {
  let isOpen = false;
  const server = createServer((_, response) => {
    isOpen = true;
    response.on("close", () => (isOpen = false)).flushHeaders();
  }).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close());
  await once(server, "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}/lines`;
  const iterator = tf.data.textLineDataset(url, { compression })[Symbol.asyncIterator]();
  const next = iterator.next();
  await expect.poll(() => isOpen, { timeout: 10_000 }).toBe(true);
  await iterator.return?.();
  expect((await next).done).toBe(true);
  await expect.poll(() => isOpen, { timeout: 10_000 }).toBe(false);
});
