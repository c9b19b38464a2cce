// Keeps what a plan's setup made from the weights. Plans for other shapes find it here, so a model's packed weights
// exist once, and they are freed with the tensors that they were made from.

import type { Setup } from "../compiler/schedule/plan.ts";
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

/** The setup's outputs. `ingredients` has the storage for each of its recipes, and `run` computes them all. */
export function* findPrepared(
  { recipes }: Setup,
  ingredients: readonly (readonly TypedArray[])[],
  run: () => Suspendable<TypedArray[]>,
): Suspendable<TypedArray[]> {
  let fresh: TypedArray[] | undefined;
  const prepared: TypedArray[] = [];
  for (const [i, { text }] of recipes.entries()) {
    const forms = ingredients[i].length > 0 ? formsOf(ingredients[i][0]) : undefined;
    const key = `${ingredients[i].map(identityOf)} ${text}`;
    let form = forms?.get(key);
    if (!form) {
      fresh ??= yield* run();
      form = fresh[i];
      forms?.set(key, form);
    }
    prepared.push(form);
  }
  return prepared;
}

function formsOf(weight: TypedArray): LruCache<string, TypedArray> {
  const forms = formsByWeight.get(weight) ?? new LruCache<string, TypedArray>(FORMS_PER_WEIGHT);
  formsByWeight.set(weight, forms);
  return forms;
}
