// The MobileNets and the EfficientNets.

import { indicesUpTo } from "../../core/shape.ts";
import { VarianceScaling } from "../builtin/initializers.ts";
import type { KerasTensor } from "../input.ts";
import { ReLU } from "../layers/activation.ts";
import type { Conv2DOptions } from "../layers/convolution.ts";
import { DepthwiseConv2D, type DepthwiseOptions } from "../layers/depthwise-convolution.ts";
import { Dropout } from "../layers/dropout.ts";
import { GlobalAveragePooling2D } from "../layers/global-pooling.ts";
import { Multiply } from "../layers/merging.ts";
import { Normalization, Rescaling } from "../layers/preprocessing/scaling.ts";
import { Flatten, Reshape } from "../layers/reshaping.ts";
import { ZeroPadding2D } from "../layers/spatial.ts";
import type { Size2D } from "../layers/windows.ts";
import { ops } from "../operations/keras-ops.ts";
import {
  type ApplicationDefinition,
  type ApplicationSettings,
  activation,
  chain,
  channels,
  classifier,
  conv,
  imageNetNormalization,
  type NetworkStep,
  normalize,
  paddingFor,
  padForStride,
  roundChannels,
  sum,
} from "./parts.ts";
import { IMAGENET_DEVIATION } from "./preprocessing.ts";

const relu6 = (name?: string) => new ReLU({ name, maxValue: 6 });
const slowNorm = (name: string) => normalize(name, { momentum: 0.999 });
const depthwise = (size: number, name: string, options: DepthwiseOptions<Size2D>) =>
  new DepthwiseConv2D(size, { name, useBias: false, ...options });

export const mobileNet: ApplicationDefinition = {
  name: "mobilenet",
  size: 224,
  options: ["alpha", "depthMultiplier", "dropout"],
  features(input, { alpha, depthMultiplier }) {
    const stem = chain(
      input,
      conv(Math.trunc(32 * alpha), 3, "conv1", { strides: 2 }),
      normalize("conv1_bn"),
      relu6("conv1_relu"),
    );
    return [64, 128, 128, 256, 256, 512, 512, 512, 512, 512, 512, 1024, 1024].reduce((x, filters, i, all) => {
      const [id, strides] = [i + 1, filters > all[i - 1] ? 2 : 1];
      return chain(
        x,
        strides === 2 &&
          new ZeroPadding2D(
            [
              [0, 1],
              [0, 1],
            ],
            { name: `conv_pad_${id}` },
          ),
        depthwise(3, `conv_dw_${id}`, { ...paddingFor(strides), depthMultiplier }),
        normalize(`conv_dw_${id}_bn`),
        relu6(`conv_dw_${id}_relu`),
        conv(Math.trunc(filters * alpha), 1, `conv_pw_${id}`),
        normalize(`conv_pw_${id}_bn`),
        relu6(`conv_pw_${id}_relu`),
      );
    }, stem);
  },
  top: (x, { classes, classifierActivation, dropoutRate = 0.001 }) =>
    chain(
      x,
      new GlobalAveragePooling2D({ keepdims: true }),
      new Dropout(dropoutRate, { name: "dropout" }),
      conv(classes, 1, "conv_preds", { useBias: true }),
      new Reshape([classes], { name: "reshape_2" }),
      activation("predictions", classifierActivation ?? "linear"),
    ),
};

/** The filters, the number of blocks, and the stride of the first. */
const V2_STAGES = [
  [16, 1, 1],
  [24, 2, 2],
  [32, 3, 2],
  [64, 4, 2],
  [96, 3, 1],
  [160, 3, 2],
  [320, 1, 1],
];

export const mobileNetV2: ApplicationDefinition = {
  name: "mobilenetv2",
  size: 224,
  options: ["alpha"],
  features(input, { alpha }) {
    const stem = chain(
      input,
      conv(roundChannels(32 * alpha), 3, "Conv1", { strides: 2 }),
      slowNorm("bn_Conv1"),
      relu6("Conv1_relu"),
    );
    const blocks = V2_STAGES.flatMap(([filters, count, strides]) =>
      indicesUpTo(count).map((i) => [roundChannels(Math.trunc(filters * alpha)), i === 0 ? strides : 1]),
    );
    const body = blocks.reduce((x, [filters, strides], id) => {
      const name = id === 0 ? "expanded_conv_" : `block_${id}_`;
      const wide =
        id === 0
          ? x
          : chain(
              x,
              conv(6 * channels(x), 1, `${name}expand`),
              slowNorm(`${name}expand_BN`),
              relu6(`${name}expand_relu`),
            );
      const branch = chain(
        wide,
        strides === 2 && padForStride(3, `${name}pad`),
        depthwise(3, `${name}depthwise`, paddingFor(strides)),
        slowNorm(`${name}depthwise_BN`),
        relu6(`${name}depthwise_relu`),
        conv(filters, 1, `${name}project`),
        slowNorm(`${name}project_BN`),
      );
      return strides === 1 && channels(x) === filters ? sum([x, branch], `${name}add`) : branch;
    }, stem);
    return chain(
      body,
      conv(roundChannels(1280 * Math.max(alpha, 1)), 1, "Conv_1", { padding: "valid" }),
      slowNorm("Conv_1_bn"),
      relu6("out_relu"),
    );
  },
};

/** The expansion, the filters, the stride, and letters: `k` for a large kernel, `s` to squeeze and excite, `h` for hard swish. */
type V3Block = readonly [expansion: number, filters: number, strides: number, traits: string];

export const V3_SMALL: readonly V3Block[] = [
  [1, 16, 2, "s"],
  [72 / 16, 24, 2, ""],
  [88 / 24, 24, 1, ""],
  [4, 40, 2, "ksh"],
  [6, 40, 1, "ksh"],
  [6, 40, 1, "ksh"],
  [3, 48, 1, "ksh"],
  [3, 48, 1, "ksh"],
  [6, 96, 2, "ksh"],
  [6, 96, 1, "ksh"],
  [6, 96, 1, "ksh"],
];

export const V3_LARGE: readonly V3Block[] = [
  [1, 16, 1, ""],
  [4, 24, 2, ""],
  [3, 24, 1, ""],
  [3, 40, 2, "ks"],
  [3, 40, 1, "ks"],
  [3, 40, 1, "ks"],
  [6, 80, 2, "h"],
  [2.5, 80, 1, "h"],
  [2.3, 80, 1, "h"],
  [2.3, 80, 1, "h"],
  [6, 112, 1, "sh"],
  [6, 112, 1, "sh"],
  [6, 160, 2, "ksh"],
  [6, 160, 1, "ksh"],
  [6, 160, 1, "ksh"],
];

const hardSwishOrRelu = (isHard: boolean) => (isHard ? activation(undefined, "hard_silu") : new ReLU());

const squeezeAndExcite =
  (name: string): NetworkStep =>
  (x) => {
    const scores = chain(
      x,
      new GlobalAveragePooling2D({ name: `${name}_avg_pool`, keepdims: true }),
      conv(roundChannels(channels(x) / 4), 1, `${name}_conv`, { useBias: true }),
      new ReLU({ name: `${name}_relu` }),
      conv(channels(x), 1, `${name}_conv_1`, { useBias: true }),
    );
    return new Multiply({ name: `${name}_mul` }).apply([x, ops.multiply(chain(ops.add(scores, 3), relu6()), 1 / 6)]);
  };

export const mobileNetV3 = (name: string, blocks: readonly V3Block[], lastFilters: number): ApplicationDefinition => ({
  name,
  size: 224,
  options: ["alpha", "minimalistic", "dropoutRate", "includePreprocessing"],
  features(input, { alpha, minimalistic, includePreprocessing }) {
    const stem = chain(
      input,
      includePreprocessing && new Rescaling(1 / 127.5, { offset: -1 }),
      conv(16, 3, "conv", { strides: 2 }),
      slowNorm("conv_bn"),
      hardSwishOrRelu(!minimalistic),
    );
    const body = blocks.reduce((x, [expansion, width, strides, traits], id) => {
      const has = (trait: string): boolean => !minimalistic && traits.includes(trait);
      const [prefix, size, filters] = [
        id === 0 ? "expanded_conv_" : `expanded_conv_${id}_`,
        has("k") ? 5 : 3,
        roundChannels(width * alpha),
      ];
      const wide =
        id === 0
          ? x
          : chain(
              x,
              conv(roundChannels(channels(x) * expansion), 1, `${prefix}expand`),
              slowNorm(`${prefix}expand_bn`),
              hardSwishOrRelu(has("h")),
            );
      const branch = chain(
        wide,
        strides === 2 && padForStride(size, `${prefix}depthwise_pad`),
        depthwise(size, `${prefix}depthwise`, paddingFor(strides)),
        slowNorm(`${prefix}depthwise_bn`),
        hardSwishOrRelu(has("h")),
        has("s") && squeezeAndExcite(`${prefix}squeeze_excite`),
        conv(filters, 1, `${prefix}project`),
        slowNorm(`${prefix}project_bn`),
      );
      return strides === 1 && channels(x) === filters ? sum([x, branch], `${prefix}add`) : branch;
    }, stem);
    return chain(
      body,
      conv(roundChannels(6 * channels(body)), 1, "conv_1"),
      slowNorm("conv_1_bn"),
      hardSwishOrRelu(!minimalistic),
    );
  },
  top: (x, { alpha, minimalistic, classes, classifierActivation, dropoutRate = 0.2 }) =>
    chain(
      x,
      new GlobalAveragePooling2D({ keepdims: true }),
      conv(roundChannels(lastFilters * Math.max(alpha, 1)), 1, "conv_2", { useBias: true }),
      hardSwishOrRelu(!minimalistic),
      dropoutRate > 0 && new Dropout(dropoutRate),
      conv(classes, 1, "logits", { useBias: true }),
      new Flatten(),
      activation("predictions", classifierActivation ?? "linear"),
    ),
});

type Stage = readonly [filters: number, blocks: number, expansion: number, strides: number, size?: number];

const FIRST_STAGES: readonly Stage[] = [
  [16, 1, 1, 1],
  [24, 2, 6, 2],
  [40, 2, 6, 2, 5],
  [80, 3, 6, 2],
  [112, 3, 6, 1, 5],
  [192, 4, 6, 2, 5],
  [320, 1, 6, 1],
];

/** The second version's stages, from their filters and their numbers of blocks. */
const secondStages = (filters: readonly number[], blocks: readonly number[]): Stage[] =>
  filters.map((count, i) => [count, blocks[i], [1, 4, 4, 4][i] ?? 6, [1, 2, 2, 2, 1, 2, 1][i]]);

const fanOut = () => new VarianceScaling({ scale: 2, mode: "fan_out", distribution: "truncated_normal" });
const scaledConv = (filters: number, size: number, name: string, options: Conv2DOptions = {}) =>
  conv(filters, size, name, { kernelInitializer: fanOut(), ...options });

/** What follows the stem. In the second version, the first three stages fuse the expansion with the depthwise convolution. */
function efficientBody(
  stem: KerasTensor,
  stages: readonly Stage[],
  width: number,
  depth: number,
  isSecond: boolean,
): KerasTensor {
  const norm = (name: string) => normalize(name, { momentum: isSecond ? 0.9 : 0.99 });
  const normAndSwish =
    (prefix: string): NetworkStep =>
    (x) =>
      chain(x, norm(`${prefix}bn`), activation(`${prefix}activation`, "silu"));
  const round = (filters: number): number => roundChannels(filters * width, isSecond ? 0 : 0.9);
  const total = stages.reduce((count, [, blocks]) => count + (isSecond ? blocks : Math.ceil(depth * blocks)), 0);
  const blocks = stages.flatMap((stage, i) => indicesUpTo(Math.ceil(depth * stage[1])).map((j) => ({ stage, i, j })));
  const body = blocks.reduce(
    (x, { stage: [count, , expansion, firstStrides, size = 3], i, j }, index) => {
      const [name, filters, wide, strides] = [
        `block${i + 1}${String.fromCharCode(97 + j)}_`,
        round(count),
        channels(x) * expansion,
        j === 0 ? firstStrides : 1,
      ];
      const excite: NetworkStep = (y) => {
        const gains = chain(
          y,
          new GlobalAveragePooling2D({ name: `${name}se_squeeze` }),
          new Reshape([1, 1, wide], { name: `${name}se_reshape` }),
          scaledConv(Math.max(1, channels(x) >> 2), 1, `${name}se_reduce`, { useBias: true, activation: "silu" }),
          scaledConv(wide, 1, `${name}se_expand`, { useBias: true, activation: "sigmoid" }),
        );
        return new Multiply({ name: `${name}se_excite` }).apply([y, gains]);
      };
      const expand =
        (kernel: number, step: number): NetworkStep =>
        (y) =>
          expansion === 1
            ? y
            : chain(
                y,
                scaledConv(wide, kernel, `${name}expand_conv`, { strides: step }),
                normAndSwish(`${name}expand_`),
              );
      const project: NetworkStep = (y) =>
        chain(y, scaledConv(filters, 1, `${name}project_conv`), norm(`${name}project_bn`));
      const spatial = {
        depthwiseInitializer: fanOut(),
        ...(isSecond ? ({ strides, padding: "same" } as const) : paddingFor(strides)),
      };
      const branch =
        !isSecond || i > 2
          ? chain(
              x,
              expand(1, 1),
              !isSecond && strides === 2 && padForStride(size, `${name}dwconv_pad`),
              depthwise(size, isSecond ? `${name}dwconv2` : `${name}dwconv`, spatial),
              normAndSwish(name),
              excite,
              project,
            )
          : expansion === 1
            ? chain(x, scaledConv(filters, size, `${name}project_conv`), normAndSwish(`${name}project_`))
            : chain(x, expand(size, strides), project);
      if (strides > 1 || channels(x) !== filters) return branch;
      return sum(
        [
          chain(
            branch,
            index > 0 && new Dropout((0.2 * index) / total, { name: `${name}drop`, noiseShape: [null, 1, 1, 1] }),
          ),
          x,
        ],
        `${name}add`,
      );
    },
    chain(stem, normAndSwish("stem_")),
  );
  return chain(body, scaledConv(round(1280), 1, "top_conv"), normAndSwish("top_"));
}

const efficientTop =
  (rate: number) =>
  (x: KerasTensor, settings: ApplicationSettings): KerasTensor =>
    chain(
      x,
      new GlobalAveragePooling2D({ name: "avg_pool" }),
      new Dropout(rate, { name: "top_dropout" }),
      classifier(settings, {
        kernelInitializer: new VarianceScaling({ scale: 1 / 3, mode: "fan_out", distribution: "uniform" }),
      }),
    );

export const efficientNet = (
  name: string,
  width: number,
  depth: number,
  size: number,
  dropoutRate: number,
): ApplicationDefinition => ({
  name,
  size,
  features(input, { isPretrained }) {
    // The published weights hold the deviations in place of the variances, which a further scaling corrects.
    const scaled = chain(
      input,
      new Rescaling(1 / 255),
      new Normalization({ axis: 3 }),
      isPretrained && new Rescaling(IMAGENET_DEVIATION.map((deviation) => deviation ** -0.5)),
    );
    const stem = chain(
      scaled,
      padForStride(3, "stem_conv_pad"),
      scaledConv(roundChannels(32 * width), 3, "stem_conv", paddingFor(2)),
    );
    return efficientBody(stem, FIRST_STAGES, width, depth, false);
  },
  top: efficientTop(dropoutRate),
});

/** Without `filters` and `blocks`, it is one of the scaled models B0 to B3. */
export const efficientNetV2 = (
  name: string,
  width: number,
  depth: number,
  size: number,
  filters?: readonly number[],
  blocks = [1, 2, 2, 3, 5, 8],
): ApplicationDefinition => ({
  name,
  size,
  options: ["includePreprocessing"],
  features(input, { includePreprocessing }) {
    const preparation =
      !filters && channels(input) === 3
        ? [new Rescaling(1 / 255), imageNetNormalization(1)]
        : [new Rescaling(1 / 128, { offset: -1 })];
    const stem = chain(
      input,
      ...(includePreprocessing ? preparation : []),
      scaledConv(roundChannels((filters?.[0] ?? 32) * width, 0), 3, "stem_conv", { strides: 2 }),
    );
    return efficientBody(stem, secondStages(filters ?? [16, 32, 48, 96, 112, 192], blocks), width, depth, true);
  },
  top: efficientTop(0.2),
});
