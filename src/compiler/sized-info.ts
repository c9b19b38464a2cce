// What is known of a tensor whose sizes, or whose few elements, may be symbolic.

import { type DType, isInteger, type Storage } from "../core/dtypes.ts";
import { fromNumbers, intsOf } from "../core/elements.ts";
import { type Dims, type PartialDims, partialSizeOf, type Shape } from "../core/shape.ts";
import { areConcrete, isSymbolic, pinAll, type Size } from "../core/size.ts";
import type { SizeBinding } from "../core/size-expressions.ts";
import { HostTensor, type TensorInfo } from "../core/tensor.ts";
import type { SizeConstantBuilder } from "./primitives.ts";
import { constant, sizeConstant, type Value } from "./value.ts";

/** As `TensorInfo`, which is `SizedInfo<number>`. */
export interface SizedInfo<S extends Size = Size> {
  readonly dtype: DType;
  readonly shape: PartialDims<S>;
  readonly value?: HostTensor;
  readonly partialValue?: readonly (NoInfer<S> | number | null)[];
  readonly content?: { readonly dtype: DType; readonly shape: PartialDims<S> };
}

export function isConcreteInfo(info: SizedInfo): info is TensorInfo {
  const { shape, partialValue, content } = info;
  return (!shape || areConcrete(shape)) && !partialValue?.some(isSymbolic) && !content?.shape?.some(isSymbolic);
}

/** The info with each number of its shape, elements and content changed, in that order. */
export function mapSizes<S extends Size>(info: SizedInfo, change: (size: Size) => S): SizedInfo<S> {
  const { dtype, shape, value, partialValue, content } = info;
  return {
    dtype,
    shape: shape?.map((size) => change(size)) ?? null,
    value,
    partialValue: partialValue?.map((part) => (part === null ? null : change(part))),
    content: content && { dtype: content.dtype, shape: content.shape?.map((size) => change(size)) ?? null },
  };
}

/** The numbers that `mapSizes` visits, added to the end of `sizes`. */
export function sizesOfInfo<S extends Size = number>(
  { shape, partialValue, content }: SizedInfo<S>,
  sizes: (S | number)[] = [],
): (S | number)[] {
  if (shape) for (let i = 0; i < shape.length; i++) sizes.push(shape[i]);
  if (partialValue) for (const part of partialValue) if (part !== null) sizes.push(part);
  if (content?.shape) for (let i = 0; i < content.shape.length; i++) sizes.push(content.shape[i]);
  return sizes;
}

/** Whether they differ in nothing but those numbers, and their values. */
export const haveSameStructure = (a: SizedInfo, b: SizedInfo): boolean =>
  a.dtype === b.dtype &&
  a.shape?.length === b.shape?.length &&
  a.content?.dtype === b.content?.dtype &&
  a.content?.shape?.length === b.content?.shape?.length &&
  a.partialValue?.length === b.partialValue?.length &&
  (a.partialValue?.every((part, i) => (part === null) === (b.partialValue?.[i] === null)) ?? true);

/** All the elements, if they are known as sizes. */
export function elementsOf<S extends Size>({ shape, partialValue }: SizedInfo<S>): Dims<S> | undefined {
  const isComplete = partialValue && !partialValue.includes(null) && partialSizeOf(shape) === partialValue.length;
  return isComplete ? (partialValue as Dims<S>) : undefined;
}

/** The info with a `value`, if its elements are all plain numbers. */
export function withValue<Info extends SizedInfo>(info: Info): Info | TensorInfo {
  const elements = info.value ? undefined : elementsOf(info);
  return elements && areConcrete(elements) ? fromNumbers(info.dtype, info.shape as Shape, elements).info() : info;
}

/** Whether it has a value, or one that follows from the symbols. */
export const isKnown = (info: SizedInfo): boolean =>
  info.value !== undefined || (elementsOf(info)?.some(isSymbolic) ?? false);

/** The info for one value of the symbols. Floats are not sizes, so they are left unknown. */
export function infoAt(info: SizedInfo, binding: SizeBinding): TensorInfo {
  const concrete = mapSizes(info, (size) => binding.evaluate(size));
  return isInteger(info.dtype) ? concrete : { ...concrete, partialValue: undefined };
}

/** A known tensor for one value of the symbols. */
export const valueAt = (info: SizedInfo, binding: SizeBinding): HostTensor =>
  info.value ?? fromNumbers(info.dtype, info.shape as Shape, binding.evaluateAll(elementsOf(info) as Dims));

const tensorOfSizes: SizeConstantBuilder = (sizes, dtype, shape) => fromNumbers(dtype, shape, sizes);

/** A known tensor as an operand of a lowering. */
export const constantOf = (info: SizedInfo): Value =>
  info.value
    ? constant(info.value)
    : sizeConstant(info.dtype, info.shape as Dims, elementsOf(info) as Dims, tensorOfSizes);

/** A constant input of a lowering that has symbolic elements. Reading its storage pins them; `sizesIn` does not. */
class TensorOfSizes extends HostTensor {
  readonly sizedInfo: SizedInfo;

  constructor(info: SizedInfo) {
    super(info.dtype, info.shape as Shape, undefined as unknown as Storage<DType>);
    this.sizedInfo = info;
    const get = (): unknown => fromNumbers(info.dtype, this.dims, pinAll(elementsOf(info) as Dims)).storage;
    Object.defineProperty(this, "storage", { get });
  }
}

/** A known tensor as a constant input of a lowering. */
export const tensorOf = (info: SizedInfo): HostTensor => info.value ?? new TensorOfSizes(info);

export const sizedInfoOf = (tensor: HostTensor): SizedInfo =>
  tensor instanceof TensorOfSizes ? tensor.sizedInfo : tensor.info();

/** The elements of a lowering's constant input, which may be symbolic. */
export const sizesIn = (tensor: HostTensor): Dims =>
  tensor instanceof TensorOfSizes ? (elementsOf(tensor.sizedInfo) as Dims) : intsOf(tensor);
