// Ops that flatten each window of their input into the channel axis.

import type { Value } from "../../compiler/value.ts";
import { type WindowAxis, windows } from "../../compiler/windows.ts";
import { attr } from "../../core/attrs.ts";
import { numericTypes, realTypes } from "../../core/dtypes.ts";
import { type PartialShape, partialSizeOf, type Shape, withRank } from "../../core/shape.ts";
import { defineOp } from "../define.ts";
import { forwardAxes, outputSizes, spatialEntries, type WindowAttrs, windowAxes } from "./geometry.ts";
import { gradientOfMove } from "./moves.ts";

interface PatchAttrs extends WindowAttrs {
  readonly ksizes: readonly number[];
  readonly rates?: readonly number[];
}

function patchAxes(input: Shape, attrs: PatchAttrs): WindowAxis<number>[] {
  const taps = spatialEntries(attrs.ksizes, input.length, undefined, "ksizes");
  return windowAxes(input.slice(1, -1), taps, { ...attrs, dilations: attrs.rates });
}

function patchesShape(given: PartialShape, rank: number, attrs: PatchAttrs): Shape {
  const input = withRank(given, rank, "the input");
  return [input[0], ...outputSizes(patchAxes(input, attrs)), partialSizeOf([...attrs.ksizes, input[rank - 1]])];
}

const patchesOf = (x: Value, attrs: PatchAttrs, shape: Shape): Value =>
  windows(x, forwardAxes(patchAxes(x.shape, attrs), attrs)).reshape(shape);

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
  shape: ({ images }, attrs) => patchesShape(images.shape, 4, attrs),
  movesOnly: true,
  lower: ({ images }, attrs, { shapes }) => patchesOf(images, attrs, shapes),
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
  shape: ({ input }, attrs) => patchesShape(input.shape, 5, attrs),
  movesOnly: true,
  lower: ({ input }, attrs, { shapes }) => patchesOf(input, attrs, shapes),
  gradient: {
    saves: [],
    input: (upstream, { input }, attrs) =>
      gradientOfMove(upstream, input, (labels) => ExtractVolumePatches({ input: labels }, { ...attrs, T: "int32" })),
  },
});
