// Builds If, Case and While nodes from traced callbacks. Tensors that a callback captures become extra inputs of the
// node.

import { isInexact } from "../../core/dtypes.ts";
import type { PartialShape } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { variableBehind } from "../../ops/state/variable.ts";
import { replay } from "../replay.ts";
import { type FunctionGraph, trace } from "../tracer.ts";
import { Case, If, StatelessCase, StatelessIf } from "./branches.ts";
import { relaxInfos } from "./functions.ts";
import { StatelessWhile, While } from "./loops.ts";

const hasEffects = (fn: FunctionGraph): boolean => fn.body.some(({ op }) => op.definition.effect);

/** Turns floating-point constants into captures. A tape may be watching one, and it sees only a node's inputs. */
function capturingConstants(fn: FunctionGraph): FunctionGraph {
  const constants = new Set(fn.body.filter(({ constant }) => constant && isInexact(constant.dtype)));
  return {
    ...fn,
    body: fn.body.filter((operation) => !constants.has(operation)),
    inputs: [...fn.inputs, ...[...constants].map(({ outputs }) => outputs[0])],
    captured: [...fn.captured, ...[...constants].map(({ attrs }) => attrs.value as Tensor)],
  };
}

/** Returns the tensors that any of the functions captured, and tells tapes about the variables among them. */
function capturesOf(fns: readonly FunctionGraph[]): Tensor[] {
  const captures = [...new Set(fns.flatMap(({ captured }) => captured))];
  for (const tensor of captures) variableBehind(tensor)?.accessHandle();
  return captures;
}

/** Makes `captures` the function's last parameters. With `returnsCaptures`, they are also its last results. */
function closed(fn: FunctionGraph, captures: readonly Tensor[], returnsCaptures = false): FunctionGraph {
  const own = fn.inputs.slice(0, fn.inputs.length - fn.captured.length);
  const parameters = [...own, ...captures].map((tensor) => tensor.info());
  return trace(fn.name, parameters, (inputs) => {
    const given = inputs.slice(own.length);
    const standIns = new Map(captures.map((tensor, i) => [tensor, given[i]]));
    const results = replay(fn, [
      ...inputs.slice(0, own.length),
      ...fn.captured.map((tensor) => standIns.get(tensor) as Tensor),
    ]);
    return returnsCaptures ? [...results, ...given] : results;
  });
}

/** Selects a branch: a `condition` chooses between the true and false branches, and an `index` among any number. */
export type Selector = { readonly condition: Tensor } | { readonly index: Tensor };

/** Adds the node that passes `input` to one of the branches, which capture nothing. */
export function branchNode(
  selector: Selector,
  branches: readonly FunctionGraph[],
  input: readonly Tensor[],
): readonly Tensor[] {
  const results = branches[0].outputs.map((_, i) =>
    branches.map(({ outputs }) => outputs[i].info()).reduce(relaxInfos),
  );
  const attrs = { Tout: results.map(({ dtype }) => dtype), output_shapes: results.map(({ shape }) => shape) };
  const isStateful = branches.some(hasEffects);
  if ("index" in selector)
    return (isStateful ? Case : StatelessCase)({ branch_index: selector.index, input }, { ...attrs, branches });
  const [then_branch, else_branch] = branches;
  return (isStateful ? If : StatelessIf)({ cond: selector.condition, input }, { ...attrs, then_branch, else_branch });
}

/** Runs one of several functions that have no parameters, but may capture. */
export function buildBranches(selector: Selector, traced: readonly FunctionGraph[]): readonly Tensor[] {
  const branches = traced.map(capturingConstants);
  const captures = capturesOf(branches);
  return branchNode(
    selector,
    branches.map((branch) => closed(branch, captures)),
    captures,
  );
}

export interface LoopFunctions {
  readonly cond: FunctionGraph;
  readonly body: FunctionGraph;
}

/** Adds the node for a loop whose functions capture nothing. Their parameters' shapes must hold in every iteration. */
export function loopNode({ cond, body }: LoopFunctions, input: readonly Tensor[]): readonly Tensor[] {
  const output_shapes = body.inputs.map(({ partialShape }) => partialShape);
  return (hasEffects(cond) || hasEffects(body) ? While : StatelessWhile)({ input }, { cond, body, output_shapes });
}

/** Runs a loop whose functions may capture. */
export function buildLoop(traced: LoopFunctions, initial: readonly Tensor[]): Tensor[] {
  const { cond } = traced;
  const body = capturingConstants(traced.body);
  const captures = capturesOf([cond, body]);
  const loop = { cond: closed(cond, captures), body: closed(body, captures, true) };
  return loopNode(loop, [...initial, ...captures]).slice(0, initial.length);
}

/**
 * Describes a loop variable for the loop's functions. It omits a list's contents, since an iteration may replace the
 * list.
 */
export const loopParameter = ({ dtype, partialShape }: Tensor, shape: PartialShape = partialShape): TensorInfo => ({
  dtype,
  shape,
});
