// Lets ops that work along the last axis work along any.

import { indicesUpTo, normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Transpose } from "../../ops/array/reorder.ts";
import { Slice } from "../../ops/array/slices.ts";
import { rankOf, reshape, shapeOf, sub } from "../../ops/compose.ts";

/** Only an axis of -1 works when the rank is unknown. */
export function moveAxis(x: Tensor, from: number, to: number): Tensor {
  if (from === to) return x;
  const [source, target] = [from, to].map((axis) => normalizeAxis(axis, x.rank));
  if (source === target) return x;
  return Transpose({ x, perm: indicesUpTo(x.rank).toSpliced(source, 1).toSpliced(target, 0, source) });
}

const lastAxisOf = (x: Tensor): Tensor => reshape(sub(rankOf(x), 1), [1]);

/** The size of the last axis, as a vector of one element. */
export const lastSize = (x: Tensor): Tensor => Slice({ input: shapeOf(x), begin: lastAxisOf(x), size: [1] });

/** The sizes of all axes but the last. */
export const leadingSizes = (x: Tensor): Tensor => Slice({ input: shapeOf(x), begin: [0], size: lastAxisOf(x) });
