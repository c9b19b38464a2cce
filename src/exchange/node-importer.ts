// Connects the NodeDefs of a graph or of a function's body, and adds them to a Graph.

import type { Attrs } from "../core/attrs.ts";
import type { DType } from "../core/dtypes.ts";
import { invalidArgument } from "../core/errors.ts";
import { countOf, dtypesOf } from "../core/signature.ts";
import type { NodeDef } from "../formats/protos/node_def_pb.ts";
import { forNode, type Graph, infoOf, type Operation, type SymbolicTensor } from "../graph/graph.ts";
import { inferLeniently, unknownOutputs } from "../graph/inference.ts";
import { UnsupportedOp } from "../graph/unsupported.ts";
import { inDependencyOrder, isBackEdge } from "../graph/walk.ts";
import type { ImportedLibrary } from "./library.ts";
import { formatReference, type ReadNode, type Reference, readNode } from "./read-node.ts";

/** Tensors and nodes that already exist, by the names that the imported nodes use for them. */
export interface ExistingNodes {
  /** Keyed by `name:index`. These override an imported node's output of the same name. */
  readonly tensors: ReadonlyMap<string, SymbolicTensor>;
  /** For control inputs. */
  readonly operations: ReadonlyMap<string, Operation>;
}

/** Runs all checks before it adds the first node, so a failed import leaves the graph unchanged. */
export class NodeImporter {
  readonly #nodes = new Map<string, ReadNode>();
  readonly #outside: ExistingNodes;
  readonly #outputTypes = new Map<ReadNode, (DType | undefined)[]>();
  /** For each unsupported node, the outputs that other nodes refer to. They are numbered in order of first use. */
  readonly #outputNames = new Map<ReadNode, string[]>();
  readonly #added = new Map<ReadNode, Operation>();

  constructor(defs: readonly NodeDef[], library: ImportedLibrary, outside: ExistingNodes) {
    this.#outside = outside;
    for (const def of defs) {
      if (this.#nodes.has(def.name)) throw invalidArgument(`Two nodes are named ${JSON.stringify(def.name)}.`);
      const node = forNode(def.name, def.op, () => readNode(def, library));
      this.#nodes.set(def.name, node);
      this.#outputTypes.set(node, node.op instanceof UnsupportedOp ? [] : dtypesOf(node.op.outputs, node.attrs));
    }
    for (const { name, op, attrs, inputs } of this.#nodes.values()) {
      const dtypes = op instanceof UnsupportedOp ? [] : dtypesOf(op.inputs, attrs);
      forNode(name, op.name, () => {
        for (const [i, input] of inputs.entries()) this.expect(input, dtypes[i]);
      });
    }
  }

  /** Checks that a tensor exists and has this dtype. An unsupported op's outputs are known only from such uses. */
  expect(reference: Reference, dtype: DType | undefined): void {
    let found: DType | undefined = this.#outside.tensors.get(formatReference(reference))?.dtype;
    if (!found) {
      const node = this.#node(reference.node);
      const dtypes = this.#outputTypes.get(node) as (DType | undefined)[];
      const index = this.#indexOf(node, reference);
      if (node.op instanceof UnsupportedOp) dtypes[index] ??= dtype;
      else if (index >= dtypes.length) throw invalidArgument(`there is no tensor ${formatReference(reference)}.`);
      found = dtypes[index];
    }
    if (dtype && found !== dtype) {
      throw invalidArgument(`${formatReference(reference)} must be ${dtype} here, but is ${found}.`);
    }
  }

  #node(name: string): ReadNode {
    const node = this.#nodes.get(name);
    if (!node) throw invalidArgument(`needs ${JSON.stringify(name)}, but there is no such node.`);
    return node;
  }

  #indexOf(node: ReadNode, reference: Reference): number {
    if (!reference.argument) return reference.index;
    if (node.op instanceof UnsupportedOp) {
      const names = this.#outputNames.get(node) ?? [];
      this.#outputNames.set(node, names);
      const name = formatReference(reference);
      return names.includes(name) ? names.indexOf(name) : names.push(name) - 1;
    }
    let start = 0;
    for (const result of node.results) {
      const count = countOf(result, node.attrs);
      if (result.name === reference.argument && reference.index < count) return start + reference.index;
      start += count;
    }
    return Number.POSITIVE_INFINITY;
  }

  #predecessors({ name, op, inputs, controlInputs }: ReadNode): ReadNode[] {
    const { tensors, operations } = this.#outside;
    const names = [
      ...inputs.filter((input) => !tensors.has(formatReference(input))).map(({ node }) => node),
      ...controlInputs.filter((control) => !operations.has(control)),
    ];
    return forNode(name, op.name, () => names.map((other) => this.#node(other))).filter(
      (other) => !isBackEdge(other.op, op),
    );
  }

  /** Adds the nodes, each after those that it needs. */
  addTo(graph: Graph, prefix = "", infersCalls = true): Operation[] {
    const loops: ReadNode[] = [];
    for (const node of inDependencyOrder(this.#nodes.values(), (other) => this.#predecessors(other))) {
      const { op, device, extras } = node;
      const inputs = node.inputs.map((input) => this.#find(input)).filter((tensor) => tensor !== undefined);
      const attrs = op instanceof UnsupportedOp ? this.#guessTypes(node, inputs) : node.attrs;
      const awaitsBackEdge = inputs.length < node.inputs.length;
      if (awaitsBackEdge) loops.push(node);
      const staysUnknown = awaitsBackEdge || (!infersCalls && op.definition.isCall);
      const outputs = staysUnknown ? unknownOutputs(op, attrs) : inferLeniently(op, inputs.map(infoOf), attrs);
      const controlInputs = node.controlInputs.map(
        (name) => this.#outside.operations.get(name) ?? this.operation(name),
      );
      const name = prefix + node.name;
      this.#added.set(node, graph.add(op, inputs, attrs, { name, controlInputs, outputs, device, extras }));
    }
    for (const merge of loops) this.#added.get(merge)?.connect(merge.inputs.map((input) => this.tensor(input)));
    return [...this.#added.values()];
  }

  /** Gives an unsupported node at least one output, so that fetching it reports the op and not a missing tensor. */
  #guessTypes(node: ReadNode, inputs: readonly SymbolicTensor[]): Attrs {
    const used = this.#outputTypes.get(node) as (DType | undefined)[];
    const Tout = Array.from({ length: Math.max(1, used.length) }, (_, i) => used[i] ?? "float32");
    return { Tin: inputs.map(({ dtype }) => dtype), Tout };
  }

  #find(reference: Reference): SymbolicTensor | undefined {
    const outer = this.#outside.tensors.get(formatReference(reference));
    if (outer) return outer;
    const node = this.#node(reference.node);
    return this.#added.get(node)?.outputs[this.#indexOf(node, reference)];
  }

  /** Returns an imported tensor. The reference must have been checked with `expect`. */
  tensor(reference: Reference): SymbolicTensor {
    return this.#find(reference) as SymbolicTensor;
  }

  /** A node that has been added, by its name in the file. */
  operation(name: string): Operation {
    return this.#added.get(this.#node(name)) as Operation;
  }
}
