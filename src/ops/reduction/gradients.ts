// The gradients of reductions. They compute in JavaScript where shapes and axes are known, and with ops otherwise.

import { fromValues } from "../../core/create.ts";
import { indicesUpTo, isFullyKnown, shapesEqual, sizeOf, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { distinctAxes } from "../array/inference.ts";
import { Pack } from "../array/joins.ts";
import { InvertPermutation, Transpose } from "../array/reorder.ts";
import { BroadcastTo, ExpandDims } from "../array/shapes.ts";
import { add, conj, div, mul, rankOf, reshape, reshapeLike, shapeOf, sub, sum } from "../compose.ts";
import { knownInts } from "../inference.ts";
import { Cast } from "../math/cast.ts";
import { Equal } from "../math/comparison.ts";
import { FloorMod } from "../math/division.ts";
import { SelectV2 } from "../math/selection.ts";
import { Range } from "../math/sequences.ts";
import { Any, Prod } from "./reduce.ts";
import { Cumprod, Cumsum } from "./scans.ts";

type Forward = Readonly<Record<"input" | "reduction_indices" | "output", Tensor>>;

interface Attrs {
  readonly keep_dims: boolean;
}

function knownAxes({ input, reduction_indices }: Forward): number[] | undefined {
  const given = input.partialShape ? knownInts(reduction_indices.info()) : undefined;
  return given && distinctAxes(given, input.rank, "reduction_indices").sort((a, b) => a - b);
}

/** For each axis of the input, whether it is reduced. */
function reducedMask(forward: Forward): Tensor {
  const { input, reduction_indices } = forward;
  const known = knownAxes(forward);
  if (known)
    return fromValues(
      input.dims.map((_, axis) => known.includes(axis)),
      "bool",
    );
  const rank = rankOf(input);
  const axes = FloorMod({ x: Cast({ x: reshape(reduction_indices, [-1, 1]) }, { DstT: "int32" }), y: rank });
  return Any({ input: Equal({ x: axes, y: Range({ start: 0, limit: rank, delta: 1 }) }), reduction_indices: 0 });
}

/** Reshapes a tensor of the output's shape so that it broadcasts against the input. */
function restoreAxes(reduced: Tensor, forward: Forward, { keep_dims }: Attrs): Tensor {
  if (keep_dims || reduced.partialShape?.length === 0) return reduced;
  const { input } = forward;
  const axes = knownAxes(forward);
  if (!axes) return reshape(reduced, SelectV2({ condition: reducedMask(forward), t: 1, e: shapeOf(input) }));
  const kept = input.dims.map((size, axis) => (axes.includes(axis) ? 1 : size));
  if (isFullyKnown(kept)) return reshape(reduced, kept);
  return axes.reduce((sofar, dim) => ExpandDims({ input: sofar, dim }), reduced);
}

/** The number of elements along the axes that a mask picks. */
const countAlong = (mask: Tensor, input: Tensor): Tensor =>
  Prod({ input: SelectV2({ condition: mask, t: shapeOf(input), e: 1 }), reduction_indices: 0 });

export function sumGradient(upstream: Tensor, forward: Forward, attrs: Attrs): Tensor {
  return BroadcastTo({ input: restoreAxes(upstream, forward, attrs), shape: shapeOf(forward.input) });
}

export function meanGradient(upstream: Tensor, forward: Forward, attrs: Attrs): Tensor {
  const { input } = forward;
  const sizes = knownAxes(forward)?.map((axis) => input.dims[axis]) ?? [UNKNOWN];
  const count = isFullyKnown(sizes)
    ? sizeOf(sizes)
    : Cast({ x: countAlong(reducedMask(forward), input) }, { DstT: input.dtype });
  return sumGradient(div(upstream, count), forward, attrs);
}

/** Restores the static sizes that the input has, which are lost when the axes are unknown. */
const shapedLike = (gradient: Tensor, input: Tensor): Tensor =>
  shapesEqual(gradient.partialShape, input.partialShape) ? gradient : reshapeLike(gradient, input);

/** Elements that tie for the maximum or minimum share its gradient equally. */
export function extremeGradient(upstream: Tensor, forward: Forward, attrs: Attrs): Tensor {
  const { input, reduction_indices, output } = forward;
  const chosen = Cast({ x: Equal({ x: input, y: restoreAxes(output, forward, attrs) }) }, { DstT: input.dtype });
  const share = div(restoreAxes(upstream, forward, attrs), sum(chosen, reduction_indices, true));
  return shapedLike(mul(chosen, share), input);
}

export function normGradient(upstream: Tensor, forward: Forward, attrs: Attrs): Tensor {
  return shapedLike(div(forward.input, restoreAxes(div(forward.output, upstream), forward, attrs)), forward.input);
}

/** An order of the axes with the reduced ones first, and the shape of a matrix with a row for each reduced element. */
function asMatrix(forward: Forward): { order: Tensor; matrix: Tensor | number[] } {
  const { input } = forward;
  const axes = knownAxes(forward);
  if (axes && isFullyKnown(input.partialShape)) {
    const kept = indicesUpTo(input.rank).filter((axis) => !axes.includes(axis));
    const matrix = [axes, kept].map((group) => sizeOf(group.map((axis) => input.dims[axis])));
    return { order: fromValues([...axes, ...kept], "int32"), matrix };
  }
  const mask = reducedMask(forward);
  const reduced = Cast({ x: mask }, { DstT: "int32" });
  const placeAmong = (flags: Tensor): Tensor => Cumsum({ x: flags, axis: 0 }, { exclusive: true });
  const places = SelectV2({
    condition: mask,
    t: placeAmong(reduced),
    e: add(sum(reduced, 0), placeAmong(sub(1, reduced))),
  });
  return {
    order: InvertPermutation({ x: places }),
    matrix: Pack({ values: [countAlong(mask, input), countAlong(Equal({ x: reduced, y: 0 }), input)] }),
  };
}

/** Each element gets the product of the others. Two running products give it without dividing by a zero. */
export function productGradient(upstream: Tensor, forward: Forward, attrs: Attrs): Tensor {
  const { order, matrix } = asMatrix(forward);
  const moved = Transpose({ x: forward.input, perm: order });
  const x = reshape(moved, matrix);
  const [before, after] = [false, true].map((reverse) => Cumprod({ x, axis: 0 }, { exclusive: true, reverse }));
  const others = Transpose({ x: reshapeLike(conj(mul(before, after)), moved), perm: InvertPermutation({ x: order }) });
  return shapedLike(mul(others, restoreAxes(upstream, forward, attrs)), forward.input);
}
