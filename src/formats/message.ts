import { type DescMessage, fromBinary, type MessageShape } from "@bufbuild/protobuf";
import { messageOf, type StatusCode, StatusError } from "../core/errors.ts";

/** Decodes a protocol buffer. Damaged bytes raise a status error with the given code. */
export function decodeMessage<Schema extends DescMessage>(
  schema: Schema,
  bytes: Uint8Array,
  code: StatusCode = "INVALID_ARGUMENT",
): MessageShape<Schema> {
  try {
    return fromBinary(schema, bytes);
  } catch (cause) {
    const message = `These ${bytes.length} bytes are not a serialized ${schema.name}: ${messageOf(cause)}.`;
    throw new StatusError(code, message, { cause });
  }
}
