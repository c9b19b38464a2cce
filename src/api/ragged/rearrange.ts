// Choosing, joining and changing the rows of ragged tensors.

import type { Values } from "../../core/create.ts";
import type { DType, IndexDType } from "../../core/dtypes.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { checkNoMore, checkOptions } from "../../core/options.ts";
import { shapesEqual, withRank } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { Pack } from "../../ops/array/joins.ts";
import { add, mul, reshape } from "../../ops/compose.ts";
import { knownInts } from "../../ops/inference.ts";
import { Cast } from "../../ops/math/cast.ts";
import { RaggedGather } from "../../ops/ragged/gather.ts";
import { operand } from "../math/operands.ts";
import { asInt64, countUpTo, join, positionsOf, take } from "../sparse/operands.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import { splitsOfLengths } from "./partitions.ts";
import type { RaggedLike, RaggedOrDense } from "./ragged-tensor.ts";
import { checkIsRagged, fullRankOf, outerSizeOf, RaggedTensor } from "./ragged-tensor.ts";

/** Applies a function to the flat values, whose number it must keep, and puts the results in the same rows. */
export function mapFlatValues<D extends DType, E extends DType>(
  change: (values: Tensor<D>) => Tensor<E>,
  x: RaggedTensor<D>,
): RaggedTensor<E> {
  return checkIsRagged(x).withFlatValues(change(x.flatValues));
}

/**
 * The rows of `params` at `indices`. Either may be ragged: ragged ids into a dense table give the embedding of each id.
 * A single index gives that one row.
 */
export function gather<D extends DType>(params: RaggedOrDense<D>, indices: RaggedLike<IndexDType>): RaggedTensor<D>;
export function gather<D extends DType>(
  params: RaggedTensor<D>,
  indices: readonly Values<number | bigint>[],
): RaggedTensor<D>;
export function gather<D extends DType>(params: RaggedOrDense<D>, indices: IndexLike): RaggedOrDense<D>;
export function gather(params: RaggedOrDense, indices: RaggedTensor | IndexLike, ...rest: never[]): RaggedOrDense {
  checkNoMore("gather", rest);
  if (indices instanceof RaggedTensor) return indices.withValues(gather(params, indices.values as Tensor));
  if (!(params instanceof RaggedTensor)) return take(params, indices);
  const rows = asInt64(indices);
  const { output_dense_values, output_nested_splits } = RaggedGather(
    { params_nested_splits: params.nestedRowSplits, params_dense_values: params.flatValues, indices: rows },
    { OUTPUT_RAGGED_RANK: rows.rank + params.raggedRank - 1 },
  );
  if (output_nested_splits.length === 0) return output_dense_values;
  return RaggedTensor.fromNestedRowSplits(output_dense_values, output_nested_splits);
}

/** Keeps the values whose flag is true, each in its own row. `mask` has the same rows as `x`. */
export function booleanMask<D extends DType>(x: RaggedTensor<D>, mask: RaggedTensor<"bool">): RaggedTensor<D> {
  const [values, flags] = [checkIsRagged(x).values as RaggedOrDense<D>, checkIsRagged(mask).values];
  const [own, other] = [x, mask].map(({ rowSplits }) => knownInts(rowSplits.info()));
  if (own && other && !shapesEqual(own, other))
    throw invalidArgument("ragged.booleanMask: the rows of the mask and of the tensor differ in length.");
  if (flags instanceof RaggedTensor)
    return x.withValues(booleanMask(values as RaggedTensor<D>, flags as RaggedTensor<"bool">));
  withRank(flags.partialShape, 1, "ragged.booleanMask: the flat values of the mask");
  const keptBefore = splitsOfLengths(Cast({ x: flags }, { DstT: "int64" }));
  return RaggedTensor.fromRowSplits(gather(values, positionsOf(flags)), take(keptBefore, x.rowSplits));
}

/** `x` with at least `raggedRank` ragged dimensions. */
function raggedUpTo(x: RaggedOrDense, raggedRank: number): RaggedOrDense {
  if (raggedRank <= 0) return x;
  const rows = x instanceof RaggedTensor ? x : RaggedTensor.fromTensor(x);
  return rows.withValues(raggedUpTo(rows.values, raggedRank - 1));
}

function joinRows(inputs: readonly RaggedOrDense[]): RaggedOrDense {
  if (!inputs.some((x) => x instanceof RaggedTensor)) return join(inputs as Tensor[]);
  const rows = inputs.map((x) => raggedUpTo(x, 1) as RaggedTensor);
  return RaggedTensor.fromRowLengths(joinRows(rows.map((x) => x.values)), join(rows.map((x) => x.rowLengths())));
}

/** The first row of each input, then the second of each, and so on. The inputs must have equally many. */
function interleaveRows(inputs: readonly RaggedTensor[]): RaggedTensor {
  const starts = splitsOfLengths(Pack({ values: inputs.map((x) => x.nrows()) }));
  const order = Pack({ values: inputs.map((x, i) => add(countUpTo(x.nrows()), take(starts, i))) }, { axis: 1 });
  return gather(joinRows(inputs), reshape(order, [-1])) as RaggedTensor;
}

/** The inputs of `concat` or `stack`, which must have one rank. */
function checkJoin(
  name: string,
  given: readonly (RaggedOrDense | Values)[],
  axis: number,
): { inputs: RaggedOrDense[]; rank: number } {
  const dtype = given.find((x) => x instanceof RaggedTensor || x instanceof Tensor)?.dtype;
  const inputs = given.map((x) => (x instanceof RaggedTensor ? x : operand(x, dtype)));
  const ranks = [...new Set(inputs.map(fullRankOf))];
  if (ranks.length !== 1)
    throw invalidArgument(`ragged.${name} needs tensors of one rank, but the ranks are [${ranks.join(", ")}].`);
  if (axis !== 0 && axis !== 1) throw unimplemented(`ragged.${name} supports the axes 0 and 1, but axis is ${axis}.`);
  return { inputs, rank: ranks[0] };
}

export interface RaggedJoinOptions {
  /** 0 by default. */
  readonly axis?: 0 | 1;
}

/** Joins tensors of rank 2 or more: one after another on axis 0, or row by row on axis 1. */
export function concat<D extends DType = "float32">(
  values: readonly (RaggedTensor<D> | TensorLike<D>)[],
  options: RaggedJoinOptions = {},
): RaggedTensor<D> {
  const { axis = 0 } = checkOptions("ragged.concat", options, ["axis"]);
  const inputs = checkJoin("concat", values as RaggedOrDense[], axis).inputs.map(
    (x) => raggedUpTo(x, 1) as RaggedTensor,
  );
  if (axis === 0) return joinRows(inputs) as RaggedTensor<D>;
  const rows = interleaveRows(inputs);
  const splits = take(rows.rowSplits, mul(countUpTo(add(inputs[0].nrows(), 1)), inputs.length));
  return RaggedTensor.fromRowSplits(rows.values as RaggedOrDense<D>, splits);
}

/** Stacks tensors of one rank, whose sizes may differ, along a new axis. */
export function stack<D extends DType = "float32">(
  values: readonly (RaggedTensor<D> | TensorLike<D>)[],
  options: RaggedJoinOptions = {},
): RaggedTensor<D> {
  const { axis = 0 } = checkOptions("ragged.stack", options, ["axis"]);
  const { inputs, rank } = checkJoin("stack", values as RaggedOrDense[], axis);
  if (rank === 0)
    throw invalidArgument("ragged.stack needs tensors of at least rank 1, but got scalars. Use tf.stack.");
  const parts = inputs.map((x) => raggedUpTo(x, rank - 1));
  if (axis === 0)
    return RaggedTensor.fromRowLengths(joinRows(parts) as RaggedOrDense<D>, Pack({ values: parts.map(outerSizeOf) }));
  const rows =
    rank === 1 ? reshape(Pack({ values: parts as Tensor[] }, { axis }), [-1]) : interleaveRows(parts as RaggedTensor[]);
  return RaggedTensor.fromRowSplits(
    rows as RaggedOrDense<D>,
    mul(countUpTo(add(outerSizeOf(parts[0]), 1)), parts.length),
  );
}
