import { invalidArgument } from "../core/errors.ts";
import { leavesOf, mapLeaves } from "../core/nest.ts";
import { checkOptions } from "../core/options.ts";
import { Functional } from "./functional.ts";
import { KerasTensor } from "./input.ts";
import { BaseLayer } from "./layers/base-layer.ts";
import type { Layer } from "./layers/layer.ts";
import { QuantizableLayer } from "./layers/quantizable.ts";
import { OperationLayer } from "./operations/operation.ts";
import { Sequential } from "./sequential.ts";
import { argumentsOf, classOf, recreate, Serializable } from "./serialization.ts";
import { copyVersionRules } from "./versions.ts";

export interface CloneOptions {
  /** Returns the replacement for each of the model's layers. By default it is a new layer with the same arguments. */
  readonly cloneFunction?: (layer: Layer) => BaseLayer;
}

const copyInput = ({ staticShape, dtype, name }: KerasTensor): KerasTensor => new KerasTensor(staticShape, dtype, name);

/** Remembers each copy, so that shared layers stay shared. */
class Cloner {
  readonly #copies = new Map<BaseLayer, Layer>();

  copy(layer: BaseLayer, make = (original: Layer): BaseLayer => this.make(original)): Layer {
    const copy = this.#copies.get(layer) ?? (make(layer as Layer) as Layer);
    this.#copies.set(layer, copy);
    return copy;
  }

  make(original: BaseLayer, cloneFunction?: CloneOptions["cloneFunction"]): BaseLayer {
    const { name, trainable, dtypePolicy: dtype } = original;
    const choose = (layer: Layer): Layer => this.copy(layer, cloneFunction);
    if (original instanceof Sequential) {
      const input = original.declaresInput ? [copyInput(original.input)] : [];
      return new Sequential([...input, ...original.layers.map(choose)], { name, trainable, dtype });
    }
    if (original instanceof Functional) {
      const { network, layers } = original;
      const inputs = mapLeaves(network.input, (leaf) => copyInput(leaf as KerasTensor));
      const isLayer = new Set<Layer>(layers);
      const ends = network.reconnect(leavesOf(inputs) as KerasTensor[], (layer) =>
        isLayer.has(layer) ? choose(layer) : layer,
      );
      const copy = new Functional({ inputs, ...ends, name, dtype });
      copy.network.orderAs(
        network.layers.map(
          (layer) => this.#copies.get(layer) ?? copy.network.layers.find(({ name }) => name === layer.name) ?? layer,
        ),
      );
      if (!trainable) copy.freezeAlone();
      return copy;
    }
    if (original instanceof OperationLayer) return original.clone();
    // A class with its own `fromConfig` may take arguments that it never passed to `super`.
    if (!Object.hasOwn(classOf(original), "className") && classOf(original).fromConfig !== Serializable.fromConfig)
      return classOf(original).fromConfig(original.getConfig()) as BaseLayer;
    const args = mapLeaves(argumentsOf(original), (leaf) => (leaf instanceof BaseLayer ? this.copy(leaf) : leaf));
    const copy = recreate(original, { ...(args as object), name, trainable, dtype });
    if (original instanceof QuantizableLayer && original.quantization)
      (copy as QuantizableLayer).useQuantization(original.quantization);
    if (original instanceof QuantizableLayer) (copy as QuantizableLayer).planLora(original.loraSettings);
    copyVersionRules(original, copy);
    return copy;
  }
}

/** A model with the same architecture and new weights. It is not compiled. */
export function cloneModel<T extends BaseLayer>(model: T, options: CloneOptions = {}): T {
  checkOptions("cloneModel", options, ["cloneFunction"]);
  if (!(model instanceof BaseLayer)) throw invalidArgument("cloneModel needs a Keras model.");
  return new Cloner().make(model, options.cloneFunction) as T;
}
