// Arithmetic and comparisons on sizes that may be symbolic. On plain numbers each is the plain operation.
//
// Code that is compiled once for many sizes has three ways to ask about one:
// - `equals`, `atMost` and `lessThan` answer for the current example, and record a guard that keeps the answer true.
// - `===` and `alwaysAtMost` are true only for what holds at every size. They record nothing, so they may be used only
//   where the path for "false" is right at every size, as it is when an optimisation is skipped.
// - `exampleOf` and `estimateOf` give a number and record nothing. They are for choices that affect speed alone.

import {
  boundsOf,
  differenceOf,
  floorDivisionOf,
  longDivisionOf,
  maximumOf,
  minimumOf,
  productOf,
  sumOf,
  termsOf,
} from "./size-algebra.ts";
import { type Size, type SizeBinding, type SizeSpace, SymbolicSize } from "./size-expressions.ts";

export type { Size };

export const isSymbolic = (size: unknown): size is SymbolicSize => size instanceof SymbolicSize;

export function areConcrete(sizes: readonly Size[]): sizes is readonly number[] {
  for (let i = 0; i < sizes.length; i++) if (typeof sizes[i] !== "number") return false;
  return true;
}

/** Whether it is a sum of multiples of symbols. */
export const isLinear = (size: Size): boolean =>
  termsOf(size).every(
    ({ atoms }) => atoms.length <= 1 && atoms.every(({ definition }) => definition.kind === "symbol"),
  );

const spaceOf = (a: Size, b: Size): SizeSpace => ((typeof a === "number" ? b : a) as SymbolicSize).space;

/** The result is a plain number when the operands are. */
type SizeOperation = <S extends Size>(a: S | number, b: S | number) => S extends number ? number : Size;

export const plus = ((a: Size, b: Size): Size => {
  if (typeof a === "number" && typeof b === "number") return a + b;
  return a === 0 ? b : b === 0 ? a : spaceOf(a, b).remember("+", a, b, sumOf);
}) as SizeOperation;

export const minus = ((a: Size, b: Size): Size => {
  if (typeof a === "number" && typeof b === "number") return a - b;
  return a === b ? 0 : b === 0 ? a : spaceOf(a, b).remember("-", a, b, differenceOf);
}) as SizeOperation;

export const times = ((a: Size, b: Size): Size => {
  if (typeof a === "number" && typeof b === "number") return a * b;
  if (a === 0 || b === 0) return 0;
  return a === 1 ? b : b === 1 ? a : spaceOf(a, b).remember("*", a, b, productOf);
}) as SizeOperation;

/** `b` must be positive. */
export const floorDiv = ((a: Size, b: Size): Size => {
  if (typeof a === "number" && typeof b === "number") return Math.floor(a / b);
  return b === 1 ? a : spaceOf(a, b).remember("/", a, b, floorDivisionOf);
}) as SizeOperation;

/** `b` must be positive. */
export const ceilDiv = ((a: Size, b: Size): Size =>
  typeof a === "number" && typeof b === "number"
    ? Math.ceil(a / b)
    : floorDiv(plus(a, minus(b, 1)), b)) as SizeOperation;

/** `b` must be positive. The result is never negative. */
export const floorMod = ((a: Size, b: Size): Size => minus(a, times(floorDiv(a, b), b))) as SizeOperation;

export const least = ((a: Size, b: Size): Size =>
  typeof a === "number" && typeof b === "number"
    ? Math.min(a, b)
    : spaceOf(a, b).remember("min", a, b, minimumOf)) as SizeOperation;

export const greatest = ((a: Size, b: Size): Size =>
  typeof a === "number" && typeof b === "number"
    ? Math.max(a, b)
    : spaceOf(a, b).remember("max", a, b, maximumOf)) as SizeOperation;

/** `a / b`, if that is a whole number at every size. */
export function exactQuotient(a: Size, b: Size): Size | undefined {
  if (typeof a === "number" && typeof b === "number") return a % b === 0 ? a / b : undefined;
  const quotient = spaceOf(a, b).remember("//", a, b, longDivisionOf);
  return times(quotient, b) === a ? quotient : undefined;
}

/**
 * How many times `b` goes into `a`, as a polynomial. For plain numbers it is `floorDiv`. Otherwise the remainder is not
 * negative in the example, and the caller must check whatever else it needs of it.
 */
export function polynomialQuotient(a: Size, b: Size): Size {
  if (typeof a === "number" && typeof b === "number") return Math.floor(a / b);
  const quotient = spaceOf(a, b).remember("//", a, b, longDivisionOf);
  const remainder = exampleOf(minus(a, times(quotient, b)));
  return remainder < 0 && exampleOf(b) > 0 ? plus(quotient, Math.floor(remainder / exampleOf(b))) : quotient;
}

const bindingOf = (size: SymbolicSize): SizeBinding => size.space.current as SizeBinding;

export const exampleOf = (size: Size): number => (typeof size === "number" ? size : bindingOf(size).evaluate(size));

/** Code for a long axis runs well on a short one, and not the other way round. */
const LEAST_ESTIMATE = 64;

/** The length to tune for. An axis that varies is taken to be long, unless it never can be. */
export const estimateOf = (size: Size): number =>
  typeof size === "number" ? size : Math.min(size.bounds[1], Math.max(exampleOf(size), LEAST_ESTIMATE));

/** Records that the code being compiled needs the size to lie in this range, as it does in the example. */
export function guard(size: Size, low: number, high: number): void {
  if (typeof size !== "number" && (size.bounds[0] < low || size.bounds[1] > high))
    bindingOf(size).guards.push({ size, low, high });
}

export function atMost(a: Size, b: Size): boolean {
  if (typeof a === "number" && typeof b === "number") return a <= b;
  const holds = exampleOf(a) <= exampleOf(b);
  if (typeof b === "number") guard(a, holds ? -Infinity : Math.floor(b) + 1, holds ? b : Infinity);
  else if (typeof a === "number") guard(b, holds ? a : -Infinity, holds ? Infinity : Math.ceil(a) - 1);
  else guard(minus(b, a), holds ? 0 : -Infinity, holds ? Infinity : -1);
  return holds;
}

export const lessThan = (a: Size, b: Size): boolean => !atMost(b, a);

export function equals(a: Size, b: Size): boolean {
  if (a === b) return true;
  if (typeof a === "number" && typeof b === "number") return false;
  return exampleOf(a) > exampleOf(b) ? atMost(a, b) : atMost(b, a) && atMost(a, b);
}

export const alwaysAtMost = (a: Size, b: Size): boolean =>
  typeof a === "number" && typeof b === "number" ? a <= b : boundsOf(minus(b, a))[0] >= 0;

/** For a choice that affects only speed. The guard lets the size pass the limit by a factor of `slack`. */
export function roughlyAtMost(size: Size, limit: number, slack = 4): boolean {
  const holds = exampleOf(size) <= limit;
  guard(size, holds ? -Infinity : limit / slack, holds ? limit * slack : Infinity);
  return holds;
}

export const magnitudeOf = (size: Size): Size => (lessThan(size, 0) ? minus(0, size) : size);

/** The size as a plain number, for code that needs one. What is compiled then serves only this value of it. */
export function pin(size: Size): number {
  if (typeof size === "number") return size;
  const value = exampleOf(size);
  guard(size, value, value);
  bindingOf(size).pinCount++;
  return value;
}

export const pinAll = (sizes: readonly Size[]): readonly number[] => (areConcrete(sizes) ? sizes : sizes.map(pin));

/**
 * The results of a function of plain numbers. With symbolic operands it is called again for each new size, so it may
 * branch freely, but what it gives must have the same meaning each time.
 */
export function derive<T = undefined>(
  compute: (values: number[], settings: T) => readonly number[],
  operands: readonly Size[],
  settings?: T,
): readonly Size[] {
  const symbolic = operands.find(isSymbolic);
  return symbolic
    ? symbolic.space.call(compute, operands, settings as T)
    : compute(operands as number[], settings as T);
}
