// Turns the graph of a model.json back into one that TensorFlow would accept.

import { findOp } from "../../core/dispatch.ts";
import { dataLoss } from "../../core/errors.ts";
import { sizeOf } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { attrToProto } from "../../formats/attr-value.ts";
import type { FunctionDef } from "../../formats/protos/function_pb.ts";
import type { GraphDef } from "../../formats/protos/graph_pb.ts";
import type { NodeDef } from "../../formats/protos/node_def_pb.ts";
import type { TensorProto } from "../../formats/protos/tensor_pb.ts";
import { dtypeFromProto, shapeFromProto } from "../../formats/tensor-proto.ts";
import { convertDType } from "../convert.ts";
import { tfjsDType } from "./dtypes.ts";
import { unfuse } from "./fused.ts";

type Weights = ReadonlyMap<string, HostTensor>;

const hasElements = (tensor: TensorProto): boolean =>
  sizeOf(shapeFromProto(tensor.tensorShape) ?? []) === 0 ||
  tensor.tensorContent.length > 0 ||
  Object.values(tensor).some((field) => Array.isArray(field) && field.length > 0);

/** The converter moves a constant's elements to the weight of the same name, and narrows their dtype. */
function fillConstant({ name, attr }: NodeDef, weights: Weights): void {
  const weight = weights.get(name);
  if (!weight) {
    if (attr.value?.value.case === "tensor" && hasElements(attr.value.value.value)) return;
    throw dataLoss(`weightsManifest has no weight for the constant ${JSON.stringify(name)}.`);
  }
  const dtype = attr.dtype?.value.case === "type" ? dtypeFromProto(attr.dtype.value.value) : weight.dtype;
  if (tfjsDType(dtype) !== weight.dtype) {
    throw dataLoss(`the constant ${JSON.stringify(name)} is ${dtype}, but its weight is ${weight.dtype}.`);
  }
  attr.dtype = attrToProto(dtype, { kind: "type", list: false });
  attr.value = attrToProto(convertDType(weight, dtype, name), { kind: "tensor", list: false });
}

/** The converter's rewrites of float32 nodes drop `T`, since TF.js never reads it. */
function restoreType({ op, attr }: NodeDef): void {
  const spec = findOp(op)?.attrs.T;
  if (spec?.kind !== "type" || spec.list || spec.default !== undefined) return;
  attr.T ??= attrToProto("float32", { kind: "type", list: false });
}

/** TF.js identifies a table by its node's name, so the initializer and the main graph share tables that way. */
function shareTable({ name, attr }: NodeDef): void {
  const shared = attr.shared_name?.value;
  if (shared?.case !== "s" || shared.value.length === 0) {
    attr.shared_name = attrToProto(name, { kind: "string", list: false });
  }
}

function restoreNodes(nodes: readonly NodeDef[], weights: Weights): NodeDef[] {
  const restored = nodes.flatMap((node) => unfuse(node) ?? node);
  for (const node of restored) {
    if (node.op === "Const") fillConstant(node, weights);
    else if (node.op === "HashTable" || node.op === "HashTableV2") shareTable(node);
    else restoreType(node);
  }
  return restored;
}

/**
 * In a function, a reference such as `node:product:0` names an output of the node's original op, so it may need
 * rewriting.
 */
function restoreFunction(fn: FunctionDef, weights: Weights): void {
  const changed = new Set(fn.nodeDef.filter((node) => node.op === "Identity" || unfuse(node)).map(({ name }) => name));
  const respell = (reference: string): string => {
    const [name, output] = reference.split(":");
    return output !== undefined && changed.has(name) ? `${name}:0` : reference;
  };
  fn.nodeDef = restoreNodes(fn.nodeDef, weights);
  for (const node of fn.nodeDef) node.input = node.input.map(respell);
  for (const [result, reference] of Object.entries(fn.ret)) fn.ret[result] = respell(reference);
}

/** Changes the graph in place. */
export function restoreGraph(def: GraphDef, weights: Weights): void {
  def.node = restoreNodes(def.node, weights);
  for (const fn of def.library?.function ?? []) restoreFunction(fn, weights);
}

/** The converter leaves the functions of an initializer as TensorFlow wrote them. */
export function restoreInitializer(def: GraphDef, weights: Weights): void {
  def.node = restoreNodes(def.node, weights);
}
