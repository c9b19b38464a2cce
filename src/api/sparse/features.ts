// Prepares the inputs of a feature cross for the ops.

import { fromValues, impliedDType } from "../../core/create.ts";
import type { IndexDType } from "../../core/dtypes.ts";
import { Tensor } from "../../core/tensor.ts";
import type { TensorLike } from "../types.ts";
import { asInt64 } from "./operands.ts";
/** What a column of a feature cross may hold. */
export type CrossDType = "string" | IndexDType;

export interface HashedCrossOptions {
  /** The hashes are taken modulo this. By default they use all of int64's positive range. */
  readonly numBuckets?: number | bigint;
  /** The seed of the hash. */
  readonly hashKey?: number | bigint;
}

/** TensorFlow's seed, which trained models depend on. */
const DEFAULT_HASH_KEY = 0xdecafcaffen;

export function hashAttrs({ numBuckets = 0, hashKey }: HashedCrossOptions): { num_buckets: bigint; hash_key: bigint } {
  // The ops check these, and take whole numbers too. As in TensorFlow, a key of 0 is no key.
  return { num_buckets: numBuckets as bigint, hash_key: (hashKey || DEFAULT_HASH_KEY) as bigint };
}

/** Strings as they are, and integers as int64. */
export function asFeature(values: TensorLike): Tensor {
  const tensor = values instanceof Tensor ? values : fromValues(values, impliedDType(values) ?? "int64");
  return tensor.dtype === "string" ? tensor : asInt64(tensor);
}
