// How a layer is quantised, and how Keras's configs say so.

import { describeValue } from "../../core/create.ts";
import { numbersOf } from "../../core/elements.ts";
import { invalidArgument, unimplemented } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { type Shape, shapesEqual } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { KerasConfig } from "../serialization.ts";

export type QuantizationMode = "int8" | "int4";

export interface QuantizeLayersOptions {
  /** In int4, how many weights share a scale and a zero point; 128 by default. With null, each channel has only a scale. */
  readonly blockSize?: number | null;
}

export interface LayerQuantization {
  readonly mode: QuantizationMode;
  readonly blockSize?: number;
  /** Whether each example's inputs are rounded to int8 too, so that integers are multiplied. */
  readonly quantizesInputs: boolean;
}

const DEFAULT_BLOCK_SIZE = 128;

export function chooseQuantization(mode: QuantizationMode, options: QuantizeLayersOptions): LayerQuantization {
  checkOptions("quantize", options, ["blockSize"]);
  if (mode !== "int8" && mode !== "int4")
    throw invalidArgument(`quantize: the mode must be "int8" or "int4", but is ${describeValue(mode)}.`);
  const { blockSize = mode === "int4" ? DEFAULT_BLOCK_SIZE : null } = options;
  if (blockSize !== null && !(mode === "int4" && Number.isSafeInteger(blockSize) && blockSize > 0))
    throw invalidArgument(
      `quantize: blockSize is for int4, and must be a positive integer or null, but is ${blockSize}.`,
    );
  return { mode, blockSize: blockSize ?? undefined, quantizesInputs: mode === "int8" };
}

/** Takes the quantisation out of a layer's config, which keeps the dtype that the layer had before. */
export function splitQuantization(config: KerasConfig): [LayerQuantization | undefined, KerasConfig] {
  const [, policy, dtype] = /^(.+)_from_(.+)$/.exec(String(config.dtype)) ?? [];
  if (!policy) return [undefined, config];
  const [, mode, block = "-1"] = /^(int8|int4)(?:\/(-?\d+))?$/.exec(policy) ?? [];
  if (!mode) throw unimplemented(`weights quantized as ${policy} are not supported.`);
  const quantization = chooseQuantization(mode as QuantizationMode, {
    blockSize: block === "-1" ? null : Number(block),
  });
  const { quantization_config: settings, ...rest } = config;
  if (!settings) return [quantization, { ...rest, dtype }];
  const inputs = Object(Object(settings).config).activation_quantizer;
  const isUsual = inputs?.class_name === "AbsMaxQuantizer" && `${inputs.config?.value_range}` === "-127,127";
  if (inputs && !(isUsual && mode === "int8")) throw unimplemented(`its quantizer of activations is not supported.`);
  return [
    { ...quantization, quantizesInputs: Boolean(inputs) },
    { ...rest, dtype },
  ];
}

/** The inverse of `splitQuantization`. */
export function withQuantization(
  config: KerasConfig,
  { mode, blockSize, quantizesInputs }: LayerQuantization,
): KerasConfig {
  const dtype = `${mode === "int8" ? mode : `int4/${blockSize ?? -1}`}_from_${config.dtype}`;
  if (mode === "int4" || quantizesInputs) return { ...config, dtype };
  const weightsOnly = { weight_quantizer: null, activation_quantizer: null };
  const settings = { module: "keras.quantizers", class_name: "Int8QuantizationConfig", config: weightsOnly };
  return { ...config, dtype, quantization_config: settings };
}

/** For a layer inside another, which has no config of its own: the quantisation that its values in a file show. */
export function quantizationShownBy(values: readonly Tensor[], floatShape: Shape): LayerQuantization | undefined {
  if (values[0]?.dtype !== "int8") return undefined;
  const hasBlocks = values.length > 2 && values[values.length - 2].dtype === "int8";
  if (!hasBlocks)
    return chooseQuantization(shapesEqual(values[0].dims, floatShape) ? "int8" : "int4", { blockSize: null });
  const blocks = numbersOf(values[values.length - 1].host());
  return chooseQuantization("int4", { blockSize: blocks.lastIndexOf(0) + 1 });
}
