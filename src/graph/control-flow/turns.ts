// Runs a loop. Each turn is one function, the body and then the next test, so that the two are compiled together.

import { fetched } from "../../core/residence.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { Suspendable } from "../../core/suspension.ts";
import type { HostTensor } from "../../core/tensor.ts";
import type { Resources } from "../../ops/resources.ts";
import { executorFor } from "../executor/cache.ts";
import { Executor } from "../executor/executor.ts";
import { withDefaults } from "../executor/options.ts";
import type { Temporaries } from "../executor/temporaries.ts";
import { optimize } from "../passes/index.ts";
import { Substitutes } from "../passes/rewrite.ts";
import type { FunctionGraph } from "../tracer.ts";
import type { Loop } from "./build.ts";
import { findCell } from "./cell.ts";
import { Counters } from "./counters.ts";
import { isInvariant, isTrue, NEXT_TURN } from "./functions.ts";
import { type Hoisted, hoistProjections, project } from "./projections.ts";
import { RepeatedLoop } from "./repeating.ts";
import { UnrolledLoop } from "./unrolling.ts";

/** The ways to run many turns at once, the quicker first. */
interface ShortCuts {
  readonly repeated?: RepeatedLoop;
  readonly unrolled?: UnrolledLoop;
}

/** A function that gives the new values of the changing variables, and then whether another turn follows. */
interface Form {
  readonly fn: FunctionGraph;
  readonly executor: Executor;
  /** `undefined` until the loop first runs. */
  shortCuts?: ShortCuts;
}

interface Turn {
  readonly cond: FunctionGraph;
  /** The indices of the variables that the body changes. */
  readonly changing: readonly number[];
  readonly plain: Form;
  /** For when some products have been made ahead of the loop. */
  readonly hoisted?: Pick<Hoisted, "projections"> & Form;
}

/** By the loop's body. */
const turns = new WeakMap<FunctionGraph, Turn>();

function planTurn({ cond, body }: Loop): Turn {
  const stays = body.inputs.map((_, i) => isInvariant(body, i));
  const changing = indicesUpTo(stays.length).filter((i) => !stays[i]);
  const effects = body.body.filter(({ op }) => op.definition.effect);

  const substitutes = new Substitutes();
  substitutes.bind(
    cond.inputs,
    body.outputs.map((output, i) => (stays[i] ? body.inputs[i] : output)),
  );
  const test = cond.body.map((node) => {
    const before = node.op.definition.effect ? effects : [];
    return substitutes.copy(node, { controlInputs: [...substitutes.nodes(node.controlInputs), ...before] });
  });

  // A write may be reached only through an output that is left out here.
  const writes = effects.filter(({ op }) => op.definition.effect === "write");
  const turn: FunctionGraph = {
    name: body.name,
    options: body.options,
    inputs: body.inputs,
    captured: [],
    body: [...body.body, ...test],
    outputs: [...changing.map((i) => body.outputs[i]), ...substitutes.tensors(cond.outputs)],
    controlOutputs: [...new Set([...body.controlOutputs, ...writes, ...substitutes.nodes(cond.controlOutputs)])],
  };
  const found = withDefaults(body.options).rewrites ? hoistProjections(turn, stays) : undefined;
  const formOf = (fn: FunctionGraph): Form => ({ fn, executor: new Executor(fn, stays) });
  const hoisted = found && { projections: found.projections, ...formOf(found.turn) };
  return { cond, changing, plain: formOf(turn), hoisted };
}

function turnOf(loop: Loop): Turn {
  const known = turns.get(loop.body);
  const turn = known?.cond === loop.cond ? known : planTurn(loop);
  turns.set(loop.body, turn);
  return turn;
}

function shortCutsFor(fn: FunctionGraph, changing: readonly number[], variables: readonly HostTensor[]): ShortCuts {
  if (!withDefaults(fn.options).rewrites) return {};
  const turn = optimize(fn, false);
  const counters = Counters.find(turn, changing, variables);
  if (!counters) return {};
  const cell = findCell(turn, changing, counters);
  return { repeated: cell && new RepeatedLoop(cell, counters), unrolled: new UnrolledLoop(turn, changing, counters) };
}

export function* runLoop(
  loop: Loop,
  initial: readonly HostTensor[],
  resources: Resources,
  temporaries?: Temporaries,
): Suspendable<HostTensor[]> {
  const variables = [...initial];
  const { changing, plain, hoisted } = turnOf(loop);
  const test = executorFor(loop.cond);
  if (test.effect) temporaries?.expose(variables);
  const [starts] = yield* test.run(variables, resources);
  yield* fetched([starts]);
  if (!isTrue(starts)) return variables;

  const products: (HostTensor | undefined)[] = [];
  for (const projection of hoisted?.projections ?? [])
    products.push(yield* project(projection, variables, temporaries));
  const form = hoisted && !products.includes(undefined) ? hoisted : plain;
  if (form !== plain) variables.push(...(products as HostTensor[]));

  form.shortCuts ??= shortCutsFor(form.fn, changing, variables);
  const { repeated, unrolled } = form.shortCuts;
  let goesOn = !repeated || (yield* repeated.run(variables, temporaries));
  if (goesOn) temporaries?.expose(variables);
  if (goesOn && unrolled) goesOn = yield* unrolled.run(variables, resources);
  while (goesOn) {
    const results = yield* form.executor.run(variables, resources);
    for (let k = 0; k < changing.length; k++) variables[changing[k]] = results[k];
    if (results[changing.length].isOnDevice) yield* fetched([results[changing.length]]);
    goesOn = isTrue(results[changing.length]);
    yield NEXT_TURN;
  }
  return variables.slice(0, initial.length);
}
