// The loop nest: a fused elementwise formula, with or without a reduction and an epilogue.
//
// Parameters: for each kept axis `size{a}`, `tile{a}` and `tiles{a}`; for each reduced axis `length{a}`; and for each
// operand its buffer, `offset`, `kept{a}` and `reduced{a}` strides. A unit of work is one tile.

import { type DType, isFloat } from "../../core/dtypes.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import type { Int, IntOperand, Vec } from "../ir/instructions.ts";
import type { ReduceOp } from "../primitives.ts";
import { emitOp } from "./elementwise.ts";
import { evaluator, type Formula, holdConstants, loadConstant } from "./formula.ts";
import {
  cursorAt,
  eachVector,
  type Lanes,
  loadAt,
  MASKED,
  type OperandCursor,
  type OperandSpec,
  startOf,
  storeAt,
  strideOf,
  sweep,
} from "./sweep.ts";

export interface ReductionSpec {
  readonly op: ReduceOp;
  readonly dtype: DType;
  /** The size of each reduced axis where it is small enough to unroll, else `null`. */
  readonly lengths: readonly (number | null)[];
  /** Whether vectors run along the last reduced axis. If not, they run along the last kept one. */
  readonly alongReduced: boolean;
  readonly formula: Formula;
  /** The formula reads this many operands, which come first. */
  readonly operandCount: number;
}

export interface LoopsSpec {
  readonly template: "loops";
  readonly rank: number;
  /** The last one is written. */
  readonly operands: readonly OperandSpec[];
  readonly reduction?: ReductionSpec;
  /** What is stored. */
  readonly formula: Formula;
  readonly lanes: number;
  readonly unroll: number;
}

export const operandName = (index: number): string => `operand${index}`;

class LoopNest {
  readonly #k: KernelBuilder;
  readonly #spec: LoopsSpec;

  constructor(k: KernelBuilder, spec: LoopsSpec) {
    this.#k = k;
    this.#spec = spec;
  }

  #strides(axis: string, count = this.#spec.operands.length): Int[] {
    return this.#spec.operands
      .slice(0, count)
      .map((operand, i) => strideOf(this.#k, `${operandName(i)}.${axis}`, operand));
  }

  #cursors(pointers: readonly Int[], axis: string): OperandCursor[] {
    return pointers.map((at, i) => cursorAt(this.#k, this.#spec.operands[i], at, `${operandName(i)}.${axis}`));
  }

  /** Nested loops. A count that is a number is unrolled. */
  #walk(
    axes: readonly { count: IntOperand; strides: readonly Int[] }[],
    starts: readonly Int[],
    body: (pointers: readonly Int[]) => void,
  ): void {
    if (axes.length === 0) {
      body(starts);
      return;
    }
    const k = this.#k;
    const [{ count, strides }, ...inner] = axes;
    const pointers = starts.map((start) => k.set(start));
    const step = (isLast: boolean): void => {
      this.#walk(inner, pointers, body);
      if (!isLast) for (const [i, pointer] of pointers.entries()) k.advance(pointer, strides[i]);
    };
    if (typeof count === "number") for (let i = 0; i < count; i++) step(i === count - 1);
    else k.repeat(count, () => step(false));
  }

  emit(): void {
    const k = this.#k;
    const { rank, operands, reduction, unroll } = this.#spec;
    const starts = operands.map((operand, i) => startOf(k, operandName(i), operand));
    const strides = indicesUpTo(rank).map((axis) => this.#strides(`kept${axis}`));
    const reduced =
      reduction?.lengths.map((length, axis) => ({
        count: length ?? k.parameter(`length${axis}`),
        strides: this.#strides(`reduced${axis}`, reduction.operandCount),
      })) ?? [];

    k.eachUnit((unit) => {
      const corner = starts.map((start) => k.set(start));
      const axes = indicesUpTo(rank)
        .reverse()
        .map((axis) => {
          const tile = k.parameter(`tile${axis}`);
          const first = k.mul(axis === 0 ? unit : k.takeDigit(unit, k.parameter(`tiles${axis}`)), tile);
          for (const [i, pointer] of corner.entries()) k.advance(pointer, k.mul(first, strides[axis][i]));
          return { count: k.min(tile, k.sub(k.parameter(`size${axis}`), first)), strides: strides[axis] };
        })
        .reverse();

      if (reduction?.alongReduced) {
        this.#walk(axes, corner, (pointers) => {
          const total = this.#reduceRow(reduction, reduced, pointers.slice(0, reduction.operandCount));
          this.#finish(
            pointers.map((at, i) => ({ spec: operands[i], at, step: 0 })),
            "one",
            total,
          );
        });
        return;
      }
      this.#walk(axes.slice(0, -1), corner, (pointers) =>
        sweep(
          k,
          axes[rank - 1].count,
          this.#cursors(pointers, `kept${rank - 1}`),
          unroll,
          (cursors, group) => {
            const totals = reduction
              ? this.#reduceColumns(reduction, reduced, cursors.slice(0, reduction.operandCount), group)
              : [];
            eachVector(k, group, (lanes, i) => this.#finish(cursors, lanes, totals[i]));
          },
          MASKED,
        ),
      );
    });
  }

  #finish(cursors: readonly OperandCursor[], lanes: Lanes, total: Vec | undefined): void {
    const { formula } = this.#spec;
    const vectorOf = evaluator(this.#k, formula, (i) => loadAt(this.#k, cursors[i], lanes), total);
    for (const [i, term] of formula.entries())
      if (term.op === "store") storeAt(this.#k, cursors[term.index], lanes, vectorOf(i));
    storeAt(this.#k, cursors[cursors.length - 1], lanes, vectorOf(formula.length - 1));
  }

  #newTotal({ dtype }: ReductionSpec): Vec {
    return loadConstant(this.#k, "identity", dtype);
  }

  #accumulate(
    { op, dtype, formula }: ReductionSpec,
    total: Vec,
    cursors: readonly OperandCursor[],
    lanes: Lanes,
  ): void {
    const k = this.#k;
    const vectorOf = evaluator(k, formula, (i) => loadAt(k, cursors[i], lanes));
    const last = formula[formula.length - 1];
    if (op === "add" && isFloat(dtype) && last.op === "mul")
      k.fma(vectorOf(last.args[0]), vectorOf(last.args[1]), total, total);
    else k.copy(emitOp(k, op, dtype, total, vectorOf(formula.length - 1)), total);
  }

  #reduceColumns(
    reduction: ReductionSpec,
    axes: readonly { count: IntOperand; strides: Int[] }[],
    cursors: readonly OperandCursor[],
    group: readonly Lanes[],
  ): Vec[] {
    const totals = group.map(() => this.#newTotal(reduction));
    this.#walk(
      axes,
      cursors.map(({ at }) => at),
      (pointers) => {
        const moved = cursors.map((cursor, i) => ({ ...cursor, at: pointers[i] }));
        for (const [i, lanes] of group.entries()) this.#accumulate(reduction, totals[i], moved, lanes);
      },
    );
    return totals;
  }

  #reduceRow(
    reduction: ReductionSpec,
    axes: readonly { count: IntOperand; strides: Int[] }[],
    starts: readonly Int[],
  ): Vec {
    const k = this.#k;
    const combine = (a: Vec, b: Vec): Vec => emitOp(k, reduction.op, reduction.dtype, a, b);
    const totals = indicesUpTo(this.#spec.unroll).map(() => this.#newTotal(reduction));
    // Single elements fill every lane, so they must stay out of the sum across lanes.
    const tail = this.#newTotal(reduction);
    const last = axes.length - 1;
    this.#walk(axes.slice(0, last), starts, (pointers) =>
      sweep(
        k,
        k.set(axes[last].count),
        this.#cursors(pointers, `reduced${last}`),
        totals.length,
        (cursors, group) => {
          for (const [i, lanes] of group.entries()) {
            const total = lanes === "one" ? tail : totals[i];
            const mask = lanes === "one" ? undefined : lanes.mask;
            const updated = mask ? k.copy(total) : total;
            this.#accumulate(reduction, updated, cursors, lanes);
            if (mask) k.copy(k.select(mask, updated, total), total);
          }
        },
        MASKED,
      ),
    );
    let total = totals.reduce(combine);
    for (let distance = k.lanes / 2; distance >= 1; distance /= 2) total = combine(total, k.swap(total, distance));
    return combine(total, tail);
  }
}

export function emitLoops(k: KernelBuilder, spec: LoopsSpec): void {
  const { reduction, formula } = spec;
  k.withLanes(spec.lanes, () => {
    // Only the formula that runs more often keeps its constants in registers.
    const held = reduction?.formula.some(({ op }) => op === "parameter")
      ? { reduction: { ...reduction, formula: holdConstants(k, reduction.formula) } }
      : { formula: holdConstants(k, formula) };
    new LoopNest(k, { ...spec, ...held }).emit();
  });
}
