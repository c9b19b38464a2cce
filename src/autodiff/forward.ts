// Forward-mode differentiation, built on the ops' reverse-mode gradients. A gradient is linear in its upstream value,
// so differentiating it with respect to that value gives the Jacobian-vector product.

import type { Attrs } from "../core/attrs.ts";
import { currentContext, inContext, type Op, type Recorder } from "../core/dispatch.ts";
import { isInexact } from "../core/dtypes.ts";
import { StatusError } from "../core/errors.ts";
import type { Tensor } from "../core/tensor.ts";
import { densify } from "../ops/compose.ts";
import type { DefinedOp } from "../ops/define.ts";
import { backward, type ForwardCall, isDifferentiable, zeroGradient } from "./backward.ts";
import { withRecorder } from "./recording.ts";
import { TapeRecord } from "./tape-record.ts";

/** An error marks a tangent that could not be computed. It is raised only if a result depends on it. */
type Tangent = Tensor | StatusError | undefined;

/** An upstream gradient whose value does not matter. */
function probeFor(output: Tensor): Tensor | null {
  return isInexact(output.dtype) || output.dtype === "variant" ? zeroGradient(output) : null;
}

function outputTangents(call: ForwardCall, tangents: readonly Tangent[]): Tangent[] {
  const probes = call.outputs.map(probeFor);
  const sources = probes.filter((probe) => probe !== null);
  const trace = new TapeRecord(false);
  for (const probe of sources) trace.watch(probe);
  const pairs = withRecorder(trace, () =>
    backward(call, probes, tangents.map(Boolean)).flatMap((gradient, i) => {
      if (gradient && tangents[i] instanceof StatusError) throw tangents[i];
      return gradient ? [{ gradient: densify(gradient), tangent: tangents[i] as Tensor }] : [];
    }),
  );
  const gradients = pairs.map(({ gradient }) => gradient);
  const products = trace.backpropagate(gradients, (i) => pairs[i].tangent, sources, true);
  return probes.map((probe) => {
    const product = probe && products.shift();
    return product ? densify(product) : undefined;
  });
}

/** Computes each op's output tangents as soon as it has run, so it keeps no history. */
export class Tangents implements Recorder {
  readonly of = new WeakMap<Tensor, Tangent>();

  isWatching(tensor: Tensor): boolean {
    return this.of.has(tensor);
  }

  recordVariable(): void {}

  recordOp(called: Op, inputs: readonly Tensor[], attrs: Attrs, outputs: readonly Tensor[]): void {
    const op = called as DefinedOp;
    const given = inputs.map((input) => this.of.get(input));
    if (op.definition.gradient === null || !given.some(Boolean) || !outputs.some(isDifferentiable)) return;
    // Only the enclosing recorders see these ops, so that they can take higher derivatives.
    const context = currentContext();
    const { recorders } = context;
    const outer = recorders.slice(0, Math.max(recorders.indexOf(this), 0));
    let found: Tangent[];
    try {
      found = inContext({ ...context, recorders: outer, effects: undefined }, () =>
        outputTangents({ op, attrs, inputs, outputs }, given),
      );
    } catch (error) {
      if (!(error instanceof StatusError)) throw error;
      found = outputs.map((output) => (isDifferentiable(output) ? error : undefined));
    }
    for (const [i, tangent] of found.entries()) if (tangent) this.of.set(outputs[i], tangent);
  }
}
