// One trace of a function in the form that a SavedModel keeps, whether it was read from one or is about to be written.

import { flatSpecsOf, type Structure, toStructure, tupleOf } from "../../api/structures.ts";
import { dispatch } from "../../core/dispatch.ts";
import type { DType } from "../../core/dtypes.ts";
import { runNow } from "../../core/suspension.ts";
import type { Tensor } from "../../core/tensor.ts";
import { decoding } from "../../formats/damage.ts";
import { callGraph } from "../../graph/call.ts";
import type { ConcreteFunction } from "../../graph/concrete-function.ts";
import { StatefulPartitionedCall } from "../../graph/control-flow/calls.ts";
import { checkedGraph } from "../../graph/control-flow/functions.ts";
import { type FunctionGraph, trace } from "../../graph/tracer.ts";
import { reachableNodes, refuseUnsupported } from "../../graph/unsupported.ts";
import { type Confined, OWN_RESOURCES, type Resources } from "../../ops/resources.ts";

export interface SavedTrace {
  /** Its parameters are the tensors of `input`, and then its captures. */
  readonly graph: FunctionGraph;
  /** A call, because a table exists only once the function that creates it has run. */
  captures(): readonly Tensor[];
  /** The pair of positional and keyword arguments. */
  readonly input: Structure;
  readonly output: Structure;
  /** Calls it in the current context, with the tensors of `input`. */
  call(tensors: readonly Tensor[]): Tensor[];
}

export function traceOfConcrete(concrete: ConcreteFunction): SavedTrace {
  const { functionGraph, structuredInputSignature, structuredOutputs } = concrete;
  return {
    graph: functionGraph,
    captures: () => functionGraph.captured,
    input: tupleOf([tupleOf(structuredInputSignature.map(toStructure)), toStructure({})]),
    output: toStructure(structuredOutputs),
    call: (tensors) => runNow(callGraph(functionGraph, tensors)),
  };
}

/** Deeper calls stay calls, which also ends the inlining of a function that calls itself. */
const MAX_INLINED_DEPTH = 16;

/** TF1's branches and loops are made of control edges, which a trace would not keep. */
const canInline = ({ body }: FunctionGraph): boolean =>
  !body.some(({ type }) => /^(Ref)?(Switch|Merge|Enter)$/.test(type));

/** Dispatches the ops of a function and of those that it calls, so that shapes and gradients pass through them. */
function inline(fn: FunctionGraph, args: readonly Tensor[], depth: number): Tensor[] {
  if (depth > MAX_INLINED_DEPTH || !canInline(fn)) {
    return [...StatefulPartitionedCall({ args }, { f: fn, Tout: fn.outputs.map(({ dtype }) => dtype) })];
  }
  const values = new Map<Tensor, Tensor>(fn.inputs.map((parameter, i) => [parameter, args[i]]));
  const read = (tensor: Tensor): Tensor => values.get(tensor) as Tensor;
  for (const { op, inputs, attrs, outputs } of fn.body) {
    const operands = inputs.map(read);
    const results = op.name.endsWith("PartitionedCall")
      ? inline(checkedGraph(attrs.f as FunctionGraph, attrs.Tin as DType[], attrs.Tout as DType[]), operands, depth + 1)
      : dispatch(op, operands, attrs);
    for (const [i, output] of outputs.entries()) values.set(output, results[i]);
  }
  return fn.outputs.map(read);
}

/** Nothing of the function is read until it is first called: a model holds many that never are. */
export function restoreTrace(stored: Omit<SavedTrace, "call">, resources: Resources): SavedTrace {
  const { graph, input, output } = stored;
  const prepare = (): FunctionGraph => {
    const [specs, captured] = [flatSpecsOf(input), stored.captures()];
    const dtypesOf = (typed: readonly { dtype: DType }[]): DType[] => typed.map(({ dtype }) => dtype);
    decoding(`The saved function ${graph.name}`, () =>
      checkedGraph(graph, dtypesOf([...specs, ...captured]), dtypesOf(flatSpecsOf(output))),
    );
    refuseUnsupported(graph);
    for (const { attrs } of reachableNodes(graph)) (attrs as Confined)[OWN_RESOURCES] = resources;
    return trace(graph.name, specs, (args) => inline(graph, [...args, ...captured], 0));
  };
  let runnable: FunctionGraph | undefined;
  return {
    ...stored,
    call(tensors) {
      runnable ??= prepare();
      return runNow(callGraph(runnable, tensors));
    },
  };
}
