import { afterEach, expect, test, vi } from "vitest";
import { tasksOf, tasksOfEnvironment } from "../../src/distribute/remote/cluster-spec.ts";
import * as tf from "../../src/index.ts";

afterEach(() => vi.unstubAllEnvs());

test("a cluster spec lists its tasks in order or by index", () => {
  expect(tasksOf({ ps: { 3: "grpc://[::1]:2" }, worker: ["a.example:1", " b:1 "] })).toEqual([
    { job: "ps", task: 3, address: "[::1]:2" },
    { job: "worker", task: 0, address: "a.example:1" },
    { job: "worker", task: 1, address: "b:1" },
  ]);
});

test.each([
  [{}, /no tasks/],
  [{ worker: "a:1" }, /worker is "a:1"/],
  [{ worker: ["a"] }, /task 0 of worker is "a"/],
  [{ worker: ["a:1", "a:1"] }, /a:1 is there twice/],
  [{ localhost: ["a:1"] }, /cannot name a job/],
])("the spec %j is refused", (spec, message) => {
  expect(() => tasksOf(spec as any)).toThrow(message);
});

test("TF_CONFIG gives every task but this process's own, or says what is wrong with it", () => {
  const read = (text: string) => {
    vi.stubEnv("TF_CONFIG", text);
    return tasksOfEnvironment();
  };
  const cluster = { worker: ["a:1", "b:1"] };
  expect(read(JSON.stringify({ cluster, task: { type: "worker", index: 1 } }))).toMatchObject([{ address: "a:1" }]);
  expect(() => read("")).toThrow(/set TF_CONFIG/);
  expect(() => read("{'cluster': 1}")).toThrow(/TF_CONFIG is not JSON/);
  expect(() => read("null")).toThrow(/The cluster in TF_CONFIG must be like/);
});

test("a misspelled option is refused before anything is connected", async () => {
  await expect(tf.distribute.connectToCluster({}, { timeout: 5 } as any)).rejects.toThrow(/no option "timeout"/);
});
