// The ops that every graph is made of.

import { type AttrSpec, attr } from "../core/attrs.ts";
import { invalidArgument } from "../core/errors.ts";
import type { PartialShape } from "../core/shape.ts";
import { defineOp } from "./define.ts";

export const Const = defineOp("Const", {
  inputs: {},
  outputs: { output: "dtype" },
  attrs: { value: attr.tensor(), dtype: attr.type() },
  carries: [],
  shape(_, { value, dtype }) {
    if (value.dtype !== dtype) throw invalidArgument(`dtype is ${dtype}, but the value is ${value.dtype}.`);
    return value.dims;
  },
  kernel: (_, { value }) => value,
  gradient: null,
});

const definePlaceholder = (name: string, shape: AttrSpec<PartialShape>) =>
  defineOp(name, {
    inputs: {},
    outputs: { output: "dtype" },
    attrs: { dtype: attr.type(), shape },
    feed: "required",
    shape: (_, attrs) => attrs.shape,
    kernel(_, { dtype }, { node }) {
      throw invalidArgument(`${node?.name ?? "a placeholder"} must be fed a ${dtype} value.`);
    },
    gradient: null,
  });

export const Placeholder = definePlaceholder("Placeholder", attr.shape(null));
export const PlaceholderV2 = definePlaceholder("PlaceholderV2", attr.shape());

export const NoOp = defineOp("NoOp", {
  inputs: {},
  outputs: {},
  attrs: {},
  isIdentity: true,
  shape() {},
  kernel() {},
  gradient: null,
});

export const Identity = defineOp("Identity", {
  isIdentity: true,
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type() },
  shape: ({ input }) => input.shape,
  partialValue: ({ input }) => input.partialValue,
  content: ({ input }) => input.content,
  movesOnly: true,
  lower: ({ input }) => input,
  kernel: ({ input }) => input,
  gradient: { saves: [], input: (upstream) => upstream },
});

export const StopGradient = defineOp("StopGradient", {
  isIdentity: true,
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type() },
  shape: ({ input }) => input.shape,
  partialValue: ({ input }) => input.partialValue,
  content: ({ input }) => input.content,
  movesOnly: true,
  lower: ({ input }) => input,
  kernel: ({ input }) => input,
  gradient: null,
});
