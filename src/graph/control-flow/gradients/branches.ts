// The gradient of a branch node is another, with the same selector. The kept values travel in one optional.

import type { FunctionRef } from "../../../core/attrs.ts";
import type { Tensor, TensorInfo } from "../../../core/tensor.ts";
import { defineGradient } from "../../../ops/define.ts";
import { OptionalFromValue, OptionalGetValue, OptionalNone } from "../../../ops/lists/optionals.ts";
import { infoOf, type SymbolicTensor } from "../../graph.ts";
import { watchedForm } from "../../replay.ts";
import { type FunctionGraph, trace } from "../../tracer.ts";
import { Case, If, StatelessCase, StatelessIf } from "../branches.ts";
import { branchNode, buildBranches, type Selector } from "../build.ts";
import { graphOf, relaxInfos } from "../functions.ts";
import {
  backpropagate,
  checkRepeatable,
  compiledDerivation,
  type Derivation,
  dryRun,
  fillIn,
  keptValues,
  parameterFor,
  replayKeeping,
  specializedIfValid,
  type Upstream,
  zerosFor,
} from "./recording.ts";

interface BranchCall {
  readonly selector: Selector;
  readonly branches: readonly FunctionGraph[];
  readonly inputs: readonly Tensor[];
}

interface Branch {
  readonly fn: FunctionGraph;
  readonly kept: readonly SymbolicTensor[];
}

/** By the first branch of each node that keeps values. The selector is the derivation's last input. */
const derivations = new WeakMap<FunctionGraph, Derivation>();

const tensorOf = (selector: Selector): Tensor => ("index" in selector ? selector.index : selector.condition);

function unpack(optional: Upstream, kept: readonly SymbolicTensor[]): readonly Tensor[] {
  if (!optional || kept.length === 0) return [];
  return OptionalGetValue(
    { optional },
    { output_types: kept.map(({ dtype }) => dtype), output_shapes: kept.map(({ partialShape }) => partialShape) },
  );
}

function derivationOf(branches: readonly Branch[], kind: "index" | "condition"): Derivation {
  return (inputs, outputs, upstreams, wanted) => {
    const gradientsIn = ({ fn, kept }: Branch): Upstream[] => {
      const count = fn.outputs.length;
      const values = [...inputs.slice(0, -1), ...unpack(outputs[count], kept)];
      const known = new Map([...fn.inputs, ...kept].map((tensor, i) => [tensor, values[i]]));
      const flowing = [...upstreams.slice(0, count), ...unpack(upstreams[count], kept)];
      const seeds = [...fn.outputs, ...kept].map((tensor, i) => [tensor, flowing[i] ?? null] as const);
      return backpropagate(fn, known, seeds, wanted);
    };
    const trials = branches.map((branch) => dryRun(() => gradientsIn(branch)));
    const reached = wanted.map((_, i) => trials.find((gradients) => gradients[i])?.[i] ?? null);
    if (!reached.some(Boolean)) return reached;

    const backwards = branches.map((branch) =>
      trace(`${branch.fn.name}_gradient`, [], () =>
        gradientsIn(branch).flatMap((gradient, i) => {
          const like = reached[i];
          return like ? [gradient ?? zerosFor(inputs[i], like)] : [];
        }),
      ),
    );
    const chooser = inputs[inputs.length - 1];
    return fillIn(reached, buildBranches(kind === "index" ? { index: chooser } : { condition: chooser }, backwards));
  };
}

/** Adds a node like this one that has one more output, with the values that its gradient needs. */
function keepingNode({ selector, branches, inputs }: BranchCall): { first: FunctionGraph; outputs: readonly Tensor[] } {
  const parametersOf = (fn: FunctionGraph): TensorInfo[] =>
    inputs.map((input, i) => parameterFor(input.info(), fn.inputs[i].info()));
  const watched = branches.map((branch) => {
    const fn = specializedIfValid(branch, () => watchedForm(branch, parametersOf(branch)));
    return { fn, kept: keptValues(fn) };
  });
  const keeping = watched.map(({ fn, kept }) =>
    trace(fn.name, fn.inputs.map(infoOf), (args) => {
      const results = replayKeeping(fn, kept, args);
      const components = results.splice(fn.outputs.length);
      return [...results, kept.length > 0 ? OptionalFromValue({ components }) : OptionalNone({})];
    }),
  );
  const common = (side: "inputs" | "outputs"): TensorInfo[] =>
    keeping[0][side].map((_, i) => keeping.map((fn) => fn[side][i].info()).reduce(relaxInfos));
  const { dtype, partialShape: shape } = tensorOf(selector);
  const derive = derivationOf(watched, "index" in selector ? "index" : "condition");
  derivations.set(keeping[0], compiledDerivation([...common("inputs"), { dtype, shape }], common("outputs"), derive));
  return { first: keeping[0], outputs: branchNode(selector, keeping, inputs) };
}

/** The node's results under a tape, or `undefined` if it keeps its values already. */
function watchedBranches(call: BranchCall): Tensor[] | undefined {
  return derivations.has(call.branches[0]) ? undefined : keepingNode(call).outputs.slice(0, -1);
}

function branchGradients(
  call: BranchCall,
  outputs: readonly Tensor[],
  upstreams: readonly Upstream[],
  wanted: readonly boolean[],
): Upstream[] {
  const inputs = [...call.inputs, tensorOf(call.selector)];
  const derive = derivations.get(call.branches[0]);
  if (derive) return derive(inputs, outputs, upstreams, wanted);
  call.branches.forEach(checkRepeatable);
  const again = keepingNode(call);
  return (derivations.get(again.first) as Derivation)(inputs, again.outputs, [...upstreams, null], wanted);
}

const ifCall = (
  condition: Tensor,
  inputs: readonly Tensor[],
  attrs: Record<"then_branch" | "else_branch", FunctionRef>,
): BranchCall => ({ selector: { condition }, branches: [attrs.then_branch, attrs.else_branch].map(graphOf), inputs });

for (const op of [If, StatelessIf]) {
  defineGradient(op, {
    whenWatched: ({ cond, input }, attrs) => watchedBranches(ifCall(cond, input, attrs)),
    gradient: {
      saves: ["cond", "input", "output"],
      keepsMissingUpstream: true,
      input: (upstreams, { cond, input, output }, attrs, wanted) =>
        branchGradients(ifCall(cond, input, attrs), output, upstreams, wanted.input),
    },
  });
}

const caseCall = (index: Tensor, inputs: readonly Tensor[], branches: readonly FunctionRef[]): BranchCall => ({
  selector: { index },
  branches: branches.map(graphOf),
  inputs,
});

for (const op of [Case, StatelessCase]) {
  defineGradient(op, {
    whenWatched: ({ branch_index, input }, { branches }) => watchedBranches(caseCall(branch_index, input, branches)),
    gradient: {
      saves: ["branch_index", "input", "output"],
      keepsMissingUpstream: true,
      input: (upstreams, { branch_index, input, output }, { branches }, wanted) =>
        branchGradients(caseCall(branch_index, input, branches), output, upstreams, wanted.input),
    },
  });
}
