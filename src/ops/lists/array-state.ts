// The resource behind TF1's TensorArray ops. This file imports no op.

import type { Content, DType, Handle } from "../../core/dtypes.ts";
import { blank } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeShapes, type PartialShape } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { commonShape } from "./items.ts";
import { addItems } from "./variant.ts";

export interface ArrayOptions {
  readonly dtype: DType;
  readonly elementShape: PartialShape;
  readonly grows?: boolean;
  readonly clearsAfterRead?: boolean;
  /** Whether the first write settles the shape of all elements. */
  readonly identicalShapes?: boolean;
  /** Whether writes to one index add up, as those of gradients do. */
  readonly accumulates?: boolean;
}

/** A mutable array, each of whose elements is written once. */
export class ArrayState implements Handle {
  readonly content: Content;
  size: number;
  closed = false;
  readonly #options: ArrayOptions;
  readonly #items = new Map<number, HostTensor>();
  /** The shapes are kept after the items are cleared, since a gradient needs them to make zeros. */
  readonly #shapes = new Map<number, PartialShape>();
  readonly #read = new Set<number>();
  readonly #gradients = new Map<string, ArrayState>();
  #elementShape: PartialShape;
  #grows: boolean;

  constructor(size: number, options: ArrayOptions) {
    this.content = { dtype: options.dtype, shape: options.elementShape };
    this.size = size;
    this.#options = options;
    this.#elementShape = options.elementShape;
    this.#grows = options.grows ?? false;
  }

  get elementShape(): PartialShape {
    return this.#elementShape;
  }

  narrowElementShape(shape: PartialShape): void {
    this.#elementShape = mergeShapes(this.#elementShape, shape, "the array's elements and those asked for");
  }

  #checkIndex(index: number): void {
    if (index < 0 || index >= this.size)
      throw invalidArgument(`index ${index} is outside an array of size ${this.size}.`);
  }

  write(index: number, value: HostTensor): void {
    if (this.#grows) this.size = Math.max(this.size, index + 1);
    this.#checkIndex(index);
    const shape = mergeShapes(this.#elementShape, value.dims, "the array's elements and the value");
    if (this.#options.identicalShapes) this.#elementShape = shape;
    if (this.#read.has(index)) throw invalidArgument(`cannot write to index ${index}, which has already been read.`);
    const earlier = this.#items.get(index);
    if (earlier && !this.#options.accumulates)
      throw invalidArgument(`cannot write to index ${index}, which has already been written to.`);
    this.#items.set(index, earlier ? addItems(earlier, value) : value);
    this.#shapes.set(index, value.dims);
  }

  /** An element that was never written reads as zeros. */
  read(index: number): HostTensor {
    this.#checkIndex(index);
    const { clearsAfterRead, dtype } = this.#options;
    if (clearsAfterRead && this.#read.has(index))
      throw invalidArgument(`index ${index} was cleared by an earlier read. Set clear_after_read to false.`);
    const item = this.#items.get(index) ?? blank(dtype, commonShape(this.#shapes.get(index) ?? this.#elementShape, []));
    this.#read.add(index);
    if (clearsAfterRead) this.#items.delete(index);
    return item;
  }

  /** The array in which the backward pass named `source` adds up gradients, each with `leading` axes in front. */
  gradient(source: string, leading: readonly number[]): ArrayState {
    const known = this.#gradients.get(source);
    if (known) return known;
    this.#grows = false;
    const widen = (shape: PartialShape): PartialShape => shape && [...leading, ...shape];
    const gradient = new ArrayState(this.size, {
      dtype: this.content.dtype,
      elementShape: widen(this.#elementShape),
      clearsAfterRead: true,
      accumulates: true,
    });
    for (const [index, shape] of this.#shapes) gradient.#shapes.set(index, widen(shape));
    this.#gradients.set(source, gradient);
    return gradient;
  }

  close(): void {
    this.closed = true;
    this.#items.clear();
  }
}
