// Ops that reduce any set of axes to one value.

import type { SizedInfo } from "../../compiler/sized-info.ts";
import type { Value } from "../../compiler/value.ts";
import { type AttrSpec, attr } from "../../core/attrs.ts";
import {
  type DType,
  indexTypes,
  isBig,
  isComplex,
  isFloat,
  isInexact,
  numericOrQuantizedTypes,
  quantizedTypes,
  realPartOf,
  realTypes,
} from "../../core/dtypes.ts";
import { intsOf } from "../../core/elements.ts";
import { type Dims, type PartialDims, partialSizeOf, sizeOf, UNKNOWN, unknownShape } from "../../core/shape.ts";
import { greatest, isSymbolic, pin } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { distinctAxes, partsOf } from "../array/inference.ts";
import { defineOp } from "../define.ts";
import { knownInts } from "../inference.ts";
import { extremeGradient, meanGradient, normGradient, productGradient, sumGradient } from "./gradients.ts";

interface Inputs<Data, Axes> {
  readonly input: Data;
  readonly reduction_indices: Axes;
}

interface Attrs {
  readonly keep_dims: boolean;
}

type Reducer = (x: Value, axes: readonly number[], keepDims: boolean) => Value;

function reducedShape(
  { input: { shape }, reduction_indices }: Inputs<SizedInfo, SizedInfo>,
  { keep_dims }: Attrs,
): PartialDims {
  if (!shape) return null;
  const given = knownInts(reduction_indices);
  if (!given) {
    const count = keep_dims ? 0 : pin(partialSizeOf(reduction_indices.shape));
    return count === UNKNOWN || count > shape.length ? null : unknownShape(shape.length - count);
  }
  const axes = distinctAxes(given, shape.length, "reduction_indices");
  return keep_dims
    ? shape.map((size, axis) => (axes.includes(axis) ? 1 : size))
    : shape.filter((_, axis) => !axes.includes(axis));
}

/** The parts of a reduction's definition other than its gradient. */
function reduction<const Type extends string, A>(type: Type, typeAttrs: A, reduce: Reducer) {
  return {
    inputs: { input: type, reduction_indices: "Tidx" },
    outputs: { output: type },
    attrs: { keep_dims: attr.bool(false), ...typeAttrs, Tidx: attr.type(indexTypes, "int32") },
    symbolic: true,
    shape: reducedShape,
    constantInputs: ["reduction_indices"],
    lower: ({ input, reduction_indices }: Inputs<Value, HostTensor>, { keep_dims }: Attrs): Value =>
      reduce(input, distinctAxes(intsOf(reduction_indices), input.rank, "reduction_indices"), keep_dims),
  } as const;
}

const numbers: { T: AttrSpec<DType> } = { T: attr.type(numericOrQuantizedTypes) };
const orderedNumbers: { T: AttrSpec<DType> } = { T: attr.type([...realTypes, ...quantizedTypes]) };

const smallest: Reducer = (x, axes, keepDims) => x.reduce("min", axes, keepDims);
const largest: Reducer = (x, axes, keepDims) => x.reduce("max", axes, keepDims);

const average: Reducer = (x, axes, keepDims) => {
  // TensorFlow sums integers in 64 bits, so that a mean does not overflow.
  const wide = isInexact(x.dtype) || isBig(x.dtype) ? x : x.cast("int64");
  const count = sizeOf(axes.map((axis) => x.dims[axis]));
  // In TensorFlow the mean of nothing is NaN for floats, but zero for integers and complex numbers.
  const divisor = isFloat(x.dtype) ? count : greatest(count, 1);
  return wide.sum(axes, keepDims).div(divisor).cast(x.dtype);
};

const euclideanNorm: Reducer = (x, axes, keepDims) => {
  const squares = isComplex(x.dtype)
    ? x.bitcast(realPartOf(x.dtype)).cast("float64").square().sum([x.rank])
    : x.square();
  const total = squares.sum(axes, keepDims);
  return (isFloat(total.dtype) ? total : total.cast("float64")).sqrt().cast(x.dtype);
};

export const Sum = defineOp("Sum", {
  ...reduction("T", numbers, (x, axes, keepDims) => x.sum(axes, keepDims)),
  gradient: {
    saves: ["reduction_indices"],
    input: (upstream, forward, attrs) => sumGradient(upstream, forward, attrs),
  },
});

export const Mean = defineOp("Mean", {
  ...reduction("T", numbers, average),
  gradient: {
    saves: ["reduction_indices"],
    input: (upstream, forward, attrs) => meanGradient(upstream, forward, attrs),
  },
});

export const Prod = defineOp("Prod", {
  ...reduction("T", numbers, (x, axes, keepDims) => x.reduce("mul", axes, keepDims)),
  // The number of elements, from a symbolic shape.
  partialValue({ input, reduction_indices }) {
    const sizes = input.shape?.length === 1 && input.partialValue?.some(isSymbolic) ? partsOf(input) : undefined;
    return sizes && !sizes.includes(null) && knownInts(reduction_indices)?.length === 1
      ? [sizeOf(sizes as Dims)]
      : undefined;
  },
  gradient: {
    saves: ["input", "reduction_indices"],
    input: (upstream, forward, attrs) => productGradient(upstream, forward, attrs),
  },
});

export const Max = defineOp("Max", {
  ...reduction("T", orderedNumbers, largest),
  gradient: {
    saves: ["input", "reduction_indices", "output"],
    input: (upstream, forward, attrs) => extremeGradient(upstream, forward, attrs),
  },
});

export const Min = defineOp("Min", {
  ...reduction("T", orderedNumbers, smallest),
  gradient: {
    saves: ["input", "reduction_indices", "output"],
    input: (upstream, forward, attrs) => extremeGradient(upstream, forward, attrs),
  },
});

export const EuclideanNorm = defineOp("EuclideanNorm", {
  ...reduction("T", numbers, euclideanNorm),
  gradient: {
    saves: ["input", "reduction_indices", "output"],
    input: (upstream, forward, attrs) => normGradient(upstream, forward, attrs),
  },
});

export const All = defineOp("All", reduction("bool", {}, smallest));

export const Any = defineOp("Any", reduction("bool", {}, largest));
