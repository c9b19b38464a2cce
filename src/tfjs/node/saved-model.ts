// tfjs-node's interface to SavedModels.

import * as tfjs from "@tensorflow/tfjs";
import { failedPrecondition, invalidArgument, notFound, unimplemented } from "../../core/errors.ts";
import type { TensorInfo } from "../../formats/protos/saved_model_pb.ts";
import { DataTypeSchema } from "../../formats/protos/types_pb.ts";
import { dtypeFromProto, shapeFromProto } from "../../formats/tensor-proto.ts";
import { toPath } from "../../io/files.ts";
import { GraphModel } from "../../models/model.ts";
import { findSavedModel } from "../../models/saved-model/folder.ts";
import { readMetaGraph, readMetaGraphs } from "../../models/saved-model/meta-graph.ts";
import { sourceOfMetaGraph } from "../../models/saved-model/source.ts";
import { fromTfjs, nearestDType, toTfjs } from "./tensors.ts";

type Ports = Record<string, tfjs.ModelTensorInfo>;
type Tensors = tfjs.Tensor | tfjs.Tensor[] | tfjs.NamedTensorMap;

/** In the order of their names, which is the order of tensors in an array. */
const portsOf = (infos: Readonly<Record<string, TensorInfo>>): Ports =>
  Object.fromEntries(
    Object.keys(infos)
      .sort()
      .map((key) => {
        const { encoding, dtype, tensorShape } = infos[key];
        const name = encoding.case === "name" ? encoding.value : key;
        const shape = shapeFromProto(tensorShape)?.slice();
        return [
          key,
          { name, shape, dtype: nearestDType(dtypeFromProto(dtype)), tfDtype: DataTypeSchema.value[dtype].name },
        ];
      }),
  );

async function mainFileOf(path: string): Promise<string> {
  const file = await findSavedModel(toPath(path));
  if (!file) throw notFound(`There is no saved_model.pb file in the directory: ${path}`);
  return file;
}

export async function getMetaGraphsFromSavedModel(path: string): Promise<tfjs.MetaGraph[]> {
  return (await readMetaGraphs(await mainFileOf(path))).map(({ metaInfoDef, signatureDef }) => ({
    tags: metaInfoDef?.tags ?? [],
    signatureDefs: Object.fromEntries(
      Object.entries(signatureDef)
        .filter(([name]) => !name.startsWith("__saved_model"))
        .map(([name, { inputs, outputs }]) => [name, { inputs: portsOf(inputs), outputs: portsOf(outputs) }]),
    ),
  }));
}

let openCount = 0;

/** How many SavedModels have been loaded and not disposed of. */
export const getNumOfSavedModels = (): number => openCount;

const listed = (ports: Ports): tfjs.ModelTensorInfo[] =>
  Object.values(ports).map((port) => ({ ...port, name: port.name.replace(/:0$/, "") }));

export class TFSavedModel implements tfjs.InferenceModel {
  readonly inputs: tfjs.ModelTensorInfo[];
  readonly outputs: tfjs.ModelTensorInfo[];
  readonly outputNodeNames: Record<string, string>;
  readonly #inputNames: readonly string[];
  readonly #signature: string;
  #model: GraphModel | undefined;

  /** @internal */
  constructor(model: GraphModel, signature: string, inputs: Ports, outputs: Ports) {
    [this.inputs, this.outputs] = [listed(inputs), listed(outputs)];
    this.outputNodeNames = Object.fromEntries(Object.entries(outputs).map(([key, { name }]) => [key, name]));
    [this.#model, this.#signature, this.#inputNames] = [model, signature, Object.keys(inputs)];
    openCount++;
  }

  #open(): GraphModel {
    if (!this.#model) throw failedPrecondition("This SavedModel has already been deleted.");
    return this.#model;
  }

  /** Tensors by name give tensors by name. Otherwise both are in the order of their names. */
  predict(inputs: Tensors): Tensors {
    const [model, signature] = [this.#open(), this.#signature];
    const list = inputs instanceof tfjs.Tensor ? [inputs] : Array.isArray(inputs) ? inputs : undefined;
    if (list && list.length !== this.#inputNames.length)
      throw invalidArgument(`The model takes ${this.#inputNames.join(", ")}, but got ${list.length} tensors.`);
    const named = list?.map((tensor, i) => [this.#inputNames[i], tensor] as const) ?? Object.entries(inputs);
    const specs = model.signatures[signature].inputs;
    const feeds = named.map(([name, tensor]) => [name, fromTfjs(tensor, specs[name]?.dtype ?? tensor.dtype)]);
    const results = model.runSync(Object.fromEntries(feeds), { signature });
    const outputs = Object.keys(this.outputNodeNames).map((name) => [name, toTfjs(results[name])] as const);
    if (!list) return Object.fromEntries(outputs);
    return outputs.length === 1 && list !== inputs ? outputs[0][1] : outputs.map(([, tensor]) => tensor);
  }

  execute(): never {
    throw unimplemented("A SavedModel has no execute(), as in tfjs-node. Use predict().");
  }

  dispose(): void {
    this.#open();
    this.#model = undefined;
    openCount--;
  }
}

export async function loadSavedModel(
  path: string,
  tags: readonly string[] = ["serve"],
  signature = "serving_default",
): Promise<TFSavedModel> {
  const opened = await readMetaGraph(await mainFileOf(path), { tags });
  const model = await GraphModel.start(await sourceOfMetaGraph(opened, {}), [signature]);
  const { inputs, outputs } = opened.meta.signatureDef[signature];
  return new TFSavedModel(model, signature, portsOf(inputs), portsOf(outputs));
}
