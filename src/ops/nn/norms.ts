// Ops built on sums of squares: the L2 loss and local response normalization.

import { pad } from "../../compiler/builders.ts";
import type { Value } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { floatTypes } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, mergeShapes, type PartialShape, type Shape, sizeOf, withRank } from "../../core/shape.ts";
import { equals, pin } from "../../core/size.ts";
import { mul } from "../compose.ts";
import { defineOp } from "../define.ts";
import type { AttrValues } from "../definition.ts";

export const L2Loss = defineOp("L2Loss", {
  inputs: { t: "T" },
  outputs: { output: "T" },
  attrs: { T: attr.type(floatTypes) },
  symbolic: true,
  shape: () => [],
  lower: ({ t }) => t.square().mul(0.5).sum(indicesUpTo(t.rank)),
  gradient: { saves: ["t"], t: (upstream, { t }) => mul(t, upstream) },
});

const responseAttrs = {
  depth_radius: attr.int(5),
  bias: attr.float(1),
  alpha: attr.float(1),
  beta: attr.float(0.5),
  T: attr.type(["float16", "bfloat16", "float32"], "float32"),
};
type ResponseAttrs = AttrValues<typeof responseAttrs>;

function responseShape(input: PartialShape, { depth_radius }: ResponseAttrs): Shape {
  if (depth_radius < 0) throw invalidArgument(`depth_radius must not be negative, but is ${depth_radius}.`);
  return withRank(input, 4, "the input");
}

/** For each element, the sum over the channels within `depthRadius` of it. */
function neighbourSums(x: Value, depthRadius: number): Value {
  if (equals(x.count, 0)) return x;
  const channels = pin(x.dims[3]);
  const [rows, radius] = [sizeOf(x.dims.slice(0, 3)), Math.min(depthRadius, channels - 1)];
  const padded = pad(x.reshape([rows, channels]), [
    [0, 0],
    [radius, radius],
  ]);
  const neighbours = padded.view({
    shape: [rows, 2 * radius + 1, channels],
    strides: [padded.dims[1], 1, 1],
    offset: 0,
  });
  return neighbours.sum([1]).reshape(x.dims);
}

function energyOf(x: Value, { depth_radius, alpha, bias }: ResponseAttrs): Value {
  return neighbourSums(x.square(), depth_radius).mul(alpha).add(bias);
}

export const LRN = defineOp("LRN", {
  inputs: { input: "T" },
  outputs: { output: "T" },
  attrs: responseAttrs,
  shape: ({ input }, attrs) => responseShape(input.shape, attrs),
  lower: ({ input }, attrs) => input.mul(energyOf(input, attrs).combine("pow", -attrs.beta)),
  gradient: {
    saves: ["input", "output"],
    input: (input_grads, { input, output }, attrs) =>
      LRNGrad({ input_grads, input_image: input, output_image: output }, attrs),
  },
});

export const LRNGrad = defineOp("LRNGrad", {
  inputs: { input_grads: "T", input_image: "T", output_image: "T" },
  outputs: { output: "T" },
  attrs: responseAttrs,
  shape({ input_grads, input_image, output_image }, attrs) {
    const shape = mergeShapes(input_grads.shape, input_image.shape, "input_grads and input_image");
    return responseShape(mergeShapes(shape, output_image.shape, "input_image and output_image"), attrs);
  },
  lower({ input_grads: upstream, input_image: x, output_image: y }, attrs) {
    const { depth_radius, alpha, beta } = attrs;
    const energy = energyOf(x, attrs);
    const throughEnergy = neighbourSums(upstream.mul(y).div(energy), depth_radius).mul(x.mul(2 * alpha * beta));
    return upstream.mul(energy.combine("pow", -beta)).sub(throughEnergy);
  },
});
