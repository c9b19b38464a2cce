// Ops that read or change some slices of a variable.

import { fromItems, itemsOf, scalarFunction } from "../../compiler/interpreter/elementwise.ts";
import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { type DType, indexTypes, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { blank, fromNumbers } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  formatShape,
  type PartialShape,
  shapesCompatible,
  sizeOf,
  UNKNOWN,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { BroadcastTo, ExpandDims } from "../array/shapes.ts";
import { assignedShape, TensorStridedSliceUpdate } from "../array/slices.ts";
import { maskAttrs, masksOf } from "../array/strided.ts";
import { add, rankOf, reshape, shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { slicesShape } from "../indexing/coordinates.ts";
import { GatherNd, GatherV2, gatheredShape, gatherGradient, gatherNdGradient } from "../indexing/gather.ts";
import {
  TensorScatterAdd,
  TensorScatterMax,
  TensorScatterMin,
  TensorScatterSub,
  TensorScatterUpdate,
} from "../indexing/scatter.ts";
import { joinSizes, sizesOf } from "../indexing/sizes.ts";
import { indicesWithin } from "../indexing/slices.ts";
import { picksFewRows, putRows, type RowUpdate, takeRows, updateRows } from "./rows.ts";
import { AssignVariableOp, ReadVariableOp, variableOf, variableShape } from "./variables.ts";

export const VariableShape = defineOp("VariableShape", {
  inputs: { input: "resource" },
  outputs: { output: "out_type" },
  attrs: { out_type: attr.type(indexTypes, "int32") },
  effect: "read",
  carries: [],
  shape: ({ input }) => [input.content?.shape?.length ?? UNKNOWN],
  partialValue: ({ input }) => input.content?.shape?.map((size) => (size === UNKNOWN ? null : size)),
  kernel({ input }, { out_type }) {
    const { shape } = variableOf(input).peek();
    return fromNumbers(out_type, [shape.length], shape);
  },
  gradient: null,
});

/** `batch_dims` is also the axis. It counts from the end of `indices` when it is negative. */
export function axisAfterBatch(indices: Tensor, batchDims: number): Tensor {
  return batchDims < 0 ? add(rankOf(indices), batchDims) : fromValues(batchDims, "int32");
}

export const ResourceGather = defineOp("ResourceGather", {
  inputs: { resource: "resource", indices: "Tindices" },
  outputs: { output: "dtype" },
  attrs: {
    batch_dims: attr.int(0),
    validate_indices: attr.bool(true),
    dtype: attr.type(),
    Tindices: attr.type(indexTypes),
  },
  effect: "read",
  shape({ resource, indices: { shape } }, { batch_dims, dtype }) {
    const axis = batch_dims < 0 ? batch_dims + (shape?.length ?? 0) : batch_dims;
    return gatheredShape(variableShape(resource, dtype), shape, axis, batch_dims);
  },
  expand: ({ resource, indices }, { batch_dims, dtype }) =>
    GatherV2(
      { params: ReadVariableOp({ resource }, { dtype }), indices, axis: axisAfterBatch(indices, batch_dims) },
      { batch_dims },
    ),
  // A read of the whole table would share it, and the next scatter would then have to copy it.
  prefersKernel: ({ resource, indices }, { batch_dims }) => batch_dims === 0 && picksFewRows(resource, indices),
  kernel({ resource, indices }) {
    const table = variableOf(resource).peek();
    return takeRows(table, indicesWithin(indices, 0, table.dims[0], "indices"), indices.dims);
  },
  gradient: {
    saves: ["resource", "indices"],
    resource: (upstream, { resource, indices }, { batch_dims }) =>
      gatherGradient(
        upstream,
        VariableShape({ input: resource }),
        indices,
        axisAfterBatch(indices, batch_dims),
        batch_dims,
      ),
  },
});

export const ResourceGatherNd = defineOp("ResourceGatherNd", {
  inputs: { resource: "resource", indices: "Tindices" },
  outputs: { output: "dtype" },
  attrs: { dtype: attr.type(), Tindices: attr.type(indexTypes) },
  effect: "read",
  shape: ({ resource, indices }, { dtype }) => slicesShape(variableShape(resource, dtype), indices.shape),
  expand: ({ resource, indices }, { dtype }) => GatherNd({ params: ReadVariableOp({ resource }, { dtype }), indices }),
  gradient: {
    saves: ["resource", "indices"],
    resource: (upstream, { resource, indices }) =>
      gatherNdGradient(upstream, VariableShape({ input: resource }), indices),
  },
});

export const ResourceStridedSliceAssign = defineOp("ResourceStridedSliceAssign", {
  inputs: { ref: "resource", begin: "Index", end: "Index", strides: "Index", value: "T" },
  outputs: {},
  attrs: { T: attr.type(), Index: attr.type(indexTypes), ...maskAttrs },
  effect: "write",
  shape: (inputs, attrs) => void assignedShape(variableShape(inputs.ref, attrs.T), inputs, attrs),
  expand({ ref: resource, ...slice }, attrs) {
    const input = ReadVariableOp({ resource }, { dtype: attrs.T });
    AssignVariableOp({ resource, value: TensorStridedSliceUpdate({ input, ...slice }, masksOf(attrs)) });
  },
  gradient: null,
});

/** One of the `TensorScatter` ops, behind a function because it may not have loaded yet. */
type Scatter = () => typeof TensorScatterAdd;
type RowOperands<T> = Readonly<Record<"resource" | "indices" | "updates", T>>;

/** `updates` has a row for each index, or is one scalar for them all. */
function checkRowUpdates(variable: PartialShape, indices: PartialShape, updates: PartialShape): void {
  const rows = gatheredShape(variable, indices, 0, 0);
  if (updates?.length !== 0 && !shapesCompatible(updates, rows)) {
    throw invalidArgument(
      `updates must be a scalar or have shape ${formatShape(rows)}, but has ${formatShape(updates)}.`,
    );
  }
}

function rowScatter(allowed?: readonly DType[]) {
  return {
    inputs: { resource: "resource", indices: "Tindices", updates: "dtype" },
    outputs: {},
    attrs: { dtype: attr.type(allowed), Tindices: attr.type(indexTypes) },
    effect: "write",
    shape: ({ resource, indices, updates }: RowOperands<TensorInfo>) =>
      checkRowUpdates(variableShape(resource, updates.dtype), indices.shape, updates.shape),
  } as const;
}

function defineRowScatter(name: string, op: RowUpdate, scatter: Scatter, allowed?: readonly DType[]) {
  return defineOp(name, {
    ...rowScatter(allowed),
    expand({ resource, indices, updates }, { dtype }) {
      const tensor = ReadVariableOp({ resource }, { dtype });
      const shape = joinSizes(shapeOf(indices), sizesOf(shapeOf(tensor), 1));
      const rows = updates.partialShape?.length ? updates : BroadcastTo({ input: updates, shape });
      // The added first axis makes a list of even a scalar index.
      const tuples = reshape(indices, joinSizes([1], shapeOf(indices), [1]));
      const value = scatter()({ tensor, indices: tuples, updates: ExpandDims({ input: rows, dim: 0 }) });
      AssignVariableOp({ resource, value });
    },
    prefersKernel: ({ resource, indices }) => picksFewRows(resource, indices),
    kernel({ resource, indices, updates }) {
      const variable = variableOf(resource);
      const rows = indicesWithin(indices, 0, variable.peek().dims[0], "indices");
      if (rows.length === 0 || updateRows(variable, op, rows, updates)) return;
      if (op === "replace" && updates.rank > 0) return putRows(variable, rows, updates);
      // Scatters into a copy of just the rows that change. All the updates of a row go to its last place in that copy.
      const lastPlaces = new Map(Array.from(rows, (row, i) => [row, i]));
      const places = Int32Array.from(rows, (row) => lastPlaces.get(row) as number);
      const tensor = takeRows(variable.peek(), rows);
      const changed = inContext(EAGER, () =>
        scatter()({
          tensor,
          indices: fromNumbers("int32", [rows.length, 1], places),
          updates: updates.rank ? updates.withShape(tensor.dims) : BroadcastTo({ input: updates, shape: tensor.dims }),
        }).host(),
      );
      putRows(variable, rows, changed);
    },
  });
}

export const ResourceScatterUpdate = defineRowScatter("ResourceScatterUpdate", "replace", () => TensorScatterUpdate);
export const ResourceScatterAdd = defineRowScatter(
  "ResourceScatterAdd",
  "add",
  () => TensorScatterAdd,
  numericOrQuantizedTypes,
);
export const ResourceScatterSub = defineRowScatter(
  "ResourceScatterSub",
  "sub",
  () => TensorScatterSub,
  numericOrQuantizedTypes,
);
export const ResourceScatterMin = defineRowScatter(
  "ResourceScatterMin",
  "min",
  () => TensorScatterMin,
  numericOrQuantizedTypes,
);
export const ResourceScatterMax = defineRowScatter(
  "ResourceScatterMax",
  "max",
  () => TensorScatterMax,
  numericOrQuantizedTypes,
);

/** No op multiplies or divides the slices of a tensor one after another, so these two need a kernel. */
function defineRowScaling(name: string, op: "mul" | "div") {
  return defineOp(name, {
    ...rowScatter(numericOrQuantizedTypes),
    kernel({ resource, indices, updates }, { dtype }) {
      const variable = variableOf(resource);
      const value = variable.peek();
      checkRowUpdates(value.dims, indices.dims, updates.dims);
      const rows = indicesWithin(indices, 0, value.dims[0], "indices");
      if (op === "mul" && updateRows(variable, op, rows, updates)) return;
      const [factors, combine, inner] = [itemsOf(updates), scalarFunction(op, dtype), sizeOf(value.dims.slice(1))];
      const [zero, equals] = [itemsOf(blank(dtype, []))[0], scalarFunction("eq", dtype)];
      const scaled = fromItems(dtype, value.dims, (items) => {
        const initial = itemsOf(value);
        for (let i = 0; i < initial.length; i++) items[i] = initial[i];
        for (const [i, row] of rows.entries()) {
          for (let j = 0; j < inner; j++) {
            const factor = factors[updates.rank === 0 ? 0 : i * inner + j];
            if (op === "div" && equals(factor, zero)) throw invalidArgument("updates must not contain 0.");
            items[row * inner + j] = combine(items[row * inner + j], factor);
          }
        }
      });
      variable.write(scaled);
    },
  });
}

export const ResourceScatterMul = defineRowScaling("ResourceScatterMul", "mul");
export const ResourceScatterDiv = defineRowScaling("ResourceScatterDiv", "div");

function defineTupleScatter(name: string, scatter: Scatter) {
  return defineOp(name, {
    inputs: { ref: "resource", indices: "Tindices", updates: "T" },
    outputs: {},
    attrs: {
      T: attr.type(),
      Tindices: attr.type(indexTypes),
      use_locking: attr.bool(true),
      bad_indices_policy: attr.string(""),
    },
    effect: "write",
    shape: ({ ref }, { T }) => void withRankAtLeast(variableShape(ref, T), 1, "the variable"),
    expand({ ref: resource, indices, updates }, { T, bad_indices_policy }) {
      // Here alone, TensorFlow takes a vector for a list of rows. An unknown rank puts expansion off until the run.
      const tuples = indices.rank === 1 ? ExpandDims({ input: indices, dim: 1 }) : indices;
      const tensor = ReadVariableOp({ resource }, { dtype: T });
      AssignVariableOp({ resource, value: scatter()({ tensor, indices: tuples, updates }, { bad_indices_policy }) });
    },
  });
}

export const ResourceScatterNdUpdate = defineTupleScatter("ResourceScatterNdUpdate", () => TensorScatterUpdate);
export const ResourceScatterNdAdd = defineTupleScatter("ResourceScatterNdAdd", () => TensorScatterAdd);
export const ResourceScatterNdSub = defineTupleScatter("ResourceScatterNdSub", () => TensorScatterSub);
export const ResourceScatterNdMin = defineTupleScatter("ResourceScatterNdMin", () => TensorScatterMin);
export const ResourceScatterNdMax = defineTupleScatter("ResourceScatterNdMax", () => TensorScatterMax);
