// A ragged tensor, or each of its rows, as one variant. `tf.map_fn` passes ragged rows through a loop in this form.

import { attr } from "../../core/attrs.ts";
import { type DType, type Handle, indexTypes } from "../../core/dtypes.ts";
import { blank, copyElements, fromNumbers, intsOf } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { indicesUpTo, mergeShapes, type Shape, sizeOf, UNKNOWN, withRank, withRankAtLeast } from "../../core/shape.ts";
import { HostTensor, type Tensor } from "../../core/tensor.ts";
import { shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { GatherV2 } from "../indexing/gather.ts";
import { shapeFrom } from "../inference.ts";
import { addItems, checkHandle, Variant, zerosOf } from "../lists/variant.ts";

class RaggedValue extends Variant {
  readonly content = undefined;
  readonly splits: readonly number[][];
  readonly values: HostTensor;

  constructor(splits: readonly number[][], values: HostTensor) {
    super();
    [this.splits, this.values] = [splits, values];
  }

  zeros(): Variant {
    return new RaggedValue(this.splits, zerosOf(this.values));
  }

  plus(other: Variant): Variant {
    return new RaggedValue(
      this.splits,
      addItems(this.values, checkHandle(other, RaggedValue, "a ragged tensor").values),
    );
  }

  get rowCount(): number {
    return this.splits.length > 0 ? this.splits[0].length - 1 : this.values.dims[0];
  }

  row(index: number): RaggedValue {
    let [start, end] = [index, index + 1];
    const splits = this.splits.map((all) => {
      const own = all.slice(start, end + 1);
      [start, end] = [all[start], all[end]];
      return own.map((split) => split - start);
    });
    const inner = this.values.dims.slice(1);
    const values = blank(this.values.dtype, splits.length > 0 ? [end - start, ...inner] : inner);
    copyElements(this.values, start * sizeOf(inner), values, 0, values.size);
    return new RaggedValue(splits.slice(1), values);
  }
}

const itemsOf = ({ storage }: HostTensor, dtype: DType): RaggedValue[] =>
  (storage as Handle[]).map((handle) => {
    const item = checkHandle(handle, RaggedValue, "a ragged tensor");
    if (item.values.dtype !== dtype)
      throw invalidArgument(`the values are ${item.values.dtype}, but are wanted as ${dtype}.`);
    return item;
  });

/** The items' values, one after another. */
function joinValues(items: readonly RaggedValue[], dtype: DType, shape: Shape): HostTensor {
  const [result, total] = [blank(dtype, shape), items.reduce((sum, { values }) => sum + values.size, 0)];
  if (total !== result.size) throw invalidArgument(`the variants hold ${total} values, but ${result.size} are wanted.`);
  let at = 0;
  for (const { values } of items) {
    copyElements(values, 0, result, at, values.size);
    at += values.size;
  }
  return result;
}

function splitsFrom(lengths: readonly number[]): number[] {
  let end = 0;
  return [0, ...lengths].map((length) => (end += length));
}

const typeAttrs = { Tvalues: attr.type(), Tsplits: attr.type(indexTypes, "int64") };

export const RaggedTensorToVariant = defineOp("RaggedTensorToVariant", {
  inputs: { rt_nested_splits: "RAGGED_RANK * Tsplits", rt_dense_values: "Tvalues" },
  outputs: { encoded_ragged: "variant" },
  attrs: { RAGGED_RANK: attr.int(undefined, { minimum: 0 }), ...typeAttrs, batched_input: attr.bool() },
  shape({ rt_nested_splits, rt_dense_values }, { batched_input, RAGGED_RANK }) {
    const [first] = rt_nested_splits.map(({ shape }) => withRank(shape, 1, "rt_nested_splits")[0]);
    const values = withRankAtLeast(rt_dense_values.shape, Number(batched_input || RAGGED_RANK > 0), "rt_dense_values");
    if (!batched_input) return [];
    return [first === undefined ? (values?.[0] ?? UNKNOWN) : Math.max(first - 1, UNKNOWN)];
  },
  kernel({ rt_nested_splits, rt_dense_values }, { batched_input }) {
    const whole = new RaggedValue(rt_nested_splits.map(intsOf), rt_dense_values);
    for (const [level, splits] of whole.splits.entries()) {
      const count = level + 1 < whole.splits.length ? whole.splits[level + 1].length - 1 : rt_dense_values.dims[0];
      if (splits[0] !== 0 || splits.at(-1) !== count || splits.some((split, i) => split < splits[i - 1]))
        throw invalidArgument(`rt_nested_splits[${level}] must rise from 0 to ${count}.`);
    }
    if (!batched_input) return new HostTensor("variant", [], [whole]);
    return new HostTensor(
      "variant",
      [whole.rowCount],
      indicesUpTo(whole.rowCount).map((row) => whole.row(row)),
    );
  },
  gradient: {
    saves: ["rt_nested_splits"],
    rt_dense_values(
      encoded_ragged_grad,
      { rt_nested_splits: [first, ...rest], rt_dense_values },
      { Tvalues, Tsplits },
    ): Tensor {
      const row_splits = rest.reduce((indices, params) => GatherV2({ params, indices, axis: 0 }), first) ?? 0;
      return RaggedTensorToVariantGradient(
        { encoded_ragged_grad, row_splits, dense_values_shape: shapeOf(rt_dense_values) },
        { Tvalues, Tsplits },
      );
    },
  },
});

export const RaggedTensorToVariantGradient = defineOp("RaggedTensorToVariantGradient", {
  inputs: { encoded_ragged_grad: "variant", row_splits: "Tsplits", dense_values_shape: "int32" },
  outputs: { dense_values_grad: "Tvalues" },
  attrs: typeAttrs,
  shape: ({ dense_values_shape }) => shapeFrom(dense_values_shape, "dense_values_shape"),
  kernel: ({ encoded_ragged_grad }, { Tvalues }, { shapes }) =>
    joinValues(itemsOf(encoded_ragged_grad, Tvalues), Tvalues, shapes),
});

/** The items as the elements of a batch. With `isDense`, they are stacked and add no splits. */
function stacked(
  items: readonly RaggedValue[],
  batch: Shape,
  rank: number,
  dtype: DType,
  isDense: boolean,
): RaggedValue {
  const innerOf = ({ values }: RaggedValue): Shape =>
    isDense ? values.dims : (withRankAtLeast(values.dims, 1, "an item")?.slice(1) ?? []);
  const inner = items.length > 0 ? innerOf(items[0]) : [];
  for (const item of items) mergeShapes(innerOf(item), inner, "the items' inner sizes");
  if (isDense) return new RaggedValue([], joinValues(items, dtype, [...batch, ...inner]));
  const lengths = [
    ...batch.slice(1).map((size, axis) => new Array<number>(sizeOf(batch.slice(0, axis + 1))).fill(size)),
    items.map(({ rowCount }) => rowCount),
    ...indicesUpTo(rank).map((level) =>
      items.flatMap(({ splits }) => splits[level].slice(1).map((end, i) => end - splits[level][i])),
    ),
  ];
  const count = items.reduce((sum, { values }) => sum + values.dims[0], 0);
  return new RaggedValue(lengths.map(splitsFrom), joinValues(items, dtype, [count, ...inner]));
}

export const RaggedTensorFromVariant = defineOp("RaggedTensorFromVariant", {
  inputs: { encoded_ragged: "variant" },
  outputs: { output_nested_splits: "output_ragged_rank * Tsplits", output_dense_values: "Tvalues" },
  attrs: {
    input_ragged_rank: attr.int(undefined, { minimum: -1 }),
    output_ragged_rank: attr.int(undefined, { minimum: 0 }),
    ...typeAttrs,
  },
  shape: (_, { output_ragged_rank }) => ({
    output_nested_splits: indicesUpTo(output_ragged_rank).map(() => [UNKNOWN]),
    output_dense_values: null,
  }),
  kernel({ encoded_ragged: encoded }, { input_ragged_rank, output_ragged_rank: wanted, Tvalues, Tsplits }) {
    const rank = input_ragged_rank < 0 ? Math.max(wanted - encoded.rank, 0) : input_ragged_rank;
    const items = itemsOf(encoded, Tvalues);
    if (wanted !== rank + encoded.rank && (wanted > 0 || rank > 0))
      throw invalidArgument(`output_ragged_rank must be ${rank + encoded.rank}, but is ${wanted}.`);
    if (items.some(({ splits }) => splits.length !== rank))
      throw invalidArgument(`each variant must have the ragged rank ${rank}.`);
    const { splits, values } =
      encoded.rank === 0 ? items[0] : stacked(items, encoded.dims, rank, Tvalues, wanted === 0);
    return {
      output_nested_splits: splits.map((own) => fromNumbers(Tsplits, [own.length], own)),
      output_dense_values: values,
    };
  },
  gradient: {
    saves: ["output_nested_splits"],
    encoded_ragged(
      upstream,
      { encoded_ragged, output_nested_splits },
      { input_ragged_rank, output_ragged_rank, Tsplits },
    ): Tensor {
      const rank =
        encoded_ragged.partialShape?.length ??
        (input_ragged_rank < 0 ? UNKNOWN : output_ragged_rank - input_ragged_rank);
      if (rank !== 0 && rank !== 1) throw unimplemented("there is one only for a scalar or a vector of variants.");
      return RaggedTensorToVariant(
        { rt_nested_splits: output_nested_splits, rt_dense_values: upstream.output_dense_values },
        { batched_input: rank === 1, Tsplits },
      );
    },
  },
});
