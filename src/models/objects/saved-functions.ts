// Converts traced and restored functions to the form that a SavedModel stores.

import { create } from "@bufbuild/protobuf";
import {
  fieldsOf,
  flatSpecsOf,
  itemsOf,
  namedTupleOf,
  type SavedStructure,
  tensorSpecOf,
  toStructure,
  tupleOf,
} from "../../api/structures.ts";
import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { runNow } from "../../core/suspension.ts";
import { type FunctionSpec, FunctionSpecSchema } from "../../formats/protos/saved_object_graph_pb.ts";
import { callGraph } from "../../graph/call.ts";
import { isConcreteFunction } from "../../graph/concrete-function.ts";
import { isCompiledFunction } from "../../graph/function.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { trace } from "../../graph/tracer.ts";
import { type SavedFunction, savedFormOf } from "./functions.ts";
import { readParameters } from "./matching.ts";
import { type SavedTrace, traceOfConcrete } from "./traces.ts";

export const isSavableFunction = (value: unknown): value is object =>
  isCompiledFunction(value) || isConcreteFunction(value) || savedFormOf(value) !== undefined;

/** What Python's `inspect.getfullargspec` would say. */
function functionSpec(parts: { args?: string[]; varargs?: string; kwonlyargs?: string[] }): FunctionSpec {
  const { args = [], varargs = null, kwonlyargs = [] } = parts;
  const fields = { args, varargs, varkw: null, defaults: null, kwonlyargs, kwonlydefaults: null, annotations: {} };
  return create(FunctionSpecSchema, {
    fullargspec: namedTupleOf("FullArgSpec", fields),
    inputSignature: toStructure(null),
  });
}

const isIdentifier = (name: string): boolean => /^[A-Za-z_]\w*$/.test(name);

/** JavaScript's parameters have no names, so they take those of their specs. */
function specOfTraces(traces: readonly SavedTrace[]): FunctionSpec {
  const lists = traces.map(({ input }) => itemsOf(itemsOf(input)?.[0]) ?? []);
  if (lists.some(({ length }) => length !== lists[0].length)) return functionSpec({ varargs: "args" });
  const names = (lists[0] ?? []).map((item, i) => tensorSpecOf(item)?.name ?? `args_${i}`);
  const areUsable = names.every(isIdentifier) && new Set(names).size === names.length;
  return functionSpec({ args: areUsable ? names : names.map((_, i) => `args_${i}`) });
}

/** A `tf.function` is saved with the trace for its input signature, or else with those that it has so far. */
export function toSavedFunction(fn: unknown, owner: unknown): SavedFunction {
  const restored = savedFormOf(fn);
  if (restored) return restored;
  if (!isConcreteFunction(fn) && !isCompiledFunction(fn)) {
    throw invalidArgument(`Only a tf.function or a concrete function can be saved, not ${describeValue(fn)}.`);
  }
  const concretes = isConcreteFunction(fn)
    ? [fn]
    : fn.inputSignature
      ? [fn.getConcreteFunction.call(owner)]
      : fn.keptTraces;
  const traces = concretes.map(traceOfConcrete);
  return { traces, spec: specOfTraces(traces) };
}

/** A name for each tensor of a structure: the key that leads to it, or else `fallback`. */
function namesWithin(structure: SavedStructure, fallback: string): string[] {
  const [items, fields] = [itemsOf(structure), fieldsOf(structure)];
  if (fields) return fields.flatMap(([key, field]) => namesWithin(field, key));
  if (items) return items.flatMap((item, i) => namesWithin(item, `${fallback}_${i}`));
  const specs = flatSpecsOf(structure);
  return specs.map((_, i) => (specs.length > 1 ? `${fallback}_${i}` : fallback));
}

function inputNames({ input }: SavedTrace, spec: FunctionSpec | undefined): string[] {
  const [positional, keywords] = itemsOf(input) ?? [];
  const { names } = readParameters(spec);
  const found = [
    ...(itemsOf(positional) ?? []).flatMap((item, i) => namesWithin(item, names[i] ?? `args_${i}`)),
    ...namesWithin(keywords, ""),
  ];
  return flatSpecsOf(input).map(({ name }, i) => name ?? found[i]);
}

const outputNames = ({ output }: SavedTrace): string[] =>
  namesWithin(tensorSpecOf(output) ? tupleOf(output ? [output] : []) : output, "output");

/** The positions of names, in their sorted order. */
function sortedOrder(names: readonly string[], what: string): number[] {
  const repeated = names.find((name, i) => names.indexOf(name) !== i);
  if (repeated !== undefined) throw invalidArgument(`${what} has two tensors named ${repeated}.`);
  return names.toSorted().map((name) => names.indexOf(name));
}

/** Wraps a function so that it takes and gives tensors by name, as a signature must. */
export function toSignature(key: string, { traces, spec }: SavedFunction): SavedFunction {
  if (traces.length !== 1) {
    throw invalidArgument(
      `The signature ${key} needs exactly one trace, but its function has ${traces.length}. ` +
        "Give the function an inputSignature, or pass the result of getConcreteFunction.",
    );
  }
  const [inner] = traces;
  const [inputs, outputs] = [inputNames(inner, spec), outputNames(inner)];
  const [inputOrder, outputOrder] = [inputs, outputs].map((names) => sortedOrder(names, `The signature ${key}`));
  if (outputs.length === 0) throw invalidArgument(`The signature ${key} must return at least one tensor.`);
  const specs = flatSpecsOf(inner.input);
  const parameters = inputOrder.map((i) => new TensorSpec(specs[i].shape, specs[i].dtype, inputs[i]));
  const graph = trace(`signature_${key}`, parameters, (args) => {
    const results = inner.call(inputs.map((_, i) => args[inputOrder.indexOf(i)]));
    return outputOrder.map((i) => results[i]);
  });
  const results = graph.outputs.map(
    ({ partialShape, dtype }, i) => new TensorSpec(partialShape, dtype, outputs[outputOrder[i]]),
  );
  const byName = (named: readonly TensorSpec[]) =>
    toStructure(Object.fromEntries(named.map((each) => [each.name, each])));
  const argumentKeywords = inputs.toSorted();
  const wrapper: SavedTrace = {
    graph,
    captures: () => graph.captured,
    input: tupleOf([tupleOf([]), byName(parameters)]),
    output: byName(results),
    call: (tensors) => runNow(callGraph(graph, tensors)),
  };
  return {
    traces: [wrapper],
    spec: argumentKeywords.every(isIdentifier) ? functionSpec({ kwonlyargs: argumentKeywords }) : undefined,
    bare: { argumentKeywords, allowedPositionalArguments: inputs.length === 1 ? 1n : 0n },
  };
}
