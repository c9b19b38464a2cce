// VGG, ResNet, DenseNet and ConvNeXt.

import { indicesUpTo } from "../../core/shape.ts";
import { LayerScale } from "../configs/application-layers.ts";
import type { KerasTensor } from "../input.ts";
import { Dense } from "../layers/dense.ts";
import { GlobalAveragePooling2D } from "../layers/global-pooling.ts";
import { LayerNormalization } from "../layers/normalization.ts";
import { AveragePooling2D, MaxPooling2D } from "../layers/pooling.ts";
import { Flatten } from "../layers/reshaping.ts";
import { ZeroPadding2D } from "../layers/spatial.ts";
import { ops } from "../operations/keras-ops.ts";
import { Sequential } from "../sequential.ts";
import {
  type ApplicationDefinition,
  activation,
  chain,
  channels,
  classifier,
  conv,
  imageNetNormalization,
  join,
  type NetworkStep,
  normalize,
  sum,
} from "./parts.ts";

export const vgg = (name: string, depths: readonly number[]): ApplicationDefinition => ({
  name,
  size: 224,
  features: (input) =>
    depths.reduce((x, depth, i) => {
      const convolutions = indicesUpTo(depth).map((j) =>
        conv(Math.min(64 << i, 512), 3, `block${i + 1}_conv${j + 1}`, { activation: "relu", useBias: true }),
      );
      return chain(x, ...convolutions, new MaxPooling2D(2, { name: `block${i + 1}_pool` }));
    }, input),
  top: (x, settings) =>
    chain(
      x,
      new Flatten({ name: "flatten" }),
      ...["fc1", "fc2"].map((own) => new Dense(4096, { name: own, activation: "relu" })),
      classifier(settings),
    ),
});

const norm = (name: string) => normalize(name, { epsilon: 1.001e-5 });
const normAndRelu =
  (prefix: string): NetworkStep =>
  (x) =>
    chain(x, norm(`${prefix}bn`), activation(`${prefix}relu`));
const unpadded = (filters: number, size: number, name: string, strides = 1, useBias = true) =>
  conv(filters, size, name, { padding: "valid", strides, useBias });

function bottleneck(x: KerasTensor, filters: number, strides: number, projects: boolean, name: string): KerasTensor {
  const shortcut = projects ? chain(x, unpadded(4 * filters, 1, `${name}_0_conv`, strides), norm(`${name}_0_bn`)) : x;
  const branch = chain(
    x,
    unpadded(filters, 1, `${name}_1_conv`, strides),
    normAndRelu(`${name}_1_`),
    conv(filters, 3, `${name}_2_conv`, { useBias: true }),
    normAndRelu(`${name}_2_`),
    unpadded(4 * filters, 1, `${name}_3_conv`),
    norm(`${name}_3_bn`),
  );
  return chain(sum([shortcut, branch], `${name}_add`), activation(`${name}_out`));
}

function preactivatedBottleneck(
  input: KerasTensor,
  filters: number,
  strides: number,
  projects: boolean,
  name: string,
): KerasTensor {
  const x = chain(input, normAndRelu(`${name}_preact_`));
  const shortcut = projects
    ? chain(x, unpadded(4 * filters, 1, `${name}_0_conv`))
    : chain(input, strides > 1 && new MaxPooling2D(1, { strides }));
  const branch = chain(
    x,
    unpadded(filters, 1, `${name}_1_conv`, 1, false),
    normAndRelu(`${name}_1_`),
    new ZeroPadding2D(1, { name: `${name}_2_pad` }),
    unpadded(filters, 3, `${name}_2_conv`, strides, false),
    normAndRelu(`${name}_2_`),
    unpadded(4 * filters, 1, `${name}_3_conv`),
  );
  return sum([shortcut, branch], `${name}_out`);
}

/** The first version halves the size at the start of a stage, and the second at its end. */
export const resNet = (name: string, depths: readonly number[]): ApplicationDefinition => ({
  name,
  size: 224,
  features(input) {
    const isSecond = name.endsWith("v2");
    let x = chain(
      input,
      new ZeroPadding2D(3, { name: "conv1_pad" }),
      unpadded(64, 7, "conv1_conv", 2),
      !isSecond && normAndRelu("conv1_"),
      new ZeroPadding2D(1, { name: "pool1_pad" }),
      new MaxPooling2D(3, { strides: 2, name: "pool1_pool" }),
    );
    for (const [stage, depth] of depths.entries()) {
      for (const i of indicesUpTo(depth)) {
        const halves = isSecond ? i === depth - 1 && stage < 3 : i === 0 && stage > 0;
        x = (isSecond ? preactivatedBottleneck : bottleneck)(
          x,
          64 << stage,
          halves ? 2 : 1,
          i === 0,
          `conv${stage + 2}_block${i + 1}`,
        );
      }
    }
    return chain(x, isSecond && normAndRelu("post_"));
  },
});

export const denseNet = (name: string, depths: readonly number[]): ApplicationDefinition => ({
  name,
  size: 224,
  features(input) {
    let x = chain(
      input,
      new ZeroPadding2D(3),
      unpadded(64, 7, "conv1_conv", 2, false),
      normAndRelu("conv1_"),
      new ZeroPadding2D(1),
      new MaxPooling2D(3, { strides: 2, name: "pool1" }),
    );
    for (const [stage, depth] of depths.entries()) {
      for (const block of indicesUpTo(depth).map((i) => `conv${stage + 2}_block${i + 1}`))
        x = join(
          [
            x,
            chain(
              x,
              normAndRelu(`${block}_0_`),
              unpadded(128, 1, `${block}_1_conv`, 1, false),
              normAndRelu(`${block}_1_`),
              conv(32, 3, `${block}_2_conv`),
            ),
          ],
          `${block}_concat`,
        );
      const pool = `pool${stage + 2}`;
      if (stage < 3)
        x = chain(
          x,
          normAndRelu(`${pool}_`),
          unpadded(channels(x) >> 1, 1, `${pool}_conv`, 1, false),
          new AveragePooling2D(2, { name: `${pool}_pool` }),
        );
    }
    return chain(x, normAndRelu(""));
  },
});

const layerNorm = (name?: string) => new LayerNormalization({ name, epsilon: 1e-6 });

export const convNeXt = (defaultName: string, thirdDepth: number, width: number): ApplicationDefinition => ({
  name: defaultName,
  size: 224,
  options: ["includePreprocessing"],
  features(input, { name, includePreprocessing }) {
    let x = chain(
      input,
      includePreprocessing && channels(input) === 3 && imageNetNormalization(255, `${name}_prestem_normalization`),
    );
    for (const [stage, depth] of [3, 3, thirdDepth, 3].entries()) {
      const size = width << stage;
      const shrinking =
        stage === 0
          ? new Sequential([unpadded(size, 4, `${name}_stem_conv`, 4), layerNorm(`${name}_stem_layernorm`)], {
              name: `${name}_stem`,
            })
          : new Sequential(
              [
                layerNorm(`${name}_downsampling_layernorm_${stage - 1}`),
                unpadded(size, 2, `${name}_downsampling_conv_${stage - 1}`, 2),
              ],
              { name: `${name}_downsampling_block_${stage - 1}` },
            );
      x = chain(x, shrinking);
      for (const block of indicesUpTo(depth).map((i) => `${name}_stage_${stage}_block_${i}`)) {
        const branch = chain(
          x,
          conv(size, 7, `${block}_depthwise_conv`, { groups: size, useBias: true }),
          layerNorm(`${block}_layernorm`),
          new Dense(4 * size, { name: `${block}_pointwise_conv_1` }),
          activation(`${block}_gelu`, "gelu"),
          new Dense(size, { name: `${block}_pointwise_conv_2` }),
          new LayerScale(1e-6, size, { name: `${block}_layer_scale` }),
          activation(`${block}_identity`, "linear"),
        );
        x = ops.add(x, branch);
      }
    }
    return x;
  },
  top: (x, settings) =>
    chain(
      x,
      new GlobalAveragePooling2D({ name: `${settings.name}_head_gap` }),
      layerNorm(`${settings.name}_head_layernorm`),
      classifier(settings, { name: `${settings.name}_head_dense` }),
    ),
  ending: layerNorm,
});
