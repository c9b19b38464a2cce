// Colours, resizing, cropping and warping.

import * as tf from "../../../src/index.ts";
import { type Call, type Case, type Cases, type Draw, each } from "./draw.ts";

const colours = (draw: Draw): tf.Tensor => draw.floats([...draw.sizes(3, 61, 67), 3], 0, 1);

/** Images, and a size that is larger on one axis and smaller on the other. */
function resizing(draw: Draw) {
  const [batch, height, width, channels] = draw.sizes(3, 41, 59, draw.pick(3, 5));
  const size = draw.sizes(67, 37);
  return {
    images: draw.floats([batch, height, width, channels]),
    size,
    resized: draw.floats([batch, ...size, channels]),
  };
}

const grid = (draw: Draw): Call[1] => draw.pick<Call[1]>({}, { align_corners: true }, { half_pixel_centers: true });
const filter = (draw: Draw): Call[1] => ({
  kernel_type: draw.pick("lanczos3", "triangle", "keyscubic"),
  antialias: draw.flag(),
});
const SCALE_AND_TRANSLATION = [
  [1.5, 0.625],
  [0.25, -1.5],
];

/** Some boxes reach outside their image. */
function cropping(draw: Draw) {
  const { images } = resizing(draw);
  const [count, ...size] = draw.sizes(17, 23, 29);
  const boxes = [draw.floats([count, 4], -0.1, 1.1), draw.integers([count], 0, images.shape[0])];
  return { images, boxes, size, crops: draw.floats([count, ...size, images.shape[3]]) };
}

function warping(...fill: number[]): Case[] {
  return ["NEAREST", "BILINEAR"].map((interpolation) => (draw) => {
    const { images, size } = resizing(draw);
    const [a, b, c, d] = draw.numbers([4], -0.4, 0.4);
    const transform = tf.tensor([[1 + a, b, -7.3, c, 1 + d, 5.1, 0.001, 0.002]]);
    return [
      [images, transform, size, ...fill],
      { interpolation, fill_mode: draw.pick("CONSTANT", "REFLECT", "WRAP", "NEAREST") },
    ];
  });
}

export const images: Cases = {
  ...each("RGBToHSV HSVToRGB", (draw) => [[colours(draw)]]),
  AdjustHue: (draw) => [[colours(draw), draw.floats([])]],
  ...each("AdjustSaturation AdjustContrastv2", (draw) => [[colours(draw), draw.floats([], 0.2, 2)]]),

  ...each("ResizeBilinear ResizeBicubic ResizeNearestNeighbor", (draw) => {
    const { images, size } = resizing(draw);
    return [[images, size], grid(draw)];
  }),
  ...each("ResizeBilinearGrad ResizeBicubicGrad", (draw) => {
    const { images, resized } = resizing(draw);
    return [[resized, images], grid(draw)];
  }),
  ResizeNearestNeighborGrad(draw) {
    const { images, resized } = resizing(draw);
    return [[resized, images.shape.slice(1, 3)], grid(draw)];
  },
  ResizeArea(draw) {
    const { images, size } = resizing(draw);
    return [[images, size], { align_corners: draw.flag() }];
  },
  ScaleAndTranslate(draw) {
    const { images, size } = resizing(draw);
    return [[images, size, ...SCALE_AND_TRANSLATION], filter(draw)];
  },
  ScaleAndTranslateGrad(draw) {
    const { images, resized } = resizing(draw);
    return [[resized, images, ...SCALE_AND_TRANSLATION], filter(draw)];
  },

  CropAndResize(draw) {
    const { images, boxes, size } = cropping(draw);
    return [[images, ...boxes, size], { method: draw.pick("bilinear", "nearest"), extrapolation_value: 0.5 }];
  },
  CropAndResizeGradImage(draw) {
    const { images, boxes, crops } = cropping(draw);
    return [[crops, ...boxes, [...images.shape]], { T: "float32", method: draw.pick("bilinear", "nearest") }];
  },
  CropAndResizeGradBoxes(draw) {
    const { images, boxes, crops } = cropping(draw);
    return [[crops, images, ...boxes]];
  },
  ImageProjectiveTransformV2: warping(),
  ImageProjectiveTransformV3: warping(0.5),
};
