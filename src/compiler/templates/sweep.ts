// The innermost loop that the templates share: it walks operands along one axis, a few vectors at a time.

import type { DType } from "../../core/dtypes.ts";
import type { Size } from "../../core/size.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import { bytesOf, loadElements, toStored } from "../ir/casts.ts";
import type { Int, IntOperand, Spacing, Vec } from "../ir/instructions.ts";
import type { VecOperand } from "../ir/vector-builder.ts";

export interface OperandSpec {
  /** An iota has no memory: its "address" is its value. */
  readonly dtype: DType | "iota";
  /** Its stride along the vector axis: 1, 0, or any other. */
  readonly along: "dense" | "uniform" | "strided";
}

export const alongOf = (stride: Size): OperandSpec["along"] =>
  stride === 1 ? "dense" : stride === 0 ? "uniform" : "strided";

export const elementBytes = ({ dtype }: Pick<OperandSpec, "dtype">): number => (dtype === "iota" ? 1 : bytesOf(dtype));

export const dtypeOf = ({ dtype }: Pick<OperandSpec, "dtype">): DType => (dtype === "iota" ? "int32" : dtype);

/** The address of an operand's first element, from the parameters under `name`. */
export function startOf(k: KernelBuilder, name: string, spec: Pick<OperandSpec, "dtype">): Int {
  const offset = k.parameter(`${name}.offset`);
  return spec.dtype === "iota" ? offset : k.add(k.buffer(name), k.mul(offset, elementBytes(spec)));
}

/** A stride parameter, in bytes. */
export function strideOf(k: KernelBuilder, name: string, spec: Pick<OperandSpec, "dtype">): Int {
  return k.mul(k.parameter(name), elementBytes(spec));
}

/** An operand at some place along the vector axis. */
export interface OperandCursor {
  readonly spec: OperandSpec;
  readonly at: Int;
  /** It is added to `at`, which a load or a store does at no cost. */
  readonly index?: Int;
  /** Bytes from one element to the next. */
  readonly step: IntOperand;
  /** Whether whole vectors are stored past the caches. See `sweepStreaming`. */
  readonly streams?: boolean;
}

export const denseCursor = (dtype: DType, at: Int): OperandCursor => ({
  spec: { dtype, along: "dense" },
  at,
  step: bytesOf(dtype),
});

/** `strideName` is read only when the operand is strided. */
export function cursorAt(k: KernelBuilder, spec: OperandSpec, at: Int, strideName: string): OperandCursor {
  return {
    spec,
    at,
    step: spec.along === "strided" ? strideOf(k, strideName, spec) : spec.along === "dense" ? elementBytes(spec) : 0,
  };
}

/** Which elements a vector holds: those from `skip` past the cursor, for which any mask is true, or just the one at it. */
export type Lanes = { readonly skip: number; readonly mask?: Vec } | "one";

/** How to load or store these lanes of a dense operand. */
export const denseSpacing = (lanes: Lanes): Spacing | Vec => (lanes === "one" ? "single" : (lanes.mask ?? "dense"));

function locate(
  k: KernelBuilder,
  { at, step }: OperandCursor,
  lanes: Lanes,
): { base: Int; offset: number; spacing: Spacing | Vec } {
  if (lanes === "one" || step === 0) return { base: at, offset: 0, spacing: "single" };
  if (typeof step === "number") return { base: at, offset: lanes.skip * step, spacing: denseSpacing(lanes) };
  return { base: lanes.skip === 0 ? at : k.add(at, k.mul(step, lanes.skip)), offset: 0, spacing: step };
}

export function loadAt(k: KernelBuilder, cursor: OperandCursor, lanes: Lanes): Vec {
  const { dtype } = cursor.spec;
  const { base: start, offset, spacing } = locate(k, cursor, lanes);
  if (dtype !== "iota") return loadElements(k, dtype, { base: start, index: cursor.index, offset }, spacing);
  const base = cursor.index ? k.add(start, cursor.index) : start;
  if (spacing === "single") return k.splat(base);
  const { step } = cursor;
  return k.add(
    k.splat(base),
    typeof step === "number" ? k.constant("i32", offset, 1) : k.mul(k.splat(step), k.constant("i32", 0, 1)),
  );
}

export function storeAt(
  k: KernelBuilder,
  cursor: OperandCursor,
  lanes: Lanes,
  value: Vec,
  streams = cursor.streams,
): void {
  const { base, offset, spacing } = locate(k, cursor, lanes);
  k.store({ base, index: cursor.index, offset }, toStored(k, value), spacing, streams && spacing === "dense");
}

/** `value` in the lanes that hold elements, and `otherwise` in those that a mask leaves out. */
export const inLanes = (k: KernelBuilder, lanes: Lanes, value: Vec, otherwise: VecOperand): Vec =>
  lanes !== "one" && lanes.mask ? k.select(lanes.mask, value, otherwise) : value;

/**
 * Walks `count` elements: `unroll` vectors at a time, then one vector, then the tail, so that nothing past the end is
 * ever touched. `body` is given cursors of its own, and the lanes of each vector of the step. The tail is one masked
 * vector if the target has masks and no operand is strided, and otherwise goes an element at a time. A count that
 * `isWhole` has none. The lanes that a mask leaves out load as zero, so a body that combines lanes needs `inLanes`.
 */
export function sweep(
  k: KernelBuilder,
  count: Int,
  starts: readonly OperandCursor[],
  unroll: number,
  body: (cursors: readonly OperandCursor[], group: readonly Lanes[]) => void,
  { isWhole = false } = {},
): void {
  const { lanes } = k;
  const cursors = starts.map((cursor) => (cursor.step === 0 ? cursor : { ...cursor, at: k.set(cursor.at) }));
  const left = k.set(count);
  const loop = (elements: number, group: readonly Lanes[]): void =>
    k.while(left, ">=", elements, () => {
      body(cursors, group);
      for (const { at, step } of cursors)
        if (step !== 0) k.advance(at, typeof step === "number" ? step * elements : k.mul(step, elements));
      k.advance(left, -elements);
    });

  for (const vectors of new Set([unroll, 1]))
    loop(
      vectors * lanes,
      Array.from({ length: vectors }, (_, i) => ({ skip: i * lanes })),
    );
  if (isWhole) return;
  if (k.target.masksAccesses && cursors.every(({ step }) => typeof step === "number"))
    k.if(left, ">", 0, () => body(cursors, [{ skip: 0, mask: k.firstLanes(left) }]));
  else loop(1, ["one"]);
}

/**
 * A `sweep` that stores the dense operand `written` past the caches, so that its lines are not read first. Elements before
 * its first whole line are stored as usual. So are all, if it replaces an operand, whose lines are read anyway. The
 * kernel must end with a fence.
 */
export function sweepStreaming(
  k: KernelBuilder,
  count: Int,
  starts: readonly OperandCursor[],
  unroll: number,
  body: (cursors: readonly OperandCursor[], group: readonly Lanes[]) => void,
  written: number,
): void {
  const { at, step, spec } = starts[written];
  const toLine = k.int("and", k.sub(k.set(0), at), k.target.caches.line - 1);
  const head = k.min(k.int("shr", toLine, Math.log2(elementBytes(spec))), count);
  // Elements that are not aligned to their own size never reach the start of a line.
  k.if(k.int("and", toLine, elementBytes(spec) - 1), "!=", 0, () => k.set(count, head));
  for (const [i, other] of starts.entries())
    if (i !== written && other.step === step) k.if(other.at, "==", at, () => k.set(count, head));
  sweep(k, head, starts, 1, body);
  const rest = starts.map((start, i) => ({
    ...start,
    at: start.step === 0 ? start.at : k.add(start.at, k.mul(head, start.step)),
    streams: i === written,
  }));
  sweep(k, k.sub(count, head), rest, unroll, body);
}

/** The processor cannot overlap two dependency chains longer than this by itself, so a few vectors are interleaved. */
const LONG_FORMULA = 24;
/** About what the longest formulas need at once. */
const REGISTERS_PER_VECTOR = 8;

/** Emits `body` for each vector of a step. */
export function eachVector<T>(k: KernelBuilder, group: readonly T[], body: (vector: T, index: number) => void): void {
  const blocks = group.map((vector, i) => k.aside(() => body(vector, i)));
  const most = blocks[0].length > LONG_FORMULA ? k.target.vectorRegisters / REGISTERS_PER_VECTOR : 1;
  const together = Math.ceil(blocks.length / Math.ceil(blocks.length / most));
  for (let i = 0; i < blocks.length; i += together) k.interleave(blocks.slice(i, i + together));
}
