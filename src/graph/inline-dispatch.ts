// Runs a function from a file op by op, so that shapes and gradients pass through it and through all that it calls.

import { callOp, dispatch, getOp } from "../core/dispatch.ts";
import type { DType } from "../core/dtypes.ts";
import type { Tensor } from "../core/tensor.ts";
import { checkedGraph } from "./control-flow/functions.ts";
import type { FunctionGraph } from "./tracer.ts";

/** Deeper calls stay calls, which also ends the inlining of a function that calls itself. */
const MAX_INLINED_DEPTH = 16;

/** TF1's branches and loops are made of control edges, which a trace would not keep. */
const canInline = ({ body }: FunctionGraph): boolean =>
  !body.some(({ type }) => /^(Ref)?(Switch|Merge|Enter)$/.test(type));

export function dispatchInlined(fn: FunctionGraph, args: readonly Tensor[], depth = 0): Tensor[] {
  if (depth > MAX_INLINED_DEPTH || !canInline(fn)) {
    const Tout = fn.outputs.map(({ dtype }) => dtype);
    return callOp(getOp("StatefulPartitionedCall"), [args], { f: fn, Tout }).outputs;
  }
  const values = new Map<Tensor, Tensor>(fn.inputs.map((parameter, i) => [parameter, args[i]]));
  const read = (tensor: Tensor): Tensor => values.get(tensor) as Tensor;
  for (const { op, inputs, attrs, outputs } of fn.body) {
    const operands = inputs.map(read);
    // A call with a gradient function of its own has no `whenWatched`, and must stay a call.
    const callee =
      op.name.endsWith("PartitionedCall") &&
      op.whenWatched &&
      checkedGraph(attrs.f as FunctionGraph, attrs.Tin as DType[], attrs.Tout as DType[]);
    const results = callee ? dispatchInlined(callee, operands, depth + 1) : dispatch(op, operands, attrs);
    for (const [i, output] of outputs.entries()) values.set(output, results[i]);
  }
  return fn.outputs.map(read);
}
