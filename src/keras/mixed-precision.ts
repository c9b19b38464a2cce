// A layer with a mixed-precision policy computes in float32 here. It keeps the policy for its config, so that Keras
// computes as before with a model that was loaded and saved again.

import { type FloatDType, floatTypes } from "../core/dtypes.ts";

const computeDTypes = new WeakMap<object, FloatDType>();

/** Records a layer's policy, if it is a mixed one such as "mixed_float16". */
export function keepMixedPolicy(layer: object, policy: unknown): void {
  const dtype = floatTypes.find((known) => policy === `mixed_${known}`);
  if (dtype) computeDTypes.set(layer, dtype);
}

/** The dtype that Keras computes the layer in, if its policy is mixed. */
export const mixedDTypeOf = (layer: object): FloatDType | undefined => computeDTypes.get(layer);

export const mixedPolicyOf = (layer: object): string | undefined =>
  computeDTypes.has(layer) ? `mixed_${computeDTypes.get(layer)}` : undefined;
