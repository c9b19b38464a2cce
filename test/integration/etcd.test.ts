import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import * as tf from "tensorloom";
import { afterAll, beforeAll, expect, test, vi } from "vitest";
import { testStore } from "../distribute/store-contract.ts";
import { freePorts, HOST } from "./storage/loopback.ts";

let [etcd, folder] = ["", ""];
let server: ChildProcess;

beforeAll(async () => {
  const [client, peer] = (await freePorts(2)).map((port) => `http://${HOST}:${port}`);
  [etcd, folder] = [client, mkdtempSync(join(tmpdir(), "tensorloom-"))];
  const flags = {
    "data-dir": folder,
    "listen-client-urls": etcd,
    "advertise-client-urls": etcd,
    "listen-peer-urls": peer,
    "initial-advertise-peer-urls": peer,
    "initial-cluster": `default=${peer}`,
  };
  server = spawn(
    "etcd",
    Object.entries(flags).map(([name, value]) => `--${name}=${value}`),
    { stdio: "ignore" },
  );
  await once(server, "spawn");
  await vi.waitFor(() => tf.distribute.configStore({ etcd }).delete("ready"), { timeout: 50_000, interval: 100 });
}, 60_000);

afterAll(() => {
  server.kill("SIGKILL");
  rmSync(folder, { recursive: true, force: true });
});

testStore((prefix) => tf.distribute.configStore({ etcd, prefix }));

test("a stuck server is DEADLINE_EXCEEDED, and a dead one UNAVAILABLE", async () => {
  server.kill("SIGSTOP");
  const impatient = tf.distribute.configStore({ etcd, requestTimeoutMs: 100 });
  await expect(impatient.insert("key", "value")).rejects.toMatchObject({ code: "DEADLINE_EXCEEDED" });
  server.kill("SIGKILL");
  await once(server, "exit");
  await expect(tf.distribute.configStore({ etcd }).get("key")).rejects.toMatchObject({ code: "UNAVAILABLE" });
});
