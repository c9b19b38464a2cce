// What the rules for running an op on many rows at once have in common.

import type { Attrs } from "../../core/attrs.ts";
import type { Values } from "../../core/create.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { Transpose } from "../../ops/array/reorder.ts";
import { BroadcastTo, ExpandDims } from "../../ops/array/shapes.ts";
import { Slice } from "../../ops/array/slices.ts";
import { add, reshape, shapeOf } from "../../ops/compose.ts";
import type { DefinedOp } from "../../ops/define.ts";
import { Cast } from "../../ops/math/cast.ts";
import { GreaterEqual } from "../../ops/math/comparison.ts";

/** What is known of an operand before any op runs. */
export interface OperandInfo {
  /** Whether it differs from row to row. Its tensor then has one more axis, in front. */
  readonly isStacked: boolean;
  /** The rank in one row. */
  readonly rank: number;
}

export interface RowOperand extends OperandInfo {
  readonly tensor: Tensor;
}

/** Operands by the names of the op's inputs. Those of a list are in `RuleContext.operands`. */
export type RowOperands<T = RowOperand> = Readonly<Record<string, T>>;

export interface RuleContext {
  /** The number of rows, as an int32 scalar. */
  readonly count: Tensor;
  readonly attrs: Attrs;
  /** All the operands, in order. */
  readonly operands: readonly RowOperand[];
  /** The operand with a leading axis, which repeats one that has none. */
  stack(operand: RowOperand): Tensor;
  /** Runs the op with some inputs and attributes replaced. The other inputs that the rule `takes` are stacked. */
  call(inputs?: Readonly<Record<string, Tensor | readonly Tensor[]>>, attrs?: Attrs): Tensor[];
}

export interface Rule {
  /** The inputs that may differ from row to row. */
  readonly takes: readonly string[];
  /** The results are the same for all rows, as shapes are. */
  readonly isShared?: boolean;
  accepts?(operands: RowOperands<OperandInfo>, attrs: Attrs): boolean;
  /** Without this, the op runs as it is. `outputRank` is that of its first output, in one row. */
  convert?(operands: RowOperands, context: RuleContext, outputRank: number): Tensor[];
}

export type RuleTable = readonly (readonly [ops: readonly { readonly op: DefinedOp }[], rule: Rule])[];

export const castLike = (x: Tensor, { dtype }: Tensor): Tensor =>
  x.dtype === dtype ? x : Cast({ x }, { DstT: dtype });
export const join = (...values: (Tensor | Values)[]): Tensor => ConcatV2({ values, axis: 0 });
export const part = (input: Tensor, begin: number, size = -1): Tensor => Slice({ input, begin: [begin], size: [size] });
export const rowShapeOf = (stacked: Tensor): Tensor => part(shapeOf(stacked), 1);

/** A shape with the number of rows before it. */
export const withCount = (count: Tensor, shape: Tensor): Tensor => join(castLike(reshape(count, [1]), shape), shape);

export const repeated = (input: Tensor, count: Tensor): Tensor =>
  BroadcastTo({ input, shape: withCount(count, shapeOf(input)) });

/** Axes of a row as axes of the stack. Negative ones stay as they are. */
export const shifted = (axes: Tensor): Tensor => add(axes, castLike(GreaterEqual({ x: axes, y: 0 }), axes));
export const shiftedAttr = (axis: unknown): number => ((axis as number) < 0 ? (axis as number) : (axis as number) + 1);

/** Gives a stacked operand's rows at least this rank, so that they broadcast as they did alone. */
export function aligned({ tensor, isStacked, rank }: RowOperand, wanted: number): Tensor {
  let result = tensor;
  for (let left = isStacked ? wanted - rank : 0; left > 0; left--) result = ExpandDims({ input: result, dim: 1 });
  return result;
}

export function moveAxis(x: Tensor, rank: number, from: number, to: number): Tensor {
  const perm = Array.from({ length: rank }, (_, axis) => axis).toSpliced(from, 1);
  return from === to ? x : Transpose({ x, perm: perm.toSpliced(to, 0, from) });
}
