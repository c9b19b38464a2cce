// The expected replies follow TensorFlow Serving's description of its REST API.

import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, onTestFinished, test } from "vitest";
import { floatText } from "../../src/serving/rest/replies.ts";
import { ENDLESS, start } from "./start.ts";
import { until } from "./support.ts";

test("half_plus_two gives the documented replies", async () => {
  const { ask } = await start();
  for (const model of ["half", "half/versions/123", "half/labels/stable"]) {
    expect((await ask(model)).json).toEqual({
      model_version_status: [{ version: "123", state: "AVAILABLE", status: { error_code: "OK", error_message: "" } }],
    });
    expect((await ask(`${model}:predict`, { instances: [[1], [2], [5]] })).text).toBe(
      '{"predictions": [[2.5], [3.0], [4.5]]}',
    );
  }
  expect((await ask("half:predict", '{"instances": [1.0, 2.0, 5.0]}')).text).toBe('{"predictions": [2.5, 3.0, 4.5]}');
  expect((await ask("half:predict", { instances: [{ x: 1 }, { x: 2 }] })).json).toEqual({ predictions: [2.5, 3] });
  for (const inputs of [[2, 3], { x: [2, 3] }])
    expect((await ask("half:predict", { inputs })).json).toEqual({ outputs: [3, 3.5] });

  const examples = (name: string, rest = '"examples": [{"x": 1.0}, {"x": [2.0]}]') =>
    `{"signature_name": "${name}", ${rest}}`;
  expect((await ask("half:regress", examples("regress_x_to_y"))).text).toBe('{"results": [2.5, 3.0]}');
  expect((await ask("half:classify", examples("classify_x_to_y"))).json).toEqual({ results: [[["", 2.5]], [["", 3]]] });
  expect((await ask("half:classify", examples("classify_labelled"))).text).toContain('[["low", 2.5], ["high", 3.5]]');
  const shared = examples("regress_x_to_y", '"context": {"x": 4.0}, "examples": [{}, {"x": 2.0}]');
  expect((await ask("half:regress", shared)).json).toEqual({ results: [4, 3] });

  const { model_spec, metadata } = (await ask("half/metadata")).json;
  expect(model_spec).toEqual({ name: "half", signature_name: "", version: "123" });
  const tensor_shape = { dim: ["-1", "1"].map((size) => ({ size, name: "" })), unknown_rank: false };
  expect(metadata.signature_def.signature_def.serving_default).toEqual({
    inputs: { x: { dtype: "DT_FLOAT", tensor_shape, name: "x:0" } },
    outputs: { y: { dtype: "DT_FLOAT", tensor_shape, name: "y:0" } },
    method_name: "tensorflow/serving/predict",
    defaults: {},
  });
});

test("NaN, int64, bytes and booleans survive in both forms", async () => {
  const { ask } = await start();
  const inputs = `{"real": [NaN, -Infinity, 0.1], "count": [9223372036854775807, -9007199254740993, 0],
    "text": ["é[\\"", {"b64": "/wA="}, ""], "flag": [true, false, true]}`;
  expect((await ask("echo:predict", `{"signature_name": "echo", "inputs": ${inputs}}`)).text).toBe(
    '{"outputs": {"count": [9223372036854775807, -9007199254740993, 0], "flag": [true, false, true], ' +
      '"real": [NaN, -Infinity, 0.1], "text": ["é[\\"", {"b64":"/wA="}, ""], ' +
      '"text_bytes": [{"b64":"w6lbIg=="}, {"b64":"/wA="}, {"b64":""}]}}',
  );
  const instances = [{ real: 1, count: 2, text: "a", flag: true }];
  expect((await ask("echo:predict", { signature_name: "echo", instances })).json).toEqual({
    predictions: [{ ...instances[0], text_bytes: { b64: "YQ==" } }],
  });
});

test("every float32 is read back from its text", () => {
  fc.assert(
    fc.property(fc.float(), (value) => Object.is(Math.fround(Number(floatText(value))), value)),
    { seed: 1, numRuns: 5000 },
  );
});

test("a bad request gets a status and an error body", async () => {
  const { ask } = await start();
  const echo = (change: object) => ({
    signature_name: "echo",
    inputs: { real: [1], count: [1], text: ["a"], flag: [true], ...change },
  });
  const regress = (examples: unknown) => ({ signature_name: "regress_x_to_y", examples });
  const cases: [string, string | object | undefined, number, string][] = [
    ["none:predict", { instances: [1] }, 404, "Servable not found for request: Latest(none)"],
    ["half/versions/1:predict", { instances: [1] }, 404, "Servable not found for request: Specific(half, 1)"],
    ["half/labels/constructor:predict", { instances: [1] }, 400, "Unrecognized servable version label: constructor"],
    ["none", undefined, 404, "Could not find any versions of model none"],
    ["half/versions/9", undefined, 404, "Could not find version 9 of model half"],
    ["half/versions/99999999999999999999", undefined, 400, "Failed to convert version"],
    ["half:predict", undefined, 400, "Malformed request: GET /v1/models/half:predict"],
    ["%ff", undefined, 400, "Failed to decode"],
    ["half:predict", "", 400, "JSON Parse error: The document is empty"],
    ["half:predict", '{"instances": [1', 400, "JSON Parse error"],
    ["half:predict", "[1]", 400, "Is not object"],
    ["half:predict", `{"inputs": ${"[".repeat(100_000)}`, 400, "nested more than 64"],
    ["half:predict", {}, 400, "Missing 'inputs' or 'instances' key"],
    ["half:predict", { inputs: [1], instances: [1] }, 400, "only one of"],
    ["half:predict", { instances: [] }, 400, "No values in 'instances' array"],
    ["half:predict", { instances: ["1"] }, 400, 'JSON Value: "1" Type: String is not of expected type: float'],
    ["half:predict", { instances: [[1], [1, 2]] }, 400, "not rectangular"],
    ["half:predict", { instances: [{ x: 1 }, { z: 1 }] }, 400, "element: 1"],
    ["half:predict", { inputs: { y: [1] } }, 400, "input tensor alias not found in signature: y"],
    ["half:predict", { signature_name: "toString", inputs: [1] }, 400, '"toString" not found in signature def'],
    ["echo:predict", { signature_name: "echo", instances: [1] }, 400, "instances is a plain list"],
    ["echo:predict", echo({ flag: undefined }), 400, "Missing but required: {flag}"],
    ["echo:predict", echo({ count: [1.5] }), 400, "not of expected type: int64"],
    ["echo:predict", echo({ text: [{ b64: "a!b?" }] }), 400, "Unable to base64 decode"],
    ["echo:predict", { signature_name: "pick", inputs: [2 ** 31] }, 400, "int32"],
    ["echo:predict", { signature_name: "pick", inputs: [7] }, 400, "7"],
    ["half:regress", regress([]), 400, "empty array"],
    ["half:regress", regress([{ x: 1 }]), 400, "int64"],
    ["half:regress", regress([{ x: [0.5, "a"] }]), 400, "Unexpected element type in feature: x expecting type: float"],
    ["half:regress", { examples: [{ x: 0.5 }] }, 400, "No regression inputs found"],
  ];
  for (const [path, body, status, message] of cases) {
    const reply = await ask(path, body);
    expect([path, reply.status, reply.json]).toEqual([path, status, { error: expect.stringContaining(message) }]);
  }
});

test("no JSON gets an internal error", async () => {
  const { server } = await start();
  const bodies = fc.record(
    { instances: fc.jsonValue(), inputs: fc.jsonValue(), examples: fc.array(fc.jsonValue()), context: fc.jsonValue() },
    { requiredKeys: [] },
  );
  const calls = fc.constantFrom(["half:predict", ""], ["echo:predict", "echo"], ["half:classify", "classify_x_to_y"]);
  const isClientError = fc.asyncProperty(calls, bodies, async ([path, signature_name], rest) => {
    const body = JSON.stringify({ signature_name, ...rest });
    const response = await server.fetch(new Request(`http://server/v1/models/${path}`, { method: "POST", body }));
    expect([200, 400], await response.text()).toContain(response.status);
  });
  await fc.assert(isClientError, { seed: 1, numRuns: 400 });
});

test("the size limit holds for declared, chunked and compressed bodies", async () => {
  const { ask } = await start({ maxRequestBytes: 1000 });
  const padded = (length: number) => '{"inputs": [2]}'.padEnd(length);
  const zipped = (text: string) => ({ body: gzipSync(text), headers: { "Content-Encoding": "gzip" } });
  const chunked = (text: string) => ({ body: new Blob([text]).stream(), duplex: "half" });
  for (const send of [(body: string) => ({ body }), zipped, chunked]) {
    expect((await ask("half:predict", "", send(padded(1000)))).json).toEqual({ outputs: [3] });
    expect((await ask("half:predict", "", send(padded(1001)))).status).toBe(413);
  }
  expect((await ask("half:predict", "plain", { headers: { "Content-Encoding": "gzip" } })).status).toBe(400);
});

test("a full queue refuses, health still answers, and a client that leaves frees its place", async () => {
  const { ask, url, pending, metrics } = await start({ maxPendingRequests: 2 });
  const leaving = new AbortController();
  const calls = [0, 1].map(() => ask("echo:predict", ENDLESS, { signal: leaving.signal }).catch(() => "left"));
  await until(async () => (await pending()) === 2);
  expect((await ask("half:predict", { inputs: [2] })).status).toBe(429);
  for (const path of ["healthz", "readyz", "v1/models/half"]) expect((await fetch(`${url}/${path}`)).status).toBe(200);
  leaving.abort();
  expect(await Promise.all(calls)).toEqual(["left", "left"]);
  await until(async () => (await pending()) === 0);
  expect((await ask("half:predict", { inputs: [2] })).status).toBe(200);

  const text = await metrics();
  for (const line of [
    /^:tensorflow:serving:request_count\{model_name="half",status="RESOURCE_EXHAUSTED"\} [1-9]/m,
    /^:tensorflow:serving:request_count\{model_name="echo",status="CANCELLED"\} [2-9]/m,
    /^:tensorflow:serving:request_latency_bucket\{model_name="half",API="predict",entrypoint="REST",le="\+Inf"\} [1-9]/m,
    /^tensorloom_run_duration_count\{kind="model",status="OK"\} [1-9]/m,
    /^tensorloom_run_duration_bucket\{.*le="0.0002"\} \d+$/m,
    /^tensorloom_compile_duration_count\{phase="graph"\} [1-9]/m,
    /^tensorloom_memory_usage\{kind="resident"\} \d{8,}$/m,
    /^tensorloom_io_read_total\{scheme="file"\} [1-9]/m,
  ])
    expect(text).toMatch(line);
});

test("a request that takes too long is 504", async () => {
  const { ask } = await start({ timeoutMs: 100 });
  expect((await ask("echo:predict", ENDLESS)).status).toBe(504);
});

test("web pages may call only if CORS is on", async () => {
  for (const cors of [false, true]) {
    const { url } = await start({ cors });
    const response = await fetch(`${url}/v1/models/half:predict`, { method: "OPTIONS" });
    expect(response.headers.get("access-control-allow-origin")).toBe(cors ? "*" : null);
  }
});

test("the handler mounts in another server, and leaves the globals alone", async () => {
  const before = [Request, Response];
  const { server } = await start();
  const own = createServer((request, response) => server.handler(request, response, () => response.end("mine")));
  await once(own.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void own.close());
  const url = `http://127.0.0.1:${(own.address() as AddressInfo).port}`;
  expect(await (await fetch(`${url}/v1/other`)).text()).toBe("mine");
  const response = await fetch(`${url}/v1/models/half:predict`, { method: "POST", body: '{"inputs": [2]}' });
  expect(await response.json()).toEqual({ outputs: [3] });
  expect([Request, Response]).toEqual(before);
});
