// The steps that the architectures are built from. Layers have Keras's names, and are connected in its order, since
// that order decides where a file's weights go.

import type { ActivationLike } from "../activations.ts";
import type { KerasTensor } from "../input.ts";
import { Activation } from "../layers/activation.ts";
import { BatchNormalization, type BatchNormalizationOptions } from "../layers/batch-normalization.ts";
import { Conv2D, type Conv2DOptions } from "../layers/convolution.ts";
import { Dense } from "../layers/dense.ts";
import type { LinearOptions } from "../layers/linear.ts";
import { Add, Concatenate } from "../layers/merging.ts";
import { Normalization } from "../layers/preprocessing/scaling.ts";
import { channelsOf } from "../layers/sizes.ts";
import { ZeroPadding2D } from "../layers/spatial.ts";
import type { Size2D } from "../layers/windows.ts";
import type { MobileNetOptions, MobileNetV3Options } from "./index.ts";
import { IMAGENET_DEVIATION, IMAGENET_MEAN } from "./preprocessing.ts";

export type NetworkStep = (x: KerasTensor) => KerasTensor;

/** A layer or a step. A false value stands for none. */
type Part = NetworkStep | { apply(x: KerasTensor): unknown; readonly built: boolean } | false;

export const chain = (input: KerasTensor, ...parts: readonly Part[]): KerasTensor =>
  parts.reduce(
    (x: KerasTensor, part) => (!part ? x : typeof part === "function" ? part(x) : (part.apply(x) as KerasTensor)),
    input,
  );

/** The options of every family. */
export type AnyOptions = MobileNetOptions & MobileNetV3Options;

/** The options of an application, with their defaults. */
export interface ApplicationSettings {
  readonly name: string;
  readonly classes: number;
  readonly classifierActivation: ActivationLike | null;
  readonly isPretrained: boolean;
  readonly includeTop: boolean;
  readonly includePreprocessing: boolean;
  readonly alpha: number;
  readonly depthMultiplier: number;
  readonly minimalistic: boolean;
  readonly dropoutRate: number | undefined;
}

export interface ApplicationDefinition {
  /** The model's name, and the size of the images that it was trained on. */
  readonly name: string;
  readonly size: number;
  /** The options that it has besides the common ones. */
  readonly options?: readonly string[];
  features(x: KerasTensor, settings: ApplicationSettings): KerasTensor;
  /** By default, a global average and a dense layer. */
  top?(x: KerasTensor, settings: ApplicationSettings): KerasTensor;
  /** What follows the features and their pooling in a model without a top. */
  ending?(): Part;
}

export const channels = (x: KerasTensor): number => channelsOf(x.staticShape, -1);
export const activation = (name?: string, kind: ActivationLike = "relu") => new Activation(kind, { name });
export const normalize = (name?: string, options: BatchNormalizationOptions = {}) =>
  new BatchNormalization({ name, ...options });
export const sum = (terms: readonly KerasTensor[], name?: string): KerasTensor => new Add({ name }).apply(terms);
export const join = (parts: readonly KerasTensor[], name?: string): KerasTensor =>
  new Concatenate({ name }).apply(parts);

/** By default it keeps the size, and has no bias. */
export const conv = (filters: number, size: Size2D, name?: string, options: Conv2DOptions = {}) =>
  new Conv2D(filters, size, { name, padding: "same", useBias: false, ...options });

/** Pads so that a window with a stride of 2 and no padding of its own halves the size. */
export const padForStride =
  (size: number, name: string): NetworkStep =>
  (x) => {
    const margins = [1, 2].map((axis): [number, number] => [
      (size >> 1) - Number(x.staticShape[axis] % 2 !== 1),
      size >> 1,
    ]);
    return new ZeroPadding2D([margins[0], margins[1]], { name }).apply(x);
  };

export const paddingFor = (strides: number) => ({ strides, padding: strides === 1 ? "same" : "valid" }) as const;

/** The nearest multiple of 8 that is at least this share of the count. */
export function roundChannels(count: number, leastShare = 0.9): number {
  const rounded = Math.max(8, Math.floor(Math.trunc(count + 4) / 8) * 8);
  return rounded < leastShare * count ? rounded + 8 : rounded;
}

export const classifier = ({ classes, classifierActivation }: ApplicationSettings, options: LinearOptions = {}) =>
  new Dense(classes, { name: "predictions", activation: classifierActivation, ...options });

/** Standardizes images whose values range from 0 to `white`. */
export const imageNetNormalization = (white: number, name?: string) =>
  new Normalization({
    name,
    mean: IMAGENET_MEAN.map((mean) => mean * white),
    variance: IMAGENET_DEVIATION.map((deviation) => (deviation * white) ** 2),
  });
