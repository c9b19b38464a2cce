import { spawn } from "node:child_process";
import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";
import { fileURLToPath } from "node:url";
import { create } from "@bufbuild/protobuf";
import * as protos from "../../src/formats/protos/serving_pb.ts";
import { tensorToProto } from "../../src/formats/tensor-proto.ts";
import * as tf from "../../src/index.ts";

export const fixture = (name: string): string => fileURLToPath(new URL(`../fixtures/${name}`, import.meta.url));

export const PREDICT = {
  path: "/tensorflow.serving.PredictionService/Predict",
  request: protos.PredictRequestSchema,
  response: protos.PredictResponseSchema,
};

export const predictRequest = (name: string, inputs: Record<string, tf.Tensor>, signatureName = "") =>
  create(protos.PredictRequestSchema, {
    modelSpec: { name, signatureName },
    inputs: Object.fromEntries(Object.entries(inputs).map(([key, tensor]) => [key, tensorToProto(tensor.host())])),
  });

/** Saves `y = factor * x`, with the factor as the largest of `size` weights. */
export async function saveScaler(path: string, factor: number, size = 1): Promise<void> {
  const weights = new tf.Variable(tf.fill([size], factor));
  const scale = tf.function((x) => ({ y: tf.multiply(x, tf.reduceMax(weights)) }), {
    inputSignature: [new tf.TensorSpec([null], "float32", "x")],
  });
  await tf.savedModel.save({ weights, scale }, path, { signatures: scale });
}

/** The command reads a port of 0 as "off", so the system picks the ports beforehand. */
async function freePorts(): Promise<number[]> {
  const servers = [0, 1].map(() => createServer().listen(0, "127.0.0.1"));
  await Promise.all(servers.map((server) => once(server, "listening")));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), "close")));
  return ports;
}

/** Starts the built `tensorloom serve` with both protocols, and waits until it listens. */
export async function startCommand(...args: string[]) {
  const [restPort, grpcPort] = await freePorts();
  const command = fileURLToPath(new URL("../../dist/cli/main.js", import.meta.url));
  const child = spawn(process.execPath, [
    command,
    "serve",
    ...args,
    `--rest_api_port=${restPort}`,
    `--port=${grpcPort}`,
  ]);
  const exited = once(child, "close").then(([status]) => status as number | null);
  let log = "";
  await new Promise<void>((resolve, reject) => {
    child.stderr.on("data", (text) => {
      log += text;
      if (log.includes("REST is listening")) resolve();
    });
    void exited.then(() => reject(new Error(`The server ended:\n${log}`)));
  });
  return { child, exited, restPort, grpcPort, url: `http://127.0.0.1:${restPort}`, log: () => log };
}

export async function until(isDone: () => unknown): Promise<void> {
  while (!(await isDone())) await new Promise((resolve) => setTimeout(resolve, 10));
}
