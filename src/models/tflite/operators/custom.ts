// The custom operators of common files: MediaPipe's, and those that come with TFLite.

import { dataLoss, unimplemented } from "../../../core/errors.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { viewOf } from "../../../formats/data-view.ts";
import { readOptionMap } from "../../../formats/tflite/custom-options.ts";
import { DepthToSpace, SpaceToDepth } from "../../../ops/array/blocks.ts";
import { Pack } from "../../../ops/array/joins.ts";
import { ExpandDims, Shape } from "../../../ops/array/shapes.ts";
import { add, mul, reshape } from "../../../ops/compose.ts";
import { Sign } from "../../../ops/math/arithmetic.ts";
import { Equal } from "../../../ops/math/comparison.ts";
import { SelectV2 } from "../../../ops/math/selection.ts";
import { Atan2 } from "../../../ops/math/trigonometry.ts";
import { MaxPoolWithArgmax } from "../../../ops/nn/argmax-pooling.ts";
import { AvgPool3D } from "../../../ops/nn/average-pooling.ts";
import { MaxPool3D } from "../../../ops/nn/max-pooling.ts";
import { ArgMax } from "../../../ops/reduction/positions.ts";
import { Max } from "../../../ops/reduction/reduce.ts";
import { AudioSpectrogram, Mfcc } from "../../../ops/signal/audio.ts";
import { cast } from "../quantization.ts";
import { type OperatorSite, type OperatorTable, onReals, sizesOf } from "../site.ts";
import { detectionPostProcess } from "./detection.ts";
import { transposedConvolution } from "./products.ts";

/** MediaPipe's options are the bytes of a C struct, which starts with int32s. */
function wordsOf({ operator: { customOptions } }: OperatorSite, count: number): number[] {
  if (customOptions.length < 4 * count)
    throw dataLoss(`its options have ${customOptions.length} bytes, but need ${4 * count}.`);
  return Array.from({ length: count }, (_, i) => viewOf(customOptions).getInt32(4 * i, true));
}

/** The padding's code in those structs. */
const SAME = 1;

function transposedWithBias(site: OperatorSite): Tensor {
  const [code, strideW, strideH] = wordsOf(site, 3);
  const [channels, height, width] = site.info(1).shape;
  const overhang = code === SAME ? [0, 0] : [height - strideH, width - strideW].map((size) => Math.max(0, size));
  const sizes = add(mul(Shape({ input: site.input(0) }), [1, strideH, strideW, 0]), [0, ...overhang, channels]);
  return transposedConvolution(
    site,
    sizes,
    { padding: code === SAME ? "SAME" : "VALID", strideH, strideW, activation: "NONE" },
    undefined,
  );
}

/** The side of the windows, which must be squares that tile the image. */
function tileSideOf(site: OperatorSite): number {
  const [, side, ...others] = wordsOf(site, 5);
  if (side < 2 || side > 16 || others.some((size) => size !== side))
    throw unimplemented("its windows must be squares that tile the image.");
  return side;
}

/** Also gives the position of each maximum within its window, as a float. */
function poolWithPositions(site: OperatorSite): Tensor[] {
  const side = tileSideOf(site);
  const tiles = SpaceToDepth({ input: site.input(0) }, { block_size: side });
  const input = reshape(tiles, Pack({ values: [...[0, 1, 2].map((axis) => sizesOf(tiles, axis)), side * side, -1] }));
  return [
    Max({ input, reduction_indices: [3] }),
    cast(ArgMax({ input, dimension: 3 }), site.operator.outputs[1]?.dtype),
  ];
}

function unpool(site: OperatorSite): Tensor {
  const side = tileSideOf(site);
  const [values, positions] = site.inputs.map((input) => ExpandDims({ input, dim: 3 }));
  const condition = Equal({ x: cast(positions, "int32"), y: Array.from({ length: side * side }, (_, i) => [i]) });
  const tiles = reshape(
    SelectV2({ condition, t: values, e: 0 }),
    mul(Shape({ input: site.input(0) }), [1, 1, 1, side * side]),
  );
  return DepthToSpace({ input: tiles }, { block_size: side });
}

const attrsLike =
  (defaults: Parameters<typeof readOptionMap>[1]) =>
  ({ operator }: OperatorSite) =>
    readOptionMap(operator.customOptions, defaults);

const WINDOW = { ksize: [], strides: [], padding: "VALID" };

export const CUSTOM_OPERATORS: OperatorTable = {
  atan2: onReals(Atan2),
  AudioSpectrogram: onReals(AudioSpectrogram, attrsLike({ window_size: 0, stride: 0, magnitude_squared: false })),
  AvgPool3D: onReals(AvgPool3D, attrsLike({ ...WINDOW, data_format: "NDHWC" })),
  Convolution2DTransposeBias: transposedWithBias,
  MaxPool3D: onReals(MaxPool3D, attrsLike({ ...WINDOW, data_format: "NDHWC" })),
  MaxPoolingWithArgmax2D: poolWithPositions,
  MaxPoolWithArgmax: onReals(MaxPoolWithArgmax, (site) => ({
    ...attrsLike({ ...WINDOW, include_batch_in_index: false })(site),
    Targmax: "int32",
  })),
  MaxUnpooling2D: unpool,
  Mfcc(site) {
    const defaults = {
      upper_frequency_limit: 4000,
      lower_frequency_limit: 20,
      filterbank_channel_count: 40,
      dct_coefficient_count: 13,
    };
    return Mfcc({ spectrogram: site.input(0), sample_rate: reshape(site.input(1), []) }, attrsLike(defaults)(site));
  },
  Sign: onReals(Sign),
  TFLite_Detection_PostProcess: detectionPostProcess,
};
