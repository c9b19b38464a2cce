// Set operations between the last axes of two tensors.

import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { signedTypes } from "../../core/dtypes.ts";
import { fromNumbers } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, mergeShapes, sizeOf, stridesOf, UNKNOWN, withRankAtLeast } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { int64Vector } from "./entries.ts";

type Member = number | bigint | Uint8Array;

/** Whether the result has a member, from whether each set has it. */
const OPERATIONS = new Map<string, (inFirst: boolean, inSecond: boolean) => boolean>([
  ["a-b", (inFirst, inSecond) => inFirst && !inSecond],
  ["b-a", (inFirst, inSecond) => inSecond && !inFirst],
  ["intersection", (inFirst, inSecond) => inFirst && inSecond],
  ["union", () => true],
]);

function operationNamed(name: string): (inFirst: boolean, inSecond: boolean) => boolean {
  const operation = OPERATIONS.get(name.toLowerCase());
  if (operation) return operation;
  throw invalidArgument(`set_operation must be one of ${[...OPERATIONS.keys()].join(", ")}, but is "${name}".`);
}

function compareMembers(a: Member, b: Member): number {
  if (!(a instanceof Uint8Array && b instanceof Uint8Array)) return a < b ? -1 : a > b ? 1 : 0;
  for (let i = 0; i < a.length && i < b.length; i++) if (a[i] !== b[i]) return a[i] - b[i];
  return a.length - b.length;
}

/** The distinct members that `keeps` accepts, in ascending order. */
function combineSets(
  first: Member[],
  second: Member[],
  keeps: (inFirst: boolean, inSecond: boolean) => boolean,
): Member[] {
  const tagged = [first, second].flatMap((set, side) => set.map((member) => ({ member, side })));
  tagged.sort((a, b) => compareMembers(a.member, b.member));
  const result: Member[] = [];
  for (let start = 0, end = 0; start < tagged.length; start = end) {
    while (end < tagged.length && compareMembers(tagged[start].member, tagged[end].member) === 0) end++;
    // The sort is stable, so in a run of equal members those of the first set come first.
    if (keeps(tagged[start].side === 0, tagged[end - 1].side === 1)) result.push(tagged[start].member);
  }
  return result;
}

function setAt({ storage, shape }: HostTensor, group: number): Member[] {
  const length = shape[shape.length - 1];
  return Array.from(storage.slice(group * length, (group + 1) * length) as ArrayLike<Member>);
}

export const DenseToDenseSetOperation = defineOp("DenseToDenseSetOperation", {
  inputs: { set1: "T", set2: "T" },
  outputs: { result_indices: "int64", result_values: "T", result_shape: "int64" },
  attrs: {
    set_operation: attr.string(),
    validate_indices: attr.bool(true),
    T: attr.type([...signedTypes, "uint8", "uint16", "string"]),
  },
  shape({ set1, set2 }, { set_operation }) {
    operationNamed(set_operation);
    const [first, second] = [withRankAtLeast(set1.shape, 2, "set1"), withRankAtLeast(set2.shape, 2, "set2")];
    mergeShapes(
      first?.with(-1, UNKNOWN) ?? null,
      second?.with(-1, UNKNOWN) ?? null,
      "apart from the last axis, the sets",
    );
    const rank = (first ?? second)?.length ?? UNKNOWN;
    return { result_indices: [UNKNOWN, rank], result_values: [UNKNOWN], result_shape: [rank] };
  },
  kernel({ set1, set2 }, { set_operation, T }) {
    const groups = set1.dims.slice(0, -1);
    const [keeps, strides] = [operationNamed(set_operation), stridesOf(groups)];
    const groupCount = set1.size + set2.size === 0 ? 0 : sizeOf(groups);
    const sets = indicesUpTo(groupCount).map((group) => combineSets(setAt(set1, group), setAt(set2, group), keeps));
    const indices = sets.flatMap((set, group) => {
      const place = groups.map((size, axis) => Math.floor(group / strides[axis]) % size);
      return set.flatMap((_, i) => [...place, i]);
    });
    const values = fromValues(sets.flat(), T);
    return {
      result_indices: fromNumbers("int64", [values.size, set1.rank], indices),
      result_values: values,
      result_shape: int64Vector([...groups, sets.reduce((longest, set) => Math.max(longest, set.length), 0)]),
    };
  },
  gradient: null,
});
