// The public `keras.initializers`.

import { broadcastTo, transpose } from "../../api/array/index.ts";
import { diagPart, eye, qr } from "../../api/linalg/index.ts";
import { cast, sign } from "../../api/math/index.ts";
import * as random from "../../api/random/index.ts";
import { fromValues, type Values } from "../../core/create.ts";
import type { FloatDType } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, type Shape, sizeOf } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import { mul, reshape } from "../../ops/compose.ts";
import { checkChoice, checkNumber, configOf, withDefaults } from "./configurable.ts";

/** Makes a weight's first value. */
export abstract class Initializer {
  /** A value of this shape. The dtype is float32 by default. */
  abstract apply(shape: Shape, dtype?: FloatDType): Tensor;

  /** The options that make this initializer again, under Keras's names. */
  getConfig(): Record<string, unknown> {
    return {};
  }
}

/** All zeros. */
export class Zeros extends Initializer {
  apply(shape: Shape, dtype: FloatDType = "float32"): Tensor {
    return broadcastTo(fromValues(0, dtype), shape);
  }
}

/** All ones. */
export class Ones extends Initializer {
  apply(shape: Shape, dtype: FloatDType = "float32"): Tensor {
    return broadcastTo(fromValues(1, dtype), shape);
  }
}

/** A number, or an array that broadcasts to the weight's shape. */
export class Constant extends Initializer {
  readonly #value: Values<number>;

  constructor(value: Values<number> = 0) {
    super();
    this.#value = fromValues(value, "float64").arraySync() as Values<number>;
  }

  apply(shape: Shape, dtype: FloatDType = "float32"): Tensor {
    return broadcastTo(fromValues(this.#value, dtype), shape);
  }

  override getConfig(): Record<string, unknown> {
    return { value: this.#value };
  }
}

/** The identity matrix, times `gain`. */
export class Identity extends Initializer {
  readonly #gain: number;

  constructor(options: { readonly gain?: number } = {}) {
    super();
    this.#gain = checkNumber(withDefaults("Identity", options, { gain: 1 }).gain, "Identity: gain");
  }

  apply(shape: Shape, dtype: FloatDType = "float32"): Tensor {
    if (shape.length !== 2) throw invalidArgument(`Identity makes matrices, but the shape is ${formatShape(shape)}.`);
    return mul(eye(shape[0], { numColumns: shape[1], dtype }), this.#gain);
  }

  override getConfig(): Record<string, unknown> {
    return { gain: this.#gain };
  }
}

/** The option of every random initializer. */
export interface SeedOptions {
  /** With a seed, every call gives the same values, which are Keras's. Without one they come from `tf.random`. */
  readonly seed?: number | null;
}

type Seed = number | null;
type Spread = { dtype: FloatDType; mean?: number; stddev?: number };

function uniform(shape: Shape, seed: Seed, options: { dtype: FloatDType; minval: number; maxval: number }): Tensor {
  return seed === null ? random.uniform(shape, options) : random.statelessUniform(shape, [seed, 0], options);
}

function normal(shape: Shape, seed: Seed, options: Spread): Tensor {
  return seed === null ? random.normal(shape, options) : random.statelessNormal(shape, [seed, 0], options);
}

function truncatedNormal(shape: Shape, seed: Seed, options: Spread): Tensor {
  if (seed === null) return random.truncatedNormal(shape, options);
  return random.statelessTruncatedNormal(shape, [seed, 0], options);
}

/** The options of `RandomUniform`. The range is from -0.05 to 0.05 by default. */
export interface UniformOptions extends SeedOptions {
  readonly minval?: number;
  readonly maxval?: number;
}

/** Values that are uniform in a range. */
export class RandomUniform extends Initializer {
  readonly #settings: Required<UniformOptions>;

  constructor(options: UniformOptions = {}) {
    super();
    this.#settings = withDefaults("RandomUniform", options, { seed: null, minval: -0.05, maxval: 0.05 });
  }

  apply(shape: Shape, dtype: FloatDType = "float32"): Tensor {
    const { seed, ...range } = this.#settings;
    return uniform(shape, seed, { ...range, dtype });
  }

  override getConfig(): Record<string, unknown> {
    return configOf(this.#settings);
  }
}

/** The options of `RandomNormal` and `TruncatedNormal`. The mean is 0 and the deviation 0.05 by default. */
export interface NormalOptions extends SeedOptions {
  readonly mean?: number;
  readonly stddev?: number;
}

/** Values from a normal distribution. */
export class RandomNormal extends Initializer {
  /** @internal */
  protected readonly settings: Required<NormalOptions>;

  constructor(options: NormalOptions = {}) {
    super();
    this.settings = withDefaults("A normal initializer", options, { seed: null, mean: 0, stddev: 0.05 });
  }

  apply(shape: Shape, dtype: FloatDType = "float32"): Tensor {
    const { seed, ...spread } = this.settings;
    return normal(shape, seed, { ...spread, dtype });
  }

  override getConfig(): Record<string, unknown> {
    return configOf(this.settings);
  }
}

/** Values from a normal distribution, none of them further than two deviations from the mean. */
export class TruncatedNormal extends RandomNormal {
  override apply(shape: Shape, dtype: FloatDType = "float32"): Tensor {
    const { seed, ...spread } = this.settings;
    return truncatedNormal(shape, seed, { ...spread, dtype });
  }
}

/** The options of `Orthogonal`. */
export interface OrthogonalOptions extends SeedOptions {
  /** The length of each row or column; 1 by default. */
  readonly gain?: number;
}

/** A random matrix with orthogonal rows or columns. All axes but the last count as its rows. */
export class Orthogonal extends Initializer {
  readonly #settings: Required<OrthogonalOptions>;

  constructor(options: OrthogonalOptions = {}) {
    super();
    this.#settings = withDefaults("Orthogonal", options, { seed: null, gain: 1 });
  }

  apply(shape: Shape, dtype: FloatDType = "float32"): Tensor {
    if (shape.length < 2) throw invalidArgument(`Orthogonal needs two axes, but the shape is ${formatShape(shape)}.`);
    const [rows, columns] = [sizeOf(shape.slice(0, -1)), shape[shape.length - 1]];
    const tall = [Math.max(rows, columns), Math.min(rows, columns)];
    const { q, r } = qr(normal(tall, this.#settings.seed, { dtype: dtype === "float64" ? dtype : "float32" }));
    // Without these signs the matrix would not be uniform among orthogonal ones.
    const basis = mul(q, mul(sign(diagPart(r)), this.#settings.gain));
    return cast(reshape(rows < columns ? transpose(basis) : basis, shape), dtype);
  }

  override getConfig(): Record<string, unknown> {
    return configOf(this.#settings);
  }
}

/** The options of the initializers that go by a weight's numbers of inputs and outputs. */
export interface FanOptions extends SeedOptions {
  /** With `outputAxes`, which axes are inputs and which outputs. By default they are the last two, after a window. */
  readonly inputAxes?: readonly number[] | null;
  readonly outputAxes?: readonly number[] | null;
}

/** The options of `VarianceScaling`. */
export interface VarianceScalingOptions extends FanOptions {
  /** 1 by default. */
  readonly scale?: number;
  /** `fan_in` by default. */
  readonly mode?: "fan_in" | "fan_out" | "fan_avg";
  /** `truncated_normal` by default, for which `normal` is another name. */
  readonly distribution?: "truncated_normal" | "normal" | "untruncated_normal" | "uniform";
}

/** The standard deviation of a standard normal that is cut off at two. */
const TRUNCATED_DEVIATION = 0.8796256610342398;

const FAN_DEFAULTS = { seed: null, inputAxes: null, outputAxes: null };

function fansOf(shape: Shape, { inputAxes, outputAxes }: FanOptions): number[] {
  if (inputAxes && outputAxes) return [inputAxes, outputAxes].map((axes) => sizeOf(axes.map((i) => shape.at(i) ?? 1)));
  if (shape.length < 2) return [shape[0] ?? 1, shape[0] ?? 1];
  return shape.slice(-2).map((size) => size * sizeOf(shape.slice(0, -2)));
}

/** Random values with a variance of `scale` over the number of inputs, of outputs, or their mean. */
export class VarianceScaling extends Initializer {
  readonly #settings: Required<VarianceScalingOptions>;
  readonly #fixed: object;

  constructor(options?: VarianceScalingOptions);
  /** @internal */
  constructor(options: FanOptions, fixed: VarianceScalingOptions);
  constructor(options: VarianceScalingOptions = {}, fixed?: VarianceScalingOptions) {
    super();
    const free = { scale: 1, mode: "fan_in", distribution: "truncated_normal" } as const;
    const given = withDefaults("A scaled initializer", options, fixed ? FAN_DEFAULTS : { ...FAN_DEFAULTS, ...free });
    this.#settings = { ...free, ...given, ...fixed };
    this.#fixed = fixed ?? {};
    const { scale, mode, distribution } = this.#settings;
    checkNumber(scale, "VarianceScaling: scale", 0);
    checkChoice(mode, "VarianceScaling: mode", ["fan_in", "fan_out", "fan_avg"]);
    checkChoice(distribution, "VarianceScaling: distribution", [
      "truncated_normal",
      "normal",
      "untruncated_normal",
      "uniform",
    ]);
  }

  apply(shape: Shape, dtype: FloatDType = "float32"): Tensor {
    const { scale, mode, distribution, seed } = this.#settings;
    const [fanIn, fanOut] = fansOf(shape, this.#settings);
    const fan = { fan_in: fanIn, fan_out: fanOut, fan_avg: (fanIn + fanOut) / 2 }[mode];
    const stddev = Math.sqrt(scale / Math.max(1, fan));
    const limit = Math.sqrt(3) * stddev;
    if (distribution === "uniform") return uniform(shape, seed, { dtype, minval: -limit, maxval: limit });
    if (distribution === "untruncated_normal") return normal(shape, seed, { dtype, stddev });
    return truncatedNormal(shape, seed, { dtype, stddev: stddev / TRUNCATED_DEVIATION });
  }

  override getConfig(): Record<string, unknown> {
    // Axes that are unset stay out, since older releases of Keras 3 do not know them.
    const isWritten = ([name, value]: [string, unknown]) =>
      !(name in this.#fixed) && (value !== null || name === "seed");
    return configOf(Object.fromEntries(Object.entries(this.#settings).filter(isWritten)));
  }
}

/** Uniform values with a variance of `2 / (inputs + outputs)`. */
export class GlorotUniform extends VarianceScaling {
  constructor(options: FanOptions = {}) {
    super(options, { scale: 1, mode: "fan_avg", distribution: "uniform" });
  }
}

/** Truncated normal values with a variance of `2 / (inputs + outputs)`. */
export class GlorotNormal extends VarianceScaling {
  constructor(options: FanOptions = {}) {
    super(options, { scale: 1, mode: "fan_avg", distribution: "truncated_normal" });
  }
}

/** Uniform values with a variance of `2 / inputs`. */
export class HeUniform extends VarianceScaling {
  constructor(options: FanOptions = {}) {
    super(options, { scale: 2, mode: "fan_in", distribution: "uniform" });
  }
}

/** Truncated normal values with a variance of `2 / inputs`. */
export class HeNormal extends VarianceScaling {
  constructor(options: FanOptions = {}) {
    super(options, { scale: 2, mode: "fan_in", distribution: "truncated_normal" });
  }
}

/** Uniform values with a variance of `1 / inputs`. */
export class LecunUniform extends VarianceScaling {
  constructor(options: FanOptions = {}) {
    super(options, { scale: 1, mode: "fan_in", distribution: "uniform" });
  }
}

/** Truncated normal values with a variance of `1 / inputs`. */
export class LecunNormal extends VarianceScaling {
  constructor(options: FanOptions = {}) {
    super(options, { scale: 1, mode: "fan_in", distribution: "truncated_normal" });
  }
}
