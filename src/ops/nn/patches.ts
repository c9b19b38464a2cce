// Ops that flatten each window of their input into the channel axis.

import type { Value } from "../../compiler/value.ts";
import { type WindowAxis, windows } from "../../compiler/windows.ts";
import { attr } from "../../core/attrs.ts";
import { numericTypes, realTypes } from "../../core/dtypes.ts";
import { type Dims, type PartialDims, partialSizeOf, withRank } from "../../core/shape.ts";
import type { Size } from "../../core/size.ts";
import { defineOp } from "../define.ts";
import { forwardAxes, outputSizes, spatialEntries, type WindowAttrs, windowAxes } from "./geometry.ts";
import { gradientOfMove } from "./moves.ts";

interface PatchAttrs extends WindowAttrs {
  readonly ksizes: readonly number[];
  readonly rates?: readonly number[];
}

function patchAxes<S extends Size = number>(input: Dims<S>, attrs: PatchAttrs): WindowAxis<S>[] {
  const taps = spatialEntries(attrs.ksizes, input.length, undefined, "ksizes");
  return windowAxes(input.slice(1, -1), taps, { ...attrs, dilations: attrs.rates });
}

function patchesShape<S extends Size = number>(given: PartialDims<S>, rank: number, attrs: PatchAttrs): Dims<S> {
  const input = withRank(given, rank, "the input");
  return [input[0], ...outputSizes(patchAxes(input, attrs)), partialSizeOf([...attrs.ksizes, input[rank - 1]])];
}

const patchesOf = (x: Value, attrs: PatchAttrs, shape: Dims): Value =>
  windows(x, forwardAxes(patchAxes(x.dims, attrs), attrs)).reshape(shape);

export const ExtractImagePatches = defineOp("ExtractImagePatches", {
  inputs: { images: "T" },
  outputs: { patches: "T" },
  attrs: {
    ksizes: attr.ints(undefined, { minimum: 4 }),
    strides: attr.ints(undefined, { minimum: 4 }),
    rates: attr.ints(undefined, { minimum: 4 }),
    T: attr.type([...numericTypes, "bool"]),
    padding: attr.oneOf(["SAME", "VALID"]),
  },
  symbolic: true,
  shape: ({ images }, attrs) => patchesShape(images.shape, 4, attrs),
  movesOnly: true,
  lower: ({ images }, attrs, { dims }) => patchesOf(images, attrs, dims),
  gradient: {
    saves: [],
    images: (upstream, { images }, attrs) =>
      gradientOfMove(upstream, images, (labels) => ExtractImagePatches({ images: labels }, { ...attrs, T: "int32" })),
  },
});

export const ExtractVolumePatches = defineOp("ExtractVolumePatches", {
  inputs: { input: "T" },
  outputs: { patches: "T" },
  attrs: {
    ksizes: attr.ints(undefined, { minimum: 5 }),
    strides: attr.ints(undefined, { minimum: 5 }),
    T: attr.type(realTypes),
    padding: attr.oneOf(["SAME", "VALID"]),
  },
  symbolic: true,
  shape: ({ input }, attrs) => patchesShape(input.shape, 5, attrs),
  movesOnly: true,
  lower: ({ input }, attrs, { dims }) => patchesOf(input, attrs, dims),
  gradient: {
    saves: [],
    input: (upstream, { input }, attrs) =>
      gradientOfMove(upstream, input, (labels) => ExtractVolumePatches({ input: labels }, { ...attrs, T: "int32" })),
  },
});
