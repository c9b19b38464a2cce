import { readFileSync, statSync } from "node:fs";
import { createServer, type IncomingMessage, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { onTestFinished } from "vitest";

/** Starts a server on the loopback address for the length of a test, and gives its URL. */
export async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener);
  await new Promise<void>((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => {
    server.closeAllConnections();
    server.close();
  });
  return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
}

/** Serves the files of a folder, and keeps each request that it gets. */
export async function serveFolder(folder: string, { ranges = true } = {}) {
  const requests: IncomingMessage[] = [];
  const url = await serve((request, response) => {
    requests.push(request);
    const path = join(folder, decodeURIComponent(request.url!.split("?")[0]));
    if (!statSync(path, { throwIfNoEntry: false })?.isFile()) return response.writeHead(404).end();
    const bytes = readFileSync(path);
    const [first, last] = (request.headers.range?.match(/\d+/g) ?? []).map(Number);
    if (!ranges || first === undefined) return response.end(bytes);
    if (first >= bytes.length) return response.writeHead(416).end();
    const part = bytes.subarray(first, last + 1);
    response.writeHead(206, { "Content-Range": `bytes ${first}-${first + part.length - 1}/${bytes.length}` }).end(part);
  });
  return { url, requests };
}
