// Attaches a custom gradient to tensors. The tensors and their sources pass through an IdentityN whose op object is a
// private copy that holds the gradient. Tapes, graphs and replays all keep op objects, so the gradient follows the
// node. An exported graph stores it as a function.

import { zeroGradient } from "../autodiff/backward.ts";
import { callOp, currentContext, type Recorder, unrecorded } from "../core/dispatch.ts";
import { unimplemented } from "../core/errors.ts";
import type { Tensor } from "../core/tensor.ts";
import { IdentityN } from "../ops/array/identities.ts";
import { densify } from "../ops/compose.ts";
import { DefinedOp } from "../ops/define.ts";
import type { Gradient } from "../ops/definition.ts";
import { FunctionTrace } from "./concrete-function.ts";
import { gradientWriters, type StoredGradient } from "./gradient-writers.ts";
import { infoOf } from "./graph.ts";
import { replay } from "./replay.ts";
import { TensorSpec } from "./tensor-spec.ts";
import { type FunctionGraph, trace } from "./tracer.ts";

/** Computes the gradients of the sources from the gradients of the values. */
export type Backward = (upstreams: Tensor[]) => Gradient[];

/** A gradient that uses no traced tensors other than `saved`, so it works wherever the trace is replayed. */
interface ReplayableGradient {
  readonly saved: readonly Tensor[];
  readonly run: (upstreams: Tensor[], saved: readonly Tensor[]) => Gradient[];
  readonly hasFailed?: boolean;
}

/** A gradient may call its own function, so the depth of tracing needs a limit. */
const MAX_DEPTH = 6;
let depth = 0;

function traceBackward(backward: Backward, values: readonly Tensor[]): ReplayableGradient {
  try {
    if (++depth > MAX_DEPTH)
      throw unimplemented(`inside tf.function, custom gradients can use one another only ${MAX_DEPTH} levels deep.`);
    const specs = values.map(({ partialShape, dtype }) => new TensorSpec(partialShape, dtype));
    const traced = new FunctionTrace("the gradient", (upstreams) => backward(upstreams as Tensor[]), specs);
    return {
      saved: traced.graph.captured,
      run: (upstreams, saved) => traced.pack(replay(traced.graph, [...upstreams, ...saved])) as Gradient[],
    };
  } catch (error) {
    // As in eager code, an error in a gradient is raised only when that gradient is needed.
    return {
      saved: [],
      hasFailed: true,
      run() {
        throw error;
      },
    };
  } finally {
    depth--;
  }
}

/**
 * Traces the gradient as a function of the upstreams and the saved tensors. Those start at the node's input
 * `firstSaved`.
 */
function toStored(
  { saved, run }: ReplayableGradient,
  values: readonly Tensor[],
  firstSaved: number,
): StoredGradient<FunctionGraph> {
  const targets: number[] = [];
  const parameters = [...values, ...saved].map(infoOf).map(({ dtype, shape, content }) => ({ dtype, shape, content }));
  const fn = trace("custom_gradient", parameters, (inputs) =>
    run(inputs.splice(0, values.length), inputs).flatMap((gradient, i) => {
      if (gradient) targets.push(values.length + i);
      return gradient ? [densify(gradient)] : [];
    }),
  );
  return { fn, inputs: saved.map((_, i) => firstSaved + i), targets };
}

/**
 * Returns copies of `values` whose gradients `backward` computes, and which flow only to `sources`. Recorders in
 * `bypassing` see ordinary copies instead.
 */
export function attachGradient(
  values: readonly Tensor[],
  sources: readonly Tensor[],
  backward: Backward,
  bypassing: readonly Recorder[] = [],
): Tensor[] {
  if (values.length === 0) return [];
  const { handler, recorders } = currentContext();
  const replayable: ReplayableGradient = handler?.isTracing
    ? traceBackward(backward, values)
    : { saved: [], run: backward };
  const { saved, run } = replayable;
  const [count, firstSaved] = [values.length, values.length + sources.length];
  const gradient = {
    saves: saved.length > 0 ? ["input"] : [],
    keepsMissingUpstream: true,
    input(upstreams: (Tensor | null)[], { input }: { input: Tensor[] }): Gradient[] {
      const given = upstreams.slice(0, count).map((upstream, i) => upstream ?? zeroGradient(input[i]));
      return [...given.map(() => null), ...run(given, input.slice(firstSaved))];
    },
  };
  const plain = IdentityN.op;
  const op = new DefinedOp(plain.name, { ...plain.definition, gradient });
  if (handler?.isTracing)
    gradientWriters.set(op, () =>
      replayable.hasFailed ? "UntraceableGradient" : toStored(replayable, values, firstSaved),
    );
  const inputs = [...values, ...sources, ...saved];
  const { outputs, attrs } = unrecorded(() => callOp(op, [inputs]));
  const copies = outputs.slice(0, count);
  for (const recorder of recorders) {
    if (bypassing.includes(recorder)) recorder.recordOp(plain, values, { T: values.map(({ dtype }) => dtype) }, copies);
    else recorder.recordOp(op, inputs, attrs, outputs);
  }
  return copies;
}
