// The matrix class for the decompositions. Their inner loops are its row operations, the only code that tells real from
// complex. All arithmetic is in float64.

import { complex } from "../../../compiler/interpreter/complex.ts";
import { allocate } from "../../../core/dtypes.ts";
import type { Complex } from "../../../core/tensor.ts";

export const ZERO = complex(0, 0);
export const ONE = complex(1, 0);
const NAN = complex(Number.NaN, Number.NaN);

export const conjugate = ({ real, imag }: Complex): Complex => complex(real, -imag);
export const modulus = ({ real, imag }: Complex): number => (imag === 0 ? Math.abs(real) : Math.hypot(real, imag));
export const scaled = ({ real, imag }: Complex, factor: number): Complex => complex(real * factor, imag * factor);

/** The number of modulus 1 that points the same way; 1 for zero. */
export function phaseOf(z: Complex): Complex {
  if (z.imag === 0) return z.real === 0 ? ONE : complex(Math.sign(z.real), 0);
  return complex(z.real / modulus(z), z.imag / modulus(z));
}

/** The unitary matrix `[[cos, sin], [-conj(sin), cos]]`. */
export interface Rotation {
  readonly cos: number;
  readonly sin: Complex;
}

/** Dense and row-major. A real matrix drops the imaginary part of whatever is written to it. */
export class DenseMatrix {
  readonly rows: number;
  readonly columns: number;
  readonly real: Float64Array;
  readonly imag: Float64Array | undefined;

  constructor(rows: number, columns: number, isComplex: boolean) {
    this.rows = rows;
    this.columns = columns;
    this.real = allocate("float64", rows * columns);
    this.imag = isComplex ? allocate("float64", rows * columns) : undefined;
  }

  static build(
    rows: number,
    columns: number,
    isComplex: boolean,
    entry: (i: number, j: number) => Complex,
  ): DenseMatrix {
    const matrix = new DenseMatrix(rows, columns, isComplex);
    for (let i = 0; i < rows; i++) for (let j = 0; j < columns; j++) matrix.set(i, j, entry(i, j));
    return matrix;
  }

  static ofReals(values: readonly number[]): DenseMatrix {
    return DenseMatrix.build(1, values.length, false, (_, j) => complex(values[j], 0));
  }

  get isComplex(): boolean {
    return this.imag !== undefined;
  }

  get(i: number, j: number): Complex {
    const at = i * this.columns + j;
    return complex(this.real[at], this.imag ? this.imag[at] : 0);
  }

  set(i: number, j: number, value: Complex): void {
    this.real[i * this.columns + j] = value.real;
    if (this.imag) this.imag[i * this.columns + j] = value.imag;
  }

  /** A new matrix of this kind, and by default of this size. */
  like(entry: (i: number, j: number) => Complex, rows = this.rows, columns = this.columns): DenseMatrix {
    return DenseMatrix.build(rows, columns, this.isComplex, entry);
  }

  identity(rows: number, columns = rows): DenseMatrix {
    return this.like((i, j) => (i === j ? ONE : ZERO), rows, columns);
  }

  /** The result that TensorFlow gives when the answer is undefined. */
  undefinedLike(rows = this.rows, columns = this.columns): DenseMatrix {
    return this.like(() => NAN, rows, columns);
  }

  adjoint(): DenseMatrix {
    return this.like((i, j) => conjugate(this.get(j, i)), this.columns, this.rows);
  }

  pickRows(order: readonly number[]): DenseMatrix {
    return this.like((i, j) => this.get(order[i], j), order.length);
  }

  diagonal(): Complex[] {
    return Array.from({ length: Math.min(this.rows, this.columns) }, (_, i) => this.get(i, i));
  }

  /** The largest magnitude of any part of any entry, or NaN if there is one. */
  largest(): number {
    const among = (parts?: Float64Array): number => parts?.reduce((most, x) => Math.max(most, Math.abs(x)), 0) ?? 0;
    return Math.max(among(this.real), among(this.imag));
  }

  /** Divides by `largest()`, so that squares neither overflow nor vanish, and gives that divisor. */
  normalize(): number {
    const scale = this.largest();
    if (scale === 0) return 1;
    for (const parts of [this.real, this.imag]) parts?.set(parts.map((part) => part / scale));
    return scale;
  }

  times(other: DenseMatrix): DenseMatrix {
    const product = new DenseMatrix(this.rows, other.columns, this.isComplex);
    for (let i = 0; i < this.rows; i++) {
      for (let k = 0; k < this.columns; k++) product.addToRow(i, this.get(i, k), other, k);
    }
    return product;
  }

  /** Adds a multiple of a row of `source`, which is of the same kind and width, from column `start` on. */
  addToRow(row: number, factor: Complex, source: DenseMatrix, sourceRow: number, start = 0): void {
    const { real, imag, columns } = this;
    const { real: otherReal, imag: otherImag } = source;
    const { real: a, imag: b } = factor;
    const end = (row + 1) * columns;
    let at = row * columns + start;
    let from = sourceRow * columns + start;
    if (imag && otherImag) {
      for (; at < end; at++, from++) {
        real[at] += a * otherReal[from] - b * otherImag[from];
        imag[at] += a * otherImag[from] + b * otherReal[from];
      }
    } else {
      for (; at < end; at++, from++) real[at] += a * otherReal[from];
    }
  }

  /** The inner product of a row, conjugated, with a row of `other`, over the columns from `start` to `end`. */
  dot(row: number, other: DenseMatrix, otherRow: number, start = 0, end = this.columns): Complex {
    const { real, imag, columns } = this;
    const { real: otherReal, imag: otherImag } = other;
    const stop = row * columns + end;
    let at = row * columns + start;
    let from = otherRow * columns + start;
    let realSum = 0;
    let imagSum = 0;
    if (imag && otherImag) {
      for (; at < stop; at++, from++) {
        realSum += real[at] * otherReal[from] + imag[at] * otherImag[from];
        imagSum += real[at] * otherImag[from] - imag[at] * otherReal[from];
      }
    } else {
      for (; at < stop; at++, from++) realSum += real[at] * otherReal[from];
    }
    return complex(realSum, imagSum);
  }

  updateRow(row: number, update: (entry: Complex) => Complex): void {
    for (let j = 0; j < this.columns; j++) this.set(row, j, update(this.get(row, j)));
  }

  swapRows(p: number, q: number): void {
    for (let j = 0; j < this.columns; j++) {
      const entry = this.get(p, j);
      this.set(p, j, this.get(q, j));
      this.set(q, j, entry);
    }
  }

  /** Multiplies two rows by the rotation, from the left, in the columns from `start` to `end`. */
  rotateRows(p: number, q: number, rotation: Rotation, start = 0, end = this.columns): void {
    this.#rotate(p * this.columns + start, q * this.columns + start, 1, end - start, rotation);
  }

  /** Multiplies two columns by the rotation's adjoint, from the right, in the rows from `start` to `end`. */
  rotateColumns(p: number, q: number, { cos, sin }: Rotation, start = 0, end = this.rows): void {
    this.#rotate(start * this.columns + p, start * this.columns + q, this.columns, end - start, {
      cos,
      sin: conjugate(sin),
    });
  }

  #rotate(first: number, second: number, stride: number, count: number, { cos, sin }: Rotation): void {
    const { real, imag } = this;
    const { real: a, imag: b } = sin;
    for (let p = first, q = second, left = count; left > 0; left--, p += stride, q += stride) {
      const x = real[p];
      const y = real[q];
      const xImag = imag ? imag[p] : 0;
      const yImag = imag ? imag[q] : 0;
      real[p] = cos * x + a * y - b * yImag;
      real[q] = cos * y - a * x - b * xImag;
      if (!imag) continue;
      imag[p] = cos * xImag + a * yImag + b * y;
      imag[q] = cos * yImag - a * xImag + b * x;
    }
  }
}
