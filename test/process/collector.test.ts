import { expect, test } from "vitest";
import { runProgram, scriptArguments } from "../support/process.ts";

const SCRIPT = `import { runInNewContext } from "node:vm";
  const x = tf.ones([2 ** 20]);
  for (let i = 0; i < 40; i++) tf.add(x, x);
  const before = performance.now();
  const observer = new PerformanceObserver(() => {});
  observer.observe({ entryTypes: ["gc"] });
  for (let i = 0; i < 100; i++) tf.add(x, x);
  await new Promise(setImmediate);
  const young = observer.takeRecords().filter(({ startTime, detail }) => startTime > before && detail.kind === 1);
  console.log(JSON.stringify([young.length, typeof globalThis.gc, runInNewContext("typeof gc")]));`;

test.each([
  [[], "undefined"],
  [["--expose-gc"], "function"],
])("with the flags %j, garbage tensors are collected while young, and the flags stay as they were", (flags, gc) => {
  const [young, ...types] = JSON.parse(runProgram(process.execPath, [...flags, ...scriptArguments(SCRIPT)]).stdout);
  // By itself, V8 would collect these 400 MB twelve times.
  expect(young).toBeGreaterThanOrEqual(25);
  expect(types).toEqual([gc, gc]);
});
