// Brings sums, products and quotients of symbolic sizes to their normal form, and finds their bounds. Everything here
// holds for all values of the symbols, and so needs no guard.

import { internal } from "./errors.ts";
import { type Monomial, nameOf, type Size, type SizeBounds, type SizeSpace } from "./size-expressions.ts";

type Polynomial = readonly Monomial[];

export const termsOf = (size: Size): Polynomial =>
  typeof size !== "number" ? size.terms : size === 0 ? [] : [{ coefficient: size, atoms: [] }];

export const boundsOf = (size: Size): SizeBounds => (typeof size === "number" ? [size, size] : size.bounds);

/** Higher degrees come first, and then newer atoms. Multiplying by a term keeps this order, which division needs. */
function compareTerms({ atoms: a }: Monomial, { atoms: b }: Monomial): number {
  if (a.length !== b.length) return b.length - a.length;
  for (let i = 0; i < a.length; i++) if (a[i] !== b[i]) return b[i].id - a[i].id;
  return 0;
}

function collect(terms: Polynomial): Polynomial {
  const collected: Monomial[] = [];
  for (const term of terms.toSorted(compareTerms)) {
    const last = collected.at(-1);
    if (!last || compareTerms(last, term) !== 0) collected.push(term);
    else collected[collected.length - 1] = { coefficient: last.coefficient + term.coefficient, atoms: term.atoms };
  }
  return collected.filter(({ coefficient }) => coefficient !== 0);
}

const scaled = (terms: Polynomial, factor: number): Polynomial =>
  terms.map(({ coefficient, atoms }) => ({ coefficient: coefficient * factor, atoms }));

const multiplied = (a: Polynomial, b: Polynomial): Polynomial =>
  a.flatMap((left) =>
    b.map((right) => ({
      coefficient: left.coefficient * right.coefficient,
      atoms: [...left.atoms, ...right.atoms].sort((x, y) => y.id - x.id),
    })),
  );

function multiplyBounds([a, b]: SizeBounds, [c, d]: SizeBounds): SizeBounds {
  // Zero times an unbounded size is zero.
  const corners = [a * c, a * d, b * c, b * d].map((corner) => corner || 0);
  return [Math.min(...corners), Math.max(...corners)];
}

function boundsOfTerms(terms: Polynomial): SizeBounds {
  let [low, high] = [0, 0];
  for (const { coefficient, atoms } of terms) {
    const bounds = atoms.reduce(
      (sofar: SizeBounds, atom) => multiplyBounds(sofar, atom.bounds),
      [coefficient, coefficient],
    );
    [low, high] = [low + bounds[0], high + bounds[1]];
  }
  if (terms.length < 2) return [low, high];

  // Monomial by term, `n - 2 * floor(n / 2)` would be unbounded. So `d * floor(p / d)` is also read as `p` less a remainder.
  for (const term of terms) {
    const { definition } = term.atoms[0] ?? {};
    if (term.atoms.length !== 1 || definition?.kind !== "floorDiv" || typeof definition.b !== "number") continue;
    const others = terms.filter((other) => other !== term);
    const divisor = definition.b;
    const exact = boundsOfTerms(
      collect([...scaled(others, divisor), ...scaled(termsOf(definition.a), term.coefficient)]),
    );
    const error = multiplyBounds([-term.coefficient, -term.coefficient], [0, divisor - 1]);
    return [
      Math.max(low, Math.ceil((exact[0] + error[0]) / divisor)),
      Math.min(high, Math.floor((exact[1] + error[1]) / divisor)),
    ];
  }
  return [low, high];
}

function fromTerms(space: SizeSpace, given: Polynomial): Size {
  const terms = collect(given);
  if (terms.length === 0) return 0;
  const [{ coefficient, atoms }] = terms;
  if (atoms.length === 0) return coefficient;
  if (terms.length === 1 && atoms.length === 1 && coefficient === 1) return atoms[0];
  if (!terms.every((term) => Number.isSafeInteger(term.coefficient)))
    throw internal("A symbolic size has a coefficient that is not a whole number.");
  const key = terms.map((term) => `${term.coefficient}${term.atoms.map(nameOf).join("")}`).join();
  return space.intern(key, { kind: "polynomial", terms }, () => boundsOfTerms(terms));
}

export const sumOf = (space: SizeSpace, a: Size, b: Size): Size => fromTerms(space, [...termsOf(a), ...termsOf(b)]);

export const differenceOf = (space: SizeSpace, a: Size, b: Size): Size =>
  fromTerms(space, [...termsOf(a), ...scaled(termsOf(b), -1)]);

export const productOf = (space: SizeSpace, a: Size, b: Size): Size =>
  fromTerms(space, multiplied(termsOf(a), termsOf(b)));

function divideTerm(term: Monomial, divisor: Monomial): Monomial | undefined {
  const atoms = [...term.atoms];
  for (const atom of divisor.atoms) {
    if (!atoms.includes(atom)) return undefined;
    atoms.splice(atoms.indexOf(atom), 1);
  }
  const coefficient = Math.trunc(term.coefficient / divisor.coefficient);
  return coefficient === 0 ? undefined : { coefficient, atoms };
}

/** The quotient of the long division of two polynomials. The remainder may be negative, or larger than `b`. */
export function longDivisionOf(space: SizeSpace, a: Size, b: Size): Size {
  const [divisor, quotient] = [termsOf(b), [] as Monomial[]];
  let rest = divisor.length > 0 ? termsOf(a) : [];
  while (rest.length > 0) {
    const part = divideTerm(rest[0], divisor[0]);
    if (part) quotient.push(part);
    rest = part ? collect([...rest, ...multiplied(scaled([part], -1), divisor)]) : rest.slice(1);
  }
  return fromTerms(space, quotient);
}

const greatestCommonDivisor = (a: number, b: number): number => (b === 0 ? a : greatestCommonDivisor(b, a % b));

/** `b` must be positive. */
export function floorDivisionOf(space: SizeSpace, a: Size, b: Size): Size {
  const atom = (dividend: Size, divisor: Size, bounds: SizeBounds): Size =>
    space.intern(`${nameOf(dividend)}/${nameOf(divisor)}`, { kind: "floorDiv", a: dividend, b: divisor }, () => bounds);
  if (typeof b !== "number") {
    const quotient = longDivisionOf(space, a, b);
    if (productOf(space, quotient, b) === a) return quotient;
    return atom(a, b, [boundsOf(a)[0] >= 0 ? 0 : -Infinity, Math.max(boundsOf(a)[1], 0)]);
  }
  // Whole multiples of the divisor are taken out, so that `floor((n + 2) / 2)` and `floor(n / 2) + 1` are one size.
  const whole = termsOf(a).map(({ coefficient, atoms }) => ({
    coefficient: atoms.length === 0 || coefficient % b === 0 ? Math.floor(coefficient / b) : 0,
    atoms,
  }));
  const rest = collect([...termsOf(a), ...scaled(whole, -b)]);
  const common = rest.reduce(
    (sofar, { coefficient, atoms }) => (atoms.length > 0 ? greatestCommonDivisor(sofar, Math.abs(coefficient)) : sofar),
    b,
  );
  const reduced = rest.map(({ coefficient, atoms }) => ({ coefficient: Math.floor(coefficient / common), atoms }));
  const [dividend, divisor] = [fromTerms(space, reduced), b / common];
  const [low, high] = boundsOf(dividend);
  const fraction = atom(dividend, divisor, [Math.floor(low / divisor), Math.floor(high / divisor)]);
  return fromTerms(space, [...whole, ...termsOf(fraction)]);
}

function extremeOf(kind: "min" | "max") {
  return (space: SizeSpace, a: Size, b: Size): Size => {
    const [low, high] = boundsOf(differenceOf(space, b, a));
    if (low >= 0 || high <= 0) return low >= 0 === (kind === "min") ? a : b;
    const key = `${kind} ${[nameOf(a), nameOf(b)].sort()}`;
    const bound = (end: 0 | 1): number => Math[kind](boundsOf(a)[end], boundsOf(b)[end]);
    return space.intern(key, { kind, a, b }, () => [bound(0), bound(1)]);
  };
}

export const minimumOf = extremeOf("min");
export const maximumOf = extremeOf("max");
