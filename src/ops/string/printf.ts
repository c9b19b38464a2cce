// Numbers as C's printf writes them. JavaScript's own methods round ties away from zero and stop at 100 digits.

export type Notation = "fixed" | "scientific" | "general";

const bits = new DataView(new ArrayBuffer(8));

/** A finite magnitude times `10 ** power`, exactly, rounded to the nearest whole number with ties to even. */
function scaled(magnitude: number, power: number): bigint {
  bits.setFloat64(0, magnitude);
  const biased = bits.getUint16(0) >> 4;
  const significand = BigInt.asUintN(52, bits.getBigUint64(0)) + (biased > 0 ? 1n << 52n : 0n);
  const twos = Math.max(biased, 1) - 1075;
  const numerator = (significand << BigInt(Math.max(twos, 0))) * 10n ** BigInt(Math.max(power, 0));
  const denominator = (1n << BigInt(Math.max(-twos, 0))) * 10n ** BigInt(Math.max(-power, 0));
  const quotient = numerator / denominator;
  const twiceRest = 2n * (numerator % denominator);
  return twiceRest > denominator || (twiceRest === denominator && quotient % 2n === 1n) ? quotient + 1n : quotient;
}

/** The first `count` significant digits, and the power of ten of the first. */
function significantDigits(magnitude: number, count: number): { digits: string; exponent: number } {
  if (magnitude === 0) return { digits: "0".repeat(count), exponent: 0 };
  // The logarithm can be a little too large, and rounding can carry into a new digit.
  for (let exponent = Math.floor(Math.log10(magnitude) - 1e-9); ; exponent++) {
    const digits = String(scaled(magnitude, count - 1 - exponent));
    if (digits.length === count) return { digits, exponent };
  }
}

function withPoint(digits: string, decimals: number): string {
  const padded = digits.padStart(decimals + 1, "0");
  return `${padded.slice(0, padded.length - decimals)}.${padded.slice(padded.length - decimals)}`;
}

const exponentSuffix = (exponent: number): string =>
  `e${exponent < 0 ? "-" : "+"}${String(Math.abs(exponent)).padStart(2, "0")}`;

/** `alternate` is the `#` flag, which keeps a trailing point, and in general notation trailing zeros too. */
function formatMagnitude(magnitude: number, notation: Notation, precision: number, alternate: boolean): string {
  if (!Number.isFinite(magnitude)) return Number.isNaN(magnitude) ? "nan" : "inf";
  const trim = (text: string): string => {
    let end = text.length;
    while (notation === "general" && text[end - 1] === "0") end--;
    return alternate ? text : text.slice(0, text[end - 1] === "." ? end - 1 : end);
  };
  if (notation === "fixed") return trim(withPoint(String(scaled(magnitude, precision)), precision));
  const count = notation === "general" ? Math.max(precision, 1) : precision + 1;
  const { digits, exponent } = significantDigits(magnitude, count);
  if (notation === "general" && exponent >= -4 && exponent < count)
    return trim(withPoint(digits, count - 1 - exponent));
  return trim(withPoint(digits, count - 1)) + exponentSuffix(exponent);
}

/** A float as `%f`, `%e` or `%g` writes it. */
export function formatFloat(value: number, notation: Notation, precision: number, alternate = false): string {
  // C shows the sign bit of zeros and NaNs too.
  bits.setFloat64(0, value);
  const sign = bits.getInt8(0) < 0 ? "-" : "";
  return sign + formatMagnitude(Math.abs(value), notation, precision, alternate);
}

/** Applies a width, and one of the flags `+`, space, `-` and `0`, to a number that has been written. */
export function padNumber(text: string, width: number, flag: string): string {
  const positiveSign = flag === "+" || flag === " " ? flag : "";
  const [sign, body] = text.startsWith("-") ? ["-", text.slice(1)] : [positiveSign, text];
  if (flag === "0" && /^\d/.test(body)) return sign + body.padStart(width - sign.length, "0");
  return flag === "-" ? (sign + body).padEnd(width) : (sign + body).padStart(width);
}
