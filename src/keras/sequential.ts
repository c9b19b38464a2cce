import type { Child } from "../api/tracking/children.ts";
import { describeValue } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";
import { formatShape, shapesCompatible } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import { TensorSpec, type TensorSpecNest } from "../graph/tensor-spec.ts";
import { trace } from "../graph/tracer.ts";
import { KerasTensor } from "./input.ts";
import { Layer, type LayerOptions } from "./layers/layer.ts";
import { Model } from "./model.ts";
import { castTo } from "./targets.ts";

/** Layers in a row. With an `Input` first, each is built as it is added; without, on the first call. */
export class Sequential extends Model {
  readonly #layers: Layer[] = [];
  #input: KerasTensor | undefined;

  constructor(layers: readonly (Layer | KerasTensor)[] = [], options?: LayerOptions) {
    super(options);
    for (const layer of layers) this.add(layer);
  }

  get layers(): readonly Layer[] {
    return [...this.#layers];
  }

  protected override get sublayers(): readonly Layer[] {
    return this.#layers;
  }

  /**
   * Keras 3 keeps the layers in a functional model, after the input.
   * @internal
   */
  override trackedChildren(): Iterable<Child> {
    return [["_functional", { _operations: [{}, ...this.#layers] }], ...super.trackedChildren()];
  }

  /**
   * Keras 2 numbers the layers that have weights. The next layer to be built may turn out to be one of them.
   * @internal
   */
  restoredChildren(): Iterable<Child> {
    const next = this.#layers.findIndex((layer) => !layer.built);
    const known = next < 0 ? this.#layers : this.#layers.slice(0, next + 1);
    const weighted = known.filter((layer) => !layer.built || layer.weights.length > 0);
    return [...this.trackedChildren(), ...weighted.map((layer, i): Child => [`layer_with_weights-${i}`, layer])];
  }

  /** @internal */
  override get inputSpec(): TensorSpecNest | undefined {
    return this.#input ? new TensorSpec(this.#input.shape, this.#input.dtype, this.#input.name) : super.inputSpec;
  }

  add(layer: Layer | KerasTensor): void {
    if (layer instanceof Layer) this.#layers.push(layer);
    else if (layer instanceof KerasTensor && !this.#input && this.#layers.length === 0) this.#input = layer;
    else
      throw invalidArgument(
        `${this.name} takes layers, with at most one Input before them, but got ${describeValue(layer)}.`,
      );
    this.invalidate();
    try {
      // Tracing builds the layers and checks their shapes, and computes nothing.
      if (this.#input) trace(this.name, [this.#input], ([x]) => [this.apply(x)]);
    } catch (error) {
      this.#layers.pop();
      throw error;
    }
  }

  protected call(input: Tensor): Tensor {
    const expected = this.#input;
    if (expected && !shapesCompatible(input.staticShape, expected.shape)) {
      throw invalidArgument(
        `the input must have the shape ${formatShape(expected.shape)}, but has ${formatShape(input.staticShape)}.`,
      );
    }
    return this.#layers.reduce((x, layer) => layer.apply(x), expected ? castTo(input, expected.dtype) : input);
  }
}
