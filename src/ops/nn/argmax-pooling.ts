// Max pooling that also says where each maximum was, as a flat position in its image or in the whole batch.

import { checkedIndices, iota, scatter } from "../../compiler/builders.ts";
import { takeFromWinners, winningTaps } from "../../compiler/pooling.ts";
import { zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { indexTypes, realTypes } from "../../core/dtypes.ts";
import { mergeShapes, sizeOf, withRank } from "../../core/shape.ts";
import { defineOp } from "../define.ts";
import { pool2DAttrs, poolAxes, pooledShape } from "./pooling-geometry.ts";

const { ksize, strides, padding } = pool2DAttrs;
const include_batch_in_index = attr.bool(false);

export const MaxPoolWithArgmax = defineOp("MaxPoolWithArgmax", {
  inputs: { input: "T" },
  outputs: { output: "T", argmax: "Targmax" },
  attrs: {
    ksize,
    strides,
    Targmax: attr.type(indexTypes, "int64"),
    padding,
    include_batch_in_index,
    T: attr.type(realTypes),
  },
  shape({ input }, attrs) {
    const output = pooledShape(input.shape, 4, attrs);
    return { output, argmax: output };
  },
  lower({ input }, attrs) {
    const axes = poolAxes(input.shape, 4, attrs);
    const winners = winningTaps(input, axes);
    const positions = iota(attrs.include_batch_in_index ? input.shape : input.shape.with(0, 1));
    return {
      output: takeFromWinners(input, winners, axes),
      argmax: takeFromWinners(positions, winners, axes).cast(attrs.Targmax),
    };
  },
  gradient: {
    saves: ["input", "argmax"],
    input: ({ output: grad }, { input, argmax }, attrs) => MaxPoolGradWithArgmax({ input, grad, argmax }, attrs),
  },
});

export const MaxPoolGradWithArgmax = defineOp("MaxPoolGradWithArgmax", {
  inputs: { input: "T", grad: "T", argmax: "Targmax" },
  outputs: { output: "T" },
  attrs: { ksize, strides, padding, include_batch_in_index, Targmax: attr.type(indexTypes), T: attr.type(realTypes) },
  shape({ input, grad, argmax }, attrs) {
    const pooled = mergeShapes(grad.shape, pooledShape(input.shape, 4, attrs), "grad and the pooled input");
    mergeShapes(argmax.shape, pooled, "argmax and the pooled input");
    return withRank(input.shape, 4, "input");
  },
  lower({ input, grad, argmax }, attrs) {
    const imageSize = sizeOf(input.shape.slice(1));
    const positions = attrs.include_batch_in_index
      ? checkedIndices(argmax, input.size, "argmax")
      : checkedIndices(argmax, imageSize, "argmax").add(iota(argmax.shape, 0).mul(imageSize));
    return scatter("add", zeros(grad.dtype, [input.size]), positions, grad).reshape(input.shape);
  },
});
