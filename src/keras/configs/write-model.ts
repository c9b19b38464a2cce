// The configs of functional and sequential models, as Keras 3 writes them.

import { mapLeaves } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import { KerasTensor } from "../input.ts";
import { InputLayer } from "../input-layer.ts";
import type { CallOptions, Layer } from "../layers/layer.ts";
import { defaultTrainingOf, type Network } from "../network.ts";
import { OperationLayer, type PythonCall } from "../operations/operation.ts";
import { type KerasConfig, serialize, toJson } from "../serialization.ts";
import type { LayerCall } from "../symbolic.ts";
import { toPythonCall } from "./calls.ts";

/** The state that nested models share while one config is written. */
interface WriteContext {
  /** The first entry of each layer. */
  readonly entries: Map<Layer, KerasConfig>;
  /** The finished networks, in the order in which Keras will create them. */
  readonly networks: Network[];
}

let writing: WriteContext | undefined;

function withWriteContext<T>(body: (state: WriteContext) => T): T {
  const enclosing = writing;
  writing ??= { entries: new Map(), networks: [] };
  try {
    return body(writing);
  } finally {
    writing = enclosing;
  }
}

/** A layer that several models share is written in each of them, with the same `shared_object_id`. */
export const writeLayers = (layers: readonly Layer[]): KerasConfig[] =>
  withWriteContext(({ entries }) =>
    layers.map((layer) => {
      const entry: KerasConfig = { ...(layer instanceof OperationLayer ? layer.serialized : serialize(layer)) };
      const first = entries.get(layer);
      if (!first) entries.set(layer, entry);
      else if (!(layer instanceof InputLayer)) {
        first.shared_object_id = [...entries.keys()].indexOf(layer) + 1;
        entry.shared_object_id = first.shared_object_id;
      }
      return entry;
    }),
  );

/** Lists each layer's calls. Keras continues their numbering from the calls in earlier models. */
function numberCalls(network: Network, { networks }: WriteContext): Map<Layer, LayerCall[]> {
  if (!networks.includes(network)) networks.push(network);
  const calls = new Map<Layer, LayerCall[]>(network.layers.map((layer) => [layer, []]));
  for (const call of networks.slice(0, networks.indexOf(network) + 1).flatMap((each) => each.calls))
    calls.get(call.layer)?.push(call);
  return calls;
}

export function writeNetwork(network: Network): KerasConfig {
  const [entries, calls] = withWriteContext((state) => [writeLayers(network.layers), numberCalls(network, state)]);
  const historyOf = (tensor: KerasTensor): [name: string, node: number, index: number] => {
    const { call, index } = network.originOf(tensor);
    return [
      call.layer.name,
      call.layer instanceof InputLayer ? 0 : (calls.get(call.layer)?.lastIndexOf(call) ?? 0),
      index,
    ];
  };
  const writeArgument = (leaf: unknown): unknown => {
    if (leaf instanceof Tensor) return { class_name: "__numpy__", config: { value: toJson(leaf), dtype: leaf.dtype } };
    if (!(leaf instanceof KerasTensor)) return leaf ?? null;
    const shape = leaf.staticShape.map((size) => (size < 0 ? null : size));
    return { class_name: "__keras_tensor__", config: { shape, dtype: leaf.dtype, keras_history: historyOf(leaf) } };
  };
  const writeNode = (call: LayerCall): unknown => {
    const { layer, input, options } = call;
    if (layer instanceof OperationLayer) return mapLeaves(layer.callToJson(input as PythonCall), writeArgument);
    const { training: fixed } = options as CallOptions;
    const node = toPythonCall(layer, input, { ...options, training: fixed ?? defaultTrainingOf(call) });
    // Keras 3 ignores `fixes_training`.
    return mapLeaves(fixed === undefined ? node : { ...node, fixes_training: true }, writeArgument);
  };
  // Among the outputs, and nowhere else, Keras counts the calls of a nested functional model from 1.
  const writeEnd = (leaf: unknown): unknown => {
    const [name, node, index] = historyOf(leaf as KerasTensor);
    return [name, node + Number("network" in network.originOf(leaf as KerasTensor).call.layer), index];
  };
  const layers = entries.map((entry, i) => {
    const layer = network.layers[i];
    const nodes =
      layer instanceof InputLayer ? [] : network.calls.filter((call) => call.layer === layer).map(writeNode);
    return Object.assign(entry, { name: layer.name, inbound_nodes: nodes });
  });
  return {
    layers,
    input_layers: mapLeaves(network.input, writeEnd),
    output_layers: mapLeaves(network.output, writeEnd),
  };
}
