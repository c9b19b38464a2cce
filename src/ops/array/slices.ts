import { attr } from "../../core/attrs.ts";
import { indexTypes } from "../../core/dtypes.ts";
import { intsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeDims, UNKNOWN, withRank } from "../../core/shape.ts";
import { defineOp } from "../define.ts";
import { partialInts } from "../inference.ts";

export const Slice = defineOp("Slice", {
  inputs: { input: "T", begin: "Index", size: "Index" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Index: attr.type(indexTypes) },
  shape({ input, begin, size }) {
    const count = mergeDims(
      withRank(begin.shape, 1, "begin")[0],
      withRank(size.shape, 1, "size")[0],
      "the lengths of begin and size",
    );
    const rank = mergeDims(input.shape?.length ?? UNKNOWN, count, "the rank of input and the length of begin");
    if (rank === UNKNOWN) return null;
    const [starts, sizes] = [partialInts(begin), partialInts(size)];
    return withRank(input.shape, rank, "input").map((length, axis) => {
      const [start, wanted] = [starts?.[axis] ?? null, sizes?.[axis] ?? null];
      const end = (start ?? 0) + Math.max(wanted ?? 0, 0);
      if ((start ?? 0) < 0 || (wanted ?? 0) < -1 || (length !== UNKNOWN && end > length)) {
        throw invalidArgument(
          `begin ${start ?? "?"} and size ${wanted ?? "?"} do not fit axis ${axis}, whose size is ${length}.`,
        );
      }
      if (wanted !== -1) return wanted ?? UNKNOWN;
      return start === null || length === UNKNOWN ? UNKNOWN : length - start;
    });
  },
  constantInputs: ["begin", "size"],
  movesOnly: true,
  lower: ({ input, begin }, _, { shapes }) => input.slice(intsOf(begin), shapes),
});
