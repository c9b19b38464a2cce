// `tf.customGradient` and `tf.recomputeGrad`.

import { isDifferentiable } from "../autodiff/backward.ts";
import {
  type DenseGradientsOf,
  derivativeOf,
  identityOf,
  type OutputGradients,
  type TensorNest,
  tensorsIn,
} from "../autodiff/nests.ts";
import { Outline } from "../autodiff/outline.ts";
import { withRecorder, withRecorders } from "../autodiff/recording.ts";
import { Trace } from "../autodiff/trace.ts";
import { describeValue } from "../core/create.ts";
import { currentContext, type Recorder } from "../core/dispatch.ts";
import { invalidArgument, refusePromise } from "../core/errors.ts";
import { leavesOf, mapComponents, packLeaves } from "../core/nest.ts";
import { Tensor } from "../core/tensor.ts";
import { StopGradient } from "../ops/basic.ts";
import type { Gradient } from "../ops/definition.ts";
import { type Variable, variableBehind } from "../ops/state/variable.ts";
import { attachGradient } from "./attach-gradient.ts";

/**
 * Is given the gradient of the result, and the trainable variables that the function read. It returns a gradient or
 * `null` for each tensor among the arguments, and then one for each variable: `dx`, `[dx, dy]` or `[[dx], [dw]]`.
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
 * Defines a function together with its gradient: `f` returns `[result, gradientFunction]`. No gradient reaches a
 * tensor that `f` only closes over, so pass such tensors as arguments.
 */
export function customGradient<Args extends unknown[], Result extends TensorNest>(
  f: (...args: Args) => readonly [Result, GradientFunction<NoInfer<Result>>],
): (...args: Args) => Result {
  return function (this: unknown, ...args) {
    const handles = new Set<Tensor>();
    const watcher: Recorder = {
      recordOp() {},
      recordVariable: (handle) => handles.add(handle),
      isWatching: () => false,
    };
    // Tapes still see these ops, since a second derivative follows what the gradient function uses of them.
    const pair = refusePromise(
      withRecorder(watcher, () => f.apply(this, args)),
      "tf.customGradient",
    );
    if (!Array.isArray(pair) || typeof pair[1] !== "function")
      throw invalidArgument(`tf.customGradient: expected [result, gradientFunction], but got ${describeValue(pair)}.`);

    const [result, gradient] = pair as [Result, GradientFunction<Result>];
    const inputs = leavesOf(args).filter(isTensor).map(identityOf);
    for (const input of inputs) handles.delete(input);
    const variables = [...handles].flatMap((handle) => variableBehind(handle) ?? []);
    const values = tensorsIn(result, "tf.customGradient: each result").map((value) => value.operand());
    const outputs = attachGradient(values, [...inputs, ...variables.map(identityOf)], (upstreams) =>
      gradientsFrom(gradient(packLeaves(result, upstreams) as never, [...variables]), args, variables),
    );
    return packLeaves(result, outputs) as Result;
  };
}

/** Notes the tensors that ops take from outside: arguments, handles of variables, and whatever is closed over. */
class OutsideTensors implements Recorder {
  readonly found = new Set<Tensor>();
  readonly #made = new WeakSet<Tensor>();

  isWatching(): boolean {
    return true;
  }

  recordVariable(): void {}

  recordOp(_op: unknown, inputs: readonly Tensor[], _attrs: unknown, outputs: readonly Tensor[]): void {
    for (const input of inputs) {
      // An outline is an inner tensor of a compiled call.
      if (isDifferentiable(input) && !this.#made.has(input) && !(input instanceof Outline)) this.found.add(input);
    }
    for (const output of outputs) this.#made.add(output);
  }
}

function componentsOf(result: unknown): Tensor[] {
  const tensors: Tensor[] = [];
  mapComponents(result, (leaf) => {
    if (isTensor(leaf) && isDifferentiable(leaf)) tensors.push(leaf.operand());
    return leaf;
  });
  return tensors;
}

/**
 * A function like `f` that saves none of its intermediate tensors, and runs again when its gradient is taken. This
 * trades time for memory. `f` must give the same results the second time: no random ops, and no assignments.
 */
export function recomputeGrad<Args extends unknown[], Result>(f: (...args: Args) => Result): (...args: Args) => Result {
  return function (this: unknown, ...args) {
    const { handler, recorders } = currentContext();
    if (!handler?.isTracing && recorders.length === 0) return f.apply(this, args);

    const outside = new OutsideTensors();
    const [result, values] = withRecorders([outside], () => {
      const returned = refusePromise(f.apply(this, args), "tf.recomputeGrad");
      return [returned, componentsOf(returned).map((input) => StopGradient({ input }))] as const;
    });
    for (const tensor of outside.found) variableBehind(tensor)?.accessHandle();
    // Any tensor of a trace may come to be watched when the function is called.
    const sources = [...outside.found].filter(
      (tensor) => handler?.isTracing || recorders.some((recorder) => recorder.isWatching(tensor)),
    );
    const outputs = attachGradient(values, sources, (upstreams) => {
      const trace = new Trace(false);
      for (const source of sources) trace.watch(source);
      const again = withRecorder(trace, () => componentsOf(f.apply(this, args)));
      return trace.backpropagate(again, (i) => upstreams[i], sources, true);
    });
    return mapComponents(result, (leaf) =>
      isTensor(leaf) && isDifferentiable(leaf) ? outputs.shift() : leaf,
    ) as Result;
  };
}
