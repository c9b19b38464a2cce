// How gradients get at the values inside a branch or a loop's body. While a tape watches, the node gives way to one
// that also returns the values that cannot be computed again, or only dearly. The gradient recomputes all the others,
// which fuse with its own arithmetic.

import { isDifferentiable, zeroGradient } from "../../../autodiff/backward.ts";
import { Trace } from "../../../autodiff/trace.ts";
import { currentContext, dispatch, inContext, type Recorder } from "../../../core/dispatch.ts";
import { StatusError, unimplemented } from "../../../core/errors.ts";
import { isFullyKnown, mergeShapes, shapesCompatible } from "../../../core/shape.ts";
import { runNow } from "../../../core/suspension.ts";
import type { Tensor, TensorInfo } from "../../../core/tensor.ts";
import { Identity } from "../../../ops/basic.ts";
import { densify, zerosLike } from "../../../ops/compose.ts";
import { ReadVariableOp } from "../../../ops/state/variables.ts";
import { callGraph } from "../../call.ts";
import { infoOf, type Operation, type SymbolicTensor } from "../../graph.ts";
import { type FunctionGraph, replay, trace } from "../../tracer.ts";
import { reachableNodes } from "../../unsupported.ts";
import { graphOf, isInvariant } from "../functions.ts";

export type Upstream = Tensor | null;

/** Records nothing, but makes each node take the form that it has under a tape. */
const WATCHING_ALL: Recorder = { isWatching: isDifferentiable, recordOp() {}, recordVariable() {} };

const beingTraced = new Set<FunctionGraph>();

/** The function as it runs under a tape: with its calls inlined, and with branches and loops that keep values. */
export function watchedForm(fn: FunctionGraph, parameters = fn.inputs.map(infoOf)): FunctionGraph {
  if (beingTraced.has(fn)) throw unimplemented(`the function ${fn.name} calls itself, and so has no gradient.`);
  beingTraced.add(fn);
  try {
    const watched = trace(fn.name, parameters, (inputs) =>
      inContext({ ...currentContext(), recorders: [WATCHING_ALL] }, () => replay(fn, inputs)),
    );
    return { ...watched, options: fn.options };
  } finally {
    beingTraced.delete(fn);
  }
}

/** What an argument and the function's own parameter say together. An imported function declares little. */
export function parameterFor({ dtype, shape, content }: TensorInfo, declared: TensorInfo): TensorInfo {
  const merged = shapesCompatible(shape, declared.shape) ? mergeShapes(shape, declared.shape, "") : declared.shape;
  return { dtype, shape: merged, content: content ?? declared.content };
}

/** `specialize` traces `fn` for its arguments' shapes. Those may be faulty for a branch that they never reach. */
export function specializedIfValid(fn: FunctionGraph, specialize: () => FunctionGraph): FunctionGraph {
  try {
    return specialize();
  } catch (error) {
    if (!(error instanceof StatusError)) throw error;
    return watchedForm(fn);
  }
}

const CONTRACTIONS = /^(MatMul|BatchMatMul|Einsum|Conv\dD|DepthwiseConv)/;

const isKept = ({ op }: Operation): boolean =>
  op.definition.effect !== undefined || op.definition.asyncKernel !== undefined || CONTRACTIONS.test(op.name);

const isHandedOn = ({ operation: { op, attrs }, index }: SymbolicTensor): boolean =>
  (op.name === "While" || op.name === "StatelessWhile") && isInvariant(graphOf(attrs.body as FunctionGraph), index);

/** The values inside a function that its gradient does not recompute. */
export const keptValues = (fn: FunctionGraph): SymbolicTensor[] =>
  fn.body.filter(isKept).flatMap(({ outputs }) => outputs.filter((output) => !isHandedOn(output)));

/** Runs the function again, and gives its results and then the values of `kept`. */
export const replayKeeping = (
  fn: FunctionGraph,
  kept: readonly SymbolicTensor[],
  inputs: readonly Tensor[],
): Tensor[] => replay({ ...fn, outputs: [...fn.outputs, ...kept] }, inputs);

/** A node that was built before any tape watched must be run again for its gradient, which effects forbid. */
export function checkRepeatable(fn: FunctionGraph): void {
  for (const { op, name } of reachableNodes(fn)) {
    const { effect = "read" } = op.definition;
    if (op.whenWatched || effect === "read" || op.name === "Assert") continue;
    throw unimplemented(
      `the function ${fn.name} would have to run a second time, but its node ${name} (${op.name}) has an effect. ` +
        "Take this gradient with a GradientTape.",
    );
  }
}

/**
 * One pass back through a function, in the current trace. `known` has its inputs and kept values, and `seeds` says
 * what flows into which of its tensors. It gives the gradient of each input that is `wanted`.
 */
export function backpropagate(
  fn: FunctionGraph,
  known: ReadonlyMap<Tensor, Tensor>,
  seeds: readonly (readonly [SymbolicTensor, Upstream])[],
  wanted: readonly boolean[],
): Upstream[] {
  const values = new Map(known);
  const read = (tensor: Tensor): Tensor => values.get(tensor) as Tensor;
  const tape = new Trace(false);
  const sources = fn.inputs.map(read);
  for (const [i, source] of sources.entries()) if (wanted[i]) tape.watch(source);

  for (const operation of fn.body) {
    const { op, attrs, outputs } = operation;
    const inputs = operation.inputs.map(read);
    const results = isKept(operation)
      ? outputs.map((output, i) => known.get(output) ?? Identity({ input: inputs[i] }))
      : dispatch(op, inputs, attrs);
    tape.recordOp(op, inputs, attrs, results);
    for (const [i, output] of outputs.entries()) values.set(output, results[i]);
  }

  const flowing = seeds.filter(([, upstream]) => upstream);
  const targets = flowing.map(([tensor]) => read(tensor));
  return tape
    .backpropagate(targets, (i) => flowing[i][1] as Tensor, sources, true)
    .map((gradient) => gradient && densify(gradient));
}

/** What `compute` gives, to be looked at but not used: its nodes go into a graph that is thrown away. */
export function dryRun(compute: () => Upstream[]): Upstream[] {
  let results: Upstream[] = [];
  trace("dry_run", [], () => {
    results = compute();
    return [];
  });
  return results;
}

/** The gradient of `x` where nothing flows. That of a variable's handle has the dtype of `like`. */
export function zerosFor(x: Tensor, like: Tensor = x): Tensor {
  if (x.dtype !== "resource") return zeroGradient(x);
  return zerosLike(isFullyKnown(like.partialShape) ? like : ReadVariableOp({ resource: x }, { dtype: like.dtype }));
}

/** Gives the gradient of each input of a node, from its inputs, its outputs and what flows into those. */
export type Derivation = (
  inputs: readonly Tensor[],
  outputs: readonly Tensor[],
  upstreams: readonly Upstream[],
  wanted: readonly boolean[],
) => Upstream[];

/**
 * Traces a derivation once for each pattern of upstreams and wanted inputs, on tensors described by `inputs` and
 * `outputs`. An eager tape would otherwise trace and compile the gradient's functions anew in each step.
 */
export function compiledDerivation(
  inputs: readonly TensorInfo[],
  outputs: readonly TensorInfo[],
  derive: Derivation,
): Derivation {
  const traces = new Map<string, { fn: FunctionGraph; found: readonly Upstream[] }>();
  const traceFor = (upstreams: readonly Upstream[], wanted: readonly boolean[]) => {
    const flowing = upstreams.flatMap((upstream, i) =>
      upstream ? [{ dtype: upstream.dtype, shape: outputs[i].dtype === "resource" ? null : outputs[i].shape }] : [],
    );
    let found: Upstream[] = [];
    const fn = trace("gradient", [...inputs, ...outputs, ...flowing], (rest) => {
      const forward = [rest.splice(0, inputs.length), rest.splice(0, outputs.length)] as const;
      found = derive(...forward, fillIn(upstreams, rest), wanted);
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

/** The tensors in turn, with `null` wherever `pattern` has one. */
export function fillIn(pattern: readonly Upstream[], tensors: readonly Tensor[]): Upstream[] {
  let next = 0;
  return pattern.map((entry) => entry && tensors[next++]);
}
