// The checks that stateful and stateless random ops share.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import { invalidArgument } from "../../core/errors.ts";
import { type PartialDims, type Shape, UNKNOWN, withRank } from "../../core/shape.ts";
import type { Size } from "../../core/size.ts";
import type { TensorInfo } from "../../core/tensor.ts";
import { knownScalar, shapeFrom } from "../inference.ts";

export function integersShape<S extends Size = number>({
  shape,
  minval,
  maxval,
}: Record<"shape" | "minval" | "maxval", SizedInfo<S>>): PartialDims<S> {
  withRank(minval.shape, 0, "minval");
  withRank(maxval.shape, 0, "maxval");
  return shapeFrom(shape, "shape");
}

export function categoricalShape({ logits, num_samples }: Record<"logits" | "num_samples", TensorInfo>): Shape {
  const [batch, classes] = withRank(logits.shape, 2, "logits");
  const samples = knownScalar(num_samples, "num_samples");
  if (classes === 0) throw invalidArgument("logits must have at least one class, but has none.");
  if (samples !== undefined && samples < 0)
    throw invalidArgument(`num_samples must not be negative, but is ${samples}.`);
  return [batch, samples ?? UNKNOWN];
}
