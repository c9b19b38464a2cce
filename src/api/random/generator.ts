// `tf.random.Generator`: random numbers from a state that is a variable, and so is saved and restored like one.

import { fromValues } from "../../core/create.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { type FloatDType, type IndexDType, isInteger } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import { Bitcast } from "../../ops/array/identities.ts";
import { ConcatV2, Pack, SplitV, Unpack } from "../../ops/array/joins.ts";
import { reshape, zerosLike } from "../../ops/compose.ts";
import { StatefulRandomBinomial } from "../../ops/distributions/parameterized.ts";
import { RngReadAndSkip } from "../../ops/random/state.ts";
import {
  PHILOX,
  StatelessRandomNormalV2,
  StatelessRandomUniformFullIntV2,
  StatelessRandomUniformIntV2,
  StatelessRandomUniformV2,
  StatelessTruncatedNormalV2,
} from "../../ops/random/stateless.ts";
import { Prod } from "../../ops/reduction/reduce.ts";
import { Variable } from "../../ops/state/variable.ts";
import { cast } from "../math/cast.ts";
import { operand, operands } from "../math/operands.ts";
import { Module } from "../module.ts";
import type { IndexLike, TensorLike } from "../types.ts";
import {
  type DiscreteDType,
  integerBounds,
  type NormalOptions,
  rescale,
  stretch,
  type UniformOptions,
} from "./options.ts";

/** A counter of two words, and then a key. */
const STATE_WORDS = 3;

function stateFor(seed: number | bigint): Tensor<"int64"> {
  if (typeof seed !== "bigint" && !Number.isInteger(seed))
    throw invalidArgument(`random.Generator: a seed must be an integer, but is ${seed}.`);
  const words = BigInt64Array.from({ length: STATE_WORDS }, (_, i) => BigInt(seed) >> BigInt(64 * i));
  return fromValues(words, "int64") as Tensor<"int64">;
}

/** A sequence of Philox numbers, which are those of Python's generator for the same seed. `setSeed` does not affect it. */
export class Generator extends Module {
  /** It has Python's name, so that checkpoints move between the two. */
  readonly _state_var: Variable<"int64">;

  private constructor(state: TensorLike<"int64">) {
    super();
    this._state_var = new Variable(operand(state, "int64") as Tensor<"int64">, {
      trainable: false,
      shape: [STATE_WORDS],
    });
  }

  static fromSeed(seed: number | bigint): Generator {
    return new Generator(stateFor(seed));
  }

  static fromState(state: TensorLike<"int64">): Generator {
    return new Generator(state);
  }

  static fromNonDeterministicState(): Generator {
    return Generator.fromState(fromValues(crypto.getRandomValues(new BigInt64Array(STATE_WORDS))) as Tensor<"int64">);
  }

  get state(): Variable<"int64"> {
    return this._state_var;
  }

  reset(state: TensorLike<"int64">): void {
    this.state.assign(operand(state, "int64") as Tensor<"int64">);
  }

  resetFromSeed(seed: number | bigint): void {
    this.reset(stateFor(seed));
  }

  /** Moves on as if so many numbers had been drawn, and gives the state before that. */
  skip(delta: IndexLike): Tensor<"int64"> {
    const count = cast(operand(delta, delta instanceof Tensor ? undefined : "int64"), "uint64");
    return RngReadAndSkip({ resource: this.state.accessHandle(), alg: PHILOX, delta: count }) as Tensor<"int64">;
  }

  /** The inputs of a stateless op that draws the next numbers. */
  #next(given: IndexLike): { shape: Tensor; key: Tensor; counter: Tensor; alg: number } {
    const shape = given instanceof Tensor ? given : fromValues(given, "int32");
    const before = this.skip(Prod({ input: shape, reduction_indices: 0 }) as Tensor<IndexDType>);
    const value = Bitcast({ input: before }, { type: "uint64" });
    const [counter, key] = SplitV({ value, size_splits: [2, 1], split_dim: 0 }, { num_split: 2 });
    return { shape, key, counter, alg: PHILOX };
  }

  normal<D extends FloatDType = "float32">(shape: IndexLike, options: NormalOptions<D> = {}): Tensor<D> {
    const { dtype } = checkOptions("Generator.normal", options, ["dtype", "mean", "stddev"]);
    return rescale(StatelessRandomNormalV2(this.#next(shape), { dtype }), options);
  }

  truncatedNormal<D extends FloatDType = "float32">(shape: IndexLike, options: NormalOptions<D> = {}): Tensor<D> {
    const { dtype } = checkOptions("Generator.truncatedNormal", options, ["dtype", "mean", "stddev"]);
    return rescale(StatelessTruncatedNormalV2(this.#next(shape), { dtype }), options);
  }

  uniform<D extends FloatDType | IndexDType = "float32">(shape: IndexLike, options: UniformOptions<D> = {}): Tensor<D> {
    const { dtype = "float32" } = checkOptions("Generator.uniform", options, ["dtype", "minval", "maxval"]);
    if (!isInteger(dtype)) return stretch(StatelessRandomUniformV2(this.#next(shape), { dtype }), options);
    return StatelessRandomUniformIntV2({ ...integerBounds(options), ...this.#next(shape) }, { dtype }) as Tensor<D>;
  }

  /** Integers from the whole range of their dtype, which is uint64 by default. */
  uniformFullInt<D extends IndexDType | "uint32" | "uint64" = "uint64">(
    shape: IndexLike,
    options: { readonly dtype?: D } = {},
  ): Tensor<D> {
    const { dtype } = checkOptions("Generator.uniformFullInt", options, ["dtype"]);
    return StatelessRandomUniformFullIntV2(this.#next(shape), { dtype }) as Tensor<D>;
  }

  /** The successes in `counts` trials. The shape must end in that of the parameters. The result is int32 by default. */
  binomial<D extends DiscreteDType = "int32">(
    shape: IndexLike,
    counts: TensorLike<DiscreteDType>,
    probs: TensorLike<DiscreteDType>,
    options: { readonly dtype?: D } = {},
  ): Tensor<D> {
    const { dtype = "int32" } = checkOptions("Generator.binomial", options, ["dtype"]);
    const [resource, [trials, chances]] = [this.state.accessHandle(), operands(counts, probs)];
    return StatefulRandomBinomial(
      { resource, algorithm: PHILOX, shape, counts: trials, probs: chances },
      { dtype },
    ) as Tensor<D>;
  }

  /** Seeds for the stateless functions, as the columns of a `[2, count]` matrix. */
  makeSeeds(count = 1): Tensor<"int64"> {
    const keys = this.uniformFullInt([count], { dtype: "int64" });
    return Pack({ values: [keys, zerosLike(keys)] }) as Tensor<"int64">;
  }

  /** Generators that are independent of this one, and of one another. */
  split(count = 1): Generator[] {
    const keys = Unpack({ value: this.uniformFullInt([count], { dtype: "int64" }) }, { num: count });
    return keys.map(
      (key) => new Generator(ConcatV2({ values: [[0, 0], reshape(key, [1])], axis: 0 }) as Tensor<"int64">),
    );
  }
}

let globalGenerator: Generator | undefined;

/** A generator that the whole program shares. It starts from an unpredictable state. */
export function getGlobalGenerator(): Generator {
  globalGenerator ??= inContext(EAGER, () => Generator.fromNonDeterministicState());
  return globalGenerator;
}

/** Replaces the shared generator. A function that has been traced keeps the one that it saw. */
export function setGlobalGenerator(generator: Generator): void {
  if (!(generator instanceof Generator)) throw invalidArgument("random.setGlobalGenerator needs a Generator.");
  globalGenerator = generator;
}
