// Fuses several gathers from one table with the arithmetic that blends their rows, as in resizing or warping an image. The
// gathered rows, which are several times the size of the result, are then never stored.

import { type Dims, dimsAlwaysEqual, sizeOf } from "../../core/shape.ts";
import { estimateOf, type Size } from "../../core/size.ts";
import { type MapOp, type Program, topologicalOrder } from "../primitives.ts";
import { make, peelView, Value } from "../value.ts";
import { isAlias } from "../vectorizable.ts";
import { contiguous, viewsEqual } from "../view.ts";
import { type Expression, toBody } from "./body.ts";

/** A short row fills only part of a vector, so anything heavier is better left to an elementwise kernel. */
const LIGHT_OPS: readonly MapOp[] = ["add", "sub", "mul", "select", "cast"];
/** Each select makes a mask for every row. In a shorter row, such as a pixel's colours, several cost more than fusing saves. */
const LEAST_ROW_FOR_SELECTS = 16;
/** Bounds a kernel's code, and the values that it keeps in registers. */
const MAX_PARTS = 40;

/** A value that can be computed row by row. */
interface Blend {
  /** Any of its gathers. They all have the same table and shape. */
  readonly gather: Value;
  /** It and all that it is computed from, down to the gathers. */
  readonly parts: ReadonlySet<Value>;
}

const isGather = ({ primitive }: Value): boolean => primitive.kind === "gather";
const isSelect = ({ primitive }: Value): boolean => primitive.kind === "map" && primitive.op === "select";

function areAlike(a: Value, b: Value): boolean {
  const [p, q] = [peelView(a.sources[0]), peelView(b.sources[0])];
  return p.source === q.source && viewsEqual(p.view, q.view) && dimsAlwaysEqual(a.dims, b.dims);
}

/** The first of the last axes that together have this many elements, or -1. */
const startOfLast = (dims: Dims, count: Size): number =>
  dims.findIndex((_, axis) => sizeOf(dims.slice(axis)) === count);

function isBroadcastAlong(value: Value, start: number, end: number): boolean {
  const { shape, strides } = peelView(value).view;
  return strides.slice(start, end).every((stride, i) => stride === 0 || shape[start + i] === 1);
}

function isSameAlongRows(value: Value, gather: Value): boolean {
  const start = startOfLast(value.dims, gather.dims[2]);
  return start >= 0 && isBroadcastAlong(value, start, value.rank);
}

/** `[outer, count]` of a value that is the same along each row. */
function oneForEachRow(value: Value, [outer, count, inner]: Dims): Value {
  const [start, end] = [startOfLast(value.dims, sizeOf([count, inner])), startOfLast(value.dims, inner)];
  const isShared = start >= 0 && isBroadcastAlong(value, 0, start);
  const sizes = value.dims.map((size, axis) => (axis >= end || (isShared && axis < start) ? 1 : size));
  const corner = sizes.map(() => 0);
  return value
    .slice(corner, sizes)
    .reshape([isShared ? 1 : outer, count])
    .broadcastTo([outer, count]);
}

function findBlends(order: readonly Value[]): Map<Value, Blend> {
  const blends = new Map<Value, Blend>();
  for (const value of order) {
    const { primitive, sources } = value;
    // Rows of one element are quicker to blend side by side, in an elementwise kernel.
    if (isGather(value) && value.dims[2] !== 1) blends.set(value, { gather: value, parts: new Set([value]) });
    if (!isAlias(value) && !(primitive.kind === "map" && LIGHT_OPS.includes(primitive.op))) continue;
    const known = sources.flatMap((source) => blends.get(source) ?? []);
    if (known.length === 0) continue;
    const [{ gather }, parts] = [known[0], new Set([value, ...known.flatMap((blend) => [...blend.parts])])];
    if (estimateOf(gather.dims[2]) < LEAST_ROW_FOR_SELECTS && [...parts].filter(isSelect).length > 1) continue;
    if (
      parts.size <= MAX_PARTS &&
      known.every((blend) => areAlike(blend.gather, gather)) &&
      sources.every((source) => blends.has(source) || isSameAlongRows(source, gather))
    )
      blends.set(value, { gather, parts });
  }
  return blends;
}

/** One gather that computes `root`. `current` gives what has taken the place of an earlier value. */
function fused(root: Value, { gather, parts }: Blend, current: (value: Value) => Value): Value {
  const view = contiguous([]);
  const expressions = new Map<Value, Expression>();
  const expressionOf = (value: Value): Expression => {
    if (parts.has(value) && isAlias(value)) return expressionOf(value.sources[0]);
    const isComputed = parts.has(value) && !isGather(value);
    const expression = expressions.get(value) ?? {
      value,
      view,
      args: isComputed ? value.sources.map(expressionOf) : undefined,
    };
    expressions.set(value, expression);
    return expression;
  };
  const { formula, operands, parameters } = toBody(expressionOf(root), "constant");
  const areIndices = operands.map(({ value }) => parts.has(value));
  const perRow = operands.map(({ value }, i) =>
    areIndices[i] ? current(value.sources[1]) : oneForEachRow(current(value), gather.dims),
  );
  const sources = [current(gather.sources[0]), ...perRow];
  return make({ kind: "gather", blend: { formula, areIndices, parameters } }, sources, root.dtype, gather.dims).reshape(
    root.dims,
  );
}

export function fuseGathers(program: Program): Program {
  const order = topologicalOrder(program.outputs);
  const blends = findBlends(order);
  const used = [
    ...program.outputs,
    ...order.flatMap((value) => (blends.has(value) && !isGather(value) ? [] : value.sources)),
  ];
  const roots = new Set(used.filter((value) => [...(blends.get(value)?.parts ?? [])].filter(isGather).length > 1));
  if (roots.size === 0) return program;
  const replaced = new Map<Value, Value>();
  const current = (value: Value): Value => replaced.get(value) ?? value;
  for (const value of order) {
    if (roots.has(value)) replaced.set(value, fused(value, blends.get(value) as Blend, current));
    else if (value.sources.some((source) => replaced.has(source)))
      replaced.set(value, new Value(value.primitive, value.sources.map(current), value.dtype, value.dims));
  }
  return { ...program, outputs: program.outputs.map(current) };
}
