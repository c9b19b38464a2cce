// Products by multiply-add instructions, in which each thread keeps a tile of sums in registers.

import type { DType } from "../../../core/dtypes.ts";
import { indicesUpTo } from "../../../core/shape.ts";
import type { GpuScalar } from "../builder.ts";
import { cast } from "../casts.ts";
import { isFloatType } from "../ir.ts";
import { type LaunchBuilder, registerTypeOf } from "../launch.ts";
import { type FetchedRun, isAlongDepth, type Multiplier, type TileFactor, type Tiling } from "./factor.ts";

/** Along rows or columns, each of `threads` threads has `quads` runs of four. */
export interface Side {
  readonly threads: number;
  readonly quads: number;
}

/** The depth of a slab. The two slabs of the largest tile take 13 KB, and WebGPU promises 16. */
export const SLAB_DEPTH = 16;

const lengthOf = ({ threads, quads }: Side): number => 4 * threads * quads;

/** Adds `a * b` to a variable. */
export function accumulate(sum: GpuScalar, a: GpuScalar, b: GpuScalar): void {
  if (isFloatType(sum.type)) sum.builder.append({ op: "fma", to: sum, args: [a, b, sum] });
  else sum.set(sum.add(a.mul(b)));
}

/**
 * A slab in shared memory is made of blocks of 4 by 4, each of four vectors that run the way the operand's memory does. So
 * transposing is only a matter of naming registers.
 */
function slabOf(k: LaunchBuilder, factor: TileFactor, side: Side, place: GpuScalar, dtype: DType) {
  const shape = { side: lengthOf(side), depth: SLAB_DEPTH, run: 4, isAlongDepth: isAlongDepth(factor, 4) };
  // One more vector than the width, which spreads a column of vectors over the banks.
  const pitch = shape.side + 4;
  const memory = k.sharedArray(registerTypeOf(dtype), SLAB_DEPTH * pitch);
  return {
    shape,
    put({ along, level }: FetchedRun, values: readonly GpuScalar[]): void {
      const [line, start] = shape.isAlongDepth ? [level.add(along.rem(4)), along.and(-4)] : [level, along];
      memory.store(line.mul(pitch).add(start), ...values.map((value) => cast(value, factor.dtype, dtype)));
    },
    /** This thread's elements at four steps from `level`, by their place along the side and then by the step. */
    load(level: GpuScalar): GpuScalar[][] {
      const first = level.mul(pitch).add(place.mul(4));
      return indicesUpTo(side.quads).flatMap((quad) => {
        const block = indicesUpTo(4).map((line) =>
          memory.loadMany(first.add(line * pitch + 4 * quad * side.threads), 4),
        );
        return shape.isAlongDepth ? block : block.map((_, along) => block.map((line) => line[along]));
      });
    },
  };
}

export function registerTiling(down: Side, across: Side, dtype: DType): Tiling {
  const start = (k: LaunchBuilder, factors: readonly TileFactor[]): Multiplier => {
    const places = [k.thread.div(across.threads), k.thread.rem(across.threads)];
    const slabs = [down, across].map((side, i) => slabOf(k, factors[i], side, places[i], dtype));
    const zero = k.constant(registerTypeOf(dtype), 0);
    const sums = indicesUpTo(4 * down.quads).map(() => indicesUpTo(4 * across.quads).map(() => k.variable(zero)));
    return {
      slabs,
      sums: sums.flat(),
      columns: 4,
      placeOf(group) {
        const [line, quad] = [group.div(across.quads), group.rem(across.quads)];
        const row = line.div(4).mul(down.threads).add(places[0]).mul(4).add(line.rem(4));
        return [row, quad.mul(across.threads).add(places[1]).mul(4)];
      },
      multiply: () =>
        k.range(0, SLAB_DEPTH, 4, (level) => {
          const [a, b] = slabs.map((slab) => slab.load(level));
          for (const step of indicesUpTo(4))
            for (const [row, own] of sums.entries())
              for (const [column, sum] of own.entries()) accumulate(sum, a[row][step], b[column][step]);
        }),
    };
  };
  return { threads: down.threads * across.threads, sides: [lengthOf(down), lengthOf(across)], start };
}
