// The gradient of a loop is a loop over the same iterations in reverse. The forward loop saves values in lists, with
// one item for each iteration.

import { isDifferentiable } from "../../../autodiff/backward.ts";
import { fromValues } from "../../../core/create.ts";
import { dispatch } from "../../../core/dispatch.ts";
import { unimplemented } from "../../../core/errors.ts";
import { indicesUpTo, shapesEqual } from "../../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../../core/tensor.ts";
import { Identity } from "../../../ops/basic.ts";
import { add, shapeOf, sub } from "../../../ops/compose.ts";
import { defineGradient } from "../../../ops/define.ts";
import {
  EmptyTensorList,
  TensorListGetItem,
  TensorListPushBack,
  TensorListSetItem,
} from "../../../ops/lists/access.ts";
import { encodeElementShape } from "../../../ops/lists/tensor-list.ts";
import { AddN } from "../../../ops/math/arithmetic.ts";
import { GreaterEqual } from "../../../ops/math/comparison.ts";
import { ReadVariableOp } from "../../../ops/state/variables.ts";
import { infoOf, type Operation, type SymbolicTensor } from "../../graph.ts";
import { nodesDownstream } from "../../recorded-call.ts";
import { replay, watchedForm } from "../../replay.ts";
import { type FunctionGraph, trace } from "../../tracer.ts";
import { type LoopFunctions, loopNode, loopParameter } from "../build.ts";
import { isInvariant, relaxInfos, sourceOf } from "../functions.ts";
import { loopOf, StatelessWhile, While } from "../loops.ts";
import {
  backpropagate,
  cachedGradient,
  checkRepeatable,
  dryRun,
  type NodeGradient,
  refineParameter,
  replaySaving,
  savedValues,
  specializedIfValid,
  type Upstream,
  zerosFor,
} from "./saved-values.ts";
import { buildSummingLoop } from "./sums.ts";

/** The gradient of each node that saves values, keyed by its body. */
const nodeGradients = new WeakMap<FunctionGraph, NodeGradient>();

const isSameInfo = (a: TensorInfo, b: TensorInfo): boolean =>
  shapesEqual(a.shape, b.shape) &&
  a.content?.dtype === b.content?.dtype &&
  shapesEqual(a.content?.shape ?? null, b.content?.shape ?? null);

/** Traces the body under a tape, relaxing the assumed shapes until they hold in every iteration. */
function bodyWithStableShapes(body: FunctionGraph, assumed: readonly TensorInfo[]): FunctionGraph {
  const parameters = assumed.map((info, i) => refineParameter(info, body.inputs[i].info()));
  const fn = watchedForm(body, parameters);
  const next = parameters.map((info, i) =>
    refineParameter(relaxInfos(info, fn.outputs[i].info()), body.inputs[i].info()),
  );
  return next.every((info, i) => isSameInfo(info, parameters[i])) ? fn : bodyWithStableShapes(body, next);
}

/** Marks the variables that depend on a `wanted` initial value in any iteration. */
function activeVariables(body: FunctionGraph, wanted: readonly boolean[]): boolean[] {
  const active = new Set<Tensor>(body.inputs.filter((_, i) => wanted[i]));
  nodesDownstream(body, active);
  const next = body.outputs.map((output, i) => wanted[i] || active.has(output));
  return next.every((flag, i) => flag === wanted[i]) ? next : activeVariables(body, next);
}

/** Builds the backward loop. The forward loop's outputs are its variables, its iteration count, and its saved lists. */
class BackwardLoop {
  readonly #body: FunctionGraph;
  readonly #saved: readonly SymbolicTensor[];
  readonly #inputs: readonly Tensor[];
  readonly #outputs: readonly Tensor[];
  readonly #upstreams: readonly Upstream[];
  readonly #listUpstreams: readonly Upstream[];
  readonly #active: readonly boolean[];

  constructor(body: FunctionGraph, saved: readonly SymbolicTensor[], ...forward: Parameters<NodeGradient>) {
    const [inputs, outputs, upstreams, wanted] = forward;
    const count = body.inputs.length;
    this.#body = body;
    this.#saved = saved;
    this.#inputs = inputs;
    this.#outputs = outputs;
    this.#upstreams = upstreams;
    this.#active = activeVariables(body, wanted.slice(0, count));
    // A list's gradient may have missing items. Fill them now if the items are lists, whose zeros cannot be inferred
    // later.
    this.#listUpstreams = upstreams
      .slice(count + 1)
      .map((upstream, k) =>
        upstream && saved[k].dtype === "variant"
          ? AddN({ inputs: [upstream, zerosFor(outputs[count + 1 + k])] })
          : upstream,
      );
  }

  get #iterations(): Tensor {
    return this.#outputs[this.#body.inputs.length];
  }

  /** The values that the forward loop had in one iteration. */
  #valuesIn(index: Tensor): Map<Tensor, Tensor> {
    const { inputs } = this.#body;
    const known = new Map<Tensor, Tensor>(inputs.map((input, i) => [input, this.#inputs[i]]));
    for (const [k, tensor] of this.#saved.entries()) {
      const input_handle = this.#outputs[inputs.length + 1 + k];
      const element_shape = encodeElementShape(tensor.partialShape);
      known.set(tensor, TensorListGetItem({ input_handle, index, element_shape }, { element_dtype: tensor.dtype }));
    }
    return known;
  }

  /** Computes the gradients of the variables before an iteration from those after it. */
  #stepBack(index: Tensor, known: ReadonlyMap<Tensor, Tensor>, after: ReadonlyMap<number, Tensor>): Upstream[] {
    const body = this.#body;
    const seeds = [...after]
      .filter(([i]) => !isInvariant(body, i))
      .map(([i, seed]) => [body.outputs[i], seed] as const);
    for (const [k, input_handle] of this.#listUpstreams.entries()) {
      const tensor = this.#saved[k];
      if (!input_handle || !isDifferentiable(tensor) || tensor.dtype === "resource") continue;
      const element_shape = shapeOf(known.get(tensor) as Tensor);
      seeds.push([tensor, TensorListGetItem({ input_handle, index, element_shape }, { element_dtype: tensor.dtype })]);
    }
    return backpropagate(body, known, seeds, this.#active);
  }

  /** The gradients that start the backward loop, with zeros for each variable that a gradient reaches only later. */
  #finalGradients(): Map<number, Tensor> {
    const gradients = new Map<number, Tensor>();
    for (const [i, isActive] of this.#active.entries()) {
      const upstream = this.#upstreams[i];
      if (isActive && upstream) gradients.set(i, upstream);
    }
    for (let hasGrown = true; hasGrown; ) {
      hasGrown = false;
      const reached = dryRun(() => this.#stepBack(this.#iterations, this.#valuesIn(this.#iterations), gradients));
      for (const [i, like] of reached.entries()) {
        if (!like || gradients.has(i)) continue;
        const stays = isInvariant(this.#body, i);
        if (!stays && this.#inputs[i].dtype === "resource")
          throw unimplemented("a loop that exchanges the handles of variables has no gradient.");
        gradients.set(i, zerosFor(stays ? this.#inputs[i] : this.#outputs[i], like));
        hasGrown ||= !stays;
      }
    }
    return gradients;
  }

  run(): Upstream[] {
    const body = this.#body;
    const final = this.#finalGradients();
    if (final.size === 0) return this.#inputs.map(() => null);
    const positions = [...final.keys()];
    const initial = [sub(this.#iterations, 1), ...final.values()];
    const parameters = initial.map((tensor) => loopParameter(tensor));
    const loop = {
      cond: trace("iterations_remain", parameters, ([index]) => [GreaterEqual({ x: index, y: 0 })]),
      body: trace(`${body.name}_gradient`, parameters, ([index, ...after]) => {
        const known = this.#valuesIn(index);
        const found = this.#stepBack(index, known, new Map(positions.map((i, k) => [i, after[k]])));
        const before = positions.map((i, k) => {
          const gradient = found[i];
          if (!isInvariant(body, i)) return gradient ?? zerosFor(known.get(body.inputs[i]) as Tensor);
          return gradient ? AddN({ inputs: [after[k], gradient] }) : after[k];
        });
        return [sub(index, 1), ...before];
      }),
    };
    const [, ...results] = buildSummingLoop(loop, initial, this.#iterations);
    return this.#inputs.map((_, i) => results[positions.indexOf(i)] ?? null);
  }
}

/**
 * Whether a variable is a list whose only use is that each iteration sets one item. Its gradient needs only the index.
 */
function isOnlyWritten({ inputs, outputs, body }: FunctionGraph, variable: number): boolean {
  const [list, next] = [inputs[variable], sourceOf(outputs[variable])];
  const { attrs, inputs: operands } = next.operation;
  if (!next.operation.is(TensorListSetItem) || attrs.resize_if_index_out_of_bounds || sourceOf(operands[0]) !== list)
    return false;
  const used = [...body.flatMap((node) => (node.is(Identity) ? [] : node.inputs)), ...outputs].map(sourceOf);
  return used.filter((tensor) => tensor === list || tensor === next).length === 2;
}

/** Adds a copy of the loop that also counts its iterations and saves the values that its gradient needs. */
function savingNode(loop: LoopFunctions, given: readonly Tensor[]) {
  const fn = specializedIfValid(loop.body, () => bodyWithStableShapes(loop.body, given.map(infoOf)));
  const count = given.length;
  const saved = [...fn.inputs.filter((_, i) => !isInvariant(fn, i) && !isOnlyWritten(fn, i)), ...savedValues(fn)];
  const lists = saved.map(({ dtype, partialShape }) =>
    EmptyTensorList(
      { element_shape: encodeElementShape(partialShape), max_num_elements: -1 },
      { element_dtype: dtype },
    ),
  );
  const inputs = [...given, fromValues(0, "int32"), ...lists];
  const parameters = indicesUpTo(inputs.length).map((i) => fn.inputs[i]?.info() ?? loopParameter(inputs[i]));

  const cond = trace(loop.cond.name, parameters, (variables) => replay(loop.cond, variables.slice(0, count)));
  const body = trace(fn.name, parameters, (variables) => {
    const [iterations, ...partialLists] = variables.splice(count);
    const results = replaySaving(fn, saved, variables);
    const pushed = results
      .splice(count)
      .map((tensor, k) => TensorListPushBack({ input_handle: partialLists[k], tensor }));
    return [...results, add(iterations, 1), ...pushed];
  });
  const gradient = cachedGradient(parameters, parameters, (...forward) =>
    new BackwardLoop(fn, saved, ...forward).run(),
  );
  nodeGradients.set(body, gradient);
  return { gradient, inputs, outputs: loopNode({ cond, body }, inputs) };
}

/**
 * Moves reads of variables out of a loop that writes nothing. The reads then need not be saved, and the backward loop
 * sees invariant weights, which it packs once. The returned functions can only be replayed, not run.
 */
function hoistReads(loop: LoopFunctions, given: readonly Tensor[]): [LoopFunctions, readonly Tensor[]] {
  const { cond, body } = loop;
  if ([...cond.body, ...body.body].some(({ op }) => op.definition.effect === "write")) return [loop, given];
  const positionOf = ({ inputs: [handle] }: Operation): number => body.inputs.indexOf(handle);
  const reads = body.body.filter(
    (node) => node.is(ReadVariableOp) && positionOf(node) >= 0 && isInvariant(body, positionOf(node)),
  );
  const values = reads.map(({ outputs: [value] }) => value);
  const extended = (fn: FunctionGraph, results: readonly SymbolicTensor[]): FunctionGraph => ({
    name: fn.name,
    captured: [],
    controlOutputs: fn.controlOutputs,
    body: fn.body.filter((node) => !reads.includes(node)),
    inputs: [...fn.inputs, ...values],
    outputs: [...fn.outputs, ...results],
  });
  const ahead = reads.map((node) => dispatch(node.op, [given[positionOf(node)]], node.attrs)[0]);
  return [{ cond: extended(cond, []), body: extended(body, values) }, [...given, ...ahead]];
}

/** Computes the loop's results under a tape. Returns `undefined` if the loop already saves its values. */
function watchedLoop(loop: LoopFunctions, inputs: readonly Tensor[]): Tensor[] | undefined {
  if (nodeGradients.has(loop.body)) return undefined;
  return savingNode(...hoistReads(loop, inputs)).outputs.slice(0, inputs.length);
}

function loopGradients(loop: LoopFunctions, ...forward: Parameters<NodeGradient>): Upstream[] {
  const gradient = nodeGradients.get(loop.body);
  if (gradient) return gradient(...forward);
  [loop.cond, loop.body].forEach(checkRepeatable);
  const [inputs, , upstreams, wanted] = forward;
  const again = savingNode(loop, inputs);
  const padded = again.outputs.map((_, i) => upstreams[i] ?? null);
  return again.gradient(again.inputs, again.outputs, padded, wanted);
}

for (const op of [While, StatelessWhile]) {
  defineGradient(op, {
    whenWatched: ({ input }, attrs) => watchedLoop(loopOf(attrs), input),
    gradient: {
      saves: ["input", "output"],
      keepsMissingUpstream: true,
      input: (upstreams, { input, output }, attrs, wanted) =>
        loopGradients(loopOf(attrs), input, output, upstreams, wanted.input),
    },
  });
}
