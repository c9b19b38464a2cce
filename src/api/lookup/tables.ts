// Lookup tables. A table is created at once, even during tracing, and functions capture it as they do a variable.

import { EAGER, inContext } from "../../core/dispatch.ts";
import type { DType } from "../../core/dtypes.ts";
import { handleOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add } from "../../ops/compose.ts";
import {
  LookupTableExportV2,
  LookupTableFindV2,
  LookupTableInsertV2,
  LookupTableRemoveV2,
  LookupTableSizeV2,
} from "../../ops/lookup/access.ts";
import { HashTableV2, MutableHashTableOfTensorsV2, MutableHashTableV2 } from "../../ops/lookup/creation.ts";
import type { Table } from "../../ops/lookup/table.ts";
import { NotEqual } from "../../ops/math/comparison.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { AsString } from "../../ops/string/conversions.ts";
import { StringToHashBucketFast } from "../../ops/string/hashes.ts";
import { RaggedTensor } from "../ragged/ragged-tensor.ts";
import { SparseTensor } from "../sparse/sparse-tensor.ts";
import { convertToTensor } from "../tensors.ts";
import type { Child, SavedState } from "../tracking/children.ts";
import type { TensorLike } from "../types.ts";
import type { TableInitializer } from "./initializers.ts";

/** Keys to look up: a tensor, plain values, or a ragged or sparse tensor. */
export type Keys<K extends DType> = TensorLike<K> | RaggedTensor<K> | SparseTensor<K>;

/** The result of looking up the keys `T`: ragged or sparse if they are. */
type Found<T, V extends DType> = T extends RaggedTensor
  ? RaggedTensor<V>
  : T extends SparseTensor
    ? SparseTensor<V>
    : Tensor<V>;

function mapKeys<T, V extends DType>(keys: T, dtype: DType, find: (keys: Tensor) => Tensor): Found<T, V> {
  const findAll = (flat: TensorLike): Tensor => find(convertToTensor(flat, { dtype }));
  if (keys instanceof RaggedTensor) return keys.withFlatValues(findAll(keys.flatValues)) as Found<T, V>;
  if (keys instanceof SparseTensor) return keys.withValues(findAll(keys.values)) as Found<T, V>;
  return findAll(keys as TensorLike) as Found<T, V>;
}

/** The base class of hash tables from `K` to `V`. */
export abstract class LookupTable<K extends DType = DType, V extends DType = DType> {
  readonly keyDType: K;
  readonly valueDType: V;
  /** The value of a key that the table lacks. */
  readonly defaultValue: Tensor<V>;
  /** The `resource` tensor that raw table ops take. */
  readonly handle: Tensor<"resource">;

  /** @internal */
  constructor(keyDType: K, valueDType: V, defaultValue: TensorLike, create: (defaultValue: Tensor) => Tensor) {
    this.keyDType = keyDType;
    this.valueDType = valueDType;
    this.defaultValue = inContext(EAGER, () => convertToTensor(defaultValue, { dtype: valueDType })) as Tensor<V>;
    this.handle = inContext(EAGER, () => create(this.defaultValue)) as Tensor<"resource">;
  }

  /** The value of each key. */
  lookup<T extends Keys<K>>(keys: T): Found<T, V> {
    return mapKeys(keys, this.keyDType, (flat) =>
      LookupTableFindV2({ table_handle: this.handle, keys: flat, default_value: this.defaultValue }),
    );
  }

  /** The number of entries. */
  size(): Tensor<"int64"> {
    return LookupTableSizeV2({ table_handle: this.handle }) as Tensor<"int64">;
  }

  /** All the entries, in no promised order. */
  export(): { keys: Tensor<K>; values: Tensor<V> } {
    const entries = LookupTableExportV2(
      { table_handle: this.handle },
      { Tkeys: this.keyDType, Tvalues: this.valueDType },
    );
    return entries as { keys: Tensor<K>; values: Tensor<V> };
  }
}

/** A table that is filled once, when it is made. */
export class StaticHashTable<K extends DType = DType, V extends DType = DType> extends LookupTable<K, V> {
  constructor(initializer: TableInitializer<K, V>, defaultValue: TensorLike<NoInfer<V>>) {
    const { keyDType, valueDType } = initializer;
    super(keyDType, valueDType, defaultValue, ({ rank }) => {
      if (rank > 0) throw invalidArgument(`StaticHashTable: the default value must be a scalar, but has rank ${rank}.`);
      const handle = HashTableV2({}, { key_dtype: keyDType, value_dtype: valueDType });
      initializer.initialize(handle as Tensor<"resource">);
      return handle;
    });
  }
}

/** A table whose entries can change. Each value has the shape of the default value. */
export class MutableHashTable<K extends DType = DType, V extends DType = DType> extends LookupTable<K, V> {
  constructor(keyDType: K, valueDType: V, defaultValue: TensorLike<NoInfer<V>>) {
    const attrs = { key_dtype: keyDType, value_dtype: valueDType };
    super(keyDType, valueDType, defaultValue, ({ shape }) =>
      shape.length === 0
        ? MutableHashTableV2({}, attrs)
        : MutableHashTableOfTensorsV2({}, { ...attrs, value_shape: shape }),
    );
  }

  /** Adds entries, or gives new values to keys that are there. */
  insert(keys: TensorLike<K>, values: TensorLike<V>): void {
    LookupTableInsertV2({ table_handle: this.handle, keys, values }, { Tin: this.keyDType, Tout: this.valueDType });
  }

  /** Removes entries. Missing keys are ignored. */
  remove(keys: TensorLike<K>): void {
    LookupTableRemoveV2({ table_handle: this.handle, keys }, { Tin: this.keyDType });
  }

  /** @internal */
  trackedChildren(): Iterable<Child> {
    return [];
  }

  /** @internal */
  savedState(): SavedState {
    const table = handleOf(this.handle.host()) as Table;
    return {
      attribute: "table",
      label: "",
      suffixes: ["-keys", "-values"],
      read() {
        const { keys, values } = table.export();
        return [keys, values];
      },
      check: ([keys, values]) => table.checkDTypes(keys.dtype, values.dtype),
      write: ([keys, values]) => table.import({ keys, values }),
    };
  }
}

const NOT_IN_VOCABULARY = -1;

/** Maps a vocabulary to its ids, and any other key, by its hash, to one of the ids that follow those. */
export class StaticVocabularyTable<K extends DType = DType> {
  readonly keyDType: K;
  /** The number of ids for keys that are out of the vocabulary. */
  readonly numOovBuckets: number;
  readonly #vocabulary: StaticHashTable | undefined;

  /** The initializer maps strings or int64 to int64. Without one, all keys are strings and are hashed. */
  constructor(initializer: TableInitializer<K> | null, numOovBuckets: number) {
    const { keyDType = "string", valueDType = "int64" } = initializer ?? {};
    if (!Number.isInteger(numOovBuckets) || numOovBuckets < 1) {
      throw invalidArgument(
        `StaticVocabularyTable: numOovBuckets must be a positive integer, but is ${numOovBuckets}.`,
      );
    }
    if ((keyDType !== "string" && keyDType !== "int64") || valueDType !== "int64") {
      throw invalidArgument(
        `StaticVocabularyTable: it maps string or int64 to int64, not ${keyDType} to ${valueDType}.`,
      );
    }
    this.keyDType = keyDType as K;
    this.numOovBuckets = numOovBuckets;
    this.#vocabulary = initializer ? new StaticHashTable<DType, DType>(initializer, NOT_IN_VOCABULARY) : undefined;
  }

  /** The id of each key. */
  lookup<T extends Keys<K>>(keys: T): Found<T, "int64"> {
    return mapKeys(keys, this.keyDType, (flat) => {
      const input = flat.dtype === "string" ? flat : AsString({ input: flat });
      const buckets = StringToHashBucketFast({ input }, { num_buckets: BigInt(this.numOovBuckets) });
      if (!this.#vocabulary) return buckets;
      const ids = this.#vocabulary.lookup(flat);
      return SelectV2({
        condition: NotEqual({ x: ids, y: NOT_IN_VOCABULARY }),
        t: ids,
        e: add(buckets, this.#vocabulary.size()),
      });
    });
  }

  /** The number of ids, those for unknown keys included. */
  size(): Tensor<"int64"> {
    const buckets = convertToTensor(this.numOovBuckets, { dtype: "int64" });
    return (this.#vocabulary ? add(this.#vocabulary.size(), buckets) : buckets) as Tensor<"int64">;
  }
}
