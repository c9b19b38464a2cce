// `tf.customGradient`.

import "../../graph/control-flow/gradients/index.ts";
import { isDifferentiable } from "../../autodiff/backward.ts";
import { Tangents } from "../../autodiff/forward.ts";
import {
  type DenseGradientsOf,
  derivativeOf,
  identityOf,
  type OutputGradients,
  type TensorNest,
  tensorsIn,
} from "../../autodiff/nests.ts";
import { withRecorder } from "../../autodiff/recording.ts";
import { describeValue } from "../../core/create.ts";
import { currentContext, type Recorder } from "../../core/dispatch.ts";
import { invalidArgument, refusePromise } from "../../core/errors.ts";
import { leavesOf, packLeaves } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import { attachGradient } from "../../graph/attach-gradient.ts";
import type { Gradient } from "../../ops/definition.ts";
import { type Variable, variableBehind } from "../../ops/state/variable.ts";
import { OutsideTensors } from "./outside-tensors.ts";

/**
 * Takes the gradient of the result, and the trainable variables that the function read. Returns a gradient or `null`
 * for each tensor argument, and then one for each variable: `dx`, `[dx, dy]` or `[[dx], [dw]]`.
 */
export type GradientFunction<Result> = (
  upstream: DenseGradientsOf<Result, never>,
  variables: Variable[],
) => OutputGradients;

const isTensor = (leaf: unknown): leaf is Tensor => leaf instanceof Tensor;

/** Matches what a gradient function returned with the arguments and variables. */
function gradientsFrom(returned: unknown, args: readonly unknown[], variables: readonly Variable[]): Gradient[] {
  const given = leavesOf(refusePromise(returned, "tf.customGradient"));
  const all = [...leavesOf(args), ...variables];
  const sources = all.filter(isTensor);
  // A plain number may be passed where the gradient function expects a tensor.
  const found = given.length === all.length ? given.filter((_, i) => isTensor(all[i])) : given;
  if (found.length !== sources.length) {
    const names = variables.map(({ name }) => name).join(", ");
    throw invalidArgument(
      `tf.customGradient: the gradient function returned ${given.length} gradients, but needs one for each of ` +
        `${sources.length - variables.length} tensor arguments${names && ` and then for the variables ${names}`}.`,
    );
  }
  return found.map((gradient, i) =>
    gradient === null || !isDifferentiable(sources[i])
      ? null
      : derivativeOf(sources[i], gradient, `tf.customGradient: gradient ${i}`),
  );
}

/**
 * Whether a recorder differentiates the ops inside the function instead of using the custom gradient, which does not
 * cover tensors that the function closes over. The rules are TensorFlow's.
 */
function looksInside(recorder: Recorder, sources: readonly Tensor[], closedOver: readonly Tensor[]): boolean {
  const isWatched = (tensor: Tensor): boolean => recorder.isWatching(tensor);
  if (recorder instanceof Tangents) return closedOver.some(isWatched);
  return !currentContext().handler?.isTracing && !sources.some(isWatched);
}

/**
 * Defines a function together with its gradient: `f` returns `[result, gradientFunction]`. A tensor that `f` only
 * closes over gets no gradient, except from an eager tape that watches none of the arguments and variables.
 */
export function customGradient<Args extends unknown[], Result extends TensorNest>(
  f: (...args: Args) => readonly [Result, GradientFunction<NoInfer<Result>>],
): (...args: Args) => Result {
  return function (this: unknown, ...args) {
    const outside = new OutsideTensors(false);
    // Tapes still record these ops, since a second derivative may pass through values that the gradient function uses.
    const pair = refusePromise(
      withRecorder(outside, () => f.apply(this, args)),
      "tf.customGradient",
    );
    if (!Array.isArray(pair) || typeof pair[1] !== "function")
      throw invalidArgument(`tf.customGradient: expected [result, gradientFunction], but got ${describeValue(pair)}.`);

    const [result, gradient] = pair as [Result, GradientFunction<Result>];
    const inputs = leavesOf(args).filter(isTensor).map(identityOf);
    for (const input of inputs) variableBehind(input)?.accessHandle();
    const variables = [...outside.handles].flatMap((handle) =>
      inputs.includes(handle) ? [] : (variableBehind(handle) ?? []),
    );
    const values = tensorsIn(result, "tf.customGradient: each result").map((value) => value.operand());
    const sources = [...inputs, ...variables.map(identityOf)];
    const closedOver = [...outside.found].filter((tensor) => !sources.includes(tensor));
    const outputs = attachGradient(
      values,
      sources,
      (upstreams) => gradientsFrom(gradient(packLeaves(result, upstreams) as never, [...variables]), args, variables),
      currentContext().recorders.filter((recorder) => looksInside(recorder, sources, closedOver)),
    );
    return packLeaves(result, outputs) as Result;
  };
}
