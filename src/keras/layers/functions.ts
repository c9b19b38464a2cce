// Layers without weights that apply a function, or only mark or penalize their input.

import { expandDims, identity } from "../../api/array/index.ts";
import { where } from "../../api/indexing/index.ts";
import { notEqual } from "../../api/math/index.ts";
import { reduceAny } from "../../api/reduction/index.ts";
import { describeValue } from "../../core/create.ts";
import { invalidArgument, refusePromise, unimplemented } from "../../core/errors.ts";
import { mapLeaves } from "../../core/nest.ts";
import type { Tensor } from "../../core/tensor.ts";
import { L1L2 } from "../builtin/regularizers.ts";
import { maskSinceKeras3, setMask } from "../masks.ts";
import type { KerasConfig, Schema } from "../serialization.ts";
import type { MasksOf } from "../structures.ts";
import { allArguments } from "./arguments.ts";
import { type CallOptions, Layer, type LayerOptions } from "./layer.ts";

/** Returns its input. */
export class Identity<T = Tensor> extends Layer<T, T> {
  static override readonly className: string = "Identity";
  override supportsMasking = true;

  protected call(input: T, { mask }: CallOptions<T>): T {
    // A mask is attached to its tensor, so dropping it needs a copy of the tensor.
    const dropsMask = mask && !this.computeMask(input, mask);
    return dropsMask ? (mapLeaves(input, (x) => identity(x as Tensor)) as T) : input;
  }

  override computeMask(_input: T, mask: MasksOf<T>): MasksOf<T> {
    return maskSinceKeras3(this, mask) as MasksOf<T>;
  }
}

/** Masks each step whose features all equal `maskValue`, which is 0 by default, and sets them to zero. */
export class Masking extends Layer {
  static override readonly className: string = "Masking";
  /** @internal */
  static override readonly schema: Schema = { defaults: { maskValue: 0 } };
  readonly maskValue: number;

  constructor(options: LayerOptions & { readonly maskValue?: number } = {}) {
    super(allArguments(options));
    this.maskValue = options.maskValue ?? 0;
  }

  protected call(input: Tensor): Tensor {
    const mask = this.computeMask(input);
    return setMask(where(expandDims(mask, -1), input, 0), mask);
  }

  override computeMask(input: Tensor): Tensor<"bool"> {
    return reduceAny(notEqual(input, this.maskValue), { axis: -1 });
  }
}

/** Returns its input, and adds an L1 and an L2 penalty on it to the loss. Both factors are 0 by default. */
export class ActivityRegularization extends Identity {
  static override readonly className: string = "ActivityRegularization";
  /** @internal */
  static override readonly schema: Schema = { defaults: { l1: 0, l2: 0 } };

  constructor(options: LayerOptions & { readonly l1?: number; readonly l2?: number } = {}) {
    super(allArguments(options, { activityRegularizer: new L1L2({ l1: options.l1, l2: options.l2 }) }));
  }

  override computeMask(_input: Tensor, mask: Tensor | undefined): Tensor | undefined {
    return mask;
  }

  override getConfig(): KerasConfig {
    const { activity_regularizer: _, ...config } = super.getConfig();
    return config;
  }
}

/** The options of `Lambda`. */
export interface LambdaOptions<In = Tensor, Out = Tensor> extends LayerOptions {
  /** Gives the output's mask. Without it, the output has none. */
  readonly mask?: (input: In, mask: MasksOf<In>) => MasksOf<Out>;
}

/** Applies a function of yours. A model that has one cannot be saved as a Keras file; a subclass of `Layer` can. */
export class Lambda<In = Tensor, Out = Tensor> extends Layer<In, Out> {
  static override readonly className: string = "Lambda";
  /** @internal */
  static override readonly schema: Schema = { positional: ["function"], defaults: { mask: undefined } };
  readonly #function: (input: In, options: CallOptions<In>) => Out;
  readonly #mask: LambdaOptions<In, Out>["mask"];

  constructor(fn: (input: In, options: CallOptions<In>) => Out, options: LambdaOptions<In, Out> = {}) {
    super(allArguments(options, { function: fn }));
    if (typeof fn !== "function") throw invalidArgument(`Lambda needs a function, but got ${describeValue(fn)}.`);
    this.#function = fn;
    this.#mask = options.mask;
  }

  static override fromConfig(config: KerasConfig): never {
    throw unimplemented(
      `The Lambda layer ${describeValue(config.name)} holds Python code, which cannot run here. ` +
        "Write it as a subclass of Layer in both languages, and register that.",
    );
  }

  override getConfig(): never {
    throw unimplemented(
      `${this.name}: a Lambda layer cannot be saved. Write it as a subclass of Layer, and register that.`,
    );
  }

  protected call(input: In, options: CallOptions<In>): Out {
    return refusePromise(this.#function(input, options), "Lambda");
  }

  override computeMask(input: In, mask: MasksOf<In>): MasksOf<Out> {
    return this.#mask?.(input, mask);
  }
}
