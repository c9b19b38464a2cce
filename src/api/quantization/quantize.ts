import type { QuantizedDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Dequantize } from "../../ops/quantize/dequantize.ts";
import { QuantizeV2 } from "../../ops/quantize/quantize.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";

export interface DequantizeOptions {
  /** `"MIN_COMBINED"` by default. `"MIN_FIRST"` gives zero a code, and `"SCALED"` gives it the code 0. */
  readonly mode?: "MIN_COMBINED" | "MIN_FIRST" | "SCALED";
  /** Each slice along this axis has its own range. */
  readonly axis?: number;
  /** `"SCALED"` leaves the lowest code unused. */
  readonly narrowRange?: boolean;
}

export interface QuantizeOptions extends DequantizeOptions {
  readonly roundMode?: "HALF_AWAY_FROM_ZERO" | "HALF_TO_EVEN";
  /** The least width of the range, relative to its larger end or to 1; 0.01 by default. */
  readonly ensureMinimumRange?: number;
}

const attrsOf = (input: Tensor, { mode, axis, narrowRange }: DequantizeOptions) => ({
  mode,
  axis: axis === undefined || axis >= 0 ? axis : normalizeAxis(axis, input.rank),
  narrow_range: narrowRange,
});

/** Floats as codes of `dtype`, and the range that the codes really span. */
export function quantize<D extends QuantizedDType>(
  input: TensorLike<"float32">,
  minRange: TensorLike<"float32">,
  maxRange: TensorLike<"float32">,
  dtype: D,
  options: QuantizeOptions = {},
): { output: Tensor<D>; outputMin: Tensor<"float32">; outputMax: Tensor<"float32"> } {
  checkOptions("quantization.quantize", options, ["mode", "axis", "narrowRange", "roundMode", "ensureMinimumRange"]);
  const x = operand(input);
  const attrs = {
    ...attrsOf(x, options),
    T: dtype,
    round_mode: options.roundMode,
    ensure_minimum_range: options.ensureMinimumRange,
  };
  const { output, output_min, output_max } = QuantizeV2({ input: x, min_range: minRange, max_range: maxRange }, attrs);
  return { output, outputMin: output_min, outputMax: output_max } as never;
}

/** The floats that codes stand for. */
export function dequantize(
  input: Tensor<QuantizedDType>,
  minRange: TensorLike<"float32">,
  maxRange: TensorLike<"float32">,
  options: DequantizeOptions = {},
): Tensor<"float32"> {
  checkOptions("quantization.dequantize", options, ["mode", "axis", "narrowRange"]);
  return Dequantize({ input, min_range: minRange, max_range: maxRange }, attrsOf(input, options)) as Tensor<"float32">;
}
