import { messageOf, type StatusCode, StatusError, statusCodes } from "../core/errors.ts";

export interface Status {
  readonly code: StatusCode | "OK";
  readonly message: string;
}

export const OK: Status = { code: "OK", message: "" };

/** A message may quote a request, and gRPC sends it in a header. */
const MAX_MESSAGE_LENGTH = 1000;

export function statusOf(error: unknown): Status {
  const text = messageOf(error);
  // Encoding replaces half of a surrogate pair, on which gRPC would throw.
  const message = Buffer.from(text.slice(0, MAX_MESSAGE_LENGTH)).toString();
  return { code: error instanceof StatusError ? error.code : "INTERNAL", message };
}

/** The number that gRPC and TensorFlow give a status. */
export const numberOf = ({ code }: Status): number => (code === "OK" ? 0 : statusCodes.indexOf(code) + 1);
