// s3://, through the AWS SDK.

import { createHash } from "node:crypto";
import type { CompletedPart, S3 } from "@aws-sdk/client-s3";
import type { StatusError } from "../../core/errors.ts";
import { missingPeer } from "../../core/peers.ts";
import { splitBucket } from "./keys.ts";
import type { S3Options } from "./options.ts";
import { watchedHandler } from "./s3-handler.node.ts";
import type { ObjectPart, ObjectStore, ObjectUpload } from "./store.ts";
import { LazyClient, statusErrorOf, unlessMissing } from "./vendor.ts";

/** The statuses for a range of an object that has been replaced: a different ETag, or a shorter object. */
const REPLACED = [412, 416];

const client = new LazyClient<S3Options, S3>(async (options) => {
  const sdk = await import("@aws-sdk/client-s3").catch(missingPeer("@aws-sdk/client-s3", "s3://"));
  const s3 = new sdk.S3({
    ...options,
    forcePathStyle: options.forcePathStyle ?? options.endpoint !== undefined,
    followRegionRedirects: true,
    // The SDK would not retry a truncated body, so `request` does all the retrying.
    maxAttempts: 1,
    // Many compatible services refuse the newer checksums. The signature still covers each body's SHA-256.
    requestChecksumCalculation: "WHEN_REQUIRED",
    responseChecksumValidation: "WHEN_REQUIRED",
  });
  s3.config.requestHandler = watchedHandler(s3.config.requestHandler);
  return s3;
});

export const configureS3 = (options: S3Options): void => client.configure(options);

const httpStatusOf = (error: unknown): number | undefined =>
  (error as { $metadata?: { httpStatusCode?: number } }).$metadata?.httpStatusCode;

async function call<T>(key: string, work: (s3: S3, object: { Bucket: string; Key: string }) => Promise<T>): Promise<T> {
  const [Bucket, Key] = splitBucket(key);
  try {
    return await work(await client.get(), { Bucket, Key });
  } catch (error) {
    throw statusErrorOf(error, httpStatusOf(error));
  }
}

/** The ETag that S3 gives to an object which is made of these parts. */
function tagOfWhole(parts: readonly CompletedPart[]): string {
  const digests = parts.map(({ ETag = "" }) => ETag.replaceAll('"', "")).join("");
  return `"${createHash("md5").update(digests, "hex").digest("hex")}-${parts.length}"`;
}

function multipartUpload(key: string, UploadId: string | undefined): ObjectUpload {
  const Parts: CompletedPart[] = [];
  const send = ({ index, bytes }: ObjectPart, abortSignal: AbortSignal): Promise<void> =>
    call(key, async (s3, object) => {
      const PartNumber = index + 1;
      const { ETag } = await s3.uploadPart({ ...object, UploadId, PartNumber, Body: bytes }, { abortSignal });
      Parts[index] = { ETag, PartNumber };
    });
  return {
    send,
    async finish(last, abortSignal) {
      if (!Parts[last.index]) await send(last, abortSignal);
      try {
        await call(key, (s3, object) =>
          s3.completeMultipartUpload({ ...object, UploadId, MultipartUpload: { Parts } }, { abortSignal }),
        );
      } catch (error) {
        // If an attempt completed the upload but its response was lost, the retry finds no upload.
        const isGone = (error as StatusError).code === "NOT_FOUND";
        if (!isGone || (await s3Store.stat(key, abortSignal))?.version !== tagOfWhole(Parts)) throw error;
      }
    },
    async abort(abortSignal) {
      await call(key, (s3, object) => s3.abortMultipartUpload({ ...object, UploadId }, { abortSignal }));
    },
  };
}

export const s3Store: ObjectStore = {
  async stat(key, abortSignal) {
    if (!key.includes("/")) return undefined;
    const head = await unlessMissing(call(key, (s3, object) => s3.headObject(object, { abortSignal })));
    // Services with real folders also answer HEAD for a folder.
    if (!head || /^(httpd\/unix-directory|application\/x-directory)/.test(head.ContentType ?? "")) return undefined;
    return { size: head.ContentLength ?? 0, version: head.ETag ?? "", modified: head.LastModified?.getTime() };
  },

  read: (key, { offset, length, version }, abortSignal) =>
    unlessMissing(
      call(key, async (s3, object) => {
        const wanted = { ...object, Range: `bytes=${offset}-${offset + length - 1}`, IfMatch: version };
        try {
          const { Body, ETag } = await s3.getObject(wanted, { abortSignal });
          const bytes = await Body?.transformToByteArray();
          return ETag === version ? bytes : undefined;
        } catch (error) {
          if (REPLACED.includes(httpStatusOf(error) ?? 0)) return undefined;
          throw error;
        }
      }),
    ),

  async list(prefix, ContinuationToken, abortSignal) {
    const page = call(prefix, async (s3, { Bucket, Key: Prefix }) => {
      const answer = await s3.listObjectsV2({ Bucket, Prefix, Delimiter: "/", ContinuationToken }, { abortSignal });
      const { Contents = [], CommonPrefixes = [], NextContinuationToken: next } = answer;
      const names = [...Contents.map(({ Key }) => Key), ...CommonPrefixes.map((common) => common.Prefix)];
      // A bucket is a folder even when it is empty.
      return { keys: (Prefix ? names : ["", ...names]).map((name) => `${Bucket}/${name}`), next };
    });
    return (await unlessMissing(page)) ?? { keys: [] };
  },

  async write(key, bytes, abortSignal) {
    await call(key, (s3, object) => s3.putObject({ ...object, Body: bytes }, { abortSignal }));
  },

  async remove(key, abortSignal) {
    // Emptying a bucket does not remove it.
    if (splitBucket(key)[1]) await unlessMissing(call(key, (s3, object) => s3.deleteObject(object, { abortSignal })));
  },

  async copy(key, destination, abortSignal) {
    const CopySource = key.split("/").map(encodeURIComponent).join("/");
    await call(destination, (s3, object) => s3.copyObject({ ...object, CopySource }, { abortSignal }));
  },

  async upload(key, abortSignal) {
    const { UploadId } = await call(key, (s3, object) => s3.createMultipartUpload(object, { abortSignal }));
    return multipartUpload(key, UploadId);
  },
};
