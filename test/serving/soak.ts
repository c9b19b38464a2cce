// Keeps `tensorloom serve` under load while versions come and go and clients misbehave. After a build:
//   npx tsx test/serving/soak.ts --seconds 600 --swaps 20
// It fails on a wrong reply, a failed good request, a crash, or memory that grows with the versions.

import assert from "node:assert/strict";
import { once } from "node:events";
import { mkdtemp, rename, rm, truncate } from "node:fs/promises";
import { connect } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { program } from "commander";
import { openChannel } from "../../src/distribute/remote/channel.node.ts";
import * as tf from "../../src/index.ts";
import { PREDICT, predictRequest, saveScaler, startCommand, until } from "./support.ts";

const { seconds, swaps } = program
  .option("--seconds <n>", "the least time to run for", Number, 600)
  .option("--swaps <n>", "how many new versions to serve, at least 12", Number, 20)
  .parse()
  .opts<{ seconds: number; swaps: number }>();
assert(swaps >= 12, "Fewer swaps cannot show a leak.");

/** Large enough that a version which is never freed stands out from the garbage collector's slack. */
const MODEL_MEGABYTES = 32;
const MAX_BYTES = 100_000;

const basePath = await mkdtemp(join(tmpdir(), "tensorloom-soak-"));
const weightsOf = (version: string): string => join(basePath, version, "variables/variables.data-00000-of-00001");

/** Version N multiplies by N. */
async function publish(version: number, isBroken = false): Promise<void> {
  await saveScaler(join(basePath, "next"), version, isBroken ? 100 : MODEL_MEGABYTES * 2 ** 18);
  if (isBroken) await truncate(weightsOf("next"), 100);
  await rename(join(basePath, "next"), join(basePath, String(version)));
}

await publish(1);
const server = await startCommand(basePath, "--model_name=m", `--max_request_bytes=${MAX_BYTES}`);
const channel = await openChannel(`127.0.0.1:${server.grpcPort}`, "server");
// Node closes a connection that keeps cancelling calls, with all its other calls. Under another name for the host, the
// client that does so gets a connection of its own.
const cancellingChannel = await openChannel(`localhost:${server.grpcPort}`, "server");
const post = (body: string) => fetch(`${server.url}/v1/models/m:predict`, { method: "POST", body });

const published = new Set([1]);
let newestSeen = 1;
const valuesFor = (turn: number): number[] => Array.from({ length: 1 + (turn % 5) }, (_, i) => 1 + i + (turn % 1000));

/** No reply may come from a version older than one that had answered before the request was made. */
async function checkAnswer(turn: number, ask: (x: number[]) => Promise<number[]>): Promise<void> {
  const [x, oldest] = [valuesFor(turn), newestSeen];
  const y = await ask(x);
  const version = y[0] / x[0];
  assert(published.has(version) && version >= oldest, `${x} gave ${y} after version ${oldest} had answered.`);
  assert.deepEqual(
    y,
    x.map((value) => value * version),
  );
  newestSeen = Math.max(newestSeen, version);
}

async function expectStatus(body: string, status: number): Promise<void> {
  const response = await post(body);
  assert.equal(response.status, status);
  assert.equal(typeof (await response.json()).error, "string");
}

const GOOD_BODY = '{"instances": [1.0, 2.0, 3.0]}';

const CLIENTS: Record<string, (turn: number) => Promise<void>> = {
  rest: (turn) =>
    checkAnswer(turn, async (instances) => {
      const response = await post(JSON.stringify({ instances }));
      const { predictions, error } = await response.json();
      assert.equal(response.status, 200, error);
      return predictions;
    }),
  grpc: (turn) =>
    checkAnswer(
      turn,
      async (x) => (await channel.call(PREDICT, predictRequest("m", { x: tf.tensor(x) }))).outputs.y.floatVal,
    ),
  malformed: (turn) =>
    expectStatus(
      [GOOD_BODY.slice(0, turn % GOOD_BODY.length), "[".repeat(50_000), '{"inputs": [[1], 2]}'][turn % 3],
      400,
    ),
  async oversized(turn) {
    if (turn % 2) return expectStatus(GOOD_BODY.padEnd(MAX_BYTES + 1), 413);
    const request = predictRequest("m", { x: tf.zeros([MAX_BYTES / 4]) });
    await assert.rejects(channel.call(PREDICT, request), { code: "RESOURCE_EXHAUSTED" });
  },
  async dropped(turn) {
    const head = `POST /v1/models/m:predict HTTP/1.1\r\nHost: server\r\nContent-Length: ${GOOD_BODY.length}\r\n\r\n`;
    const socket = connect(server.restPort, "127.0.0.1");
    await once(socket, "connect");
    // It leaves within the headers, within the body, or while the model runs.
    socket.write((head + GOOD_BODY).slice(0, [20, head.length + 5, undefined][turn % 3]));
    await setTimeout(turn % 4);
    socket.resetAndDestroy();
    const request = predictRequest("m", { x: tf.tensor([1]) });
    await cancellingChannel.call(PREDICT, request, { timeoutMs: 1 + (turn % 4) }).catch((error) => {
      assert(error.code === "DEADLINE_EXCEEDED" || /Session closed/.test(error.message), error);
    });
  },
};

async function gauge(name: string): Promise<number> {
  const lines = (await (await fetch(`${server.url}/monitoring/prometheus/metrics`)).text()).split("\n");
  return Number(lines.find((line) => line.startsWith(`${name} `))!.split(" ")[1]);
}

const megabytes: number[] = [];
const counts = Object.fromEntries(Object.keys(CLIENTS).map((name) => [name, 0]));
let isOver = false;

async function swapVersions(): Promise<void> {
  const start = performance.now();
  for (let swap = 1; swap <= swaps; swap++) {
    const [previous, version] = [2 * swap - 1, 2 * swap + 1];
    published.add(version);
    await publish(version);
    // A broken version lies above each good one, so that every poll has to pass it by.
    await publish(version + 1, true);
    await until(() => isOver || newestSeen === version);
    for (const old of [previous, previous + 1]) await rm(join(basePath, String(old)), { recursive: true, force: true });
    await until(() => isOver || performance.now() - start >= (1000 * seconds * swap) / swaps);
    if (isOver) return;
    megabytes.push(Math.round((await gauge('tensorloom_memory_usage{kind="resident"}')) / 2 ** 20));
  }
  isOver = true;
}

try {
  const clients = ["rest", "rest", "grpc", "grpc", "malformed", "oversized", "dropped"].map(async (name) => {
    while (!isOver) await CLIENTS[name](counts[name]++);
  });
  await Promise.all([swapVersions(), ...clients]);
  await until(async () => (await gauge("tensorloom_serving_pending")) === 0);
  console.log(`Requests: ${JSON.stringify(counts)}\nResident MB after each swap: ${megabytes.join(" ")}`);

  // Garbage waits for a collection, so the troughs are compared. Versions that were kept would add twice the limit.
  const third = Math.floor(swaps / 3);
  const growth = Math.min(...megabytes.slice(-third)) - Math.min(...megabytes.slice(third, 2 * third));
  assert(growth < 2 * MODEL_MEGABYTES, `Memory grew by ${growth} MB.`);
  for (const each of [channel, cancellingChannel]) each.close();
  server.child.kill("SIGTERM");
  assert.equal(await server.exited, 0);
  assert.doesNotMatch(server.log(), /Error|Warning/);
  console.log("The soak test passed.");
} catch (error) {
  console.error(server.log().slice(-2000));
  throw error;
} finally {
  isOver = true;
  for (const each of [channel, cancellingChannel]) each.close();
  server.child.kill("SIGKILL");
  await rm(basePath, { recursive: true, force: true });
}
