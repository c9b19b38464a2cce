// Gives tensors a gradient of the caller's choosing. They pass through an IdentityN together with the sources, and
// that one call has an op object of its own, which holds the gradient. Tapes, graphs and replays all carry op objects
// along, while an exported graph shows only a plain IdentityN.

import { zeroGradient } from "../autodiff/backward.ts";
import { callOp, currentContext, getOp } from "../core/dispatch.ts";
import { unimplemented } from "../core/errors.ts";
import type { Tensor } from "../core/tensor.ts";
import { DefinedOp } from "../ops/define.ts";
import type { Gradient } from "../ops/definition.ts";
import { FunctionTrace } from "./concrete-function.ts";
import { SymbolicTensor } from "./graph.ts";
import { TensorSpec } from "./tensor-spec.ts";
import { replay } from "./tracer.ts";

/** The gradient of each source, from that of each value. */
export type Backward = (upstreams: Tensor[]) => Gradient[];

/** A gradient that needs no tensor of a trace but `saved`, and so can be used wherever the trace is replayed. */
interface Portable {
  readonly saved: readonly Tensor[];
  readonly run: (upstreams: Tensor[], saved: readonly Tensor[]) => Gradient[];
}

/** A gradient may call the function that it belongs to, so tracing it has to stop somewhere. */
const MAX_DEPTH = 6;
let depth = 0;

function traceBackward(backward: Backward, values: readonly Tensor[]): Portable {
  try {
    if (++depth > MAX_DEPTH)
      throw unimplemented(`inside tf.function, custom gradients can use one another only ${MAX_DEPTH} levels deep.`);
    const specs = values.map(({ partialShape, dtype }) => new TensorSpec(partialShape, dtype));
    const traced = new FunctionTrace("the gradient", (upstreams) => backward(upstreams as Tensor[]), specs);
    const { captured } = traced.graph;
    const saved: Tensor[] = captured.filter((tensor) => tensor instanceof SymbolicTensor);
    return {
      saved,
      run(upstreams, actual) {
        const inputs = [...upstreams, ...captured.map((tensor) => actual[saved.indexOf(tensor)] ?? tensor)];
        return traced.pack(replay(traced.graph, inputs)) as Gradient[];
      },
    };
  } catch (error) {
    // As in eager code, a faulty gradient does no harm until it is asked for.
    return {
      saved: [],
      run() {
        throw error;
      },
    };
  } finally {
    depth--;
  }
}

/** Copies of `values`, whose gradients flow only to `sources`, as `backward` says. */
export function attachGradient(values: readonly Tensor[], sources: readonly Tensor[], backward: Backward): Tensor[] {
  if (values.length === 0) return [];
  const { saved, run } = currentContext().handler?.isTracing
    ? traceBackward(backward, values)
    : { saved: [], run: backward };
  const [count, firstSaved] = [values.length, values.length + sources.length];
  const gradient = {
    saves: saved.length > 0 ? ["input"] : [],
    keepsMissingUpstream: true,
    input(upstreams: (Tensor | null)[], { input }: { input: Tensor[] }): Gradient[] {
      const given = upstreams.slice(0, count).map((upstream, i) => upstream ?? zeroGradient(input[i]));
      return [...given.map(() => null), ...run(given, input.slice(firstSaved))];
    },
  };
  const op = new DefinedOp("IdentityN", { ...(getOp("IdentityN") as DefinedOp).definition, gradient });
  return callOp(op, [[...values, ...sources, ...saved]]).outputs.slice(0, count);
}
