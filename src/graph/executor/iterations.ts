// Makes a While node's functions into a loop that a plan can run. An iteration is one function, the body and then the
// next test, so that the two are compiled together.

import { indicesUpTo } from "../../core/shape.ts";
import type { Callee, Loop } from "../../plan/plan.ts";
import { isInvariant } from "../control-flow/functions.ts";
import { hoistProjections } from "../passes/projections.ts";
import { Substitutes } from "../passes/rewrite.ts";
import type { FunctionGraph } from "../tracer.ts";
import { withDefaults } from "./options.ts";

/** `invariantInputs` marks the parameters that get the same tensor in run after run. */
export type Compile = (fn: FunctionGraph, invariantInputs?: readonly boolean[]) => Callee;

function iterationOf(cond: FunctionGraph, body: FunctionGraph, stays: readonly boolean[]): FunctionGraph {
  const effects = body.body.filter(({ op }) => op.effect);
  const substitutes = new Substitutes();
  substitutes.bind(
    cond.inputs,
    body.outputs.map((output, i) => (stays[i] ? body.inputs[i] : output)),
  );
  const test = cond.body.map((node) =>
    substitutes.copy(node, {
      controlInputs: [...substitutes.nodes(node.controlInputs), ...(node.op.effect ? effects : [])],
    }),
  );
  // A write may be reached only through an output that is left out here.
  const writes = effects.filter(({ op }) => op.effect === "write");
  return {
    name: body.name,
    options: body.options,
    inputs: body.inputs,
    captured: [],
    body: [...body.body, ...test],
    outputs: [...body.outputs.filter((_, i) => !stays[i]), ...substitutes.tensors(cond.outputs)],
    controlOutputs: [...new Set([...body.controlOutputs, ...writes, ...substitutes.nodes(cond.controlOutputs)])],
  };
}

function lazily<T>(make: () => T): () => T {
  let value: T | undefined;
  return () => {
    value ??= make();
    return value;
  };
}

/** By the loop's body. */
const loops = new WeakMap<FunctionGraph, { readonly cond: FunctionGraph; readonly loop: Loop }>();

export function plannedLoop(cond: FunctionGraph, body: FunctionGraph, compile: Compile): Loop {
  const known = loops.get(body);
  if (known?.cond === cond) return known.loop;
  const stays = body.inputs.map((_, i) => isInvariant(body, i));
  const iteration = iterationOf(cond, body, stays);
  const hoisted = withDefaults(body.options).rewrites ? hoistProjections(iteration, stays) : undefined;
  const loop: Loop = {
    condition: () => compile(cond),
    retainsInputs: iteration.body.some(({ op }) => op.retainsInputs),
    changing: indicesUpTo(stays.length).filter((i) => !stays[i]),
    iteration: lazily(() => compile(iteration, stays)),
    hoisted: hoisted && {
      iteration: lazily(() => compile(hoisted.iteration, stays)),
      projections: hoisted.projections.map(({ product, ...rest }) => ({
        ...rest,
        product: compile(product, [false, true]),
      })),
    },
  };
  loops.set(body, { cond, loop });
  return loop;
}
