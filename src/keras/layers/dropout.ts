import { statelessUniform, uniform } from "../../api/random/index.ts";
import { describeValue, fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, div, shapeOf } from "../../ops/compose.ts";
import { GreaterEqual } from "../../ops/math/comparison.ts";
import { SelectV2 } from "../../ops/math/selection.ts";
import { Variable } from "../../ops/state/variable.ts";
import { type CallOptions, Layer, type LayerOptions } from "./layer.ts";

export interface DropoutOptions extends LayerOptions {
  /** By default the seed is drawn from `tf.random`. */
  readonly seed?: number;
}

/** In training, sets each value to zero with probability `rate`, and scales the rest to keep the mean. */
export class Dropout extends Layer {
  readonly rate: number;
  /** A seed and a count of draws. As a variable, it advances inside a compiled step too. */
  readonly #state: Variable;

  constructor(rate: number, options: DropoutOptions = {}) {
    super(options);
    if (!(rate >= 0 && rate < 1))
      throw invalidArgument(`Dropout: rate must be in [0, 1), but is ${describeValue(rate)}.`);
    this.rate = rate;
    const initial = (): Tensor =>
      fromValues([options.seed ?? uniform([], { dtype: "int32", maxval: 2 ** 31 - 1 }).item(), 0], "int64");
    this.#state = new Variable(initial, { name: `${this.name}/seed_generator_state`, trainable: false });
  }

  protected call(input: Tensor, { training }: CallOptions): Tensor {
    if (!training || this.rate === 0) return input;
    const seed = this.#state.read();
    this.#state.assign(add(seed, [0, 1]));
    const kept = GreaterEqual({ x: statelessUniform(shapeOf(input), seed), y: this.rate });
    return SelectV2({ condition: kept, t: div(input, 1 - this.rate), e: 0 });
  }
}
