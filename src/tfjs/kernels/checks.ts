// Checks whose errors programs may match, since TF.js's back ends all word them alike. Our ops make the same checks, and
// more, in other words.

import * as tfjs from "@tensorflow/tfjs-core";
import { intsOf, numbersOf } from "../../core/elements.ts";
import { sizeOf } from "../../core/shape.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import type { KernelInputs } from "./kernel.ts";

const { backend_util: messages } = tfjs;

function refuse(message: string): never {
  throw new Error(message);
}

const valuesOf = (tensor: Tensor): number[] => intsOf(tensor.host());
const firstFall = (list: readonly number[]): number => list.findIndex((value, i) => value < list[i - 1]);

/** Refuses a gather's bad index in the call itself, if the indices are known by then. Otherwise reading the result does. */
export function checkGather(x: tfjs.TensorInfo, axis: number, indices: HostTensor | undefined): void {
  const size = x.shape[tfjs.util.parseAxisParam(axis, x.shape)[0]];
  for (const index of indices ? numbersOf(indices) : [])
    if (index < 0 || index >= size) refuse(`GatherV2: the index value ${index} is not in [0, ${size - 1}]`);
}

export function checkRaggedGather(splitTensors: readonly Tensor[], values: Tensor, indices: Tensor): void {
  if (values.rank === 0) refuse("params.rank must be nonzero");
  const levels = splitTensors.map(valuesOf);
  for (const [level, splits] of levels.entries()) {
    if (splits.length === 0) refuse("Ragged splits may not be empty");
    if (splits[0] < 0) refuse("Ragged splits must be non-negative");
    if (splits[splits.length - 1] > (levels[level + 1]?.length ?? values.dims[0]))
      refuse("Ragged splits must not point past values");
    if (firstFall(splits) >= 0) refuse("Ragged splits must be sorted in ascending order");
  }
  const rows = (levels[0]?.length ?? 0) - 1;
  for (const [i, index] of valuesOf(indices).entries()) {
    if (index >= 0 && index < rows) continue;
    const place = tfjs.util.indexToLoc(i, indices.rank, tfjs.util.computeStrides([...indices.dims]));
    refuse(`indices[${place}] = ${index} is not in [0, ${rows})`);
  }
}

export function checkRaggedRange({ starts, limits, deltas }: KernelInputs): void {
  for (const [name, { rank }] of Object.entries({ starts, limits, deltas }))
    if (rank > 1) refuse(`${name} must be a scalar or vector`);
  const lengths = new Set([starts, limits, deltas].flatMap(({ dims }) => dims));
  if (lengths.size > 1) refuse("starts, limits, and deltas must have the same shape");
  const [lists, [rows = 1], most] = [[starts, limits, deltas].map(valuesOf), lengths, 2 ** 31 - 1];
  for (let row = 0; row < rows; row++) {
    const [start, limit, delta] = lists.map((list) => list[row] ?? list[0]);
    if (delta === 0) refuse("Requires delta != 0");
    if ((limit - start) / delta > most) refuse(`Requires ((limit - start) / delta) <= ${most}`);
  }
}

export function checkRaggedShape({ shape, values }: KernelInputs, partitionTypes: readonly string[]): void {
  if (shape.rank === 0) return;
  const raggedRank = messages.getRaggedRank(messages.getRowPartitionTypesHelper([...partitionTypes]));
  messages.combineRaggedTensorToTensorShapes(raggedRank, valuesOf(shape), [...values.dims]);
}

export function checkSparseRows({ indices, denseShape }: KernelInputs): void {
  if (indices.rank !== 2) return;
  const [[rows], [count, rank], coordinates] = [valuesOf(denseShape), indices.dims, valuesOf(indices)];
  if (rows === 0 && count > 0) refuse(messages.getSparseFillEmptyRowsIndicesDenseShapeMismatch(count));
  for (let i = 0; i < count; i++) {
    const row = coordinates[i * rank];
    if (row < 0) refuse(messages.getSparseFillEmptyRowsNegativeIndexErrorMessage(i, row));
    if (row >= rows) refuse(messages.getSparseFillEmptyRowsOutOfRangeIndexErrorMessage(i, row, rows));
  }
}

export function checkSparseReshape({ inputShape, newShape }: KernelInputs): void {
  const [from, to] = [valuesOf(inputShape), valuesOf(newShape)];
  const [free, lastFree, negative] = [to.indexOf(-1), to.lastIndexOf(-1), to.findIndex((size) => size < -1)];
  if (free !== lastFree) refuse(messages.getSparseReshapeMultipleNegativeOneOutputDimErrorMessage(free, lastFree));
  if (negative >= 0) refuse(messages.getSparseReshapeNegativeOutputDimErrorMessage(negative, to[negative]));
  const known = to.map(Math.abs);
  if (free < 0) {
    if (sizeOf(from) !== sizeOf(to)) refuse(messages.getSparseReshapeInputOutputMismatchErrorMessage(from, to));
  } else if (sizeOf(known) === 0) refuse(messages.getSparseReshapeEmptyTensorZeroOutputDimErrorMessage());
  else if (sizeOf(from) % sizeOf(known)) refuse(messages.getSparseReshapeInputOutputMultipleErrorMessage(from, known));
}

export function checkSegments({ data, indices, segmentIds }: KernelInputs): void {
  const ids = valuesOf(segmentIds);
  const count = ids[ids.length - 1] + 1;
  if (count <= 0) refuse(messages.getSparseSegmentReductionNegativeSegmentIdsErrorMessage());
  for (const [i, index] of valuesOf(indices).entries()) {
    if (ids[i + 1] < ids[i]) refuse(messages.getSparseSegmentReductionNonIncreasingSegmentIdsErrorMessage());
    if (ids[i + 1] !== ids[i] && (ids[i] < 0 || ids[i] >= count))
      refuse(messages.getSparseSegmentReductionSegmentIdOutOfRangeErrorMessage(ids[i], count));
    if (index < 0 || index >= data.dims[0])
      refuse(messages.getSparseSegmentReductionIndicesOutOfRangeErrorMessage(i, index, data.dims[0]));
  }
}

export function checkNGramSplits({ data, dataSplits }: KernelInputs): void {
  const [splits, { size }] = [valuesOf(dataSplits), data];
  if (splits.length === 0) return;
  if (splits[0] !== 0) refuse(`First split value must be 0, got ${splits[0]}`);
  const bad = splits.findIndex((split, i) => split < splits[i - 1] || split > size);
  if (bad >= 0) refuse(`Invalid split value ${splits[bad]}, must be in [${splits[bad - 1]}, ${size}]`);
  if (splits.at(-1) !== size) refuse(`Last split value must be data size. Expected ${size}, got ${splits.at(-1)}`);
}
