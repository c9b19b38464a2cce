// The loop nest: a fused elementwise formula, with or without a reduction and an epilogue.
//
// Parameters: for each kept axis `size{a}`, `tile{a}` and `tiles{a}`; for each reduced axis `length{a}`; and for each
// operand its buffer, `offset`, `kept{a}` and `reduced{a}` strides. A unit of work is one tile.

import type { DType } from "../../core/dtypes.ts";
import { indicesUpTo } from "../../core/shape.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import { laneTypeOf } from "../ir/casts.ts";
import type { Int, IntOperand, Vec } from "../ir/instructions.ts";
import type { ReduceOp } from "../primitives.ts";
import { emitOp } from "./elementwise.ts";
import { evaluator, type Formula, holdConstants, loadConstant, reduceInto } from "./formula.ts";
import {
  cursorAt,
  dtypeOf,
  eachVector,
  inLanes,
  type Lanes,
  loadAt,
  type OperandCursor,
  type OperandSpec,
  startOf,
  storeAt,
  strideOf,
  sweep,
  sweepStreaming,
} from "./sweep.ts";
import { transposeSquare } from "./transpose.ts";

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
  /**
   * With `alongReduced`: how many rows are reduced at once, an operand's `apart` parameter from one another, and the
   * operands that are the same in all of them.
   */
  readonly together?: { readonly rows: number; readonly shared: readonly number[] };
}

/** The one operand of a reduction that differs between the rows of a block. Steps count the parameter `windowUnit`. */
export interface WindowSpec {
  readonly operand: number;
  /** The size of the last reduced axis, which is unrolled; or 1 if none is. */
  readonly taps: number;
  readonly rowStep: number;
  readonly tapStep: number;
}

/** Register blocking: each step takes one vector from each of several rows, which are indices of the last kept axis but one. */
export interface BlockSpec {
  readonly rows: number;
  /** Operands of the stored formula that are the same in every row, and are loaded once. */
  readonly shared: readonly number[];
  readonly window?: WindowSpec;
  /** An operand that is dense from row to row. It is read so, and transposed in registers. There must be a row for each lane. */
  readonly transposed?: number;
  /** Whether the blocks divide the rows, and the vectors the columns. Code for the rest is then left out. */
  readonly hasWholeBlocks: boolean;
  readonly hasWholeVectors: boolean;
}

export interface LoopsSpec {
  readonly template: "loops";
  readonly rank: number;
  /** The last one is written. */
  readonly operands: readonly OperandSpec[];
  readonly reduction?: ReductionSpec;
  /** With this, `unroll` must be 1. */
  readonly block?: BlockSpec;
  /** What is stored. */
  readonly formula: Formula;
  readonly lanes: number;
  readonly unroll: number;
  /** Whether the last operand is stored past the caches. The rows of a block must then be whole cache lines apart. */
  readonly streams: boolean;
}

export const operandName = (index: number): string => `operand${index}`;

interface Walk {
  readonly count: IntOperand;
  readonly strides: readonly Int[];
}

/**
 * From a start, it gives the addresses so many units on, which must be asked for in order. The pointer moves once in
 * `span` units, and an index register reaches those between.
 */
function stepper(
  k: KernelBuilder,
  unit: Int,
  span: number,
): (start: Int) => (place: number) => Pick<OperandCursor, "at" | "index"> {
  const multiples = indicesUpTo(span + 1).map((count) => (count > 1 ? k.mul(unit, count) : count ? unit : undefined));
  return (start) => {
    let [at, reached] = [start, 0];
    return (place) => {
      const distance = place - reached;
      if (distance < 0 || distance >= span)
        [at, reached] = [k.add(at, multiples[distance] ?? k.mul(unit, distance)), place];
      return { at, index: multiples[place - reached] };
    };
  };
}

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
  #walk(axes: readonly Walk[], starts: readonly Int[], body: (pointers: readonly Int[]) => void): void {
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
    const { rank, operands, reduction, block, unroll, streams } = this.#spec;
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
        const apart = reduction.together ? this.#strides("apart") : [];
        this.#walk(axes, corner, (pointers) => {
          const inRow = (row: number, i: number): Int =>
            row === 0 || reduction.together?.shared.includes(i)
              ? pointers[i]
              : k.add(pointers[i], k.mul(apart[i], row));
          eachVector(k, this.#reduceRows(reduction, reduced, inRow), (total, row) =>
            this.#store((i) => ({ spec: operands[i], at: inRow(row, i), step: 0 }), "one", total),
          );
        });
        return;
      }
      const sweepRows = (pointers: readonly Int[], rows: number): void => {
        const step = (cursors: readonly OperandCursor[], group: readonly Lanes[]): void => {
          if (rows > 1) this.#finishBlock(reduced, strides[rank - 2], cursors, group[0]);
          else {
            const totals = reduction ? this.#reduceColumns(reduction, reduced, cursors, group) : [];
            eachVector(k, group, (lanes, i) => this.#store((operand) => cursors[operand], lanes, totals[i]));
          }
        };
        const [{ count }, cursors] = [axes[rank - 1], this.#cursors(pointers, `kept${rank - 1}`)];
        if (streams) sweepStreaming(k, count, cursors, unroll, step, operands.length - 1);
        else sweep(k, count, cursors, unroll, step, { isWhole: block?.hasWholeVectors });
      };
      this.#walk(axes.slice(0, block ? -2 : -1), corner, (first) => {
        if (!block) {
          sweepRows(first, 1);
          return;
        }
        const [pointers, left] = [first.map((start) => k.set(start)), k.set(axes[rank - 2].count)];
        for (const rows of block.hasWholeBlocks ? [block.rows] : [block.rows, 1])
          k.while(left, ">=", rows, () => {
            sweepRows(pointers, rows);
            for (const [i, pointer] of pointers.entries()) k.advance(pointer, k.mul(strides[rank - 2][i], rows));
            k.advance(left, -rows);
          });
      });
    });
  }

  /** `cursorOf` is asked late, so that an address takes a register only while it is used. */
  #store(
    cursorOf: (operand: number) => OperandCursor,
    lanes: Lanes,
    total?: Vec,
    loaded: (Vec | undefined)[] = [],
  ): void {
    const [k, { formula, operands }] = [this.#k, this.#spec];
    const vectorOf = evaluator(k, formula, (i) => loaded[i] ?? loadAt(k, cursorOf(i), lanes), total);
    for (const [i, term] of formula.entries())
      if (term.op === "store") storeAt(k, cursorOf(term.index), lanes, vectorOf(i));
    storeAt(k, cursorOf(operands.length - 1), lanes, vectorOf(formula.length - 1));
  }

  /** One vector of each row of a block. */
  #finishBlock(
    reduced: readonly Walk[],
    rowStrides: readonly Int[],
    cursors: readonly OperandCursor[],
    lanes: Lanes,
  ): void {
    const [k, { reduction }] = [this.#k, this.#spec];
    const { rows, shared, transposed } = this.#spec.block as BlockSpec;
    const totals = reduction ? this.#reduceBlock(reduction, reduced, cursors, lanes) : [];
    const loaded = cursors.map((cursor, i): Vec[] => {
      if (shared.includes(i)) return new Array(rows).fill(loadAt(k, cursor, lanes));
      if (i !== transposed || lanes === "one") return [];
      const addressOf = stepper(k, cursor.step as Int, 1)(cursor.at);
      const type = laneTypeOf(dtypeOf(cursor.spec));
      return transposeSquare(
        k,
        indicesUpTo(rows).map((column) => {
          const base = addressOf(column).at;
          // A tile reads more rows at once than the processor's own prefetcher follows.
          if (k.target.prefetches) k.prefetch({ base, offset: 2 * k.target.caches.line }, "read");
          return k.load(type, { base });
        }),
      );
    });
    eachVector(k, indicesUpTo(rows), (row) => {
      const inRow = (i: number): OperandCursor => ({
        ...cursors[i],
        index: row > 0 ? k.mul(rowStrides[i], row) : undefined,
      });
      this.#store(
        inRow,
        lanes,
        totals[row],
        loaded.map((vectors) => vectors[row]),
      );
    });
  }

  /** The rows share the loads of every operand but the one that slides, and of that where their windows overlap. */
  #reduceBlock(
    reduction: ReductionSpec,
    axes: readonly Walk[],
    cursors: readonly OperandCursor[],
    lanes: Lanes,
  ): Vec[] {
    const k = this.#k;
    const { rows, window } = this.#spec.block as BlockSpec;
    const { operand, taps, rowStep, tapStep } = window as WindowSpec;
    const totals = indicesUpTo(rows).map(() => this.#newTotal(reduction));
    const uses = indicesUpTo(taps)
      .flatMap((tap) => indicesUpTo(rows).map((row) => ({ tap, row, place: row * rowStep + tap * tapStep })))
      .sort((a, b) => a.place - b.place);
    const slide = stepper(
      k,
      strideOf(k, "windowUnit", cursors[operand].spec),
      Math.floor(k.target.integerRegisters / 5),
    );
    const starts = cursors.slice(0, reduction.operandCount).map(({ at }) => at);
    this.#walk(taps > 1 ? axes.slice(0, -1) : axes, starts, (pointers) => {
      const loaders = pointers.map((start, i) => {
        const addressOf = (i === operand ? slide : stepper(k, axes[axes.length - 1].strides[i], 1))(start);
        const loaded = new Map<number, Vec>();
        return (place: number): Vec => {
          if (!loaded.has(place)) loaded.set(place, loadAt(k, { ...cursors[i], ...addressOf(place) }, lanes));
          return loaded.get(place) as Vec;
        };
      });
      for (const { tap, row, place } of uses)
        this.#accumulate(reduction, totals[row], (i) => loaders[i](i === operand ? place : tap));
    });
    return totals;
  }

  #newTotal({ dtype }: ReductionSpec): Vec {
    return loadConstant(this.#k, "identity", dtype);
  }

  #accumulate(reduction: ReductionSpec, total: Vec, loadOperand: (index: number) => Vec): void {
    const [k, { formula }] = [this.#k, reduction];
    reduceInto(k, total, reduction, formula, formula.length - 1, evaluator(k, formula, loadOperand));
  }

  #reduceColumns(
    reduction: ReductionSpec,
    axes: readonly Walk[],
    cursors: readonly OperandCursor[],
    group: readonly Lanes[],
  ): Vec[] {
    const totals = group.map(() => this.#newTotal(reduction));
    this.#walk(
      axes,
      cursors.slice(0, reduction.operandCount).map(({ at }) => at),
      (pointers) => {
        const moved = pointers.map((at, i) => ({ ...cursors[i], at }));
        for (const [i, lanes] of group.entries())
          this.#accumulate(reduction, totals[i], (operand) => loadAt(this.#k, moved[operand], lanes));
      },
    );
    return totals;
  }

  /** The total of each row. `startOfRow` gives where an operand starts in one. */
  #reduceRows(
    reduction: ReductionSpec,
    axes: readonly Walk[],
    startOfRow: (row: number, operand: number) => Int,
  ): Vec[] {
    const [k, { operands, unroll }, last] = [this.#k, this.#spec, axes.length - 1];
    const { rows: rowCount = 1, shared = [] } = reduction.together ?? {};
    const combine = (a: Vec, b: Vec): Vec => emitOp(k, reduction.op, reduction.dtype, a, b);
    // Single elements fill every lane, so they must stay out of the sum across lanes.
    const rows = indicesUpTo(rowCount).map(() => ({
      totals: indicesUpTo(unroll).map(() => this.#newTotal(reduction)),
      tail: this.#newTotal(reduction),
    }));
    /** Each has a cursor. */
    const runs = indicesUpTo(reduction.operandCount).flatMap((operand) =>
      indicesUpTo(shared.includes(operand) ? 1 : rowCount).map((row) => ({ operand, row })),
    );
    const step = (cursors: readonly OperandCursor[], group: readonly Lanes[]): void => {
      for (const [i, lanes] of group.entries()) {
        const loaded: Vec[] = [];
        for (const [row, { totals, tail }] of rows.entries()) {
          const total = lanes === "one" ? tail : totals[i];
          const updated = lanes !== "one" && lanes.mask ? k.copy(total) : total;
          this.#accumulate(reduction, updated, (operand) => {
            const run = runs.findLastIndex((each) => each.operand === operand && each.row <= row);
            loaded[run] ??= loadAt(k, cursors[run], lanes);
            return loaded[run];
          });
          if (updated !== total) k.copy(inLanes(k, lanes, updated, total), total);
        }
      }
    };
    const outer = axes.slice(0, last).map(({ count, strides }) => ({
      count,
      strides: runs.map(({ operand }) => strides[operand]),
    }));
    const starts = runs.map(({ operand, row }) => startOfRow(row, operand));
    this.#walk(outer, starts, (pointers) => {
      const cursors = runs.map(({ operand }, run) =>
        cursorAt(k, operands[operand], pointers[run], `${operandName(operand)}.reduced${last}`),
      );
      sweep(k, k.set(axes[last].count), cursors, unroll, step);
    });
    return rows.map(({ totals, tail }) => {
      let total = totals.reduce(combine);
      for (let distance = k.lanes / 2; distance >= 1; distance /= 2) total = combine(total, k.swap(total, distance));
      return combine(total, tail);
    });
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
  if (spec.streams) k.fence();
}
