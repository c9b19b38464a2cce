// Example and SequenceExample messages, to and from plain data.

import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { decodeText, encodeText } from "../core/text.ts";
import { decodeMessage } from "./message.ts";
import {
  ExampleSchema,
  type Feature,
  type FeatureSchema,
  type Features,
  type FeaturesSchema,
  SequenceExampleSchema,
} from "./protos/example_pb.ts";

/** The values of one feature. Strings that were decoded are views of the message's bytes. */
export type FeatureValues =
  | { readonly dtype: "float32"; readonly values: number[] }
  | { readonly dtype: "int64"; readonly values: bigint[] }
  | { readonly dtype: "string"; readonly values: Uint8Array[] };

export type ExampleData = ReadonlyMap<string, FeatureValues>;

export interface SequenceExampleData {
  readonly context: ExampleData;
  /** A feature for each step; `undefined` for a step that holds no list at all. */
  readonly featureLists: ReadonlyMap<string, readonly (FeatureValues | undefined)[]>;
}

function valuesOf(feature: Feature | undefined): FeatureValues | undefined {
  switch (feature?.kind.case) {
    case "floatList":
      return { dtype: "float32", values: feature.kind.value.value };
    case "int64List":
      return { dtype: "int64", values: feature.kind.value.value };
    case "bytesList":
      return { dtype: "string", values: feature.kind.value.value };
    default:
      return undefined;
  }
}

/** The last feature of a name counts, so that examples can be merged by joining their bytes. */
function byName(features: Features | undefined): ExampleData {
  const found = new Map<string, FeatureValues>();
  for (const { key, value } of features?.feature ?? []) {
    const values = valuesOf(value);
    if (values) found.set(decodeText(key), values);
  }
  return found;
}

export const decodeExampleData = (bytes: Uint8Array): ExampleData =>
  byName(decodeMessage(ExampleSchema, bytes).features);

export function decodeSequenceExampleData(bytes: Uint8Array): SequenceExampleData {
  const { context, featureLists } = decodeMessage(SequenceExampleSchema, bytes);
  const lists = featureLists?.featureList ?? [];
  return {
    context: byName(context),
    featureLists: new Map(lists.map(({ key, value }) => [decodeText(key), value?.feature.map(valuesOf) ?? []])),
  };
}

function featureOf(feature: FeatureValues | undefined): MessageInitShape<typeof FeatureSchema> {
  switch (feature?.dtype) {
    case "float32":
      return { kind: { case: "floatList", value: { value: feature.values } } };
    case "int64":
      return { kind: { case: "int64List", value: { value: feature.values } } };
    case "string":
      return { kind: { case: "bytesList", value: { value: feature.values } } };
    default:
      return {};
  }
}

function featuresOf(example: ReadonlyMap<string, FeatureValues | undefined>): MessageInitShape<typeof FeaturesSchema> {
  return { feature: Array.from(example, ([name, values]) => ({ key: encodeText(name), value: featureOf(values) })) };
}

export function encodeExampleData(example: ReadonlyMap<string, FeatureValues | undefined>): Uint8Array {
  return toBinary(ExampleSchema, create(ExampleSchema, { features: featuresOf(example) }));
}

export function encodeSequenceExampleData(
  context: ReadonlyMap<string, FeatureValues | undefined>,
  featureLists: SequenceExampleData["featureLists"],
): Uint8Array {
  const featureList = Array.from(featureLists, ([name, steps]) => ({
    key: encodeText(name),
    value: { feature: steps.map(featureOf) },
  }));
  return toBinary(
    SequenceExampleSchema,
    create(SequenceExampleSchema, { context: featuresOf(context), featureLists: { featureList } }),
  );
}
