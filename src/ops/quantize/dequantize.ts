// Dequantize: the floats that quantized integers stand for, given the range that they span.

import { attr } from "../../core/attrs.ts";
import { dtypes } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { defineOp } from "../define.ts";

export const Dequantize = defineOp("Dequantize", {
  inputs: { input: "T", min_range: "float32", max_range: "float32" },
  outputs: { output: "dtype" },
  attrs: {
    T: attr.type(["qint8", "quint8", "qint32", "qint16", "quint16"]),
    mode: attr.oneOf(["MIN_COMBINED", "MIN_FIRST", "SCALED"], "MIN_COMBINED"),
    narrow_range: attr.bool(false),
    axis: attr.int(-1),
    dtype: attr.type(["bfloat16", "float32"], "float32"),
  },
  shape: ({ input }) => input.shape,
  kernel({ input, min_range, max_range }, { T, mode, narrow_range, axis, dtype }) {
    if (axis < -1 || axis >= input.rank)
      throw invalidArgument(`axis must be -1 or below the rank ${input.rank}, but is ${axis}.`);
    const [count, stride] =
      axis < 0 ? [1, 1] : [input.dims[axis], input.dims.slice(axis + 1).reduce((a, b) => a * b, 1)];
    if (min_range.size !== count || max_range.size !== count)
      throw invalidArgument(
        `min_range and max_range must have ${count} values, but have ${min_range.size} and ${max_range.size}.`,
      );
    const steps = 2 ** (8 * dtypes[T].bytes) - 1;
    const lowest = T.startsWith("qu") ? 0 : -(steps + 1) / 2;
    const highs = numbersOf(max_range);
    const lines = Array.from(numbersOf(min_range), (low, i): [scale: number, offset: number] => {
      if (mode === "SCALED")
        return [
          Math.max(highs[i] / (lowest + steps), lowest === 0 ? -Infinity : low / (lowest + Number(narrow_range))),
          0,
        ];
      const scale = (highs[i] - low) / steps;
      // MIN_FIRST moves the range so that zero lies on a step.
      const start =
        mode === "MIN_FIRST" && scale !== 0 ? Math.sign(low) * Math.round(Math.abs(low / scale)) * scale : low;
      return [scale, start - lowest * scale];
    });
    const values = Float64Array.from(numbersOf(input), (value, i) => {
      const [scale, offset] = lines[Math.floor(i / stride) % count];
      return value * scale + offset;
    });
    return fromNumbers(dtype, input.dims, values);
  },
  gradient: null,
});
