// Convolutions, pooling, normalization, losses and fake quantization.

import * as tf from "../../../src/index.ts";
import { type Call, type Case, type Cases, type Draw, each, int32 } from "./draw.ts";

type Attributes = NonNullable<Call[1]>;

/** An op's first result, which its gradient ops take or take the shape of. */
const forward = (name: string, ...call: Call): tf.Tensor => tf.execute(name, ...call)[0];

/** An input of 2 or 3 spatial axes in either layout, and how windows move over it. */
function windows(draw: Draw, rank: number, channelsFirst = draw.flag()) {
  const [batch, ...rest] = rank === 2 ? draw.images() : draw.volumes();
  const [space, channels] = [rest.slice(0, -1), rest[rank]];
  const arrange = (first: number, sizes: number[], last: number): number[] =>
    channelsFirst ? [first, last, ...sizes] : [first, ...sizes, last];
  const perAxis = (...choices: number[]): number[] =>
    arrange(
      1,
      space.map(() => draw.pick(...choices)),
      1,
    );
  const letters = "DHW".slice(-rank);
  return {
    input: draw.floats(arrange(batch, space, channels)),
    channels,
    perAxis,
    motion: { strides: perAxis(1, 2), padding: draw.pick("SAME", "VALID") },
    layout: { data_format: channelsFirst ? `NC${letters}` : `N${letters}C` },
  };
}

/** The three ops of one kind of convolution. `outputs` is the filter's last size. */
function convolutionCases(name: string, suffix: string, taps: number[], outputs: number): Cases {
  const parts = (draw: Draw) => {
    const { input, channels, motion, layout, perAxis } = windows(draw, taps.length);
    const step = draw.pick(1, 2);
    const filter = draw.floats([...taps, channels, ...draw.sizes(outputs)]);
    const attrs = { ...motion, ...layout, strides: perAxis(step), dilations: perAxis(1, 3 - step) };
    return { input, filter, attrs, upstream: draw.floats(forward(name, [input, filter], attrs).shape) };
  };
  return {
    [name]: (draw) => {
      const { input, filter, attrs } = parts(draw);
      return [[input, filter], attrs];
    },
    [`${name}BackpropInput${suffix}`]: (draw) => {
      const { input, filter, upstream, attrs } = parts(draw);
      return [[int32([...input.shape]), filter, upstream], attrs];
    },
    [`${name}BackpropFilter${suffix}`]: (draw) => {
      const { input, filter, upstream, attrs } = parts(draw);
      return [[input, int32([...filter.shape]), upstream], attrs];
    },
  };
}

interface Pooled {
  readonly input: tf.Tensor;
  readonly output: tf.Tensor;
  /** Gradients in the shapes of the input and of the output. */
  readonly tangent: tf.Tensor;
  readonly upstream: tf.Tensor;
}

/** A case for the pooling op `name`, or for one of its gradients. */
function pooling(name: string, operands: (pooled: Pooled) => tf.Tensor[]): Case {
  return (draw) => {
    const { input, motion, layout, perAxis } = windows(draw, name.endsWith("3D") ? 3 : 2);
    const attrs = { ...motion, ...layout, ksize: perAxis(2, 3) };
    const output = forward(name, [input], attrs);
    return [operands({ input, output, tangent: draw.floats(input.shape), upstream: draw.floats(output.shape) }), attrs];
  };
}

const averagePoolingCases = (name: string): Cases => ({
  [name]: pooling(name, ({ input }) => [input]),
  [`${name}Grad`]: pooling(name, ({ input, upstream }) => [int32([...input.shape]), upstream]),
});

const maxPoolingCases = (name: string): Record<string, Case> => ({
  [name]: pooling(name, ({ input }) => [input]),
  [`${name}Grad`]: pooling(name, ({ input, output, upstream }) => [input, output, upstream]),
  [`${name}GradGrad`]: pooling(name, ({ input, output, tangent }) => [input, output, tangent]),
});

/** The V2 ops take their window as inputs. */
const maxPoolingV2Cases = Object.fromEntries(
  Object.entries(maxPoolingCases("MaxPool")).map(([name, make]): [string, Case] => [
    `${name}V2`,
    (draw) => {
      const [inputs, { ksize, strides, ...attrs } = {}] = make(draw);
      return [[...inputs, ksize as number[], strides as number[]], attrs];
    },
  ]),
);

const argmaxPooling: Case = (draw) => {
  const { input, motion, perAxis } = windows(draw, 2, false);
  return [[input], { ...motion, ksize: perAxis(2, 3), include_batch_in_index: draw.flag() }];
};

const dilation: Case = (draw) => {
  const { input, channels, motion, perAxis } = windows(draw, 2, false);
  return [[input, draw.floats([3, 2, channels])], { ...motion, rates: perAxis(1, 2) }];
};

/** `count` vectors of positive statistics follow `images` tensors of one shape. */
function batchNorm(images: number, count: number): Case[] {
  return [false, true].map((is_training) => (draw) => {
    const { input, channels, layout } = windows(draw, 2);
    const vectors = Array.from({ length: count }, () => draw.floats([channels], 0.5, 1.5));
    return [
      [...Array.from({ length: images }, () => draw.floats(input.shape)), ...vectors],
      { ...layout, is_training },
    ];
  });
}

/** Long rows and short ones are reduced along different axes. */
function overRows(make: (draw: Draw, logits: tf.Tensor, rows: number, columns: number) => Call): Case[] {
  return [
    [37, 1001],
    [5001, 7],
  ].map((least) => (draw) => {
    const [rows, columns] = draw.sizes(...least);
    return make(draw, draw.floats([rows, columns], -9, 9), rows, columns);
  });
}

const neighbourhood = (draw: Draw): Attributes => ({
  depth_radius: draw.integer(1, 4),
  alpha: 0.3,
  beta: draw.pick(0.5, 0.75),
});

/** `count` tensors of one shape, then the least and the greatest value of their range: one, or one for each channel. */
function ranged(draw: Draw, count: number, perChannel: boolean): tf.Tensor[] {
  const shape = draw.matrix();
  const range = perChannel ? [shape[1]] : [];
  const tensors = Array.from({ length: count }, () => draw.floats(shape, -3, 3));
  return [...tensors, draw.floats(range, -2, -1), draw.floats(range, 1, 2)];
}

const levels = (draw: Draw): Attributes => ({ num_bits: draw.integer(4, 8), narrow_range: draw.flag() });

export const networks: Cases = {
  ...convolutionCases("Conv2D", "", [3, 2], 17),
  ...convolutionCases("Conv3D", "V2", [2, 3, 2], 9),
  ...convolutionCases("DepthwiseConv2dNative", "", [3, 3], 1),
  ...averagePoolingCases("AvgPool"),
  ...averagePoolingCases("AvgPool3D"),
  ...maxPoolingCases("MaxPool"),
  ...maxPoolingCases("MaxPool3D"),
  ...maxPoolingV2Cases,
  MaxPoolWithArgmax: argmaxPooling,
  MaxPoolGradWithArgmax(draw) {
    const [inputs, attrs] = argmaxPooling(draw);
    const [output, argmax] = tf.execute("MaxPoolWithArgmax", inputs, attrs);
    return [[...inputs, draw.floats(output.shape), argmax], attrs];
  },
  Dilation2D: dilation,
  ...each("Dilation2DBackpropInput Dilation2DBackpropFilter", (draw) => {
    const [inputs, attrs] = dilation(draw);
    return [[...inputs, draw.floats(forward("Dilation2D", inputs, attrs).shape)], attrs];
  }),
  ExtractImagePatches(draw) {
    const { input, motion, perAxis } = windows(draw, 2, false);
    return [[input], { ...motion, ksizes: perAxis(2, 3), rates: perAxis(1, 2) }];
  },
  ExtractVolumePatches(draw) {
    const { input, motion, perAxis } = windows(draw, 3, false);
    return [[input], { ...motion, ksizes: perAxis(2) }];
  },

  BiasAdd(draw) {
    const { input, channels, layout } = windows(draw, 2);
    return [[input, draw.floats([channels])], layout];
  },
  BiasAddV1(draw) {
    const shape = draw.matrix();
    return [[draw.floats(shape), draw.floats([shape[1]])]];
  },
  BiasAddGrad(draw) {
    const { input, layout } = windows(draw, 2);
    return [[input], layout];
  },
  ...each("FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", batchNorm(1, 4)),
  ...each("FusedBatchNormGrad FusedBatchNormGradV2", batchNorm(2, 3)),
  FusedBatchNormGradV3: batchNorm(2, 4),
  L2Loss: (draw) => [[draw.floats(draw.matrix())]],
  LRN: (draw) => [[draw.floats(draw.images())], neighbourhood(draw)],
  LRNGrad(draw) {
    const [input, attrs] = [draw.floats(draw.images()), neighbourhood(draw)];
    return [[draw.floats(input.shape), input, forward("LRN", [input], attrs)], attrs];
  },

  ...each(
    "Softmax LogSoftmax",
    overRows((_, logits) => [[logits]]),
  ),
  SoftmaxCrossEntropyWithLogits: overRows((draw, logits) => [[logits, draw.floats(logits.shape, 0, 1)]]),
  SparseSoftmaxCrossEntropyWithLogits: overRows((draw, logits, rows, columns) => [
    [logits, draw.indices([rows], columns)],
  ]),
  InTopK: overRows((draw, logits, rows, columns) => [[logits, draw.indices([rows], columns)], { k: columns >> 1 }]),
  InTopKV2: overRows((draw, logits, rows, columns) => [[logits, draw.indices([rows], columns), columns >> 1]]),

  FakeQuantWithMinMaxVars: (draw) => [ranged(draw, 1, false), levels(draw)],
  FakeQuantWithMinMaxVarsGradient: (draw) => [ranged(draw, 2, false), levels(draw)],
  FakeQuantWithMinMaxVarsPerChannel: (draw) => [ranged(draw, 1, true), levels(draw)],
  FakeQuantWithMinMaxVarsPerChannelGradient: (draw) => [ranged(draw, 2, true), levels(draw)],
  ...each("QuantizeAndDequantizeV2 QuantizeAndDequantizeV4", [
    (draw) => [ranged(draw, 1, false), { ...levels(draw), round_mode: "HALF_UP" }],
    (draw) => [ranged(draw, 1, true), { ...levels(draw), range_given: true, axis: 1 }],
  ]),
  QuantizeAndDequantizeV3: (draw) => [[...ranged(draw, 1, false), draw.integer(4, 8)]],
  QuantizeAndDequantizeV4Grad: (draw) => [ranged(draw, 2, true), { axis: 1 }],
};
