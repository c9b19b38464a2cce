import type { Child } from "../../api/tracking/children.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, type Shape, UNKNOWN } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import { type ActivationLike, getActivation } from "../activations.ts";
import { getInitializer, type InitializerLike } from "../initializers.ts";
import { Layer, type LayerOptions } from "./layer.ts";

export interface LinearOptions extends LayerOptions {
  /** None by default. */
  readonly activation?: ActivationLike;
  /** True by default. */
  readonly useBias?: boolean;
  /** `glorot_uniform` by default. */
  readonly kernelInitializer?: InitializerLike;
  /** `zeros` by default. */
  readonly biasInitializer?: InitializerLike;
}

/** A layer with a kernel, a bias and an activation. */
export abstract class LinearLayer extends Layer {
  readonly useBias: boolean;
  /** It exists once the layer is built. */
  kernel!: Variable;
  bias: Variable | undefined;
  protected readonly activation: (x: Tensor) => Tensor;
  readonly #kernelInitializer: InitializerLike;
  readonly #biasInitializer: InitializerLike;

  constructor(options: LinearOptions) {
    super(options);
    this.useBias = options.useBias ?? true;
    this.activation = getActivation(options.activation);
    this.#kernelInitializer = getInitializer(options.kernelInitializer ?? "glorot_uniform");
    this.#biasInitializer = getInitializer(options.biasInitializer ?? "zeros");
  }

  protected addKernelAndBias(shape: Shape): void {
    this.kernel = this.addWeight({ name: "kernel", shape, initializer: this.#kernelInitializer });
    if (this.useBias)
      this.bias = this.addWeight({ name: "bias", shape: shape.slice(-1), initializer: this.#biasInitializer });
  }

  /**
   * Keras 3 calls the kernel `_kernel`. Its older name, which is the field's, follows.
   * @internal
   */
  override trackedChildren(): Iterable<Child> {
    return [["_kernel", this.kernel], ...super.trackedChildren()];
  }
}

export function channelsOf(shape: Shape, axis: number): number {
  const channels = shape.at(axis) ?? UNKNOWN;
  if (channels === UNKNOWN || shape.length < 2) {
    throw invalidArgument(
      `the input needs a batch axis and a known number of channels, but its shape is ${formatShape(shape)}.`,
    );
  }
  return channels;
}
