// Set operations between the last axes of dense or sparse tensors.

import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { signedTypes } from "../../core/dtypes.ts";
import { blank, fromNumbers } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  indicesUpTo,
  mergeShapes,
  type PartialShape,
  type Shape,
  sizeOf,
  stridesOf,
  UNKNOWN,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";
import { shapeFrom } from "../inference.ts";
import { Coordinates, checkSparse, int64Vector, sizesOf } from "./entries.ts";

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

/** Sets by their coordinates. One that is not listed is empty. */
interface Sets {
  /** The shape without its last axis. */
  readonly shape: Shape;
  readonly places: Coordinates;
  readonly members: readonly Member[][];
}

function denseSets({ storage, dims, size }: HostTensor): Sets {
  const [shape, length] = [dims.slice(0, -1), dims[dims.length - 1]];
  const [count, strides] = [size === 0 ? 0 : sizeOf(shape), stridesOf(shape)];
  return {
    shape,
    places: Coordinates.build(count, shape.length, (set, axis) => Math.floor(set / strides[axis]) % shape[axis]),
    members: indicesUpTo(count).map((set) =>
      Array.from(storage.slice(set * length, (set + 1) * length) as ArrayLike<Member>),
    ),
  };
}

function sparseSets(indices: HostTensor, values: HostTensor, denseShape: HostTensor, checksOrder: boolean): Sets {
  const sizes = sizesOf(denseShape);
  const entries = Coordinates.of(indices).checkWithin(sizes);
  if (checksOrder) entries.checkOrdered();
  const { groups, ids } = entries.takeAxes(indicesUpTo(sizes.length - 1)).group();
  const members = indicesUpTo(groups.count).map((): Member[] => []);
  for (const [entry, set] of ids.entries()) members[set].push(values.storage[entry] as Member);
  return { shape: sizes.slice(0, -1), places: groups, members };
}

const attrs = {
  validate_indices: attr.bool(true),
  T: attr.type([...signedTypes, "uint8", "uint16", "string"]),
};

const signature = {
  outputs: { result_indices: "int64", result_values: "T", result_shape: "int64" },
  attrs: { set_operation: attr.string(), ...attrs },
  gradient: null,
} as const;

type OperationAttrs = AttrValues<typeof signature.attrs>;

/** What is known of a sparse tensor's dense shape. */
function sparseShape(indices: TensorInfo, values: TensorInfo, denseShape: TensorInfo): PartialShape {
  checkSparse(indices, values, denseShape);
  return shapeFrom(denseShape, "the dense shape");
}

function resultShapes(set1: PartialShape, set2: PartialShape, { set_operation }: OperationAttrs) {
  operationNamed(set_operation);
  const [first, second] = [withRankAtLeast(set1, 2, "set1"), withRankAtLeast(set2, 2, "set2")];
  mergeShapes(
    first?.with(-1, UNKNOWN) ?? null,
    second?.with(-1, UNKNOWN) ?? null,
    "apart from the last axis, the sets",
  );
  const rank = (first ?? second)?.length ?? UNKNOWN;
  return { result_indices: [UNKNOWN, rank], result_values: [UNKNOWN], result_shape: [rank] };
}

function operate(first: Sets, second: Sets, { set_operation, T }: OperationAttrs) {
  const [{ count, rank }, keeps] = [first.places, operationNamed(set_operation)];
  const { groups, ids } = Coordinates.build(count + second.places.count, rank, (i, axis) =>
    i < count ? first.places.at(i, axis) : second.places.at(i - count, axis),
  ).group();
  const pairs = indicesUpTo(groups.count).map((): Member[][] => [[], []]);
  for (const [i, set] of ids.entries()) pairs[set][i < count ? 0 : 1] = first.members[i] ?? second.members[i - count];
  const sets = pairs.map(([a, b]) => combineSets(a, b, keeps));
  const indices = sets.flatMap((set, group) => {
    const place = indicesUpTo(rank).map((axis) => groups.at(group, axis));
    return set.flatMap((_, i) => [...place, i]);
  });
  const values = fromValues(sets.flat(), T);
  return {
    result_indices: fromNumbers("int64", [values.size, rank + 1], indices),
    result_values: values,
    result_shape: int64Vector([...first.shape, sets.reduce((longest, set) => Math.max(longest, set.length), 0)]),
  };
}

export const DenseToDenseSetOperation = defineOp("DenseToDenseSetOperation", {
  ...signature,
  inputs: { set1: "T", set2: "T" },
  shape: ({ set1, set2 }, given) => resultShapes(set1.shape, set2.shape, given),
  kernel: ({ set1, set2 }, given) => operate(denseSets(set1), denseSets(set2), given),
});

export const DenseToSparseSetOperation = defineOp("DenseToSparseSetOperation", {
  ...signature,
  inputs: { set1: "T", set2_indices: "int64", set2_values: "T", set2_shape: "int64" },
  shape: ({ set1, set2_indices, set2_values, set2_shape }, given) =>
    resultShapes(set1.shape, sparseShape(set2_indices, set2_values, set2_shape), given),
  kernel: ({ set1, set2_indices, set2_values, set2_shape }, given) =>
    operate(denseSets(set1), sparseSets(set2_indices, set2_values, set2_shape, given.validate_indices), given),
});

export const SparseToSparseSetOperation = defineOp("SparseToSparseSetOperation", {
  ...signature,
  inputs: {
    set1_indices: "int64",
    set1_values: "T",
    set1_shape: "int64",
    set2_indices: "int64",
    set2_values: "T",
    set2_shape: "int64",
  },
  shape: ({ set1_indices, set1_values, set1_shape, set2_indices, set2_values, set2_shape }, given) =>
    resultShapes(
      sparseShape(set1_indices, set1_values, set1_shape),
      sparseShape(set2_indices, set2_values, set2_shape),
      given,
    ),
  kernel: ({ set1_indices, set1_values, set1_shape, set2_indices, set2_values, set2_shape }, given) =>
    operate(
      sparseSets(set1_indices, set1_values, set1_shape, given.validate_indices),
      sparseSets(set2_indices, set2_values, set2_shape, given.validate_indices),
      given,
    ),
});

export const SetSize = defineOp("SetSize", {
  inputs: { set_indices: "int64", set_values: "T", set_shape: "int64" },
  outputs: { size: "int32" },
  attrs,
  shape: ({ set_indices, set_values, set_shape }) =>
    withRankAtLeast(sparseShape(set_indices, set_values, set_shape), 2, "the set")?.slice(0, -1) ?? null,
  kernel({ set_indices, set_values, set_shape }, { validate_indices }) {
    const { shape, places, members } = sparseSets(set_indices, set_values, set_shape, validate_indices);
    const sizes = blank("int32", shape);
    for (const [set, own] of members.entries())
      sizes.storage[places.offset(set, shape)] = combineSets(own, [], () => true).length;
    return sizes;
  },
  gradient: null,
});
