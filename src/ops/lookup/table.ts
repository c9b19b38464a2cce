// The state of a hash table: rows of keys and of values, with an index from each key to its row.

import { type Content, type DType, type Handle, isHandle } from "../../core/dtypes.ts";
import { blank, copyElements } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { formatShape, type PartialShape, type Shape, shapesCompatible, shapesEqual, sizeOf } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { type Key, keysOf } from "../string/keys.ts";

/** The dtype and shape of one value, and of one key. */
export interface TableContent extends Content {
  readonly shape: Shape;
  readonly keyDType: DType;
  readonly keyShape: Shape;
}

export interface Entries {
  readonly keys: HostTensor;
  readonly values: HostTensor;
}

/** The shape of the values that go with keys of this shape. */
export function valuesShape({ shape, keyShape }: TableContent, keys: PartialShape): PartialShape {
  if (!keys) return null;
  const batchRank = keys.length - keyShape.length;
  if (batchRank < 0 || !shapesCompatible(keys.slice(batchRank), keyShape)) {
    throw invalidArgument(`keys ${formatShape(keys)} must end with the shape of one key, ${formatShape(keyShape)}.`);
  }
  return [...keys.slice(0, batchRank), ...shape];
}

/** The first rows of a matrix, copied into a new tensor. */
function resized(rows: HostTensor, count: number, shape: Shape): HostTensor {
  const result = blank(rows.dtype, shape);
  copyElements(rows, 0, result, 0, count * rows.dims[1]);
  return result;
}

export class Table implements Handle {
  readonly content: TableContent;
  protected readonly keyWidth: number;
  protected readonly valueWidth: number;
  readonly #rows = new Map<Key, number>();
  /** The key of each row that is in use. */
  #order: Key[] = [];
  #keys: HostTensor;
  #values: HostTensor;

  constructor(content: TableContent) {
    if (isHandle(content.keyDType) || content.dtype === "resource") {
      throw unimplemented(`a table cannot map ${content.keyDType} to ${content.dtype}.`);
    }
    this.content = content;
    this.keyWidth = sizeOf(content.keyShape);
    this.valueWidth = sizeOf(content.shape);
    this.#keys = blank(content.keyDType, [0, this.keyWidth]);
    this.#values = blank(content.dtype, [0, this.valueWidth]);
  }

  get size(): number {
    return this.#order.length;
  }

  checkDTypes(keyDType: DType, valueDType: DType): void {
    const { keyDType: ownKeys, dtype: ownValues } = this.content;
    if (keyDType !== ownKeys || valueDType !== ownValues) {
      throw invalidArgument(`the table maps ${ownKeys} to ${ownValues}, not ${keyDType} to ${valueDType}.`);
    }
  }

  /** Converts keys to the values by which the index stores them. */
  protected identify(keys: HostTensor): ArrayLike<Key> {
    this.checkDTypes(keys.dtype, this.content.dtype);
    valuesShape(this.content, keys.dims);
    return keysOf(keys, this.keyWidth);
  }

  protected checkEntries({ keys, values }: Entries): void {
    this.checkDTypes(keys.dtype, values.dtype);
    const needed = valuesShape(this.content, keys.dims);
    if (!shapesEqual(values.dims, needed)) {
      throw invalidArgument(
        `keys ${formatShape(keys.dims)} need values of shape ${formatShape(needed)}, not ${formatShape(values.dims)}.`,
      );
    }
  }

  /** `fallback` is one value for all missing keys, or a value for each key. */
  find(keys: HostTensor, fallback: HostTensor): HostTensor {
    this.checkDTypes(keys.dtype, fallback.dtype);
    const shape = valuesShape(this.content, keys.dims) as Shape;
    const isShared = shapesEqual(fallback.dims, this.content.shape);
    if (!isShared && !shapesEqual(fallback.dims, shape)) {
      throw invalidArgument(
        `default_value must have shape ${formatShape(this.content.shape)} or ${formatShape(shape)}, ` +
          `but has ${formatShape(fallback.dims)}.`,
      );
    }
    const [ids, width] = [this.identify(keys), this.valueWidth];
    const result = blank(fallback.dtype, shape);
    for (let i = 0; i < ids.length; i++) {
      const row = this.#rows.get(ids[i]);
      if (row === undefined) copyElements(fallback, isShared ? 0 : i * width, result, i * width, width);
      else copyElements(this.#values, row * width, result, i * width, width);
    }
    return result;
  }

  insert(entries: Entries): void {
    this.checkEntries(entries);
    const ids = this.identify(entries.keys);
    this.#reserve(this.size + ids.length);
    for (let i = 0; i < ids.length; i++) {
      const row = this.#rows.get(ids[i]) ?? this.size;
      this.#place(ids[i], row, entries, i);
    }
  }

  remove(keys: HostTensor): void {
    for (const id of Array.from(this.identify(keys))) {
      const row = this.#rows.get(id);
      if (row === undefined) continue;
      // The last row fills the hole.
      const last = this.size - 1;
      this.#place(this.#order[last], row, { keys: this.#keys, values: this.#values }, last);
      this.#order.pop();
      this.#rows.delete(id);
    }
  }

  /** Replaces all that the table holds. */
  import(entries: Entries): void {
    this.checkEntries(entries);
    this.clear();
    this.insert(entries);
  }

  export(): Entries {
    const { size, content } = this;
    return {
      keys: resized(this.#keys, size, [size, ...content.keyShape]),
      values: resized(this.#values, size, [size, ...content.shape]),
    };
  }

  protected clear(): void {
    this.#rows.clear();
    this.#order = [];
  }

  #place(id: Key, row: number, { keys, values }: Entries, from: number): void {
    this.#rows.set(id, row);
    this.#order[row] = id;
    copyElements(keys, from * this.keyWidth, this.#keys, row * this.keyWidth, this.keyWidth);
    copyElements(values, from * this.valueWidth, this.#values, row * this.valueWidth, this.valueWidth);
  }

  #reserve(count: number): void {
    if (count <= this.#keys.dims[0]) return;
    const capacity = Math.max(count, 2 * this.size);
    const keys = resized(this.#keys, this.size, [capacity, this.keyWidth]);
    this.#values = resized(this.#values, this.size, [capacity, this.valueWidth]);
    this.#keys = keys;
  }
}
