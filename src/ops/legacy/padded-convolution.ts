// What the two ops that mirror an image's edges and then convolve it share. This file registers no op.

import { attr } from "../../core/attrs.ts";
import { floatTypes } from "../../core/dtypes.ts";
import type { PartialShape } from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { MirrorPad } from "../array/pads.ts";
import type { AttrValues } from "../definition.ts";
import { Conv2D } from "../nn/convolution.ts";

type Operands<T> = Readonly<Record<"input" | "paddings" | "filter", T>>;

const attrs = {
  T: attr.type(floatTypes),
  mode: attr.oneOf(["REFLECT", "SYMMETRIC"]),
  strides: attr.ints(),
  padding: attr.oneOf(["SAME", "VALID"]),
};

export const paddedConvolution = {
  outputs: { output: "T" },
  attrs,
  shape({ input, paddings, filter }: Operands<TensorInfo>, given: AttrValues<typeof attrs>): PartialShape {
    const defaults = Object.entries(Conv2D.op.attrs).map(([name, spec]) => [name, spec.default]);
    const [padded] = MirrorPad.op.infer([input, paddings], given);
    return Conv2D.op.infer([padded, filter], { ...Object.fromEntries(defaults), ...given })[0].shape;
  },
  expand: (
    { input, paddings, filter }: Operands<Tensor>,
    { mode, strides, padding }: AttrValues<typeof attrs>,
  ): Tensor => Conv2D({ input: MirrorPad({ input, paddings }, { mode }), filter }, { strides, padding }),
} as const;
