// Keeps what a plan's setup made from the weights. Plans for other shapes find it here, so a model's packed weights
// exist once, and they are freed with the tensors that they were made from.

import type { Setup } from "../compiler/schedule/plan.ts";
import type { TypedArray } from "../core/dtypes.ts";
import { LruCache } from "../core/lru.ts";

/** Forms of one weight: packings for different tiles, say. */
const FORMS_PER_WEIGHT = 8;

const formsByWeight = new WeakMap<TypedArray, LruCache<string, TypedArray>>();
const identities = new WeakMap<TypedArray, number>();
let identityCount = 0;

function identityOf(storage: TypedArray): number {
  if (!identities.has(storage)) identities.set(storage, ++identityCount);
  return identities.get(storage) as number;
}

/** The setup's outputs. `ingredients` has the storage for each of its recipes, and `run` computes them all. */
export function findPrepared(
  { recipes }: Setup,
  ingredients: readonly (readonly TypedArray[])[],
  run: () => TypedArray[],
): TypedArray[] {
  let fresh: TypedArray[] | undefined;
  return recipes.map(({ text }, i) => {
    const compute = (): TypedArray => {
      fresh ??= run();
      return fresh[i];
    };
    const [first] = ingredients[i];
    if (!first) return compute();
    const forms = formsByWeight.get(first) ?? new LruCache<string, TypedArray>(FORMS_PER_WEIGHT);
    formsByWeight.set(first, forms);
    const key = `${ingredients[i].map(identityOf)} ${text}`;
    return forms.get(key) ?? forms.set(key, compute());
  });
}
