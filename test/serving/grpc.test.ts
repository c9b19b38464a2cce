// test/integration/serving.test.ts calls every method with a client that shares no code with the server.

import { expect, test } from "vitest";
import { openChannel } from "../../src/distribute/remote/channel.node.ts";
import * as protos from "../../src/formats/protos/serving_pb.ts";
import * as tf from "../../src/index.ts";
import { expectRejection } from "../support/expect.ts";
import { start } from "./start.ts";
import { PREDICT, predictRequest, until } from "./support.ts";

const half = () => predictRequest("half", { x: tf.tensor([1, 2, 5]) });

test("Predict lists its values, and names the version that answered", async () => {
  const { channel } = await start();
  expect(await channel.call(PREDICT, half())).toMatchObject({
    modelSpec: { name: "half", signatureName: "serving_default", versionChoice: { value: { value: 123n } } },
    outputs: { y: { floatVal: [2.5, 3, 4.5] } },
  });
});

test("bad and oversized messages are refused", async () => {
  const { channel } = await start({ maxRequestBytes: 1000 });
  const refused = (request: object, code: tf.StatusCode, message?: RegExp) =>
    expectRejection(channel.call(PREDICT, request), code, message);
  await refused({}, "INVALID_ARGUMENT", /Missing ModelSpec/);
  await refused({ ...half(), outputFilter: ["x"] }, "INVALID_ARGUMENT", /output tensor alias not found/);
  await refused(predictRequest("half", {}, "none"), "FAILED_PRECONDITION", /"none" not found/);
  await refused(predictRequest("half", { x: tf.tensor(["a"]) }), "INVALID_ARGUMENT", /float32/);
  await refused(predictRequest("half", { x: tf.zeros([300]) }), "RESOURCE_EXHAUSTED");
  const filled = { x: { dtype: 1, floatVal: [1], tensorShape: { dim: [{ size: 2n ** 30n }] } } };
  await refused({ modelSpec: { name: "half" }, inputs: filled }, "INVALID_ARGUMENT", /limit is 1000/);
  await refused(predictRequest("😀".repeat(200), {}), "NOT_FOUND");
});

test("a deadline stops the run, and until then the queue is full", async () => {
  const { channel, pending } = await start({ maxPendingRequests: 1 });
  const endless = predictRequest("echo", { steps: tf.tensor(1e15, { dtype: "int64" }) }, "spin");
  const leaving = new AbortController();
  const call = channel.call(PREDICT, endless, { signal: leaving.signal }).catch(() => {});
  await until(async () => (await pending()) === 1);
  await expectRejection(channel.call(PREDICT, half()), "RESOURCE_EXHAUSTED");
  leaving.abort();
  await call;
  await until(async () => (await pending()) === 0);
  await expectRejection(channel.call(PREDICT, endless, { timeoutMs: 200 }), "DEADLINE_EXCEEDED");
  await until(async () => (await pending()) === 0);
});

test("a client may not change the models unless that is allowed", async () => {
  const { server, ask } = await start();
  const { grpcPort } = await server.listen({ grpcPort: 0, allowReload: false });
  const channel = await openChannel(`127.0.0.1:${grpcPort}`, "server");
  const reload = {
    path: "/tensorflow.serving.ModelService/HandleReloadConfigRequest",
    request: protos.ReloadConfigRequestSchema,
    response: protos.ReloadConfigResponseSchema,
  };
  await expectRejection(channel.call(reload, { config: { modelConfigList: {} } }), "PERMISSION_DENIED");
  channel.close();
  expect((await ask("half")).status).toBe(200);
});
