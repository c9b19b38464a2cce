// The value behind the TensorList ops, and what their shape functions share. This file imports no op.

import type { Content, DType } from "../../core/dtypes.ts";
import { blank, fromHandle } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  formatShape,
  isFullyKnown,
  mergeShapes,
  type PartialShape,
  shapesCompatible,
  toPartialShape,
  UNKNOWN,
  withRank,
} from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { knownInts, partialInts } from "../inference.ts";
import { commonShape, rowOf, rowsOf, stackItems } from "./items.ts";
import { PersistentArray } from "./persistent-array.ts";
import { addItems, checkHandle, heldBy, Variant, zerosOf } from "./variant.ts";

/** An immutable list of tensors of one dtype. An item that was never written reads as zeros. */
export class TensorList extends Variant {
  readonly content: Content;
  readonly length: number;
  /** The length beyond which nothing may be pushed; -1 for no limit. */
  readonly capacity: number;
  #rows: HostTensor | undefined;
  #items: PersistentArray<HostTensor> | undefined;

  constructor(content: Content, length: number, items = new PersistentArray<HostTensor>(), capacity = -1) {
    super();
    this.content = content;
    this.length = length;
    this.#items = items;
    this.capacity = capacity;
  }

  static of(content: Content, items: readonly HostTensor[], capacity = -1): TensorList {
    return new TensorList(content, items.length, PersistentArray.from(items.entries()), capacity);
  }

  static ofRows(content: Content, rows: HostTensor, capacity = -1): TensorList {
    if (rows.isOnDevice || rows.size === 0) return TensorList.of(content, rowsOf(rows), capacity);
    const list = new TensorList(content, rows.dims[0], undefined, capacity);
    [list.#rows, list.#items] = [rows, undefined];
    return list;
  }

  /** The items as the rows of one tensor, if the list was made so. They are sliced only when they are read. */
  get rows(): HostTensor | undefined {
    return this.#rows;
  }

  get items(): PersistentArray<HostTensor> {
    this.#items ??= PersistentArray.from(rowsOf(this.#rows as HostTensor).entries());
    return this.#items;
  }

  /** The item, if one was written there. */
  at(index: number): HostTensor | undefined {
    if (index < 0 || index >= this.length) return undefined;
    return this.#rows ? rowOf(this.#rows, index) : this.items.get(index);
  }

  tensors(): HostTensor[] {
    return this.#rows ? [this.#rows] : this.items.entries().map(([, item]) => item);
  }

  /** All the items, with zeros for holes. `shape` is what else is known of each. */
  stack(shape: PartialShape): HostTensor {
    const rows = this.#rows;
    if (!rows) return stackItems(this.content.dtype, shape, this.length, this.items.entries());
    return rows.withShape([this.length, ...commonShape(shape, [rows.dims.slice(1)])]);
  }

  /** A list like this one, whose items are the rows of a tensor. */
  withRows(rows: HostTensor): TensorList {
    return TensorList.ofRows(this.content, rows, this.capacity);
  }

  #changed(length: number, items: PersistentArray<HostTensor>): TensorList {
    return new TensorList(this.content, length, items, this.capacity);
  }

  checkIndex(index: number): number {
    if (index < 0 || index >= this.length)
      throw invalidArgument(`index ${index} is outside a list of ${this.length} elements.`);
    return index;
  }

  /** `shape` is what else is known of the item, in case zeros must stand for it. */
  get(index: number, shape: PartialShape): HostTensor {
    const item = this.at(this.checkIndex(index));
    if (item) return item;
    const others = isFullyKnown(shape) ? [] : this.items.entries().map(([, other]) => other.dims);
    return blank(this.content.dtype, commonShape(shape, others));
  }

  /** The list grows to hold the index. */
  with(index: number, item: HostTensor): TensorList {
    if (index < 0) throw invalidArgument(`an index must not be negative, but is ${index}.`);
    return this.#changed(Math.max(this.length, index + 1), this.items.with(index, item));
  }

  push(item: HostTensor): TensorList {
    if (this.capacity >= 0 && this.length >= this.capacity)
      throw invalidArgument(`the list is full: it may hold ${this.capacity} elements.`);
    return this.with(this.length, item);
  }

  resize(length: number): TensorList {
    if (length >= this.length) return this.#changed(length, this.items);
    if (length === this.length - 1) return this.#changed(length, this.items.with(length, undefined));
    return this.#changed(length, PersistentArray.from(this.items.entries().filter(([index]) => index < length)));
  }

  zeros(): TensorList {
    if (this.#rows && this.content.dtype !== "variant")
      return TensorList.of(this.content, new Array(this.length).fill(zerosOf(rowOf(this.#rows, 0))));
    const zeros = this.items.entries().map(([index, item]) => [index, zerosOf(item)] as const);
    return this.#changed(this.length, PersistentArray.from(zeros));
  }

  plus(variant: Variant): TensorList {
    const { content, length, items } = checkHandle(variant, TensorList, "a list");
    if (content.dtype !== this.content.dtype || length !== this.length) {
      throw invalidArgument(
        `cannot add a list of ${length} ${content.dtype} elements to one of ${this.length} ${this.content.dtype} elements.`,
      );
    }
    const shape = mergeShapes(this.content.shape, content.shape, "the elements of both lists");
    return new TensorList({ dtype: content.dtype, shape }, length, this.items.union(items, addItems));
  }

  toTensor(): HostTensor {
    return fromHandle("variant", this);
  }
}

export const listOf = (handle: HostTensor): TensorList => heldBy(handle, TensorList, "a list");

/** The shape that an `element_shape` input describes: a vector with -1 for unknown sizes, or -1 for an unknown rank. */
export function elementShapeFrom(info: TensorInfo): PartialShape {
  if (!info.shape) return null;
  if (info.shape.length === 0) {
    const value = knownInts(info)?.[0] ?? UNKNOWN;
    if (value !== UNKNOWN) throw invalidArgument(`a scalar element_shape must be -1, but is ${value}.`);
    return null;
  }
  withRank(info.shape, 1, "element_shape");
  return toPartialShape(partialInts(info));
}

/** The inverse of `elementShapeFrom`. */
export const encodeElementShape = (shape: PartialShape): readonly number[] | number => shape ?? UNKNOWN;

/** All that is known of the elements of a list that must hold `dtype`, and whose elements must fit `shape`. */
export function elementShapeOf({ content }: TensorInfo, dtype: DType, shape: PartialShape = null): PartialShape {
  if (!content) return shape;
  if (content.dtype !== dtype || !shapesCompatible(content.shape, shape)) {
    throw invalidArgument(
      `the list holds ${content.dtype} ${formatShape(content.shape)}, not ${dtype} ${formatShape(shape)}.`,
    );
  }
  return mergeShapes(content.shape, shape, "the elements");
}

/** The content of the list that an op makes from its `element_shape` and `element_dtype`. */
export const declaredContent = (
  { element_shape }: { readonly element_shape: TensorInfo },
  { element_dtype }: { readonly element_dtype: DType },
): Content => ({ dtype: element_dtype, shape: elementShapeFrom(element_shape) });

/** As `declaredContent`, for a kernel. */
export const contentFor = (
  { element_shape }: { readonly element_shape: HostTensor },
  attrs: { readonly element_dtype: DType },
): Content => declaredContent({ element_shape: element_shape.info() }, attrs);

export const sameContent = ({ input_handle }: { readonly input_handle: TensorInfo }): Content | undefined =>
  input_handle.content;
