// A kernel whose last axis is short, as the channels of an RGB image or of a normalised group are, cannot fill its vectors
// if a small operand is broadcast along that axis or the one before. Repeating that operand in memory joins the two axes.

import { indicesUpTo, sizeOf, stridesOf } from "../../core/shape.ts";
import { estimateOf, isSymbolic } from "../../core/size.ts";
import { denseCopy } from "../builders.ts";
import type { Target } from "../ir/target.ts";
import { contiguous, splitAxis } from "../view.ts";
import type { ViewAccess } from "./body.ts";
import { collapsed } from "./epilogues.ts";
import type { Fused } from "./fusion.ts";
import { isIota } from "./loop-launch.ts";
import { divisorWithin } from "./reductions.ts";

/** The most short rows that become one. */
const LONGEST_RUN = 256;
/** With fewer reads of each element that is repeated, repeating is much of the work. */
const MIN_READS = 16;

/** A dense copy of an operand along the `axes`, with the kernel that makes it. It must be the same along the others. */
function repeat({ value, view }: ViewAccess, axes: readonly number[]): { access: ViewAccess; kernel: Fused } {
  const shape = axes.map((axis) => view.shape[axis]);
  const read = { value, view: { shape, strides: axes.map((axis) => view.strides[axis]), offset: view.offset } };
  const copy = denseCopy(value.view(read.view));
  const strides = view.shape.map((_, axis) => stridesOf(shape)[axes.indexOf(axis)] ?? 0);
  const operands = [read, { value: copy, view: contiguous(shape) }];
  return {
    access: { value: copy, view: { shape: view.shape, strides, offset: 0 } },
    kernel: { kind: "map", store: { formula: [{ op: "operand", index: 0 }], operands, parameters: {} } },
  };
}

/** The kernel, after any kernels that repeat its operands. */
function widened(kernel: Fused, { lanes }: Target): Fused[] {
  if (kernel.kind !== "map" && kernel.kind !== "reduce") return [kernel];
  const terms = kernel.kind === "reduce" ? kernel.terms.operands : [];
  const given = [...terms, ...kernel.store.operands];
  const views = collapsed(
    given.map(({ view }) => view),
    0,
    kernel.store.operands[0].view.shape.length,
  );
  const { shape } = views[views.length - 1];
  const [axis, [rows, columns]] = [shape.length - 2, shape.slice(-2)];
  if (axis < 0 || isSymbolic(rows) || isSymbolic(columns) || columns >= lanes) return [kernel];
  const most = estimateOf(sizeOf(views[0].shape)) / MIN_READS;
  const run = divisorWithin(rows, Math.max(2, lanes / columns), Math.min(LONGEST_RUN, most / columns));
  if (!run) return [kernel];

  const split = given.map(({ value }, i) => ({ value, view: splitAxis(views[i], { axis, factor: run }) }));
  /** For each operand that keeps the two axes apart, the axes of its copy. */
  const copied = split.map(({ view: { strides } }) => {
    const [row, column] = strides.slice(axis + 1);
    if ((column === 1 && row === columns) || (column === 0 && row === 0)) return undefined;
    return indicesUpTo(strides.length).filter((each) => each === axis + 1 || each === axis + 2 || strides[each] !== 0);
  });
  const isCheap = (axes: number[] | undefined, i: number): boolean =>
    !axes || (!isIota(split[i]) && estimateOf(sizeOf(axes.map((each) => split[i].view.shape[each]))) <= most);
  if (copied.at(-1) || !copied.every(isCheap)) return [kernel];

  const repeats = copied.map((axes, i) => axes && repeat(split[i], axes));
  const operands = split.map((access, i) => repeats[i]?.access ?? access);
  const store = { ...kernel.store, operands: operands.slice(terms.length) };
  return [
    ...repeats.flatMap((each) => each?.kernel ?? []),
    kernel.kind === "map"
      ? { kind: "map", store }
      : { ...kernel, store, terms: { ...kernel.terms, operands: operands.slice(0, terms.length) } },
  ];
}

export const widenShortRows = (kernels: readonly Fused[], target: Target): Fused[] =>
  kernels.flatMap((kernel) => widened(kernel, target));
