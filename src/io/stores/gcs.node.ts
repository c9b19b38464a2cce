// gs://, through Google's client. Its streams hang or throw out of band when a connection is cut, so ranges and the
// parts of large uploads travel by `fetch`, in requests that the client has authorised.

import { pipeline } from "node:stream/promises";
import type { Bucket, Storage } from "@google-cloud/storage";
import { unavailable, unimplemented } from "../../core/errors.ts";
import { missingPeer } from "../../core/peers.ts";
import { splitBucket } from "./keys.ts";
import type { GcsOptions } from "./options.ts";
import type { ObjectPart, ObjectStore, ObjectUpload } from "./store.ts";
import { LazyClient, statusErrorOf, unlessMissing } from "./vendor.ts";

const RESUME_INCOMPLETE = 308;

const client = new LazyClient<GcsOptions, Storage>(async ({ endpoint, ...options }) => {
  const sdk = await import("@google-cloud/storage").catch(missingPeer("@google-cloud/storage", "gs://"));
  // The filesystem makes all retries, so the client must pass each failure on as it is.
  const retryOptions = { autoRetry: false, retryableErrorFn: () => false };
  return new sdk.Storage({ ...options, apiEndpoint: endpoint, retryOptions });
});

export const configureGcs = (options: GcsOptions): void => client.configure(options);

async function call<T>(key: string, work: (bucket: Bucket, name: string) => Promise<T>): Promise<T> {
  const [bucket, name] = splitBucket(key);
  try {
    return await work((await client.get()).bucket(bucket), name);
  } catch (error) {
    const { code, status } = error as { code?: unknown; status?: unknown };
    throw statusErrorOf(error, status ?? code);
  }
}

/** The headers that carry the client's credentials, if it uses any. */
const authorize = ({ storage }: Bucket, uri: string): Promise<Record<string, string>> =>
  new Promise((resolve, reject) => {
    storage.makeAuthenticatedRequest(
      { uri },
      { onAuthenticated: (error, request) => (error ? reject(error) : resolve({ ...request?.headers })) },
    );
  });

async function exchange(url: string, request: RequestInit): Promise<Response> {
  const response = await fetch(url, { ...request, redirect: "manual" });
  if (response.ok || response.status === RESUME_INCOMPLETE) return response;
  throw statusErrorOf(new Error((await response.text()).slice(0, 500)), response.status);
}

/** The session's URL is its own credential. A part may be sent again, since the service skips the bytes that it has. */
function resumableUpload(key: string, session: string): ObjectUpload {
  const sendPart = (isLast: boolean) => (part: ObjectPart, signal: AbortSignal) =>
    call(key, async () => {
      const end = part.offset + part.bytes.length;
      const headers = { "Content-Range": `bytes ${part.offset}-${end - 1}/${isLast ? end : "*"}` };
      const response = await exchange(session, { method: "PUT", headers, body: part.bytes as BodyInit, signal });
      await response.body?.cancel();
      const isKept = isLast ? response.ok : response.headers.get("Range") === `bytes=0-${end - 1}`;
      if (!isKept) throw unavailable("the server kept only some of the bytes");
    });
  return {
    send: sendPart(false),
    finish: sendPart(true),
    abort: async (signal) => (await fetch(session, { method: "DELETE", signal })).body?.cancel(),
  };
}

export const gcsStore: ObjectStore = {
  async stat(key) {
    if (!key.includes("/")) return undefined;
    const [object] = (await unlessMissing(call(key, (bucket, name) => bucket.file(name).getMetadata()))) ?? [];
    if (!object) return undefined;
    const modified = object.updated ? Date.parse(object.updated) : undefined;
    return { size: Number(object.size), version: String(object.generation), modified };
  },

  read: (key, { offset, length, version }, signal) =>
    unlessMissing(
      call(key, async (bucket, name) => {
        const object = `${bucket.storage.baseUrl}/b/${encodeURIComponent(bucket.name)}/o/${encodeURIComponent(name)}`;
        const url = `${object}?alt=media&generation=${version}`;
        const range = { Range: `bytes=${offset}-${offset + length - 1}` };
        const response = await exchange(url, { headers: { ...(await authorize(bucket, url)), ...range }, signal });
        if (response.headers.get("X-Goog-Stored-Content-Encoding") === "gzip") {
          throw unimplemented("it is stored with Content-Encoding: gzip, which allows no ranges");
        }
        return new Uint8Array(await response.arrayBuffer());
      }),
    ),

  async list(key, pageToken) {
    const page = call(key, async (bucket, prefix) => {
      const [files, , answer] = await bucket.getFiles({ prefix, delimiter: "/", pageToken, autoPaginate: false });
      const { prefixes = [], nextPageToken: next } = answer as { prefixes?: string[]; nextPageToken?: string };
      const names = [...files.map(({ name }) => name), ...prefixes];
      // A bucket is a folder even when it is empty.
      return { keys: (prefix ? names : ["", ...names]).map((name) => `${bucket.name}/${name}`), next };
    });
    return (await unlessMissing(page)) ?? { keys: [] };
  },

  write: (key, bytes, signal) =>
    call(key, (bucket, name) =>
      pipeline([bytes], bucket.file(name).createWriteStream({ resumable: false }), { signal }),
    ),

  async remove(key) {
    // Emptying a bucket does not remove it.
    if (splitBucket(key)[1]) await unlessMissing(call(key, (bucket, name) => bucket.file(name).delete()));
  },

  async copy(key, destination) {
    const [otherBucket, otherName] = splitBucket(destination);
    await call(key, (bucket, name) => bucket.file(name).copy(bucket.storage.bucket(otherBucket).file(otherName)));
  },

  async upload(key) {
    const [session] = await call(key, (bucket, name) => bucket.file(name).createResumableUpload());
    return resumableUpload(key, session);
  },
};
