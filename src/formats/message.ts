import {
  create,
  type DescMessage,
  fromBinary,
  type Message,
  type MessageShape,
  mergeFromBinary,
} from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { messageOf, type StatusCode, StatusError } from "../core/errors.ts";
import { PAUSE, type Suspendable, wrapSteps } from "../core/suspension.ts";

function checked<T>(schema: DescMessage, bytes: Uint8Array, code: StatusCode, decode: () => T): T {
  try {
    return decode();
  } catch (cause) {
    const message = `These ${bytes.length} bytes are not a serialized ${schema.name}: ${messageOf(cause)}.`;
    throw new StatusError(code, message, { cause });
  }
}

/** Decodes a protocol buffer. Damaged bytes raise a status error with the given code. */
export function decodeMessage<Schema extends DescMessage>(
  schema: Schema,
  bytes: Uint8Array,
  code: StatusCode = "INVALID_ARGUMENT",
): MessageShape<Schema> {
  return checked(schema, bytes, code, () => fromBinary(schema, bytes));
}

/** How much is decoded between pauses. */
const STEP_BYTES = 2 ** 14;
/** Deep enough to reach the nodes of a SavedModel's functions. Below that, the library limits the nesting. */
const MAX_SPLIT_DEPTH = 5;

/** Fields may be merged into a message in any number of runs, so a large message is cut between them. */
function* mergeInSteps(schema: DescMessage, message: Message, bytes: Uint8Array, depth: number): Suspendable<void> {
  const reader = new BinaryReader(bytes);
  let merged = 0;
  const mergeUpTo = (end: number): unknown => mergeFromBinary(schema, message, bytes.subarray(merged, end));
  while (reader.pos < bytes.length) {
    const start = reader.pos;
    const [number, wireType] = reader.tag();
    const value = wireType === WireType.LengthDelimited ? reader.bytes() : void reader.skip(wireType, number);
    const isLarge = value && value.length > STEP_BYTES && depth < MAX_SPLIT_DEPTH;
    const field = isLarge ? schema.fields.find((known) => known.number === number) : undefined;
    if (value && field?.message && field.fieldKind !== "map" && !field.oneof) {
      mergeUpTo(start);
      const fields = message as unknown as Record<string, Message | Message[] | undefined>;
      const known = fields[field.localName];
      const child = known && !Array.isArray(known) ? known : create(field.message);
      if (Array.isArray(known)) known.push(child);
      else fields[field.localName] = child;
      yield* mergeInSteps(field.message, child, value, depth + 1);
    } else if (reader.pos - merged > STEP_BYTES) mergeUpTo(reader.pos);
    else continue;
    merged = reader.pos;
    yield PAUSE;
  }
  mergeUpTo(bytes.length);
}

/** As `decodeMessage`, with pauses. The message must hold none of protobuf's wrapper types. */
export function* decodeInSteps<Schema extends DescMessage>(
  schema: Schema,
  bytes: Uint8Array,
): Suspendable<MessageShape<Schema>> {
  const message = create(schema);
  yield* wrapSteps(mergeInSteps(schema, message, bytes, 0), (step) => checked(schema, bytes, "INVALID_ARGUMENT", step));
  return message;
}
