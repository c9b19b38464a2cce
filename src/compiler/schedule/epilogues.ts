// Moves an elementwise kernel into the reduction or product whose result only it reads: a bias and an activation, say.

import { type Dims, indicesUpTo, sizeOf } from "../../core/shape.ts";
import { exactQuotient, exampleOf, type Size, times } from "../../core/size.ts";
import type { Term } from "../templates/formula.ts";
import { MAX_EPILOGUE_OPERANDS } from "../templates/gemm.ts";
import type { Value } from "../value.ts";
import { collapseAxes, isContiguous, splitAxis, type View } from "../view.ts";
import type { Body } from "./body.ts";
import { bufferOf, type Fused, readsOf } from "./fusion.ts";

export const withViews = (body: Body, views: readonly View[]): Body => ({
  ...body,
  operands: body.operands.map(({ value }, i) => ({ value, view: views[i] })),
});
export const viewsOf = (body: Body): View[] => body.operands.map(({ view }) => view);

/** Splits the leading axes of views of one shape, so that each boundary between `sizes` is one between axes. */
export function alignAxes(views: readonly View[], sizes: Dims): View[] | undefined {
  let aligned = [...views];
  let boundary: Size = 1;
  for (const size of sizes) {
    boundary = times(boundary, size);
    const { shape } = aligned[0];
    /** What is left of the boundary after the axes before `axis`. */
    let [axis, left] = [0, boundary];
    for (; left !== 1 && axis < shape.length; axis++) {
      const rest = exactQuotient(left, shape[axis]);
      if (rest === undefined) break;
      left = rest;
    }
    if (left === 1) continue;
    const factor = axis < shape.length ? exactQuotient(shape[axis], left) : undefined;
    if (factor === undefined) return undefined;
    aligned = aligned.map((view) => splitAxis(view, { axis, factor }));
  }
  return aligned;
}

/** The views, with their axes from `start` to `end` collapsed together. */
export function collapsed(views: readonly View[], start = 0, end = views[0].shape.length): View[] {
  const { shape, strideSets } = collapseAxes(
    views[0].shape.slice(start, end),
    views.map(({ strides }) => strides.slice(start, end)),
  );
  return views.map((view, i) => ({
    shape: view.shape.toSpliced(start, end - start, ...shape),
    strides: view.strides.toSpliced(start, end - start, ...strideSets[i]),
    offset: view.offset,
  }));
}

/** The body with its axes in the order of one operand's memory, and that operand as the `total`. */
function asEpilogue(body: Body, index: number): Body | undefined {
  const { value, view } = body.operands[index];
  const order = indicesUpTo(view.shape.length).sort((a, b) => exampleOf(view.strides[b]) - exampleOf(view.strides[a]));
  const views = collapsed(
    viewsOf(body).map(({ shape, strides, offset }) => ({
      shape: order.map((axis) => shape[axis]),
      strides: order.map((axis) => strides[axis]),
      offset,
    })),
  );
  if (!isContiguous(views[index]) || sizeOf(view.shape) !== value.count) return undefined;
  const renumber = (term: Term): Term => {
    if (term.op !== "operand" || term.index < index) return term;
    return term.index === index ? { op: "total" } : { op: "operand", index: term.index - 1 };
  };
  return {
    ...body,
    formula: body.formula.map(renumber),
    operands: withViews(body, views).operands.toSpliced(index, 1),
  };
}

/** The sizes of a product's batch, rows and columns. */
export function extentsOf({ primitive, dims: shape }: Value): [Size, Size, Size] {
  const batchRank = primitive.kind === "gemm" ? primitive.batchRank : 0;
  return [sizeOf(shape.slice(0, batchRank)), sizeOf(shape.slice(batchRank, -1)), shape[shape.length - 1]];
}

function attach(anchor: Fused, epilogue: Body): Fused | undefined {
  if (anchor.kind === "gemm") {
    const extents = extentsOf(anchor.value);
    const views = alignAxes(viewsOf(epilogue), extents);
    const target = views?.at(-1);
    // Every operand must step evenly along the columns, and the stores must be dense.
    if (
      !views ||
      target?.shape.at(-1) !== extents[2] ||
      target.strides.at(-1) !== 1 ||
      views.length > MAX_EPILOGUE_OPERANDS
    )
      return undefined;
    return { ...anchor, store: withViews(epilogue, views) };
  }
  if (anchor.kind !== "reduce") return undefined;
  const keptRank = anchor.store.operands[0].view.shape.length;
  const terms = viewsOf(anchor.terms);
  if (terms.length === 0) return undefined;
  const { shape: kept } = collapseAxes(
    terms[0].shape.slice(0, keptRank),
    terms.map(({ strides }) => strides),
  );
  const views = alignAxes(viewsOf(epilogue), kept);
  const aligned = views && alignAxes(collapsed(terms, 0, keptRank), views[0].shape);
  return aligned && { ...anchor, terms: withViews(anchor.terms, aligned), store: withViews(epilogue, views) };
}

export function fuseEpilogues(kernels: readonly Fused[], outputs: readonly Value[]): Fused[] {
  const readCounts = new Map<Value, number>();
  for (const buffer of [...outputs, ...kernels.flatMap(readsOf)].map(bufferOf))
    readCounts.set(buffer, (readCounts.get(buffer) ?? 0) + 1);

  const result: (Fused | undefined)[] = [...kernels];
  const anchors = new Map<Value, number>();
  for (const [position, kernel] of kernels.entries()) {
    if (kernel.kind === "reduce" || kernel.kind === "gemm") anchors.set(kernel.value, position);
    if (kernel.kind !== "map") continue;
    for (const [index, { value }] of kernel.store.operands.entries()) {
      const at = anchors.get(value);
      const epilogue = at !== undefined && readCounts.get(value) === 1 && asEpilogue(kernel.store, index);
      const merged = epilogue && attach(kernels[at], epilogue);
      if (!merged) continue;
      // It takes the reader's turn, by which the epilogue's other operands are ready.
      [result[at], result[position]] = [undefined, merged];
      break;
    }
  }
  return result.filter((kernel) => kernel !== undefined);
}
