// Drives `tensorloom serve` with curl and with Python's grpcio, and runs the short form of the soak test.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { fixture, startCommand } from "../serving/support.ts";
import { runProgram, temporaryFolder } from "../support/process.ts";
import { runPython } from "../support/python.ts";

test("curl and grpcio get TensorFlow Serving's replies", async () => {
  const [half, config] = [fixture("serving/half_plus_two"), join(temporaryFolder(), "models.config")];
  writeFileSync(
    config,
    `model_config_list {
      config { name: "half" base_path: "${half}" version_labels { key: "stable" value: 123 } }
      config { name: "echo" base_path: "${fixture("serving/echo")}" }
    }`,
  );
  const { child, exited, url, grpcPort } = await startCommand(`--model_config_file=${config}`);
  onTestFinished(() => void child.kill("SIGKILL"));

  const curl = (path: string, ...args: string[]): string =>
    runProgram("curl", [
      "-s",
      "--noproxy",
      "*",
      "-w",
      "%{http_code} %{content_type}",
      ...args,
      `${url}/v1/models/${path}`,
    ]).stdout;
  expect(curl("half:predict", "-d", '{"instances": [1.0, 2.0, 5.0]}')).toBe(
    '{"predictions": [2.5, 3.0, 4.5]}\n200 application/json',
  );
  expect(curl("half:regress", "-d", '{"signature_name": "regress_x_to_y", "examples": [{"x": 2.0}]}')).toContain(
    '{"results": [3.0]}',
  );
  expect(curl("none:predict", "-d", '{"instances": [1.0]}')).toBe(
    '{"error":"Servable not found for request: Latest(none)"}\n404 application/json',
  );
  const large = join(temporaryFolder(), "large.json");
  writeFileSync(large, " ".repeat(2 ** 25 + 1));
  expect(curl("half:predict", "--data-binary", `@${large}`)).toMatch(/limit of 33554432 bytes.*413/s);

  const classes = [1, 2].map((x) => [
    ["low", x / 2 + 2],
    ["high", x / 2 + 3],
  ]);
  expect(JSON.parse(await runPython(new URL("serving.py", import.meta.url), [`127.0.0.1:${grpcPort}`, half]))).toEqual({
    predict: Array(3).fill({ version: 123, y: "[2.5, 3.0, 4.5]" }),
    echo: {
      version: 1,
      real: "[nan]",
      count: "[9223372036854775807]",
      flag: "[True]",
      text: "[b'\\xff']",
      text_bytes: "[b'\\xff']",
    },
    regress: [2.5, 3],
    context: [4],
    classify: classes,
    multi: [[3.5, 4], classes],
    metadata: ["type.googleapis.com/tensorflow.serving.SignatureDefMap", true],
    status: [[123, 30]],
    health: 1,
    missing: ["NOT_FOUND", "Servable not found for request: Latest(none)"],
    damaged: "INVALID_ARGUMENT",
    deadline: "DEADLINE_EXCEEDED",
    reloaded: [[[123, 30]], "NOT_FOUND"],
  });
  // The endless request would keep the server from ending, had its deadline not stopped it.
  child.kill("SIGTERM");
  expect(await exited).toBe(0);
});

test("swaps and bad clients leave the replies right and the memory flat", () => {
  const args = ["--import", "tsx", "test/serving/soak.ts", "--seconds=0", "--swaps=12"];
  const { status, stdout, stderr } = runProgram(process.execPath, args);
  expect(status, stdout + stderr).toBe(0);
});
