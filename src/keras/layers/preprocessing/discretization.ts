import { bucketize, cast } from "../../../api/math/index.ts";
import { failedPrecondition, invalidArgument } from "../../../core/errors.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { checkChoice, checkNumber } from "../../builtin/checks.ts";
import { checkCount } from "../../names.ts";
import { type KerasConfig, type Schema, settingsOf } from "../../serialization.ts";
import { allArguments } from "../arguments.ts";
import type { LayerOptions } from "../layer.ts";
import { AdaptableLayer, type Adaptation } from "./adapt.ts";
import { encode, OUTPUT_MODES, type OutputMode } from "./encoding.ts";

/** Sorted values, each with the number of examples that it represents. */
type Sketch = readonly (readonly [value: number, weight: number])[];

/** About `1 / epsilon` evenly spaced values of a batch. */
function sketchOf(values: Float32Array, epsilon: number): Sketch {
  const weight = Math.max(values.length * epsilon, 1);
  const stride = Math.floor(weight);
  return Array.from(
    values.toSorted().filter((_, i) => (i + 1) % stride === 0),
    (value) => [value, weight],
  );
}

/** The quantiles at `1 / count`, `2 / count` and so on, by linear interpolation. A smaller sketch stays as it is. */
function quantiles(sketch: Sketch, count: number): Sketch {
  if (sketch.length < count) return sketch;
  const total = sketch.reduce((sum, [, weight]) => sum + weight, 0);
  let [index, reached] = [0, sketch[0][1]];
  return Array.from({ length: count }, (_, i) => {
    const wanted = (total * (i + 1)) / count;
    while (reached < wanted && index < sketch.length - 1) reached += sketch[++index][1];
    const [[before], [value, weight]] = [sketch[Math.max(index - 1, 0)], sketch[index]];
    return [Math.fround(value - ((value - before) * Math.max(reached - wanted, 0)) / weight), total / count];
  });
}

/** The options of `Discretization`, which needs `binBoundaries` or `numBins`. */
export interface DiscretizationOptions extends LayerOptions {
  /** Where each bin but the first starts, in rising order. */
  readonly binBoundaries?: readonly number[];
  /** The number of equally full bins for `adapt` to find. */
  readonly numBins?: number;
  /** The error that `adapt` may make in a quantile; 0.01 by default. */
  readonly epsilon?: number;
  /** `int` by default. */
  readonly outputMode?: OutputMode;
}

/** Puts numbers into bins. */
export class Discretization extends AdaptableLayer {
  static override readonly className: string = "Discretization";
  /** @internal */
  static override readonly schema: Schema = {
    defaults: { binBoundaries: null, numBins: null, epsilon: 0.01, outputMode: "int" },
  };
  readonly outputMode: OutputMode;
  #boundaries: readonly number[] | undefined;

  constructor(options: DiscretizationOptions = {}) {
    super(allArguments(options));
    const { binBoundaries, numBins, epsilon, outputMode } = settingsOf<DiscretizationOptions>(this);
    this.outputMode = checkChoice(outputMode, "Discretization: outputMode", OUTPUT_MODES);
    checkNumber(epsilon, "Discretization: epsilon", 1e-6, 1);
    if (!binBoundaries) checkCount(numBins, "Discretization: without binBoundaries, numBins");
    this.#boundaries = binBoundaries ?? undefined;
  }

  /** The boundaries, once given or learned. A function that was traced before `adapt` keeps the old ones. */
  get binBoundaries(): readonly number[] | undefined {
    this.checkUsable();
    return this.#boundaries;
  }

  override getConfig(): KerasConfig {
    // Keras's class takes no `trainable`.
    const { trainable: _, ...config } = super.getConfig();
    return { ...config, bin_boundaries: this.#boundaries ?? null };
  }

  /** @internal */
  protected startAdapting(): Adaptation {
    const { numBins, epsilon } = settingsOf<DiscretizationOptions>(this);
    if (!numBins) throw failedPrecondition("adapt needs the option numBins.");
    let sketch: Sketch = [];
    return {
      update(batch) {
        const values = cast(batch, "float32").dataSync();
        if (!values.every(Number.isFinite)) throw invalidArgument("adapt was given a value that is not finite.");
        sketch = quantiles(
          [...sketch, ...sketchOf(values, epsilon)].sort(([a], [b]) => a - b),
          Math.ceil(1 / epsilon),
        );
      },
      finish: () => {
        this.#boundaries = quantiles(sketch, numBins)
          .slice(0, -1)
          .map(([value]) => value);
      },
    };
  }

  protected call(input: Tensor): Tensor {
    if (!this.#boundaries)
      throw failedPrecondition("the layer has no bins yet. Call adapt first, or give binBoundaries.");
    const bins = bucketize(cast(input, this.dtype === "float64" ? "float64" : "float32"), this.#boundaries);
    return encode(bins, this.outputMode, this.#boundaries.length + 1, this.computeDtype);
  }
}
