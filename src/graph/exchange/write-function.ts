// A function's graph as a FunctionDef.

import { create } from "@bufbuild/protobuf";
import { attr } from "../../core/attrs.ts";
import { countOf } from "../../core/signature.ts";
import { attrToProto } from "../../formats/attr-value.ts";
import { type FunctionDef, FunctionDefSchema } from "../../formats/protos/function_pb.ts";
import { dtypeToProto, shapeToProto } from "../../formats/tensor-proto.ts";
import type { SymbolicTensor } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";
import { type FunctionNamer, writeNode } from "./write-node.ts";

/** Gives names of arguments that are valid, and differ from one another and from the names of the nodes. */
function argumentNamer({ body }: FunctionGraph): (wanted: string) => string {
  const taken = new Set(body.map(({ name }) => name));
  return (wanted) => {
    const base = wanted
      .toLowerCase()
      .replace(/\W/g, "_")
      .replace(/^(?![a-z])/, "argument_");
    let name = base;
    for (let count = 1; taken.has(name); count++) name = `${base}_${count}`;
    taken.add(name);
    return name;
  };
}

/** How a body spells a node's output: `node:argument:index`. */
function spellOutput({ operation: { name, op, attrs }, index }: SymbolicTensor): string {
  let [position, rest] = [0, index];
  while (rest >= countOf(op.outputs[position], attrs)) rest -= countOf(op.outputs[position++], attrs);
  return `${name}:${op.outputs[position].name}:${rest}`;
}

function describeArgument(name: string, tensor: SymbolicTensor) {
  const { dtype, content } = tensor.info();
  const held = dtype === "resource" && content ? [content] : [];
  const handleData = held.map((entry) => ({ dtype: dtypeToProto(entry.dtype), shape: shapeToProto(entry.shape) }));
  return { name, type: dtypeToProto(dtype), handleData };
}

/** What the function captured becomes its last parameters. */
export function writeFunction(fn: FunctionGraph, name: string, nameOf: FunctionNamer): FunctionDef {
  const { body, inputs, outputs } = fn;
  const nameArgument = argumentNamer(fn);
  const parameters = new Map(inputs.map((input) => [input, nameArgument(input.operation.name)]));
  const results = outputs.map((_, i) => nameArgument(`output_${i}`));
  const spell = (tensor: SymbolicTensor): string => parameters.get(tensor) ?? spellOutput(tensor);
  const isInBody = new Set(body);
  const controlOutputs = [...new Set(fn.controlOutputs)].filter((node) => isInBody.has(node)).map((node) => node.name);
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
      const controls = node.controlInputs.filter((control) => isInBody.has(control));
      return writeNode(node, [...node.inputs.map(spell), ...controls.map((control) => `^${control.name}`)], nameOf);
    }),
    ret: Object.fromEntries(outputs.map((output, i) => [results[i], spell(output)])),
    controlRet: Object.fromEntries(controlOutputs.map((node) => [node, node])),
    // Python takes the parameters' shapes from the first of these, and C++ from the second.
    attr: { _input_shapes: shapesAttr(inputs) },
    argAttr: Object.fromEntries(inputs.map((input, i) => [i, { attr: { _output_shapes: shapesAttr([input]) } }])),
  });
}
