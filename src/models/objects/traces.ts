// One trace of a function in the form that a SavedModel keeps, whether it was read from one or is about to be written.

import { flatSpecsOf, type SavedStructure, toStructure, tupleOf } from "../../api/structures.ts";
import type { DType } from "../../core/dtypes.ts";
import { runNow } from "../../core/suspension.ts";
import type { Tensor } from "../../core/tensor.ts";
import { callInlined } from "../../exchange/inlined-call.ts";
import { decoding } from "../../formats/damage.ts";
import { callGraph } from "../../graph/call.ts";
import type { ConcreteFunction } from "../../graph/concrete-function.ts";
import { checkedGraph } from "../../graph/control-flow/functions.ts";
import { type FunctionGraph, trace } from "../../graph/tracer.ts";
import type { Resources } from "../../ops/resources.ts";

export interface SavedTrace {
  /** Its parameters are the tensors of `input`, and then its captures. */
  readonly graph: FunctionGraph;
  /** This is a method because a table exists only after the function that creates it has run. */
  captures(): readonly Tensor[];
  /** The pair of positional and keyword arguments. */
  readonly input: SavedStructure;
  readonly output: SavedStructure;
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

/** The function is not read until its first call, since a model holds many that are never called. */
export function restoreTrace(stored: Omit<SavedTrace, "call">, resources: Resources): SavedTrace {
  const { graph, input, output } = stored;
  const prepare = (): FunctionGraph => {
    const [specs, captured] = [flatSpecsOf(input), stored.captures()];
    const dtypesOf = (typed: readonly { dtype: DType }[]): DType[] => typed.map(({ dtype }) => dtype);
    decoding(`The saved function ${graph.name}`, () =>
      checkedGraph(graph, dtypesOf([...specs, ...captured]), dtypesOf(flatSpecsOf(output))),
    );
    return trace(graph.name, specs, (args) => callInlined(graph, [...args, ...captured], resources));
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
