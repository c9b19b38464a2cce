// In TF1 a Switch gives a value on one output and a dead tensor on the other, and a node with a dead input does not
// run. A guard describes this ahead of time: it lists the conditions that must all hold for a node to run.

import type { SymbolicTensor } from "../graph.ts";

export interface BranchCondition {
  readonly predicate: SymbolicTensor;
  readonly value: boolean;
}

/** Outermost first: a predicate can be computed whenever the conditions before it hold. */
export type Guard = readonly BranchCondition[];

export const includes = (guard: Guard, predicate: SymbolicTensor, value: boolean): boolean =>
  guard.some((condition) => condition.predicate === predicate && condition.value === value);

/** The conditions of `guard` that `other` does not have. */
export const without = (guard: Guard, other: Guard): Guard =>
  guard.filter(({ predicate, value }) => !includes(other, predicate, value));

export const contradicts = (guard: Guard, other: Guard): boolean =>
  guard.some(({ predicate, value }) => includes(other, predicate, !value));

/** The guard that holds when all of these do. It keeps the order of the longest, which is the deepest branch. */
export const allOf = (guards: readonly Guard[]): Guard =>
  guards.toSorted((a, b) => b.length - a.length).reduce((all, guard) => all.concat(without(guard, all)), []);
