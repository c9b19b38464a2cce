import type { Tensor } from "../core/tensor.ts";
import { Input, type InputOptions, KerasTensor } from "./input.ts";
import { Layer } from "./layers/layer.ts";
import type { KerasConfig, Schema } from "./serialization.ts";
import { callsOf, type LayerCall, recordCall } from "./symbolic.ts";

/** The layer that an input comes from. `Input` is the usual way to make one. */
export class InputLayer extends Layer {
  static override readonly className: string = "InputLayer";
  /** @internal */
  static override readonly schema: Schema = { positional: ["shape"] };
  readonly #tensor: KerasTensor;

  /** `shape` is that of one example, or else the result of `Input`. */
  constructor(shape: readonly (number | null)[] | KerasTensor, options: InputOptions = {}) {
    const tensor = shape instanceof KerasTensor ? shape : Input(shape, options);
    super({ name: tensor.name });
    this.#tensor = tensor;
    this.ensureBuilt(tensor.shape);
    recordCall({ layer: this, input: tensor, options: {}, output: tensor });
  }

  protected call(input: Tensor): Tensor {
    return input;
  }

  override getConfig(): KerasConfig {
    const { staticShape: shape, dtype } = this.#tensor;
    return { batch_shape: shape.map((size) => (size < 0 ? null : size)), dtype, sparse: false, name: this.name };
  }

  static override fromConfig(config: KerasConfig): InputLayer {
    const [batchSize, ...shape] = (config.batch_shape ?? config.batch_input_shape) as (number | null)[];
    const { dtype, name } = config as InputOptions;
    return new InputLayer(shape, { batchSize: batchSize ?? undefined, dtype: dtype ?? undefined, name });
  }
}

/** The `InputLayer` call for a model's input. A tensor from the middle of another model gets a new `InputLayer`. */
export function inputCallOf(tensor: KerasTensor): LayerCall {
  if (tensor.origin?.call.layer instanceof InputLayer) return tensor.origin.call;
  return callsOf(
    new InputLayer(tensor.origin ? new KerasTensor(tensor.staticShape, tensor.dtype, undefined) : tensor),
  )[0];
}
