// Gradients that may be sparse. Keras squares and clips each slice on its own, and only then adds up those of one row.
// That differs from working on the dense gradient whenever a batch names a row twice, so it is followed here.

import { clipByGlobalNorm, clipByNorm, clipByValue } from "../../api/math/clip.ts";
import type { Tensor } from "../../core/tensor.ts";
import { densify, mul } from "../../ops/compose.ts";
import { IndexedSlices } from "../../ops/indexed-slices.ts";
import type { OptimizerOptions } from "./options.ts";

export type Gradient = Tensor | IndexedSlices;

export const mapValues = (gradient: Gradient, change: (values: Tensor) => Tensor): Gradient =>
  gradient instanceof IndexedSlices
    ? new IndexedSlices(change(gradient.values), gradient.indices, gradient.denseShape)
    : change(gradient);

const origins = new WeakMap<Tensor, Gradient>();

/** The dense gradient, from which `mapSlices` can get back to the slices. */
export function denseGradient(gradient: Gradient): Tensor {
  const dense = densify(gradient);
  if (dense !== gradient) origins.set(dense, gradient);
  return dense;
}

/** Changes a dense gradient, slice by slice if it came from slices. */
export const mapSlices = (gradient: Tensor, change: (values: Tensor) => Tensor): Tensor =>
  densify(mapValues(origins.get(gradient) ?? gradient, change));

export const squared = (gradient: Tensor): Tensor => mapSlices(gradient, (values) => mul(values, values));

export function clipGradients(gradients: readonly Gradient[], options: OptimizerOptions): readonly Gradient[] {
  const { clipnorm, clipvalue, globalClipnorm } = options;
  const clipEach = (clip: (values: Tensor) => Tensor): Gradient[] => gradients.map((each) => mapValues(each, clip));
  if (clipnorm) return clipEach((values) => clipByNorm(values, clipnorm));
  if (clipvalue) return clipEach((values) => clipByValue(values, -clipvalue, clipvalue));
  // Here alone, Keras adds up the slices before the update squares them.
  return globalClipnorm ? clipByGlobalNorm(gradients, globalClipnorm)[0].map(densify) : gradients;
}
