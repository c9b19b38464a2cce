// Stands between the AWS SDK and the network, to see the bytes of each request and answer go by.

import { Readable } from "node:stream";
import type { S3 } from "@aws-sdk/client-s3";
import { type StatusCode, StatusError, unavailable } from "../../core/errors.ts";
import { decodeText } from "../../core/text.ts";
import { receive, sendInPieces } from "../requests.ts";

type Handler = S3["config"]["requestHandler"];

/** The errors that another attempt would not cure. */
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

/** S3 answers 200 to a long copy or completion at once, sends spaces while it works, and ends with the outcome. */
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
    // The request has been signed by now, and has its length. It is copied, as the SDK would warn of a stream in its own.
    const sent = request.clone();
    if (request.body instanceof Uint8Array) sent.body = Readable.from(sendInPieces(request.body, signal));
    const { response } = await handler.handle(sent, options);
    // The SDK waits for ever on an XML answer that is cut short, so it is handed only whole bodies.
    const body = await receive(response.body, signal);
    if (response.statusCode === 200 && request.method !== "GET") checkOutcome(body);
    response.body = Readable.from([Buffer.from(body.buffer)], { objectMode: false });
    return { response };
  },
});
