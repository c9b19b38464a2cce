// Conversions between float32 and the two 16-bit floats. Narrowing rounds to nearest, ties to even.

const float = new Float32Array(1);
const word = new Uint32Array(float.buffer);

export function widenFloat16(bits: number): number {
  const sign = bits & 0x8000 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = bits & 1023;
  if (exponent === 0) return sign * fraction * 2 ** -24;
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  word[0] = ((exponent + 112) << 23) | (fraction << 13);
  return sign * float[0];
}

export function narrowFloat16(value: number): number {
  float[0] = value;
  const sign = (word[0] >>> 16) & 0x8000;
  const magnitude = word[0] & 0x7fffffff;
  if (magnitude > 0x7f800000) return 0x7e00;
  if (magnitude >= 0x47800000) return sign | 0x7c00;
  if (magnitude < 0x38800000) {
    // Subnormal: adding a half leaves the rounded fraction in the lowest bits.
    float[0] = Math.abs(float[0]) + 0.5;
    return sign | (word[0] - 0x3f000000);
  }
  return sign | ((magnitude - 0x38000000 + 0xfff + ((magnitude >> 13) & 1)) >> 13);
}

export function widenBfloat16(bits: number): number {
  word[0] = bits << 16;
  return float[0];
}

export function narrowBfloat16(value: number): number {
  if (Number.isNaN(value)) return 0x7fc0;
  float[0] = value;
  return (word[0] + 0x7fff + ((word[0] >>> 16) & 1)) >>> 16;
}

type HalfDType = "float16" | "bfloat16";

export function widen(dtype: HalfDType, bits: Uint16Array): Float32Array {
  const values = new Float32Array(bits.length);
  if (dtype === "float16") for (let i = 0; i < bits.length; i++) values[i] = widenFloat16(bits[i]);
  else for (let i = 0; i < bits.length; i++) values[i] = widenBfloat16(bits[i]);
  return values;
}

export function narrow(dtype: HalfDType, values: ArrayLike<number>): Uint16Array {
  const bits = new Uint16Array(values.length);
  if (dtype === "float16") for (let i = 0; i < bits.length; i++) bits[i] = narrowFloat16(values[i]);
  else for (let i = 0; i < bits.length; i++) bits[i] = narrowBfloat16(values[i]);
  return bits;
}
