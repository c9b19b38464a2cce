// GraphDefs as bytes and as text.

import { fromText } from "@bufbuild/protobuf/txtpb";
import { messageOf, type StatusCode, StatusError } from "../core/errors.ts";
import { decodeMessage } from "./message.ts";
import { type GraphDef, GraphDefSchema } from "./protos/graph_pb.ts";

/** Reads the binary form from bytes, and the text format from a string. Damage raises an error with the given code. */
export function decodeGraphDef(source: Uint8Array | string, code: StatusCode = "INVALID_ARGUMENT"): GraphDef {
  if (typeof source !== "string") return decodeMessage(GraphDefSchema, source, code);
  try {
    return fromText(GraphDefSchema, source);
  } catch (cause) {
    throw new StatusError(code, `This text is not a GraphDef: ${messageOf(cause)}.`, { cause });
  }
}
