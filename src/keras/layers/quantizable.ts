import { unimplemented } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Variable } from "../../ops/state/variable.ts";
import type { KerasConfig } from "../serialization.ts";
import { isBuiltInCall } from "./call-options.ts";
import { Layer, type WeightOptions } from "./layer.ts";
import { type LayerQuantization, quantizationShownBy, withQuantization } from "./quantization.ts";
import { type KernelLayout, QuantizedWeight, type WeightLayout } from "./quantized-weight.ts";

/** A layer whose main weight may be held in 8 or 4 bits. */
export abstract class QuantizableLayer extends Layer {
  #quantization: LayerQuantization | undefined;
  #layout: WeightLayout | undefined;
  #quantized: QuantizedWeight | undefined;

  /** @internal */
  get quantization(): LayerQuantization | undefined {
    return this.#quantization;
  }

  /** @internal */
  protected get quantized(): QuantizedWeight | undefined {
    return this.#quantized;
  }

  /** @internal Whether it is built with floats that can be quantised. A subclass's own `call` would misread the integers. */
  get canQuantize(): boolean {
    return this.#layout !== undefined && !this.#quantization && isBuiltInCall(this.call);
  }

  /** @internal Adds the main weight. Without a layout it cannot be quantised. */
  protected addMainWeight(options: WeightOptions, layout?: KernelLayout): Variable {
    this.#layout = layout && { ...layout, name: options.name as WeightLayout["name"], shape: options.shape };
    return this.#quantization ? this.#addQuantized(this.#quantization) : this.addWeight(options);
  }

  #addQuantized(quantization: LayerQuantization): Variable {
    if (!this.#layout) throw unimplemented(`${this.name} cannot have quantized weights.`);
    this.#quantized = new QuantizedWeight(quantization, this.#layout, this.dtype, (name, shape, dtype) =>
      this.addWeight({ name, shape, dtype, trainable: false, initializer: "zeros" }),
    );
    return this.#quantized.variables[0];
  }

  /** The field that holds the main weight. */
  get #fields(): Record<WeightLayout["name"], Variable> {
    return this as never;
  }

  /** @internal Sets how the layer will be built, or else replaces its floats. */
  useQuantization(quantization: LayerQuantization, keepsValues = true): void {
    this.#quantization = quantization;
    if (!this.built) return;
    const name = this.#layout?.name as WeightLayout["name"];
    const floats = this.#fields[name];
    this.#fields[name] = this.#addQuantized(quantization);
    this.removeWeight(floats);
    if (keepsValues) this.#quantized?.assign(floats.read());
  }

  /** @internal Makes room for the values of a file, if they are quantised and the config did not say so. */
  prepareFor(values: readonly Tensor[]): void {
    const shown = this.canQuantize && quantizationShownBy(values, (this.#layout as WeightLayout).shape);
    if (shown) this.useQuantization(shown, false);
  }

  override getConfig(): KerasConfig {
    const config = super.getConfig();
    return this.#quantization ? withQuantization(config, this.#quantization) : config;
  }

  /** @internal The integers come first, as the floats did, and their scales last. */
  override savedVariables(): Variable[] {
    const [integers, ...rest] = this.#quantized?.variables ?? [];
    const others = super.savedVariables().filter((variable) => !this.#quantized?.variables.includes(variable));
    return integers ? [integers, ...others, ...rest] : others;
  }
}
