// How ops refer to a table. TF2's pass a resource; TF1's pass the table's container and name as two strings.

import { fromValues } from "../../core/create.ts";
import { fromHandle, handleOf } from "../../core/elements.ts";
import { invalidArgument, notFound } from "../../core/errors.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import type { Site } from "../definition.ts";
import { Table, type TableContent } from "./table.ts";

export type HandleType = "resource" | "ref(string)";

export interface Sharing {
  readonly container: string;
  readonly shared_name: string;
  readonly use_node_name_sharing: boolean;
}

const privateNames = new WeakMap<object, string>();
let privateCount = 0;

/** Returns a name that is unique to one node. A node is identified by its attributes object, which its copies share. */
function privateName(owner: object): string {
  if (!privateNames.has(owner)) privateNames.set(owner, `_private_table_${privateCount++}`);
  return privateNames.get(owner) as string;
}

/**
 * A handle to the table that the attributes name, or otherwise to the node's own. `fresh` is used if it does not exist.
 */
export function shareTable(type: HandleType, fresh: Table, sharing: Sharing, { node, resources }: Site): HostTensor {
  const { container, shared_name, use_node_name_sharing } = sharing;
  if (type === "resource" && !shared_name && !node) return fromHandle("resource", fresh);
  const name = shared_name || (use_node_name_sharing && node ? node.name : privateName(node ? sharing : fresh));
  const table = resources.findOrCreate(container, name, Table, () => fresh);
  table.checkDTypes(fresh.content.keyDType, fresh.content.dtype);
  return type === "resource" ? fromHandle("resource", table) : fromValues([container, name], "string");
}

export function tableOf(handle: HostTensor, { resources }: Site): Table {
  if (handle.dtype === "string" && handle.size === 2) {
    const [container, name] = handle.dataSync() as string[];
    return resources.findOrCreate(container, name, Table, () => {
      throw notFound(`there is no table named ${name}.`);
    });
  }
  const table = handleOf(handle);
  if (!(table instanceof Table)) throw invalidArgument("table_handle does not refer to a table.");
  return table;
}

/** What the table behind a handle holds, if that is known before the op runs. */
export function contentOf({ content }: TensorInfo): TableContent | undefined {
  return content && "keyShape" in content ? (content as TableContent) : undefined;
}
