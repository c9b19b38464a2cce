// Helpers for the ops that run functions: calls, branches and loops.

import type { FunctionRef } from "../../core/attrs.ts";
import type { Content, DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, mergeShapes, type PartialShape, relaxShapes, shapesCompatible } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { Identity } from "../../ops/basic.ts";
import type { SymbolicTensor } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";

export function graphOf(ref: FunctionRef): FunctionGraph {
  if (!("body" in ref)) throw invalidArgument(`the function ${ref.name} is only a name, and has no graph.`);
  return ref as FunctionGraph;
}

function checkDTypes(fn: FunctionGraph, verb: string, own: readonly SymbolicTensor[], wanted: readonly DType[]): void {
  if (own.length === wanted.length && own.every(({ dtype }, i) => dtype === wanted[i])) return;
  throw invalidArgument(
    `the function ${fn.name} ${verb} (${own.map(({ dtype }) => dtype).join(", ")}), not (${wanted.join(", ")}).`,
  );
}

/** Returns the function's graph, after checking its parameter dtypes and, if given, its result dtypes. */
export function checkedGraph(
  ref: FunctionRef,
  parameters: readonly DType[],
  results?: readonly DType[],
): FunctionGraph {
  const fn = graphOf(ref);
  checkDTypes(fn, "takes", fn.inputs, parameters);
  if (results) checkDTypes(fn, "returns", fn.outputs, results);
  return fn;
}

function relaxContents(a: Content | undefined, b: Content | undefined): Content | undefined {
  return a && a.dtype === b?.dtype ? { dtype: a.dtype, shape: relaxShapes(a.shape, b.shape) } : undefined;
}

/** The most exact description that fits both tensors. It says nothing about their values. */
export const relaxInfos = (a: TensorInfo, b: TensorInfo): TensorInfo => ({
  dtype: a.dtype,
  shape: relaxShapes(a.shape, b.shape),
  content: relaxContents(a.content, b.content),
});

/** The inferred shapes, made more exact by an `output_shapes` attribute unless that is empty. */
export function withDeclaredShapes(inferred: readonly TensorInfo[], declared: readonly PartialShape[]): PartialShape[] {
  if (declared.length > 0 && declared.length !== inferred.length)
    throw invalidArgument(`output_shapes has ${declared.length} shapes, but there are ${inferred.length} outputs.`);
  return inferred.map(({ shape }, i) => mergeShapes(shape, declared[i] ?? null, `output ${i} and its declaration`));
}

/** Checks results against their declared shapes, which could not be verified when the graph was built. */
export function checkResults(results: HostTensor[], shapes: readonly PartialShape[]): HostTensor[] {
  for (const [i, { shape }] of results.entries()) {
    if (!shapesCompatible(shape, shapes[i]))
      throw invalidArgument(`output ${i} has shape ${formatShape(shape)}, but was declared ${formatShape(shapes[i])}.`);
  }
  return results;
}

/** Follows a chain of Identity nodes back to the tensor that it starts from. */
export function sourceOf(tensor: SymbolicTensor): SymbolicTensor {
  let source = tensor;
  while (source.operation.is(Identity)) [source] = source.operation.inputs;
  return source;
}

/** Whether a loop's body returns this variable unchanged. */
export const isInvariant = (body: FunctionGraph, index: number): boolean =>
  sourceOf(body.outputs[index]) === body.inputs[index];
