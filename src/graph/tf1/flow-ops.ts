// TF1's control flow ops. None has a kernel: `lowerTf1` replaces them with If and While before a graph runs.

import { attr } from "../../core/attrs.ts";
import { relaxShapes, withRank } from "../../core/shape.ts";
import { defineOp } from "../../ops/define.ts";

/** Each op has a plain form, and a `Ref` form that passes on a reference to a variable. */
function defineFlowOps(prefix: string, type: "T" | "ref(T)") {
  const definePassThrough = (name: string) =>
    defineOp(prefix + name, {
      inputs: { data: type },
      outputs: { output: type },
      attrs: { T: attr.type() },
      shape: ({ data }) => data.shape,
    });
  return {
    Switch: defineOp(`${prefix}Switch`, {
      inputs: { data: type, pred: "bool" },
      outputs: { output_false: type, output_true: type },
      attrs: { T: attr.type() },
      shape({ data, pred }) {
        withRank(pred.shape, 0, "pred");
        return { output_false: data.shape, output_true: data.shape };
      },
    }),
    Merge: defineOp(`${prefix}Merge`, {
      inputs: { inputs: `N * ${type}` },
      outputs: { output: type, value_index: "int32" },
      attrs: { T: attr.type(), N: attr.int(undefined, { minimum: 1 }) },
      shape: ({ inputs }) => ({ output: inputs.map(({ shape }) => shape).reduce(relaxShapes), value_index: [] }),
    }),
    Enter: defineOp(`${prefix}Enter`, {
      inputs: { data: type },
      outputs: { output: type },
      attrs: {
        T: attr.type(),
        frame_name: attr.string(),
        is_constant: attr.bool(false),
        parallel_iterations: attr.int(10),
      },
      // A loop variable may change its shape between iterations.
      shape: ({ data }, { is_constant }) => (is_constant ? data.shape : null),
    }),
    Exit: definePassThrough("Exit"),
    NextIteration: definePassThrough("NextIteration"),
  };
}

export const plainFlowOps = defineFlowOps("", "T");
export const refFlowOps = defineFlowOps("Ref", "ref(T)");
export const { Switch, Merge, Enter, Exit, NextIteration } = plainFlowOps;

export const LoopCond = defineOp("LoopCond", {
  inputs: { input: "bool" },
  outputs: { output: "bool" },
  attrs: {},
  shape: ({ input }) => withRank(input.shape, 0, "input"),
  gradient: null,
});

export const ControlTrigger = defineOp("ControlTrigger", {
  inputs: {},
  outputs: {},
  attrs: {},
  shape() {},
  gradient: null,
});
