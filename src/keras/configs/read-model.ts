// Makes functional and sequential models from their configs.

import { dataLoss } from "../../core/errors.ts";
import { leavesOf, mapLeaves } from "../../core/nest.ts";
import { BaseModel } from "../base-model.ts";
import { Functional } from "../functional.ts";
import { Input, type InputOptions, type KerasTensor } from "../input.ts";
import { InputLayer } from "../input-layer.ts";
import type { Layer } from "../layers/layer.ts";
import { Operation, type PythonCall } from "../operations/operation.ts";
import { Sequential } from "../sequential.ts";
import type { Config } from "../serialization.ts";
import { fromPythonCall } from "./calls.ts";
import { asConfig, asList } from "./json.ts";
import { Reference, readNode, readReferences } from "./nodes.ts";
import { readLayer, withinReading } from "./read-layer.ts";

/** A layer with its calls, and the flattened results of those that have been made so far. */
interface Entry {
  readonly layer: Layer;
  readonly calls: readonly PythonCall[];
  readonly results: unknown[][];
}

const referencesIn = (structure: unknown): Reference[] =>
  leavesOf(structure).filter((leaf) => leaf instanceof Reference);

/** Each inner layer's config says whether it is trainable itself. */
function withTrainable<T extends Functional | Sequential>(model: T, { trainable }: Config): T {
  if (trainable === false) model.freezeAlone();
  return model;
}

function readEntry(value: unknown): [string, Entry] {
  const { name, inbound_nodes = [] } = asConfig(value, "a layer");
  const layer = readLayer(value);
  const calls = asList(inbound_nodes, "a layer's calls").map((node) => readNode(node, layer instanceof Operation));
  const entry = layer instanceof InputLayer ? { calls: [], results: [[layer.output]] } : { calls, results: [] };
  return [String(name ?? layer.name), { layer, ...entry }];
}

function connect(layer: Layer, call: PythonCall): unknown {
  if (layer instanceof Operation) return layer.apply(call as never);
  const [input, options] = fromPythonCall(layer, call);
  // Keras 3 notes a layer's default for `training`, and then overrides it. Only a model's was chosen.
  const { training, ...others } = options as Config;
  const isChosen = layer instanceof BaseModel && training === false;
  return layer.apply(input as KerasTensor, isChosen ? options : others);
}

/**
 * The number of each layer's first call, which is not 0 for Keras 2's nested models, or for a layer that another model
 * has called. Every call is referred to somewhere, so the lowest number shows it.
 */
function firstNodes(references: readonly Reference[]): Map<string, number> {
  const first = new Map<string, number>();
  for (const { layer, node } of references) first.set(layer, Math.min(node, first.get(layer) ?? node));
  return first;
}

function buildFunctional(config: Config): Functional {
  const described = asList(config.layers, "a model's layers");
  const entries = new Map(described.map(readEntry));
  const isOlder = described.some((entry) => Array.isArray(Object(entry).inbound_nodes?.[0]));
  // Among its outputs, and nowhere else, Keras 3 counts the calls of a nested functional model from 1.
  const [inputs, outputs] = mapLeaves([config.input_layers, config.output_layers].map(readReferences), (end) => {
    const isShifted = !isOlder && end instanceof Reference && entries.get(end.layer)?.layer instanceof Functional;
    return isShifted ? new Reference([end.layer, end.node - 1, end.index]) : end;
  }) as unknown[];
  const first = firstNodes(referencesIn([outputs, [...entries.values()].map(({ calls }) => calls)]));

  const find = ({ layer, node, index }: Reference): unknown =>
    entries.get(layer)?.results[node - (first.get(layer) ?? 0)]?.[index];
  const resolve = (structure: unknown): unknown =>
    mapLeaves(structure, (leaf) => {
      const found = leaf instanceof Reference ? find(leaf) : leaf;
      if (found !== undefined) return found;
      throw dataLoss(`the model refers to a result of ${(leaf as Reference).layer}, which no call gives.`);
    });

  // A shared layer's later calls may need layers that are listed after it.
  for (let waiting = [...entries.values()], isStuck = false; waiting.length > 0; ) {
    let made = 0;
    for (const { layer, calls, results } of waiting) {
      for (const call of calls.slice(results.length)) {
        if (!isStuck && !referencesIn(call).every((reference) => find(reference))) break;
        results.push(leavesOf(connect(layer, resolve(call) as PythonCall)));
        made++;
      }
    }
    waiting = waiting.filter(({ calls, results }) => results.length < calls.length);
    isStuck = made === 0;
  }

  // Most versions write a lone tensor as a list of one, and give it back alone.
  const [input, output] = [inputs, outputs].map((ends) =>
    resolve(Array.isArray(ends) && ends.length === 1 ? ends[0] : ends),
  ) as KerasTensor[];
  const model = new Functional({ inputs: input, outputs: output, name: config.name as string | undefined });
  model.network.orderAs([...entries.values()].map(({ layer }) => layer));
  return withTrainable(model, config);
}

export const readFunctional = (config: Config): Functional => withinReading(() => buildFunctional(config));

function buildSequential(config: Config): Sequential {
  const described = asList(config.layers, "a model's layers");
  const layers = described.map(readLayer);
  // Without an input layer, Keras 2 leaves the shape in the first layer's config, or in the model's.
  const { batch_input_shape = config.build_input_shape, dtype } = Object(Object(described[0]).config);
  const [batchSize, ...shape] = Array.isArray(batch_input_shape) ? batch_input_shape : [];
  const options: InputOptions = {
    batchSize: batchSize ?? undefined,
    dtype: dtype?.startsWith?.("mixed") ? undefined : (dtype ?? undefined),
  };
  const input = layers[0] instanceof InputLayer || batchSize === undefined ? [] : [Input(shape, options)];
  return withTrainable(new Sequential([...input, ...layers], { name: config.name as string | undefined }), config);
}

export const readSequential = (config: Config): Sequential => withinReading(() => buildSequential(config));
