// Decides which sizes of a function's inputs become symbols, from the sizes that it has met.

import { isInteger } from "../core/dtypes.ts";
import { intsOf } from "../core/elements.ts";
import { MAX_RANK } from "../core/shape.ts";
import { plus, type Size } from "../core/size.ts";
import { LEAST_SYMBOL, SizeBinding, SizeSpace } from "../core/size-expressions.ts";
import type { TensorInfo } from "../core/tensor.ts";
import { haveSameStructure, mapSizes, type SizedInfo, sizesOfInfo, withValue } from "./sized-info.ts";

/** The numbers that described some tensors in one call, by each tensor's key. */
export type Sample = ReadonlyMap<number, readonly number[]>;

/** A tensor's sizes, and its elements if they could be sizes. */
export function sampleOf(info: TensorInfo): number[] {
  const { dtype, value } = info;
  const isShapeLike = value !== undefined && isInteger(dtype) && value.size <= MAX_RANK;
  return sizesOfInfo(isShapeLike ? { ...info, partialValue: intsOf(value) } : info);
}

/** The infos that a specialization takes, with symbols for the sizes that vary. */
export class SymbolicSignature {
  readonly infos: readonly SizedInfo[];
  /** The symbols' values in the infos that it was made from. */
  readonly example: SizeBinding;
  /** All the numbers of `infos` in a row, and where each symbol is found among them. */
  readonly #sizes: readonly Size[];
  readonly #positions: readonly number[];
  readonly #given: readonly TensorInfo[];

  /**
   * A size that differs in an earlier sample becomes a symbol. Sizes that have always differed by the same amount share
   * one, as the lengths of a cache and of its mask do, so that the compiler can prove them equal.
   */
  constructor(given: readonly TensorInfo[], keys: readonly number[], earlier: readonly Sample[]) {
    const space = new SizeSpace();
    const values: number[] = [];
    const changes: string[] = [];
    for (const [i, info] of given.entries()) {
      const own = sizesOfInfo(info);
      const samples = earlier
        .map((sample) => sample.get(keys[i]))
        .map((other) => (other?.length === own.length ? other : own));
      for (const [j, value] of own.entries()) {
        const varies = value >= LEAST_SYMBOL && samples.some((sample) => sample[j] !== value);
        changes.push(varies ? samples.map((sample) => sample[j] - value).join() : "");
        values.push(value);
      }
    }
    // Of the sizes that share a symbol, the least is the symbol itself.
    const leastByChange = new Map<string, number>();
    for (const [i, change] of changes.entries())
      if (change && values[i] < (values[leastByChange.get(change) ?? -1] ?? Infinity)) leastByChange.set(change, i);
    this.#positions = [...leastByChange.values()];
    this.#sizes = values.map((value, i) => {
      const position = leastByChange.get(changes[i]);
      return position === undefined
        ? value
        : plus(space.symbol(this.#positions.indexOf(position)), value - values[position]);
    });
    this.example = new SizeBinding(
      space,
      this.#positions.map((position) => values[position]),
    );
    this.#given = given;
    let next = 0;
    this.infos = given.map((info) => withValue(mapSizes(info, () => this.#sizes[next++])));
  }

  get hasSymbols(): boolean {
    return this.#positions.length > 0;
  }

  /** The values of the symbols, if the infos fit. */
  bind(given: readonly TensorInfo[]): SizeBinding | undefined {
    const values: number[] = [];
    for (let i = 0; i < given.length; i++) {
      if (!haveSameStructure(given[i], this.#given[i])) return undefined;
      sizesOfInfo(given[i], values);
    }
    const symbols = this.#positions.map((position) => values[position]);
    if (symbols.some((value) => value < LEAST_SYMBOL)) return undefined;
    const binding = new SizeBinding(this.example.space, symbols);
    for (let i = 0; i < values.length; i++)
      if (this.#sizes[i] !== values[i] && binding.evaluate(this.#sizes[i]) !== values[i]) return undefined;
    return binding;
  }
}
