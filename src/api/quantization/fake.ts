// Simulated quantisation, for training a model in floats to tolerate the rounding of integers.

import type { FloatDType } from "../../core/dtypes.ts";
import { checkOptions } from "../../core/options.ts";
import { normalizeAxis } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import {
  FakeQuantWithMinMaxArgs,
  FakeQuantWithMinMaxVars,
  FakeQuantWithMinMaxVarsPerChannel,
} from "../../ops/quantize/fake.ts";
import { QuantizeAndDequantizeV4 } from "../../ops/quantize/round-trip.ts";
import { operand } from "../math/operands.ts";
import type { TensorLike } from "../types.ts";

export interface FakeQuantOptions {
  /** 8 by default. */
  readonly numBits?: number;
  /** Leaves out the lowest level. */
  readonly narrowRange?: boolean;
}

const attrsOf = ({ numBits, narrowRange }: FakeQuantOptions) => ({ num_bits: numBits, narrow_range: narrowRange });

/**
 * Clamps to `[min, max]`, which is `[-6, 6]` by default, and rounds to evenly spaced levels. The range is first nudged
 * so that zero is a level. The gradient passes unchanged within the range, and is zero outside.
 */
export function fakeQuantWithMinMaxArgs(
  inputs: TensorLike<"float32">,
  options: FakeQuantOptions & { readonly min?: number; readonly max?: number } = {},
): Tensor<"float32"> {
  checkOptions("quantization.fakeQuantWithMinMaxArgs", options, ["numBits", "narrowRange", "min", "max"]);
  return FakeQuantWithMinMaxArgs(
    { inputs },
    { min: options.min, max: options.max, ...attrsOf(options) },
  ) as Tensor<"float32">;
}

/** As `fakeQuantWithMinMaxArgs`, with scalar tensors as bounds. They get the gradient of the values beyond them. */
export function fakeQuantWithMinMaxVars(
  inputs: TensorLike<"float32">,
  min: TensorLike<"float32">,
  max: TensorLike<"float32">,
  options: FakeQuantOptions = {},
): Tensor<"float32"> {
  checkOptions("quantization.fakeQuantWithMinMaxVars", options, ["numBits", "narrowRange"]);
  return FakeQuantWithMinMaxVars({ inputs, min, max }, attrsOf(options)) as Tensor<"float32">;
}

/** As `fakeQuantWithMinMaxVars`, with bounds for each index of the last axis. */
export function fakeQuantWithMinMaxVarsPerChannel(
  inputs: TensorLike<"float32">,
  min: TensorLike<"float32">,
  max: TensorLike<"float32">,
  options: FakeQuantOptions = {},
): Tensor<"float32"> {
  checkOptions("quantization.fakeQuantWithMinMaxVarsPerChannel", options, ["numBits", "narrowRange"]);
  return FakeQuantWithMinMaxVarsPerChannel({ inputs, min, max }, attrsOf(options)) as Tensor<"float32">;
}

export interface QuantizeAndDequantizeOptions extends FakeQuantOptions {
  /** Whether the levels include negative ones; true by default. */
  readonly signedInput?: boolean;
  /** Whether to quantise within the given bounds. By default the input's own least and greatest values are used. */
  readonly rangeGiven?: boolean;
  /** "HALF_TO_EVEN" by default. */
  readonly roundMode?: "HALF_TO_EVEN" | "HALF_UP";
  /** Gives each index of this axis a range of its own. */
  readonly axis?: number;
}

/** Scales to integers, rounds, and scales back. The gradient passes only between `inputMin` and `inputMax`. */
export function quantizeAndDequantizeV2<D extends FloatDType = "float32">(
  input: TensorLike<D>,
  inputMin: TensorLike<NoInfer<D>>,
  inputMax: TensorLike<NoInfer<D>>,
  options: QuantizeAndDequantizeOptions = {},
): Tensor<D> {
  checkOptions("quantization.quantizeAndDequantizeV2", options, [
    "signedInput",
    "rangeGiven",
    "roundMode",
    "axis",
    "numBits",
    "narrowRange",
  ]);
  const { signedInput, rangeGiven, roundMode, axis } = options;
  const x = operand(input);
  return QuantizeAndDequantizeV4(
    { input: x, input_min: inputMin, input_max: inputMax },
    {
      ...attrsOf(options),
      signed_input: signedInput,
      range_given: rangeGiven,
      round_mode: roundMode,
      axis: axis !== undefined && axis < 0 ? normalizeAxis(axis, x.rank) : axis,
    },
  ) as Tensor<D>;
}
