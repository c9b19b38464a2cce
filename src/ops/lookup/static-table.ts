import { describeValue } from "../../core/create.ts";
import { takeElements } from "../../core/elements.ts";
import { failedPrecondition, invalidArgument, StatusError, unimplemented } from "../../core/errors.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { keysOf } from "../string/keys.ts";
import { type Entries, Table } from "./table.ts";

/** A table that is filled once, and then only read. */
export class StaticTable extends Table {
  #initialized = false;

  get initialized(): boolean {
    return this.#initialized;
  }

  override find(keys: HostTensor, fallback: HostTensor): HostTensor {
    if (!this.#initialized) throw failedPrecondition("the table is not initialized. Run its initializer first.");
    // Given a default for each key, TensorFlow uses only the first.
    const isForEach = fallback.size > 0 && fallback.size === keys.size;
    return super.find(keys, isForEach ? takeElements(fallback, [0], []) : fallback);
  }

  override insert(): void {
    throw unimplemented("nothing can be inserted into a static table. Use a mutable one.");
  }

  override remove(): void {
    throw unimplemented("nothing can be removed from a static table. Use a mutable one.");
  }

  override import(entries: Entries): void {
    this.checkEntries(entries);
    const { keys, values } = entries;
    if (keys.size === 0) throw invalidArgument("a static table needs at least one entry.");
    if (this.#initialized) {
      // An initializer may run again. Like TensorFlow, this assumes that the same number of entries means the same
      // entries.
      if (keys.size !== this.size) throw failedPrecondition("the table is already initialized with other entries.");
      return;
    }
    this.clear();
    super.insert(entries);
    if (this.size < keys.size) {
      const kept = keysOf(super.find(keys, values));
      const conflict = Array.from(keysOf(values)).findIndex((value, i) => !Object.is(value, kept[i]));
      if (conflict >= 0) {
        this.clear();
        throw failedPrecondition(`the key ${describeValue(keys.elementAt(conflict))} is given two different values.`);
      }
    }
    this.#initialized = true;
  }

  override export(): Entries {
    if (!this.#initialized) throw new StatusError("ABORTED", "the table is not initialized.");
    return super.export();
  }
}
