// gs://, through Google's client.

import { buffer } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import type { Bucket, CreateWriteStreamOptions, Storage } from "@google-cloud/storage";
import { missingPeer } from "../../core/peers.ts";
import { splitBucket } from "./keys.ts";
import type { GcsOptions } from "./options.ts";
import type { ObjectPart, ObjectStore } from "./store.ts";
import { LazyClient, statusErrorOf, unlessMissing } from "./vendor.ts";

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

const send = (key: string, bytes: Uint8Array, options: CreateWriteStreamOptions, signal: AbortSignal): Promise<void> =>
  call(key, (bucket, name) => pipeline([bytes], bucket.file(name).createWriteStream(options), { signal }));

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
      call(key, (bucket, name) => {
        const range = { start: offset, end: offset + length - 1, decompress: false };
        return pipeline(bucket.file(name, { generation: version }).createReadStream(range), buffer, { signal });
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

  write: (key, bytes, signal) => send(key, bytes, { resumable: false }, signal),

  async remove(key) {
    // Emptying a bucket does not remove it.
    if (splitBucket(key)[1]) await unlessMissing(call(key, (bucket, name) => bucket.file(name).delete()));
  },

  async copy(key, destination) {
    const [otherBucket, otherName] = splitBucket(destination);
    await call(key, (bucket, name) => bucket.file(name).copy(bucket.storage.bucket(otherBucket).file(otherName)));
  },

  async upload(key) {
    const [uri] = await call(key, (bucket, name) => bucket.file(name).createResumableUpload());
    // A part may be sent again, since the service skips the bytes that it has. One part cannot vouch for the whole
    // object's checksum.
    const sendPart =
      (isPartialUpload: boolean) =>
      ({ offset, bytes }: ObjectPart, signal: AbortSignal) =>
        send(key, bytes, { uri, offset, chunkSize: bytes.length, isPartialUpload, validation: false }, signal);
    // The service drops an unfinished upload after a week, and the client has no call that ends one sooner.
    return { send: sendPart(true), finish: sendPart(false), abort: async () => {} };
  },
};
