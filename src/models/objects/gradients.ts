// Converts custom gradients to and from their SavedModel form. There, the library registers a function for each
// `_gradient_op_type`. That function takes a gradient for every output of the node, and then its captured tensors,
// which the object graph lists by name. `exchange/stored-gradients.ts` describes the form that our graphs use.

import { clone, create } from "@bufbuild/protobuf";
import { itemsOf, tensorSpecOf, toStructure, tupleOf } from "../../api/structures.ts";
import { indicesUpTo } from "../../core/shape.ts";
import { countOf } from "../../core/signature.ts";
import { ImportedFunction, ImportedLibrary } from "../../exchange/library.ts";
import { formatReference, parseReference, readNode } from "../../exchange/read-node.ts";
import { gradientTypeOf, readStoredGradient, writeStoredGradient } from "../../exchange/stored-gradients.ts";
import { functionsInAttr } from "../../formats/attr-value.ts";
import {
  type FunctionDef,
  type FunctionDefLibrary,
  FunctionDefSchema,
  RegisteredGradientSchema,
} from "../../formats/protos/function_pb.ts";
import type { GraphDef } from "../../formats/protos/graph_pb.ts";
import type { NodeDef } from "../../formats/protos/node_def_pb.ts";
import { type OpDef, OpDef_ArgDefSchema } from "../../formats/protos/op_def_pb.ts";
import {
  SavedConcreteFunctionSchema,
  type SavedObjectGraph,
  SavedObjectSchema,
} from "../../formats/protos/saved_object_graph_pb.ts";
import type { DataType } from "../../formats/protos/types_pb.ts";
import { dtypeFromProto, dtypeToProto } from "../../formats/tensor-proto.ts";
import type { StoredGradient } from "../../graph/gradient-writers.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";

const nameOf = (def: FunctionDef): string => def.signature?.name ?? "";
const parametersOf = (def: FunctionDef) => def.signature?.inputArg ?? [];
const dataInputsOf = ({ input }: NodeDef): string[] => input.filter((name) => !name.startsWith("^"));

function typesOf({ attr }: NodeDef): DataType[] {
  return attr.T?.value.case === "list" ? attr.T.value.value.type : [];
}

/** The most levels of calls that are searched between a gradient's node and a tensor that it captured. */
const MAX_DEPTH = 16;

/** Finds what gradient functions captured among the tensors of a SavedModel's functions. */
class Captures {
  readonly #objects: SavedObjectGraph;
  readonly #library: ImportedLibrary;
  /** The first node that runs each function, with the function that it is in. */
  readonly #callers = new Map<string, readonly [FunctionDef, NodeDef]>();

  constructor(library: FunctionDefLibrary, objects: SavedObjectGraph) {
    this.#library = new ImportedLibrary(library);
    this.#objects = objects;
    for (const def of library.function) {
      for (const node of def.nodeDef) {
        for (const { name } of Object.values(node.attr).flatMap(functionsInAttr))
          if (!this.#callers.has(name)) this.#callers.set(name, [def, node]);
      }
    }
  }

  /**
   * Converts a tensor name from the object graph (`node:index`) to the form in a function's body (`node:output:index`).
   */
  #spell(def: FunctionDef, tensor: string): string | undefined {
    let { node: name, index } = parseReference(tensor);
    const node = def.nodeDef.find((each) => each.name === name);
    if (!node) return parametersOf(def).find((parameter) => parameter.name === name)?.name;
    const { results, attrs } = readNode(node, this.#library);
    for (const result of results) {
      if (index < countOf(result, attrs)) return formatReference({ node: name, argument: result.name, index });
      index -= countOf(result, attrs);
    }
    return undefined;
  }

  /** The name within `def` of the object `id`: a tensor of that function, or one that its callers pass down to it. */
  find(def: FunctionDef, id: number, depth = 0): string | undefined {
    const kind = this.#objects.nodes[id]?.kind;
    if (kind?.case === "capturedTensor" && kind.value.concreteFunction === nameOf(def))
      return this.#spell(def, kind.value.name);
    const parameters = parametersOf(def);
    const bound = this.#objects.concreteFunctions[nameOf(def)]?.boundInputs ?? [];
    if (bound.includes(id)) return parameters.at(bound.indexOf(id) - bound.length)?.name;
    const [outer, call] = this.#callers.get(nameOf(def)) ?? [];
    const name = outer && depth < MAX_DEPTH ? this.find(outer, id, depth + 1) : undefined;
    if (!outer || !call || name === undefined) return undefined;
    // Captures are the last inputs of a call, a branch and a loop alike.
    const inputs = dataInputsOf(call);
    const position = inputs.lastIndexOf(name);
    return position < 0 ? undefined : parameters.at(position - inputs.length)?.name;
  }
}

/** For each node with a saved custom gradient, adds the tensors that the gradient captured as extra inputs. */
export function adoptSavedGradients({ library }: GraphDef, objects: SavedObjectGraph): void {
  if (!library?.registeredGradients.length) return;
  const byName = new Map(library.function.map((def) => [nameOf(def), def]));
  const byType = new Map(library.registeredGradients.map((each) => [each.registeredOpType, each.gradientFunc]));
  const captures = new Captures(library, objects);

  function adopt(def: FunctionDef, node: NodeDef, fn: string): void {
    const [saved, gradient] = [objects.concreteFunctions[fn], byName.get(fn)];
    if (!saved || !gradient) return;
    const results = itemsOf(saved.outputSignature);
    if (!results?.every((item) => item.kind.case === "noneValue" || tensorSpecOf(item))) return;
    const names = saved.boundInputs.map((id) => captures.find(def, id));
    // A tensor that is made after the node may depend on it, and cannot be its input.
    const later = new Set(def.nodeDef.slice(def.nodeDef.indexOf(node)).map(({ name }) => name));
    if (!names.every((name) => name !== undefined && !later.has(parseReference(name).node))) return;
    const inputs = (names as string[]).map((name, i) => {
      const known = dataInputsOf(node);
      const position = known.indexOf(name);
      if (position >= 0) return position;
      node.input.splice(known.length, 0, name);
      typesOf(node).push(parametersOf(gradient).at(i - names.length)?.type as DataType);
      delete node.attr._output_shapes;
      return known.length;
    });
    const targets = results.flatMap((item, i) => (tensorSpecOf(item) ? [i] : []));
    writeStoredGradient(node, { fn, inputs, targets });
  }

  for (const def of library.function) {
    for (const node of def.nodeDef.filter(({ op }) => op === "IdentityN")) {
      const fn = byType.get(gradientTypeOf(node) ?? "");
      if (fn !== undefined) adopt(def, node, fn);
    }
  }
}

/** Gradients of gradients are followed this far. */
const MAX_ORDER = 8;

/** Registers the custom gradients of a library as Python's loader expects them. */
export function registerGradients({ library }: GraphDef, objects: SavedObjectGraph): void {
  if (!library) return;
  const stored = library.function.flatMap(({ nodeDef }) =>
    nodeDef.flatMap((node) => readStoredGradient(node)?.fn ?? []),
  );
  if (stored.length === 0) return;
  const [reader, originals] = [new ImportedLibrary(library), new Set(stored)];

  /** Python binds a function's captures only once, so each node gets its own copy of the gradient function. */
  function register(def: FunctionDef, order: number): void {
    if (!def.nodeDef.some(readStoredGradient)) return;
    const { body } = new ImportedFunction(clone(FunctionDefSchema, def), reader);
    const operations = new Map(body.map((operation) => [operation.name, operation]));
    for (const node of def.nodeDef) {
      const [gradient, operation] = [readStoredGradient(node), operations.get(node.name)];
      if (!gradient || !operation || !reader.has(gradient.fn) || order > MAX_ORDER) continue;
      const copy = clone(FunctionDefSchema, reader.get(gradient.fn).definition);
      const fn = `__inference_custom_gradient_${written.length}`;
      const captured = gradient.inputs.map((index) => operation.inputs[index].name);
      written.push(copy);
      // The gradient of a variable's handle has the variable's dtype.
      const types = operation.inputs.map(({ dtype, operation: { name } }) => {
        const held = parametersOf(def).find((parameter) => parameter.name === name)?.handleData[0];
        return dtype === "resource" ? (held?.dtype ?? dtypeToProto("float32")) : dtypeToProto(dtype);
      });
      adaptSignature(copy, fn, types, gradient);
      objects.concreteFunctions[fn] = describeGradient(
        copy,
        gradient,
        captured.map((name) => addCapture(def, name)),
      );
      writeStoredGradient(node, { ...gradient, fn });
      registered.push(create(RegisteredGradientSchema, { gradientFunc: fn, registeredOpType: gradientTypeOf(node) }));
      register(copy, order + 1);
    }
  }
  function addCapture(def: FunctionDef, name: string): number {
    const kind = { case: "capturedTensor", value: { name, concreteFunction: nameOf(def) } } as const;
    return objects.nodes.push(create(SavedObjectSchema, { kind })) - 1;
  }

  const [written, registered]: [FunctionDef[], typeof library.registeredGradients] = [[], library.registeredGradients];
  const others = library.function.filter((def) => !originals.has(nameOf(def)));
  for (const def of others) register(def, 1);
  library.function = [...others, ...written];
}

/** Renames a gradient function, and gives it a parameter for the gradient of every output of its node. */
function adaptSignature(
  def: FunctionDef,
  name: string,
  types: readonly DataType[],
  { inputs }: StoredGradient<string>,
) {
  const parameters = parametersOf(def);
  const count = parameters.length - inputs.length;
  const unused = types.slice(count).map((type, i) => {
    return create(OpDef_ArgDefSchema, { name: `unused_upstream_${count + i}`, type });
  });
  def.signature = { ...(def.signature as OpDef), name, inputArg: parameters.toSpliced(count, 0, ...unused) };
  // Both of these attributes list the parameters by position.
  delete def.attr._input_shapes;
  def.argAttr = Object.fromEntries(
    Object.entries(def.argAttr).map(([index, attrs]) => [
      Number(index) + (Number(index) < count ? 0 : unused.length),
      attrs,
    ]),
  );
}

function describeGradient(def: FunctionDef, { inputs, targets }: StoredGradient<string>, boundInputs: number[]) {
  const specOf = ({ type }: { type: DataType }) => toStructure(new TensorSpec(null, dtypeFromProto(type)));
  const upstreams = parametersOf(def).slice(0, parametersOf(def).length - inputs.length);
  const results = indicesUpTo(upstreams.length).map((i) => def.signature?.outputArg[targets.indexOf(i)]);
  return create(SavedConcreteFunctionSchema, {
    boundInputs,
    canonicalizedInputSignature: tupleOf([tupleOf(upstreams.map(specOf)), toStructure({})]),
    outputSignature: tupleOf(results.map((result) => (result ? specOf(result) : toStructure(null)))),
  });
}
