// Low-rank adaptation: a frozen weight is trained through the product of two thin ones, which is added to it.

import { cast, matmul } from "../../api/math/index.ts";
import type { FloatDType } from "../../core/dtypes.ts";
import type { Shape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { mul } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import type { InitializerLike } from "../initializers.ts";
import { checkCount } from "../names.ts";
import { checkPositive } from "../ranges.ts";

/** The options of a layer that starts with LoRA enabled. */
export interface LoraLayerOptions {
  readonly loraRank?: number;
  /** The product of the factors is multiplied by `loraAlpha / loraRank`. It is the rank by default. */
  readonly loraAlpha?: number;
}

/** The options of `enableLora`. */
export interface LoraOptions extends Pick<LoraLayerOptions, "loraAlpha"> {
  /** `he_uniform` by default. */
  readonly aInitializer?: InitializerLike;
  /** `zeros` by default, so that the layer's output is at first unchanged. */
  readonly bInitializer?: InitializerLike;
}

export interface LoraSettings extends Required<LoraOptions> {
  readonly rank: number;
}

export const LORA_DEFAULTS = { loraRank: undefined, loraAlpha: undefined };

export const chooseLora = (rank: number, options: LoraOptions): LoraSettings => ({
  rank: checkCount(rank, "The rank of LoRA"),
  loraAlpha: checkPositive(options.loraAlpha ?? rank, "loraAlpha"),
  aInitializer: options.aInitializer ?? "he_uniform",
  bInitializer: options.bInitializer ?? "zeros",
});

export class LoraFactors {
  /** It has the weight's shape, with the rank as its last size. */
  readonly a: Variable;
  readonly b: Variable;
  readonly #scale: number;

  constructor(
    { rank, loraAlpha, aInitializer, bInitializer }: LoraSettings,
    shape: Shape,
    addWeight: (suffix: string, shape: Shape, initializer: InitializerLike) => Variable,
  ) {
    this.a = addWeight("a", [...shape.slice(0, -1), rank], aInitializer);
    this.b = addWeight("b", [rank, ...shape.slice(-1)], bInitializer);
    this.#scale = loraAlpha / rank;
  }

  /**
   * What LoRA adds to the weight, or to the result of a linear function of it, such as some of its rows. That function
   * gets `a` already scaled, and not the variable, so that the gradient of `a` is dense, as in Keras.
   */
  product(dtype: FloatDType, through = (thin: Tensor): Tensor => thin): Tensor {
    return matmul(through(mul(cast(this.a, dtype), this.#scale)), cast(this.b, dtype));
  }
}
