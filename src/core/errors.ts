import { withoutSecrets } from "./secrets.ts";
import { captureDeepStack, showCaller } from "./stack.ts";

/** TensorFlow's canonical status names, in the order of their numbers, which start at 1. */
export const statusCodes = [
  "CANCELLED",
  "UNKNOWN",
  "INVALID_ARGUMENT",
  "DEADLINE_EXCEEDED",
  "NOT_FOUND",
  "ALREADY_EXISTS",
  "PERMISSION_DENIED",
  "RESOURCE_EXHAUSTED",
  "FAILED_PRECONDITION",
  "ABORTED",
  "OUT_OF_RANGE",
  "UNIMPLEMENTED",
  "INTERNAL",
  "UNAVAILABLE",
  "DATA_LOSS",
  "UNAUTHENTICATED",
] as const;

/** One of TensorFlow's canonical status names. */
export type StatusCode = (typeof statusCodes)[number];

/** Every error that Tensorloom raises. `code` is the status that TensorFlow gives for the same fault. */
export class StatusError extends Error {
  override readonly name: string = "StatusError";
  readonly code: StatusCode;

  constructor(code: StatusCode, message: string, options?: ErrorOptions) {
    super(withoutSecrets(message), options);
    this.code = code;
    captureDeepStack(this);
  }
}

type ErrorFactory = (message: string, options?: ErrorOptions) => StatusError;

const factory =
  (code: StatusCode): ErrorFactory =>
  (message, options) =>
    new StatusError(code, message, options);

export const invalidArgument = factory("INVALID_ARGUMENT");
export const notFound = factory("NOT_FOUND");
export const alreadyExists = factory("ALREADY_EXISTS");
export const resourceExhausted = factory("RESOURCE_EXHAUSTED");
export const failedPrecondition = factory("FAILED_PRECONDITION");
export const outOfRange = factory("OUT_OF_RANGE");
export const unimplemented = factory("UNIMPLEMENTED");
export const internal = factory("INTERNAL");
export const unavailable = factory("UNAVAILABLE");
export const dataLoss = factory("DATA_LOSS");

/** Prefixes a status error's message with the op or node that raised it, so that kernels need not do so. */
export function blame(error: unknown, subject: string): unknown {
  const isBlameless = error instanceof StatusError && !error.message.startsWith(withoutSecrets(`${subject}:`));
  return showCaller(isBlameless ? reword(error, `${subject}: ${error.message}`) : error);
}

/** Changes an error's message, and the copy of it in its stack. */
export function reword(error: Error, wording: string): Error {
  const message = withoutSecrets(wording);
  error.stack = error.stack?.replace(error.message, () => message);
  error.message = message;
  return error;
}

/** The message of anything thrown. */
export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Refuses a callback that returned a promise: whatever it did after its first `await` would be missed. */
export function refusePromise<T>(result: T, caller: string): T {
  if (result instanceof Promise) {
    // The caller gets the error below. A later rejection of this promise would otherwise end the process.
    result.catch(() => {});
    throw invalidArgument(
      `${caller} needs a synchronous callback, but this one returned a promise. ` +
        "Await what it needs beforehand, and pass the results in.",
    );
  }
  return result;
}
