// The ops that run one of several functions.

import { attr, type FunctionRef } from "../../core/attrs.ts";
import type { DType } from "../../core/dtypes.ts";
import { blank, scalarOf } from "../../core/elements.ts";
import { type PartialShape, withRank } from "../../core/shape.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../../ops/define.ts";
import type { Effect } from "../../ops/definition.ts";
import { isTrue } from "../../plan/loops.ts";
import { executorFor } from "../executor/executor.ts";
import { checkedGraph, checkResults, graphOf, relaxInfos, withDeclaredShapes } from "./functions.ts";

type Types = Readonly<Record<"Tin" | "Tout", readonly DType[]>>;

/** The dtypes and shapes that hold for the results of every branch. */
function resultsOf(branches: readonly FunctionRef[], { Tin, Tout }: Types): TensorInfo[] {
  const graphs = branches.map((branch) => checkedGraph(branch, Tin, Tout));
  return Tout.map((_, i) => graphs.map(({ outputs }) => outputs[i].info()).reduce(relaxInfos));
}

function defineIf(name: string, effect?: Effect) {
  return defineOp(name, {
    inputs: { cond: "Tcond", input: "list(Tin)" },
    outputs: { output: "list(Tout)" },
    attrs: {
      Tcond: attr.type(),
      Tin: attr.types(),
      Tout: attr.types(),
      then_branch: attr.func(),
      else_branch: attr.func(),
      output_shapes: attr.shapes([]),
    },
    effect,
    control: "condition",
    carries: ["input"],
    shape: (_, attrs) =>
      withDeclaredShapes(resultsOf([attrs.then_branch, attrs.else_branch], attrs), attrs.output_shapes),
    content: (_, attrs) => resultsOf([attrs.then_branch, attrs.else_branch], attrs).map(({ content }) => content),
    *asyncKernel({ cond, input }, { then_branch, else_branch }, { resources, shapes }) {
      const branch = graphOf(isTrue(cond) ? then_branch : else_branch);
      return checkResults(yield* executorFor(branch).run(input, resources), shapes);
    },
  });
}

export const If = defineIf("If", "write");
export const StatelessIf = defineIf("StatelessIf");

function defineCase(name: string, effect?: Effect) {
  return defineOp(name, {
    inputs: { branch_index: "int32", input: "list(Tin)" },
    outputs: { output: "list(Tout)" },
    attrs: {
      Tin: attr.types(),
      Tout: attr.types(),
      branches: attr.funcs(undefined, { minimum: 1 }),
      output_shapes: attr.shapes([]),
    },
    effect,
    control: "index",
    carries: ["input"],
    shape({ branch_index }, attrs): PartialShape[] {
      withRank(branch_index.shape, 0, "branch_index");
      return withDeclaredShapes(resultsOf(attrs.branches, attrs), attrs.output_shapes);
    },
    content: (_, attrs) => resultsOf(attrs.branches, attrs).map(({ content }) => content),
    *asyncKernel({ branch_index, input }, { branches }, { resources, shapes }) {
      // The last branch is the default.
      const branch = graphOf(branches[scalarOf(branch_index)] ?? branches[branches.length - 1]);
      return checkResults(yield* executorFor(branch).run(input, resources), shapes);
    },
  });
}

export const Case = defineCase("Case", "write");
export const StatelessCase = defineCase("StatelessCase");

/** A stand-in for a result that only another branch computes. Its elements are never used. */
export const FakeParam = defineOp("FakeParam", {
  inputs: {},
  outputs: { output: "dtype" },
  attrs: { dtype: attr.type(), shape: attr.shape() },
  shape: (_, { shape }) => shape,
  kernel: (_, { dtype, shape }) => blank(dtype, shape?.map((size) => Math.max(size, 0)) ?? []),
  gradient: null,
});
