import { create, toBinary } from "@bufbuild/protobuf";
import { describeValue } from "../../core/create.ts";
import { findOp } from "../../core/dispatch.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import { LibraryWriter } from "../../exchange/export.ts";
import { checkFunction, ImportedLibrary } from "../../exchange/library.ts";
import { decodeMessage } from "../../formats/message.ts";
import { FunctionDefLibrarySchema, FunctionDefSchema } from "../../formats/protos/function_pb.ts";
import { checkGraph, type Graph, type GraphFunction, type Operation } from "../../graph/graph.ts";
import { prune } from "../../graph/prune.ts";
import { refuseUnsupported } from "../../graph/unsupported.ts";

export interface GraphToFunctionOptions {
  readonly name: string;
  /** The tensors that become parameters. They need not be placeholders. */
  readonly inputs: readonly Tensor[];
  readonly outputs: readonly Tensor[];
  /** Nodes that every call runs, though no output depends on them. */
  readonly controlOutputs?: readonly Operation[];
  /** Puts a hash of the definition after the name, so that different functions never share one. */
  readonly appendHash?: boolean;
}

/** A function of the nodes that lie between some tensors of a graph. Later changes to the graph do not reach it. */
export function graphToFunction(graph: Graph, options: GraphToFunctionOptions): GraphFunction {
  checkOptions("graphToFunction", options, ["name", "inputs", "outputs", "controlOutputs", "appendHash"]);
  const { name, inputs, outputs, controlOutputs = [], appendHash = false } = options;
  if (typeof name !== "string" || !/^[A-Za-z_]\w*$/.test(name) || (findOp(name) && !appendHash)) {
    throw invalidArgument(`A function's name must be a word that no op has, but is ${describeValue(name)}.`);
  }
  checkGraph(graph);
  if (![inputs, outputs, controlOutputs].every(Array.isArray)) {
    throw invalidArgument(`The inputs, outputs and control outputs of ${name} must be arrays.`);
  }
  const [feeds, fetches] = [inputs, outputs].map((tensors) => tensors.map((tensor) => graph.checkTensor(tensor)));
  const fn = prune(graph, { feeds, fetches, targets: controlOutputs.map((node) => graph.checkOperation(node)) }, name);
  refuseUnsupported(fn);
  const unfed = fn.body.find((node) => node.isPlaceholder);
  if (unfed) throw invalidArgument(`${name} needs the placeholder ${unfed.name}, which is not among its inputs.`);

  const writer = new LibraryWriter();
  if (!appendHash) writer.addAs(fn, name);
  const finalName = writer.add(fn);
  return new ImportedLibrary(writer.finish()).get(finalName);
}

/** A function as the bytes of a FunctionDef. It has the functions that it calls only by name. */
export function exportFunctionDef(fn: GraphFunction): Uint8Array {
  return toBinary(FunctionDefSchema, checkFunction(fn).definition);
}

/** Reads the bytes of a FunctionDef. `library` has the functions that it calls. */
export function importFunctionDef(
  functionDef: Uint8Array,
  options: { readonly library?: readonly GraphFunction[] } = {},
): GraphFunction {
  const { library = [] } = checkOptions("importFunctionDef", options, ["library"]);
  const def = decodeMessage(FunctionDefSchema, new Uint8Array(functionDef));
  if (!def.signature?.name) throw invalidArgument("This FunctionDef has no name.");
  const writer = new LibraryWriter();
  for (const fn of library) writer.add(checkFunction(fn));
  const functions = [...writer.finish().function, def];
  return new ImportedLibrary(create(FunctionDefLibrarySchema, { function: functions })).get(def.signature.name);
}
