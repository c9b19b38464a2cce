// The op into which TensorFlow's optimizer for inference joins a resize, a mirrored padding and a convolution.

import { attr } from "../../core/attrs.ts";
import { defineOp } from "../define.ts";
import { paddedConvolution } from "../legacy/padded-convolution.ts";
import { Cast } from "../math/cast.ts";
import { ResizeBilinear } from "./resize.ts";

export const FusedResizeAndPadConv2D = defineOp("FusedResizeAndPadConv2D", {
  inputs: { input: "T", size: "int32", paddings: "int32", filter: "T" },
  outputs: paddedConvolution.outputs,
  attrs: {
    ...paddedConvolution.attrs,
    T: attr.type(["float16", "float32", "float64"]),
    resize_align_corners: attr.bool(false),
  },
  shape({ input, size, ...rest }, attrs) {
    const [{ shape }] = ResizeBilinear.op.infer([input, size], attrs);
    return paddedConvolution.shape({ input: { dtype: input.dtype, shape }, ...rest }, attrs);
  },
  expand({ input, size, ...rest }, attrs) {
    const resized = ResizeBilinear({ images: input, size }, { align_corners: attrs.resize_align_corners });
    return paddedConvolution.expand({ input: Cast({ x: resized }, { DstT: attrs.T }), ...rest }, attrs);
  },
});
