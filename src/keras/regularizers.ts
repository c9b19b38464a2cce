// Resolves a layer's regularizer option to a function.

import type { Tensor } from "../core/tensor.ts";
import * as builtin from "./builtin/regularizers.ts";
import { resolve } from "./builtin/resolve.ts";

export type RegularizerName = "l1" | "l2" | "l1_l2" | "orthogonal_regularizer";

/** A regularizer, its name, or a function that gives a scalar penalty. */
export type RegularizerLike = RegularizerName | builtin.Regularizer | ((x: Tensor) => Tensor);

const regularizers = (): Record<RegularizerName, new () => builtin.Regularizer> => ({
  l1: builtin.L1,
  l2: builtin.L2,
  l1_l2: builtin.L1L2,
  orthogonal_regularizer: builtin.OrthogonalRegularizer,
});

export const toRegularizer = (given: RegularizerLike) =>
  resolve(given, regularizers(), "regularizer") as Exclude<RegularizerLike, string>;

export function getRegularizer(given: RegularizerLike | null | undefined): ((x: Tensor) => Tensor) | undefined {
  if (given === null || given === undefined) return undefined;
  const regularizer = toRegularizer(given);
  return typeof regularizer === "function" ? regularizer : (x) => regularizer.apply(x);
}
