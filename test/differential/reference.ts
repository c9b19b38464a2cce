// Naive float64 arrays with reverse-mode gradients. They share no code with the product.

export type Shape = readonly number[];

export const sizeOf = (shape: Shape): number => shape.reduce((a, b) => a * b, 1);

export function peakOf(values: Float64Array): number {
  let peak = 0;
  for (let i = 0; i < values.length; i++) peak = Math.max(peak, Math.abs(values[i]));
  return peak;
}

export function stridesOf(shape: Shape): number[] {
  return shape.map((_, axis) => sizeOf(shape.slice(axis + 1)));
}

/** Visits each index of `shape` in row-major order. The array that it passes is reused. */
export function eachIndex(shape: Shape, visit: (index: number[], position: number) => void): void {
  const index = shape.map(() => 0);
  for (let position = 0, size = sizeOf(shape); position < size; position++) {
    visit(index, position);
    for (let axis = shape.length - 1; axis >= 0 && ++index[axis] === shape[axis]; axis--) index[axis] = 0;
  }
}

/** The row-major position of an index, or -1 if it lies outside the shape. */
export function positionOf(shape: Shape, index: readonly number[]): number {
  let position = 0;
  for (let axis = 0; axis < shape.length; axis++) {
    if (index[axis] < 0 || index[axis] >= shape[axis]) return -1;
    position = position * shape[axis] + index[axis];
  }
  return position;
}

export interface Array64 {
  readonly shape: Shape;
  readonly values: Float64Array;
  readonly gradient: Float64Array;
}

/** Adds `count` products `a[i] * b[j]` to `result[k]`, where each of the three positions moves by its step. */
export type Products = (i: number, j: number, k: number, count: number, steps: readonly number[]) => void;

// biome-ignore format: each array goes with its start and its step
function addProducts(
  sums: Float64Array, k: number, dk: number,
  a: Float64Array, i: number, di: number,
  b: Float64Array, j: number, dj: number,
  count: number,
): void {
  for (let n = 0; n < count; n++) sums[k + n * dk] += a[i + n * di] * b[j + n * dj];
}

/**
 * Adds each term to the sum at its position, unless that is negative. It uses Kahan's summation, since a plain sum of
 * thousands of equal terms drifts further than a float64 program may.
 */
function addAt(sums: Float64Array, positions: Int32Array, terms: Float64Array, scale = 1): void {
  const lost = new Float64Array(sums.length);
  for (let i = 0; i < positions.length; i++) {
    const at = positions[i];
    if (at < 0) continue;
    const [before, term] = [sums[at], scale * terms[i] - lost[at]];
    sums[at] += term;
    lost[at] = sums[at] - before - term;
  }
}

/** Adds rounding errors. Those of a sum of products go by the size of its `factors`, however much the terms cancel. */
export type Disturb = (values: Float64Array, ...factors: Float64Array[]) => void;

export class Reference {
  readonly #backward: (() => void)[] = [];
  readonly #disturb: Disturb;

  /** `disturb` is given every result and gradient, and may add rounding errors to it. */
  constructor(disturb: Disturb = () => {}) {
    this.#disturb = disturb;
  }

  leaf(shape: Shape, values: ArrayLike<number>): Array64 {
    return { shape, values: new Float64Array(values), gradient: new Float64Array(values.length) };
  }

  #result(shape: Shape, values: Float64Array, backward: (upstream: Float64Array) => void, rounds = true): Array64 {
    const result = { shape, values, gradient: new Float64Array(values.length) };
    if (rounds) this.#disturb(values);
    this.#backward.push(() => {
      this.#disturb(result.gradient);
      backward(result.gradient);
    });
    return result;
  }

  /** Fills in the gradients of all arrays. */
  differentiate(result: Array64, upstream: ArrayLike<number>): void {
    result.gradient.set(upstream);
    for (const step of this.#backward.toReversed()) step();
  }

  /** Each element is that of `x` at the index which `from` gives, or zero where that lies outside `x`. */
  move(x: Array64, shape: Shape, from: (index: number[]) => readonly number[]): Array64 {
    const positions = new Int32Array(sizeOf(shape));
    eachIndex(shape, (index, i) => {
      positions[i] = positionOf(x.shape, from(index));
    });
    const values = new Float64Array(positions.length).map((_, i) => (positions[i] < 0 ? 0 : x.values[positions[i]]));
    return this.#result(shape, values, (upstream) => addAt(x.gradient, positions, upstream), false);
  }

  reshape(x: Array64, shape: Shape): Array64 {
    return { ...x, shape };
  }

  broadcast(x: Array64, shape: Shape): Array64 {
    const added = shape.length - x.shape.length;
    return this.move(x, shape, (index) => x.shape.map((size, axis) => (size === 1 ? 0 : index[added + axis])));
  }

  map(x: Array64, f: (x: number) => number, slope: (x: number, y: number) => number): Array64 {
    const values = x.values.map(f);
    return this.#result(x.shape, values, (upstream) => {
      for (let i = 0; i < upstream.length; i++) x.gradient[i] += upstream[i] * slope(x.values[i], values[i]);
    });
  }

  /** As in TensorFlow, the slope comes from the result, so near 1 it is sensitive to that result's rounding. */
  tanh(x: Array64): Array64 {
    return this.map(x, Math.tanh, (_, y) => 1 - y ** 2);
  }

  /** `b` is broadcast to the shape of `a`, as in `multiply`. */
  add(a: Array64, b: Array64): Array64 {
    const wide = this.broadcast(b, a.shape);
    const values = a.values.map((value, i) => value + wide.values[i]);
    return this.#result(a.shape, values, (upstream) => {
      for (const { gradient } of [a, wide]) for (let i = 0; i < upstream.length; i++) gradient[i] += upstream[i];
    });
  }

  multiply(a: Array64, b: Array64): Array64 {
    return this.bilinear(a, this.broadcast(b, a.shape), a.shape, (add) => add(0, 0, 0, a.values.length, [1, 1, 1]));
  }

  /** Any sum of products. `terms` lists them, and is called again for the gradients. */
  bilinear(a: Array64, b: Array64, shape: Shape, terms: (add: Products) => void): Array64 {
    const values = new Float64Array(sizeOf(shape));
    terms((i, j, k, count, steps) =>
      addProducts(values, k, steps[2], a.values, i, steps[0], b.values, j, steps[1], count),
    );
    this.#disturb(values, a.values, b.values);
    return this.#result(shape, values, (upstream) => {
      terms((i, j, k, count, steps) => {
        addProducts(a.gradient, i, steps[0], upstream, k, steps[2], b.values, j, steps[1], count);
        addProducts(b.gradient, j, steps[1], upstream, k, steps[2], a.values, i, steps[0], count);
      });
      this.#disturb(a.gradient, upstream, b.values);
      this.#disturb(b.gradient, upstream, a.values);
    });
  }

  /** For equations such as `"ij,jk->ik"`, in which no operand repeats a label. */
  einsum(equation: string, a: Array64, b: Array64): Array64 {
    const [left, right, output] = equation.split(/,|->/).map((term) => [...term]);
    const sizeOfLabel = (label: string) => a.shape[left.indexOf(label)] ?? b.shape[right.indexOf(label)];
    const shape = output.map(sizeOfLabel);
    // The longest axis goes last, only because that is quickest.
    const labels = [...new Set([...left, ...right])].sort((p, q) => sizeOfLabel(p) - sizeOfLabel(q));
    const strides = [[left, a.shape] as const, [right, b.shape] as const, [output, shape] as const].map(
      ([own, sizes]) => labels.map((label) => stridesOf(sizes)[own.indexOf(label)] ?? 0),
    );
    const [sizes, steps] = [labels.map(sizeOfLabel), strides.map((own) => own.at(-1)!)];
    const at = (operand: number, index: number[]) =>
      index.reduce((sum, i, axis) => sum + i * strides[operand][axis], 0);
    return this.bilinear(a, b, shape, (add) =>
      eachIndex(sizes.slice(0, -1), (index) => add(at(0, index), at(1, index), at(2, index), sizes.at(-1)!, steps)),
    );
  }

  /** For each element of `x`, its position in the result of a reduction that keeps its axes. */
  #groups(x: Array64, axes: readonly number[]): { shape: Shape; groups: Int32Array } {
    const shape = x.shape.map((size, axis) => (axes.includes(axis) ? 1 : size));
    const strides = stridesOf(shape).map((stride, axis) => (axes.includes(axis) ? 0 : stride));
    const groups = new Int32Array(x.values.length);
    eachIndex(x.shape, (index, position) => {
      groups[position] = index.reduce((sum, i, axis) => sum + i * strides[axis], 0);
    });
    return { shape, groups };
  }

  sum(x: Array64, axes: readonly number[], scale = 1): Array64 {
    const { shape, groups } = this.#groups(x, axes);
    const values = new Float64Array(sizeOf(shape));
    addAt(values, groups, x.values, scale);
    return this.#result(shape, values, (upstream) => {
      for (let i = 0; i < groups.length; i++) x.gradient[i] += scale * upstream[groups[i]];
    });
  }

  /** As in TensorFlow, equal maxima share the gradient. */
  max(x: Array64, axes: readonly number[]): Array64 {
    const { shape, groups } = this.#groups(x, axes);
    const largest = new Float64Array(sizeOf(shape)).fill(Number.NEGATIVE_INFINITY);
    for (let i = 0; i < groups.length; i++) largest[groups[i]] = Math.max(largest[groups[i]], x.values[i]);
    const winners = [...groups.keys()].filter((i) => x.values[i] === largest[groups[i]]);
    const counts = new Int32Array(largest.length);
    for (const i of winners) counts[groups[i]]++;
    return this.#result(shape, largest, (upstream) => {
      for (const i of winners) x.gradient[i] += upstream[groups[i]] / counts[groups[i]];
    });
  }

  concat(parts: readonly Array64[], axis: number): Array64 {
    const length = parts.reduce((sum, { shape }) => sum + shape[axis], 0);
    let start = 0;
    const placed = parts.map((part) => {
      const moved = this.move(part, part.shape.with(axis, length), (index) => index.with(axis, index[axis] - start));
      start += part.shape[axis];
      return moved;
    });
    return placed.reduce((a, b) => this.add(a, b));
  }
}
