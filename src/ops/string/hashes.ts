import { attr } from "../../core/attrs.ts";
import { describeValue } from "../../core/create.ts";
import { dtypes, isHandle } from "../../core/dtypes.ts";
import { blank, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { UNKNOWN, withRank, withRankAtLeast } from "../../core/shape.ts";
import { HostTensor } from "../../core/tensor.ts";
import { fingerprint64 } from "../../formats/hashes/farmhash.ts";
import { hash64 } from "../../formats/hashes/murmur.ts";
import { sipHash } from "../../formats/hashes/siphash.ts";
import { defineOp } from "../define.ts";

const num_buckets = attr.bigInt(undefined, { minimum: 1 });

function bucketsOf(input: HostTensor, count: bigint, hash: (text: Uint8Array) => bigint): HostTensor {
  const buckets = blank("int64", input.dims);
  for (const [i, text] of stringsOf(input).entries()) buckets.storage[i] = hash(text) % count;
  return buckets;
}

export const StringToHashBucket = defineOp("StringToHashBucket", {
  inputs: { string_tensor: "string" },
  outputs: { output: "int64" },
  attrs: { num_buckets },
  shape: ({ string_tensor }) => string_tensor.shape,
  kernel: ({ string_tensor }, attrs) => bucketsOf(string_tensor, attrs.num_buckets, hash64),
  gradient: null,
});

export const StringToHashBucketFast = defineOp("StringToHashBucketFast", {
  inputs: { input: "string" },
  outputs: { output: "int64" },
  attrs: { num_buckets },
  shape: ({ input }) => input.shape,
  kernel: ({ input }, attrs) => bucketsOf(input, attrs.num_buckets, fingerprint64),
  gradient: null,
});

export const StringToHashBucketStrong = defineOp("StringToHashBucketStrong", {
  inputs: { input: "string" },
  outputs: { output: "int64" },
  attrs: { num_buckets, key: attr.bigInts() },
  shape({ input }, { key }) {
    if (key.length !== 2) throw invalidArgument(`key must have 2 entries, but has ${key.length}.`);
    return input.shape;
  },
  kernel: ({ input }, attrs) => bucketsOf(input, attrs.num_buckets, (text) => sipHash(attrs.key, text)),
  gradient: null,
});

const FINGERPRINT_BYTES = 8;

function fingerprintsOf(items: readonly Uint8Array[]): Uint8Array {
  return new Uint8Array(BigUint64Array.from(items, (item) => fingerprint64(item)).buffer);
}

export const Fingerprint = defineOp("Fingerprint", {
  inputs: { data: "T", method: "string" },
  outputs: { fingerprint: "uint8" },
  attrs: { T: attr.type() },
  shape({ data, method }) {
    if (isHandle(data.dtype)) throw invalidArgument(`a ${data.dtype} tensor has no bytes to take a fingerprint of.`);
    withRank(method.shape, 0, "method");
    const name = method.value?.elementAt(0) ?? "farmhash64";
    if (name !== "farmhash64") throw invalidArgument(`method must be "farmhash64", but is ${describeValue(name)}.`);
    return [withRankAtLeast(data.shape, 1, "data")?.[0] ?? UNKNOWN, FINGERPRINT_BYTES];
  },
  kernel({ data }, _, { shapes }) {
    const [rows] = shapes;
    const isText = dtypes[data.dtype].kind === "string";
    const bytes = isText ? fingerprintsOf(stringsOf(data)) : data.rawBytes();
    // A row of one string has that string's fingerprint. A longer row has the fingerprint of its strings' fingerprints.
    if (isText && data.size === rows) return new HostTensor("uint8", shapes, bytes);
    const width = bytes.length / rows;
    const items = Array.from({ length: rows }, (_, row) => bytes.subarray(row * width, (row + 1) * width));
    return new HostTensor("uint8", shapes, fingerprintsOf(items));
  },
});
