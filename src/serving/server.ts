// Joins the models, the limits and the two protocols into a server.

import type { IncomingMessage, ServerResponse } from "node:http";
import { getRequestListener } from "@hono/node-server";
import { checkOptions } from "../core/options.ts";
import { ready } from "../index.ts";
import { Admission } from "./admission.ts";
import { type Listener, listenGrpc } from "./grpc.ts";
import { ModelManager } from "./manager.ts";
import { type ListenOptions, type ModelServerOptions, type ServedModel, settingsOf } from "./options.ts";
import { listenRest } from "./rest/listen.ts";
import { createRestApi } from "./rest/routes.ts";

/** Models behind TensorFlow Serving's protocols. */
export interface ModelServer {
  /** The REST API, for `http.createServer` or as middleware. Requests for other paths go to `next`, if it is given. */
  readonly handler: (request: IncomingMessage, response: ServerResponse, next?: () => void) => void;
  /** The REST API, for servers that deal in `Request` and `Response`. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** Opens ports of its own, and gives their numbers. */
  listen(options: ListenOptions): Promise<{ restPort?: number; grpcPort?: number }>;
  /** Changes to another list of models once they have loaded. If that fails, the old ones go on serving. */
  reload(models: readonly ServedModel[]): Promise<void>;
  /** Looks for new versions now, and waits until they are served or have failed. */
  poll(): Promise<void>;
  /** Stops listening, waits for the requests in progress, and unloads the models. */
  close(): Promise<void>;
}

const LOOPBACK = /^(localhost|127\.\d+\.\d+\.\d+|::1)$/;

/** Loads and warms up the models. The server is not yet listening. */
export async function createModelServer(options: ModelServerOptions): Promise<ModelServer> {
  const settings = settingsOf(options);
  await ready();
  const manager = new ModelManager(settings);
  await manager.configure(settings.models);
  manager.keepPolling();
  const core = { manager, settings, admission: new Admission(manager, settings.maxPendingRequests) };
  const rest = createRestApi(core);
  const respond = getRequestListener((request) => rest.fetch(request), { overrideGlobalObjects: false });
  const listeners: Listener[] = [];

  const keep = (protocol: string, host: string, listener: Listener): number => {
    listeners.push(listener);
    settings.log(`${protocol} is listening on ${host}:${listener.port}`);
    return listener.port;
  };
  return {
    fetch: rest.fetch,
    handler(request, response, next) {
      if (next && !rest.handles(request.url?.split("?")[0] ?? "")) next();
      else void respond(request, response);
    },
    async listen(given) {
      checkOptions("listen", given, ["host", "restPort", "grpcPort", "allowReload", "packOutputs"]);
      const { restPort, grpcPort } = given;
      // Node would take an empty host to mean every address.
      const host = given.host || "127.0.0.1";
      const name = host.includes(":") ? `[${host}]` : host;
      const grpcOptions = { ...given, allowReload: given.allowReload ?? LOOPBACK.test(host) };
      const ports: { restPort?: number; grpcPort?: number } = {};
      if (grpcPort !== undefined)
        ports.grpcPort = keep("gRPC", name, await listenGrpc(core, `${name}:${grpcPort}`, grpcOptions));
      if (restPort !== undefined) ports.restPort = keep("REST", name, await listenRest(respond, host, restPort));
      return ports;
    },
    reload: (models) => manager.configure(models),
    poll: () => manager.poll(),
    async close() {
      manager.stop();
      const closing = listeners.splice(0);
      const timer = setTimeout(() => {
        for (const listener of closing) listener.destroy();
      }, settings.timeoutMs);
      await Promise.all(closing.map((listener) => listener.close()));
      await core.admission.drain();
      clearTimeout(timer);
      manager.unloadAll();
    },
  };
}
