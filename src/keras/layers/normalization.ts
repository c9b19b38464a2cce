// Layers that normalize each example apart from the others.

import { broadcastTo, reshape } from "../../api/array/index.ts";
import { cast, divideNoNan, rsqrt, square } from "../../api/math/index.ts";
import { moveAxis } from "../../api/nn/axes.ts";
import { l2Normalize, moments } from "../../api/nn/index.ts";
import { reduceMean, reduceSum } from "../../api/reduction/index.ts";
import { invalidArgument } from "../../core/errors.ts";
import { indicesUpTo, type Shape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul, sub } from "../../ops/compose.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { checkNumber } from "../builtin/checks.ts";
import { checkCount } from "../names.ts";
import { classNameOf, type Schema, settingsOf } from "../serialization.ts";
import { EPSILON } from "../targets.ts";
import { masksAsKeras2 } from "../versions.ts";
import { allArguments, toAxes, type WeightSettings, weightSettings } from "./arguments.ts";
import { type CallOptions, Layer, type LayerOptions } from "./layer.ts";
import { alongAxes, channelsOf, sizesOf, sortedAxes } from "./sizes.ts";

/** The options of batch, layer and group normalization. `gamma` starts as `ones` by default, and `beta` as `zeros`. */
export interface AffineNormalizationOptions extends LayerOptions, WeightSettings<"gamma">, WeightSettings<"beta"> {
  /** Added to the variance; 0.001 by default. */
  readonly epsilon?: number;
  /** Whether to add the weight `beta`. True by default. */
  readonly center?: boolean;
  /** Whether to multiply by the weight `gamma`. True by default. */
  readonly scale?: boolean;
}

/** A normalization that ends in a learned scale and offset. Under a mixed policy, it narrows only its result. */
export abstract class AffineNormalization extends Layer {
  /** @internal */
  static override readonly schema: Schema = {
    defaults: {
      axis: -1,
      epsilon: 0.001,
      center: true,
      scale: true,
      gammaInitializer: "ones",
      gammaRegularizer: undefined,
      gammaConstraint: undefined,
      betaInitializer: "zeros",
      betaRegularizer: undefined,
      betaConstraint: undefined,
    },
  };
  override supportsMasking = true;
  readonly epsilon: number;
  gamma: Variable | undefined;
  beta: Variable | undefined;

  /** @internal */
  constructor(options: AffineNormalizationOptions) {
    super(options);
    this.epsilon = checkNumber(
      settingsOf<AffineNormalizationOptions>(this).epsilon,
      `${classNameOf(new.target)}: epsilon`,
      0,
    );
  }

  /** @internal */
  protected addGammaAndBeta(shape: Shape): void {
    const { scale, center } = settingsOf<AffineNormalizationOptions>(this);
    if (scale) this.gamma = this.addWeight({ ...weightSettings(this, "gamma"), shape, autocast: false });
    if (center) this.beta = this.addWeight({ ...weightSettings(this, "beta"), shape, autocast: false });
  }

  /**
   * `align` makes a weight broadcast against `x`.
   * @internal
   */
  protected normalize(x: Tensor, by: { mean?: Tensor; variance: Tensor }, align: (weight: Tensor) => Tensor): Tensor {
    const precision = rsqrt(add(by.variance, this.epsilon));
    const scaled = mul(by.mean ? sub(x, by.mean) : x, this.gamma ? mul(precision, align(this.gamma)) : precision);
    return cast(this.beta ? add(scaled, align(this.beta)) : scaled, this.computeDtype);
  }
}

/** The options of `LayerNormalization`. */
export interface LayerNormalizationOptions extends AffineNormalizationOptions {
  /** The axes that are normalized together; the last by default. */
  readonly axis?: number | readonly number[];
  /** Only divides by the deviation and multiplies by `gamma`, whatever `center` and `scale` say. */
  readonly rmsScaling?: boolean;
}

/** Gives the values along some axes a mean of 0 and a variance of 1. */
export class LayerNormalization extends AffineNormalization {
  static override readonly className: string = "LayerNormalization";
  /** @internal */
  static override readonly schema: Schema = { defaults: { rmsScaling: undefined } };
  protected override readonly autocast: boolean = false;
  readonly #axes: readonly number[];

  constructor(options: LayerNormalizationOptions = {}) {
    const scaling = options.rmsScaling ? { scale: true, center: false } : { rmsScaling: undefined };
    // Keras falls back on its global epsilon.
    super(allArguments(options, { ...scaling, epsilon: options.epsilon === null ? EPSILON : options.epsilon }));
    this.#axes = toAxes(options.axis ?? -1, "LayerNormalization: axis");
  }

  protected override build(inputShape: Shape): void {
    this.addGammaAndBeta(sortedAxes(this.#axes, inputShape.length).map((axis) => channelsOf(inputShape, axis)));
  }

  protected call(input: Tensor): Tensor {
    const [x, axes] = [cast(input, this.dtype), sortedAxes(this.#axes, input.rank)];
    const { mean, variance } = moments(x, axes, { keepDims: true });
    const by = settingsOf<LayerNormalizationOptions>(this).rmsScaling ? { variance } : { mean, variance };
    return this.normalize(x, by, (weight) => alongAxes(weight, axes, x));
  }
}

function weightedMoments(x: Tensor, weights: Tensor, axis: number[]): { mean: Tensor; variance: Tensor } {
  const total = (values: Tensor): Tensor => reduceSum(values, { axis, keepDims: true });
  const average = (values: Tensor): Tensor => divideNoNan(total(mul(values, weights)), total(weights));
  const mean = average(x);
  return { mean, variance: average(square(sub(x, mean))) };
}

/** The options of `GroupNormalization`. */
export interface GroupNormalizationOptions extends AffineNormalizationOptions {
  /** 32 by default. -1 gives each channel a group of its own, which is instance normalization. */
  readonly groups?: number;
  /** The axis of the channels; the last by default. */
  readonly axis?: number;
}

/** Gives each group of channels of each example a mean of 0 and a variance of 1. */
export class GroupNormalization extends AffineNormalization {
  static override readonly className: string = "GroupNormalization";
  /** @internal */
  static override readonly schema: Schema = { defaults: { groups: 32 } };
  protected override readonly autocast: boolean = false;
  /** The number of groups, and of channels in each. */
  #grouping: Shape = [];

  constructor(options: GroupNormalizationOptions = {}) {
    super(allArguments(options));
    if (options.groups !== -1) checkCount(options.groups ?? 1, "GroupNormalization: groups");
  }

  protected override build(inputShape: Shape): void {
    const { axis, groups } = settingsOf<GroupNormalizationOptions>(this);
    const channels = channelsOf(inputShape, axis);
    if (channels % groups !== 0) throw invalidArgument(`${groups} groups do not divide the ${channels} channels.`);
    this.#grouping = groups === -1 ? [channels, 1] : [groups, channels / groups];
    this.addGammaAndBeta([channels]);
  }

  protected call(input: Tensor, { mask }: CallOptions): Tensor {
    const { axis } = settingsOf<GroupNormalizationOptions>(this);
    const x = moveAxis(cast(input, this.dtype), axis, -1);
    const sizes = sizesOf(x);
    const inGroups = (values: Tensor): Tensor => reshape(values, [...sizes.slice(0, -1), ...this.#grouping]);
    const [grouped, axes] = [inGroups(x), [...indicesUpTo(x.rank - 1).slice(1), x.rank]];
    // Only Keras 2 leaves masked values out of the statistics.
    const weights = mask && masksAsKeras2(this) && broadcastTo(cast(mask, this.dtype), sizesOf(input));
    const by = weights
      ? weightedMoments(grouped, inGroups(moveAxis(weights, axis, -1)), axes)
      : moments(grouped, axes, { keepDims: true });
    const normalized = this.normalize(grouped, by, (weight) => reshape(weight, this.#grouping));
    return moveAxis(reshape(normalized, sizes), -1, axis);
  }
}

/** The options of `UnitNormalization`. */
export interface UnitNormalizationOptions extends LayerOptions {
  /** The axes that each norm is taken over; the last by default. */
  readonly axis?: number | readonly number[];
}

/** Divides by the L2 norm. */
export class UnitNormalization extends Layer {
  static override readonly className: string = "UnitNormalization";
  /** @internal */
  static override readonly schema: Schema = { defaults: { axis: -1 } };
  override supportsMasking = true;
  readonly #axes: readonly number[];

  constructor(options: UnitNormalizationOptions = {}) {
    super(allArguments(options));
    this.#axes = toAxes(options.axis ?? -1, "UnitNormalization: axis");
  }

  protected call(input: Tensor): Tensor {
    return cast(l2Normalize(cast(input, this.dtype), { axis: this.#axes, epsilon: 1e-24 }), this.computeDtype);
  }
}

/** The options of `RMSNormalization`. */
export interface RMSNormalizationOptions extends UnitNormalizationOptions {
  /** Added to the mean square; 1e-6 by default. */
  readonly epsilon?: number;
}

/** Divides by the root of the mean square, and multiplies by a learned scale. */
export class RMSNormalization extends Layer {
  static override readonly className: string = "RMSNormalization";
  /** @internal */
  static override readonly schema: Schema = { defaults: { axis: -1, epsilon: 1e-6 } };
  readonly epsilon: number;
  /** It exists once the layer is built. */
  scale!: Variable;
  readonly #axes: readonly number[];

  constructor(options: RMSNormalizationOptions = {}) {
    super(allArguments(options));
    const { axis, epsilon } = settingsOf<RMSNormalizationOptions>(this);
    this.#axes = toAxes(axis, "RMSNormalization: axis");
    this.epsilon = checkNumber(epsilon, "RMSNormalization: epsilon", 0);
  }

  protected override build(inputShape: Shape): void {
    const shape = sortedAxes(this.#axes, inputShape.length).map((axis) => channelsOf(inputShape, axis));
    this.scale = this.addWeight({ name: "scale", shape, initializer: "ones" });
  }

  protected call(input: Tensor): Tensor {
    const [x, axes] = [cast(input, this.dtype), sortedAxes(this.#axes, input.rank)];
    const meanSquare = reduceMean(square(x), { axis: axes, keepDims: true });
    const scale = alongAxes(cast(this.scale, x.dtype), axes, x);
    return cast(mul(mul(x, rsqrt(add(meanSquare, this.epsilon))), scale), this.computeDtype);
  }
}
