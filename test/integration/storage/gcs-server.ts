// The part of Cloud Storage's JSON API that the tests need, with one bucket.

import { createServer, type IncomingHttpHeaders, type IncomingMessage, type ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { CRC32C } from "@google-cloud/storage";
import { listen } from "./loopback.ts";

/** The service may give fewer results than were asked for. So few make every listing turn pages. */
const PAGE_SIZE = 2;
const CHUNK_MULTIPLE = 256 * 1024;

interface Answer {
  readonly status: number;
  readonly body?: Buffer | object;
  readonly headers?: Record<string, string>;
}

const failure = (code: number, message: string): Answer => ({
  status: code,
  body: { error: { code, message, errors: [{ message }] } },
});

export class GcsServer {
  /** The statuses with which the next requests are refused. */
  readonly refusals: number[] = [];
  /** How many of the next uploads get a bit flipped on their way in. */
  damagedUploads = 0;
  readonly #bucket: string;
  readonly #objects = new Map<string, { bytes: Buffer; resource: { generation: string } }>();
  readonly #uploads: { name: string; bytes: Buffer; finished?: Answer }[] = [];
  readonly #server = createServer((request, response) => void this.#serve(request, response));
  #generation = 1_700_000_000_000_000;

  constructor(bucket: string) {
    this.#bucket = bucket;
  }

  start(): Promise<number> {
    return listen(this.#server);
  }

  stop(): void {
    this.#server.closeAllConnections();
    this.#server.close();
  }

  async #serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const sent = await buffer(request).catch(() => undefined);
    if (!sent) return;
    const refusal = this.refusals.shift();
    const { status, body, headers } = refusal ? failure(refusal, "Refused") : this.#answer(request, sent);
    const isJson = body !== undefined && !Buffer.isBuffer(body);
    response.writeHead(status, { ...headers, ...(isJson && { "Content-Type": "application/json" }) });
    response.end(isJson ? JSON.stringify(body) : body);
  }

  #answer({ method, url, headers }: IncomingMessage, sent: Buffer): Answer {
    const { pathname, searchParams: query, origin } = new URL(url!, `http://${headers.host}`);
    const route = /^(\/upload)?\/storage\/v1\/b\/([^/]+)\/o(?:\/([^/]+))?(?:\/rewriteTo\/b\/[^/]+\/o\/([^/]+))?$/;
    const [, isUpload, bucket, name, target] =
      route.exec(pathname)?.map((part) => part && decodeURIComponent(part)) ?? [];
    if (bucket !== this.#bucket) return failure(404, "The specified bucket does not exist.");
    if (query.has("upload_id") && method === "DELETE") return { status: 499 };
    if (query.has("upload_id"))
      return this.#continueUpload(Number(query.get("upload_id")), headers, this.#received(sent));
    if (query.get("uploadType") === "resumable") {
      const id = this.#uploads.push({ name: query.get("name")!, bytes: Buffer.alloc(0) }) - 1;
      return { status: 200, headers: { Location: `${origin}${pathname}?upload_id=${id}` } };
    }
    if (isUpload) {
      const media = this.#received(mediaOf(sent, headers["content-type"]!));
      return this.#put(query.get("name")!, media, /"crc32c":"(.+?)"/.exec(sent.toString("latin1", 0, 1000))?.[1]);
    }
    if (!name) return this.#list(query);

    const object = this.#objects.get(name);
    const generation = query.get("generation") ?? object?.resource.generation;
    if (!object || generation !== object.resource.generation) return failure(404, `No such object: ${name}`);
    if (target) return { status: 200, body: { done: true, resource: this.#put(target, object.bytes).body } };
    if (method === "DELETE") this.#objects.delete(name);
    if (method === "DELETE") return { status: 204 };
    if (query.get("alt") !== "media") return { status: 200, body: object.resource };
    const [first, last] = headers.range!.match(/\d+/g)!.map(Number);
    if (first >= object.bytes.length) return failure(416, "The requested range cannot be satisfied.");
    const body = object.bytes.subarray(first, last + 1);
    const range = `bytes ${first}-${first + body.length - 1}/${object.bytes.length}`;
    return { status: 206, body, headers: { "Content-Range": range, "Content-Length": `${body.length}` } };
  }

  #received(bytes: Buffer): Buffer {
    if (this.damagedUploads === 0) return bytes;
    this.damagedUploads--;
    bytes[0] ^= 1;
    return bytes;
  }

  #put(name: string, bytes: Buffer, checksum?: string): Answer {
    const crc32c = new CRC32C();
    crc32c.update(bytes);
    if (checksum !== undefined && checksum !== `${crc32c}`)
      return failure(400, `Provided CRC32C "${checksum}" doesn't match calculated CRC32C "${crc32c}".`);
    const [generation, updated] = [`${++this.#generation}`, new Date().toISOString()];
    const resource = { name, bucket: this.#bucket, size: `${bytes.length}`, generation, updated, crc32c: `${crc32c}` };
    this.#objects.set(name, { bytes, resource });
    return { status: 200, body: resource };
  }

  #continueUpload(id: number, headers: IncomingHttpHeaders, sent: Buffer): Answer {
    const upload = this.#uploads[id];
    if (upload.finished) return upload.finished;
    const [first, , total] = headers["content-range"]!.match(/\d+|\*/g)!.map(Number);
    if (first > upload.bytes.length) return failure(400, "The upload has a gap.");
    if (Number.isNaN(total) && sent.length % CHUNK_MULTIPLE !== 0) return failure(400, "The chunk has a wrong size.");
    // Bytes that have already been received are ignored.
    upload.bytes = Buffer.concat([upload.bytes, sent.subarray(upload.bytes.length - first)]);
    const checksum = /crc32c=([^,]+)/.exec(`${headers["x-goog-hash"]}`)?.[1];
    if (upload.bytes.length === total) upload.finished = this.#put(upload.name, upload.bytes, checksum);
    return upload.finished ?? { status: 308, headers: { Range: `bytes=0-${upload.bytes.length - 1}` } };
  }

  #list(query: URLSearchParams): Answer {
    const [prefix, after] = [query.get("prefix") ?? "", query.get("pageToken") ?? ""];
    const folderOf = (name: string): string | undefined =>
      query.get("delimiter") === "/" ? name.slice(0, name.indexOf("/", prefix.length) + 1) || undefined : undefined;
    const names = [...this.#objects.keys()].filter((name) => name.startsWith(prefix));
    const entries = [...new Set(names.map((name) => folderOf(name) ?? name))].sort().filter((name) => name > after);
    const page = entries.slice(0, PAGE_SIZE);
    const items = page.filter((name) => !folderOf(name)).map((name) => this.#objects.get(name)!.resource);
    const nextPageToken = entries.length > PAGE_SIZE ? page.at(-1) : undefined;
    const prefixes = page.filter(folderOf);
    return {
      status: 200,
      body: { nextPageToken, ...(items.length > 0 && { items }), ...(prefixes.length > 0 && { prefixes }) },
    };
  }
}

/** The second part of a multipart upload. The first is the object's metadata. */
function mediaOf(body: Buffer, contentType: string): Buffer {
  const boundary = `\r\n--${contentType.split("boundary=")[1]}`;
  return body.subarray(body.indexOf("\r\n\r\n", body.indexOf(boundary)) + 4, body.lastIndexOf(boundary));
}
