// Inception, Xception and NASNet.

import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo } from "../../core/shape.ts";
import { CustomScaleLayer } from "../configs/application-layers.ts";
import type { KerasTensor } from "../input.ts";
import type { Conv2DOptions } from "../layers/convolution.ts";
import { SeparableConv2D } from "../layers/depthwise-convolution.ts";
import { AveragePooling2D, MaxPooling2D } from "../layers/pooling.ts";
import { Cropping2D, ZeroPadding2D } from "../layers/spatial.ts";
import type { Size2D } from "../layers/windows.ts";
import {
  type ApplicationDefinition,
  activation,
  chain,
  channels,
  conv,
  join,
  type NetworkStep,
  normalize,
  paddingFor,
  padForStride,
  sum,
} from "./parts.ts";

const normalizedConv =
  (filters: number, size: Size2D, options: Conv2DOptions, name?: string): NetworkStep =>
  (x) =>
    chain(
      x,
      conv(filters, size, name, options),
      normalize(name && `${name}_bn`, { scale: false }),
      activation(name && `${name}_ac`),
    );

/**
 * Steps between spaces. `64:1x7` is a convolution of 64 filters, whose kernel is 1x1 if no size follows. After the size,
 * `v` leaves out the padding, and `/` also halves the image. `max` halves it too, and `avg` smooths it.
 */
const steps =
  (text: string): NetworkStep =>
  (input) =>
    text
      .trim()
      .split(" ")
      .reduce((x, step) => {
        if (step === "max") return chain(x, new MaxPooling2D(3, { strides: 2 }));
        if (step === "avg") return chain(x, new AveragePooling2D(3, { strides: 1, padding: "same" }));
        const [filters, rows = 1, columns = rows] = (step.match(/\d+/g) ?? []).map(Number);
        return chain(
          x,
          normalizedConv(
            filters,
            [rows, columns],
            step.endsWith("/") ? paddingFor(2) : step.endsWith("v") ? { padding: "valid" } : {},
          ),
        );
      }, input);

/** Joins the branches between bars. */
const mixed =
  (text: string, name?: string): NetworkStep =>
  (x) =>
    join(
      text.split("|").map((branch) => steps(branch)(x)),
      name,
    );

const STEM = "32:3/ 32:3v 64:3 max 80v 192:3v max";

export const inceptionV3: ApplicationDefinition = {
  name: "inception_v3",
  size: 299,
  features(input) {
    const blocks = [
      ...[32, 64, 64].map((pooled) => `64 | 48 64:5 | 64 96:3 96:3 | avg ${pooled}`),
      "384:3/ | 64 96:3 96:3/ | max",
      ...[128, 160, 160, 192].map(
        (n) => `192 | ${n} ${n}:1x7 192:7x1 | ${n} ${n}:7x1 ${n}:1x7 ${n}:7x1 192:1x7 | avg 192`,
      ),
      "192 320:3/ | 192 192:1x7 192:7x1 192:3/ | max",
    ];
    const fork = "384:1x3 | 384:3x1";
    return [0, 1].reduce(
      (x, i) =>
        join(
          [
            steps("320")(x),
            chain(x, steps("384"), mixed(fork, `mixed9_${i}`)),
            chain(x, steps("448 384:3"), mixed(fork)),
            steps("avg 192")(x),
          ],
          `mixed${9 + i}`,
        ),
      chain(input, steps(STEM), ...blocks.map((block, i) => mixed(block, `mixed${i}`))),
    );
  },
};

const residuals = (kind: string, count: number, scale: number, branches: string): NetworkStep[] =>
  indicesUpTo(count).map((i) => (x) => {
    const [name, isLast] = [`${kind}_${i + 1}`, kind === "block8" && i === count - 1];
    const branch = chain(x, mixed(branches, `${name}_mixed`), conv(channels(x), 1, `${name}_conv`, { useBias: true }));
    return chain(new CustomScaleLayer(isLast ? 1 : scale).apply([x, branch]), !isLast && activation(`${name}_ac`));
  });

export const inceptionResNetV2: ApplicationDefinition = {
  name: "inception_resnet_v2",
  size: 299,
  features: (x) =>
    chain(
      x,
      steps(STEM),
      mixed("96 | 48 64:5 | 64 96:3 96:3 | avg 64", "mixed_5b"),
      ...residuals("block35", 10, 0.17, "32 | 32 32:3 | 32 48:3 64:3"),
      mixed("384:3/ | 256 256:3 384:3/ | max", "mixed_6a"),
      ...residuals("block17", 20, 0.1, "192 | 128 160:1x7 192:7x1"),
      mixed("256 384:3/ | 256 288:3/ | 256 288:3 320:3/ | max", "mixed_7a"),
      ...residuals("block8", 10, 0.2, "192 | 192 224:1x3 256:3x1"),
      normalizedConv(1536, 1, {}, "conv_7b"),
    ),
};

const separable = (filters: number, size: number, name: string, strides = 1) =>
  new SeparableConv2D(filters, size, { name, useBias: false, ...paddingFor(strides) });

/** The filters of each convolution in blocks 2 to 13. A block of two halves the image. */
const XCEPTION_BLOCKS = [[128, 128], [256, 256], [728, 728], ...indicesUpTo(8).map(() => [728, 728, 728]), [728, 1024]];

export const xception: ApplicationDefinition = {
  name: "xception",
  size: 299,
  features(input) {
    const finish =
      (name: string): NetworkStep =>
      (x) =>
        chain(x, normalize(`${name}_bn`), activation(`${name}_act`));
    const stem = chain(
      input,
      conv(32, 3, "block1_conv1", paddingFor(2)),
      finish("block1_conv1"),
      conv(64, 3, "block1_conv2", { padding: "valid" }),
      finish("block1_conv2"),
    );
    const body = XCEPTION_BLOCKS.reduce((x, widths, i) => {
      const branch = widths.reduce((y, filters, j) => {
        const name = `block${i + 2}_sepconv${j + 1}`;
        return chain(y, i + j > 0 && activation(`${name}_act`), separable(filters, 3, name), normalize(`${name}_bn`));
      }, x);
      if (widths.length === 3) return sum([branch, x]);
      return sum([
        chain(branch, new MaxPooling2D(3, { strides: 2, padding: "same", name: `block${i + 2}_pool` })),
        chain(x, conv(widths[1], 1, undefined, { strides: 2 }), normalize()),
      ]);
    }, stem);
    return [1536, 2048].reduce(
      (x, filters, i) => chain(x, separable(filters, 3, `block14_sepconv${i + 1}`), finish(`block14_sepconv${i + 1}`)),
      body,
    );
  },
};

const nasNorm = (name: string) => normalize(name, { momentum: 0.9997 });
const nasConv = (filters: number, name: string) => conv(filters, 1, name, { kernelInitializer: "he_normal" });
const smooth = (name: string) => new AveragePooling2D(3, { name, strides: 1, padding: "same" });

const twoSeparables = (x: KerasTensor, filters: number, size: number, id: string, strides = 1): KerasTensor =>
  chain(
    x,
    activation(),
    strides === 2 && padForStride(size, `separable_conv_1_pad_${id}`),
    separable(filters, size, `separable_conv_1_${id}`, strides),
    nasNorm(`separable_conv_1_bn_${id}`),
    activation(),
    separable(filters, size, `separable_conv_2_${id}`),
    nasNorm(`separable_conv_2_bn_${id}`),
  );

/** Brings the output of the cell before the last to the size of `x`, and to these filters. */
function adjust(earlier: KerasTensor | undefined, x: KerasTensor, filters: number, id: string): KerasTensor {
  if (!earlier) return x;
  if (earlier.staticShape[2] === x.staticShape[2])
    return channels(earlier) === filters
      ? earlier
      : chain(earlier, activation(), nasConv(filters, `adjust_conv_projection_${id}`), nasNorm(`adjust_bn_${id}`));
  const even = chain(earlier, activation(`adjust_relu_1_${id}`));
  const odd = chain(
    even,
    new ZeroPadding2D([
      [0, 1],
      [0, 1],
    ]),
    new Cropping2D([
      [1, 0],
      [1, 0],
    ]),
  );
  const halves = [even, odd].map((y, i) =>
    chain(
      y,
      new AveragePooling2D(1, { strides: 2, name: `adjust_avg_pool_${i + 1}_${id}` }),
      nasConv(filters >> 1, `adjust_conv_${i + 1}_${id}`),
    ),
  );
  return chain(join(halves), nasNorm(`adjust_bn_${id}`));
}

function normalCell(h: KerasTensor, p: KerasTensor, filters: number, id: string): KerasTensor {
  const twice = (x: KerasTensor, size: number, side: string) => twoSeparables(x, filters, size, `normal_${side}_${id}`);
  const pool = (x: KerasTensor, side: string) => chain(x, smooth(`normal_${side}_${id}`));
  const pairs = [
    [twice(h, 5, "left1"), twice(p, 3, "right1")],
    [twice(p, 5, "left2"), twice(p, 3, "right2")],
    [pool(h, "left3"), p],
    [pool(p, "left4"), pool(p, "right4")],
    [twice(h, 3, "left5"), h],
  ];
  return join([p, ...pairs.map((pair, i) => sum(pair, `normal_add_${i + 1}_${id}`))], `normal_concat_${id}`);
}

function reductionCell(h: KerasTensor, p: KerasTensor, filters: number, id: string): KerasTensor {
  const named = (part: string): string => `reduction_${part}_${id}`;
  const twice = (x: KerasTensor, size: number, side: string, strides = 2) =>
    twoSeparables(x, filters, size, named(side), strides);
  const padded = chain(h, padForStride(3, named("pad_1")));
  const pool = (type: typeof MaxPooling2D | typeof AveragePooling2D, side: string) =>
    chain(padded, new type(3, { strides: 2, name: named(side) }));
  const first = sum([twice(h, 5, "left1"), twice(p, 7, "right1")], named("add_1"));
  const second = sum([pool(MaxPooling2D, "left2"), twice(p, 7, "right2")], named("add_2"));
  const third = sum([pool(AveragePooling2D, "left3"), twice(p, 5, "right3")], named("add3"));
  const fourth = sum([second, chain(first, smooth(named("left4")))]);
  return join(
    [second, third, fourth, sum([twice(first, 3, "left4", 1), pool(MaxPooling2D, "right5")], named("add4"))],
    named("concat"),
  );
}

/** With `skipsReduction`, the cell after a reduction takes the same earlier output as the reduction did. */
export const nasNet = (
  name: string,
  size: number,
  width: number,
  depth: number,
  stemFilters: number,
  skipsReduction: boolean,
): ApplicationDefinition => ({
  name,
  size,
  features(input) {
    if (input.staticShape[2] < 0) throw invalidArgument("NASNet needs an inputShape with known sizes.");
    let x = chain(
      input,
      conv(stemFilters, 3, "stem_conv1", { ...paddingFor(2), kernelInitializer: "he_normal" }),
      nasNorm("stem_bn1"),
    );
    let earlier: KerasTensor | undefined;
    const cell = (kind: "normal" | "reduction", filters: number, id: string): void => {
      const h = chain(x, activation(), nasConv(filters, `${kind}_conv_1_${id}`), nasNorm(`${kind}_bn_1_${id}`));
      const output = (kind === "normal" ? normalCell : reductionCell)(h, adjust(earlier, x, filters, id), filters, id);
      [x, earlier] = [output, skipsReduction && id.startsWith("reduce") ? earlier : x];
    };
    cell("reduction", width >> 2, "stem_1");
    cell("reduction", width >> 1, "stem_2");
    for (const stage of [0, 1, 2]) {
      if (stage > 0) cell("reduction", width << stage, `reduce_${stage * depth}`);
      for (const i of indicesUpTo(depth)) cell("normal", width << stage, String(stage * depth + i + Number(stage > 0)));
    }
    return chain(x, activation());
  },
});
