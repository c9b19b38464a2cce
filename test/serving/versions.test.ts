import { cpSync, mkdirSync, renameSync, rmSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { create, toBinary } from "@bufbuild/protobuf";
import { expect, test } from "vitest";
import { PredictionLogSchema } from "../../src/formats/protos/serving_pb.ts";
import { frameRecord } from "../../src/formats/tfrecord.ts";
import * as tf from "../../src/index.ts";
import { createModelServer, type ModelServerOptions, type ServedModel } from "../../src/serving/index.ts";
import { expectRejection } from "../support/expect.ts";
import { temporaryFolder } from "../support/process.ts";
import { start } from "./start.ts";
import { fixture, predictRequest, saveScaler, until } from "./support.ts";

/** Version N multiplies by N. */
async function serve(versions: number[], model: Partial<ServedModel> = {}, options: Partial<ModelServerOptions> = {}) {
  const basePath = model.basePath ?? temporaryFolder();
  for (const version of versions) await saveScaler(`${basePath}/${version}`, version);
  const started = await start({ models: [{ name: "m", basePath, ...model }], ...options });
  const factor = async (path = "m") => (await started.ask(`${path}:predict`, { inputs: [1] })).json.outputs?.[0];
  const states = async (): Promise<string[]> =>
    (await started.ask("m")).json.model_version_status.map(
      (s: any) => `${s.version} ${s.state} ${s.status.error_code}`,
    );
  return { ...started, basePath, factor, states };
}

test("polling swaps in a new version with no failed request, and goes back when it is removed", async () => {
  const { basePath, factor, states } = await serve([1], {}, { pollSeconds: 0.01 });
  const seen = new Set<number>();
  const clients = Array.from({ length: 4 }, async () => {
    while (!seen.has(10)) seen.add(await factor());
  });
  await until(() => seen.has(1));
  await saveScaler(join(basePath, "next"), 10);
  renameSync(join(basePath, "next"), join(basePath, "10"));
  await Promise.all(clients);
  expect([...seen]).toEqual([1, 10]);
  expect(await states()).toEqual(["10 AVAILABLE OK", "1 END OK"]);
  renameSync(join(basePath, "10"), join(basePath, "withdrawn"));
  await until(async () => (await factor()) === 1);
});

test("a half-copied version shows in the status, and loads once it is whole", async () => {
  const { server, basePath, factor, states } = await serve([1]);
  const [whole, target] = [join(basePath, "whole"), join(basePath, "2")];
  await saveScaler(whole, 2, 100);
  const steps = [
    () => mkdirSync(target),
    () => cpSync(join(whole, "saved_model.pb"), join(target, "saved_model.pb")),
    () => {
      cpSync(whole, target, { recursive: true });
      truncateSync(join(target, "variables/variables.data-00000-of-00001"), 10);
    },
  ];
  for (const step of steps) {
    step();
    await server.poll();
    expect(await states()).toEqual([expect.stringMatching(/^2 END (?!OK)/), "1 AVAILABLE OK"]);
    expect(await factor()).toBe(1);
  }
  cpSync(whole, target, { recursive: true });
  await server.poll();
  expect(await factor()).toBe(2);
  rmSync(basePath, { recursive: true });
  await server.poll();
  expect(await factor()).toBe(2);
});

test("a version with an unsupported op does not replace one that works", async () => {
  const { server, basePath, factor, states } = await serve([1]);
  mkdirSync(join(basePath, "2"));
  writeFileSync(
    join(basePath, "2/graph.pbtxt"),
    `node { name: "x" op: "Placeholder" attr { key: "dtype" value { type: DT_STRING } } }
     node { name: "y" op: "Unheard" input: "x" }
     node { name: "z" op: "Identity" input: "y" attr { key: "T" value { type: DT_STRING } } }`,
  );
  await server.poll();
  expect([await states(), await factor()]).toEqual([["2 END UNIMPLEMENTED", "1 AVAILABLE OK"], 1]);
});

test("a failed version that does not change is retried only so often", async () => {
  const lines: string[] = [];
  const { server, basePath } = await serve(
    [1],
    {},
    { loadRetries: 2, loadRetrySeconds: 0, log: (line) => lines.push(line) },
  );
  mkdirSync(join(basePath, "2"));
  for (let i = 0; i < 6; i++) await server.poll();
  expect(lines.filter((line) => line.includes("failed to load"))).toHaveLength(3);
});

test("policies and labels choose versions, and a reload that fails changes nothing", async () => {
  const { server, basePath, factor, states } = await serve([1, 2, 3], {
    basePath: "ram://policies",
    versionPolicy: { latest: 2 },
  });
  const served = () => Promise.all([1, 2, 3].map((version) => factor(`m/versions/${version}`)));
  expect(await served()).toEqual([undefined, 2, 3]);
  await server.reload([{ name: "m", basePath, versionPolicy: { specific: [1, 2] }, labels: { stable: 1 } }]);
  expect([await served(), await factor(), await factor("m/labels/stable")]).toEqual([[1, 2, undefined], 2, 1]);

  await expectRejection(
    server.reload([{ name: "m", basePath, labels: { stable: 1 } }]),
    "FAILED_PRECONDITION",
    /label/,
  );
  await expectRejection(server.reload([{ name: "m", basePath, versionPolicy: { specific: [9] } }]), "NOT_FOUND");
  expect(await states()).toEqual(["3 END OK", "2 AVAILABLE OK", "1 AVAILABLE OK"]);
  await server.reload([{ name: "m", basePath, versionPolicy: "all" }]);
  expect(await served()).toEqual([1, 2, 3]);
  await server.reload([]);
  expect(await factor()).toBeUndefined();
});

test("an empty base path is not ready until a version comes", async () => {
  const { server, basePath, url } = await serve([]);
  expect((await fetch(`${url}/readyz`)).status).toBe(503);
  await saveScaler(join(basePath, "1"), 1);
  await server.poll();
  expect((await fetch(`${url}/readyz`)).status).toBe(200);
});

test("the warm-up file runs, and zeros never reach a model that has state", async () => {
  const basePath = temporaryFolder();
  const addVersion = (version: string, ...inputs: string[]): void => {
    cpSync(fixture("serving/echo/1"), join(basePath, version), { recursive: true });
    if (inputs.length === 0) return;
    const records = inputs.map((name) => {
      const request = predictRequest("", { [name]: tf.tensor([0], { dtype: "int32" }) });
      const log = create(PredictionLogSchema, { logType: { case: "predictLog", value: { request } } });
      return frameRecord(toBinary(PredictionLogSchema, log));
    });
    mkdirSync(join(basePath, version, "assets.extra"));
    writeFileSync(join(basePath, version, "assets.extra/tf_serving_warmup_requests"), Buffer.concat(records));
  };
  addVersion("1");
  // This model counts its calls.
  const { server, factor: calls, states } = await serve([], { basePath }, { warmUpIterations: 3 });
  expect(await calls()).toBe(1);
  addVersion("2", "x", "x");
  addVersion("3", "wrong");
  await server.poll();
  expect(await calls()).toBe(7);
  expect(await states()).toEqual(["3 END INVALID_ARGUMENT", "2 AVAILABLE OK", "1 END OK"]);
});

test("a Keras file is served alone, from its folder, or as a version", async () => {
  const folder = temporaryFolder();
  const model = new tf.keras.Sequential([tf.keras.Input([2]), new tf.keras.layers.ReLU()]);
  mkdirSync(join(folder, "7"));
  await model.save(join(folder, "7/model.keras"));
  for (const basePath of [folder, join(folder, "7"), join(folder, "7/model.keras")]) {
    const { ask } = await start({ models: [{ name: "m", basePath }] });
    expect((await ask("m:predict", { instances: [[-1, 2]] })).json).toEqual({ predictions: [[0, 2]] });
    const { inputs } = (await ask("m/metadata")).json.metadata.signature_def.signature_def.serving_default;
    expect(Object.values(inputs)).toMatchObject([
      { dtype: "DT_FLOAT", tensor_shape: { dim: [{ size: "-1" }, { size: "2" }] } },
    ]);
  }
});

test("bad settings are refused at the start", async () => {
  const model = { name: "m", basePath: fixture("serving/echo") };
  const refused = (options: object, code: tf.StatusCode, message: RegExp) =>
    expectRejection(createModelServer({ models: [model], ...options }), code, message);
  await refused({ models: [model, model] }, "INVALID_ARGUMENT", /multiple times/);
  await refused({ models: [{ name: "m", basePath: fixture("serving/none") }] }, "NOT_FOUND", /none/);
  await refused({ maxPendingRequests: 0 }, "INVALID_ARGUMENT", /maxPendingRequests/);
  await refused({ pollSecond: 1 }, "INVALID_ARGUMENT", /pollSeconds/);
  await refused({ batching: { maxBatchSize: 8, allowedBatchSizes: [2, 4] } }, "INVALID_ARGUMENT", /allowed/);
});
