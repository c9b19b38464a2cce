// Resizing, warping and drawing images, and non-max suppression.

import * as tfjs from "@tensorflow/tfjs-core";
import { pixelsOf } from "../../api/browser/pixels.ts";
import { unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ReverseV2 } from "../../ops/array/reorder.ts";
import { onesLike } from "../../ops/compose.ts";
import { CropAndResize } from "../../ops/image/crop.ts";
import { NonMaxSuppressionV3, NonMaxSuppressionV4, NonMaxSuppressionV5 } from "../../ops/image/detection.ts";
import { ImageProjectiveTransformV3 } from "../../ops/image/projective.ts";
import {
  ResizeBilinear,
  ResizeBilinearGrad,
  ResizeNearestNeighbor,
  ResizeNearestNeighborGrad,
} from "../../ops/image/resize.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { cast, float, type KernelInputs, type Kernels, numeric } from "./kernel.ts";

const sampling = ({ alignCorners, halfPixelCenters }: tfjs.ResizeBilinearAttrs) => ({
  align_corners: Boolean(alignCorners),
  half_pixel_centers: Boolean(halfPixelCenters),
});

const FILL_MODES = { constant: "CONSTANT", reflect: "REFLECT", wrap: "WRAP", nearest: "NEAREST" } as const;

function transform(image: Tensor, transforms: Tensor | number[][], attrs: tfjs.TransformAttrs): Tensor {
  const { interpolation, fillMode, fillValue, outputShape = image.dims.slice(1, 3) } = attrs;
  const result = ImageProjectiveTransformV3(
    { images: float(image), transforms, output_shape: outputShape, fill_value: fillValue },
    { interpolation: interpolation === "nearest" ? "NEAREST" : "BILINEAR", fill_mode: FILL_MODES[fillMode] },
  );
  return cast(result, image.dtype);
}

export const imageKernels: Kernels = {
  CropAndResize: ({ image, boxes, boxInd }, { cropSize, method, extrapolationValue }: tfjs.CropAndResizeAttrs) =>
    CropAndResize(
      { image: numeric(image), boxes, box_ind: boxInd, crop_size: Int32Array.from(cropSize) },
      { method, extrapolation_value: extrapolationValue },
    ),
  FlipLeftRight: ({ image }) => ReverseV2({ tensor: image, axis: [2] }),
  ResizeBilinear: ({ images }, attrs: tfjs.ResizeBilinearAttrs) =>
    ResizeBilinear({ images: numeric(images), size: Int32Array.from(attrs.size) }, sampling(attrs)),
  ResizeBilinearGrad: ({ images, dy }, attrs: tfjs.ResizeBilinearGradAttrs) =>
    ResizeBilinearGrad({ grads: dy, original_image: float(images) }, sampling(attrs)),
  ResizeNearestNeighbor: ({ images }, attrs: tfjs.ResizeNearestNeighborAttrs) =>
    ResizeNearestNeighbor({ images: numeric(images), size: Int32Array.from(attrs.size) }, sampling(attrs)),
  ResizeNearestNeighborGrad: ({ images, dy }, attrs: tfjs.ResizeNearestNeighborGradAttrs) =>
    ResizeNearestNeighborGrad({ grads: dy, size: images.dims.slice(1, 3) }, sampling(attrs)),
  Transform: ({ image, transforms }, attrs: tfjs.TransformAttrs) => transform(image, transforms, attrs),
};

const suppression = ({ boxes, scores }: KernelInputs, attrs: tfjs.NonMaxSuppressionV3Attrs) => ({
  boxes: float(boxes),
  scores: float(scores),
  max_output_size: Math.trunc(attrs.maxOutputSize),
  iou_threshold: attrs.iouThreshold,
  score_threshold: attrs.scoreThreshold,
});

export const immediateImageKernels: Kernels = {
  NonMaxSuppressionV3: (inputs, attrs: tfjs.NonMaxSuppressionV3Attrs) =>
    NonMaxSuppressionV3(suppression(inputs, attrs)),
  NonMaxSuppressionV4(inputs, attrs: tfjs.NonMaxSuppressionV4Attrs) {
    const pad_to_max_output_size = Boolean(attrs.padToMaxOutputSize);
    const results = NonMaxSuppressionV4(suppression(inputs, attrs), { pad_to_max_output_size });
    return [results.selected_indices, results.valid_outputs];
  },
  NonMaxSuppressionV5(inputs, attrs: tfjs.NonMaxSuppressionV5Attrs) {
    const results = NonMaxSuppressionV5({ ...suppression(inputs, attrs), soft_nms_sigma: attrs.softNmsSigma });
    return [results.selected_indices, results.selected_scores];
  },
  // The angle is an attribute, so recording this would compile a plan for every angle.
  RotateWithOffset({ image }, { radians, fillValue, center }: tfjs.RotateWithOffsetAttrs) {
    const [, height, width, channels] = image.dims;
    const [x, y] = tfjs.backend_util.getImageCenter(center, height, width);
    const [cos, sin] = [Math.cos(radians), Math.sin(radians)];
    const matrix = [[cos, -sin, x - x * cos + y * sin, sin, cos, y - x * sin - y * cos, 0, 0]];
    const rotate = (source: Tensor, fill: number): Tensor =>
      transform(source, matrix, { interpolation: "nearest", fillMode: "constant", fillValue: fill });
    if (typeof fillValue === "number") return rotate(image, fillValue);
    const condition = cast(rotate(onesLike(image), 0), "bool");
    return SelectV2({ condition, t: rotate(image, 0), e: [...fillValue, 255].slice(0, channels) });
  },
  Draw({ image }, { canvas, options }: tfjs.DrawAttrs) {
    const { contextType = "2d", contextAttributes } = options?.contextOptions ?? {};
    const context = contextType === "2d" && canvas.getContext(contextType, contextAttributes);
    if (!context) throw unimplemented(`only a canvas with a 2d context can be drawn on, not one with ${contextType}.`);
    [canvas.height, canvas.width] = image.dims;
    const pixels = pixelsOf(image.host(), options?.imageOptions?.alpha);
    (context as CanvasRenderingContext2D).putImageData(new ImageData(pixels, canvas.width, canvas.height), 0, 0);
    return [];
  },
};
