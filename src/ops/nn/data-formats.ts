// Ops that convert axes and sizes to another data format.

import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { fromNumbers, intsOf, takeElements } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { dimsCompatible, formatShape, indicesUpTo, normalizeAxis } from "../../core/shape.ts";
import { defineOp } from "../define.ts";

const signature = {
  inputs: { x: "T" },
  outputs: { y: "T" },
  attrs: { T: attr.type(indexTypes, "int32"), src_format: attr.string("NHWC"), dst_format: attr.string("NCHW") },
} as const;

function checkFormats({ src_format: from, dst_format: to }: Record<"src_format" | "dst_format", string>): void {
  const sorted = (format: string): string => [...format].sort().join("");
  if (![4, 5].includes(from.length) || new Set(from).size !== from.length || sorted(from) !== sorted(to)) {
    throw invalidArgument(
      `src_format and dst_format must order the same 4 or 5 letters, but are "${from}" and "${to}".`,
    );
  }
}

export const DataFormatDimMap = defineOp("DataFormatDimMap", {
  ...signature,
  shape({ x }, attrs) {
    checkFormats(attrs);
    return x.shape;
  },
  kernel({ x }, { src_format, dst_format }) {
    const axes = intsOf(x).map((axis) =>
      dst_format.indexOf(src_format[normalizeAxis(axis, src_format.length, "each of x")]),
    );
    return fromNumbers(x.dtype, x.dims, axes);
  },
});

export const DataFormatVecPermute = defineOp("DataFormatVecPermute", {
  ...signature,
  shape({ x: { shape } }, attrs) {
    checkFormats(attrs);
    if (!shape) return null;
    const rank = attrs.src_format.length;
    const isList = shape.length === 1 || (shape.length === 2 && dimsCompatible(shape[1], 2));
    if (!isList || !(dimsCompatible(shape[0], rank) || shape[0] === rank - 2)) {
      throw invalidArgument(
        `x must hold ${rank} or ${rank - 2} numbers or pairs, but has shape ${formatShape(shape)}.`,
      );
    }
    return shape;
  },
  kernel({ x }, { src_format, dst_format }) {
    // A short list has entries for the spatial axes only.
    const [length, width = 1] = x.dims;
    const listed = (letter: string): boolean => length === src_format.length || "DHW".slice(-length).includes(letter);
    const [from, to] = [src_format, dst_format].map((format) => [...format].filter(listed));
    if (from.length !== length)
      throw invalidArgument(`src_format "${src_format}" does not have ${length} spatial axes.`);
    const positions = to.flatMap((letter) => indicesUpTo(width).map((i) => from.indexOf(letter) * width + i));
    return takeElements(x, positions, x.dims);
  },
});
