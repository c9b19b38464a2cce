// Decodes the buffer of a constant tensor.

import { fromRawBytes } from "../../core/create.ts";
import { type DType, dtypes, type Storage } from "../../core/dtypes.ts";
import { blank, copyElements, fromStrings } from "../../core/elements.ts";
import { dataLoss } from "../../core/errors.ts";
import { formatShape, type Shape, sizeOf } from "../../core/shape.ts";
import { HostTensor } from "../../core/tensor.ts";
import { viewOf } from "../data-view.ts";
import { SPARSE_INDEX_VECTORS, type Tensor } from "./schema.ts";

type StoredTensor = typeof Tensor.absent;

/** Four-bit integers become int8, since no tensor is narrower. */
export const dtypeOf = (type: StoredTensor["type"]): DType => (type === "int4" ? "int8" : type);

/** A count, an offset for each string and one for the end, and then the strings. */
function stringsIn(data: Uint8Array, shape: Shape): HostTensor {
  const word = (index: number): number => viewOf(data).getInt32(4 * index, true);
  const count = sizeOf(shape);
  if (data.length < 4 * (count + 2) || word(0) !== count) throw dataLoss(`it does not hold ${count} strings.`);
  const strings = Array.from({ length: count }, (_, i) => {
    const [start, end] = [word(i + 1), word(i + 2)];
    if (start < 0 || start > end || end > data.length) throw dataLoss(`string ${i} lies outside its buffer.`);
    return data.subarray(start, end);
  });
  return fromStrings(shape, strings);
}

/** The first of each pair is in the low half of the byte. */
function nibblesIn(data: Uint8Array, shape: Shape): HostTensor {
  const tensor = blank("int8", shape);
  const values = tensor.storage;
  for (let i = 0; i < values.length; i++) values[i] = (data[i >> 1] << (i & 1 ? 24 : 28)) >> 28;
  return tensor;
}

const bytesOfEach = (type: StoredTensor["type"]): number => (type === "int4" ? 0.5 : dtypes[type].bytes);

function elementsIn(data: Uint8Array, type: StoredTensor["type"], shape: Shape): HostTensor {
  if (type === "string") return stringsIn(data, shape);
  const needed = Math.ceil(sizeOf(shape) * bytesOfEach(type));
  if (data.length < needed || bytesOfEach(type) === 0)
    throw dataLoss(`${type} ${formatShape(shape)} takes ${needed} bytes, but its buffer has ${data.length}.`);
  if (type === "int4") return nibblesIn(data, shape);
  const { array, width } = dtypes[type];
  if (!array || type === "bool" || data.byteOffset % array.BYTES_PER_ELEMENT !== 0)
    return fromRawBytes(data.subarray(0, needed), type, shape);
  // A view, so that the weights are held once.
  return new HostTensor(type, shape, new array(data.buffer, data.byteOffset, sizeOf(shape) * width) as Storage);
}

/**
 * A sparse tensor is a tree with a level for each axis, and then one for each axis of its blocks. A level is dense, or
 * lists its indices as compressed sparse rows do.
 */
function densified(data: Uint8Array, { type, shape, sparsity }: StoredTensor): HostTensor {
  const { traversalOrder, blockMap, dimensions } = sparsity;
  const rank = shape.length;
  const isComplete = traversalOrder.toSorted((a, b) => a - b).every((axis, i) => axis === i);
  if (!isComplete || traversalOrder.length !== rank + blockMap.length || dimensions.length !== traversalOrder.length)
    throw dataLoss("its sparse levels do not match its axes.");
  const blockSize = (axis: number): number =>
    blockMap.includes(axis) ? dimensions[traversalOrder.indexOf(rank + blockMap.indexOf(axis))].denseSize : 1;
  const levels = dimensions.map(({ isSparse, segments, segmentsType, indices, indicesType }, level) => {
    const isInBlock = traversalOrder[level] >= rank;
    const axis = isInBlock ? blockMap[traversalOrder[level] - rank] : traversalOrder[level];
    const size = isInBlock ? blockSize(axis) : shape[axis] / blockSize(axis);
    if (!Number.isInteger(shape[axis] / blockSize(axis)) || size < 1) throw dataLoss("its blocks do not fill it.");
    const [starts, positions] = (
      [
        [segments, segmentsType],
        [indices, indicesType],
      ] as const
    ).map(([read, code]) => {
      const member = SPARSE_INDEX_VECTORS.get(code);
      return member ? read(member).values : [];
    });
    return {
      isSparse,
      size,
      starts,
      positions,
      stride: sizeOf(shape.slice(axis + 1)) * (isInBlock ? 1 : blockSize(axis)),
    };
  });
  const stored = elementsIn(data, type, [Math.floor(data.length / bytesOfEach(type))]);
  const dense = blank(stored.dtype, shape);
  const visit = (level: number, entry: number, offset: number): void => {
    if (level === levels.length) {
      if (entry >= stored.size) throw dataLoss("it lists more sparse entries than it stores.");
      copyElements(stored, entry, dense, offset);
      return;
    }
    const { isSparse, size, starts, positions, stride } = levels[level];
    const [first, end] = isSparse ? [starts[entry], starts[entry + 1]] : [entry * size, (entry + 1) * size];
    if (!(first >= 0 && first <= end)) throw dataLoss("its sparse segments are out of order.");
    for (let child = first; child < end; child++) {
      const index = isSparse ? positions[child] : child - first;
      if (!(index >= 0 && index < size)) throw dataLoss("a sparse index lies outside its axis.");
      visit(level + 1, child, offset + index * stride);
    }
  };
  visit(0, 0, 0);
  return dense;
}

export const constantIn = (data: Uint8Array, tensor: StoredTensor): HostTensor =>
  tensor.sparsity.dimensions.length > 0 ? densified(data, tensor) : elementsIn(data, tensor.type, tensor.shape);
