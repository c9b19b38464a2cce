// The first records of a TFRecord file.

import { isUtf8 } from "node:buffer";
import { StatusError } from "../../core/errors.ts";
import { formatValues } from "../../core/format.ts";
import { withoutSecrets } from "../../core/secrets.ts";
import { decodeText } from "../../core/text.ts";
import { decodeSequenceExampleData, type FeatureValues, type SequenceExampleData } from "../../formats/example.ts";
import { compressionOfRecords, parseRecords } from "../../formats/tfrecord.ts";
import { type Compression, streamDecompressed } from "../../io/compression.ts";
import { streamFile } from "../../io/files.ts";
import { baseName } from "../../io/paths.ts";
import { counted, type Description, table } from "../print.ts";
import { elementToJson } from "../tensor-json.ts";

const VALUES_SHOWN = 6;
const STEPS_SHOWN = 3;

/** The compression of a TFRecord file; `undefined` if neither the first bytes nor the name suggest such a file. */
export async function recordCompression(path: string): Promise<Compression | undefined> {
  const byName = /tfrec|\.records?\b/i.test(baseName(path)) ? "" : undefined;
  for await (const head of streamFile(path)) return compressionOfRecords(head) ?? byName;
  return byName;
}

/** An Example reads as a SequenceExample that has only a context. Any other record gives `undefined`. */
function exampleIn(record: Uint8Array): SequenceExampleData | undefined {
  try {
    const example = decodeSequenceExampleData(record);
    return example.context.size + example.featureLists.size > 0 ? example : undefined;
  } catch (error) {
    if (error instanceof StatusError) return undefined;
    throw error;
  }
}

const abridge = <T>(items: readonly T[], limit: number, format: (item: T) => string): string =>
  `[${[...items.slice(0, limit).map(format), ...(items.length > limit ? ["..."] : [])].join(", ")}]`;

function formatElement(element: number | bigint | Uint8Array): string {
  if (!(element instanceof Uint8Array)) return formatValues("float32", [], () => element);
  return isUtf8(element)
    ? formatValues("string", [], () => decodeText(element))
    : `<${counted(element.length, "byte")}>`;
}

const formatFeature = (feature?: FeatureValues): string =>
  abridge<number | bigint | Uint8Array>(feature?.values ?? [], VALUES_SHOWN, formatElement);

function recordLines(record: Uint8Array, index: number): string[] {
  const example = exampleIn(record);
  const kind = example ? `, ${example.featureLists.size > 0 ? "a SequenceExample" : "an Example"}` : "";
  const heading = ["", `Record ${index}: ${counted(record.length, "byte")}${kind}`];
  if (!example) return [...heading, `  ${formatElement(record)}`];
  const context = [...example.context].map(([name, feature]) => [
    name,
    `${feature.dtype} [${feature.values.length}]`,
    formatFeature(feature),
  ]);
  const lists = [...example.featureLists].map(([name, steps]) => [
    name,
    counted(steps.length, "step"),
    abridge(steps, STEPS_SHOWN, formatFeature),
  ]);
  return [...heading, ...table([...context, ...lists])];
}

const featureToJson = (feature?: FeatureValues): unknown =>
  feature ? { dtype: feature.dtype, values: feature.values.map(elementToJson) } : null;

function recordToJson(record: Uint8Array): unknown {
  const example = exampleIn(record);
  if (!example) return { size: record.length, bytes: elementToJson(record) };
  const lists = [...example.featureLists].map(([name, steps]) => [name, steps.map(featureToJson)]);
  return {
    size: record.length,
    features: Object.fromEntries([...example.context].map(([name, feature]) => [name, featureToJson(feature)])),
    featureLists: lists.length > 0 ? Object.fromEntries(lists) : undefined,
  };
}

export async function describeRecords(path: string, compression: Compression, count: number): Promise<Description> {
  const records: Uint8Array[] = [];
  let hasMore = false;
  for await (const record of parseRecords(streamDecompressed(path, compression), path)) {
    hasMore = records.length === count;
    if (hasMore) break;
    records.push(record);
  }
  return {
    json: () => ({ kind: "records", compression, records: records.map(recordToJson), hasMore }),
    lines: () => [
      `TFRecord file ${withoutSecrets(path)}${compression && ` (${compression})`}: ${hasMore ? "the first " : ""}${counted(records.length, "record")}`,
      ...records.flatMap(recordLines),
    ],
  };
}
