// Making lists, and reading and writing single items.

import { attr } from "../../core/attrs.ts";
import { fromValues } from "../../core/create.ts";
import { type DType, type Handle, indexTypes } from "../../core/dtypes.ts";
import { scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeDims, mergeShapes, UNKNOWN, withRank } from "../../core/shape.ts";
import { HostTensor, type Tensor, type TensorInfo } from "../../core/tensor.ts";
import { ZerosLike } from "../array/shapes.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { knownScalar } from "../inference.ts";
import { rowsOf, withoutFirstAxis } from "./items.ts";
import {
  contentFor,
  declaredContent,
  elementShapeFrom,
  elementShapeOf,
  encodeElementShape,
  listOf,
  sameContent,
  TensorList,
} from "./tensor-list.ts";
import { checkHandle } from "./variant.ts";

function checkCount(count: TensorInfo, name: string): void {
  const value = knownScalar(count, name) ?? 0;
  if (value < 0) throw invalidArgument(`${name} must not be negative, but is ${value}.`);
}

/** A list as long as `list` that has no item, and so stands for zeros at no cost. */
export const holesLike = (list: Tensor, element_dtype: DType): Tensor =>
  TensorListReserve(
    { element_shape: UNKNOWN, num_elements: TensorListLength({ input_handle: list }) },
    { element_dtype },
  );

export const EmptyTensorList = defineOp("EmptyTensorList", {
  inputs: { element_shape: "shape_type", max_num_elements: "int32" },
  outputs: { handle: "variant" },
  attrs: { element_dtype: attr.type(), shape_type: attr.type(indexTypes) },
  carries: [],
  shape: ({ max_num_elements }) => withRank(max_num_elements.shape, 0, "max_num_elements"),
  content: declaredContent,
  kernel: (inputs, attrs) =>
    new TensorList(contentFor(inputs, attrs), 0, undefined, scalarOf(inputs.max_num_elements)).toTensor(),
  gradient: null,
});

export const TensorListReserve = defineOp("TensorListReserve", {
  inputs: { element_shape: "shape_type", num_elements: "int32" },
  outputs: { handle: "variant" },
  attrs: { element_dtype: attr.type(), shape_type: attr.type(indexTypes) },
  carries: [],
  shape({ num_elements }) {
    checkCount(num_elements, "num_elements");
    return [];
  },
  content: declaredContent,
  kernel: (inputs, attrs) => new TensorList(contentFor(inputs, attrs), scalarOf(inputs.num_elements)).toTensor(),
  gradient: null,
});

export const TensorListLength = defineOp("TensorListLength", {
  inputs: { input_handle: "variant" },
  outputs: { length: "int32" },
  attrs: {},
  carries: [],
  shape: () => [],
  kernel: ({ input_handle }) => new HostTensor("int32", [], Int32Array.of(listOf(input_handle).length)),
  gradient: null,
});

export const TensorListElementShape = defineOp("TensorListElementShape", {
  inputs: { input_handle: "variant" },
  outputs: { element_shape: "shape_type" },
  attrs: { shape_type: attr.type(indexTypes) },
  carries: [],
  shape: () => null,
  kernel: ({ input_handle }, { shape_type }) =>
    fromValues(encodeElementShape(listOf(input_handle).content.shape), shape_type),
  gradient: null,
});

export const TensorListResize = defineOp("TensorListResize", {
  inputs: { input_handle: "variant", size: "int32" },
  outputs: { output_handle: "variant" },
  attrs: {},
  carries: [],
  shape({ size }) {
    checkCount(size, "size");
    return [];
  },
  content: sameContent,
  kernel: ({ input_handle, size }) => listOf(input_handle).resize(scalarOf(size)).toTensor(),
  gradient: { saves: [], input_handle: (upstream, { input_handle }) => resizeLike(upstream, input_handle) },
});

export const resizeLike = (list: Tensor, like: Tensor): Tensor =>
  TensorListResize({ input_handle: list, size: TensorListLength({ input_handle: like }) });

export const TensorListGetItem = defineOp("TensorListGetItem", {
  inputs: { input_handle: "variant", index: "int32", element_shape: "int32" },
  outputs: { item: "element_dtype" },
  attrs: { element_dtype: attr.type() },
  carries: [],
  shape({ input_handle, index, element_shape }, { element_dtype }) {
    withRank(index.shape, 0, "index");
    return elementShapeOf(input_handle, element_dtype, elementShapeFrom(element_shape));
  },
  kernel: ({ input_handle, index }, _, { shapes }) => listOf(input_handle).get(scalarOf(index), shapes),
  gradient: {
    saves: ["index"],
    input_handle: (item, { input_handle, index }, { element_dtype }) =>
      TensorListSetItem({ input_handle: holesLike(input_handle, element_dtype), index, item }),
  },
});

export const TensorListSetItem = defineOp("TensorListSetItem", {
  inputs: { input_handle: "variant", index: "int32", item: "element_dtype" },
  outputs: { output_handle: "variant" },
  attrs: { element_dtype: attr.type(), resize_if_index_out_of_bounds: attr.bool(false) },
  carries: ["item"],
  shape({ input_handle, index, item }) {
    withRank(index.shape, 0, "index");
    elementShapeOf(input_handle, item.dtype, item.shape);
    return [];
  },
  content: sameContent,
  kernel({ input_handle, index, item }, { resize_if_index_out_of_bounds: grows }) {
    const list = listOf(input_handle);
    return list.with(grows ? scalarOf(index) : list.checkIndex(scalarOf(index)), item).toTensor();
  },
  gradient: {
    saves: ["index"],
    all(upstream, { input_handle, index, item: written }, { element_dtype, resize_if_index_out_of_bounds: grows }) {
      const item = TensorListGetItem(
        { input_handle: upstream, index, element_shape: shapeOf(written) },
        { element_dtype },
      );
      const rest = TensorListSetItem({ input_handle: upstream, index, item: ZerosLike({ x: item }) });
      return { input_handle: grows ? resizeLike(rest, input_handle) : rest, item };
    },
  },
});

export const TensorListPushBack = defineOp("TensorListPushBack", {
  inputs: { input_handle: "variant", tensor: "element_dtype" },
  outputs: { output_handle: "variant" },
  attrs: { element_dtype: attr.type() },
  carries: ["tensor"],
  shape({ input_handle, tensor }) {
    elementShapeOf(input_handle, tensor.dtype, tensor.shape);
    return [];
  },
  content: sameContent,
  kernel: ({ input_handle, tensor }) => listOf(input_handle).push(tensor).toTensor(),
  gradient: {
    saves: [],
    all(upstream, forward, { element_dtype }) {
      const { output_handle, tensor } = TensorListPopBack(
        { input_handle: upstream, element_shape: shapeOf(forward.tensor) },
        { element_dtype },
      );
      return { input_handle: output_handle, tensor };
    },
  },
});

export const TensorListPopBack = defineOp("TensorListPopBack", {
  inputs: { input_handle: "variant", element_shape: "int32" },
  outputs: { output_handle: "variant", tensor: "element_dtype" },
  attrs: { element_dtype: attr.type() },
  carries: [],
  shape: ({ input_handle, element_shape }, { element_dtype }) => ({
    output_handle: [],
    tensor: elementShapeOf(input_handle, element_dtype, elementShapeFrom(element_shape)),
  }),
  content: (inputs) => ({ output_handle: sameContent(inputs), tensor: undefined }),
  kernel({ input_handle }, _, { shapes }) {
    const list = listOf(input_handle);
    if (list.length === 0) throw invalidArgument("cannot pop from an empty list.");
    return { output_handle: list.resize(list.length - 1).toTensor(), tensor: list.get(list.length - 1, shapes.tensor) };
  },
  gradient: {
    saves: [],
    input_handle: (upstream, { output_handle, tensor }, { element_dtype }) =>
      TensorListPushBack({
        input_handle: upstream.output_handle ?? holesLike(output_handle, element_dtype),
        tensor: upstream.tensor ?? ZerosLike({ x: tensor }),
      }),
  },
});

/** The lists in a variant tensor of any shape, all of which must hold `dtype`. */
function listsIn({ storage }: HostTensor, dtype: DType): TensorList[] {
  return (storage as Handle[]).map((handle) => {
    const list = checkHandle(handle, TensorList, "a list");
    elementShapeOf(list.toTensor().info(), dtype);
    return list;
  });
}

export const TensorListPushBackBatch = defineOp("TensorListPushBackBatch", {
  inputs: { input_handles: "variant", tensor: "element_dtype" },
  outputs: { output_handles: "variant" },
  attrs: { element_dtype: attr.type() },
  carries: ["tensor"],
  copiesItems: true,
  shape({ input_handles, tensor }) {
    withoutFirstAxis(tensor.shape, "tensor");
    const [count] = withRank(input_handles.shape, 1, "input_handles");
    return [mergeDims(count, tensor.shape?.[0] ?? UNKNOWN, "the numbers of lists and of rows")];
  },
  kernel({ input_handles, tensor }, { element_dtype }) {
    const rows = rowsOf(tensor);
    const lists = listsIn(input_handles, element_dtype).map((list, i) => {
      mergeShapes(list.content.shape, rows[i].dims, "a list's elements and the row");
      return list.push(rows[i]);
    });
    return new HostTensor("variant", input_handles.dims, lists);
  },
  gradient: null,
});

export const TensorListConcatLists = defineOp("TensorListConcatLists", {
  inputs: { input_a: "variant", input_b: "variant" },
  outputs: { output: "variant" },
  attrs: { element_dtype: attr.type() },
  carries: [],
  shape: ({ input_a, input_b }) => mergeShapes(input_a.shape, input_b.shape, "input_a and input_b"),
  kernel({ input_a, input_b }, { element_dtype }) {
    const tails = listsIn(input_b, element_dtype);
    const lists = listsIn(input_a, element_dtype).map((head, i) => {
      const shape = mergeShapes(head.content.shape, tails[i].content.shape, "the elements of both lists");
      const start = new TensorList({ dtype: element_dtype, shape }, head.length + tails[i].length, head.items);
      return tails[i].items.entries().reduce((list, [index, item]) => list.with(head.length + index, item), start);
    });
    return new HostTensor("variant", input_a.dims, lists);
  },
  gradient: null,
});
