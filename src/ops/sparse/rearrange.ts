// Ops that move the entries of sparse tensors, and leave their values alone.

import { attr } from "../../core/attrs.ts";
import { numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { blank, intsOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Shape } from "../../core/shape.ts";
import {
  formatShape,
  indicesUpTo,
  mergeDims,
  mergeShapes,
  normalizeAxis,
  UNKNOWN,
  withRank,
} from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../array/joins.ts";
import { InvertPermutation } from "../array/reorder.ts";
import { reshape, shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { GatherV2 } from "../indexing/gather.ts";
import { knownInts, knownScalar, shapeFrom } from "../inference.ts";
import { Range } from "../math/sequences.ts";
import {
  Coordinates,
  checkSparse,
  eagerly,
  exactNumbers,
  int64Vector,
  sizesOf,
  sparseOutputs,
  sparseResult,
  takeValues,
} from "./entries.ts";

export const SparseReorder = defineOp("SparseReorder", {
  inputs: { input_indices: "int64", input_values: "T", input_shape: "int64" },
  outputs: { output_indices: "int64", output_values: "T" },
  attrs: { T: attr.type() },
  shape({ input_indices, input_values, input_shape }) {
    const { count, rank } = checkSparse(input_indices, input_values, input_shape);
    return sparseResult(rank, count);
  },
  kernel({ input_indices, input_values }) {
    const coordinates = Coordinates.of(input_indices);
    const order = coordinates.order();
    return { output_indices: coordinates.take(order).toTensor(), output_values: takeValues(input_values, order) };
  },
  gradient: {
    saves: ["input_indices", "input_shape"],
    input_values(upstream, { input_indices, input_values, input_shape }) {
      const entries = Range({ start: 0, limit: reshape(shapeOf(input_values), []), delta: 1 });
      const order = SparseReorder({ input_indices, input_values: entries, input_shape }).output_values;
      return GatherV2({ params: upstream.output_values, indices: InvertPermutation({ x: order }), axis: 0 });
    },
  },
});

const product = (sizes: Shape): bigint => sizes.reduce((total, size) => total * BigInt(size), 1n);

/** `wanted` with its -1 worked out. A dense size can pass 2^53, so this counts in bigints. */
function resolveShape(from: Shape, wanted: Shape): Shape {
  if (wanted.some((size) => size < -1) || wanted.filter((size) => size === -1).length > 1) {
    throw invalidArgument(`new_shape [${wanted.join(", ")}] may have one size of -1, and no other negative one.`);
  }
  const known = product(wanted.filter((size) => size !== -1));
  const resolved = wanted.map((size) => (size === -1 && known > 0n ? Number(product(from) / known) : size));
  if (resolved.includes(-1) || product(resolved) !== product(from)) {
    throw invalidArgument(`the ${product(from)} elements of ${formatShape(from)} do not fit [${wanted.join(", ")}].`);
  }
  return resolved;
}

export const SparseReshape = defineOp("SparseReshape", {
  inputs: { input_indices: "int64", input_shape: "int64", new_shape: "int64" },
  outputs: { output_indices: "int64", output_shape: "int64" },
  attrs: {},
  shape({ input_indices, input_shape, new_shape }) {
    const { count } = checkSparse(input_indices, undefined, input_shape);
    return sparseResult(withRank(new_shape.shape, 1, "new_shape")[0], count);
  },
  kernel({ input_indices, input_shape, new_shape }) {
    const from = sizesOf(input_shape);
    const to = resolveShape(from, sizesOf(new_shape));
    const coordinates = Coordinates.of(input_indices).checkWithin(from);
    const indices = blank("int64", [coordinates.count, to.length]);
    for (let entry = 0; entry < coordinates.count; entry++) {
      let offset = from.reduce((total, size, axis) => total * BigInt(size) + BigInt(coordinates.at(entry, axis)), 0n);
      for (let axis = to.length - 1; axis >= 0; axis--) {
        indices.storage[entry * to.length + axis] = offset % BigInt(to[axis]);
        offset /= BigInt(to[axis]);
      }
    }
    return { output_indices: indices, output_shape: int64Vector(to) };
  },
});

export const SparseConcat = defineOp("SparseConcat", {
  inputs: { indices: "N * int64", values: "N * T", shapes: "N * int64" },
  outputs: sparseOutputs,
  attrs: { concat_dim: attr.int(), N: attr.int(undefined, { minimum: 2 }), T: attr.type() },
  shape({ indices, values, shapes }, { concat_dim }) {
    const extents = indices.map((part, i) => checkSparse(part, values[i], shapes[i]));
    const rank = extents.reduce((sofar, extent) => mergeDims(sofar, extent.rank, "the inputs' ranks"), UNKNOWN);
    if (rank !== UNKNOWN) normalizeAxis(concat_dim, rank, "concat_dim");
    const counts = extents.map(({ count }) => count);
    return sparseResult(rank, counts.includes(UNKNOWN) ? UNKNOWN : counts.reduce((a, b) => a + b));
  },
  kernel({ indices, values, shapes }, { concat_dim }) {
    const shape = sizesOf(shapes[0]);
    const axis = normalizeAxis(concat_dim, shape.length);
    const joined = eagerly(() => ConcatV2({ values, axis: 0 }));
    const flat = new Float64Array(joined.size * shape.length);
    let next = 0;
    shape[axis] = 0;
    for (const [part, own] of shapes.map(sizesOf).entries()) {
      mergeShapes(shape.with(axis, UNKNOWN), own.with(axis, UNKNOWN), "apart from concat_dim, the inputs");
      for (const coordinate of exactNumbers(indices[part])) {
        flat[next] = coordinate + (next % shape.length === axis ? shape[axis] : 0);
        next++;
      }
      shape[axis] += own[axis];
    }
    const coordinates = new Coordinates(flat, joined.size, shape.length);
    const order = coordinates.order();
    return {
      output_indices: coordinates.take(order).toTensor(),
      output_values: takeValues(joined, order),
      output_shape: int64Vector(shape),
    };
  },
  gradient: null,
});

/** The given entries, as a sparse tensor of `shape` whose origin is at `start`. */
function crop(coordinates: Coordinates, values: HostTensor, entries: readonly number[], start: Shape, shape: Shape) {
  const shifted = Coordinates.build(
    entries.length,
    coordinates.rank,
    (i, axis) => coordinates.at(entries[i], axis) - start[axis],
  );
  return {
    output_indices: shifted.toTensor(),
    output_values: takeValues(values, entries),
    output_shape: int64Vector(shape),
  };
}

export const SparseSlice = defineOp("SparseSlice", {
  inputs: { indices: "int64", values: "T", shape: "int64", start: "int64", size: "int64" },
  outputs: sparseOutputs,
  attrs: { T: attr.type() },
  shape({ indices, values, shape, start, size }) {
    const { rank } = checkSparse(indices, values, shape);
    mergeDims(rank, withRank(start.shape, 1, "start")[0], "the rank and the length of start");
    mergeDims(rank, shapeFrom(size, "size")?.length ?? UNKNOWN, "the rank and the length of size");
    return sparseResult(rank);
  },
  kernel({ indices, values, shape, start, size }) {
    const [coordinates, starts, sizes] = [Coordinates.of(indices), sizesOf(start), intsOf(size)];
    const inside = indicesUpTo(coordinates.count).filter((entry) =>
      starts.every(
        (low, axis) => coordinates.at(entry, axis) >= low && coordinates.at(entry, axis) < low + sizes[axis],
      ),
    );
    const clipped = sizesOf(shape).map((limit, axis) => Math.max(0, Math.min(sizes[axis], limit - starts[axis])));
    return crop(coordinates, values, inside, starts, clipped);
  },
  gradient: {
    saves: ["indices", "start", "output_indices"],
    values: (upstream, { indices, start, output_indices }) =>
      SparseSliceGrad({
        backprop_val_grad: upstream.output_values,
        input_indices: indices,
        input_start: start,
        output_indices,
      }),
  },
});

export const SparseSliceGrad = defineOp("SparseSliceGrad", {
  inputs: { backprop_val_grad: "T", input_indices: "int64", input_start: "int64", output_indices: "int64" },
  outputs: { val_grad: "T" },
  attrs: { T: attr.type(numericOrQuantizedTypes) },
  shape({ backprop_val_grad, input_indices, input_start, output_indices }) {
    // The start has the length of a dense shape, but may be negative.
    const start = { dtype: input_start.dtype, shape: input_start.shape };
    checkSparse(output_indices, backprop_val_grad, start);
    return [checkSparse(input_indices, undefined, start).count];
  },
  kernel({ backprop_val_grad, input_indices, input_start, output_indices }) {
    const [slice, start] = [Coordinates.of(output_indices), sizesOf(input_start)];
    const unshifted = Coordinates.build(slice.count, slice.rank, (entry, axis) => slice.at(entry, axis) + start[axis]);
    return takeValues(backprop_val_grad, Coordinates.of(input_indices).positionsIn(unshifted));
  },
});

export const SparseSplit = defineOp("SparseSplit", {
  inputs: { split_dim: "int64", indices: "int64", values: "T", shape: "int64" },
  outputs: { output_indices: "num_split * int64", output_values: "num_split * T", output_shape: "num_split * int64" },
  attrs: { num_split: attr.int(undefined, { minimum: 1 }), T: attr.type() },
  shape({ split_dim, indices, values, shape }, { num_split }) {
    const { rank } = checkSparse(indices, values, shape);
    const [axis, sizes] = [knownScalar(split_dim, "split_dim"), knownInts(shape)];
    if (axis !== undefined && sizes && num_split > sizes[normalizeAxis(axis, rank, "split_dim")]) {
      throw invalidArgument(`axis ${axis} of ${formatShape(sizes)} is too short to split into ${num_split} parts.`);
    }
    const each = (part: Shape): Shape[] => new Array<Shape>(num_split).fill(part);
    return { output_indices: each([UNKNOWN, rank]), output_values: each([UNKNOWN]), output_shape: each([rank]) };
  },
  kernel({ split_dim, indices, values, shape }, { num_split }) {
    const sizes = sizesOf(shape);
    const coordinates = Coordinates.of(indices).checkWithin(sizes);
    const axis = normalizeAxis(scalarOf(split_dim), sizes.length);
    // The first `longer` parts have one more than the rest.
    const [length, longer] = [Math.floor(sizes[axis] / num_split), sizes[axis] % num_split];
    const members = indicesUpTo(num_split).map((): number[] => []);
    for (let entry = 0; entry < coordinates.count; entry++) {
      const at = coordinates.at(entry, axis);
      members[Math.floor(at < longer * (length + 1) ? at / (length + 1) : (at - longer) / length)].push(entry);
    }
    const parts = members.map((entries, part) => {
      const start = sizes.map(() => 0).with(axis, part * length + Math.min(part, longer));
      return crop(coordinates, values, entries, start, sizes.with(axis, part < longer ? length + 1 : length));
    });
    return {
      output_indices: parts.map((part) => part.output_indices),
      output_values: parts.map((part) => part.output_values),
      output_shape: parts.map((part) => part.output_shape),
    };
  },
});
