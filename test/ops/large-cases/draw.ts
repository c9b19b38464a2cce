// What the tables of large cases are written with.

import fc from "fast-check";
import { type Shape, sizeOf } from "../../../src/core/shape.ts";
import * as tf from "../../../src/index.ts";
import { seededNumbers } from "../../support/random.ts";

type Execute = Parameters<typeof tf.execute>;

/** The arguments of `tf.execute`, after the op's name. */
export type Call = readonly [inputs: Execute[1], attrs?: Execute[2]];
export type Case = (draw: Draw) => Call;
export type Cases = Readonly<Record<string, Case | readonly Case[]>>;

/** One case for several ops, whose names are separated by spaces. */
export const each = (names: string, make: Case | readonly Case[]): Cases =>
  Object.fromEntries(names.split(" ").map((name) => [name, make]));

/** Draws the parts of one call. Sizes are odd, so that no vector width divides them. */
export class Draw {
  readonly #generate: fc.GeneratorValue;

  constructor(generate: fc.GeneratorValue) {
    this.#generate = generate;
  }

  integer(min: number, max: number): number {
    return this.#generate(fc.integer, { min, max });
  }

  pick<const T>(...choices: T[]): T {
    return choices[this.integer(0, choices.length - 1)];
  }

  flag(): boolean {
    return this.pick(false, true);
  }

  /** For each of `least`, an odd size up to a quarter larger. */
  sizes(...least: number[]): number[] {
    return least.map((size) => this.integer(size, Math.floor(1.25 * size)) | 1);
  }

  /** Like the shapes of higher rank below, it has some tens of thousands of elements. */
  matrix(): number[] {
    return this.sizes(170, 210);
  }

  cube(): number[] {
    return this.sizes(23, 37, 43);
  }

  images(channels = 19): number[] {
    return this.sizes(3, 23, 27, channels);
  }

  volumes(): number[] {
    return this.sizes(3, 9, 9, 11, 11);
  }

  numbers(shape: Shape, low: number, high: number): Float32Array {
    return seededNumbers(sizeOf(shape), this.integer(0, 2 ** 30), low, high);
  }

  floats(shape: Shape, low = -1, high = 1): tf.Tensor {
    return tf.tensor(this.numbers(shape, low, high), { shape });
  }

  /** In `[low, high)`. */
  integers(shape: Shape, low: number, high: number, dtype: tf.DType = "int32"): tf.Tensor {
    return tf.tensor(Array.from(this.numbers(shape, low, high), Math.floor), { shape, dtype });
  }

  indices(shape: Shape, limit: number): tf.Tensor {
    return this.integers(shape, 0, limit, this.pick("int32", "int64"));
  }

  bools(shape: Shape, chance = 0.5): tf.Tensor {
    const values = Array.from(this.numbers(shape, 0, 1), (x) => x < chance);
    return tf.tensor(values, { shape, dtype: "bool" });
  }

  /** The coordinates of `count` places in `shape`, one to a row. A place may come twice. */
  coordinates(count: number, shape: Shape, dtype: tf.IndexDType = "int64"): tf.Tensor {
    const fractions = this.numbers([count, shape.length], 0, 1);
    const values = Array.from(fractions, (x, i) => Math.floor(x * shape[i % shape.length]));
    return tf.tensor(values, { shape: [count, shape.length], dtype });
  }
}

export const int32 = (values: tf.Values): tf.Tensor => tf.tensor(values, { dtype: "int32" });
export const int64 = (values: tf.Values): tf.Tensor => tf.tensor(values, { dtype: "int64" });
