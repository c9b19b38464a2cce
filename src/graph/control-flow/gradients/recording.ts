// How gradients get at the values inside a branch or a loop's body. While a tape watches, the node gives way to one
// that also returns the values that cannot be computed again, or only dearly. The gradient recomputes all the others,
// which fuse with its own arithmetic.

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

const isKept = ({ op }: Operation): boolean =>
  op.definition.effect !== undefined || op.definition.asyncKernel !== undefined || op.definition.isContraction === true;

const isHandedOn = ({ operation, index }: SymbolicTensor): boolean =>
  operation.is(While, StatelessWhile) && isInvariant(operation.attrs.body as FunctionGraph, index);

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
    const { effect = "read", onlyChecks } = op.definition;
    if (op.whenWatched || effect === "read" || onlyChecks) continue;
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
  const tape = new TapeRecord(false);
  const sources = fn.inputs.map((input) => known.get(input) as Tensor);
  for (const [i, source] of sources.entries()) if (wanted[i]) tape.watch(source);

  const read = interpret(fn.body, known, (node, inputs) => {
    const { op, attrs, outputs } = node;
    const results = isKept(node)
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
