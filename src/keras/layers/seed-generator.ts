// Generates the random numbers of layers. For the same seed, they equal Keras's.

import { stack } from "../../api/array/index.ts";
import { where } from "../../api/indexing/index.ts";
import { cast, greaterEqual } from "../../api/math/index.ts";
import { statelessNormal, statelessUniform, uniform } from "../../api/random/index.ts";
import type { IndexLike } from "../../api/types.ts";
import { fromValues } from "../../core/create.ts";
import type { FloatDType } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import { current } from "../../distribute/current.ts";
import { add, div, shapeOf } from "../../ops/compose.ts";
import { SEED_STATE_NAME, scopedSeedState } from "../../ops/random/seed-states.ts";
import { Variable } from "../../ops/state/variable.ts";
import { checkCount } from "../names.ts";
import type { BaseLayer } from "./base-layer.ts";

/** The option of every layer that draws random numbers. */
export interface LayerSeedOptions {
  /** By default the seed is drawn from `tf.random`. */
  readonly seed?: number;
}

const states = /* @__PURE__ */ new WeakMap<BaseLayer, Variable>();

/** The seed states of a layer and its sublayers. They are not weights, but a backup must include them. */
export function seedStatesOf(layer: BaseLayer): Variable[] {
  return layer.allLayers().flatMap((inner) => states.get(inner) ?? []);
}

export class SeedGenerator {
  /** A seed and a count of draws. As a variable, it advances inside a compiled step too. */
  readonly #state: Variable<"int64">;
  readonly #dtype: FloatDType;

  constructor(layer: BaseLayer, seed: number | null | undefined) {
    const initial = (): Tensor<"int64"> =>
      seed === undefined || seed === null
        ? cast(stack([uniform([], { dtype: "int32", maxval: 2 ** 31 - 1 }), 0]), "int64")
        : fromValues([checkCount(seed, `${layer.name}: seed`, 0), 0], "int64");
    this.#state = new Variable(initial, { name: `${layer.name}/${SEED_STATE_NAME}`, trainable: false });
    this.#dtype = layer.dtype;
    states.set(layer, this.#state);
  }

  #next(): Tensor<"int64"> {
    const state = scopedSeedState(this.#state) as Variable<"int64">;
    const seed = state.read();
    state.assign(add(seed, [0, 1]) as Tensor<"int64">);
    // Replicas keep the same state, but draw different numbers.
    const replica = current.replica?.replicaIdInSyncGroup;
    return replica ? (add(seed, [0, replica * 2 ** 32]) as Tensor<"int64">) : seed;
  }

  uniform(shape: Tensor | IndexLike, minval = 0, maxval = 1): Tensor {
    return statelessUniform(shape as IndexLike, this.#next(), { dtype: this.#dtype, minval, maxval });
  }

  normal(shape: Tensor, mean: number, stddev: number): Tensor {
    return statelessNormal(shape as IndexLike, this.#next(), { dtype: this.#dtype, mean, stddev });
  }

  /** A dropout mask: each entry is false with probability `rate`. */
  keepMask(shape: Tensor, rate: number): Tensor<"bool"> {
    return greaterEqual(this.uniform(shape), rate);
  }

  dropout(x: Tensor, rate: number): Tensor {
    return where(this.keepMask(shapeOf(x), rate), div(x, 1 - rate), 0);
  }
}
