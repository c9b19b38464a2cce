// A request handler for the AWS SDK that observes the bytes of each request and response, for the idle timeout.

import { Readable } from "node:stream";
import type { S3 } from "@aws-sdk/client-s3";
import { type StatusCode, StatusError, unavailable } from "../../core/errors.ts";
import { decodeText } from "../../core/text.ts";
import { receive, sendInPieces } from "../requests.ts";

type Handler = S3["config"]["requestHandler"];

/** The errors that a retry would not fix. */
const LASTING_ERRORS: Readonly<Record<string, StatusCode>> = {
  AccessDenied: "PERMISSION_DENIED",
  EntityTooSmall: "INVALID_ARGUMENT",
  InvalidPart: "INVALID_ARGUMENT",
  InvalidPartOrder: "INVALID_ARGUMENT",
  InvalidRequest: "INVALID_ARGUMENT",
  NoSuchBucket: "NOT_FOUND",
  NoSuchKey: "NOT_FOUND",
  NoSuchUpload: "NOT_FOUND",
};

/** For a long copy or completion, S3 sends 200 at once, then spaces, and finally a body that may be an error. */
function checkOutcome(body: Uint8Array): void {
  const outcome = decodeText(body)
    .replace(/<\?xml.*?\?>/, "")
    .trim();
  if (outcome === "" && body.length > 0) throw unavailable("the server's answer ended before its outcome");
  if (!/^<Error[\s>]/.test(outcome)) return;
  const [code, message] = [/<Code>([^<]*)/, /<Message>([^<]*)/].map((field) => field.exec(outcome)?.[1] ?? "");
  throw new StatusError(
    LASTING_ERRORS[code] ?? "UNAVAILABLE",
    `the server answered 200, and then ${code} (${message})`,
  );
}

export const watchedHandler = (handler: Handler): Handler => ({
  async handle(request, options) {
    const signal = (options as { abortSignal: AbortSignal }).abortSignal;
    // The request is already signed, with its length. The stream goes in a clone, because the SDK warns of one in its
    // own.
    const sent = request.clone();
    if (request.body instanceof Uint8Array) sent.body = Readable.from(sendInPieces(request.body, signal));
    const { response } = await handler.handle(sent, options);
    // The SDK hangs on a truncated XML response, so it is given only complete bodies.
    const body = await receive(response.body, signal);
    if (response.statusCode === 200 && request.method !== "GET") checkOutcome(body);
    response.body = Readable.from([Buffer.from(body.buffer)], { objectMode: false });
    return { response };
  },
});
