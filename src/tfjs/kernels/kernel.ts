// What the tables of kernels share. A kernel takes TF.js's inputs and attributes, and calls our ops.

import { type DataType, upcastType } from "@tensorflow/tfjs-core";
import type { DType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { Cast } from "../../ops/math/cast.ts";

/** By TF.js's names. A kernel of any number of inputs has their positions as names. */
export type KernelInputs = Readonly<Record<string, Tensor>>;
export type TfjsKernel = (inputs: KernelInputs, attrs: never) => Tensor | readonly Tensor[];
export type Kernels = Readonly<Record<string, TfjsKernel>>;

export const cast = (x: Tensor, dtype: DType): Tensor => (x.dtype === dtype ? x : Cast({ x }, { DstT: dtype }));
export const float = (x: Tensor): Tensor => cast(x, "float32");
export const int64 = (x: Tensor): Tensor => cast(x, "int64");
/** TF.js does arithmetic on booleans. */
export const numeric = (x: Tensor): Tensor => (x.dtype === "bool" ? cast(x, "int32") : x);

/** The tensors in the widest of their dtypes. */
export function upcast(...tensors: Tensor[]): Tensor[] {
  const dtype = tensors.map((x) => x.dtype as DataType).reduce((a, b) => (a === b ? a : upcastType(a, b)));
  return tensors.map((x) => cast(x, dtype));
}

/** Calls a kernel. TF.js has no 64-bit integers, so results of that dtype are narrowed. */
export function runKernel(kernel: TfjsKernel, inputs: KernelInputs, attrs: object): Tensor[] {
  return [kernel(inputs, attrs as never)].flat().map((x) => (x.dtype === "int64" ? cast(x, "int32") : x));
}
