// Matrix products, and with them convolutions and their gradients, whose operands are views that are never unfolded.
// A workgroup stages a slab of each operand in shared memory, and fetches the next while it multiplies them.

import { type DType, dtypes } from "../../../core/dtypes.ts";
import { pinAll } from "../../../core/size.ts";
import { formulaText } from "../../schedule/describe.ts";
import { extentsOf } from "../../schedule/epilogues.ts";
import { type Fused, writeOf } from "../../schedule/fusion.ts";
import { peelView } from "../../value.ts";
import type { GpuScalar } from "../builder.ts";
import { storeBody } from "../formulas.ts";
import { type Dispatch, LaunchBuilder } from "../launch.ts";
import { GpuOperand, lanesFor } from "../operands.ts";
import type { GpuTarget } from "../target.ts";
import { type Multiplier, runsOf, type TileFactor, type Tiling } from "./factor.ts";
import { registerTiling, type Side } from "./register-tiles.ts";
import { tensorTiling } from "./tensor-tiles.ts";

export interface ProductShape {
  readonly batch: number;
  readonly rows: number;
  readonly columns: number;
  /** That of the sums, and those in which the factors are stored. */
  readonly dtype: DType;
  readonly stored: readonly DType[];
}

/** About as many workgroups as keep a large GPU busy. */
export const BUSY_WORKGROUPS = 128;

export const countTiles = ({ sides }: Tiling, { batch, rows, columns }: ProductShape): number =>
  batch * Math.ceil(rows / sides[0]) * Math.ceil(columns / sides[1]);

/** The largest tile that gives enough workgroups and wastes little. A larger one loads less for each product. */
export function chooseTiling({ tensorCores }: GpuTarget, shape: ProductShape): Tiling {
  const { batch, rows, columns, dtype, stored } = shape;
  const suits = (tiling: Tiling): boolean => {
    const tiles = countTiles(tiling, shape);
    return tiles >= BUSY_WORKGROUPS && tiles * tiling.sides[0] * tiling.sides[1] <= 1.25 * batch * rows * columns;
  };
  const side = (threads: number, quads = 1): Side => ({ threads, quads });
  const covering = (length: number, most: number): Side =>
    side(Math.min(most, 2 ** Math.ceil(Math.log2(Math.ceil(length / 4)))));
  if (columns <= 16) return registerTiling(covering(rows, 32), covering(columns, 4), dtype);
  if (rows <= 16) return registerTiling(covering(rows, 4), covering(columns, 32), dtype);

  const type = tensorCores.find((own) => stored.every((factor) => factor === (own === "tf32" ? "float32" : own)));
  if (type) return [tensorTiling(128, type)].find(suits) ?? tensorTiling(64, type);
  // A thread has too few registers for more than 16 sums of 64 bits.
  const large = [
    [side(16, 2), side(8, 2)],
    [side(16), side(16)],
    [side(16, 2), side(8)],
  ].filter(([{ quads }]) => quads === 1 || dtypes[dtype].bytes < 8);
  const tilings = large.map(([down, across]) => registerTiling(down, across, dtype));
  return tilings.find(suits) ?? registerTiling(side(8), side(8), dtype);
}

function sumOverDepth(k: LaunchBuilder, factors: readonly TileFactor[], multiplier: Multiplier, threads: number): void {
  const runs = multiplier.slabs.flatMap(({ shape, put }, i) =>
    runsOf(k, factors[i], shape, threads).map((run) => ({ ...run, put })),
  );
  const [{ depth }, step] = [factors[0], multiplier.slabs[0].shape.depth];
  // One round more than there are slabs, so that the code to fetch one is written once.
  k.range(0, depth.add(step), step, (done) => {
    const fetched = runs.map((run) => run.fetch(done));
    k.if(done.gt(0), multiplier.multiply);
    k.barrier();
    for (const [i, run] of runs.entries()) {
      const put = (): void => run.put(run, fetched[i]);
      if (run.isOwner) k.if(run.isOwner, put);
      else put();
    }
    k.barrier();
  });
}

/** A loop, so that the epilogue is compiled once. Registers cannot be indexed, so the sums move up after each group. */
function eachGroup(
  k: LaunchBuilder,
  { sums, columns }: Multiplier,
  body: (group: GpuScalar, sums: GpuScalar[]) => void,
): void {
  k.range(0, sums.length / columns, 1, (group) => {
    body(group, sums.slice(0, columns));
    for (const [i, later] of sums.slice(columns).entries()) sums[i].set(later);
  });
}

export function gemmLaunches(target: GpuTarget, kernel: Extract<Fused, { kind: "gemm" }>): Dispatch[] {
  const { value, store } = kernel;
  const [batch, rows, columns] = pinAll(extentsOf(value));
  const depth = value.sources[0].size / batch / rows;
  const shape = { batch, rows, columns, dtype: value.dtype, stored: value.sources.map(({ dtype }) => dtype) };
  const tiling = chooseTiling(target, shape);
  const { sides, threads } = tiling;

  const k = new LaunchBuilder(target, writeOf(kernel));
  const [strip, tileColumn] = k.divide(k.workgroup, Math.ceil(columns / sides[1]));
  const [entry, tileRow] = k.divide(strip, Math.ceil(rows / sides[0]));
  const common = { batch: entry, depth: k.uniform(depth) };
  const factors = value.sources.map(peelView).map(
    ({ source, view }, i): TileFactor => ({
      ...common,
      operand: new GpuOperand(k, { value: source, view }, [batch, [rows, depth][i]]),
      dtype: source.dtype,
      sideGroup: 1 + i,
      depthGroup: 2 - i,
      length: k.uniform([rows, columns][i]),
      first: [tileRow, tileColumn][i].mul(sides[i]),
    }),
  );
  const multiplier = tiling.start(k, factors);
  sumOverDepth(k, factors, multiplier, threads);

  const [a, b] = factors;
  const finish = (row: GpuScalar, column: GpuScalar, sums: readonly GpuScalar[]): void =>
    k.if(row.lt(a.length).and(column.lt(b.length)), () =>
      storeBody(k, store, entry.mul(a.length).add(row).mul(b.length).add(column), sums.length, sums),
    );
  eachGroup(k, multiplier, (group, sums) => {
    const [row, column] = multiplier.placeOf(group).map((place, i) => place.add(factors[i].first));
    if (lanesFor(columns, sums.length) > 1) finish(row, column, sums);
    else eachGroup(k, { ...multiplier, sums, columns: 1 }, (lane, one) => finish(row, column.add(lane), one));
  });

  const sizes = `${batch > 1 ? `${batch} of ` : ""}${rows}x${depth} by ${depth}x${columns}`;
  const label = `gemm ${sizes}: ${formulaText(store.formula, "product")}`;
  const workgroups = countTiles(tiling, shape);
  return k.finish({ label, workgroups, threads, work: workgroups * sides[0] * sides[1] * depth });
}
