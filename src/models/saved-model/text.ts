// The text format of a SavedModel's main file. It is rare, and its parser is large, so this loads on use.

import { createRegistry } from "@bufbuild/protobuf";
import { fromText } from "@bufbuild/protobuf/txtpb";
import { decodeText } from "../../core/text.ts";
import { AssetFileDefSchema, type SavedModel, SavedModelSchema } from "../../formats/protos/saved_model_pb.ts";

export const parseTextModel = (bytes: Uint8Array): SavedModel =>
  fromText(SavedModelSchema, decodeText(bytes), { registry: createRegistry(AssetFileDefSchema) });
