// Keras models for `loadModel`: the model's call is traced once, and then runs like any other graph.

import { inContext } from "../core/dispatch.ts";
import { isHalf } from "../core/dtypes.ts";
import { failedPrecondition } from "../core/errors.ts";
import { isPlainObject, leavesOf, packLeaves } from "../core/nest.ts";
import { shareEventLoop } from "../core/suspension.ts";
import type { Tensor } from "../core/tensor.ts";
import type { TensorSpec } from "../graph/tensor-spec.ts";
import { Tracer } from "../graph/tracer.ts";
import { outputDTypeOf } from "../keras/configs/read-layer.ts";
import { readModelFile } from "../keras/files/load.ts";
import { Functional } from "../keras/functional.ts";
import type { KerasTensor } from "../keras/input.ts";
import type { Layer } from "../keras/layers/layer.ts";
import { Cast } from "../ops/math/cast.ts";
import { resourcesFor } from "./file-access.ts";
import { DEFAULT_SIGNATURE, type LoadOptions, type ModelSource, type Port } from "./source.ts";

/** A name for each tensor: its key in a record, or else its layer's name, or else its role. Repeats are numbered. */
function namesOf(structure: unknown, described: unknown, role: string): string[] {
  const isRecord = isPlainObject(structure) && Object.keys(structure).length === leavesOf(structure).length;
  const declared = leavesOf(described) as (KerasTensor | undefined)[];
  const names = isRecord ? Object.keys(structure).sort() : leavesOf(structure).map((_, i) => declared[i]?.name ?? role);
  return names.map((name, i) => (names.indexOf(name) === i ? name : `${name}_${i}`));
}

/**
 * Casts the outputs to the dtypes that Keras returns. They can differ, since mixed precision may be computed in float32
 * here.
 */
function inKerasDTypes(model: Layer, outputs: readonly Tensor[]): Tensor[] {
  return outputs.map((x, i) => {
    const last = model instanceof Functional ? model.outputs[i].origin?.call.layer : model.innerLayers().all.at(-1);
    const dtype = last && outputDTypeOf(last);
    return dtype && dtype !== x.dtype && (x.dtype === "float32" || !isHalf(dtype)) ? Cast({ x }, { DstT: dtype }) : x;
  });
}

function traceCall(model: Layer, path: string): Pick<ModelSource, "graph" | "signatures" | "fixedFeeds"> {
  const { inputSpec } = model;
  if (!inputSpec) throw failedPrecondition(`${path} does not say what the model takes. Use tf.keras.loadModel.`);
  const tracer = new Tracer(false);
  const placeholders = (leavesOf(inputSpec) as TensorSpec[]).map((spec) => tracer.graph.addParameter(spec, "input"));
  const [result, outputs] = inContext({ handler: tracer, recorders: [] }, () => {
    const given = model.apply(packLeaves(inputSpec, placeholders) as Tensor, { training: false });
    return [
      given,
      inKerasDTypes(model, leavesOf(given) as Tensor[]).map((tensor) => tracer.adopt(tensor.operand())),
    ] as const;
  });
  const portsOf = (names: readonly string[], tensors: readonly Port["tensor"][]): Map<string, Port> =>
    new Map(tensors.map((tensor, i) => [names[i], { tensor, shape: tensor.partialShape }]));
  const signature = {
    inputs: portsOf(namesOf(inputSpec, inputSpec, "input"), placeholders),
    outputs: portsOf(namesOf(result, model instanceof Functional ? model.output : undefined, "output"), outputs),
    targets: tracer.effects.controlOutputs,
  };
  return {
    graph: tracer.graph,
    signatures: new Map([[DEFAULT_SIGNATURE, signature]]),
    fixedFeeds: new Map([...tracer.captures].map(([handle, placeholder]) => [placeholder, handle.host()])),
  };
}

export async function openKerasModel(path: string, options: LoadOptions): Promise<ModelSource> {
  const model = await readModelFile(path, { signal: options.signal });
  await shareEventLoop();
  return {
    format: "keras",
    ...traceCall(model, path),
    resources: resourcesFor(options),
    parameters: async () => model.weights.map(({ name, dtype, shape }) => ({ name, dtype, shape })),
  };
}
