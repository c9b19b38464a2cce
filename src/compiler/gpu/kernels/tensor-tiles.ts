// Products on tensor cores, in which each warp keeps a tile of float32 sums. Depth is counted in words here, since a word of
// two 16-bit floats lies where one TF32 number does.

import { indicesUpTo } from "../../../core/shape.ts";
import type { GpuScalar } from "../builder.ts";
import type { TensorCoreType } from "../ir.ts";
import type { LaunchBuilder } from "../launch.ts";
import { type FetchedRun, isAlongDepth, type Multiplier, type TileFactor, type Tiling } from "./factor.ts";

const WARP = 32;
const [SLAB_WORDS, STEP_WORDS] = [16, 8];
/** A warp's tile is this wide. */
const WARP_COLUMNS = 32;
/** Each line of a slab has this many more words, so that the eight rows of a matrix lie in different banks. */
const PADDING = 4;

/** A slab's lines are along the depth, unless it holds 16-bit floats whose memory runs along the side. */
function slabOf(k: LaunchBuilder, factor: TileFactor, side: number, type: TensorCoreType) {
  const perWord = type === "tf32" ? 1 : 2;
  const run = 4 * perWord;
  const shape = { side, depth: SLAB_WORDS * perWord, run, isAlongDepth: isAlongDepth(factor, run) };
  const isTransposed = !shape.isAlongDepth && perWord === 2;
  const pitch = (isTransposed ? side / 2 : SLAB_WORDS) + PADDING;
  const memory = k.sharedArray("u32", (isTransposed ? shape.depth : side) * pitch);
  const wordAt = (along: GpuScalar, level: GpuScalar): GpuScalar =>
    isTransposed ? level.mul(pitch).add(along.div(2)) : along.mul(pitch).add(level.div(perWord));
  return {
    shape,
    put({ along, level }: FetchedRun, values: readonly GpuScalar[]): void {
      const words = type === "tf32" ? values.map((value) => k.compute("roundTf32", "u32", [value])) : values;
      if (shape.isAlongDepth || isTransposed) memory.store(wordAt(along, level), ...words);
      else for (const [lane, word] of words.entries()) memory.store(wordAt(along.add(lane), level), word);
    },
    /** 16 places from `first` along the side, for one step. The registers go down the side first, and then along the depth. */
    load(first: GpuScalar, step: number): GpuScalar[] {
      const [line, down, deep] = [k.thread.rem(8), k.thread.and(8), k.thread.and(16).div(16).mul(run)];
      const start = isTransposed ? wordAt(down, deep.add(line)) : wordAt(down.add(line), deep);
      const at = start.add(wordAt(first, k.u32(step * STEP_WORDS * perWord)));
      const registers = indicesUpTo(4).map(() => k.register("u32"));
      k.append({ op: "loadMatrices", memory: memory.memory, at, bytes: 4, registers, isTransposed });
      return registers;
    },
  };
}

/** A square tile, of two rows of warps. */
export function tensorTiling(side: number, type: TensorCoreType): Tiling {
  const [warpRows, warpsAcross] = [side / 2, side / WARP_COLUMNS];
  const start = (k: LaunchBuilder, factors: readonly TileFactor[]): Multiplier => {
    const slabs = factors.map((factor) => slabOf(k, factor, side, type));
    const warp = k.thread.div(WARP);
    const [firstRow, firstColumn] = [warp.div(warpsAcross).mul(warpRows), warp.rem(warpsAcross).mul(WARP_COLUMNS)];
    const [down, across] = [warpRows / 16, WARP_COLUMNS / 8];
    const newSums = (): GpuScalar[] => indicesUpTo(4).map(() => k.variable(k.constant("f32", 0)));
    const sums = indicesUpTo(down).map(() => indicesUpTo(across).map(newSums));
    return {
      slabs,
      sums: sums.flat(2),
      columns: 2,
      // In each block of 16 by 8, thread `4g + t` has columns `2t` and `2t + 1` of rows `g` and `g + 8`.
      placeOf(group) {
        const [block, lane] = [group.div(2), k.thread.rem(WARP)];
        return [
          firstRow.add(block.div(across).mul(16)).add(group.rem(2).mul(8)).add(lane.div(4)),
          firstColumn.add(block.rem(across).mul(8)).add(lane.rem(4).mul(2)),
        ];
      },
      multiply() {
        for (const step of indicesUpTo(SLAB_WORDS / STEP_WORDS)) {
          const b = indicesUpTo(across / 2).flatMap((pair) => {
            const [left, right, leftDeep, rightDeep] = slabs[1].load(firstColumn.add(16 * pair), step);
            return [
              [left, leftDeep],
              [right, rightDeep],
            ];
          });
          for (const [row, blocks] of sums.entries()) {
            const a = slabs[0].load(firstRow.add(16 * row), step);
            for (const [column, own] of blocks.entries()) k.append({ op: "mma", type, a, b: b[column], sums: own });
          }
        }
      },
    };
  };
  return { threads: 2 * warpsAcross * WARP, sides: [side, side], start };
}
