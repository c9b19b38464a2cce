// Copies between TF.js's tensors and ours.

import * as tfjs from "@tensorflow/tfjs";
import { type DType, isComplex, isFloat, isInteger } from "../../core/dtypes.ts";
import { fromNumbers, fromStrings, numbersOf, stringsOf } from "../../core/elements.ts";
import { unimplemented } from "../../core/errors.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";

/** The nearest of TF.js's five dtypes. */
export function nearestDType(dtype: DType): tfjs.DataType {
  if (dtype === "bool" || dtype === "string") return dtype;
  if (isInteger(dtype)) return "int32";
  if (isFloat(dtype)) return "float32";
  if (isComplex(dtype)) return "complex64";
  throw unimplemented(`TF.js has no dtype for ${dtype}.`);
}

export function toTfjs<T extends tfjs.Tensor = tfjs.Tensor>(tensor: Tensor): T {
  const [host, dtype] = [tensor.host(), nearestDType(tensor.dtype)];
  const values = dtype === "string" ? stringsOf(host) : fromNumbers(dtype, host.dims, numbersOf(host)).storage;
  return tfjs.engine().makeTensor(values as tfjs.TypedArray, [...host.dims], dtype) as T;
}

/** It gets `dtype` if TF.js shows that as the tensor's own. Any other dtype stays, for the receiver to refuse. */
export function fromTfjs<D extends DType>(tensor: tfjs.Tensor, dtype: D): HostTensor<D> {
  const values = tfjs.engine().readSync(tensor.dataId);
  const isConverted = nearestDType(dtype) === tensor.dtype;
  if (tensor.dtype === "string") return fromStrings([...tensor.shape], values as Uint8Array[]) as HostTensor<D>;
  return fromNumbers(isConverted ? dtype : tensor.dtype, [...tensor.shape], values as tfjs.TypedArray) as HostTensor<D>;
}
