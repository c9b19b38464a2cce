import { describeValue, fromValues, type Values } from "../../core/create.ts";
import type { DType, IndexDType } from "../../core/dtypes.ts";
import { numbersOf, scalarOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatValues } from "../../core/format.ts";
import { Composite } from "../../core/nest.ts";
import { checkNoMore, checkOptions } from "../../core/options.ts";
import {
  exposeShape,
  formatShape,
  guardSize,
  indicesUpTo,
  type PartialShape,
  type Shape,
  type ShapeLike,
  toPartialShape,
  UNKNOWN,
  withRank,
  withRankAtLeast,
} from "../../core/shape.ts";
import { type Element, HostTensor, type Nested, Tensor } from "../../core/tensor.ts";
import { Pack } from "../../ops/array/joins.ts";
import { BroadcastTo, ExpandDims } from "../../ops/array/shapes.ts";
import { Slice } from "../../ops/array/slices.ts";
import { add, shapeOf, sub } from "../../ops/compose.ts";
import { GatherNd } from "../../ops/indexing/gather.ts";
import { Where } from "../../ops/indexing/positions.ts";
import { Less } from "../../ops/math/comparison.ts";
import { Maximum, Minimum } from "../../ops/math/selection.ts";
import { RaggedTensorToSparse, RaggedTensorToTensor } from "../../ops/ragged/conversions.ts";
import { checkedSplits, rowCountOf, splitsFromRowIds, splitsTensor, uniformLevels } from "../../ops/ragged/splits.ts";
import { operand } from "../math/operands.ts";
import { asInt64, countUpTo, fillValue, join, sizeAlong, take } from "../sparse/operands.ts";
import { checkIsSparse } from "../sparse/parts.ts";
import { SparseTensor } from "../sparse/sparse-tensor.ts";
import type { ImpliedDType } from "../tensors.ts";
import type { IndexLike, TensorLike, UncheckedTensor } from "../types.ts";
import { countsUpTo, largest, rowLimits, rowStarts, splitsOfLengths, unpaddedLengths } from "./partitions.ts";

/** A tensor of dtype `D`, ragged or not. */
export type RaggedOrDense<D extends DType = DType> = RaggedTensor<D> | Tensor<D>;

/** A ragged tensor of dtype `D`, or one whose dtype the compiler does not know exactly. */
export type RaggedLike<D extends DType = DType> =
  RaggedTensor<D> | (RaggedTensor & { readonly flatValues: UncheckedTensor });

export interface FromTensorOptions<D extends DType = DType> {
  /** How much of each row to keep. */
  readonly lengths?: IndexLike;
  /** A value to drop from the end of each row. */
  readonly padding?: TensorLike<D>;
}

export interface ToTensorOptions<D extends DType = DType> {
  /** What short rows are padded with: zero, false or the empty string by default. */
  readonly defaultValue?: TensorLike<D>;
  /** Pads or cuts the rows to this shape. A size of `null` or -1 is that of the longest row. */
  readonly shape?: ShapeLike | Tensor<IndexDType>;
}

/** A longer row shows only its first and last few entries. */
const MAX_SHOWN_IN_FULL = 20;
const EDGE_ENTRIES = 3;

/** A tensor whose rows differ in length: row `i` is `values` from `rowSplits[i]` up to `rowSplits[i + 1]`. */
export class RaggedTensor<D extends DType = DType> extends Composite {
  /** All the rows, joined. It is itself ragged when there are several ragged dimensions. */
  readonly values: RaggedOrDense<D>;
  readonly rowSplits: Tensor<"int64">;

  private constructor(values: RaggedOrDense<D>, rowSplits: Tensor<"int64">) {
    super();
    this.values = values;
    this.rowSplits = rowSplits;
  }

  /** Cuts `values` into rows at `rowSplits`, which rise from 0 to the number of values. */
  static fromRowSplits<D extends DType>(values: RaggedOrDense<D>, rowSplits: IndexLike): RaggedTensor<D>;
  static fromRowSplits<V extends Values>(values: V, rowSplits: IndexLike): RaggedTensor<ImpliedDType<V>>;
  static fromRowSplits(values: RaggedOrDense | Values, rowSplits: IndexLike): RaggedTensor {
    const [inner, splits] = [asRaggedOrDense(values), asInt64(rowSplits)];
    const count = withRankAtLeast(inner.staticShape, 1, "values")?.[0] ?? UNKNOWN;
    rowCountOf(splits.info());
    // Splits that are not known yet are checked by the ops that use them.
    const { value } = splits.info();
    if (value) checkedSplits(value, count);
    return new RaggedTensor(inner, splits);
  }

  /** Cuts `values` into rows of the given lengths. */
  static fromRowLengths<D extends DType>(values: RaggedOrDense<D>, rowLengths: IndexLike): RaggedTensor<D>;
  static fromRowLengths<V extends Values>(values: V, rowLengths: IndexLike): RaggedTensor<ImpliedDType<V>>;
  static fromRowLengths(values: RaggedOrDense | Values, rowLengths: IndexLike): RaggedTensor {
    return RaggedTensor.fromRowSplits(asRaggedOrDense(values), splitsOfLengths(asInt64(rowLengths)));
  }

  /** Puts each value in the row that it names. The ids must be in order; `nrows` allows for empty rows at the end. */
  static fromValueRowIds<D extends DType>(
    values: RaggedOrDense<D>,
    valueRowIds: IndexLike,
    options?: { readonly nrows?: IndexLike },
  ): RaggedTensor<D>;
  static fromValueRowIds<V extends Values>(
    values: V,
    valueRowIds: IndexLike,
    options?: { readonly nrows?: IndexLike },
  ): RaggedTensor<ImpliedDType<V>>;
  static fromValueRowIds(
    values: RaggedOrDense | Values,
    valueRowIds: IndexLike,
    options: { readonly nrows?: IndexLike } = {},
  ): RaggedTensor {
    const { nrows } = checkOptions("RaggedTensor.fromValueRowIds", options, ["nrows"]);
    const ids = asInt64(valueRowIds);
    withRank(ids.partialShape, 1, "valueRowIds");
    const count = nrows === undefined ? largest(add(ids, 1)) : asInt64(nrows);
    const [knownIds, knownRows] = [ids.info().value, count.info().value];
    const splits =
      knownIds && knownRows
        ? splitsTensor("int64", splitsFromRowIds(numbersOf(knownIds), scalarOf(knownRows)))
        : join([[0], countsUpTo(ids, count)]);
    return RaggedTensor.fromRowSplits(asRaggedOrDense(values), splits);
  }

  /** A tensor with a ragged dimension for each list of splits, from the outermost. */
  static fromNestedRowSplits<D extends DType>(
    flatValues: Tensor<D>,
    nestedRowSplits: readonly IndexLike[],
  ): RaggedTensor<D>;
  static fromNestedRowSplits<V extends Values>(
    flatValues: V,
    nestedRowSplits: readonly IndexLike[],
  ): RaggedTensor<ImpliedDType<V>>;
  static fromNestedRowSplits(flatValues: Tensor | Values, nestedRowSplits: readonly IndexLike[]): RaggedTensor {
    if (nestedRowSplits.length === 0) throw invalidArgument("A ragged tensor needs at least one list of row splits.");
    const cut = (values: RaggedOrDense, splits: IndexLike): RaggedTensor => RaggedTensor.fromRowSplits(values, splits);
    return nestedRowSplits.reduceRight<RaggedOrDense>(cut, operand(flatValues)) as RaggedTensor;
  }

  /** The rows of a dense tensor: whole, cut to `lengths`, or without their `padding`. */
  static fromTensor<D extends DType>(tensor: Tensor<D>, options?: FromTensorOptions<NoInfer<D>>): RaggedTensor<D>;
  static fromTensor<V extends Values>(tensor: V, options?: FromTensorOptions): RaggedTensor<ImpliedDType<V>>;
  static fromTensor(tensor: Tensor | Values, options: FromTensorOptions = {}): RaggedTensor {
    const { lengths, padding } = checkOptions("RaggedTensor.fromTensor", options, ["lengths", "padding"]);
    const dense = operand(tensor);
    withRankAtLeast(dense.partialShape, 2, "RaggedTensor.fromTensor: the tensor");
    if (lengths !== undefined && padding !== undefined)
      throw invalidArgument("RaggedTensor.fromTensor takes lengths or padding, but was given both.");
    const width = sizeAlong(dense, 1);
    const wanted = padding === undefined ? asInt64(lengths ?? width) : unpaddedLengths(dense, padding);
    const perRow = BroadcastTo({ input: wanted, shape: take(shapeOf(dense), [0]) });
    const kept = Maximum({ x: Minimum({ x: perRow, y: width }), y: 0 });
    const indices = Where({ input: Less({ x: countUpTo(width), y: ExpandDims({ input: kept, dim: 1 }) }) });
    return RaggedTensor.fromRowLengths(GatherNd({ params: dense, indices }), kept);
  }

  /** The stored values in each row of a sparse matrix, whose entries must be in order. */
  static fromSparse<D extends DType>(sparse: SparseTensor<D>): RaggedTensor<D> {
    withRank(checkIsSparse(sparse).staticShape, 2, "RaggedTensor.fromSparse: the sparse tensor");
    return RaggedTensor.fromValueRowIds(sparse.values, take(sparse.indices, 0, 1), {
      nrows: take(sparse.denseShape, 0),
    });
  }

  get dtype(): D {
    return this.values.dtype;
  }

  /** The size of each dimension. One that is ragged, or unknown while tracing, throws when it is used as a number. */
  get shape(): Shape | null {
    return this.staticShape?.map(guardSize) ?? null;
  }

  /** As `shape`, with -1 for a size that is ragged or unknown. */
  get staticShape(): PartialShape {
    const inner = this.values.staticShape;
    return exposeShape(inner && [rowCountOf(this.rowSplits.info()), UNKNOWN, ...inner.slice(1)]);
  }

  /** The dense tensor under all the ragged dimensions. */
  get flatValues(): Tensor<D> {
    return this.values instanceof RaggedTensor ? this.values.flatValues : this.values;
  }

  /** The row splits of each ragged dimension, from the outermost. */
  get nestedRowSplits(): Tensor<"int64">[] {
    return [this.rowSplits, ...(this.values instanceof RaggedTensor ? this.values.nestedRowSplits : [])];
  }

  /** The number of ragged dimensions. */
  get raggedRank(): number {
    return this.nestedRowSplits.length;
  }

  /** The number of rows. */
  nrows(...rest: never[]): Tensor<"int64"> {
    checkNoMore("nrows", rest);
    return sub(sizeAlong(this.rowSplits, 0), 1) as Tensor<"int64">;
  }

  /** The length of each row. */
  rowLengths(...rest: never[]): Tensor<"int64"> {
    checkNoMore("rowLengths", rest);
    return sub(rowLimits(this.rowSplits), rowStarts(this.rowSplits)) as Tensor<"int64">;
  }

  /** The row of each of `values`. */
  valueRowIds(): Tensor<"int64"> {
    return countsUpTo(rowLimits(this.rowSplits), outerSizeOf(this.values)) as Tensor<"int64">;
  }

  /** The smallest dense shape that holds every row. */
  boundingShape(...rest: never[]): Tensor<"int64"> {
    checkNoMore("boundingShape", rest);
    const inner = this.values instanceof RaggedTensor ? this.values.boundingShape() : shapeOf(this.values, "int64");
    const outer = Pack({ values: [this.nrows(), largest(this.rowLengths())] });
    return join([outer, Slice({ input: inner, begin: [1], size: [-1] })]) as Tensor<"int64">;
  }

  /** The same rows, over other values. */
  withValues<E extends DType>(values: RaggedOrDense<E>): RaggedTensor<E> {
    return RaggedTensor.fromRowSplits(values, this.rowSplits);
  }

  /** The same rows at every level, over other flat values. */
  withFlatValues<E extends DType>(flatValues: Tensor<E>): RaggedTensor<E> {
    return RaggedTensor.fromNestedRowSplits(flatValues, this.nestedRowSplits);
  }

  /** A dense tensor, with each row padded to the longest. */
  toTensor(options: ToTensorOptions<D> = {}): Tensor<D> {
    const { defaultValue, shape = null } = checkOptions("RaggedTensor.toTensor", options, ["defaultValue", "shape"]);
    const inputs = {
      shape: shape instanceof Tensor ? shape : fromValues(toPartialShape(shape) ?? UNKNOWN, "int64"),
      values: this.flatValues,
      default_value: fillValue(defaultValue as TensorLike, this.dtype),
      row_partition_tensors: this.nestedRowSplits,
    };
    return RaggedTensorToTensor(inputs, {
      row_partition_types: this.nestedRowSplits.map(() => "ROW_SPLITS"),
    }) as Tensor<D>;
  }

  /** A sparse tensor with the same values at the same places. */
  toSparse(): SparseTensor<D> {
    const parts = RaggedTensorToSparse({ rt_nested_splits: this.nestedRowSplits, rt_dense_values: this.flatValues });
    return new SparseTensor(parts.sparse_indices, parts.sparse_values as Tensor<D>, parts.sparse_dense_shape);
  }

  /** The rows as nested arrays. */
  arraySync(): Nested<Element<D>>[] {
    const values = this.values.arraySync() as Nested<Element<D>>[];
    const splits = Array.from(checkedSplits(this.rowSplits.host(), values.length));
    return splits.slice(1).map((end, row) => values.slice(splits[row], end));
  }

  /** As `arraySync`, but waits for values that are still on a device. */
  async array(): Promise<Nested<Element<D>>[]> {
    const splits = await Promise.all(this.nestedRowSplits.map((level) => level.settled()));
    return RaggedTensor.fromNestedRowSplits<D>(await this.flatValues.settled(), splits).arraySync();
  }

  /** The dtype, the shape and, where they can be read, the first and last entries of each row. */
  override toString(): string {
    const heading = `RaggedTensor ${this.dtype} ${formatShape(this.staticShape)}`;
    const [values, ...splits] = [this.flatValues, ...this.nestedRowSplits];
    if (!(values instanceof HostTensor && splits.every((level) => level instanceof HostTensor))) return heading;
    const levels = [...splits.map((level) => numbersOf(level.host())), ...uniformLevels(values.dims)];
    const render = (depth: number, start: number, end: number): string => {
      const entry = (i: number): string =>
        depth < levels.length
          ? render(depth + 1, levels[depth][i], levels[depth][i + 1])
          : formatValues(values.dtype, [], () => values.elementAt(i));
      const entries = (from: number, count: number): string[] => indicesUpTo(count).map((i) => entry(from + i));
      const shown =
        end - start <= MAX_SHOWN_IN_FULL
          ? entries(start, end - start)
          : [...entries(start, EDGE_ENTRIES), "...", ...entries(end - EDGE_ENTRIES, EDGE_ENTRIES)];
      return `[${shown.join(depth === 0 ? ",\n " : ", ")}]`;
    };
    return `${heading}\n${render(0, 0, levels[0].length - 1)}`;
  }

  /** @internal */
  [Symbol.for("nodejs.util.inspect.custom")](): string {
    return this.toString();
  }

  /** @internal */
  components(): unknown[] {
    return [this.values, this.rowSplits];
  }

  /** @internal */
  withComponents([values, rowSplits]: [RaggedOrDense, Tensor<"int64">]): RaggedTensor {
    return new RaggedTensor(values, rowSplits);
  }
}

export const asRaggedOrDense = (values: RaggedOrDense | Values): RaggedOrDense =>
  values instanceof RaggedTensor ? values : operand(values);

/** The size of the first axis, as an int64 scalar. */
export const outerSizeOf = (x: RaggedOrDense): Tensor => (x instanceof RaggedTensor ? x.nrows() : sizeAlong(x, 0));

export function checkIsRagged(x: RaggedTensor): RaggedTensor {
  if (x instanceof RaggedTensor) return x;
  throw invalidArgument(`Expected a RaggedTensor, but got ${describeValue(x)}. tf.ragged.constant makes one.`);
}

/** The rank, counting the ragged dimensions. */
export const fullRankOf = (x: RaggedOrDense): number =>
  x instanceof RaggedTensor ? x.raggedRank + x.flatValues.rank : x.rank;
