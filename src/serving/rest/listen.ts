import { once } from "node:events";
import { createServer, type RequestListener, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { messageOf, unavailable } from "../../core/errors.ts";
import type { Listener } from "../grpc.ts";

/** Longer than the 60 s of common load balancers, which would otherwise reuse a connection as it closes. */
const KEEP_ALIVE_MS = 65_000;

export async function listenRest(handler: RequestListener, host: string, port: number): Promise<Listener> {
  const open = new Set<ServerResponse>();
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS }, (request, response) => {
    open.add(response);
    response.once("close", () => {
      open.delete(response);
      if (!server.listening) server.closeIdleConnections();
    });
    if (!server.listening) response.setHeader("Connection", "close");
    handler(request, response);
  });
  await once(server.listen(port, host), "listening").catch((cause) => {
    throw unavailable(`REST cannot listen on port ${port} of ${host}: ${messageOf(cause)}`, { cause });
  });
  return {
    port: (server.address() as AddressInfo).port,
    close() {
      for (const response of open) if (!response.headersSent) response.setHeader("Connection", "close");
      return new Promise((resolve) => server.close(() => resolve()));
    },
    destroy: () => server.closeAllConnections(),
  };
}
