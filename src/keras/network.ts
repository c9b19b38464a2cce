// The graph of layer calls in a functional model.

import { describeValue } from "../core/create.ts";
import { invalidArgument } from "../core/errors.ts";
import { leavesOf } from "../core/nest.ts";
import { formatShape } from "../core/shape.ts";
import type { Tensor } from "../core/tensor.ts";
import { KerasTensor } from "./input.ts";
import { InputLayer, inputCallOf } from "./input-layer.ts";
import type { Layer } from "./layers/layer.ts";
import { kerasTensorsIn, type LayerCall, substitute } from "./symbolic.ts";

export type TensorOrigin = NonNullable<KerasTensor["origin"]>;

const defaultTrainings = new WeakMap<LayerCall, boolean>();

/** The `training` value that Keras 3 saved with a call. It applies only if the model is called without one. */
export const defaultTrainingOf = (call: LayerCall): boolean | undefined => defaultTrainings.get(call);

/** Records that value for the call that produced `output`, if the call was on `KerasTensor`s. */
export function withDefaultTraining<T>(output: T, training: boolean | undefined): T {
  const call = training === undefined ? undefined : kerasTensorsIn(output)[0]?.origin?.call;
  if (call) defaultTrainings.set(call, training as boolean);
  return output;
}

function checkTensors(structure: unknown, what: string): KerasTensor[] {
  const leaves = leavesOf(structure);
  const stray = leaves.findIndex((leaf) => !(leaf instanceof KerasTensor));
  if (stray < 0 && leaves.length > 0) return leaves as KerasTensor[];
  const found = stray < 0 ? "none" : describeValue(leaves[stray]);
  throw invalidArgument(`A model's ${what} must be KerasTensors, which start from tf.keras.Input, but got ${found}.`);
}

export class Network {
  /** `input` and `output` are structures of `KerasTensor`s. */
  readonly input: unknown;
  readonly output: unknown;
  readonly ancillary: readonly KerasTensor[];
  /** The calls, in topological order. */
  readonly calls: LayerCall[] = [];
  /** The layers in Keras's order, which determines their paths in weight files. */
  readonly layers: Layer[];
  readonly #inputCalls: ReadonlyMap<KerasTensor, LayerCall>;

  /** `ancillary` lists further tensors to compute, for the losses and metrics that their layers add. */
  constructor(input: unknown, output: unknown, ancillary: readonly KerasTensor[] = []) {
    const inputs = checkTensors(input, "inputs");
    if (new Set(inputs).size < inputs.length) throw invalidArgument("A model's inputs must all be different.");
    [this.input, this.output, this.ancillary] = [input, output, ancillary];
    this.#inputCalls = new Map(inputs.map((tensor) => [tensor, inputCallOf(tensor)]));
    const met = this.#walk([...checkTensors(output, "outputs"), ...ancillary]);
    const unused = [...this.#inputCalls.values()].filter((call) => !met.has(call.layer));
    this.calls.unshift(...unused);
    this.layers = this.#byDepth([...unused.map(({ layer }) => layer), ...met]);
    const names = new Set<string>();
    for (const { name } of this.layers) {
      if (names.has(name)) throw invalidArgument(`Two layers of a model are named ${name}. Names must be different.`);
      names.add(name);
    }
  }

  originOf(tensor: KerasTensor): TensorOrigin {
    const call = this.#inputCalls.get(tensor);
    if (call) return { call, index: 0 };
    if (tensor.origin && !(tensor.origin.call.layer instanceof InputLayer)) return tensor.origin;
    const name = tensor.name ?? `${tensor.dtype} ${formatShape(tensor.shape)}`;
    throw invalidArgument(`The model's outputs need the input ${name}, which is not among its inputs.`);
  }

  parentsOf({ layer, input, options }: LayerCall): LayerCall[] {
    if (layer instanceof InputLayer) return [];
    return kerasTensorsIn([input, options]).map((tensor) => this.originOf(tensor).call);
  }

  /** Fills `calls` by an iterative depth-first search, and returns the layers in visiting order. */
  #walk(outputs: readonly KerasTensor[]): Set<Layer> {
    const [met, seen] = [new Set<Layer>(), new Set<LayerCall>()];
    const stack = outputs.map((tensor) => ({ call: this.originOf(tensor).call, isDone: false })).reverse();
    for (let next = stack.pop(); next; next = stack.pop()) {
      const { call, isDone } = next;
      if (isDone) this.calls.push(call);
      if (seen.has(call)) continue;
      seen.add(call);
      met.add(call.layer);
      const parents = this.parentsOf(call).reverse();
      stack.push({ call, isDone: true }, ...parents.map((parent) => ({ call: parent, isDone: false })));
    }
    return met;
  }

  /** Sorts layers by their distance from the outputs, furthest first. A shared layer counts at its furthest use. */
  #byDepth(layers: readonly Layer[]): Layer[] {
    const depths = new Map<LayerCall | Layer, number>();
    const depthOf = (key: LayerCall | Layer): number => depths.get(key) ?? 0;
    for (const call of this.calls.toReversed()) {
      const depth = Math.max(depthOf(call), depthOf(call.layer));
      depths.set(call.layer, depth);
      for (const parent of this.parentsOf(call)) depths.set(parent, Math.max(depth + 1, depthOf(parent)));
    }
    return layers.toSorted((a, b) => depthOf(b) - depthOf(a));
  }

  /** Adopts a file's order of layers, since the file stores its weights in that order. */
  orderAs(listed: readonly Layer[]): void {
    const places = new Map(listed.map((layer, i) => [layer, i]));
    this.layers.sort((a, b) => (places.get(a) ?? 0) - (places.get(b) ?? 0));
  }

  /** Replays the calls on the flattened inputs. `training` is the value that the model was called with. */
  run(inputs: readonly Tensor[], training: boolean | undefined): unknown {
    return this.#repeat(inputs, this.output, (call, input, options) => {
      const saved = training === undefined ? defaultTrainingOf(call) : undefined;
      return call.layer.apply(input, saved === undefined ? options : { ...options, training: saved });
    });
  }

  /** Replays the calls on new symbolic inputs, replacing each layer with the one that `choose` returns. */
  reconnect(
    inputs: readonly KerasTensor[],
    choose: (layer: Layer) => Layer,
  ): { outputs: unknown; ancillary: KerasTensor[] } {
    return this.#repeat(inputs, { outputs: this.output, ancillary: [...this.ancillary] }, (call, input, options) =>
      withDefaultTraining(choose(call.layer).apply(input, options), defaultTrainingOf(call)),
    );
  }

  #repeat<T>(
    inputs: readonly unknown[],
    wanted: T,
    apply: (call: LayerCall, input: Tensor, options: object) => unknown,
  ): T {
    const values = new Map([...this.#inputCalls.keys()].map((tensor, i) => [tensor, inputs[i]]));
    for (const call of this.calls) {
      const { layer, input, options, output } = call;
      if (layer instanceof InputLayer) continue;
      const results = leavesOf(apply(call, substitute(input, values) as Tensor, substitute(options, values) as object));
      for (const [i, tensor] of leavesOf(output).entries())
        if (tensor instanceof KerasTensor && !values.has(tensor)) values.set(tensor, results[i]);
    }
    return substitute(wanted, values) as T;
  }
}
