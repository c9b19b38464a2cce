import { create, fromJson, type JsonValue, toBinary } from "@bufbuild/protobuf";
import { fromStrings, stringsOf } from "../../core/elements.ts";
import { invalidArgument, messageOf } from "../../core/errors.ts";
import { decodeText, encodeText } from "../../core/text.ts";
import { ExampleSchema, FeatureSchema } from "../../formats/protos/example_pb.ts";
import { defineOp } from "../define.ts";

/** Our schema lists a map's entries, where JSON has an object. */
function exampleFromJson(text: string): Uint8Array {
  const { features, ...others } = JSON.parse(text) as { features?: { feature?: Record<string, JsonValue> } };
  const [unknown] = [...Object.keys(others), ...Object.keys(features ?? {}).filter((name) => name !== "feature")];
  if (unknown !== undefined) throw new Error(`there is no field "${unknown}".`);
  const feature = Object.entries(features?.feature ?? {}).map(([key, json]) => ({
    key: encodeText(key),
    value: fromJson(FeatureSchema, json),
  }));
  return toBinary(ExampleSchema, create(ExampleSchema, features && { features: { feature } }));
}

export const DecodeJSONExample = defineOp("DecodeJSONExample", {
  inputs: { json_examples: "string" },
  outputs: { binary_examples: "string" },
  attrs: {},
  shape: ({ json_examples }) => json_examples.shape,
  kernel({ json_examples }) {
    const examples = stringsOf(json_examples).map((bytes, i) => {
      try {
        return exampleFromJson(decodeText(bytes));
      } catch (cause) {
        throw invalidArgument(`element ${i} is not an Example in JSON: ${messageOf(cause)}`, { cause });
      }
    });
    return fromStrings(json_examples.dims, examples);
  },
  gradient: null,
});
