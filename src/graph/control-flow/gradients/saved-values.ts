// Gives gradients access to the values inside a branch or a loop's body. Under a tape, the node is replaced by one that
// also returns the values that are impossible or costly to compute again. The gradient recomputes the rest, and those
// fuse with its own arithmetic.

import { zeroGradient } from "../../../autodiff/backward.ts";
import { TapeRecord } from "../../../autodiff/tape-record.ts";
import { dispatch } from "../../../core/dispatch.ts";
import { StatusError, unimplemented } from "../../../core/errors.ts";
import { isFullyKnown, mergeShapes, shapesCompatible } from "../../../core/shape.ts";
import { runNow } from "../../../core/suspension.ts";
import type { Tensor, TensorInfo } from "../../../core/tensor.ts";
import { Identity } from "../../../ops/basic.ts";
import { densify, zerosLike } from "../../../ops/compose.ts";
import { ReadVariableOp } from "../../../ops/state/variables.ts";
import { callGraph } from "../../call.ts";
import type { Operation, SymbolicTensor } from "../../graph.ts";
import { interpret } from "../../interpret.ts";
import { replay, watchedForm } from "../../replay.ts";
import { type FunctionGraph, trace } from "../../tracer.ts";
import { reachableNodes } from "../../walk.ts";
import { isInvariant } from "../functions.ts";
import { StatelessWhile, While } from "../loops.ts";

export type Upstream = Tensor | null;

/**
 * Merges what is known about an argument with what its parameter declares, which is little for an imported function.
 */
export function refineParameter({ dtype, shape, content }: TensorInfo, declared: TensorInfo): TensorInfo {
  const merged = shapesCompatible(shape, declared.shape) ? mergeShapes(shape, declared.shape, "") : declared.shape;
  return { dtype, shape: merged, content: content ?? declared.content };
}

/**
 * Calls `specialize`, which traces `fn` for its arguments' shapes. It falls back on the declared shapes, since
 * arguments can be invalid for a branch that never runs on them.
 */
export function specializedIfValid(fn: FunctionGraph, specialize: () => FunctionGraph): FunctionGraph {
  try {
    return specialize();
  } catch (error) {
    if (!(error instanceof StatusError)) throw error;
    return watchedForm(fn);
  }
}

const isSaved = ({ op }: Operation): boolean =>
  op.definition.effect !== undefined || op.definition.asyncKernel !== undefined || op.definition.isContraction === true;

const isLoopInvariant = ({ operation, index }: SymbolicTensor): boolean =>
  operation.is(While, StatelessWhile) && isInvariant(operation.attrs.body as FunctionGraph, index);

/** The values inside a function that its gradient does not recompute. */
export const savedValues = (fn: FunctionGraph): SymbolicTensor[] =>
  fn.body.filter(isSaved).flatMap(({ outputs }) => outputs.filter((output) => !isLoopInvariant(output)));

/** Replays the function, and returns its results followed by the values of `saved`. */
export const replaySaving = (
  fn: FunctionGraph,
  saved: readonly SymbolicTensor[],
  inputs: readonly Tensor[],
): Tensor[] => replay({ ...fn, outputs: [...fn.outputs, ...saved] }, inputs);

/**
 * A node that was not built under a tape has to run again for its gradient. This throws if that would repeat an effect.
 */
export function checkRepeatable(fn: FunctionGraph): void {
  for (const { op, name } of reachableNodes(fn)) {
    const { effect = "read", onlyChecks } = op.definition;
    if (op.whenWatched || effect === "read" || onlyChecks) continue;
    throw unimplemented(
      `the function ${fn.name} would have to run a second time, but its node ${name} (${op.name}) has an effect. ` +
        "Take this gradient with a GradientTape.",
    );
  }
}

/**
 * Backpropagates through a function, in the current trace. `known` holds its inputs and saved values, and `seeds` the
 * upstream gradients of some of its tensors. Returns the gradient of each `wanted` input.
 */
export function backpropagate(
  fn: FunctionGraph,
  known: ReadonlyMap<Tensor, Tensor>,
  seeds: readonly (readonly [SymbolicTensor, Upstream])[],
  wanted: readonly boolean[],
): Upstream[] {
  const tape = new TapeRecord(false);
  const sources = fn.inputs.map((input) => known.get(input) as Tensor);
  for (const [i, source] of sources.entries()) if (wanted[i]) tape.watch(source);

  const read = interpret(fn.body, known, (node, inputs) => {
    const { op, attrs, outputs } = node;
    const results = isSaved(node)
      ? outputs.map((output, i) => known.get(output) ?? Identity({ input: inputs[i] }))
      : dispatch(op, inputs, attrs);
    tape.recordOp(op, inputs, attrs, results);
    return results;
  });

  const flowing = seeds.filter(([, upstream]) => upstream);
  const targets = flowing.map(([tensor]) => read(tensor));
  return tape
    .backpropagate(targets, (i) => flowing[i][1] as Tensor, sources, true)
    .map((gradient) => gradient && densify(gradient));
}

/** Traces `compute` into a graph that is discarded. The results show which gradients exist, but cannot be used. */
export function dryRun(compute: () => Upstream[]): Upstream[] {
  let results: Upstream[] = [];
  trace("dry_run", [], () => {
    results = compute();
    return [];
  });
  return results;
}

/** A zero gradient for `x`. For a variable's handle, it has the dtype of `like`. */
export function zerosFor(x: Tensor, like: Tensor = x): Tensor {
  if (x.dtype !== "resource") return zeroGradient(x);
  return zerosLike(isFullyKnown(like.partialShape) ? like : ReadVariableOp({ resource: x }, { dtype: like.dtype }));
}

/** Computes the gradient of each input of a node, from its inputs, its outputs and their upstream gradients. */
export type NodeGradient = (
  inputs: readonly Tensor[],
  outputs: readonly Tensor[],
  upstreams: readonly Upstream[],
  wanted: readonly boolean[],
) => Upstream[];

/**
 * Traces a node's gradient once for each combination of upstreams and wanted inputs. Otherwise an eager tape would
 * trace and compile it again in every step. `inputs` and `outputs` describe the node's tensors.
 */
export function cachedGradient(
  inputs: readonly TensorInfo[],
  outputs: readonly TensorInfo[],
  gradient: NodeGradient,
): NodeGradient {
  const traces = new Map<string, { fn: FunctionGraph; found: readonly Upstream[] }>();
  const traceFor = (upstreams: readonly Upstream[], wanted: readonly boolean[]) => {
    const flowing = upstreams.flatMap((upstream, i) =>
      upstream ? [{ dtype: upstream.dtype, shape: outputs[i].dtype === "resource" ? null : outputs[i].shape }] : [],
    );
    let found: Upstream[] = [];
    const fn = trace("gradient", [...inputs, ...outputs, ...flowing], (rest) => {
      const forward = [rest.splice(0, inputs.length), rest.splice(0, outputs.length)] as const;
      found = gradient(...forward, fillIn(upstreams, rest), wanted);
      return found.filter((gradient) => gradient !== null);
    });
    return { fn, found };
  };
  return (forwardInputs, forwardOutputs, upstreams, wanted) => {
    const key = `${upstreams.map((upstream) => upstream?.dtype)};${wanted}`;
    const traced = traces.get(key) ?? traceFor(upstreams, wanted);
    traces.set(key, traced);
    const args = [...forwardInputs, ...forwardOutputs, ...upstreams.filter((upstream) => upstream !== null)];
    return fillIn(traced.found, runNow(callGraph(traced.fn, args)));
  };
}

/** Places the tensors, in order, at the positions where `pattern` is not `null`. */
export function fillIn(pattern: readonly Upstream[], tensors: readonly Tensor[]): Upstream[] {
  let next = 0;
  return pattern.map((entry) => entry && tensors[next++]);
}
