// Helpers for gradients that may be sparse. Keras squares and clips each slice before it sums the slices of one row.
// The result differs from that of the dense gradient when a batch uses a row twice, so the same order is used here.

import { clipByGlobalNorm, clipByNorm, clipByValue } from "../../api/math/clip.ts";
import type { Tensor } from "../../core/tensor.ts";
import { densify, mul } from "../../ops/compose.ts";
import { IndexedSlices } from "../../ops/indexed-slices.ts";
import type { OptimizerOptions } from "./options.ts";

export type DenseOrSparseGradient = Tensor | IndexedSlices;

export const mapValues = (
  gradient: DenseOrSparseGradient,
  change: (values: Tensor) => Tensor,
): DenseOrSparseGradient =>
  gradient instanceof IndexedSlices
    ? new IndexedSlices(change(gradient.values), gradient.indices, gradient.denseShape)
    : change(gradient);

const origins = new WeakMap<Tensor, DenseOrSparseGradient>();

/** Densifies a gradient, and remembers its slices for `mapSlices`. */
export function denseGradient(gradient: DenseOrSparseGradient): Tensor {
  const dense = densify(gradient);
  if (dense !== gradient) origins.set(dense, gradient);
  return dense;
}

/** Applies `change` to a dense gradient, or to each slice if the gradient came from `denseGradient`. */
export const mapSlices = (gradient: Tensor, change: (values: Tensor) => Tensor): Tensor =>
  densify(mapValues(origins.get(gradient) ?? gradient, change));

export const squared = (gradient: Tensor): Tensor => mapSlices(gradient, (values) => mul(values, values));

export function clipGradients(
  gradients: readonly DenseOrSparseGradient[],
  options: OptimizerOptions,
): readonly DenseOrSparseGradient[] {
  const { clipnorm, clipvalue, globalClipnorm } = options;
  const clipEach = (clip: (values: Tensor) => Tensor): DenseOrSparseGradient[] =>
    gradients.map((each) => mapValues(each, clip));
  if (clipnorm) return clipEach((values) => clipByNorm(values, clipnorm));
  if (clipvalue) return clipEach((values) => clipByValue(values, -clipvalue, clipvalue));
  // Only with global clipping does Keras sum the slices before the update squares them.
  return globalClipnorm ? clipByGlobalNorm(gradients, globalClipnorm)[0].map(densify) : gradients;
}
