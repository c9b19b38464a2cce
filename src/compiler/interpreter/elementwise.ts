// Elementwise primitives over whole tensors of any dtype.

import {
  type DType,
  dtypes,
  isBig,
  isComplex,
  isFloat,
  isHalf,
  reinterpretStorage,
  type TypedArray,
} from "../../core/dtypes.ts";
import { blank, copyElements, fromNumbers, numbersOf } from "../../core/elements.ts";
import { unimplemented } from "../../core/errors.ts";
import type { Shape } from "../../core/shape.ts";
import { type Complex, HostTensor } from "../../core/tensor.ts";
import type { BinaryOp, CompareOp, MapOp, UnaryOp } from "../primitives.ts";
import {
  bigFunctions,
  boolFunctions,
  complex64Functions,
  complexFunctions,
  floatFunctions,
  integerFunctions,
  stringFunctions,
} from "./scalars.ts";

/** One element of any dtype: a number, a bigint, a complex number or a string's bytes. */
export type Item = unknown;
export type ScalarFunction = (a: Item, b: Item) => Item;

export function scalarFunction(op: UnaryOp | BinaryOp | CompareOp, dtype: DType): ScalarFunction {
  const complex = dtype === "complex64" ? complex64Functions : complexFunctions;
  const byKind = { float: floatFunctions, complex, bool: boolFunctions, string: stringFunctions };
  const table = isBig(dtype) ? bigFunctions : (byKind[dtypes[dtype].kind as keyof typeof byKind] ?? integerFunctions);
  const found = table[op] as ScalarFunction | undefined;
  if (!found) throw unimplemented(`${dtype} has no "${op}" operation.`);
  return found;
}

/** The elements in the form that the scalar functions take. Not to be written to. */
export function itemsOf(tensor: HostTensor): ArrayLike<Item> {
  if (isComplex(tensor.dtype)) return Array.from({ length: tensor.size }, (_, i) => tensor.elementAt(i));
  return isHalf(tensor.dtype) ? numbersOf(tensor) : tensor.storage;
}

/** A tensor of the items that `fill` writes. */
export function fromItems(dtype: DType, shape: Shape, fill: (items: Item[]) => void): HostTensor {
  const result = blank(dtype, shape);
  if (!isComplex(dtype) && !isHalf(dtype)) {
    fill(result.storage as Item[]);
    return result;
  }
  const items = new Array<Item>(result.size);
  fill(items);
  return fromNumbers(
    dtype,
    shape,
    isHalf(dtype) ? (items as number[]) : (items as Complex[]).flatMap(({ real, imag }) => [real, imag]),
  );
}

/** Floats truncate. One that does not fit becomes the most negative integer, as on x86, before it wraps. */
function truncation(to: DType): (x: number) => Item {
  const fits = (x: number, bits: number): boolean => x >= -(2 ** bits) && x < 2 ** (to === "uint64" ? 64 : bits);
  if (isBig(to)) return (x) => BigInt(fits(x, 63) ? Math.trunc(x) : -(2 ** 63));
  const bits = to === "uint32" ? 63 : 31;
  return (x) => (fits(x, bits) ? x : -(2 ** bits));
}

function conversion(from: DType, to: DType): (item: Item) => Item {
  if (isComplex(from)) {
    if (isComplex(to)) return (item) => item;
    const ofReal = conversion("float64", to);
    return (item) => ofReal((item as Complex).real);
  }
  if (to === "bool") return (item) => Number(item) !== 0;
  if (isComplex(to)) return (item) => ({ real: Number(item), imag: 0 });
  if (isFloat(to)) return Number;
  if (isFloat(from)) return truncation(to) as (item: Item) => Item;
  if (isBig(to)) return (item) => BigInt(item as number);
  return isBig(from) ? (item) => Number(BigInt.asIntN(32, item as bigint)) : (item) => item;
}

export function reinterpret(source: HostTensor, dtype: DType, shape: Shape): HostTensor {
  return new HostTensor(dtype, shape, reinterpretStorage(source.storage as TypedArray, dtype));
}

export type Evaluator = (sources: readonly HostTensor[]) => HostTensor;

export function mapEvaluator(op: MapOp, from: DType, dtype: DType, shape: Shape): Evaluator {
  if (op === "bitcast") return ([source]) => reinterpret(source, dtype, shape);
  if (op === "select") {
    return ([condition, whenTrue, whenFalse]) => {
      const result = blank(dtype, shape);
      const chosen = condition.storage;
      for (let i = 0; i < chosen.length; i++) copyElements(chosen[i] ? whenTrue : whenFalse, i, result, i);
      return result;
    };
  }
  const compute: ScalarFunction = op === "cast" ? conversion(from, dtype) : scalarFunction(op, from);
  return (sources) => {
    const a = itemsOf(sources[0]);
    const b = sources.length > 1 ? itemsOf(sources[1]) : a;
    return fromItems(dtype, shape, (items) => {
      for (let i = 0; i < a.length; i++) items[i] = compute(a[i], b[i]);
    });
  };
}
