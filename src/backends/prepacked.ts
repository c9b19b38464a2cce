// Keeps what a plan's prepacking made from the weights. Plans for other shapes find it here, so a model's packed weights
// exist once, and they are freed with the tensors that they were made from.

import type { Prepacking } from "../compiler/schedule/schedule.ts";
import type { TypedArray } from "../core/dtypes.ts";
import { LruCache } from "../core/lru.ts";
import type { Suspendable } from "../core/suspension.ts";

/** Forms of one weight: packings for different tiles, say. */
const FORMS_PER_WEIGHT = 8;

const formsByWeight = new WeakMap<TypedArray, LruCache<string, TypedArray>>();
const identities = new WeakMap<TypedArray, number>();
let identityCount = 0;

function identityOf(storage: TypedArray): number {
  if (!identities.has(storage)) identities.set(storage, ++identityCount);
  return identities.get(storage) as number;
}

/** The prepacking's outputs. `dependencies` has the storage for each of its cache keys, and `run` computes those that are missing. */
export function* findPrepacked(
  { cacheKeys }: Prepacking,
  dependencies: readonly (readonly TypedArray[])[],
  run: (missing: readonly number[]) => Suspendable<TypedArray[]>,
): Suspendable<TypedArray[]> {
  const keys = cacheKeys.map(({ text }, i) => `${dependencies[i].map(identityOf)} ${text}`);
  const forms = dependencies.map(([weight]) => weight && formsOf(weight));
  const prepacked = keys.map((key, i) => forms[i]?.get(key));
  const missing = prepacked.flatMap((form, i) => (form ? [] : i));
  const fresh = missing.length > 0 ? yield* run(missing) : [];
  for (const [at, i] of missing.entries()) {
    prepacked[i] = fresh[at];
    forms[i]?.set(keys[i], fresh[at]);
  }
  return prepacked as TypedArray[];
}

function formsOf(weight: TypedArray): LruCache<string, TypedArray> {
  const forms = formsByWeight.get(weight) ?? new LruCache<string, TypedArray>(FORMS_PER_WEIGHT);
  formsByWeight.set(weight, forms);
  return forms;
}
