// A prediction service: POST /predict runs a model, and GET /metrics gives Prometheus its metrics.

import { createServer, type IncomingMessage, type Server } from "node:http";
import { PrometheusExporter } from "@opentelemetry/exporter-prometheus";
import { MeterProvider } from "@opentelemetry/sdk-metrics";
import * as tf from "tensorloom";

const MAX_BODY_BYTES = 2 ** 24;
const TIME_LIMIT_MS = 10_000;

const HTTP_STATUS: Partial<Record<tf.StatusCode, number>> = {
  INVALID_ARGUMENT: 400,
  NOT_FOUND: 404,
  RESOURCE_EXHAUSTED: 413,
  DEADLINE_EXCEEDED: 504,
};

const requests = new tf.monitoring.Counter("service.requests", {
  description: "Requests for predictions",
  labels: ["status"],
});

async function readInputs(request: IncomingMessage): Promise<tf.ModelInputs> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request) {
    size += chunk.length;
    if (size <= MAX_BODY_BYTES) chunks.push(chunk);
  }
  if (size > MAX_BODY_BYTES) throw new tf.StatusError("RESOURCE_EXHAUSTED", `The limit is ${MAX_BODY_BYTES} bytes.`);
  try {
    return JSON.parse(Buffer.concat(chunks).toString());
  } catch (cause) {
    throw new tf.StatusError("INVALID_ARGUMENT", "The body must be a JSON object of inputs by name.", { cause });
  }
}

async function predict(model: tf.LoadedModel, request: IncomingMessage): Promise<[status: number, body: object]> {
  try {
    const outputs = await model.run(await readInputs(request), { signal: AbortSignal.timeout(TIME_LIMIT_MS) });
    const entries = Object.entries(outputs).map(async ([name, tensor]) => [name, await tensor.array()]);
    return [200, Object.fromEntries(await Promise.all(entries))];
  } catch (error) {
    return [(error instanceof tf.StatusError && HTTP_STATUS[error.code]) || 500, { error: (error as Error).message }];
  }
}

/** JSON has no 64-bit integers, so they go as text. */
const toJson = (body: object): string =>
  JSON.stringify(body, (_, value) => (typeof value === "bigint" ? String(value) : value));

/** The server is not yet listening. */
export async function createService(modelPath: string): Promise<Server> {
  const prometheus = new PrometheusExporter({ preventServerStart: true });
  const meter = new MeterProvider({ readers: [prometheus] }).getMeter("tensorloom");
  const metrics = await tf.monitoring.exportToOpenTelemetry({ meter });
  const model = await tf.loadModel(modelPath);

  const server = createServer(async (request, response) => {
    if (request.url === "/metrics") return prometheus.getMetricsRequestHandler(request, response);
    if (request.url !== "/predict" || request.method !== "POST") return response.writeHead(404).end();
    const [status, body] = await predict(model, request);
    requests.getCell(String(status)).increaseBy();
    response.writeHead(status, { "Content-Type": "application/json" }).end(toJson(body));
  });
  return server.on("close", () => metrics.stop());
}
