import { attr } from "../../core/attrs.ts";
import { type DType, integerRange } from "../../core/dtypes.ts";
import { fromNumbers, numbersOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import { mergeShapes, sizeOf, UNKNOWN } from "../../core/shape.ts";
import { defineOp } from "../define.ts";
import { CodeRange, clamp, codeType, roundAway, roundHalfEven } from "./codes.ts";

const { fround } = Math;

interface Encoding {
  readonly min: number;
  readonly max: number;
  encode(value: number): number;
}

type Settings = { readonly T: DType; readonly narrow_range: boolean; readonly round_mode: string };

const MODES = {
  MIN_COMBINED(min: number, max: number, { T }: Settings): Encoding {
    const [lowest, highest] = integerRange(T).map(Number);
    const scale = fround((highest - lowest) / fround(max - min));
    return { min, max, encode: (x) => roundAway(fround(fround(fround(clamp(x, min, max) - min) * scale) + lowest)) };
  },
  MIN_FIRST(min: number, max: number, { T }: Settings): Encoding {
    const range = new CodeRange(T, min, max);
    return { min, max, encode: (x) => range.encode(x) };
  },
  SCALED(low: number, high: number, { T, narrow_range, round_mode }: Settings): Encoding {
    const [lowest, highest] = integerRange(T).map((end, i) => Number(end) + Number(i === 0 && narrow_range));
    const scaleFor = (code: number, value: number): number =>
      code * value > 0 ? fround(code / value) : 2 ** 128 - 2 ** 104;
    const scale = Math.min(scaleFor(lowest, low), scaleFor(highest, high));
    const [min, max, round] = [
      fround(lowest / scale),
      fround(highest / scale),
      round_mode === "HALF_TO_EVEN" ? roundHalfEven : roundAway,
    ];
    return { min, max, encode: (x) => round(fround(clamp(x, min, max) * scale)) };
  },
};

export const QuantizeV2 = defineOp("QuantizeV2", {
  inputs: { input: "float32", min_range: "float32", max_range: "float32" },
  outputs: { output: "T", output_min: "float32", output_max: "float32" },
  attrs: {
    T: codeType(),
    mode: attr.oneOf(["MIN_COMBINED", "MIN_FIRST", "SCALED"], "MIN_COMBINED"),
    round_mode: attr.oneOf(["HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"], "HALF_AWAY_FROM_ZERO"),
    narrow_range: attr.bool(false),
    axis: attr.int(-1),
    ensure_minimum_range: attr.float(0.01),
  },
  shape({ input, min_range, max_range }, { axis, mode, round_mode }) {
    if (round_mode === "HALF_TO_EVEN" && mode !== "SCALED")
      throw invalidArgument("HALF_TO_EVEN needs the mode SCALED.");
    if (axis < -1 || axis >= (input.shape?.length ?? Infinity))
      throw invalidArgument(`axis must be -1 or an axis of input, but is ${axis}.`);
    const bounds = axis < 0 ? [] : [input.shape?.[axis] ?? UNKNOWN];
    for (const { shape } of [min_range, max_range])
      if (axis >= 0 || !shape?.every((size) => size === 1))
        mergeShapes(shape, bounds, "the range and the slices of input");
    return { output: input.shape, output_min: bounds, output_max: bounds };
  },
  kernel({ input, min_range, max_range }, attrs, { shapes }) {
    const encodings = Array.from(numbersOf(min_range), (low, i) => {
      const [min, high] = [Math.min(low, 0), numbersOf(max_range)[i]];
      if (high < low) throw invalidArgument(`max_range must not be below min_range, but they are ${high} and ${low}.`);
      const least = fround(Math.max(1, Math.abs(low), Math.abs(high)) * attrs.ensure_minimum_range);
      return MODES[attrs.mode](min, Math.max(0, high, fround(min + least)), attrs);
    });
    const [stride, [lowest, highest]] = [sizeOf(input.dims.slice(attrs.axis + 1)), integerRange(attrs.T).map(Number)];
    const codes = Float64Array.from(numbersOf(input), (x, i) =>
      clamp(encodings[Math.floor(i / stride) % encodings.length].encode(x), lowest, highest),
    );
    const bound = (end: "min" | "max") =>
      fromNumbers(
        "float32",
        shapes.output_min,
        encodings.map((each) => each[end]),
      );
    return { output: fromNumbers(attrs.T, input.dims, codes), output_min: bound("min"), output_max: bound("max") };
  },
  gradient: null,
});
