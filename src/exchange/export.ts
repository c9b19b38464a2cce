// Writes graphs, and the functions that they use, as GraphDefs.

import { clone, create, toBinary } from "@bufbuild/protobuf";
import { fingerprint64 } from "../formats/hashes/farmhash.ts";
import {
  type FunctionDef,
  type FunctionDefLibrary,
  FunctionDefLibrarySchema,
  FunctionDefSchema,
  type GradientDef,
  GradientDefSchema,
} from "../formats/protos/function_pb.ts";
import { type GraphDef, GraphDefSchema } from "../formats/protos/graph_pb.ts";
import type { NodeDef } from "../formats/protos/node_def_pb.ts";
import type { OpDef } from "../formats/protos/op_def_pb.ts";
import type { FunctionLibrary, Graph, Operation } from "../graph/graph.ts";
import type { FunctionGraph } from "../graph/tracer.ts";
import { GRAPH_VERSION } from "./import.ts";
import { ImportedFunction, type ImportedLibrary } from "./library.ts";
import { writeFunction } from "./write-function.ts";
import { renameFunctions, writeNode } from "./write-node.ts";

/** The first version that reads function libraries as they are written today. */
const MIN_CONSUMER_VERSION = 12;

/** Collects functions, and all that they call, into one library. */
export class LibraryWriter {
  readonly #definitions = new Map<string, FunctionDef>();
  readonly #names = new WeakMap<FunctionGraph, string>();
  readonly #gradients: GradientDef[] = [];
  /**
   * Imported functions whose callees are still to be added. This is a work list because functions may call one another
   * in a cycle.
   */
  readonly #unlinked: { readonly def: FunctionDef; readonly original: string; readonly library: ImportedLibrary }[] =
    [];

  /**
   * Adds a function and returns its name in the library. An imported function is written as it was read. Any other gets
   * a hash of its definition after its name, so equal functions are written once and different ones never clash.
   */
  readonly add = (fn: FunctionGraph): string => {
    const name = this.#names.get(fn) ?? (fn instanceof ImportedFunction ? this.#addImported(fn) : this.#addHashed(fn));
    this.#names.set(fn, name);
    return name;
  };

  /** Adds a function under exactly this name. */
  addAs(fn: FunctionGraph, name: string): void {
    // Reserve the name first, so that a callee with the same name is renamed.
    this.#definitions.set(name, create(FunctionDefSchema));
    this.#definitions.set(name, writeFunction(fn, name, this.add));
    this.#names.set(fn, name);
  }

  addLibrary(library: FunctionLibrary): void {
    for (const fn of library.functions) this.add(fn);
  }

  #addHashed(fn: FunctionGraph): string {
    const base = fn.name.replace(/\W/g, "_");
    const def = writeFunction(fn, base, this.add);
    const name = `${base}_${fingerprint64(toBinary(FunctionDefSchema, def)).toString(36)}`;
    return this.#store(def, name);
  }

  #addImported({ name: original, definition, library }: ImportedFunction): string {
    let name = original;
    for (let count = 1; this.#definitions.has(name); count++) name = `${original}_${count}`;
    const def = clone(FunctionDefSchema, definition);
    this.#unlinked.push({ def, original, library });
    return this.#store(def, name);
  }

  #store(def: FunctionDef, name: string): string {
    def.signature = { ...(def.signature as OpDef), name };
    this.#definitions.set(name, def);
    return name;
  }

  #renamerFor(library: ImportedLibrary): (name: string) => string {
    return (name) => (library.has(name) ? this.add(library.get(name)) : name);
  }

  finish(): FunctionDefLibrary {
    for (let next = this.#unlinked.pop(); next; next = this.#unlinked.pop()) {
      const [{ def, original, library }, rename] = [next, this.#renamerFor(next.library)];
      for (const node of def.nodeDef) renameFunctions(node, rename);
      const gradient = library.gradientNameOf(original);
      if (gradient !== undefined)
        this.#gradients.push(
          create(GradientDefSchema, { functionName: rename(original), gradientFunc: rename(gradient) }),
        );
    }
    return create(FunctionDefLibrarySchema, { function: [...this.#definitions.values()], gradient: this.#gradients });
  }
}

function writeGraphNode(operation: Operation, writer: LibraryWriter): NodeDef {
  const inputs = operation.inputs.map((input) => (input.index === 0 ? input.operation.name : input.name));
  return writeNode(operation, [...inputs, ...operation.controlInputs.map(({ name }) => `^${name}`)], writer.add);
}

/** The exported library also contains any functions that were already added to `writer`. */
export function exportGraph(graph: Graph, writer = new LibraryWriter()): GraphDef {
  for (const library of graph.libraries) writer.addLibrary(library);
  const node = graph.operations.map((operation) => writeGraphNode(operation, writer));
  const library = writer.finish();
  const minConsumer = library.function.length > 0 ? MIN_CONSUMER_VERSION : 0;
  const header = graph.header ?? create(GraphDefSchema, { versions: { producer: GRAPH_VERSION, minConsumer } });
  return { ...header, node, library };
}

/** Exports a function's body as a graph, for viewing. Its parameters and captures become placeholders. */
export function exportFunctionBody({ inputs, body }: FunctionGraph): GraphDef {
  const writer = new LibraryWriter();
  const node = [...inputs.map(({ operation }) => operation), ...body].map((each) => writeGraphNode(each, writer));
  return create(GraphDefSchema, { node, library: writer.finish(), versions: { producer: GRAPH_VERSION } });
}
