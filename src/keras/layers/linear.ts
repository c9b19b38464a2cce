import type { Child } from "../../api/tracking/children.ts";
import type { Shape } from "../../core/shape.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import type { ActivationLike } from "../activations.ts";
import type { InitializerLike } from "../initializers.ts";
import type { Schema } from "../serialization.ts";
import { settingsOf } from "../serialization.ts";
import { activationFor, PReLU } from "./activation.ts";
import { type WeightSettings, weightSettings } from "./arguments.ts";
import type { NamedLayers } from "./base-layer.ts";
import type { LayerOptions } from "./layer.ts";
import { QuantizableLayer } from "./quantizable.ts";
import type { KernelLayout } from "./quantized-weight.ts";

/** The options of a layer that ends in a bias and an activation. The bias starts as `zeros` by default. */
export interface BiasOptions extends LayerOptions, WeightSettings<"bias"> {
  /** None by default. */
  readonly activation?: ActivationLike | null;
  /** True by default. */
  readonly useBias?: boolean;
}

/** The kernel starts as `glorot_uniform` by default. */
export interface LinearOptions extends BiasOptions, WeightSettings<"kernel"> {}

/** A layer with a kernel, a bias and an activation. */
export abstract class LinearLayer extends QuantizableLayer {
  /** @internal */
  static override readonly schema: Schema = {
    defaults: {
      activation: "linear",
      useBias: true,
      kernelInitializer: undefined,
      kernelRegularizer: undefined,
      kernelConstraint: undefined,
      biasInitializer: "zeros",
      biasRegularizer: undefined,
      biasConstraint: undefined,
    },
  };

  readonly useBias: boolean;
  /** It exists once the layer is built. */
  kernel!: Variable;
  bias: Variable | undefined;
  readonly #learnedActivation: PReLU | undefined;
  protected readonly activation: (x: Tensor) => Tensor;

  constructor(options: LinearOptions) {
    super(options);
    const { useBias, activation } = settingsOf<LinearOptions>(this);
    this.useBias = useBias;
    const learned = (activation as unknown) instanceof PReLU ? (activation as unknown as PReLU) : undefined;
    this.#learnedActivation = learned;
    this.activation = learned ? (x) => learned.apply(x) : activationFor(activation);
  }

  /** @internal */
  protected override namedSublayers(): NamedLayers {
    return { ...super.namedSublayers(), ...(this.#learnedActivation && { activation: this.#learnedActivation }) };
  }

  /** @internal */
  protected addKernelAndBias(
    shape: Shape,
    biasShape: Shape = shape.slice(-1),
    initializer?: InitializerLike,
    layout?: KernelLayout,
  ): void {
    this.kernel = this.addMainWeight(
      { ...weightSettings(this, "kernel"), ...(initializer && { initializer }), shape },
      layout,
    );
    if (this.useBias) this.bias = this.addWeight({ ...weightSettings(this, "bias"), shape: biasShape });
    this.addPlannedLora();
  }

  /** @internal Keras 3 calls the kernel `_kernel`. The older name `kernel` comes from the field. */
  override trackedChildren(): Iterable<Child> {
    return [["_kernel", this.kernel], ...super.trackedChildren()];
  }
}
