// Between a tensor and many items of a list.

import { attr } from "../../core/attrs.ts";
import { type DType, indexTypes } from "../../core/dtypes.ts";
import { fromNumbers, intsOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeDims, mergeShapes, type PartialShape, type Shape, UNKNOWN, withRank } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { ConcatV2 } from "../array/joins.ts";
import { Size, ZerosLike } from "../array/shapes.ts";
import { Slice } from "../array/slices.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Unique } from "../indexing/unique.ts";
import { knownScalar } from "../inference.ts";
import { UnsortedSegmentSum } from "../segment/unsorted.ts";
import { holesLike, resizeLike } from "./access.ts";
import {
  commonShape,
  concatItems,
  rowsOf,
  slotsUpTo,
  splitRows,
  stackItems,
  withFirstAxis,
  withoutFirstAxis,
} from "./items.ts";
import {
  contentFor,
  declaredContent,
  elementShapeFrom,
  elementShapeOf,
  listOf,
  sameContent,
  TensorList,
} from "./tensor-list.ts";

const rowShapeOf = (tensor: Tensor): Tensor => Slice({ input: shapeOf(tensor), begin: [1], size: [-1] });

function checkRows(tensor: TensorInfo, elementShape: PartialShape): void {
  mergeShapes(withoutFirstAxis(tensor.shape, "tensor"), elementShape, "the tensor's rows and the list's elements");
}

export const TensorListFromTensor = defineOp("TensorListFromTensor", {
  inputs: { tensor: "element_dtype", element_shape: "shape_type" },
  outputs: { output_handle: "variant" },
  attrs: { element_dtype: attr.type(), shape_type: attr.type(indexTypes) },
  carries: ["tensor"],
  copiesItems: true,
  shape({ tensor, element_shape }) {
    checkRows(tensor, elementShapeFrom(element_shape));
    return [];
  },
  content: declaredContent,
  kernel: (inputs, attrs) => TensorList.ofRows(contentFor(inputs, attrs), inputs.tensor).toTensor(),
  gradient: {
    saves: [],
    tensor: (upstream, { tensor }, { element_dtype }) =>
      TensorListStack(
        { input_handle: upstream, element_shape: rowShapeOf(tensor) },
        { element_dtype, num_elements: tensor.partialShape?.[0] ?? UNKNOWN },
      ),
  },
});

export const TensorListStack = defineOp("TensorListStack", {
  inputs: { input_handle: "variant", element_shape: "int32" },
  outputs: { tensor: "element_dtype" },
  attrs: { element_dtype: attr.type(), num_elements: attr.int(-1) },
  carries: [],
  copiesItems: true,
  shape: ({ input_handle, element_shape }, { element_dtype, num_elements }) =>
    withFirstAxis(
      elementShapeOf(input_handle, element_dtype, elementShapeFrom(element_shape)),
      Math.max(num_elements, UNKNOWN),
    ),
  kernel({ input_handle }, { num_elements }, { shapes }) {
    const list = listOf(input_handle);
    mergeDims(num_elements, list.length, "num_elements and the list's length");
    return list.stack(withoutFirstAxis(shapes, "the result"));
  },
  gradient: { saves: [], input_handle: (tensor) => TensorListFromTensor({ tensor, element_shape: UNKNOWN }) },
});

export const TensorListGather = defineOp("TensorListGather", {
  inputs: { input_handle: "variant", indices: "int32", element_shape: "int32" },
  outputs: { values: "element_dtype" },
  attrs: { element_dtype: attr.type() },
  carries: [],
  copiesItems: true,
  shape: ({ input_handle, indices, element_shape }, { element_dtype }) =>
    withFirstAxis(
      elementShapeOf(input_handle, element_dtype, elementShapeFrom(element_shape)),
      withRank(indices.shape, 1, "indices")[0],
    ),
  kernel({ input_handle, indices }, { element_dtype }, { shapes }) {
    const list = listOf(input_handle);
    const items = intsOf(indices).map((index) => list.items.get(list.checkIndex(index)));
    return stackItems(element_dtype, withoutFirstAxis(shapes, "the result"), items.length, [...items.entries()]);
  },
  gradient: {
    saves: ["indices"],
    input_handle(upstream, { input_handle, indices }, { element_dtype }) {
      // An item that was read twice gets both gradients.
      const { y: distinct, idx } = Unique({ x: indices });
      const tensor = UnsortedSegmentSum({ data: upstream, segment_ids: idx, num_segments: Size({ input: distinct }) });
      const holes = holesLike(input_handle, element_dtype);
      return TensorListScatterIntoExistingList({ input_handle: holes, tensor, indices: distinct });
    },
  },
});

type Scattered<T> = Readonly<Record<"tensor" | "indices", T>>;

function scatterShape({ tensor, indices }: Scattered<TensorInfo>, elementShape: PartialShape): Shape {
  checkRows(tensor, elementShape);
  const [count] = withRank(indices.shape, 1, "indices");
  mergeDims(count, tensor.shape?.[0] ?? UNKNOWN, "the numbers of indices and of rows");
  return [];
}

function scatter(list: TensorList, { tensor, indices }: Scattered<HostTensor>): HostTensor {
  const positions = intsOf(indices);
  return rowsOf(tensor)
    .reduce((sofar, row, i) => sofar.with(positions[i], row), list)
    .toTensor();
}

const scatteredGradient = (upstream: Tensor, { tensor, indices }: Scattered<Tensor>): Tensor =>
  TensorListGather(
    { input_handle: upstream, indices, element_shape: rowShapeOf(tensor) },
    { element_dtype: tensor.dtype },
  );

export const TensorListScatter = defineOp("TensorListScatter", {
  inputs: { tensor: "element_dtype", indices: "int32", element_shape: "shape_type" },
  outputs: { output_handle: "variant" },
  attrs: { element_dtype: attr.type(), shape_type: attr.type(indexTypes) },
  carries: ["tensor"],
  copiesItems: true,
  shape: (inputs) => scatterShape(inputs, elementShapeFrom(inputs.element_shape)),
  content: declaredContent,
  kernel: (inputs, attrs) => scatter(new TensorList(contentFor(inputs, attrs), 0), inputs),
  gradient: { saves: ["indices"], tensor: scatteredGradient },
});

export const TensorListScatterV2 = defineOp("TensorListScatterV2", {
  inputs: { tensor: "element_dtype", indices: "int32", element_shape: "shape_type", num_elements: "int32" },
  outputs: { output_handle: "variant" },
  attrs: { element_dtype: attr.type(), shape_type: attr.type(indexTypes) },
  carries: ["tensor"],
  copiesItems: true,
  shape(inputs) {
    const count = knownScalar(inputs.num_elements, "num_elements") ?? UNKNOWN;
    if (count < UNKNOWN) throw invalidArgument(`num_elements must be at least -1, but is ${count}.`);
    return scatterShape(inputs, elementShapeFrom(inputs.element_shape));
  },
  content: declaredContent,
  kernel(inputs, attrs) {
    const count = scalarOf(inputs.num_elements);
    const list = new TensorList(contentFor(inputs, attrs), Math.max(count, 0));
    if (count !== UNKNOWN) for (const index of intsOf(inputs.indices)) list.checkIndex(index);
    return scatter(list, inputs);
  },
  gradient: { saves: ["indices"], tensor: scatteredGradient },
});

export const TensorListScatterIntoExistingList = defineOp("TensorListScatterIntoExistingList", {
  inputs: { input_handle: "variant", tensor: "element_dtype", indices: "int32" },
  outputs: { output_handle: "variant" },
  attrs: { element_dtype: attr.type() },
  carries: ["tensor"],
  copiesItems: true,
  shape: (inputs, { element_dtype }) => scatterShape(inputs, elementShapeOf(inputs.input_handle, element_dtype)),
  content: sameContent,
  kernel: (inputs) => scatter(listOf(inputs.input_handle), inputs),
  gradient: {
    saves: ["indices"],
    all(upstream, forward) {
      const tensor = scatteredGradient(upstream, forward);
      const zeros = { tensor: ZerosLike({ x: tensor }), indices: forward.indices };
      const rest = TensorListScatterIntoExistingList({ input_handle: upstream, ...zeros });
      return { input_handle: resizeLike(rest, forward.input_handle), tensor };
    },
  },
});

export const TensorListSplit = defineOp("TensorListSplit", {
  inputs: { tensor: "element_dtype", element_shape: "shape_type", lengths: "int64" },
  outputs: { output_handle: "variant" },
  attrs: { element_dtype: attr.type(), shape_type: attr.type(indexTypes) },
  shape({ tensor, element_shape, lengths }) {
    withRank(lengths.shape, 1, "lengths");
    checkRows(tensor, withoutFirstAxis(elementShapeFrom(element_shape), "element_shape"));
    return [];
  },
  content: declaredContent,
  kernel(inputs, attrs) {
    const [content, pieces] = [contentFor(inputs, attrs), splitRows(inputs.tensor, inputs.lengths)];
    for (const { shape } of pieces) mergeShapes(shape, content.shape, "each piece and the list's elements");
    return TensorList.of(content, pieces).toTensor();
  },
  gradient: {
    saves: ["lengths"],
    tensor(upstream, { tensor, lengths }, { element_dtype }) {
      const element_shape = ConcatV2({ values: [[UNKNOWN], rowShapeOf(tensor)], axis: 0 });
      return TensorListConcatV2({ input_handle: upstream, element_shape, leading_dims: lengths }, { element_dtype })
        .tensor;
    },
  },
});

type Joined<T> = Readonly<Record<"tensor" | "lengths", T>>;

/** Only the rows' shape counts, since the elements may differ in their first size. */
function concatShapes(list: TensorInfo, dtype: DType, declared: PartialShape): Joined<PartialShape> {
  const anyLength = withFirstAxis(withoutFirstAxis(declared, "element_shape"));
  const row = withoutFirstAxis(elementShapeOf(list, dtype, anyLength), "each element");
  return { tensor: withFirstAxis(row), lengths: [UNKNOWN] };
}

function concat(handle: HostTensor, shape: PartialShape, leading: readonly number[]): Joined<HostTensor> {
  const { rows: all } = listOf(handle);
  if (all && all.rank > 1) {
    const [count, each, ...rest] = all.dims;
    const tensor = all.withShape(commonShape(shape, [[count * each, ...rest]]));
    return { tensor, lengths: fromNumbers("int64", [count], new Array(count).fill(each)) };
  }
  const { content, length, items } = listOf(handle);
  const slots = slotsUpTo(length, (index) => items.get(index));
  const written = new Set(slots.map((item) => item?.dims[0]).filter((rows) => rows !== undefined));
  const rowsOfHole = (index: number): number => {
    const candidates = [content.shape?.[0], leading[index], written.size === 1 ? [...written][0] : undefined];
    const rows = candidates.find((size) => size !== undefined && size >= 0);
    if (rows === undefined) throw invalidArgument(`element ${index} was never written, and nothing tells its length.`);
    return rows;
  };
  const { joined, lengths } = concatItems(content.dtype, withoutFirstAxis(shape, "the result"), slots, rowsOfHole);
  return { tensor: joined, lengths };
}

const concatGradient = {
  saves: ["lengths"],
  input_handle: ({ tensor }: Joined<Tensor>, { lengths }: Joined<Tensor>): Tensor =>
    TensorListSplit({ tensor, element_shape: UNKNOWN, lengths }),
} as const;

export const TensorListConcat = defineOp("TensorListConcat", {
  inputs: { input_handle: "variant" },
  outputs: { tensor: "element_dtype", lengths: "int64" },
  attrs: { element_dtype: attr.type(), element_shape: attr.shape(null) },
  carries: [],
  copiesItems: true,
  shape: ({ input_handle }, { element_dtype, element_shape }) =>
    concatShapes(input_handle, element_dtype, element_shape),
  kernel: ({ input_handle }, _, { shapes }) => concat(input_handle, shapes.tensor, []),
  gradient: concatGradient,
});

export const TensorListConcatV2 = defineOp("TensorListConcatV2", {
  inputs: { input_handle: "variant", element_shape: "shape_type", leading_dims: "int64" },
  outputs: { tensor: "element_dtype", lengths: "int64" },
  attrs: { element_dtype: attr.type(), shape_type: attr.type(indexTypes) },
  carries: [],
  copiesItems: true,
  shape: ({ input_handle, element_shape }, { element_dtype }) =>
    concatShapes(input_handle, element_dtype, elementShapeFrom(element_shape)),
  kernel: ({ input_handle, leading_dims }, _, { shapes }) => concat(input_handle, shapes.tensor, intsOf(leading_dims)),
  gradient: concatGradient,
});
