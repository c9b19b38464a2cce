// Matrices inside a kernel, and the operations on them that the decompositions are written with. This is the only vector
// code that tells real from complex. A complex number is its two parts side by side.

import type { KernelBuilder } from "../../../compiler/ir/builder.ts";
import { bytesOf, laneTypeOf } from "../../../compiler/ir/casts.ts";
import { abs, negate } from "../../../compiler/ir/floats.ts";
import type { Int, IntOperand, Vec } from "../../../compiler/ir/instructions.ts";
import type { Target } from "../../../compiler/ir/target.ts";
import { asKind, bitsIn, type LaneType } from "../../../compiler/ir/types.ts";
import { accumulate } from "../../../compiler/templates/micro-kernel.ts";
import { hypot } from "../../../compiler/templates/special.ts";
import { denseCursor, loadAt, storeAt, sweep } from "../../../compiler/templates/sweep.ts";
import { type DType, dtypes, isComplex, realPartOf } from "../../../core/dtypes.ts";
import { indicesUpTo } from "../../../core/shape.ts";

/**
 * A matrix in memory. The steps are in bytes.
 *
 * Vector operations work on whole _strips_ of columns. So a matrix that they write, or read by rows, must lie in the
 * workspace, whose rows are padded, and must start at the first column of a strip.
 */
export interface Grid {
  readonly at: Int;
  readonly rowStep: IntOperand;
  readonly columnStep: IntOperand;
  readonly isConjugated?: boolean;
}

/** The real part of a number, and the imaginary part if it has one. Each fills all lanes. */
export type BroadcastEntry = readonly Vec[];

const STRIP_VECTORS = 2;
/** The sums that a product keeps in registers. Every target has room for them, and they hide a multiply-add's latency. */
const TILE_VECTORS = 8;
/** A strip of this many rows stays in the first-level cache while all rows of a product pass over it. */
const DEPTH_BLOCK = 128;

export const stripBytesOf = (target: Target): number => STRIP_VECTORS * target.vectorBytes;

export const transposed = (a: Grid): Grid => ({ ...a, rowStep: a.columnStep, columnStep: a.rowStep });
export const adjoint = (a: Grid): Grid => ({ ...transposed(a), isConjugated: !a.isConjugated });

export class MatrixBuilder {
  readonly k: KernelBuilder;
  /** The real dtype of the parts. */
  readonly part: DType;
  readonly entryBytes: number;
  /** The number of columns in a strip. */
  readonly strip: number;
  readonly #type: LaneType;
  readonly #isComplex: boolean;

  constructor(k: KernelBuilder, dtype: DType) {
    this.k = k;
    this.part = realPartOf(dtype);
    this.entryBytes = dtypes[dtype].bytes;
    this.strip = stripBytesOf(k.target) / this.entryBytes;
    this.#type = laneTypeOf(this.part);
    this.#isComplex = isComplex(dtype);
  }

  number(value: number): Vec {
    return this.k.constant(this.#type, value);
  }

  /** A register that may be assigned to. */
  variable(value: number): Vec {
    return this.k.copy(this.number(value));
  }

  #bytes(count: IntOperand, step: IntOperand): IntOperand {
    if (typeof count !== "number") return this.k.mul(count, step);
    if (count === 0) return 0;
    return typeof step === "number" ? count * step : this.k.mul(step, count);
  }

  /** The part of a matrix that has this entry in its corner. */
  from(a: Grid, row: IntOperand, column: IntOperand = 0): Grid {
    const offsets = [this.#bytes(row, a.rowStep), this.#bytes(column, a.columnStep)];
    return { ...a, at: offsets.reduce((at: Int, offset) => (offset === 0 ? at : this.k.add(at, offset)), a.at) };
  }

  /** The first `rows` rows, last first. */
  upsideDown(a: Grid, rows: Int): Grid {
    return { ...this.from(a, this.k.sub(rows, 1)), rowStep: this.#bytes(-1, a.rowStep) };
  }

  /** A square matrix with its rows and its columns reversed, which makes an upper triangle a lower one. */
  reversed(a: Grid, size: Int): Grid {
    return transposed(this.upsideDown(transposed(this.upsideDown(a, size)), size));
  }

  /** The first column of the strip that holds this one. */
  stripOf(column: Int): Int {
    return this.k.int("and", column, -this.strip);
  }

  /** Calls `body` with the first index of each block as large as a strip, and the one past its last. */
  eachBlock(count: Int, body: (first: Int, end: Int) => void): void {
    const { k, strip } = this;
    k.range(0, count, strip, (first) => body(first, k.min(k.add(first, strip), count)));
  }

  /** Calls `body` with the matrices from each of their first `rows` rows on. */
  eachRow(grids: readonly Grid[], rows: IntOperand, body: (...rest: Grid[]) => void): void {
    const { k } = this;
    const cursors = grids.map((grid) => ({ ...grid, at: k.set(grid.at) }));
    k.repeat(rows, () => {
      body(...cursors);
      for (const { at, rowStep } of cursors) k.advance(at, rowStep);
    });
  }

  real(a: Grid, row: IntOperand = 0, column: IntOperand = 0): Vec {
    return this.k.load(this.#type, { base: this.from(a, row, column).at }, "single");
  }

  #load(base: Int): BroadcastEntry {
    const offsets = this.#isComplex ? [0, bytesOf(this.part)] : [0];
    return offsets.map((offset) => this.k.load(this.#type, { base, offset }, "single"));
  }

  get(a: Grid, row: IntOperand = 0, column: IntOperand = 0): BroadcastEntry {
    const entry = this.#load(this.from(a, row, column).at);
    return a.isConjugated ? this.conjugate(entry) : entry;
  }

  set(entry: BroadcastEntry, a: Grid, row: IntOperand = 0, column: IntOperand = 0): void {
    const [real, imag] = a.isConjugated ? this.conjugate(entry) : entry;
    const base = this.from(a, row, column).at;
    this.k.store({ base }, real, "single");
    if (this.#isComplex) this.k.store({ base, offset: bytesOf(this.part) }, imag ?? this.number(0), "single");
  }

  conjugate([real, imag]: BroadcastEntry): BroadcastEntry {
    return imag ? [real, negate(this.k, imag)] : [real];
  }

  modulus([real, imag]: BroadcastEntry): Vec {
    return imag ? hypot(this.k, real, imag) : abs(this.k, real);
  }

  /** `sum` plus the square of the modulus. */
  plusSquare(sum: Vec, entry: BroadcastEntry): Vec {
    return entry.reduce((total, part) => this.k.fma(part, part, total), sum);
  }

  times(a: BroadcastEntry, b: BroadcastEntry): BroadcastEntry {
    const { k } = this;
    if (a.length < 2 || b.length < 2) return a.flatMap((x) => b.map((y) => k.mul(x, y)));
    return [k.sub(k.mul(a[0], b[0]), k.mul(a[1], b[1])), k.add(k.mul(a[0], b[1]), k.mul(a[1], b[0]))];
  }

  /** `sum + a b`, of complex numbers. */
  plusProduct(sum: BroadcastEntry, a: BroadcastEntry, b: BroadcastEntry): BroadcastEntry {
    const { k } = this;
    return [k.sub(k.fma(a[0], b[0], sum[0]), k.mul(a[1], b[1])), k.fma(a[0], b[1], k.fma(a[1], b[0], sum[1]))];
  }

  /** A complex division as a product and then a real division, scaled so that no square overflows. */
  #quotientBy(divisor: BroadcastEntry): { factor: BroadcastEntry; scale: Vec } {
    const { k } = this;
    const largest = k.max(abs(k, divisor[0]), abs(k, divisor[1]));
    const factor = this.conjugate(divisor.map((part) => k.div(part, largest)));
    return { factor, scale: this.times(divisor, factor)[0] };
  }

  /** Gives the function that divides an entry by this one. */
  divisionBy(divisor: BroadcastEntry): (entry: BroadcastEntry) => BroadcastEntry {
    if (divisor.length === 1) return (entry) => entry.map((part) => this.k.div(part, divisor[0]));
    const { factor, scale } = this.#quotientBy(divisor);
    return (entry) => this.divisionBy([scale])(this.times(entry, factor));
  }

  /** A vector of complex numbers times `i`. */
  #timesI(x: Vec): Vec {
    const { k } = this;
    const evenSigns = k.shift("shl", k.constant(asKind(x.type, "unsigned"), 1, 1), bitsIn(x.type) - 1);
    return k.xor(k.swap(x, 1), k.as(evenSigns, x.type));
  }

  /** Walks along rows a strip at a time. `body` gets one vector of each row, and gives those to be stored. */
  #eachVector(rows: readonly Grid[], columns: Int, body: (vectors: Vec[], place: number) => (Vec | undefined)[]): void {
    const { k } = this;
    const bases = rows.map(({ at }) => k.set(at));
    k.range(0, k.mul(columns, this.entryBytes), stripBytesOf(k.target), (index) => {
      for (const place of indicesUpTo(STRIP_VECTORS)) {
        const addresses = bases.map((base) => ({ base, index, offset: place * k.target.vectorBytes }));
        const vectors = addresses.map((address) => k.load(this.#type, address));
        for (const [i, result] of body(vectors, place).entries()) if (result) k.store(addresses[i], result);
      }
    });
  }

  clear(a: Grid, rows: IntOperand, columns: Int): void {
    this.eachRow([a], rows, (row) => this.#eachVector([row], columns, () => [this.number(0)]));
  }

  /** Sets the diagonal of a matrix of zeros to ones. */
  makeIdentity(a: Grid, size: Int): void {
    this.k.range(0, size, 1, (i) => this.set([this.number(1)], a, i, i));
  }

  scaleRow(row: Grid, columns: Int, [real, imag]: BroadcastEntry): void {
    const { k } = this;
    this.#eachVector([row], columns, ([x]) => [imag ? k.fma(this.#timesI(x), imag, k.mul(x, real)) : k.mul(x, real)]);
  }

  divideRow(row: Grid, columns: Int, divisor: BroadcastEntry): void {
    const { factor, scale } =
      divisor.length === 1 ? { factor: undefined, scale: divisor[0] } : this.#quotientBy(divisor);
    if (factor) this.scaleRow(row, columns, factor);
    this.#eachVector([row], columns, ([x]) => [this.k.div(x, scale)]);
  }

  swapRows(p: Grid, q: Grid, columns: Int): void {
    this.#eachVector([p, q], columns, ([x, y]) => [y, x]);
  }

  /** Multiplies two rows by `[[cos, sin], [-conj(sin), cos]]`, from the left. */
  rotateRows(p: Grid, q: Grid, columns: Int, cos: Vec, [sin, imag]: BroadcastEntry): void {
    const { k } = this;
    const minusSin = negate(k, sin);
    const times = (real: Vec, x: Vec): Vec => (imag ? k.fma(imag, this.#timesI(x), k.mul(real, x)) : k.mul(real, x));
    this.#eachVector([p, q], columns, ([x, y]) => [k.fma(cos, x, times(sin, y)), k.fma(cos, y, times(minusSin, x))]);
  }

  /** The sum of one row times the conjugate of another. */
  dot(row: Grid, other: Grid, columns: Int): BroadcastEntry {
    const { k } = this;
    const parts = indicesUpTo(this.#isComplex ? 2 : 1).map(() =>
      indicesUpTo(STRIP_VECTORS).map(() => this.variable(0)),
    );
    this.#eachVector([row, other], columns, ([x, y], place) => {
      for (const [i, sums] of parts.entries()) k.fma(x, i === 0 ? y : this.#timesI(y), sums[place], sums[place]);
      return [];
    });
    return parts.map((sums) => {
      let total = sums.reduce((a, b) => k.add(a, b));
      for (let distance = k.lanes / 2; distance >= 1; distance /= 2) total = k.add(total, k.swap(total, distance));
      return total;
    });
  }

  /** Copies exactly these entries, between any two matrices. */
  copy(from: Grid, to: Grid, rows: IntOperand, columns: Int): void {
    const { k, part } = this;
    const isDense = [from, to].every((a) => a.columnStep === this.entryBytes && !(a.isConjugated && this.#isComplex));
    this.eachRow([from, to], rows, (...pair) => {
      if (!isDense) return this.eachRow(pair.map(transposed), columns, (a, b) => this.set(this.get(a), b));
      const cursors = pair.map(({ at }) => denseCursor(part, at));
      sweep(k, k.mul(columns, this.#isComplex ? 2 : 1), cursors, 1, ([read, write], [lanes]) =>
        storeAt(k, write, lanes, loadAt(k, read, lanes)),
      );
    });
  }

  #tile(sign: number, c: Grid, a: Grid, b: Grid, depth: Int, rows: number, vectors: number): void {
    const { k } = this;
    // A difference is the negative of a sum that starts from the negative.
    const signed = (x: Vec): Vec => (sign < 0 ? k.sub(0, x) : x);
    const offsets = indicesUpTo(vectors).map((i) => i * k.target.vectorBytes);
    const sums = indicesUpTo(rows).map((row) => {
      const base = this.from(c, row).at;
      return offsets.map((offset) => signed(k.load(this.#type, { base, offset })));
    });
    const starts = indicesUpTo(rows).map((row) => k.set(this.from(a, row).at));
    const [index, base] = [k.set(0), k.set(b.at)];
    const rotate = (x: Vec): Vec => (a.isConjugated ? negate(k, this.#timesI(x)) : this.#timesI(x));
    k.repeat(depth, () => {
      accumulate(k, sums, {
        rows: starts,
        index,
        b: base,
        bStep: b.rowStep,
        rotate: this.#isComplex ? rotate : undefined,
      });
      k.advance(index, a.columnStep);
    });
    for (const [row, vectorsOfRow] of sums.entries()) {
      const target = this.from(c, row).at;
      for (const [i, sum] of vectorsOfRow.entries()) k.store({ base: target, offset: offsets[i] }, signed(sum));
    }
  }

  /** A product with one row, which has several strips in flight where a tile has several rows. */
  #rowProduct(sign: number, c: Grid, a: Grid, b: Grid, depth: Int, columns: Int): void {
    const { k, strip } = this;
    const column = k.set(0);
    for (const strips of [TILE_VECTORS / STRIP_VECTORS / (this.#isComplex ? 2 : 1), 1])
      k.while(column, "<", k.sub(columns, (strips - 1) * strip), () => {
        this.#tile(sign, this.from(c, 0, column), a, this.from(b, 0, column), depth, 1, strips * STRIP_VECTORS);
        k.advance(column, strips * strip);
      });
  }

  /**
   * Adds `sign * a b` to `c`. Only `a` may be any view. Each entry takes its terms one by one in order, so the bits do not
   * depend on how the product is cut up, and elimination turns a repeated row into exact zeros.
   */
  addProduct(sign: 1 | -1, c: Grid, a: Grid, b: Grid, rows: Int | 1, depth: IntOperand, columns: Int): void {
    const { k } = this;
    if (rows === 1) {
      this.#rowProduct(sign, c, a, b, k.set(depth), columns);
      return;
    }
    const tiles = (left: Grid, right: Grid, terms: Int): void =>
      k.range(0, columns, this.strip, (column) => {
        const [target, factors, strip] = [this.from(c, 0, column), left, this.from(right, 0, column)];
        const [cursors, remaining] = [[target, factors].map((grid) => ({ ...grid, at: k.set(grid.at) })), k.set(rows)];
        for (const height of [TILE_VECTORS / STRIP_VECTORS, 1]) {
          const steps = cursors.map(({ rowStep }) => this.#bytes(height, rowStep));
          k.while(remaining, ">=", height, () => {
            this.#tile(sign, cursors[0], cursors[1], strip, terms, height, STRIP_VECTORS);
            for (const [i, { at }] of cursors.entries()) k.advance(at, steps[i]);
            k.advance(remaining, -height);
          });
        }
      });
    const all = k.set(depth);
    k.range(0, all, DEPTH_BLOCK, (first) =>
      tiles(this.from(a, 0, first), this.from(b, first), k.min(k.sub(all, first), DEPTH_BLOCK)),
    );
  }

  /**
   * Forward substitution for the rows of `b` from `first` to `end`: each loses the rows above it, weighted by its row of
   * `lower`, and then goes to `finish`.
   */
  substitute(lower: Grid, b: Grid, first: Int, end: Int, columns: Int, finish?: (row: Grid, i: Int) => void): void {
    const { k } = this;
    const block = this.from(b, first);
    this.addProduct(-1, block, this.from(lower, first), b, k.sub(end, first), first, columns);
    k.range(first, end, 1, (i) => {
      const row = this.from(b, i);
      this.addProduct(-1, row, this.from(lower, i, first), block, 1, k.sub(i, first), columns);
      finish?.(row, i);
    });
  }
}
