import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { runProgram, temporaryFolder } from "../support/process.ts";
import { fixture, startCommand, until } from "./support.ts";

const HALF = fixture("serving/half_plus_two");

async function serve(...args: string[]) {
  const server = await startCommand(...args);
  onTestFinished(() => void server.child.kill("SIGKILL"));
  return server;
}

test("a path alone is served on loopback, and SIGTERM lets a request finish", async () => {
  const { child, exited, url, log } = await serve(HALF);
  expect(log()).toMatch(/gRPC is listening on 127\.0\.0\.1:.*REST is listening on 127\.0\.0\.1:/s);
  const call = request(`${url}/v1/models/half_plus_two:predict`, {
    method: "POST",
    headers: { Expect: "100-continue" },
  });
  await once(call, "continue");
  child.kill("SIGTERM");
  await until(() => log().includes("Stopping"));
  const [response] = await once(call.end('{"inputs": [2]}'), "response");
  expect(JSON.parse(await text(response))).toEqual({ outputs: [3] });
  expect(await exited).toBe(0);
});

test("the configuration files are read, and the list of models is followed", async () => {
  const folder = temporaryFolder();
  const file = (name: string, contents: string): string => {
    writeFileSync(join(folder, name), contents);
    return `--${name}=${join(folder, name)}`;
  };
  const config = (label: string) =>
    file(
      "model_config_file",
      `model_config_list { config { name: 'half' base_path: ${JSON.stringify(HALF)} model_platform: 'tensorflow'
        model_version_policy { specific { versions: 123 } } version_labels { key: '${label}' value: 123 } } }`,
    );
  const { url, log } = await serve(
    config("first"),
    "--model_config_file_poll_wait_seconds=1",
    "--enable_batching=true",
    file("batching_parameters_file", "max_batch_size { value: 8 } batch_timeout_micros { value: 0 }"),
    file("monitoring_config_file", 'prometheus_config { enable: true, path: "/metrics" }'),
  );
  const isFound = async (path: string) => (await fetch(url + path)).ok;
  expect([await isFound("/v1/models/half/labels/first"), await isFound("/metrics")]).toEqual([true, true]);
  file("model_config_file", "");
  await until(() => log().includes("stays as it was"));
  expect(await isFound("/v1/models/half/labels/first")).toBe(true);
  config("second");
  await until(() => isFound("/v1/models/half/labels/second"));
});

test.each([
  [[], 2, /Give one of/],
  [[HALF, "--port=0", "--rest_api_port=0"], 2, /nothing would listen/],
  [[HALF, "--ssl_config_file=x"], 2, /ssl_config_file/],
  [[`${HALF}-none`], 3, /half_plus_two-none/],
])("serve %j is refused", (args, status, message) => {
  const result = runProgram(process.execPath, ["dist/cli/main.js", "serve", ...args]);
  expect([result.status, result.stderr]).toEqual([status, expect.stringMatching(message)]);
});
