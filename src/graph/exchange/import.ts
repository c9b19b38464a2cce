// Turns a GraphDef into nodes of a Graph.

import { invalidArgument } from "../../core/errors.ts";
import type { GraphDef } from "../../formats/protos/graph_pb.ts";
import type { NodeDef } from "../../formats/protos/node_def_pb.ts";
import { Graph, type Operation, type SymbolicTensor } from "../graph.ts";
import { Library } from "./library.ts";
import { NodeImporter } from "./node-importer.ts";
import { formatReference, parseReference } from "./read-node.ts";

/** The GraphDef version of TensorFlow 2.19. */
export const GRAPH_VERSION = 2129;

/** Up to this version, a placeholder's empty shape meant that the shape was unknown. */
const LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS = 21;

/** How a GraphDef joins a graph. */
export interface ImportOptions {
  /** The graph that gets the nodes. By default it is a new one. */
  readonly graph?: Graph;
  /** Goes before the name of each node, with a slash. */
  readonly prefix?: string;
  /** Tensors of `graph` that take the place of the GraphDef's. A key `"^node"` replaces a control input. */
  readonly inputMap?: Readonly<Record<string, SymbolicTensor | Operation>>;
}

function checkVersion({ versions }: GraphDef): void {
  if (versions && (versions.minConsumer > GRAPH_VERSION || versions.badConsumers.includes(GRAPH_VERSION))) {
    throw invalidArgument(`This GraphDef may not be read by TensorFlow 2.19, which is version ${GRAPH_VERSION}.`);
  }
}

function withoutLegacyShape(node: NodeDef): NodeDef {
  const { shape, ...attr } = node.attr;
  const isLegacy = node.op === "Placeholder" && shape?.value.case === "shape" && shape.value.value.dim.length === 0;
  return isLegacy ? { ...node, attr } : node;
}

/** Unsupported ops and faults in shapes are let through. They matter only to a run that needs those nodes. */
export function importGraph(def: GraphDef, options: ImportOptions = {}): { graph: Graph; library: Library } {
  const { graph = new Graph(), inputMap = {} } = options;
  const prefix = options.prefix ? options.prefix.replace(/\/?$/, "/") : "";
  checkVersion(def);
  const taken = def.node.find(({ name }) => graph.findOperation(prefix + name));
  if (taken) throw invalidArgument(`The graph already has a node named ${prefix}${taken.name}. Use another prefix.`);

  const tensors = new Map<string, SymbolicTensor>();
  const operations = new Map<string, Operation>();
  for (const [key, value] of Object.entries(inputMap)) {
    const operation = "operation" in value ? value.operation : value;
    if (key.startsWith("^")) operations.set(key.slice(1), operation);
    else tensors.set(formatReference(parseReference(key)), value as SymbolicTensor);
  }

  const isLegacy = (def.versions?.producer ?? 0) <= LAST_VERSION_WITHOUT_SCALAR_PLACEHOLDERS;
  const nodes = isLegacy ? def.node.map(withoutLegacyShape) : def.node;
  const library = new Library(def.library);
  new NodeImporter(nodes, library, { tensors, operations }).addTo(graph, prefix);
  graph.libraries.push(library);
  graph.header ??= { ...def, node: [], library: undefined };
  return { graph, library };
}
