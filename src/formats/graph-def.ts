// GraphDefs as bytes and as text.

import { fromText } from "@bufbuild/protobuf/txtpb";
import { dataLoss, invalidArgument, messageOf } from "../core/errors.ts";
import { kindOf } from "./file-kinds.ts";
import { decodeMessage } from "./message.ts";
import { type GraphDef, GraphDefSchema } from "./protos/graph_pb.ts";
import { EXPECTED, parsing } from "./wrong-file.ts";

/** Text files are edited by hand, so the parser's line and column are included in the error. */
function parseText(text: string): GraphDef {
  try {
    return fromText(GraphDefSchema, text);
  } catch (error) {
    throw invalidArgument(`This text is not a GraphDef: ${messageOf(error)}.`);
  }
}

/** Reads the binary form from bytes, and the text format from a string. */
export function decodeGraphDef(source: Uint8Array | string): GraphDef {
  if (typeof source === "string") return parseText(source);
  return parsing(
    "The input",
    source,
    EXPECTED.graphDef,
    () => decodeMessage(GraphDefSchema, source),
    "INVALID_ARGUMENT",
  );
}

/** The graph in a file of either form. */
export function decodeGraphFile(path: string, bytes: Uint8Array): GraphDef {
  const isText = ["textGraphDef", "text"].includes(kindOf(bytes) ?? "");
  return parsing(path, bytes, EXPECTED.model, () => {
    const def = isText ? parseText(new TextDecoder().decode(bytes)) : decodeMessage(GraphDefSchema, bytes);
    // Many other messages also parse as a GraphDef, with unknown fields.
    if (!def.node.some(({ name, op }) => name && op)) throw dataLoss("it holds no nodes.");
    return def;
  });
}
