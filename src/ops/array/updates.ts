// XLA's form of slice assignment, which `keras.ops.slice_update` exports.

import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, onesLike, shapeOf, sub, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { Maximum, Minimum } from "../math/selection.ts";
import { perAxis } from "./inference.ts";
import { Slice, TensorStridedSliceUpdate } from "./slices.ts";

/** An update that would extend beyond the input is shifted back inside it. */
function startOf({ input, update, indices }: Readonly<Record<"input" | "update" | "indices", Tensor>>): Tensor {
  const room = sub(shapeOf(input, indices.dtype), shapeOf(update, indices.dtype));
  return Maximum({ x: Minimum({ x: indices, y: room }), y: 0 });
}

export const XlaDynamicUpdateSlice = defineOp("XlaDynamicUpdateSlice", {
  inputs: { input: "T", update: "T", indices: "Tindices" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tindices: attr.type(indexTypes) },
  shape({ input: { shape: whole }, update: { shape: part }, indices }) {
    perAxis(whole, indices, "indices");
    const fits = (size: number, axis: number): boolean => whole?.[axis] === UNKNOWN || size <= Number(whole?.[axis]);
    if (whole && part && (part.length !== whole.length || !part.every(fits)))
      throw invalidArgument(`update ${formatShape(part)} does not fit within input ${formatShape(whole)}.`);
    return whole;
  },
  expand(inputs) {
    const { input, update: value } = inputs;
    const begin = startOf(inputs);
    const end = add(begin, shapeOf(value, begin.dtype));
    return TensorStridedSliceUpdate({ input, begin, end, strides: onesLike(begin), value });
  },
  gradient: {
    saves: ["indices"],
    input: (upstream, { update, indices }) =>
      XlaDynamicUpdateSlice({ input: upstream, update: zerosLike(update), indices }),
    update: (upstream, forward) =>
      Slice({ input: upstream, begin: startOf(forward), size: shapeOf(forward.update, forward.indices.dtype) }),
  },
});
