import { toBinary } from "@bufbuild/protobuf";
import { toText } from "@bufbuild/protobuf/txtpb";
import { describeValue } from "../../core/create.ts";
import { failedPrecondition, invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { exportGraph } from "../../exchange/export.ts";
import { type ImportGraphDefOptions, importGraph } from "../../exchange/import.ts";
import { decodeGraphDef } from "../../formats/graph-def.ts";
import { GraphDefSchema } from "../../formats/protos/graph_pb.ts";
import { checkGraph, type Graph } from "../../graph/graph.ts";
import "../../ops/index.ts";

/**
 * Reads a GraphDef, from its bytes or from the text format, and gives the graph that has its nodes. An unsupported
 * op or a shape that does not fit is refused only by a run that needs it; `tf.inferShapes` checks all shapes at once.
 */
export function importGraphDef(graphDef: Uint8Array | string, options: ImportGraphDefOptions = {}): Graph {
  checkOptions("importGraphDef", options, ["graph", "prefix", "inputMap"]);
  if (typeof graphDef !== "string" && !(graphDef instanceof Uint8Array)) {
    throw invalidArgument(`A GraphDef must be a Uint8Array or text, but this is ${describeValue(graphDef)}.`);
  }
  // Function bodies are read later, from views of these bytes, so the caller must be free to reuse its own.
  const source = typeof graphDef === "string" ? graphDef : new Uint8Array(graphDef);
  return importGraph(decodeGraphDef(source), options).graph;
}

/** A graph, with all the functions that it uses, as a GraphDef that TensorFlow imports. */
export function exportGraphDef(graph: Graph, options?: { readonly format?: "binary" }): Uint8Array;
export function exportGraphDef(graph: Graph, options: { readonly format: "text" }): string;
export function exportGraphDef(graph: Graph, options: { readonly format?: string } = {}): Uint8Array | string {
  const { format = "binary" } = checkOptions("exportGraphDef", options, ["format"]);
  checkGraph(graph);
  if (format !== "binary" && format !== "text") {
    throw invalidArgument(`format must be "binary" or "text", but is ${describeValue(format)}.`);
  }
  const [captured] = graph.captures.keys();
  if (captured) {
    throw failedPrecondition(
      `Node ${captured.operation.name} stands for an eager variable or table, which a GraphDef cannot hold. ` +
        "Read the variable before the graph is built, or write a SavedModel.",
    );
  }
  return (format === "text" ? toText : toBinary)(GraphDefSchema, exportGraph(graph));
}
