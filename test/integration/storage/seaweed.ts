// An S3 service on the loopback address. `weed`, from SeaweedFS, must be on the PATH.

import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { S3 } from "@aws-sdk/client-s3";
import { vi } from "vitest";
import { freePorts, HOST } from "./loopback.ts";

export const S3_ACCESS = { region: "us-east-1", credentials: { accessKeyId: "dummy", secretAccessKey: "dummy" } };

const PORT_FLAGS = ["s3", "master", "volume", "filer"].flatMap((part) => [`-${part}.port`, `-${part}.port.grpc`]);

export async function startSeaweed(Bucket: string): Promise<{ port: number; stop(): Promise<void> }> {
  const [folder, ports] = [mkdtempSync(join(tmpdir(), "tensorloom-")), await freePorts(PORT_FLAGS.length)];
  const identity = { name: "test", credentials: [{ accessKey: "dummy", secretKey: "dummy" }], actions: ["Admin"] };
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities: [identity] }));
  const flags = [
    ...PORT_FLAGS.map((flag, i) => `${flag}=${ports[i]}`),
    ...[`-ip=${HOST}`, `-ip.bind=${HOST}`, `-s3.ip.bind=${HOST}`, "-master.telemetry=false", "-s3.port.iceberg=0"],
    ...["-dir=.", "-s3", "-s3.config=s3.json", "-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"],
    ...["-master.volumeSizeLimitMB=256", "-volume.max=20", "-volume.minFreeSpace=0"],
  ];
  const weed = spawn("weed", ["server", ...flags], { cwd: folder, stdio: "ignore" });
  await once(weed, "spawn");
  const exited = once(weed, "exit");
  const stop = async (): Promise<void> => {
    weed.kill("SIGKILL");
    await exited;
    rmSync(folder, { recursive: true, force: true });
  };

  const s3 = new S3({ ...S3_ACCESS, endpoint: `http://${HOST}:${ports[0]}`, forcePathStyle: true, maxAttempts: 1 });
  const patience = { timeout: 90_000, interval: 200 };
  try {
    await vi.waitFor(() => s3.createBucket({ Bucket }), patience);
    // Objects can be written only once the volume server has joined.
    await vi.waitFor(() => s3.putObject({ Bucket, Key: "ready", Body: new Uint8Array(2 ** 16) }), patience);
  } catch (error) {
    await stop();
    throw error;
  } finally {
    s3.destroy();
  }
  return { port: ports[0], stop };
}
