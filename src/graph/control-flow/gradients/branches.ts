// The gradient of an If or a Case is another such node with the same selector. The forward node passes its saved values
// to it in one optional.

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
  cachedGradient,
  checkRepeatable,
  dryRun,
  fillIn,
  type NodeGradient,
  refineParameter,
  replaySaving,
  savedValues,
  specializedIfValid,
  type Upstream,
  zerosFor,
} from "./saved-values.ts";

interface BranchCall {
  readonly selector: Selector;
  readonly branches: readonly FunctionGraph[];
  readonly inputs: readonly Tensor[];
}

interface SavingBranch {
  readonly fn: FunctionGraph;
  readonly saved: readonly SymbolicTensor[];
}

/** The gradient of each node that saves values, keyed by its first branch. Its last input is the selector. */
const nodeGradients = new WeakMap<FunctionGraph, NodeGradient>();

const tensorOf = (selector: Selector): Tensor => ("index" in selector ? selector.index : selector.condition);

function unpack(optional: Upstream, saved: readonly SymbolicTensor[]): readonly Tensor[] {
  if (!optional || saved.length === 0) return [];
  return OptionalGetValue(
    { optional },
    { output_types: saved.map(({ dtype }) => dtype), output_shapes: saved.map(({ partialShape }) => partialShape) },
  );
}

function gradientOf(branches: readonly SavingBranch[], kind: "index" | "condition"): NodeGradient {
  return (inputs, outputs, upstreams, wanted) => {
    const gradientsIn = ({ fn, saved }: SavingBranch): Upstream[] => {
      const count = fn.outputs.length;
      const values = [...inputs.slice(0, -1), ...unpack(outputs[count], saved)];
      const known = new Map([...fn.inputs, ...saved].map((tensor, i) => [tensor, values[i]]));
      const flowing = [...upstreams.slice(0, count), ...unpack(upstreams[count], saved)];
      const seeds = [...fn.outputs, ...saved].map((tensor, i) => [tensor, flowing[i] ?? null] as const);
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
    const selector = inputs[inputs.length - 1];
    return fillIn(reached, buildBranches(kind === "index" ? { index: selector } : { condition: selector }, backwards));
  };
}

/** Adds a copy of the node with one more output, which holds the values that its gradient needs. */
function savingNode({ selector, branches, inputs }: BranchCall): { first: FunctionGraph; outputs: readonly Tensor[] } {
  const parametersOf = (fn: FunctionGraph): TensorInfo[] =>
    inputs.map((input, i) => refineParameter(input.info(), fn.inputs[i].info()));
  const watched = branches.map((branch) => {
    const fn = specializedIfValid(branch, () => watchedForm(branch, parametersOf(branch)));
    return { fn, saved: savedValues(fn) };
  });
  const saving = watched.map(({ fn, saved }) =>
    trace(fn.name, fn.inputs.map(infoOf), (args) => {
      const results = replaySaving(fn, saved, args);
      const components = results.splice(fn.outputs.length);
      return [...results, saved.length > 0 ? OptionalFromValue({ components }) : OptionalNone({})];
    }),
  );
  const common = (side: "inputs" | "outputs"): TensorInfo[] =>
    saving[0][side].map((_, i) => saving.map((fn) => fn[side][i].info()).reduce(relaxInfos));
  const { dtype, partialShape: shape } = tensorOf(selector);
  const gradient = gradientOf(watched, "index" in selector ? "index" : "condition");
  nodeGradients.set(saving[0], cachedGradient([...common("inputs"), { dtype, shape }], common("outputs"), gradient));
  return { first: saving[0], outputs: branchNode(selector, saving, inputs) };
}

/** Computes the node's results under a tape. Returns `undefined` if the node already saves its values. */
function watchedBranches(call: BranchCall): Tensor[] | undefined {
  return nodeGradients.has(call.branches[0]) ? undefined : savingNode(call).outputs.slice(0, -1);
}

function branchGradients(
  call: BranchCall,
  outputs: readonly Tensor[],
  upstreams: readonly Upstream[],
  wanted: readonly boolean[],
): Upstream[] {
  const inputs = [...call.inputs, tensorOf(call.selector)];
  const gradient = nodeGradients.get(call.branches[0]);
  if (gradient) return gradient(inputs, outputs, upstreams, wanted);
  call.branches.forEach(checkRepeatable);
  const again = savingNode(call);
  return (nodeGradients.get(again.first) as NodeGradient)(inputs, again.outputs, [...upstreams, null], wanted);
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
