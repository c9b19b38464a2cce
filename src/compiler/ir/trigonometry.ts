// Sine and cosine of float lanes. A large angle is reduced in integers, so it is as good at 1e30 as at 1.

import type { KernelBuilder } from "./builder.ts";
import { abs, signOf } from "./floats.ts";
import type { Vec } from "./instructions.ts";
import { factorial, fitPolynomial, horner, series } from "./polynomial.ts";
import { bitsIn, type FloatType } from "./types.ts";

/** The binary digits of 1 / 2π, after one word for its integer part. */
const TURNS_PER_RADIAN_64 = [
  0n,
  0x28be60db9391054an,
  0x7f09d5f47d4d3770n,
  0x36d8a5664f10e410n,
  0x7f9458eaf7aef158n,
  0x6dc91b8e909374b8n,
  0x01924bba82746487n,
  0x3f877ac72c4a69cfn,
  0xba208d7d4baed121n,
  0x3a671c09ad17df90n,
  0x4e64758e60d4ce7dn,
  0x272117e2ef7e4a0en,
  0xc7fe25fff7816603n,
  0xfbcbc462d6829b47n,
  0xdb4d9fb3c9f2c26dn,
  0xd3d18fd9a797fa8bn,
  0x5d49eeb1faf97c5en,
  0xcf41ce7de294a4ban,
  0x9afed7ec47e35742n,
  0x1580cc11bf1edaean,
];
/** As many as float32 needs, in 32-bit words. */
export const TURNS_PER_RADIAN = TURNS_PER_RADIAN_64.flatMap((word) => [word >> 32n, word & 0xffffffffn])
  .slice(1, 9)
  .map(Number);

/** π/2 in parts. All but the last have 33 bits, so that their products with a number below 2^20 are exact. */
const HALF_PI_PARTS = [1.5707963267341256, 6.077100506303966e-11, 2.0222662487111665e-21, 8.4784276603689e-32];
/** The same for float32, with 12 bits and a number below 2^12. */
const HALF_PI_PARTS_32 = [3217 / 2 ** 11, -2391 / 2 ** 29, -3829 / 2 ** 42, 6.223372171896613e-14];

const QUARTER_PI_SQUARED = (Math.PI / 4) ** 2;
export const SINE_TAIL = fitPolynomial(
  (z) => (Math.sin(Math.sqrt(z)) / Math.sqrt(z) - 1) / z,
  0,
  QUARTER_PI_SQUARED,
  2,
);
export const COSINE_TAIL = fitPolynomial((z) => (Math.cos(Math.sqrt(z)) - 1) / z, 0, QUARTER_PI_SQUARED, 3);

/** The high word of the product of two u32. */
export function multiplyHigh(k: KernelBuilder, a: Vec, b: Vec | number): Vec {
  const evenProducts = (x: Vec, y: Vec | number): Vec =>
    k.as(k.binary("mulWide", k.as(x, "u64"), k.as(k.like(x, y), "u64")), "u32");
  const even = evenProducts(a, b);
  const odd = evenProducts(k.swap(a, 1), typeof b === "number" ? b : k.swap(b, 1));
  const isOdd = k.unary("signMask", k.constant("i32", 0, 2 ** 31));
  return k.select(isOdd, odd, k.swap(even, 1));
}

/** The high word of the product of two u64. */
function multiplyHigh64(k: KernelBuilder, a: Vec, b: Vec): Vec {
  const high = (x: Vec): Vec => k.shift("shr", x, 32);
  const product = (x: Vec, y: Vec): Vec => k.binary("mulWide", x, y);
  const [aHigh, bHigh] = [high(a), high(b)];
  const middle = k.add(product(aHigh, b), high(product(a, b)));
  const carried = k.add(product(a, bHigh), k.and(middle, 0xffffffff));
  return k.add(k.add(product(aHigh, bHigh), high(middle)), high(carried));
}

const isBitSet = (k: KernelBuilder, x: Vec, bit: number): Vec =>
  k.unary("signMask", k.signed(k.shift("shl", x, bitsIn(x.type) - 1 - bit)));

/** In each lane, the three words of `digits` from bit `start` on. Earlier ones give whole turns, and later ones are too small. */
function digitsFrom(k: KernelBuilder, digits: readonly (number | bigint)[], start: Vec): Vec[] {
  const width = bitsIn(start.type);
  let words = digits.map((word) => k.like(start, word));
  for (let bit = Math.floor(Math.log2((digits.length - 3) * width)); bit >= 0; bit--) {
    const isSet = isBitSet(k, start, bit);
    const [all, distance] = [words, 1 << bit];
    const at = (i: number): Vec => all[i] ?? k.like(start, 0);
    const moved = (i: number): Vec =>
      distance >= width
        ? at(i + distance / width)
        : k.or(k.shift("shl", at(i), distance), k.shift("shr", at(i + 1), width - distance));
    words = all.slice(0, 3 + Math.ceil((distance - 1) / width)).map((word, i) => k.select(isSet, moved(i), word));
  }
  return words;
}

/** An angle as some quarter turns, in the low bits of an integer, and a `rest` of at most π/4 either way. */
interface Reduced {
  readonly quadrant: Vec;
  readonly rest: Vec;
}

function reduceLarge32(k: KernelBuilder, angle: Vec): Reduced {
  const isLarge = k.lt(Math.PI / 4, angle);
  const bits = k.unsigned(angle);
  const words = digitsFrom(k, TURNS_PER_RADIAN, k.sub(k.shift("shr", bits, 23), 118));
  const mantissa = k.or(k.and(bits, 0x7fffff), 0x800000);
  const toFloat = (word: Vec): Vec => k.convert(k.signed(word), "f32");
  const fraction = (word: Vec): Vec => k.mul(toFloat(k.shift("shr", word, 1)), 2 ** -31);
  const last = k.mul(toFloat(mantissa), fraction(words[2]));
  // The fraction of a turn in units of 2^-32. Near a multiple of π/2, what is `beyond` the whole units is much of the answer.
  const whole = k.add(k.mul(mantissa, words[0]), multiplyHigh(k, mantissa, words[1]));
  const beyond = k.fma(last, 2 ** -32, fraction(k.mul(mantissa, words[1])));
  const phase = k.keep(whole, isLarge);
  const quadrant = k.shift("shr", k.add(phase, 2 ** 29), 30);
  const offset = k.fma(beyond, 4, toFloat(k.shift("shl", phase, 2)));
  return { quadrant, rest: k.select(isLarge, k.mul(offset, Math.PI / 2 ** 33), angle) };
}

function reduceLarge64(k: KernelBuilder, angle: Vec): Reduced {
  const bits = k.unsigned(angle);
  const words = digitsFrom(k, TURNS_PER_RADIAN_64, k.sub(k.shift("shr", bits, 52), 1011));
  const mantissa = k.or(k.and(bits, 2 ** 52 - 1), 2 ** 52);
  // The fraction of a turn, to 128 bits.
  const carried = multiplyHigh64(k, mantissa, words[2]);
  const low = k.add(k.mul(mantissa, words[1]), carried);
  const sum = k.add(k.mul(mantissa, words[0]), multiplyHigh64(k, mantissa, words[1]));
  const high = k.select(k.lt(low, carried), k.add(sum, 1), sum);
  const whole = k.convert(k.signed(k.or(k.shift("shl", high, 2), k.shift("shr", low, 62))), "f64");
  const offset = k.fma(k.convert(k.shift("shl", low, 2), "f64"), 2 ** -64, whole);
  return { quadrant: k.shift("shr", k.add(high, 2 ** 61), 62), rest: k.mul(offset, Math.PI / 2 ** 65) };
}

const METHODS = {
  f32: {
    rounder: 1.5 * 2 ** 23,
    halfPi: HALF_PI_PARTS_32,
    largeFrom: 2 ** 12,
    reduceLarge: reduceLarge32,
    sineTail: SINE_TAIL,
    cosineTail: COSINE_TAIL,
  },
  f64: {
    rounder: 1.5 * 2 ** 52,
    halfPi: HALF_PI_PARTS,
    largeFrom: 2 ** 20,
    reduceLarge: reduceLarge64,
    sineTail: series(8, (n) => -((-1) ** n) / factorial(2 * n + 3)),
    cosineTail: series(8, (n) => -((-1) ** n) / factorial(2 * n + 2)),
  },
};

/** The integer method is long, so only vectors that have a large angle run it. */
function reduce(k: KernelBuilder, angle: Vec): Reduced {
  const { rounder, halfPi, largeFrom, reduceLarge } = METHODS[angle.type as FloatType];
  const rounded = k.fma(angle, 2 / Math.PI, rounder);
  const quarters = k.sub(rounded, rounder);
  const quadrant = k.copy(k.unsigned(rounded));
  const rest = halfPi.reduce((left, part) => k.fma(quarters, -part, left), angle);
  const isLarge = k.lt(largeFrom, angle);
  k.if(k.any(isLarge), "!=", 0, () => {
    const large = reduceLarge(k, angle);
    k.copy(k.select(isLarge, large.quadrant, quadrant), quadrant);
    k.copy(k.select(isLarge, large.rest, rest), rest);
  });
  return { quadrant, rest };
}

/** Gives the sine of `|x|` plus any number of quarter turns. */
function shiftedSines(k: KernelBuilder, x: Vec): (quarterTurns: number) => Vec {
  const { sineTail, cosineTail } = METHODS[x.type as FloatType];
  const angle = abs(k, x);
  const { quadrant: own, rest } = reduce(k, angle);
  const square = k.mul(rest, rest);
  const sine = k.fma(k.mul(rest, square), horner(k, square, sineTail), rest);
  const cosine = k.fma(square, horner(k, square, cosineTail), 1);
  return (quarterTurns) => {
    const quadrant = k.add(own, quarterTurns);
    const value = k.select(isBitSet(k, quadrant, 0), cosine, sine);
    const sign = signOf(k, k.as(k.shift("shl", quadrant, bitsIn(x.type) - 2), x.type));
    return k.fill(k.xor(value, sign), k.eq(angle, Number.POSITIVE_INFINITY));
  };
}

export const sin = (k: KernelBuilder, x: Vec): Vec => k.xor(shiftedSines(k, x)(0), signOf(k, x));
export const cos = (k: KernelBuilder, x: Vec): Vec => shiftedSines(k, x)(1);

/** Both for little more than the cost of one. */
export function sinAndCos(k: KernelBuilder, x: Vec): [Vec, Vec] {
  const shifted = shiftedSines(k, x);
  return [k.xor(shifted(0), signOf(k, x)), shifted(1)];
}
