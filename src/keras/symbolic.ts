// Applies a layer to `KerasTensor`s: traces it to find its output shapes, and records the call for a model to replay.

import { invalidArgument } from "../core/errors.ts";
import { leavesOf, mapLeaves, packLeaves } from "../core/nest.ts";
import { Tensor } from "../core/tensor.ts";
import { trace } from "../graph/tracer.ts";
import { KerasTensor } from "./input.ts";
import type { Layer } from "./layers/layer.ts";
import { maskOf, setMask } from "./masks.ts";

/** One use of a layer: a node of a functional model. */
export interface LayerCall {
  readonly layer: Layer;
  /** `input`, `options` and `output` are structures that hold `KerasTensor`s. */
  readonly input: unknown;
  readonly options: object;
  readonly output: unknown;
}

export const kerasTensorsIn = (structure: unknown): KerasTensor[] =>
  leavesOf(structure).filter((leaf) => leaf instanceof KerasTensor);

/** Replaces each `KerasTensor` in the structure with its value. */
export const substitute = (structure: unknown, values: ReadonlyMap<KerasTensor, unknown>): unknown =>
  mapLeaves(structure, (leaf) => (leaf instanceof KerasTensor ? values.get(leaf) : leaf));

const callsByLayer = new WeakMap<object, LayerCall[]>();

/** Every call of the layer on `KerasTensor`s, oldest first. */
export const callsOf = (layer: object): readonly LayerCall[] => callsByLayer.get(layer) ?? [];

/** Records a call, and makes it the origin of its outputs. */
export function recordCall(call: LayerCall): void {
  for (const [index, tensor] of leavesOf(call.output).entries())
    if (tensor instanceof KerasTensor) tensor.origin = { call, index };
  callsByLayer.set(call.layer, [...callsOf(call.layer), call]);
}

function describe(result: unknown, layer: Layer): unknown {
  if (result === undefined || result === null) return result;
  if (!(result instanceof Tensor) || !result.partialShape)
    throw invalidArgument(`${layer.name}: in a functional model, a layer must give dense tensors of known rank.`);
  const described = new KerasTensor(result.dims, result.dtype, layer.name);
  const mask = maskOf(result);
  described.maskInfo = mask && { dtype: mask.dtype, shape: mask.partialShape };
  return described;
}

let describing = 0;

/** Whether a layer is being called only to find the shapes of its results. */
export const isDescribing = (): boolean => describing > 0;

function whileDescribing<T>(body: () => T): T {
  describing++;
  try {
    return body();
  } finally {
    describing--;
  }
}

/** Builds the layer and checks the shapes. It computes nothing. */
export function applySymbolically(layer: Layer, input: unknown, options: object): unknown {
  const sources = [...new Set(kerasTensorsIn([input, options]))];
  const parameters = [
    ...sources.map(({ dtype, staticShape }) => ({ dtype, shape: staticShape })),
    ...sources.flatMap(({ maskInfo }) => maskInfo ?? []),
  ];
  let output: unknown;
  trace(layer.name, parameters, (placeholders) => {
    const masks = placeholders.slice(sources.length);
    const values = new Map(
      sources.map((source, i) => [source, setMask(placeholders[i], source.maskInfo && masks.shift())]),
    );
    const result = whileDescribing(() =>
      layer.apply(substitute(input, values) as Tensor, substitute(options, values) as object),
    );
    output = packLeaves(
      result,
      leavesOf(result).map((leaf) => describe(leaf, layer)),
    );
    return [];
  });
  // The copies keep later changes to the caller's arrays out of the model.
  const copy = (structure: unknown): object => mapLeaves(structure, (leaf) => leaf) as object;
  recordCall({ layer, input: copy(input), options: copy(options), output: copy(output) });
  return output;
}
