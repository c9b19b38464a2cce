// Gather and scatter of rows.

import type { DType } from "../../core/dtypes.ts";
import type { KernelBuilder } from "../ir/builder.ts";
import { bytesOf } from "../ir/casts.ts";
import type { Int } from "../ir/instructions.ts";
import type { ReduceOp } from "../primitives.ts";
import { emitOp } from "./elementwise.ts";
import { denseCursor, loadAt, startOf, storeAt, strideOf, sweep } from "./sweep.ts";

/** A unit of work is one row of the result. */
export interface GatherSpec {
  readonly template: "gather";
  readonly dtype: DType;
}

/** A unit of work is a block of columns, so each element takes its updates in order whatever the threads. */
export interface ScatterSpec {
  readonly template: "scatter";
  readonly dtype: DType;
  readonly op: ReduceOp | "replace";
}

const INDEX = { dtype: "int32" } as const;

export function emitGather(k: KernelBuilder, spec: GatherSpec): void {
  const [inner, count] = [k.parameter("inner"), k.parameter("count")];
  const rowBytes = k.mul(inner, bytesOf(spec.dtype));
  const [source, indices] = [startOf(k, "source", spec), startOf(k, "indices", INDEX)];
  const [outerStride, countStride] = [
    strideOf(k, "indices.outerStride", INDEX),
    strideOf(k, "indices.countStride", INDEX),
  ];
  const target = k.add(startOf(k, "result", spec), k.mul(k.firstUnit, rowBytes));
  const [outer, left] = [k.set(k.firstUnit), k.sub(k.endUnit, k.firstUnit)];
  const position = k.takeDigit(outer, count);
  k.while(left, ">", 0, () => {
    const run = k.min(k.sub(count, position), left);
    const rows = k.add(source, k.mul(k.mul(outer, k.parameter("rows")), rowBytes));
    const index = k.add(indices, k.add(k.mul(outer, outerStride), k.mul(position, countStride)));
    k.repeat(run, () => {
      const from = k.add(rows, k.mul(k.loadInt({ base: index }), rowBytes));
      sweep(k, inner, [denseCursor(spec.dtype, from), denseCursor(spec.dtype, target)], 4, ([read, write], group) => {
        for (const lanes of group) storeAt(k, write, lanes, loadAt(k, read, lanes));
      });
      k.advance(index, countStride);
      k.advance(target, rowBytes);
    });
    k.int("sub", left, run, left);
    k.advance(outer, 1);
    k.set(0, position);
  });
}

export function emitScatter(k: KernelBuilder, spec: ScatterSpec): void {
  const { dtype, op } = spec;
  const [inner, blockColumns, rows] = [k.parameter("inner"), k.parameter("blockColumns"), k.parameter("rows")];
  const rowBytes = k.mul(inner, bytesOf(dtype));
  const first = k.mul(k.firstUnit, blockColumns);
  const columns = k.sub(k.min(k.mul(k.endUnit, blockColumns), inner), first);
  const [result, updates] = ["result", "updates"].map((name) =>
    k.add(startOf(k, name, spec), k.mul(first, bytesOf(dtype))),
  );
  const index = startOf(k, "indices", INDEX);
  const update = (row: Int): void =>
    sweep(
      k,
      columns,
      [denseCursor(dtype, updates), denseCursor(dtype, k.add(result, k.mul(row, rowBytes)))],
      4,
      ([read, write], group) => {
        for (const lanes of group) {
          const value = loadAt(k, read, lanes);
          storeAt(k, write, lanes, op === "replace" ? value : emitOp(k, op, dtype, loadAt(k, write, lanes), value));
        }
      },
    );
  k.repeat(k.parameter("count"), () => {
    const row = k.loadInt({ base: index });
    k.if(row, ">=", 0, () => k.if(row, "<", rows, () => update(row)));
    k.advance(index, 4);
    k.advance(updates, rowBytes);
  });
}
