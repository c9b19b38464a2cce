// The layers that only the models of `keras.applications` use.

import { uniform } from "../../api/random/index.ts";
import type { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import { Slice } from "../../ops/array/slices.ts";
import { add, div, mul, shapeOf } from "../../ops/compose.ts";
import { Floor } from "../../ops/math/rounding.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { Constant } from "../builtin/initializers.ts";
import { type CallOptions, Layer, type LayerOptions } from "../layers/layer.ts";
import { type Schema, withArguments } from "../serialization.ts";

/** ConvNeXt's learned factor for each channel. */
export class LayerScale extends Layer {
  static override readonly className: string = "LayerScale";
  /** @internal */
  static override readonly schema: Schema = {
    module: "keras.src.applications.convnext",
    positional: ["initValues", "projectionDim"],
  };
  readonly gamma: Variable;

  constructor(initValues: number, projectionDim: number, options: LayerOptions = {}) {
    super(withArguments(options, { initValues, projectionDim }));
    this.gamma = this.addWeight({ name: "gamma", shape: [projectionDim], initializer: new Constant(initValues) });
  }

  protected call(input: Tensor): Tensor {
    return mul(input, this.gamma);
  }
}

/** In training, ConvNeXt drops a whole branch for some examples. */
export class StochasticDepth extends Layer {
  static override readonly className: string = "StochasticDepth";
  /** @internal */
  static override readonly schema: Schema = { module: "keras.src.applications.convnext", positional: ["dropPathRate"] };
  readonly #keptShare: number;

  constructor(dropPathRate: number, options: LayerOptions = {}) {
    super(withArguments(options, { dropPathRate }));
    this.#keptShare = 1 - dropPathRate;
  }

  protected call(input: Tensor, { training }: CallOptions): Tensor {
    if (!training) return input;
    const batch = Slice({ input: shapeOf(input), begin: [0], size: [1] });
    const shape = ConcatV2({ values: [batch, input.dims.slice(1).fill(1)], axis: 0 });
    const kept = Floor({ x: add(uniform(shape, { dtype: this.computeDtype }), this.#keptShare) });
    return mul(div(input, this.#keptShare), kept);
  }
}

/** Inception-ResNet's sum of its input and a scaled branch. */
export class CustomScaleLayer extends Layer<readonly Tensor[]> {
  static override readonly className: string = "CustomScaleLayer";
  /** @internal */
  static override readonly schema: Schema = {
    module: "keras.src.applications.inception_resnet_v2",
    positional: ["scale"],
  };
  readonly scale: number;

  constructor(scale: number, options: LayerOptions = {}) {
    super(withArguments(options, { scale }));
    this.scale = scale;
  }

  protected call([input, branch]: readonly Tensor[]): Tensor {
    return add(input, mul(branch, this.scale));
  }
}
