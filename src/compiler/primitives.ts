// The few operations that ops are lowered to. Shapes are fully known here, though sizes may be symbolic, and broadcasts are explicit views.

import type { DType } from "../core/dtypes.ts";
import type { Dims, Shape } from "../core/shape.ts";
import type { Size } from "../core/size.ts";
import type { HostTensor } from "../core/tensor.ts";
import type { CustomKernel } from "./custom.ts";
import type { RowwiseKernel } from "./schedule/row-stages.ts";
import type { Formula } from "./templates/formula.ts";
import type { Value } from "./value.ts";
import type { View } from "./view.ts";

/** `round` takes ties to the even neighbour. `not` is logical on bools and bitwise on integers. */
export type UnaryOp =
  | "neg"
  | "abs"
  | "not"
  | "floor"
  | "ceil"
  | "round"
  | "trunc"
  | "sqrt"
  | "exp"
  | "expm1"
  | "log"
  | "log1p"
  | "logistic"
  | "tanh"
  | "erf"
  | "erfc"
  | "sin"
  | "cos"
  | "lgamma"
  | "digamma"
  | "erfinv"
  | "ndtri"
  | ComplexOnlyOp;

/** On real numbers these are formulas of other primitives. */
type ComplexOnlyOp = "conj" | "sign" | "tan" | "sinh" | "cosh" | "asin" | "acos" | "atan" | "asinh" | "acosh" | "atanh";

/**
 * On integers, `div` truncates and gives 0 for a zero divisor. `rem` has the sign of the dividend. `min` and `max`
 * pass NaN on. `shr` is arithmetic for signed integers; shift counts must be less than the width. Only the scheduler makes
 * `dot`, which is the IR's instruction on the bytes of two int32.
 */
export type BinaryOp =
  | "add"
  | "sub"
  | "mul"
  | "div"
  | "rem"
  | "pow"
  | "dot"
  | "atan2"
  | "hypot"
  | "min"
  | "max"
  | "and"
  | "or"
  | "xor"
  | "shl"
  | "shr";

export type CompareOp = "eq" | "ne" | "lt" | "le";
export type MapOp = UnaryOp | BinaryOp | CompareOp | "select" | "cast" | "bitcast";
export type ReduceOp = "add" | "mul" | "min" | "max";

export type Matrix = readonly (readonly number[])[];

export type SizeConstantBuilder = (sizes: readonly number[], dtype: DType, shape: Shape) => HostTensor;

/** The scheduler's formula of several gathered rows. Its operands are the sources after the table, each `[outer, count]`. */
export interface RowBlend {
  readonly formula: Formula;
  /** For each operand, whether it stands for the table's row at its index. Otherwise it is the same along the row. */
  readonly areIndices: readonly boolean[];
  readonly parameters: Readonly<Record<string, number>>;
}

/**
 * How one element of a product's B holds several. For the `dot` product, an int32 holds consecutive steps of depth, and an
 * element of A stands for itself and the rest of its four bytes. With `int4`, an int8 holds a lane of two vectors of columns.
 */
export type Packing = "dot" | "int4";

export type Primitive =
  | { readonly kind: "input" }
  | { readonly kind: "constant"; readonly tensor: HostTensor }
  /** A constant that depends on symbolic sizes, such as the divisor of a mean. It is built anew for each value of them. */
  | { readonly kind: "sizeConstant"; readonly sizes: readonly Size[]; readonly build: SizeConstantBuilder }
  /** int32: each element is its own flat position. */
  | { readonly kind: "iota" }
  /** Elementwise, over sources of the result's shape. */
  | { readonly kind: "map"; readonly op: MapOp }
  /** Elementwise in plain JavaScript, for rare functions. It is never vectorised. */
  | { readonly kind: "script"; readonly apply: (sources: readonly HostTensor[]) => HostTensor }
  | { readonly kind: "view"; readonly view: View }
  /** The source's bytes as a dtype of another size. */
  | { readonly kind: "reinterpret" }
  /** Writes each source to its place in the result. The places cover the result and do not overlap. */
  | { readonly kind: "assemble"; readonly places: readonly View[] }
  /** Reduces the source's trailing axes: those that the result lacks. */
  | { readonly kind: "reduce"; readonly op: ReduceOp }
  /** `[...batch, ...rows, ...depth]` by `[...batch, ...depth, columns]` gives `[...batch, ...rows, columns]`. */
  | { readonly kind: "contract"; readonly batchRank: number; readonly depthRank: number }
  /**
   * A contraction as the scheduler tiles it: the second source is `[...batch, depth, panels, columns of a panel]`. A source
   * may have a narrower dtype than the result.
   */
  | {
      readonly kind: "gemm";
      readonly batchRank: number;
      readonly depthRank: number;
      readonly tileRows: number;
      readonly packing?: Packing;
    }
  /**
   * Also the scheduler's: `M X Mᵀ` for each `X` along the first two axes of the source. `place` says where in the result
   * each element of that goes. The last transform of a convolution has the `extent` of its result in pixels, and two
   * more sources, the squares of the image and the filter, from which it repairs a tile that an outlier has spoiled.
   */
  | { readonly kind: "transform"; readonly matrix: Matrix; readonly place: View; readonly extent?: Dims }
  /** Also the scheduler's: stages that run on a block of rows at a time. Its buffers are its sources and then its result. */
  | { readonly kind: "rowwise"; readonly kernel: RowwiseKernel }
  /** From `[outer, rows, inner]`, the rows at int32 `[outer, count]`, which must be in range. */
  | { readonly kind: "gather"; readonly blend?: RowBlend }
  /** `[rows, inner]` with updates `[count, inner]` applied in order at int32 `[count]`; out of range is skipped. */
  | { readonly kind: "scatter"; readonly op: ReduceOp | "replace" }
  /** int32 `[blocks, 4]` of Philox 4x32-10, from a key of 2 words and a counter of 4. */
  | { readonly kind: "philox" }
  | { readonly kind: "custom"; readonly kernel: CustomKernel }
  /** Sources are a value, a bool `bad` and `badIndices` of its shape. Gives the value, or fails at the first bad one. */
  | { readonly kind: "checked"; readonly fail: (badIndices: HostTensor, position: number) => Error };

/** A pure function of tensors, made of primitives. */
export interface Program {
  readonly inputs: readonly Value[];
  readonly outputs: readonly Value[];
  /** The inputs that seldom change, as weights do. Given this list, work on them and on constants alone is kept. */
  readonly invariantInputs?: readonly Value[];
  /** How many weights the products have, in the whole function that this is a part of. */
  readonly weightCount?: number;
}

let searchCount = 0;

/** All that the roots depend on, each after its sources. It does not recurse, since programs can be very deep. */
export function topologicalOrder(roots: readonly Value[]): Value[] {
  const search = ++searchCount;
  const found: Value[] = [];
  const visit = (value: Value): void => {
    if (value.lastSearch !== search) found.push(value);
    value.lastSearch = search;
  };
  roots.forEach(visit);
  for (let i = 0; i < found.length; i++) found[i].sources.forEach(visit);
  return found.reverse().sort((a, b) => a.id - b.id);
}
