import { type AddressInfo, connect, createServer, type Server, type Socket } from "node:net";

export const HOST = "127.0.0.1";

/** Gives the port. */
export async function listen(server: Server): Promise<number> {
  await new Promise<void>((resolve) => server.listen(0, HOST, resolve));
  return (server.address() as AddressInfo).port;
}

export async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer());
  const ports = await Promise.all(servers.map(listen));
  await Promise.all(servers.map((server) => new Promise((resolve) => server.close(resolve))));
  return ports;
}

export interface Cut {
  readonly direction: "request" | "response";
  /** Bytes that still pass in that direction. */
  after: number;
  /** Every later connection is cut too, at its first byte. */
  readonly staysDown?: boolean;
}

/** Stands before a test's own server, and slows a connection or drops it in the middle when told to. */
export class CuttingProxy {
  cut: Cut | undefined;
  cutCount = 0;
  /** How long it rests after each chunk, as a slow line does. */
  pauseMs = 0;
  readonly #sockets = new Set<Socket>();
  readonly #server: Server;

  constructor(serverPort: number) {
    this.#server = createServer({ noDelay: true }, (client) => {
      const server = connect({ port: serverPort, host: HOST, noDelay: true });
      this.#forward(client, server, "request");
      this.#forward(server, client, "response");
    });
  }

  /** Gives its URL. */
  async start(): Promise<string> {
    return `http://${HOST}:${await listen(this.#server)}`;
  }

  stop(): void {
    for (const socket of this.#sockets) socket.destroy();
    this.#server.close();
  }

  #forward(from: Socket, to: Socket, direction: Cut["direction"]): void {
    this.#sockets.add(from);
    from.on("error", () => {});
    from.on("close", () => {
      this.#sockets.delete(from);
      to.end();
    });
    from.on("data", (chunk) => {
      const cut = this.cut?.direction === direction ? this.cut : undefined;
      to.write(chunk.subarray(0, cut?.after));
      if (this.pauseMs > 0) {
        from.pause();
        setTimeout(() => from.resume(), this.pauseMs);
      }
      if (!cut) return;
      cut.after = Math.max(cut.after - chunk.length, 0);
      if (cut.after > 0) return;
      this.cutCount++;
      if (!cut.staysDown) this.cut = undefined;
      from.destroy();
    });
  }
}
