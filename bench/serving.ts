// `tensorloom serve` under 16 clients, and the JPEG decoder beside TensorFlow's. The clients share the server's cores.

import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { Client, credentials } from "@grpc/grpc-js";
import { fromRawBytes } from "../src/core/create.ts";
import { PREDICT, predictRequest, startCommand } from "../test/serving/support.ts";
import { CLIENTS, throughput } from "./clients.ts";
import { fetchFor, runAs, runWithModel } from "./contenders.ts";
import { readModelInput } from "./protocol.ts";

type Server = Awaited<ReturnType<typeof startCommand>>;

async function withServer<T>(model: string, flags: string[], use: (server: Server) => Promise<T>): Promise<T> {
  const server = await startCommand(model, "--model_name=m", "--tensorflow_intra_op_parallelism=2", ...flags);
  try {
    return await use(server);
  } finally {
    server.child.kill();
    await server.exited;
  }
}

function check(actual: readonly number[], expected: ArrayLike<number>): void {
  if (actual.length !== expected.length || !actual.every((value, i) => Math.abs(value - expected[i]) < 1e-2))
    throw new Error("An answer differs from TensorFlow's.");
}

/** Requests a second, each of one image. */
function overGrpc(name: string, seconds: number, ...flags: string[]): Promise<number> {
  const cache = fetchFor("x86", `model:${name}:1`);
  const { bytes, dtype, shape } = readModelInput(cache, name, 1);
  const message = Buffer.from(
    toBinary(PREDICT.request, predictRequest("m", { input: fromRawBytes(bytes, dtype, shape) })),
  );
  const { outputs } = JSON.parse(readFileSync(join(cache, "models", name, "case.json"), "utf8"));
  const expected = new Float32Array(Uint8Array.from(Buffer.from(outputs.output_0.data, "base64")).buffer);
  return withServer(join(cache, "models", name, "model"), flags, ({ grpcPort }) => {
    const client = new Client(`127.0.0.1:${grpcPort}`, credentials.createInsecure(), { "grpc.enable_http_proxy": 0 });
    const same = (data: Buffer): Buffer => data;
    const call = async (): Promise<void> => {
      const reply = await new Promise<Buffer>((resolve, reject) =>
        client.makeUnaryRequest(PREDICT.path, same, same, message, (error, data) =>
          data ? resolve(data) : reject(error),
        ),
      );
      check(fromBinary(PREDICT.response, reply).outputs.output_0.floatVal, expected);
    };
    return throughput(call, seconds).finally(() => client.close());
  });
}

export async function measureGrpc(seconds: number): Promise<string> {
  const direct = Number(runWithModel("serving-direct.ts", "mobilenet_v2", "mobilenet_v2", String(seconds)));
  const served = await overGrpc("mobilenet_v2", seconds);
  const share = ((100 * served) / direct).toFixed(0);
  return `- MobileNetV2 with ${CLIENTS} clients: ${served.toFixed(1)} requests a second over gRPC, ${share}% of the ${direct.toFixed(1)} in one process.`;
}

export async function measureBatches(seconds: number): Promise<string> {
  const lines: string[] = [];
  for (const name of ["mobilenet_v2", "mobilenet_v2_96"]) {
    const [off, on] = [await overGrpc(name, seconds), await overGrpc(name, seconds, "--enable_batching")];
    lines.push(
      `- ${name} over gRPC with ${CLIENTS} clients: ${off.toFixed(1)} requests a second, and ${on.toFixed(1)} with batching.`,
    );
  }
  return lines.join("\n");
}

function photoFolder(): string {
  const cache = fetchFor("x86", "model:mobilenet_v2:1");
  if (!existsSync(join(cache, "photo/photo.jpg"))) runAs("Eigen", "export_photo", cache);
  return join(cache, "photo");
}

/** `fetch` would copy each body on the thread that also times the health check. */
async function send(url: string, body?: Buffer): Promise<string> {
  const [response] = await once(request(url, { method: body ? "POST" : "GET" }).end(body), "response");
  const reply = await text(response);
  if (response.statusCode !== 200) throw new Error(`${url}: ${reply}`);
  return reply;
}

export function measurePhotos(seconds: number): Promise<string> {
  const folder = photoFolder();
  const body = Buffer.from(JSON.stringify({ instances: [{ b64: readFileSync(join(folder, "photo.jpg"), "base64") }] }));
  const expected = JSON.parse(readFileSync(join(folder, "answer.json"), "utf8"));
  return withServer(join(folder, "model"), [], async ({ url }) => {
    const checks: Promise<number>[] = [];
    const checkHealth = async (): Promise<number> => {
      const start = performance.now();
      await send(`${url}/healthz`);
      return performance.now() - start;
    };
    // Checks start at a steady rate, so that a long stall counts for as many checks as it delays.
    let timer: NodeJS.Timeout | undefined;
    const classify = async () =>
      check(JSON.parse(await send(`${url}/v1/models/m:predict`, body)).predictions[0], expected);
    const rate = await throughput(classify, seconds, () => {
      timer = setInterval(() => checks.push(checkHealth()), 20);
    }).finally(() => clearInterval(timer));
    const times = (await Promise.all(checks)).sort((a, b) => a - b);
    const [median, tail] = [0.5, 0.99].map((share) => times[Math.floor(share * times.length)].toFixed(1));
    return `- ${CLIENTS} clients send 12-megapixel JPEGs over REST: ${rate.toFixed(1)} a second. The health check takes ${median} ms, and ${tail} ms at the 99th percentile.`;
  });
}

export function measureJpeg(): string {
  const [ours, theirs] = (["x86", "Eigen"] as const).map(
    (contender) =>
      JSON.parse(runAs(contender, "jpeg", join(photoFolder(), "photo.jpg"))) as {
        digest: string;
        milliseconds: number;
      }[],
  );
  if (ours.some(({ digest }, i) => digest !== theirs[i].digest))
    throw new Error("The pixels differ from TensorFlow's.");
  const [full, eighth] = ours.map(
    ({ milliseconds }, i) =>
      `${milliseconds.toFixed(0)} ms (${(milliseconds / theirs[i].milliseconds).toFixed(1)}x TensorFlow's time)`,
  );
  const gain = (ours[0].milliseconds / ours[1].milliseconds).toFixed(1);
  return `- A 12-megapixel JPEG decodes in ${full}, and with \`ratio: 8\` in ${eighth}, which is ${gain}x as fast.`;
}
