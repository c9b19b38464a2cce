// Index tuples, as the `...Nd` gathers and scatters take them: the last axis of `indices` points into leading axes.

import { checked, narrowIndices } from "../../compiler/builders.ts";
import { scalar, select, type Value } from "../../compiler/value.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  type Dims,
  formatShape,
  indicesUpTo,
  type PartialShape,
  sizeOf,
  UNKNOWN,
  withRankAtLeast,
} from "../../core/shape.ts";
import { exampleOf, pin } from "../../core/size.ts";

/** The shape of all the slices that the index tuples pick from a tensor of shape `target`. */
export function slicesShape(target: PartialShape, indices: PartialShape): PartialShape {
  const depth = withRankAtLeast(indices, 1, "indices")?.at(-1) ?? UNKNOWN;
  if (!target || !indices || depth === UNKNOWN) return null;
  if (depth > target.length) {
    throw invalidArgument(
      `indices ${formatShape(indices)} holds tuples of ${depth}, too long for a tensor of shape ${formatShape(target)}.`,
    );
  }
  return [...indices.slice(0, -1), ...target.slice(depth)];
}

/** Whether `bad_indices_policy` ignores a tuple that is out of range. */
export function ignoresBadIndices(policy: string): boolean {
  if (!["", "DEFAULT", "ERROR", "IGNORE"].includes(policy)) {
    throw invalidArgument(`bad_indices_policy must be "", "DEFAULT", "ERROR" or "IGNORE", but is "${policy}".`);
  }
  return policy === "IGNORE";
}

/** `target` with the axes that the tuples point into merged into one. */
export function asRows(target: Value, indices: Value): Value {
  const depth = pin(indices.dims[indices.rank - 1]);
  return target.reshape([sizeOf(target.dims.slice(0, depth)), ...target.dims.slice(depth)]);
}

/**
 * Converts each tuple to an int32 row of `asRows`. A tuple out of range fails the run, or is -1 if the policy ignores
 * it.
 */
export function rowsAt(indices: Value, target: Dims, policy: string): Value {
  const depth = pin(indices.dims[indices.rank - 1]);
  const narrow = narrowIndices(indices);
  let [rows, outside] = [scalar(0, "int32"), scalar(false, "bool")];
  for (const axis of indicesUpTo(depth)) {
    const index = narrow.pick(indices.rank - 1, axis);
    rows = rows.mul(target[axis]).add(index);
    outside = outside.or(index.lt(0)).or(index.ge(target[axis]));
  }
  rows = rows.broadcastTo(indices.dims.slice(0, -1));
  if (ignoresBadIndices(policy)) return select(outside, -1, rows);
  return checked(rows, outside.expandDims(outside.rank), indices, (badIndices, position) => {
    const tuple = indicesUpTo(depth).map((axis) => badIndices.elementAt(position + axis));
    return invalidArgument(
      `tuple ${position / depth} of indices is [${tuple.join(", ")}], which lies outside the shape ${formatShape(target.map(exampleOf))}.`,
    );
  });
}
