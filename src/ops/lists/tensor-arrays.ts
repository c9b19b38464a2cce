// TF1's TensorArray ops. The array is a resource; the `flow` scalars carry nothing, and only put the ops in order.
// Reading counts as a write, since it may clear the element.

import { attr } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { blank, fromNumbers, intsOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkShape, mergeDims, mergeShapes, UNKNOWN, withRank } from "../../core/shape.ts";
import { HostTensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";
import { ArrayState } from "./array-state.ts";
import { concatItems, rowsOf, slotsUpTo, splitRows, stackItems, withFirstAxis, withoutFirstAxis } from "./items.ts";
import { heldBy } from "./variant.ts";

function openArray(handle: HostTensor, dtype?: DType): ArrayState {
  const array = heldBy(handle, ArrayState, "a TensorArray");
  if (array.closed) throw invalidArgument("the array has been closed.");
  if (dtype && dtype !== array.content.dtype)
    throw invalidArgument(`the array holds ${array.content.dtype}, not ${dtype}.`);
  return array;
}

const flow = (): HostTensor => blank("float32", []);

export const TensorArrayV3 = defineOp("TensorArrayV3", {
  resource: "new",
  inputs: { size: "int32" },
  outputs: { handle: "resource", flow: "float32" },
  attrs: {
    dtype: attr.type(),
    element_shape: attr.shape(null),
    dynamic_size: attr.bool(false),
    clear_after_read: attr.bool(true),
    identical_element_shapes: attr.bool(false),
    tensor_array_name: attr.string(""),
  },
  effect: "own",
  shape({ size }) {
    const count = knownScalar(size, "size") ?? 0;
    if (count < 0) throw invalidArgument(`size must not be negative, but is ${count}.`);
    return { handle: [2], flow: [] };
  },
  content: (_, { dtype, element_shape }) => ({ handle: { dtype, shape: element_shape }, flow: undefined }),
  kernel({ size }, attrs) {
    const array = new ArrayState(scalarOf(size), {
      dtype: attrs.dtype,
      elementShape: attrs.element_shape,
      grows: attrs.dynamic_size,
      clearsAfterRead: attrs.clear_after_read,
      identicalShapes: attrs.identical_element_shapes,
    });
    return { handle: handleFor(array), flow: flow() };
  },
  gradient: null,
});

/** TensorFlow declares these handles as vectors of two, and graphs record that shape. */
const handleFor = (array: ArrayState): HostTensor => new HostTensor("resource", [2], [array, array]);

const gradientArray = {
  outputs: { grad_handle: "resource", flow_out: "float32" },
  attrs: { source: attr.string() },
  effect: "write",
  shape: () => ({ grad_handle: [2], flow_out: [] }),
  gradient: null,
} as const;

export const TensorArrayGradV3 = defineOp("TensorArrayGradV3", {
  inputs: { handle: "resource", flow_in: "float32" },
  ...gradientArray,
  kernel: ({ handle }, { source }) => ({
    grad_handle: handleFor(openArray(handle).gradient(source, [])),
    flow_out: flow(),
  }),
});

export const TensorArrayGradWithShape = defineOp("TensorArrayGradWithShape", {
  inputs: { handle: "resource", flow_in: "float32", shape_to_prepend: "int32" },
  ...gradientArray,
  kernel: ({ handle, shape_to_prepend }, { source }) => ({
    grad_handle: handleFor(openArray(handle).gradient(source, checkShape(intsOf(shape_to_prepend)))),
    flow_out: flow(),
  }),
});

export const TensorArrayWriteV3 = defineOp("TensorArrayWriteV3", {
  inputs: { handle: "resource", index: "int32", value: "T", flow_in: "float32" },
  outputs: { flow_out: "float32" },
  attrs: { T: attr.type() },
  effect: "write",
  shape: ({ index }) => withRank(index.shape, 0, "index"),
  kernel({ handle, index, value }) {
    openArray(handle, value.dtype).write(scalarOf(index), value);
    return flow();
  },
});

export const TensorArrayReadV3 = defineOp("TensorArrayReadV3", {
  inputs: { handle: "resource", index: "int32", flow_in: "float32" },
  outputs: { value: "dtype" },
  attrs: { dtype: attr.type() },
  effect: "write",
  shape({ handle, index }) {
    withRank(index.shape, 0, "index");
    return handle.content?.shape ?? null;
  },
  kernel: ({ handle, index }, { dtype }) => openArray(handle, dtype).read(scalarOf(index)),
});

export const TensorArrayGatherV3 = defineOp("TensorArrayGatherV3", {
  inputs: { handle: "resource", indices: "int32", flow_in: "float32" },
  outputs: { value: "dtype" },
  attrs: { dtype: attr.type(), element_shape: attr.shape(null) },
  effect: "write",
  shape: ({ handle, indices }, { element_shape }) =>
    withFirstAxis(
      mergeShapes(handle.content?.shape ?? null, element_shape, "the array's elements and element_shape"),
      withRank(indices.shape, 1, "indices")[0],
    ),
  kernel({ handle, indices }, { dtype, element_shape }) {
    const array = openArray(handle, dtype);
    array.narrowElementShape(element_shape);
    const items = intsOf(indices).map((index) => array.read(index));
    return stackItems(dtype, array.elementShape, items.length, [...items.entries()]);
  },
});

export const TensorArrayScatterV3 = defineOp("TensorArrayScatterV3", {
  inputs: { handle: "resource", indices: "int32", value: "T", flow_in: "float32" },
  outputs: { flow_out: "float32" },
  attrs: { T: attr.type() },
  effect: "write",
  shape({ indices, value }) {
    withoutFirstAxis(value.shape, "value");
    const [count] = withRank(indices.shape, 1, "indices");
    mergeDims(count, value.shape?.[0] ?? UNKNOWN, "the numbers of indices and of rows");
    return [];
  },
  kernel({ handle, indices, value }) {
    const [array, rows] = [openArray(handle, value.dtype), rowsOf(value)];
    for (const [i, index] of intsOf(indices).entries()) array.write(index, rows[i]);
    return flow();
  },
});

export const TensorArrayConcatV3 = defineOp("TensorArrayConcatV3", {
  inputs: { handle: "resource", flow_in: "float32" },
  outputs: { value: "dtype", lengths: "int64" },
  attrs: { dtype: attr.type(), element_shape_except0: attr.shape(null) },
  effect: "write",
  shape: (_, { element_shape_except0 }) => ({ value: withFirstAxis(element_shape_except0), lengths: [UNKNOWN] }),
  kernel({ handle }, { dtype, element_shape_except0 }) {
    const array = openArray(handle, dtype);
    const items = slotsUpTo(array.size, (index) => array.read(index));
    const { joined, lengths } = concatItems(dtype, element_shape_except0, items, () => 0);
    return { value: joined, lengths };
  },
});

export const TensorArraySplitV3 = defineOp("TensorArraySplitV3", {
  inputs: { handle: "resource", value: "T", lengths: "int64", flow_in: "float32" },
  outputs: { flow_out: "float32" },
  attrs: { T: attr.type() },
  effect: "write",
  shape({ value, lengths }) {
    withoutFirstAxis(value.shape, "value");
    withRank(lengths.shape, 1, "lengths");
    return [];
  },
  kernel({ handle, value, lengths }) {
    const array = openArray(handle, value.dtype);
    for (const [index, piece] of splitRows(value, lengths).entries()) array.write(index, piece);
    mergeDims(array.size, lengths.size, "the array's size and the number of lengths");
    return flow();
  },
});

export const TensorArraySizeV3 = defineOp("TensorArraySizeV3", {
  inputs: { handle: "resource", flow_in: "float32" },
  outputs: { size: "int32" },
  attrs: {},
  effect: "read",
  shape: () => [],
  kernel: ({ handle }) => fromNumbers("int32", [], [openArray(handle).size]),
  gradient: null,
});

export const TensorArrayCloseV3 = defineOp("TensorArrayCloseV3", {
  inputs: { handle: "resource" },
  outputs: {},
  attrs: {},
  effect: "write",
  shape() {},
  kernel: ({ handle }) => heldBy(handle, ArrayState, "a TensorArray").close(),
  gradient: null,
});
