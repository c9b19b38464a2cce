import { runNow } from "../../../core/suspension.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { Identity } from "../../../ops/basic.ts";
import { defineGradient } from "../../../ops/define.ts";
import { callGraph } from "../../call.ts";
import { watchedForm } from "../../replay.ts";
import type { FunctionGraph } from "../../tracer.ts";
import { PartitionedCall, StatefulPartitionedCall } from "../calls.ts";
import { graphOf } from "../functions.ts";
import {
  backpropagate,
  checkRepeatable,
  refineParameter,
  replaySaving,
  savedValues,
  type Upstream,
} from "./saved-values.ts";

/** The gradient of a call that was not made under a tape, and so was not inlined. It runs the function again. */
function callGradients(
  callee: FunctionGraph,
  args: readonly Tensor[],
  upstreams: readonly Upstream[],
  wanted: readonly boolean[],
): Upstream[] {
  checkRepeatable(callee);
  const fn = watchedForm(
    callee,
    args.map((arg, i) => refineParameter(arg.info(), callee.inputs[i].info())),
  );
  const saved = savedValues(fn);
  // One tensor may be passed twice, and each use has a gradient of its own.
  const values = [...args, ...replaySaving(fn, saved, args).slice(fn.outputs.length)].map((input) =>
    Identity({ input }),
  );
  const known = new Map([...fn.inputs, ...saved].map((tensor, i) => [tensor, values[i]]));
  const seeds = fn.outputs.map((output, i) => [output, upstreams[i]] as const);
  return backpropagate(fn, known, seeds, wanted);
}

for (const op of [PartitionedCall, StatefulPartitionedCall]) {
  defineGradient(op, {
    whenWatched: ({ args }, { f }) => runNow(callGraph(graphOf(f), args)),
    gradient: {
      saves: ["args"],
      keepsMissingUpstream: true,
      args: (upstreams, { args }, { f }, wanted) => callGradients(graphOf(f), args, upstreams, wanted.args),
    },
  });
}
