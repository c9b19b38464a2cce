// Resizing, suppression of boxes, and the Fourier transform.

import { add } from "../../../ops/compose.ts";
import { NonMaxSuppressionV4, NonMaxSuppressionV5 } from "../../../ops/image/detection.ts";
import { ResizeBilinear, ResizeNearestNeighbor } from "../../../ops/image/resize.ts";
import { Floor } from "../../../ops/math/rounding.ts";
import { RFFT2D } from "../../../ops/signal/fft.ts";
import { cast } from "../quantization.ts";
import { type OperatorTable, onStored } from "../site.ts";

const padded = () => ({ pad_to_max_output_size: true });

export const IMAGE_OPERATORS: OperatorTable = {
  NON_MAX_SUPPRESSION_V4: onStored(NonMaxSuppressionV4, padded),
  NON_MAX_SUPPRESSION_V5: onStored(NonMaxSuppressionV5, padded),
  RESIZE_BILINEAR(site) {
    const { align_corners, half_pixel_centers } = site.options("ResizeBilinear");
    const resized = ResizeBilinear(
      { images: site.input(0), size: site.input(1) },
      { align_corners, half_pixel_centers },
    );
    return site.output.dtype === "float32" ? resized : cast(Floor({ x: add(resized, 0.5) }), site.output.dtype);
  },
  RESIZE_NEAREST_NEIGHBOR: onStored(ResizeNearestNeighbor, "ResizeNearestNeighbor"),
  RFFT2D: onStored(RFFT2D),
};
