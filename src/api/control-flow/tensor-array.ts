import { fromValues } from "../../core/create.ts";
import { checkDType, type DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { Composite } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import {
  exposeShape,
  formatShape,
  mergeShapes,
  type PartialShape,
  relaxShapes,
  type ShapeLike,
  toPartialShape,
  UNKNOWN,
} from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { knownScalar } from "../../ops/inference.ts";
import { TensorListGetItem, TensorListLength, TensorListReserve, TensorListSetItem } from "../../ops/lists/access.ts";
import {
  TensorListConcatV2,
  TensorListFromTensor,
  TensorListGather,
  TensorListScatterIntoExistingList,
  TensorListSplit,
  TensorListStack,
} from "../../ops/lists/conversions.ts";
import { withFirstAxis, withoutFirstAxis } from "../../ops/lists/items.ts";
import { encodeElementShape } from "../../ops/lists/tensor-list.ts";
import { Cast } from "../../ops/math/cast.ts";
import type { IndexLike, TensorLike } from "../types.ts";

export interface TensorArrayOptions {
  /** The number of elements to begin with. 0 by default. */
  readonly size?: IndexLike;
  /** Whether writing beyond the end makes the array longer. False by default. */
  readonly dynamicSize?: boolean;
  /** The shape that every element must fit. Once it is complete, an element that was never written reads as zeros. */
  readonly elementShape?: ShapeLike;
  /** Whether all elements must have the shape of the first that is written. True by default. */
  readonly inferShape?: boolean;
}

/** A list, and what is known of it while a function is traced. */
interface State {
  readonly list: Tensor;
  readonly dynamicSize: boolean;
  readonly inferShape: boolean;
  readonly elementShape: PartialShape;
  /** -1 when it is not known. */
  readonly length: number;
  /** Whether nothing has been written, so that `elementShape` is only a declaration. */
  readonly isBlank: boolean;
}

function toIndex(value: IndexLike): Tensor {
  if (!(value instanceof Tensor)) return fromValues(value, "int32");
  return value.dtype === "int64" ? Cast({ x: value }, { DstT: "int32" }) : value.operand();
}

function blankState(dtype: DType, options: TensorArrayOptions): State {
  const { size = 0, dynamicSize = false, inferShape = true } = options;
  const [count, elementShape] = [toIndex(size), toPartialShape(options.elementShape ?? null)];
  const list = TensorListReserve(
    { element_shape: encodeElementShape(elementShape), num_elements: count },
    { element_dtype: dtype },
  );
  const length = dynamicSize ? UNKNOWN : (knownScalar(count.info(), "size") ?? UNKNOWN);
  return { list, dynamicSize, inferShape, elementShape, length, isBlank: true };
}

/**
 * An immutable array of tensors, for collecting values in a loop. Gradients flow through it. Each change gives a new
 * array without copying the elements, so keep the result: `array = array.write(i, x)`.
 */
export class TensorArray<D extends DType = DType> extends Composite {
  readonly dtype: D;
  readonly #state: State;

  constructor(dtype: D, options?: TensorArrayOptions);
  /** @internal */
  constructor(dtype: D, options: undefined, state: State);
  constructor(dtype: D, options: TensorArrayOptions = {}, state?: State) {
    checkOptions("TensorArray", options, ["size", "dynamicSize", "elementShape", "inferShape"]);
    super();
    this.dtype = checkDType(dtype) as D;
    this.#state = state ?? blankState(dtype, options);
  }

  /** What is known of the elements' shape: -1 for an unknown size, and `null` for an unknown rank. */
  get elementShape(): PartialShape {
    return exposeShape(this.#state.elementShape);
  }

  get dynamicSize(): boolean {
    return this.#state.dynamicSize;
  }

  /** The number of elements. */
  size(): Tensor<"int32"> {
    const { list, length } = this.#state;
    return length === UNKNOWN
      ? (TensorListLength({ input_handle: list }) as Tensor<"int32">)
      : fromValues(length, "int32");
  }

  read(index: IndexLike): Tensor<D> {
    return TensorListGetItem({ ...this.#source, index: toIndex(index) }, this.#attrs) as Tensor<D>;
  }

  /** The elements at `indices`, stacked along a new first axis. */
  gather(indices: IndexLike): Tensor<D> {
    return TensorListGather({ ...this.#source, indices: toIndex(indices) }, this.#attrs) as Tensor<D>;
  }

  /** All elements, stacked along a new first axis. */
  stack(): Tensor<D> {
    return TensorListStack(this.#source, { ...this.#attrs, num_elements: this.#state.length }) as Tensor<D>;
  }

  /** All elements, joined along their first axis. */
  concat(): Tensor<D> {
    return TensorListConcatV2({ ...this.#source, leading_dims: [] }, this.#attrs).tensor as Tensor<D>;
  }

  /** The array with `value` at `index`. */
  write(index: IndexLike, value: TensorLike<D>): TensorArray<D> {
    const item = this.#operand(value);
    return this.#written(item.partialShape, {
      list: TensorListSetItem(
        { input_handle: this.#state.list, index: toIndex(index), item },
        { resize_if_index_out_of_bounds: this.dynamicSize },
      ),
    });
  }

  /** The array with the rows of `value` at `indices`. */
  scatter(indices: IndexLike, value: TensorLike<D>): TensorArray<D> {
    const tensor = this.#operand(value);
    const list = TensorListScatterIntoExistingList({
      input_handle: this.#state.list,
      tensor,
      indices: toIndex(indices),
    });
    return this.#written(withoutFirstAxis(tensor.partialShape, "value"), { list });
  }

  /** An array of the rows of `value`, and nothing else. */
  unstack(value: TensorLike<D>): TensorArray<D> {
    const tensor = this.#operand(value);
    const row = withoutFirstAxis(tensor.partialShape, "TensorArray: value");
    const list = TensorListFromTensor({
      tensor,
      element_shape: encodeElementShape(this.#state.inferShape ? row : null),
    });
    return this.#written(row, { list, length: this.dynamicSize ? UNKNOWN : (tensor.partialShape?.[0] ?? UNKNOWN) });
  }

  /** An array of the pieces of `value` that have these `lengths` along its first axis, and nothing else. */
  split(value: TensorLike<D>, lengths: IndexLike): TensorArray<D> {
    const tensor = this.#operand(value);
    const piece = withFirstAxis(withoutFirstAxis(tensor.partialShape, "TensorArray: value"));
    const sizes = Cast({ x: toIndex(lengths) }, { DstT: "int64" });
    const list = TensorListSplit({ tensor, element_shape: UNKNOWN, lengths: sizes });
    return this.#written(piece, { list, length: this.dynamicSize ? UNKNOWN : (sizes.partialShape?.[0] ?? UNKNOWN) });
  }

  get #source() {
    return { input_handle: this.#state.list, element_shape: encodeElementShape(this.#state.elementShape) };
  }

  get #attrs() {
    return { element_dtype: this.dtype };
  }

  #operand(value: TensorLike<D>): Tensor {
    if (!(value instanceof Tensor)) return fromValues(value, this.dtype);
    if (value.dtype !== this.dtype)
      throw invalidArgument(`TensorArray: the array holds ${this.dtype}, but the value is ${value.dtype}.`);
    return value.operand();
  }

  #with(changes: Partial<State>): TensorArray<D> {
    return new TensorArray(this.dtype, undefined, { ...this.#state, ...changes });
  }

  #written(shape: PartialShape, changes: Partial<State>): TensorArray<D> {
    const merged = mergeShapes(this.#state.elementShape, shape, "TensorArray: the elements and the new value");
    return this.#with({
      ...changes,
      isBlank: false,
      elementShape: this.#state.inferShape ? merged : this.#state.elementShape,
    });
  }

  /**
   * @internal This array, with static information that is general enough to fit `other`, from another branch or
   * iteration.
   */
  relaxedBy(other: TensorArray): TensorArray<D> {
    const [ours, theirs] = [this.#state, other.#state];
    const written = [ours, theirs].filter(({ isBlank }) => !isBlank);
    return this.#with({
      elementShape: (written.length > 0 ? written : [ours, theirs])
        .map((state) => state.elementShape)
        .reduce(relaxShapes),
      length: ours.length === theirs.length ? ours.length : UNKNOWN,
      isBlank: written.length === 0,
    });
  }

  /** @internal */
  components(): unknown {
    const { list, elementShape, ...rest } = this.#state;
    return { list, description: `${this.dtype} ${formatShape(elementShape)} ${Object.values(rest)}` };
  }

  /** @internal */
  withComponents({ list }: { list: Tensor }): TensorArray<D> {
    return this.#with({ list });
  }
}
