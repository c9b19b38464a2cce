// Type promotion for operands, by the rules of `keras.ops` or of TensorFlow.

import { cast } from "../../api/math/index.ts";
import { fromValues, impliedDType } from "../../core/create.ts";
import { type DType, dtypes, isFloat, isInteger } from "../../core/dtypes.ts";
import { Tensor } from "../../core/tensor.ts";
import { floatx } from "../dtype-policy.ts";

/** Whether the numbers in a call are Python's ints, or any of them is a float. */
export type NumberKind = "int" | "float";

/** Converts tensors, numbers and lists of numbers to tensors of one dtype. */
export type Promotion = (values: readonly unknown[], numbers: NumberKind) => Tensor[];

export const castTo = (x: Tensor, dtype: DType | undefined): Tensor =>
  !dtype || x.dtype === dtype ? x : cast(x, dtype);

export const toFloat = (x: Tensor): Tensor => (isInteger(x.dtype) || x.dtype === "bool" ? cast(x, floatx()) : x);

export const toBool = (x: Tensor): Tensor => castTo(x, "bool");
export const boolsAsInts = (x: Tensor): Tensor => (x.dtype === "bool" ? cast(x, "int32") : x);

/** Sums and products of small integers have 32 bits. */
export const widened = (x: Tensor): Tensor =>
  isInteger(x.dtype) && dtypes[x.dtype].bytes < 4
    ? cast(x, x.dtype.startsWith("u") ? "uint32" : "int32")
    : boolsAsInts(x);

const kindOrder = (dtype: DType): number => (dtype === "bool" ? 0 : isInteger(dtype) ? 1 : isFloat(dtype) ? 2 : 3);

/** The narrowest dtype that holds the values of both. As in Keras, any float holds any integer. */
function commonDType(a: DType, b: DType): DType {
  if (a === b) return a;
  if (kindOrder(a) !== kindOrder(b)) return kindOrder(a) > kindOrder(b) ? a : b;
  const [narrow, wide] = dtypes[a].bytes <= dtypes[b].bytes ? [a, b] : [b, a];
  if (!isInteger(a)) return dtypes[a].bytes === dtypes[b].bytes ? "float32" : wide;
  const [unsigned, ...others] = [narrow, wide].filter((dtype) => dtype.startsWith("u"));
  if (!unsigned || others.length > 0 || dtypes[unsigned].bytes < dtypes[wide].bytes) return wide;
  return unsigned === "uint64" ? "float32" : (`int${16 * dtypes[unsigned].bytes}` as DType);
}

/** The dtype that TensorFlow infers for a Python value by itself. */
function ownDType(value: unknown, numbers: NumberKind): DType {
  if (value instanceof Tensor) return value.dtype;
  const implied = impliedDType(value);
  if (implied === "bool" || implied === "string") return implied;
  if (numbers === "float") return floatx();
  return ([value].flat(Infinity) as number[]).every((entry) => entry >= -(2 ** 31) && entry < 2 ** 31)
    ? "int32"
    : "int64";
}

export const toTensor = (value: unknown, numbers: NumberKind): Tensor =>
  value instanceof Tensor ? value : fromValues(value, ownDType(value, numbers));

/** A number goes straight to a float dtype, so that float64 keeps its digits. An integer dtype wraps it around. */
export const promoteTo = (value: unknown, dtype: DType, numbers: NumberKind): Tensor =>
  value instanceof Tensor || kindOrder(dtype) < 2 ? castTo(toTensor(value, numbers), dtype) : fromValues(value, dtype);

/** Plain numbers take the tensors' dtype, unless that is of a lower kind, such as an integer dtype beside 2.0. */
function promoteBeside(isTyped: (value: unknown) => boolean): Promotion {
  return (values, numbers) => {
    const dtypeOf = (some: readonly unknown[]): DType =>
      some.map((value) => ownDType(value, numbers)).reduce(commonDType, "bool");
    const [typed, all] = [dtypeOf(values.filter(isTyped)), dtypeOf(values)];
    const dtype = kindOrder(all) > kindOrder(typed) ? all : typed;
    return values.map((value) => promoteTo(value, dtype, numbers));
  };
}

/** Arithmetic in `keras.ops`, where a lone number adapts to the other operands, and a list is a tensor. */
export const promoteWeakly: Promotion = promoteBeside((value) => typeof value === "object");

/** Comparisons and some other functions of `keras.ops`, which make a tensor of every operand first. */
export const promoteStrongly: Promotion = (values, numbers) =>
  promoteWeakly(
    values.map((value) => toTensor(value, numbers)),
    numbers,
  );

/** TensorFlow, where all plain values adapt. Its tensors differ in dtype only where mixed precision ran in float32. */
export const promoteAsTensorFlow: Promotion = promoteBeside((value) => value instanceof Tensor);
