// Removes the copy of a stored value into a concatenation or a padding. The value lives in its place there instead: its
// producers write that place, and its other readers read it. U-Nets and DenseNets then copy no activations.

import { dtypes } from "../../core/dtypes.ts";
import { sizeOf } from "../../core/shape.ts";
import { estimateOf } from "../../core/size.ts";
import type { Target } from "../ir/target.ts";
import { peelView, Value } from "../value.ts";
import { collapse, compose, isContiguous, splitAxis, splitsToCompose, type View } from "../view.ts";
import type { Body, ViewAccess } from "./body.ts";
import { bufferOf, type Fused, readsOf, writeOf } from "./fusion.ts";
import { isIota } from "./loop-launch.ts";

/** A value, and where its elements lie, in row-major order, within another. */
interface Move {
  readonly value: Value;
  readonly home: ViewAccess;
}

/** The move that would make a kernel needless, if it only copies a whole value into a piece of another. */
function moveFor(kernel: Fused, { caches }: Target): Move | undefined {
  if (kernel.kind !== "map" || kernel.store.formula.length !== 1 || kernel.store.operands.length !== 2)
    return undefined;
  const [read, home] = kernel.store.operands;
  if (home.value.primitive.kind !== "assemble" || isIota(read) || bufferOf(read.value) !== read.value) return undefined;
  if (!isContiguous(read.view) || sizeOf(read.view.shape) !== read.value.count) return undefined;
  // In shorter runs, every kernel that touches the value would pay more than the copy costs.
  const { shape, strides } = collapse(home.view);
  const runBytes = strides.at(-1) === 1 ? estimateOf(shape[shape.length - 1]) * dtypes[read.value.dtype].bytes : 0;
  return runBytes >= caches.line ? { value: read.value, home } : undefined;
}

/** Accesses that share their leading axes, after the move. It splits those axes where the value's new strides need that. */
function relocate(given: readonly ViewAccess[], { value, home }: Move): readonly ViewAccess[] | undefined {
  let accesses = given;
  for (const i of given.keys()) {
    if (bufferOf(accesses[i].value) !== value) continue;
    const splits = accesses[i].value === value ? splitsToCompose(accesses[i].view, home.view) : undefined;
    if (!splits) return undefined;
    for (const split of splits)
      accesses = accesses.map((access) =>
        split.axis < access.view.shape.length ? { ...access, view: splitAxis(access.view, split) } : access,
      );
    accesses = accesses.with(i, { value: home.value, view: compose(accesses[i].view, home.view) as View });
  }
  return accesses;
}

/** A product takes any view as its left factor, but its batch keeps its axes, and its columns stay one dense axis. */
function relocateProduct(kernel: Extract<Fused, { kind: "gemm" }>, move: Move): Fused | undefined {
  const { primitive, sources, dtype, dims } = kernel.value;
  const [{ source, view }, ...others] = sources.map(peelView);
  if (primitive.kind !== "gemm" || others.some((other) => bufferOf(other.source) === move.value)) return undefined;
  const [left] = relocate([{ value: source, view }], move) ?? [];
  const operands = relocate(kernel.store.operands, move);
  if (!left || !operands) return undefined;
  const [{ batchRank, depthRank }, result] = [primitive, operands[operands.length - 1].view];
  const keepsAxes =
    sizeOf(left.view.shape.slice(0, batchRank)) === sizeOf(view.shape.slice(0, batchRank)) &&
    sizeOf(left.view.shape.slice(-depthRank)) === sizeOf(view.shape.slice(-depthRank)) &&
    result.shape.at(-1) === dims.at(-1) &&
    result.strides.at(-1) === 1;
  if (!keepsAxes) return undefined;
  const factor = left.value === source ? sources[0] : left.value.view(left.view);
  return {
    ...kernel,
    value: new Value(primitive, sources.with(0, factor), dtype, dims),
    store: { ...kernel.store, operands },
  };
}

/** The kernel after the move, unless it needs the value to be dense. */
function relocateKernel(kernel: Fused, move: Move): Fused | undefined {
  if (kernel.kind === "opaque") return undefined;
  if (kernel.kind === "gemm") return relocateProduct(kernel, move);
  const termOperands = kernel.kind === "reduce" ? kernel.terms.operands : [];
  const operands = relocate([...termOperands, ...kernel.store.operands], move);
  if (!operands) return undefined;
  const store: Body = { ...kernel.store, operands: operands.slice(termOperands.length) };
  if (kernel.kind === "map") return { kind: "map", store };
  return { ...kernel, store, terms: { ...kernel.terms, operands: operands.slice(0, termOperands.length) } };
}

export function elideCopies(given: readonly Fused[], results: readonly Value[], target: Target): readonly Fused[] {
  if (!given.some((kernel) => moveFor(kernel, target))) return given;
  const kernels: (Fused | undefined)[] = [...given];
  const movable = new Set(given.map(writeOf));
  for (const result of results) movable.delete(bufferOf(result));
  /** The positions of the kernels that touch each buffer. */
  const users = new Map<Value, number[]>();
  const note = (value: Value, position: number): unknown =>
    users.get(value)?.push(position) ?? users.set(value, [position]);
  for (const [position, kernel] of given.entries())
    for (const value of new Set([...readsOf(kernel), writeOf(kernel)].map(bufferOf))) note(value, position);

  // From the last to the first, so that a concatenation of concatenations has its final home before its pieces move.
  for (let copy = kernels.length - 1; copy >= 0; copy--) {
    const move = moveFor(kernels[copy] as Fused, target);
    if (!move || !movable.has(move.value)) continue;
    const positions = [...new Set(users.get(move.value))].filter((position) => position !== copy && kernels[position]);
    const moved = positions.map((position) => relocateKernel(kernels[position] as Fused, move));
    if (moved.includes(undefined)) continue;
    kernels[copy] = undefined;
    for (const [i, position] of positions.entries()) {
      kernels[position] = moved[i];
      note(move.home.value, position);
    }
  }
  return kernels.filter((kernel) => kernel !== undefined);
}
