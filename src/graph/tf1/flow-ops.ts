// TF1's control flow. None of these ops has a kernel: `lowerFrames` takes loops apart, and branches are settled as
// specializations are planned.

import { attr } from "../../core/attrs.ts";
import { relaxShapes, withRank } from "../../core/shape.ts";
import { defineOp } from "../../ops/define.ts";

/** Each op has a plain form, and one that passes on a reference to a variable. */
for (const [prefix, type] of [
  ["", "T"],
  ["Ref", "ref(T)"],
] as const) {
  defineOp(`${prefix}Switch`, {
    inputs: { data: type, pred: "bool" },
    outputs: { output_false: type, output_true: type },
    attrs: { T: attr.type() },
    shape({ data, pred }) {
      withRank(pred.shape, 0, "pred");
      return { output_false: data.shape, output_true: data.shape };
    },
  });

  defineOp(`${prefix}Merge`, {
    inputs: { inputs: `N * ${type}` },
    outputs: { output: type, value_index: "int32" },
    attrs: { T: attr.type(), N: attr.int(undefined, { minimum: 1 }) },
    shape: ({ inputs }) => ({ output: inputs.map(({ shape }) => shape).reduce(relaxShapes), value_index: [] }),
  });

  defineOp(`${prefix}Enter`, {
    inputs: { data: type },
    outputs: { output: type },
    attrs: {
      T: attr.type(),
      frame_name: attr.string(),
      is_constant: attr.bool(false),
      parallel_iterations: attr.int(10),
    },
    // A loop's variable may change its shape from one turn to the next.
    shape: ({ data }, { is_constant }) => (is_constant ? data.shape : null),
  });

  for (const name of ["Exit", "NextIteration"]) {
    defineOp(prefix + name, {
      inputs: { data: type },
      outputs: { output: type },
      attrs: { T: attr.type() },
      shape: ({ data }) => data.shape,
    });
  }
}

defineOp("LoopCond", {
  inputs: { input: "bool" },
  outputs: { output: "bool" },
  attrs: {},
  shape: ({ input }) => withRank(input.shape, 0, "input"),
  gradient: null,
});

defineOp("ControlTrigger", { inputs: {}, outputs: {}, attrs: {}, shape() {}, gradient: null });
