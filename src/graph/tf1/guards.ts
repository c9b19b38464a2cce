// In TF1 a Switch gives a value on one output and a dead tensor on the other, and a node with a dead input does not
// run. A guard describes this ahead of time: it lists the conditions that must all hold for a node to run.

import type { SymbolicTensor } from "../graph.ts";

export interface BranchCondition {
  readonly predicate: SymbolicTensor;
  readonly value: boolean;
}

/** Outermost first: a predicate can be computed whenever the conditions before it hold. */
export type BranchGuard = readonly BranchCondition[];

export const includes = (guard: BranchGuard, predicate: SymbolicTensor, value: boolean): boolean =>
  guard.some((condition) => condition.predicate === predicate && condition.value === value);

/** The conditions of `guard` that `other` does not have. */
export const without = (guard: BranchGuard, other: BranchGuard): BranchGuard =>
  guard.filter(({ predicate, value }) => !includes(other, predicate, value));

export const contradicts = (guard: BranchGuard, other: BranchGuard): boolean =>
  guard.some(({ predicate, value }) => includes(other, predicate, !value));

/** The guard that holds when all of these do. It keeps the order of the longest, which is the deepest branch. */
export const allOf = (guards: readonly BranchGuard[]): BranchGuard =>
  guards.toSorted((a, b) => b.length - a.length).reduce((all, guard) => all.concat(without(guard, all)), []);
