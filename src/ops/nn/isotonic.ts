import { attr } from "../../core/attrs.ts";
import { allocate, floatTypes, realTypes } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { withRank } from "../../core/shape.ts";
import { Unpack } from "../array/joins.ts";
import { add, div, mul, onesLike, reshape, shapeOf } from "../compose.ts";
import { defineOp } from "../define.ts";
import { GatherV2 } from "../indexing/gather.ts";
import { Cast } from "../math/cast.ts";
import { Range } from "../math/sequences.ts";
import { UnsortedSegmentSum } from "../segment/unsorted.ts";

/** The nearest row that never rises, found by pooling adjacent violators. */
export const IsotonicRegression = defineOp("IsotonicRegression", {
  inputs: { input: "T" },
  outputs: { output: "output_dtype", segments: "int32" },
  attrs: { T: attr.type(realTypes), output_dtype: attr.type(floatTypes, "float32") },
  shape: ({ input }) => ({ output: withRank(input.shape, 2, "input"), segments: withRank(input.shape, 2, "input") }),
  kernel({ input }, { output_dtype }) {
    const [numbers, width] = [numbersOf(input), input.dims[1]];
    const [output, segments] = [allocate("float64", input.size), allocate("int32", input.size)];
    for (let row = 0; row < input.size; row += width) {
      const pools: { start: number; end: number; total: number }[] = [];
      const meanOf = ({ start, end, total }: (typeof pools)[0]): number => total / (end - start);
      for (let at = row; at < row + width; at++) {
        let pool = { start: at, end: at + 1, total: numbers[at] };
        for (let last = pools.at(-1); last && meanOf(last) < meanOf(pool); last = pools.at(-1)) {
          pool = { start: last.start, end: pool.end, total: last.total + pool.total };
          pools.pop();
        }
        pools.push(pool);
      }
      for (const [id, pool] of pools.entries()) {
        output.fill(meanOf(pool), pool.start, pool.end);
        segments.fill(id, pool.start, pool.end);
      }
    }
    return {
      output: fromNumbers(output_dtype, input.dims, output),
      segments: fromNumbers("int32", input.dims, segments),
    };
  },
  gradient: {
    saves: ["segments"],
    input({ output }, { segments }, { T }) {
      const [rows, width] = Unpack({ value: shapeOf(segments) }, { num: 2 });
      const ids = add(segments, reshape(mul(Range({ start: 0, limit: rows, delta: 1 }), width), [-1, 1]));
      const [totals, counts] = [output, onesLike(output)].map((data) => {
        const params = UnsortedSegmentSum({ data, segment_ids: ids, num_segments: mul(rows, width) });
        return GatherV2({ params, indices: ids, axis: 0 });
      });
      return Cast({ x: div(totals, counts) }, { DstT: T });
    },
  },
});
