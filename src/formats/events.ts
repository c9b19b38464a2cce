// TensorBoard's event files: TFRecord files of `Event` messages.

import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { streamFile } from "../io/files.ts";
import { decoding } from "./damage.ts";
import { decodeMessage } from "./message.ts";
import { type Event, EventSchema } from "./protos/event_pb.ts";
import { frameRecord, parseRecords } from "./tfrecord.ts";

export type EventContent = MessageInitShape<typeof EventSchema>["what"];

/** What the first event of a file says. */
export const FILE_VERSION: EventContent = { case: "fileVersion", value: "brain.Event:2" };

/** An event as a record. `time` is in milliseconds since 1970. */
export function frameEvent(what: EventContent, step = 0n, time = Date.now()): Uint8Array {
  return frameRecord(toBinary(EventSchema, create(EventSchema, { wallTime: time / 1000, step, what })));
}

export async function* readEvents(path: string): AsyncGenerator<Event> {
  for await (const record of parseRecords(streamFile(path), path))
    yield decoding(path, () => decodeMessage(EventSchema, record));
}
