// Writes a function's graph as a FunctionDef.

import { create } from "@bufbuild/protobuf";
import { attr } from "../core/attrs.ts";
import { countOf } from "../core/signature.ts";
import { attrToProto } from "../formats/attr-value.ts";
import { type FunctionDef, FunctionDefSchema } from "../formats/protos/function_pb.ts";
import { dtypeToProto, shapeToProto } from "../formats/tensor-proto.ts";
import type { Operation, SymbolicTensor } from "../graph/graph.ts";
import type { FunctionGraph } from "../graph/tracer.ts";
import { type FunctionNamer, writeNode } from "./write-node.ts";

/** Returns a name that is not in `taken`, adding a number if needed, and records it there. */
function claimName(base: string, taken: Map<string, number>): string {
  let name = base;
  for (let count = taken.get(base) ?? 0; taken.has(name); taken.set(base, count)) name = `${base}_${++count}`;
  taken.set(name, 0);
  return name;
}

const toArgumentName = (name: string): string =>
  name
    .toLowerCase()
    .replace(/\W/g, "_")
    .replace(/^(?![a-z])/, "argument_");

/** How a function's body refers to an output within its node: `argument:index`. */
function formatOutput({ operation: { op, attrs }, index }: SymbolicTensor): string {
  let [position, rest] = [0, index];
  while (rest >= countOf(op.outputs[position], attrs)) rest -= countOf(op.outputs[position++], attrs);
  return `${op.outputs[position].name}:${rest}`;
}

function describeArgument(name: string, tensor: SymbolicTensor) {
  const { dtype, content } = tensor.info();
  const held = dtype === "resource" && content ? [content] : [];
  const handleData = held.map((entry) => ({ dtype: dtypeToProto(entry.dtype), shape: shapeToProto(entry.shape) }));
  return { name, type: dtypeToProto(dtype), handleData };
}

/** The tensors that the function captured become its last parameters. */
export function writeFunction(fn: FunctionGraph, name: string, nameOf: FunctionNamer): FunctionDef {
  const { body, inputs, outputs } = fn;
  // A rewrite can make several nodes with the same name, and a FunctionDef needs unique ones.
  const taken = new Map<string, number>();
  const names = new Map(body.map((node) => [node, claimName(node.name, taken)]));
  const namesOf = (nodes: readonly Operation[]): string[] =>
    [...new Set(nodes)].flatMap((node) => names.get(node) ?? []);
  const nameArgument = (wanted: string): string => claimName(toArgumentName(wanted), taken);
  const parameters = new Map(inputs.map((input) => [input, nameArgument(input.operation.name)]));
  const results = outputs.map((_, i) => nameArgument(`output_${i}`));
  const spell = (tensor: SymbolicTensor): string =>
    parameters.get(tensor) ?? `${names.get(tensor.operation)}:${formatOutput(tensor)}`;
  const controlOutputs = namesOf(fn.controlOutputs);
  const shapesAttr = (tensors: readonly SymbolicTensor[]) =>
    attrToProto(
      tensors.map(({ partialShape }) => partialShape),
      attr.shapes(),
    );

  return create(FunctionDefSchema, {
    signature: {
      name,
      inputArg: [...parameters].map(([input, parameter]) => describeArgument(parameter, input)),
      outputArg: outputs.map((output, i) => describeArgument(results[i], output)),
      controlOutput: controlOutputs,
      isStateful: body.some(({ op }) => op.definition.effect !== undefined),
    },
    nodeDef: body.map((node) => {
      const input = [...node.inputs.map(spell), ...namesOf(node.controlInputs).map((control) => `^${control}`)];
      return { ...writeNode(node, input, nameOf), name: names.get(node) as string };
    }),
    ret: Object.fromEntries(outputs.map((output, i) => [results[i], spell(output)])),
    controlRet: Object.fromEntries(controlOutputs.map((node) => [node, node])),
    // Python takes the parameters' shapes from the first of these, and C++ from the second.
    attr: { _input_shapes: shapesAttr(inputs) },
    argAttr: Object.fromEntries(inputs.map((input, i) => [i, { attr: { _output_shapes: shapesAttr([input]) } }])),
  });
}
