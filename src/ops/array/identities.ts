// Ops that pass their input's bits through unchanged.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import { attr } from "../../core/attrs.ts";
import { dtypes, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { invalidArgument, notFound } from "../../core/errors.ts";
import { dimsCompatible, formatShape, mergeShapes } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import { insertAxis } from "./inference.ts";

const unchanged = <T>({ input }: { readonly input: T }): T => input;

const passThrough = {
  inputs: { input: "T" },
  outputs: { output: "T" },
  symbolic: true,
  shape: ({ input }: { input: SizedInfo }) => input.shape,
  partialValue: ({ input }: { input: SizedInfo }) => input.partialValue,
  content: ({ input }: { input: SizedInfo }) => input.content,
  movesOnly: true,
  lower: unchanged,
  kernel: unchanged,
} as const;

const passBack = { saves: [], input: <T extends Tensor | readonly Tensor[]>(upstream: T): T => upstream } as const;

export const IdentityN = defineOp("IdentityN", {
  isIdentity: true,
  inputs: { input: "list(T)" },
  outputs: { output: "list(T)" },
  attrs: { T: attr.types(undefined, undefined, { minimum: 1 }) },
  shape: ({ input }) => input.map(({ shape }) => shape),
  partialValue: ({ input }) => input.map(({ partialValue }) => partialValue),
  content: ({ input }) => input.map(({ content }) => content),
  movesOnly: true,
  lower: unchanged,
  kernel: unchanged,
  gradient: passBack,
});

export const Snapshot = defineOp("Snapshot", { ...passThrough, attrs: { T: attr.type() }, isIdentity: true });

export const PreventGradient = defineOp("PreventGradient", {
  ...passThrough,
  isIdentity: true,
  attrs: { T: attr.type(), message: attr.string("") },
  gradient: {
    saves: [],
    input(_upstream, _forward, { message }) {
      throw notFound(`this gradient is disabled. ${message}`.trim());
    },
  },
});

export const EnsureShape = defineOp("EnsureShape", {
  ...passThrough,
  attrs: { shape: attr.shape(), T: attr.type() },
  shape: ({ input }, { shape }) => mergeShapes(input.shape, shape, "the input and what is expected of it"),
  gradient: passBack,
});

export const PlaceholderWithDefault = defineOp("PlaceholderWithDefault", {
  feed: "optional",
  inputs: { input: "dtype" },
  outputs: { output: "dtype" },
  attrs: { dtype: attr.type(), shape: attr.shape() },
  shape({ input }, { shape }) {
    mergeShapes(input.shape, shape, "the default and the placeholder");
    // A fed value need not have the default's shape.
    return shape;
  },
  movesOnly: true,
  lower: unchanged,
  kernel: unchanged,
  gradient: passBack,
});

export const Bitcast = defineOp("Bitcast", {
  inputs: { input: "T" },
  outputs: { output: "type" },
  attrs: { T: attr.type(numericOrQuantizedTypes), type: attr.type(numericOrQuantizedTypes) },
  symbolic: true,
  shape({ input: { shape } }, { T, type }) {
    const [from, to] = [dtypes[T].bytes, dtypes[type].bytes];
    if (!shape || from === to) return shape;
    if (from > to) return insertAxis(shape, shape.length, from / to);
    if (!dimsCompatible(shape.at(-1) ?? 1, to / from)) {
      throw invalidArgument(
        `one ${type} takes ${to / from} of ${T}, so that must be the last size of ${formatShape(shape)}.`,
      );
    }
    return shape.slice(0, -1);
  },
  movesOnly: true,
  lower: ({ input }, { type }) => input.bitcast(type),
});
