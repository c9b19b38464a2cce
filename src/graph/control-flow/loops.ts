import { attr, type FunctionRef } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../../ops/define.ts";
import type { Effect } from "../../ops/definition.ts";
import { Call } from "../../plan/call.ts";
import { runLoop } from "../../plan/loops.ts";
import { compile } from "../executor/executor.ts";
import { plannedLoop } from "../executor/iterations.ts";
import type { LoopFunctions } from "./build.ts";
import { checkedGraph, checkResults, graphOf, isInvariant, relaxInfos, withDeclaredShapes } from "./functions.ts";

interface LoopAttrs {
  readonly T: readonly DType[];
  readonly cond: FunctionRef;
  readonly body: FunctionRef;
}

export const loopOf = ({ cond, body }: LoopAttrs): LoopFunctions => ({ cond: graphOf(cond), body: graphOf(body) });

/** The dtypes and shapes that hold for the variables after any number of iterations. */
function resultsOf(initial: readonly TensorInfo[], { T, cond, body }: LoopAttrs): TensorInfo[] {
  const resultCount = checkedGraph(cond, T).outputs.length;
  if (resultCount !== 1) throw invalidArgument(`cond must return one tensor, but returns ${resultCount}.`);
  const graph = checkedGraph(body, T, T);
  return initial.map((info, i) => (isInvariant(graph, i) ? info : relaxInfos(info, graph.outputs[i].info())));
}

function defineWhile(name: string, effect?: Effect) {
  return defineOp(name, {
    inputs: { input: "list(T)" },
    outputs: { output: "list(T)" },
    attrs: {
      T: attr.types(),
      cond: attr.func(),
      body: attr.func(),
      output_shapes: attr.shapes([]),
      parallel_iterations: attr.int(10),
    },
    effect,
    control: "loop",
    carries: ["input"],
    shape: ({ input }, attrs) => withDeclaredShapes(resultsOf(input, attrs), attrs.output_shapes),
    content: ({ input }, attrs) => resultsOf(input, attrs).map(({ content }) => content),
    *asyncKernel({ input }, attrs, { resources, shapes }) {
      const { cond, body } = loopOf(attrs);
      const call = new Call([], resources);
      const results = yield* runLoop(plannedLoop(cond, body, compile), input, call);
      call.close();
      return checkResults(results, shapes);
    },
  });
}

export const While = defineWhile("While", "write");
export const StatelessWhile = defineWhile("StatelessWhile");
