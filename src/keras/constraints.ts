// Resolves a layer's constraint option to a function.

import type { Tensor } from "../core/tensor.ts";
import * as builtin from "./builtin/constraints.ts";
import { resolve } from "./builtin/resolve.ts";

export type ConstraintName = "max_norm" | "min_max_norm" | "non_neg" | "unit_norm";

/** A constraint, its name, or a function from a weight's value to the constrained value. */
export type ConstraintLike = ConstraintName | builtin.Constraint | ((weight: Tensor) => Tensor);

const constraints = (): Record<ConstraintName, new () => builtin.Constraint> => ({
  max_norm: builtin.MaxNorm,
  min_max_norm: builtin.MinMaxNorm,
  non_neg: builtin.NonNeg,
  unit_norm: builtin.UnitNorm,
});

export const toConstraint = (given: ConstraintLike) =>
  resolve(given, constraints(), "constraint") as Exclude<ConstraintLike, string>;

export function getConstraint(given: ConstraintLike | null | undefined): ((weight: Tensor) => Tensor) | undefined {
  if (given === null || given === undefined) return undefined;
  const constraint = toConstraint(given);
  return typeof constraint === "function" ? constraint : (weight) => constraint.apply(weight);
}
