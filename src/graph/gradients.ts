// Adds gradients to a graph as new nodes. The graph's nodes are recorded on a tape, so each op uses its eager gradient.

import "./control-flow/gradients/index.ts";
import { isDifferentiable } from "../autodiff/backward.ts";
import { derivativeOf } from "../autodiff/nests.ts";
import { TapeRecord } from "../autodiff/tape-record.ts";
import { invalidArgument } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import type { Tensor } from "../core/tensor.ts";
import { densify, onesLike } from "../ops/compose.ts";
import { Variable } from "../ops/state/variable.ts";
import { SymbolicTensor } from "./graph.ts";
import { neededNodes } from "./prune.ts";
import { nameScope, traceInto } from "./scopes.ts";
import { refuseUnsupported } from "./unsupported.ts";

export interface SymbolicGradientOptions {
  /** The upstream gradient of each of `ys`. `null`, the default, means ones. */
  readonly gradYs?: readonly (Tensor | null)[];
  /** The scope of the new nodes; `"gradients"` by default. */
  readonly name?: string;
}

/**
 * Adds the nodes that compute the gradient of the sum of `ys` for each of `xs`, to the graph that they are in.
 * `null` marks a source that `ys` do not depend on.
 */
export function gradients(
  ys: Tensor | readonly Tensor[],
  xs: readonly Tensor[],
  options: SymbolicGradientOptions = {},
): (SymbolicTensor | null)[] {
  const { gradYs, name = "gradients" } = checkOptions("gradients", options, ["gradYs", "name"]);
  const [first] = [ys].flat();
  if (!(first instanceof SymbolicTensor)) {
    throw invalidArgument("tf.gradients needs tensors of a graph. For eager ones, use a GradientTape.");
  }
  const { graph } = first.operation;
  const targets = [ys].flat().map((y) => graph.checkTensor(y));
  if (gradYs && gradYs.length !== targets.length)
    throw invalidArgument(`tf.gradients: there are ${targets.length} ys, but ${gradYs.length} gradYs.`);
  const nodes = neededNodes(graph, { fetches: targets });
  return traceInto(graph, (tracer) => {
    const sources = [xs].flat().map((x) => (x instanceof Variable ? tracer.adopt(x.handle) : graph.checkTensor(x)));
    const record = new TapeRecord(false);
    for (const source of sources) if (isDifferentiable(source)) record.watch(source);
    const between = nodes.filter(({ op, inputs, attrs, outputs }) => {
      record.recordOp(op, inputs, attrs, outputs);
      return inputs.some((input) => record.isWatching(input));
    });
    refuseUnsupported({ name: "The gradient", body: between });
    const seedOf = (i: number) =>
      gradYs?.[i] ? derivativeOf(targets[i], gradYs[i], "tf.gradients: an entry of gradYs") : onesLike(targets[i]);
    return nameScope(name, () =>
      record.backpropagate(targets, seedOf, sources, true).map((found) => found && tracer.adopt(densify(found))),
    );
  });
}
