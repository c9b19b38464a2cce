import { broadcastTo, expandDims } from "../../../api/array/index.ts";
import { cast, maximum, sqrt, square } from "../../../api/math/index.ts";
import { moments } from "../../../api/nn/index.ts";
import { fromValues, type Values } from "../../../core/create.ts";
import { EAGER, inContext } from "../../../core/dispatch.ts";
import { failedPrecondition, invalidArgument } from "../../../core/errors.ts";
import { formatShape, indicesUpTo, type Shape, shapesCompatible, UNKNOWN, unguardSize } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { add, div, mul, sub } from "../../../ops/compose.ts";
import type { Variable } from "../../../ops/state/variable.ts";
import { maskSinceKeras3 } from "../../masks.ts";
import { type Schema, settingsOf } from "../../serialization.ts";
import { allArguments, toAxes } from "../arguments.ts";
import { Layer, type LayerOptions } from "../layer.ts";
import { alongAxes, sortedAxes } from "../sizes.ts";
import { AdaptableLayer, type Adaptation } from "./adapt.ts";

/** `input * scale + offset`, as floats. Each may be a number, or a list with one for each channel. */
export class Rescaling extends Layer {
  static override readonly className: string = "Rescaling";
  /** @internal */
  static override readonly schema: Schema = { positional: ["scale"], defaults: { offset: 0 } };
  override supportsMasking = true;
  readonly #scale: Tensor;
  readonly #offset: Tensor;

  constructor(scale: Values<number>, options: LayerOptions & { readonly offset?: Values<number> } = {}) {
    super(allArguments(options, { scale }));
    this.#scale = fromValues(scale, this.computeDtype);
    this.#offset = fromValues(options.offset ?? 0, this.computeDtype);
  }

  override computeMask(_input: Tensor, mask: Tensor | undefined): Tensor | undefined {
    return maskSinceKeras3(this, mask);
  }

  protected call(input: Tensor): Tensor {
    return add(mul(cast(input, this.computeDtype), this.#scale), this.#offset);
  }
}

/** The options of `Normalization`. */
export interface NormalizationOptions extends LayerOptions {
  /** The axes along which each entry has statistics of its own; the last by default. With `null`, all share one mean. */
  readonly axis?: number | readonly number[] | null;
  /** With `variance`, statistics to use in place of `adapt`'s. */
  readonly mean?: Values<number>;
  readonly variance?: Values<number>;
  /** Goes the other way, from normalized values to the original ones. */
  readonly invert?: boolean;
}

/** Gives features a mean of 0 and a variance of 1, by statistics that `adapt` learns or that are given. */
export class Normalization extends AdaptableLayer {
  static override readonly className: string = "Normalization";
  /** @internal */
  static override readonly schema: Schema = { defaults: { axis: -1, mean: null, variance: null, invert: false } };
  override supportsMasking = true;
  /** These two exist once the layer is built. */
  mean!: Tensor;
  variance!: Tensor;
  #learned: readonly Variable[] = [];
  readonly #axes: readonly number[];

  constructor(options: NormalizationOptions = {}) {
    super(allArguments(options, { axis: options.axis }));
    const { axis, mean, variance } = settingsOf<NormalizationOptions>(this);
    this.#axes = toAxes(axis ?? [], "Normalization: axis");
    if ((mean === null) !== (variance === null))
      throw invalidArgument("Normalization: give both mean and variance, or neither.");
  }

  override computeMask(_input: Tensor, mask: Tensor | undefined): Tensor | undefined {
    return maskSinceKeras3(this, mask);
  }

  #keptShape(inputShape: Shape): Shape {
    return sortedAxes(this.#axes, inputShape.length).map((axis) => unguardSize(inputShape[axis]));
  }

  protected override build(inputShape: Shape): void {
    const shape = this.#keptShape(inputShape);
    if (shape.includes(UNKNOWN))
      throw invalidArgument(
        `the sizes of axis ${this.#axes} must be known, but the shape is ${formatShape(inputShape)}.`,
      );
    const { mean, variance } = settingsOf<NormalizationOptions>(this);
    if (mean !== null) {
      const spread = (values: Values<number>) =>
        inContext(EAGER, () => broadcastTo(fromValues(values, this.dtype), shape));
      [this.mean, this.variance] = [spread(mean), spread(variance)];
      return;
    }
    this.#learned = [
      this.addWeight({ name: "mean", shape, initializer: "zeros", trainable: false, autocast: false }),
      this.addWeight({ name: "variance", shape, initializer: "ones", trainable: false, autocast: false }),
    ];
    [this.mean, this.variance] = this.#learned;
    // Keras's files have this weight, though nothing reads it.
    this.addWeight({ name: "count", shape: [], dtype: "int64", trainable: false });
  }

  #checkShape(shape: Shape): void {
    if (shapesCompatible(this.#keptShape(shape), this.mean.dims)) return;
    throw invalidArgument(
      `the statistics have shape ${formatShape(this.mean.dims)}, which does not fit axis ${this.#axes} of ${formatShape(shape)}.`,
    );
  }

  /** @internal */
  protected startAdapting(isDataset: boolean): Adaptation {
    if (settingsOf<NormalizationOptions>(this).mean !== null)
      throw failedPrecondition("the layer was given its mean and variance, so it cannot adapt.");
    let count = 0;
    let [mean, variance]: Tensor[] = [fromValues(0, "float64"), fromValues(0, "float64")];
    return {
      update: (given) => {
        // As in Keras, a dataset of vectors has not been batched.
        const batch = isDataset && given.rank === 1 ? expandDims(given, 0) : given;
        if (batch.size === 0) return;
        this.ensureBuilt(batch.dims);
        this.#checkShape(batch.dims);
        const kept = sortedAxes(this.#axes, batch.rank);
        const own = moments(
          cast(batch, this.dtype),
          indicesUpTo(batch.rank).filter((axis) => !kept.includes(axis)),
        );
        const added = batch.size / this.mean.size;
        count += added;
        const [share, shift] = [added / count, sub(cast(own.mean, "float64"), mean)];
        const spread = add(
          mul(add(variance, mul(square(shift), share)), 1 - share),
          mul(cast(own.variance, "float64"), share),
        );
        [mean, variance] = [add(mean, mul(shift, share)), spread];
      },
      finish: () => {
        if (count === 0) throw invalidArgument("adapt was given no values.");
        for (const [i, value] of [mean, variance].entries()) this.#learned[i].assign(cast(value, this.dtype));
      },
    };
  }

  protected call(input: Tensor): Tensor {
    this.#checkShape(input.dims);
    const [x, axes] = [cast(input, this.dtype), sortedAxes(this.#axes, input.rank)];
    const [mean, deviation] = [this.mean, maximum(sqrt(this.variance), 1e-7)].map((values) =>
      alongAxes(values, axes, x),
    );
    const { invert } = settingsOf<NormalizationOptions>(this);
    return cast(invert ? add(mul(x, deviation), mean) : div(sub(x, mean), deviation), this.computeDtype);
  }
}
