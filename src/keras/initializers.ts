import { truncatedNormal, uniform } from "../api/random/index.ts";
import { fromValues } from "../core/create.ts";
import type { FloatDType } from "../core/dtypes.ts";
import { type Shape, sizeOf } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import { Fill } from "../ops/array/shapes.ts";
import { lookUp } from "./names.ts";

export type InitializerName = "zeros" | "ones" | "glorot_uniform" | "glorot_normal" | "he_uniform" | "he_normal";

/** An initializer by name, or a function that makes a weight's first value. */
export type InitializerLike = InitializerName | ((shape: Shape, dtype: FloatDType) => Tensor);

type Initialize = Exclude<InitializerLike, string>;

/** The standard deviation of a standard normal that is cut off at two. */
const TRUNCATED_DEVIATION = 0.8796256610342398;

const filled =
  (value: number): Initialize =>
  (shape, dtype) =>
    Fill({ dims: fromValues(shape, "int32"), value: fromValues(value, dtype) });

/** A kernel's last two axes are its inputs and outputs, and any before them are its window. */
function fansOf(shape: Shape): [number, number] {
  if (shape.length < 2) return [shape[0] ?? 1, shape[0] ?? 1];
  const window = sizeOf(shape.slice(0, -2));
  return [window * shape[shape.length - 2], window * shape[shape.length - 1]];
}

function scaled(distribution: "uniform" | "normal", variance: (fanIn: number, fanOut: number) => number): Initialize {
  return (shape, dtype) => {
    const deviation = Math.sqrt(variance(...fansOf(shape)));
    const limit = Math.sqrt(3) * deviation;
    if (distribution === "uniform") return uniform(shape, { dtype, minval: -limit, maxval: limit });
    return truncatedNormal(shape, { dtype, stddev: deviation / TRUNCATED_DEVIATION });
  };
}

const glorot = (fanIn: number, fanOut: number): number => 2 / Math.max(2, fanIn + fanOut);
const he = (fanIn: number): number => 2 / Math.max(1, fanIn);

const INITIALIZERS: Record<InitializerName, Initialize> = {
  zeros: filled(0),
  ones: filled(1),
  glorot_uniform: scaled("uniform", glorot),
  glorot_normal: scaled("normal", glorot),
  he_uniform: scaled("uniform", he),
  he_normal: scaled("normal", he),
};

export function getInitializer(initializer: InitializerLike): Initialize {
  return typeof initializer === "function" ? initializer : lookUp(INITIALIZERS, initializer, "initializer");
}
