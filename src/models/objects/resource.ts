import { EAGER, inContext } from "../../core/dispatch.ts";
import { handleOf } from "../../core/elements.ts";
import { dataLoss } from "../../core/errors.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import { Table } from "../../ops/lookup/table.ts";
import { savedFormOf } from "./functions.ts";

/** A table of a loaded model. The model's own functions create it and fill it. */
export class RestoredResource {
  /** Among them are the functions `_create_resource` and `_initialize`. */
  readonly children: Record<string, unknown> = {};
  readonly #name: string;
  readonly #entries: readonly HostTensor[];
  #handle: Tensor | undefined;
  #isBeingCreated = false;

  /** `entries` are the keys and values that a mutable table had when it was saved. */
  constructor(name: string, entries: readonly HostTensor[]) {
    this.#name = name;
    this.#entries = entries;
  }

  /** The `resource` tensor that raw table ops take. */
  get handle(): Tensor {
    if (this.#handle) return this.#handle;
    if (this.#isBeingCreated) throw dataLoss(`The saved resource ${this.#name} is needed to create itself.`);
    this.#isBeingCreated = true;
    const [handle] = this.#run("_create_resource");
    if (handle?.dtype !== "resource") throw dataLoss(`The saved resource ${this.#name} has no way to be created.`);
    this.#handle = handle;
    return handle;
  }

  initialize(): void {
    const resource = handleOf(this.handle.host());
    const [keys, values] = this.#entries;
    if (resource instanceof Table && values) resource.import({ keys, values });
    this.#run("_initialize");
  }

  #run(name: string): Tensor[] {
    const trace = savedFormOf(this.children[name])?.traces[0];
    return trace ? inContext(EAGER, () => trace.call([])) : [];
  }
}
