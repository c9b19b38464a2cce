import type { Child } from "../../api/tracking/children.ts";
import { callOp, getOp } from "../../core/dispatch.ts";
import { fromHandle } from "../../core/elements.ts";
import { unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { compileFunction } from "../../graph/function.ts";
import { LookupTableImportV2 } from "../../ops/lookup/access.ts";
import { DenseTable } from "../../ops/lookup/dense-table.ts";
import { StaticTable } from "../../ops/lookup/static-table.ts";
import type { Table } from "../../ops/lookup/table.ts";

/** A table as a SavedModel stores it: one function that creates it, and one that fills it with its current entries. */
export class SavedTable {
  /** The arguments of the op that creates the table. */
  readonly creation: { readonly type: string; readonly attrs: Readonly<Record<string, unknown>> };
  readonly initializer: object;
  readonly #creator: object;

  /** `number` makes its name unique among the model's tables. */
  constructor(table: Table, number: number) {
    if (table instanceof DenseTable) throw unimplemented("A dense hash table cannot be saved in a SavedModel.");
    const { keyDType, dtype, shape } = table.content;
    const attrs = { key_dtype: keyDType, value_dtype: dtype, shared_name: `table_${number}` };
    this.creation =
      table instanceof StaticTable
        ? { type: "HashTableV2", attrs }
        : shape.length === 0
          ? { type: "MutableHashTableV2", attrs }
          : { type: "MutableHashTableOfTensorsV2", attrs: { ...attrs, value_shape: shape } };
    const [entries, table_handle] = [table.export(), fromHandle("resource", table)];
    const create = (): Tensor => callOp(getOp(this.creation.type), [], this.creation.attrs).outputs[0];
    const fill = (): void => LookupTableImportV2({ table_handle, ...entries });
    this.#creator = compileFunction(create, { inputSignature: [] });
    this.initializer = compileFunction(fill, { inputSignature: [] });
  }

  trackedChildren(): Child[] {
    return [
      ["_create_resource", this.#creator],
      ["_initialize", this.initializer],
    ];
  }
}
