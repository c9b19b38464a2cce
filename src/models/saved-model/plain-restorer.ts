// Restores a graph whose restore op does nothing but assign stored tensors to variables, as TF2 writes it for most
// models. Reading that off the file is several times quicker than importing the op and running it.

import { decodeText } from "../../core/text.ts";
import type { BundleReader } from "../../formats/bundle/reader.ts";
import type { FunctionDef } from "../../formats/protos/function_pb.ts";
import type { GraphDef } from "../../formats/protos/graph_pb.ts";
import type { NodeDef } from "../../formats/protos/node_def_pb.ts";
import type { Operation } from "../../graph/graph.ts";
import type { Resources } from "../../ops/resources.ts";
import { variableOf } from "../../ops/state/variables.ts";
import type { Parameter } from "../source.ts";
import { readTensors } from "./weights.ts";

const PASSIVE_OPS = new Set(["Const", "Identity", "NoOp", "RestoreV2"]);
/** With no others, a graph's nodes can be imported in any order. */
const OUTER_OPS = new Set([
  ...["Const", "Identity", "NoOp", "Placeholder", "PartitionedCall", "StatefulPartitionedCall"],
  ...["VarHandleOp", "VarIsInitializedOp", "ReadVariableOp", "AssignVariableOp"],
]);

const byName = (nodes: readonly NodeDef[]): Map<string, NodeDef> => new Map(nodes.map((node) => [node.name, node]));

function stringsOf(node: NodeDef | undefined): readonly Uint8Array[] {
  const value = node?.op === "Const" ? node.attr.value?.value : undefined;
  return value?.case === "tensor" ? value.value.stringVal : [];
}

/** The checkpoint's key for each parameter that the function assigns to, if it does only that. */
function keysByParameter({ nodeDef }: FunctionDef): Map<string, string> | undefined {
  const nodes = byName(nodeDef);
  const nodeOf = (input = ""): NodeDef | undefined => nodes.get(input.split(":")[0]);
  const keys = new Map<string, string>();
  for (const { op, input } of nodeDef.filter((node) => !PASSIVE_OPS.has(node.op))) {
    const copy = nodeOf(input[1]);
    const restore = copy?.op === "Identity" ? nodeOf(copy.input[0]) : undefined;
    if (op !== "AssignVariableOp" || restore?.op !== "RestoreV2") return undefined;
    const index = Number(copy?.input[0].split(":")[2]);
    const [key, slice] = [1, 2].map((i) => stringsOf(nodeOf(restore.input[i]))[index]);
    // TensorFlow leaves out the repeats at the end of a constant.
    const slices = slice ? [slice] : stringsOf(nodeOf(restore.input[2]));
    if (!key || slices.some(({ length }) => length > 0)) return undefined;
    keys.set(input[0], decodeText(key));
  }
  return keys;
}

export class PlainRestorer {
  /** By the name of a variable's node. */
  readonly #keys: ReadonlyMap<string, string>;
  readonly #done = new Set<Operation>();

  private constructor(keys: ReadonlyMap<string, string>) {
    this.#keys = keys;
  }

  /** `undefined` for a graph of any other form. */
  static of({ node: outer, library }: GraphDef, restoreOp: string): PlainRestorer | undefined {
    const nodes = byName(outer);
    const call = nodes.get(restoreOp.replace(/:0$/, ""));
    const callee = call?.op === "StatefulPartitionedCall" ? call.attr.f?.value : undefined;
    const def =
      callee?.case === "func" && library?.function.find(({ signature }) => signature?.name === callee.value.name);
    const assigned = def && outer.every(({ op }) => OUTER_OPS.has(op)) && keysByParameter(def);
    if (!call || !assigned) return undefined;
    const keys = new Map(
      (def.signature?.inputArg ?? []).flatMap(({ name }, i) =>
        assigned.has(name) ? [[call.input[i], assigned.get(name) as string]] : [],
      ),
    );
    // Two nodes with one shared name would be one variable.
    const handles = outer.filter(({ op }) => op === "VarHandleOp");
    const shared = handles.map(
      ({ name, attr }) => (attr.shared_name?.value.case === "s" && decodeText(attr.shared_name.value.value)) || name,
    );
    const isPlain =
      keys.size === assigned.size &&
      new Set(shared).size === shared.length &&
      [...keys.keys()].every((name) => nodes.get(name)?.op === "VarHandleOp");
    return isPlain ? new PlainRestorer(keys) : undefined;
  }

  /** The variables among these nodes that the checkpoint sets. */
  parameters(nodes: readonly Operation[]): Parameter[] {
    return nodes
      .filter(({ name }) => this.#keys.has(name))
      .map(({ name, attrs: { dtype, shape } }) => ({ name, dtype, shape }) as Parameter);
  }

  /** Restores the variables among these nodes, unless that has been done. */
  async restore(
    nodes: readonly Operation[],
    open: () => Promise<BundleReader>,
    resources: Resources,
    signal?: AbortSignal,
  ): Promise<void> {
    const handles = nodes.filter((node) => this.#keys.has(node.name) && !this.#done.has(node));
    if (handles.length === 0) return;
    const wanted = handles.map(({ name, attrs }) => ({
      key: this.#keys.get(name) as string,
      dtype: attrs.dtype as Parameter["dtype"],
    }));
    const values = await readTensors(await open(), wanted, signal);
    for (const [i, node] of handles.entries())
      variableOf(node.op.run([], node.attrs, { resources, node })[0]).write(values[i]);
    for (const node of handles) this.#done.add(node);
  }
}
