// Restores an optimizer's state from a file.

import { watchChild } from "../../api/tracking/watchers.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { isInteger } from "../../core/dtypes.ts";
import { withoutSecrets } from "../../core/secrets.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { Nadam } from "../optimizers/adam.ts";
import { LossScaleOptimizer } from "../optimizers/loss-scale.ts";
import { MultiOptimizer } from "../optimizers/multi.ts";
import type { Optimizer } from "../optimizers/optimizer.ts";
import { assignValues, describeMismatch } from "./assign.ts";

export interface OptimizerState {
  /** The counters, and the slots of all the weights. */
  readonly values: readonly Tensor[];
  /** Keras 2's legacy optimizers list one kind of slot for all weights, and then the next kind. */
  readonly isByKind?: boolean;
  /** The weights that the optimizer trained, if that is known. */
  readonly owners?: readonly Variable[];
}

/** Loaded state that is assigned in the optimizer's first step, when the weights that it trains become known. */
const waiting = new WeakMap<Optimizer, readonly Tensor[]>();
let restorations = 0;

const isScalar = ({ rank }: Tensor): boolean => rank === 0;
const kindOf = ({ name }: Variable): string => name.slice(name.lastIndexOf("/") + 1);

/**
 * Splits an optimizer's variables into slots, which are named `WEIGHT/KIND`, and the counters and the learning rate.
 */
function partsOf({ variables }: Optimizer): { slots: Variable[]; scalars: Variable[] } {
  const isSlot = ({ name }: Variable): boolean => name.includes("/");
  return { slots: variables.filter(isSlot), scalars: variables.filter((variable) => !isSlot(variable)) };
}

const counterAndRateOf = ({ variables }: Optimizer): Variable[] =>
  variables.filter(({ name }) => name === "iteration" || name === "learning_rate");

/** Keras 3 stores the learning rate as the second value. Keras 2 stores it only in the config. */
function assignScalars(optimizer: Optimizer, values: readonly Tensor[], hasRate: boolean): void {
  const { scalars } = partsOf(optimizer);
  const rate = scalars.find(({ name }) => name === "learning_rate");
  const others = scalars.filter((variable) => variable !== rate);
  const [rest, rateValue] = hasRate ? [values.toSpliced(1, 1), values[1]] : [values, undefined];
  assignValues(others.slice(0, rest.length), rest);
  if (rate && rateValue) assignValues([rate], [rateValue]);
}

/** Reorders the values to match `slots`. Extra kinds of slot, which old versions saved but never used, are dropped. */
function regroup(slots: readonly Variable[], values: readonly Tensor[]): Tensor[] {
  const next = new Map<string, number>();
  const kinds = [...new Set(slots.map(kindOf))];
  for (const [i, kind] of kinds.entries()) next.set(kind, (i * slots.length) / kinds.length);
  return slots.flatMap((slot) => {
    const at = next.get(kindOf(slot)) as number;
    next.set(kindOf(slot), at + 1);
    return values[at] ?? [];
  });
}

/** Keras 2 does not save the product of Nadam's decays, which depends only on the number of steps. */
function recomputeDecays({ beta1, _u_product: saved }: Nadam, steps: number): void {
  let product = 1;
  for (let step = 1; step <= Math.min(steps, 1e6) && product > 2 ** -149; step++)
    product *= beta1 * (1 - 0.5 * 0.96 ** step);
  saved.assign(product);
}

/** Tries each number of leading scalars that a version of Keras writes. Returns the reason if none of them matches. */
function assignState(optimizer: Optimizer, { values, isByKind }: OptimizerState): string | undefined {
  const { slots, scalars } = partsOf(optimizer);
  // Keras 2's SGD has slots even without a momentum.
  const hasSpares = isByKind || slots.length === 0;
  for (const start of [2, 1, 3, 0]) {
    const [before, rest] = [values.slice(0, start), values.slice(start)];
    const found = isByKind ? regroup(slots, rest) : rest.slice(0, slots.length);
    const after = hasSpares ? [] : rest.slice(slots.length);
    const stored = [...before, ...after];
    if (before.length < start || !stored.every(isScalar) || describeMismatch(slots, found)) continue;
    assignValues(slots, found);
    const hasRate = !isByKind && stored.length > scalars.filter(({ name }) => name !== "learning_rate").length;
    assignScalars(optimizer, stored, hasRate);
    if (optimizer instanceof Nadam && stored.length === 1) recomputeDecays(optimizer, Number(stored[0].item()));
    return undefined;
  }
  return describeMismatch(optimizer.variables, values);
}

/** Predictions do not depend on the optimizer, so a failure to restore it is a warning, as in Keras. */
function warn(place: string, reason: string | undefined): void {
  if (reason) console.warn(`${withoutSecrets(place)}: the optimizer's state was not loaded, since it ${reason}.`);
}

function restoreAtFirstStep(optimizer: Optimizer, values: readonly Tensor[], place: string): void {
  const hasRate = values.length > 1 && isScalar(values[1]);
  assignScalars(optimizer, values.slice(0, hasRate ? 2 : 1), hasRate);
  waiting.set(optimizer, values);
  const notify = (): void => {
    // A step may apply the gradients in several parts.
    const isPartial = partsOf(optimizer).slots.length < values.filter((value) => !isScalar(value)).length;
    if (waiting.get(optimizer) !== values || (isPartial && partsOf(optimizer).slots.length > 0)) return;
    waiting.delete(optimizer);
    inContext(EAGER, () => {
      // The counter and the rate are restored already, and may have been changed since.
      const kept = counterAndRateOf(optimizer);
      const current = kept.map((variable) => variable.read());
      warn(place, assignState(optimizer, { values }));
      assignValues(kept, current);
    });
  };
  watchChild(optimizer, "_variables", { order: ++restorations, notify });
}

/**
 * Keras 3 lists a counter and a rate that stay zero, after the first step the count of finite steps and the scale, and
 * then the inner optimizer's values. Keras 2 saves only the last.
 */
function countOfOwnValues(values: readonly Tensor[]): number {
  const isCounter = (at: number): boolean => values[at]?.rank === 0 && isInteger(values[at].dtype);
  if (!isCounter(2) || isCounter(1) || !isScalar(values[1]) || values[1].item() !== 0) return 0;
  return isCounter(4) ? 4 : 2;
}

export function restoreOptimizer(optimizer: Optimizer, state: OptimizerState, place: string): void {
  const { values, owners, isByKind } = state;
  if (optimizer instanceof LossScaleOptimizer) {
    const count = countOfOwnValues(values);
    assignValues(optimizer.ownVariables.slice(0, count), values);
    restoreOptimizer(optimizer.innerOptimizer, { ...state, values: values.slice(count) }, place);
    return;
  }
  if (optimizer instanceof MultiOptimizer) {
    const isStarted = values.length > 0 && values[0].item() !== 0n;
    if (isStarted && owners) optimizer.build(owners);
    const reason = isStarted ? describeMismatch(optimizer.variables, values) : undefined;
    if (isStarted && !reason) assignValues(optimizer.variables, values);
    warn(place, reason);
    return;
  }
  waiting.delete(optimizer);
  // Before its first step, an optimizer has no slots to save.
  if (values.length <= 2 && values.every(isScalar) && !isByKind) {
    assignScalars(optimizer, values, values.length === 2);
    return;
  }
  if (owners) optimizer.build(owners);
  if (optimizer.slottedVariables().length === 0 && !isByKind) restoreAtFirstStep(optimizer, values, place);
  else warn(place, assignState(optimizer, state));
}

/** The optimizer's values to save, including loaded state that has not been assigned yet. */
export function valuesToSave(optimizer: Optimizer): Tensor[] {
  if (optimizer instanceof LossScaleOptimizer)
    return [...optimizer.ownVariables, ...valuesToSave(optimizer.innerOptimizer)];
  const values = waiting.get(optimizer);
  if (!values) return optimizer.variables;
  return [...counterAndRateOf(optimizer), ...values.slice(isScalar(values[1]) ? 2 : 1)];
}
