// Running totals along the middle axis of `[outer, length, inner]`.
//
// Terms are taken in order, as in TensorFlow. A parallel scan regroups them: a running sum of probabilities could then
// decrease, and a product could overflow to NaN behind a zero.

import { custom } from "../../compiler/custom.ts";
import { fromItems, itemsOf, type ScalarFunction, scalarFunction } from "../../compiler/interpreter/elementwise.ts";
import type { KernelBuilder } from "../../compiler/ir/builder.ts";
import { bytesOf, hasLaneType, laneTypeOf } from "../../compiler/ir/casts.ts";
import type { Vec } from "../../compiler/ir/instructions.ts";
import { exp, log1p } from "../../compiler/ir/math.ts";
import { workOf } from "../../compiler/schedule/launch.ts";
import { emitOp } from "../../compiler/templates/elementwise.ts";
import { lanesFor } from "../../compiler/templates/formula.ts";
import { denseCursor, loadAt, storeAt, sweep } from "../../compiler/templates/sweep.ts";
import type { Value } from "../../compiler/value.ts";
import { fromValues } from "../../core/create.ts";
import { type DType, isComplex, realPartOf } from "../../core/dtypes.ts";
import { sizeOf } from "../../core/shape.ts";
import { ceilDiv, equals, estimateOf, times } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";

export type ScanOp = "add" | "mul" | "logAddExp";

export interface ScanDirection {
  readonly exclusive: boolean;
  readonly reverse: boolean;
}

const IDENTITIES = { add: 0, mul: 1, logAddExp: Number.NEGATIVE_INFINITY };

/** A unit of work is this many columns of one outer index. */
const BLOCK_COLUMNS = 128;

function logAddExp(a: number, b: number): number {
  const [low, high] = [Math.min(a, b), Math.max(a, b)];
  return high === Number.NEGATIVE_INFINITY ? high : high + Math.log1p(Math.exp(low - high));
}

function accumulate(x: HostTensor, op: ScanOp, { exclusive, reverse }: ScanDirection): HostTensor {
  const combine = op === "logAddExp" ? (logAddExp as ScalarFunction) : scalarFunction(op, x.dtype);
  const [, length, inner] = x.dims;
  const [terms, start] = [itemsOf(x), itemsOf(fromValues(IDENTITIES[op], x.dtype))[0]];
  const step = reverse ? -inner : inner;
  const lag = exclusive ? step : 0;
  return fromItems(x.dtype, x.dims, (totals) => {
    for (let block = 0; block < terms.length; block += length * inner) {
      let row = reverse ? block + (length - 1) * inner : block;
      for (let i = row; i < row + inner; i++) totals[i] = exclusive ? start : terms[i];
      for (let done = 1; done < length; done++) {
        row += step;
        for (let i = row; i < row + inner; i++) totals[i] = combine(totals[i - step], terms[i - lag]);
      }
    }
  });
}

function emitCombine(k: KernelBuilder, op: ScanOp, dtype: DType, a: Vec, b: Vec): Vec {
  if (op !== "logAddExp") return emitOp(k, op, dtype, a, b);
  const [low, high] = [emitOp(k, "min", dtype, a, b), emitOp(k, "max", dtype, a, b)];
  return k.select(k.eq(high, Number.NEGATIVE_INFINITY), high, k.add(high, log1p(k, exp(k, k.sub(low, high)))));
}

function emitScan(k: KernelBuilder, op: ScanOp, dtype: DType, { exclusive, reverse }: ScanDirection): void {
  const [length, inner] = [k.parameter("length"), k.parameter("inner")];
  const rowBytes = k.mul(inner, bytesOf(dtype));
  const step = k.mul(rowBytes, reverse ? -1 : 1);
  const [source, result] = [k.buffer("source0"), k.buffer("result")];
  k.eachUnit((outer) => {
    const column = k.mul(k.takeDigit(outer, k.parameter("blocks")), BLOCK_COLUMNS);
    const firstRow = k.add(k.mul(outer, length), reverse ? k.sub(length, 1) : 0);
    const start = k.add(k.mul(firstRow, rowBytes), k.mul(column, bytesOf(dtype)));
    const tops = [source, result].map((buffer) => denseCursor(dtype, k.add(buffer, start)));
    sweep(k, k.min(k.sub(inner, column), BLOCK_COLUMNS), tops, op === "logAddExp" ? 1 : 4, (cursors, group) => {
      const [from, to] = cursors.map(({ at }) => denseCursor(dtype, k.set(at)));
      const totals = group.map((lanes) => k.copy(loadAt(k, from, lanes)));
      for (const [i, lanes] of group.entries())
        storeAt(k, to, lanes, exclusive ? k.constant(laneTypeOf(dtype), IDENTITIES[op]) : totals[i]);
      k.repeat(k.sub(length, 1), () => {
        k.advance(from.at, step);
        k.advance(to.at, step);
        for (const [i, lanes] of group.entries()) {
          if (exclusive) storeAt(k, to, lanes, totals[i]);
          k.copy(emitCombine(k, op, dtype, totals[i], loadAt(k, from, lanes)), totals[i]);
          if (!exclusive) storeAt(k, to, lanes, totals[i]);
        }
      });
    });
  });
}

export function scan(op: ScanOp, x: Value, axis: number, { exclusive, reverse }: ScanDirection): Value {
  const { dtype, dims } = x;
  if (equals(x.count, 0)) return x;
  const direction = { exclusive, reverse };
  if (isComplex(dtype) && op === "add") return scan(op, x.bitcast(realPartOf(dtype)), axis, direction).bitcast(dtype);
  const shape = [sizeOf(dims.slice(0, axis)), dims[axis], sizeOf(dims.slice(axis + 1))];
  const emit = (k: KernelBuilder): void =>
    k.withLanes(lanesFor(k.target, [dtype]), () => emitScan(k, op, dtype, direction));
  return custom(
    {
      name: `${exclusive ? "exclusive " : ""}${reverse ? "reverse " : ""}scan by ${op} of ${dtype}`,
      interpret: ([terms]) => accumulate(terms, op, direction),
      emit: hasLaneType(dtype) ? emit : undefined,
      scan: op === "logAddExp" ? undefined : { op, ...direction },
      launch(_, { dims: [outer, length, inner], count }, { lanes }) {
        const blocks = ceilDiv(inner, BLOCK_COLUMNS);
        const cycles = (op === "logAddExp" ? 100 : 4) / (estimateOf(inner) >= lanes ? lanes : 1);
        return { parameters: { length, inner, blocks }, units: times(outer, blocks), work: workOf(count, cycles) };
      },
    },
    [x.reshape(shape)],
    dtype,
    shape,
  ).reshape(dims);
}
