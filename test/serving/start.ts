import { onTestFinished } from "vitest";
import { openChannel } from "../../src/distribute/remote/channel.node.ts";
import { createModelServer, type ModelServerOptions } from "../../src/serving/index.ts";
import { fixture } from "./support.ts";

const models = [
  { name: "half", basePath: fixture("serving/half_plus_two"), labels: { stable: 123 } },
  { name: "echo", basePath: fixture("serving/echo") },
];

/** A server that lasts for one test, with clients for it. */
export async function start(options: Partial<ModelServerOptions> = {}) {
  const server = await createModelServer({ models, pollSeconds: 0, ...options });
  const { restPort, grpcPort } = await server.listen({ restPort: 0, grpcPort: 0 });
  const channel = await openChannel(`127.0.0.1:${grpcPort}`, "server");
  onTestFinished(() => {
    channel.close();
    return server.close();
  });
  const url = `http://127.0.0.1:${restPort}`;
  /** Without a body it is a GET. */
  async function ask(path: string, body?: string | object, init: RequestInit = {}) {
    const text = typeof body === "object" ? JSON.stringify(body) : body;
    const response = await fetch(`${url}/v1/models/${path}`, {
      method: text === undefined ? "GET" : "POST",
      body: text,
      ...init,
    });
    const reply = await response.text();
    return {
      status: response.status,
      text: reply.trim(),
      get json() {
        return JSON.parse(reply);
      },
    };
  }
  const metrics = async () => (await fetch(`${url}/monitoring/prometheus/metrics`)).text();
  const pending = async () => Number(/^tensorloom_serving_pending (\d+)$/m.exec(await metrics())![1]);
  return { server, channel, url, ask, metrics, pending };
}

/** A request that runs until it is stopped. */
export const ENDLESS = { signature_name: "spin", inputs: 1e15 };
