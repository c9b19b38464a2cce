// Arithmetic on single complex numbers.

import type { Complex } from "../../core/tensor.ts";

export const complex = (real: number, imag: number): Complex => ({ real, imag });

export const add = (a: Complex, b: Complex): Complex => complex(a.real + b.real, a.imag + b.imag);
export const sub = (a: Complex, b: Complex): Complex => complex(a.real - b.real, a.imag - b.imag);
export const neg = (a: Complex): Complex => complex(-a.real, -a.imag);

export const conj = (a: Complex): Complex => complex(a.real, -a.imag);

export function sign({ real, imag }: Complex): Complex {
  const length = Math.hypot(real, imag);
  return length === 0 ? { real: 0, imag: 0 } : { real: real / length, imag: imag / length };
}

export function mul(a: Complex, b: Complex): Complex {
  return complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real);
}

/** Smith's method, which does not overflow on the way. */
export function div(a: Complex, b: Complex): Complex {
  if (b.real === 0 && b.imag === 0) return complex(a.real / b.real, a.imag / b.real);
  if (Math.abs(b.real) < Math.abs(b.imag)) return div(complex(a.imag, -a.real), complex(b.imag, -b.real));
  const ratio = b.imag / b.real;
  const scale = b.real + b.imag * ratio;
  return complex((a.real + a.imag * ratio) / scale, (a.imag - a.real * ratio) / scale);
}

export function exp({ real, imag }: Complex): Complex {
  const length = Math.exp(real);
  return complex(length * Math.cos(imag), imag === 0 ? imag : length * Math.sin(imag));
}

export function expm1({ real, imag }: Complex): Complex {
  return complex(Math.expm1(real) * Math.cos(imag) - 2 * Math.sin(imag / 2) ** 2, Math.exp(real) * Math.sin(imag));
}

export const log = ({ real, imag }: Complex): Complex =>
  complex(Math.log(Math.hypot(real, imag)), Math.atan2(imag, real));

export function log1p({ real, imag }: Complex): Complex {
  if (Math.hypot(real, imag) > 0.5) return log(complex(1 + real, imag));
  return complex(Math.log1p(real * (2 + real) + imag * imag) / 2, Math.atan2(imag, 1 + real));
}

export function sqrt({ real, imag }: Complex): Complex {
  if (real === 0 && imag === 0) return complex(0, imag);
  if (Math.abs(imag) === Number.POSITIVE_INFINITY) return complex(Number.POSITIVE_INFINITY, imag);
  const larger = Math.sqrt((Math.abs(real) + Math.hypot(real, imag)) / 2);
  if (real >= 0) return complex(larger, imag / (2 * larger));
  return complex(Math.abs(imag) / (2 * larger), imag < 0 || Object.is(imag, -0) ? -larger : larger);
}

export function pow(base: Complex, exponent: Complex): Complex {
  if (base.real === 0 && base.imag === 0) return complex(exponent.real === 0 && exponent.imag === 0 ? 1 : 0, 0);
  return exp(mul(exponent, log(base)));
}

export const sin = ({ real, imag }: Complex): Complex =>
  complex(Math.sin(real) * Math.cosh(imag), Math.cos(real) * Math.sinh(imag));
export const cos = ({ real, imag }: Complex): Complex =>
  complex(Math.cos(real) * Math.cosh(imag), -Math.sin(real) * Math.sinh(imag));

export function tanh({ real, imag }: Complex): Complex {
  const scale = Math.sinh(real) ** 2 + Math.cos(imag) ** 2;
  return complex(
    Math.abs(real) > 20 ? Math.sign(real) : Math.sinh(2 * real) / (2 * scale),
    Math.sin(2 * imag) / (2 * scale),
  );
}

const timesI = ({ real, imag }: Complex): Complex => complex(-imag, real);
const overI = ({ real, imag }: Complex): Complex => complex(imag, -real);
const rootOfOnePlus = ({ real, imag }: Complex): Complex => sqrt(complex(1 + real, imag));

export const tan = (z: Complex): Complex => overI(tanh(timesI(z)));
export const sinh = (z: Complex): Complex => overI(sin(timesI(z)));
export const cosh = (z: Complex): Complex => cos(timesI(z));

// The inverse functions follow Kahan's "Branch Cuts for Complex Elementary Functions": on a cut, the sign of zero
// chooses the side.

export function asin(z: Complex): Complex {
  const [a, b] = [rootOfOnePlus(neg(z)), rootOfOnePlus(z)];
  return complex(Math.atan2(z.real, a.real * b.real - a.imag * b.imag), Math.asinh(a.real * b.imag - a.imag * b.real));
}

export function acos(z: Complex): Complex {
  const [a, b] = [rootOfOnePlus(neg(z)), rootOfOnePlus(z)];
  return complex(2 * Math.atan2(a.real, b.real), Math.asinh(b.real * a.imag - b.imag * a.real));
}

export function acosh(z: Complex): Complex {
  const [a, b] = [sqrt(complex(z.real - 1, z.imag)), rootOfOnePlus(z)];
  return complex(Math.asinh(a.real * b.real + a.imag * b.imag), 2 * Math.atan2(a.imag, b.real));
}

export function atanh(z: Complex): Complex {
  const twice = sub(log1p(z), log1p(neg(z)));
  return complex(twice.real / 2, twice.imag / 2);
}

export const asinh = (z: Complex): Complex => overI(asin(timesI(z)));
export const atan = (z: Complex): Complex => overI(atanh(timesI(z)));
