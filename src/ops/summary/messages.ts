// TensorFlow 1's summary ops, which give serialized `Summary` messages for the program to write.

import { create, type MessageInitShape, toBinary } from "@bufbuild/protobuf";
import { attr } from "../../core/attrs.ts";
import { realTypes } from "../../core/dtypes.ts";
import { fromNumbers, fromStrings, numbersOf, scalarOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, mergeShapes, sizeOf, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { decodeText } from "../../core/text.ts";
import { encodePng } from "../../formats/images/png.ts";
import { decodeMessage } from "../../formats/message.ts";
import { type Summary_ValueSchema, SummaryMetadataSchema, SummarySchema } from "../../formats/protos/event_pb.ts";
import { tensorToProto } from "../../formats/tensor-proto.ts";
import { encodeWav } from "../../formats/wav.ts";
import { concatBytes } from "../../io/bytes.ts";
import { defineOp } from "../define.ts";

type SummaryValue = MessageInitShape<typeof Summary_ValueSchema>;

const summaryOf = (value: SummaryValue[]): HostTensor =>
  fromStrings([], [toBinary(SummarySchema, create(SummarySchema, { value }))]);
const tagged = ({ tag }: { tag: TensorInfo }) => withRank(tag.shape, 0, "tag");
const summary = { outputs: { summary: "string" }, gradient: null } as const;

export const tensorValue = (tag: HostTensor, tensor: HostTensor, metadata: HostTensor): SummaryValue => ({
  tag: tag.item() as string,
  metadata: decodeMessage(SummaryMetadataSchema, stringsOf(metadata)[0]),
  value: { case: "tensor", value: tensorToProto(tensor) },
});

export const TensorSummaryV2 = defineOp("TensorSummaryV2", {
  ...summary,
  inputs: { tag: "string", tensor: "T", serialized_summary_metadata: "string" },
  attrs: { T: attr.type() },
  shape: tagged,
  kernel: ({ tag, tensor, serialized_summary_metadata }) =>
    summaryOf([tensorValue(tag, tensor, serialized_summary_metadata)]),
});

export const ScalarSummary = defineOp("ScalarSummary", {
  ...summary,
  inputs: { tags: "string", values: "T" },
  attrs: { T: attr.type(realTypes) },
  shape({ tags, values }) {
    mergeShapes(tags.shape, values.shape, "tags and values");
    return [];
  },
  kernel: ({ tags, values }) =>
    summaryOf(
      Array.from(numbersOf(values), (value, i) => ({
        tag: decodeText(stringsOf(tags)[i]),
        value: { case: "simpleValue", value },
      })),
    ),
});

export const MergeSummary = defineOp("MergeSummary", {
  ...summary,
  inputs: { inputs: "N * string" },
  attrs: { N: attr.int(undefined, { minimum: 1 }) },
  shape: () => [],
  // Joining the bytes of messages joins their lists, and keeps the kinds of value that we do not know.
  kernel({ inputs }) {
    const [parts, seen] = [inputs.flatMap(stringsOf), new Set<string>()];
    for (const { tag } of parts.flatMap((part) => decodeMessage(SummarySchema, part).value)) {
      if (tag !== "" && seen.has(tag)) throw invalidArgument(`the tag ${tag} is in more than one of the summaries.`);
      seen.add(tag);
    }
    return fromStrings([], [concatBytes(parts)]);
  },
});

/** TensorFlow's upper edges of buckets, which grow by a tenth on either side of zero. */
function bucketLimits(): number[] {
  const positive: number[] = [];
  for (let limit = 1e-12; limit < 1e20; limit *= 1.1) positive.push(limit);
  positive.push(Number.MAX_VALUE);
  return [...positive.map((limit) => -limit).reverse(), 0, ...positive];
}

export const HistogramSummary = defineOp("HistogramSummary", {
  ...summary,
  inputs: { tag: "string", values: "T" },
  attrs: { T: attr.type(realTypes, "float32") },
  shape: tagged,
  kernel({ tag, values }) {
    const limits = bucketLimits();
    const counts = limits.map(() => 0);
    let [min, max, sum, sumSquares] = [Number.MAX_VALUE, -Number.MAX_VALUE, 0, 0];
    for (const x of numbersOf(values)) {
      if (!Number.isFinite(x)) throw invalidArgument(`${tag.item()} has the value ${x}, which fits in no bucket.`);
      let bucket = 0;
      for (let step = 1024; step >= 1; step /= 2)
        if (bucket + step < limits.length && limits[bucket + step - 1] <= x) bucket += step;
      counts[bucket]++;
      [min, max, sum, sumSquares] = [Math.min(min, x), Math.max(max, x), sum + x, sumSquares + x * x];
    }
    // A run of empty buckets is written as one.
    const kept = indicesUpTo(limits.length).filter((i) => counts[i] > 0 || counts[i + 1] !== 0);
    const value = {
      min,
      max,
      num: values.size,
      sum,
      sumSquares,
      bucketLimit: kept.map((i) => limits[i]),
      bucket: kept.map((i) => counts[i]),
    };
    return summaryOf([{ tag: tag.item() as string, value: { case: "histo", value } }]);
  },
});

/** A value for each of the first `limit` items of a batch. */
function eachItem(
  tag: HostTensor,
  kind: string,
  batch: HostTensor,
  limit: number,
  encode: (item: Float64Array) => SummaryValue["value"],
) {
  const [numbers, size] = [numbersOf(batch), sizeOf(batch.dims.slice(1))];
  return summaryOf(
    indicesUpTo(Math.min(batch.dims[0], limit)).map((i) => ({
      tag: `${tag.item()}/${kind}${limit > 1 ? `/${i}` : ""}`,
      value: encode(Float64Array.from(numbers.subarray(i * size, (i + 1) * size))),
    })),
  );
}

/** Scales the largest value to 255, or with negative ones, moves zero to 128. A pixel that is not finite gets `bad`. */
function toSamples(values: Float64Array, channels: number, bad: Uint8Array): Uint8Array {
  const isGood = (at: number): boolean =>
    values.subarray(at - (at % channels), at - (at % channels) + channels).every(Number.isFinite);
  const good = values.filter((_, at) => isGood(at));
  const [reach, isSigned] = [good.reduce((most, x) => Math.max(most, Math.abs(x)), 0), good.some((x) => x < 0)];
  const scale = reach < 1e-6 ? 0 : Math.fround((isSigned ? 127 : 255) / reach);
  return Uint8Array.from(values, (x, at) =>
    isGood(at) ? Math.fround(Math.fround(x * scale) + (isSigned ? 128 : 0)) : bad[at % channels],
  );
}

export const ImageSummary = defineOp("ImageSummary", {
  ...summary,
  inputs: { tag: "string", tensor: "T" },
  attrs: {
    max_images: attr.int(3, { minimum: 1 }),
    T: attr.type(["uint8", "float32", "float16", "float64"], "float32"),
    bad_color: { ...attr.tensor(), default: fromNumbers("uint8", [4], [255, 0, 0, 255]) as HostTensor },
  },
  shape(inputs, { bad_color }) {
    const channels = withRank(inputs.tensor.shape, 4, "tensor")[3];
    if (![UNKNOWN, 1, 3, 4].includes(channels))
      throw invalidArgument(`tensor must have 1, 3 or 4 channels, but has ${channels}.`);
    if (bad_color.dtype !== "uint8" || bad_color.size < channels)
      throw invalidArgument("bad_color must have a uint8 for each channel.");
    return tagged(inputs);
  },
  kernel: ({ tag, tensor }, { max_images, T, bad_color }) =>
    eachItem(tag, "image", tensor, max_images, (values) => {
      const [, height, width, channels] = tensor.dims;
      const samples =
        T === "uint8" ? Uint8Array.from(values) : toSamples(values, channels, bad_color.storage as Uint8Array);
      const encodedImageString = encodePng({ height, width, channels, samples }, -1);
      return { case: "image", value: { height, width, colorspace: channels, encodedImageString } };
    }),
});

export const AudioSummaryV2 = defineOp("AudioSummaryV2", {
  ...summary,
  inputs: { tag: "string", tensor: "float32", sample_rate: "float32" },
  attrs: { max_outputs: attr.int(3, { minimum: 1 }) },
  shape(inputs) {
    if (inputs.tensor.shape?.length !== 2) withRank(inputs.tensor.shape, 3, "tensor");
    return tagged(inputs);
  },
  kernel({ tag, tensor, sample_rate }, { max_outputs }) {
    const [sampleRate, [, frames, channels = 1]] = [scalarOf(sample_rate), tensor.dims];
    if (!(sampleRate > 0)) throw invalidArgument(`sample_rate must be above 0, but is ${sampleRate}.`);
    const facts = { sampleRate, numChannels: BigInt(channels), lengthFrames: BigInt(frames), contentType: "audio/wav" };
    return eachItem(tag, "audio", tensor, max_outputs, (values) => {
      const sound = { samples: Float32Array.from(values), channels, sampleRate: Math.max(Math.round(sampleRate), 1) };
      return { case: "audio", value: { ...facts, encodedAudioString: encodeWav(sound) } };
    });
  },
});
