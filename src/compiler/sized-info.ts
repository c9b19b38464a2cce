// What is known of a tensor whose sizes, or whose few elements, may be symbolic.

import type { DType, Storage } from "../core/dtypes.ts";
import { fromNumbers, intsOf } from "../core/elements.ts";
import { type Dims, type PartialDims, partialSizeOf, type Shape } from "../core/shape.ts";
import { areConcrete, isSymbolic, pinAll, type Size } from "../core/size.ts";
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

/** The numbers that `mapSizes` visits. */
export const sizesOfInfo = <S extends Size>({ shape, partialValue, content }: SizedInfo<S>): (S | number)[] => [
  ...(shape ?? []),
  ...(partialValue?.filter((part) => part !== null) ?? []),
  ...(content?.shape ?? []),
];

/** All the elements, if they are known as sizes. */
export function elementsOf<S extends Size>({ shape, partialValue }: SizedInfo<S>): Dims<S> | undefined {
  const isComplete = partialValue && !partialValue.includes(null) && partialSizeOf(shape) === partialValue.length;
  return isComplete ? (partialValue as Dims<S>) : undefined;
}

/** The info with a `value`, if its elements are all known. */
export function withValue(info: TensorInfo): TensorInfo {
  const elements = info.value ? undefined : elementsOf(info);
  return elements ? fromNumbers(info.dtype, info.shape as Shape, elements).info() : info;
}

/** Whether it is the same in all runs with the same sizes. */
export const isKnown = (info: SizedInfo): boolean => info.value !== undefined || elementsOf(info) !== undefined;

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
