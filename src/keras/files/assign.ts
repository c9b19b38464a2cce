// Assigns a file's weights to a model: all of them, or none.

import { isFloat, isInteger } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, shapesEqual } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Cast } from "../../ops/math/cast.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { fromCudnn } from "./cudnn.ts";
import type { Pairing } from "./stored-weights.ts";

/** The most mismatched layers that an error message names. */
const SHOWN_PROBLEMS = 5;

/** Explains why the values cannot be assigned to the variables; `undefined` if they can. */
export function describeMismatch(variables: readonly Variable[], values: readonly Tensor[]): string | undefined {
  if (values.length !== variables.length) return `has ${variables.length} weights, but the file has ${values.length}`;
  const isNumeric = ({ dtype }: Tensor): boolean => isFloat(dtype) || isInteger(dtype) || dtype === "bool";
  const i = values.findIndex((value, i) => !shapesEqual(value.dims, variables[i].dims) || !isNumeric(value));
  if (i < 0) return undefined;
  const [wanted, found] = [variables[i], values[i]].map(({ dtype, shape }) => `${dtype} ${formatShape(shape)}`);
  return `needs ${wanted} for ${variables[i].name}, but the file has ${found}`;
}

export function assignValues(variables: readonly Variable[], values: readonly Tensor[]): void {
  for (const [i, variable] of variables.entries()) {
    const x = values[i];
    variable.assign(x.dtype === variable.dtype ? x : Cast({ x }, { DstT: variable.dtype }));
  }
}

/** A file may hold only the weights from `addWeight`, because Keras does not save a plain `tf.Variable` in a field. */
function withoutUnsaved(pairing: Pairing): Pairing {
  const { layer, variables, values } = pairing;
  const held = layer.heldVariables();
  const added = variables.filter((variable) => !held.includes(variable));
  if (pairing.label || values.length === variables.length || values.length !== added.length) return pairing;
  console.warn(`${layer.name}: the file has no value for ${held.map(({ name }) => name).join(", ")}.`);
  return { ...pairing, variables: added };
}

export function assignWeights(stored: readonly Pairing[], skipMismatch = false): void {
  const pairings = stored
    .map(withoutUnsaved)
    .map((pairing) => ({ ...pairing, values: fromCudnn(pairing.variables, pairing.values) }));
  const reasons = pairings.map(({ variables, values }) => describeMismatch(variables, values));
  const problems = reasons.flatMap((reason, i) =>
    reason ? [`${pairings[i].label ?? pairings[i].layer.name} ${reason}`] : [],
  );
  const more = problems.length > SHOWN_PROBLEMS ? `; and ${problems.length - SHOWN_PROBLEMS} more` : "";
  const report = `${problems.slice(0, SHOWN_PROBLEMS).join("; ")}${more}.`;
  if (problems.length > 0 && !skipMismatch) throw invalidArgument(`the weights do not fit the model: ${report}`);
  if (problems.length > 0) console.warn(`loadWeights skipped some layers: ${report}`);
  for (const { layer, variables, values, extras } of pairings.filter((_, i) => !reasons[i])) {
    assignValues(variables, values);
    if (extras) layer.restoreExtras(extras);
  }
}
