// Turns the nodes of a SavedObjectGraph into JavaScript objects.

import { OBJECT_GRAPH_KEY } from "../../api/tracking/object-graph.ts";
import { decodeNodes } from "../../api/tracking/saved-objects.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { dataLoss } from "../../core/errors.ts";
import { type HostTensor, Tensor } from "../../core/tensor.ts";
import { BundleReader } from "../../formats/bundle/reader.ts";
import { decoding } from "../../formats/damage.ts";
import type { NodeDef } from "../../formats/protos/node_def_pb.ts";
import type { MetaGraphDef } from "../../formats/protos/saved_model_pb.ts";
import type { SavedObject, SavedObjectGraph } from "../../formats/protos/saved_object_graph_pb.ts";
import { dtypeFromProto, shapeFromProto, tensorFromProto } from "../../formats/tensor-proto.ts";
import { Library } from "../../graph/exchange/library.ts";
import type { Resources } from "../../ops/resources.ts";
import { Variable } from "../../ops/state/variable.ts";
import { resourcesFor } from "../file-access.ts";
import { AssetStore, assetDefsOf } from "../saved-model/assets.ts";
import { type OpenedMetaGraph, variablesPrefix } from "../saved-model/folder.ts";
import { readTensors } from "../saved-model/weights.ts";
import type { LoadOptions } from "../source.ts";
import { Asset } from "./asset.ts";
import { restoreConcreteFunction, restoreFunction, savedFormOf } from "./functions.ts";
import { RestoredResource } from "./resource.ts";
import { restoreTrace, type SavedTrace } from "./traces.ts";

const SEQUENCES = ["trackable_list_wrapper", "trackable_tuple_wrapper"];

/** What follows a node's checkpoint key in the key of each of its tensors, by the kind of node. */
const KEY_SUFFIXES: Readonly<Record<string, readonly string[]>> = { variable: [""], resource: ["-keys", "-values"] };

/** The tensors that the checkpoint holds for each node. Its objects have the same numbers as the SavedModel's. */
async function readValues(
  folder: string,
  nodes: readonly SavedObject[],
  signal?: AbortSignal,
): Promise<HostTensor[][]> {
  if (!nodes.some(({ kind }) => kind.case === "variable" || kind.case === "resource")) return nodes.map(() => []);
  const reader = await BundleReader.open(variablesPrefix(folder), signal);
  const stored = await reader.read(OBJECT_GRAPH_KEY);
  const objects = decoding(`${reader.prefix}, key "${OBJECT_GRAPH_KEY}"`, () => decodeNodes(stored));
  const keys = nodes.map(({ kind }, id) => {
    const key = objects[id]?.attributes[0]?.checkpointKey;
    return key === undefined
      ? []
      : (KEY_SUFFIXES[kind.case ?? ""] ?? []).map((suffix) => key + suffix).filter((each) => reader.has(each));
  });
  const tensors = await readTensors(
    reader,
    keys.flat().map((key) => ({ key })),
    signal,
  );
  let next = 0;
  return keys.map((own) => own.map(() => tensors[next++]));
}

function entryOf<T>(list: Readonly<Record<string, T>> | readonly T[], key: string | number, what: string): T {
  if (!Object.hasOwn(list, key)) throw dataLoss(`it refers to the ${what} ${key}, which it does not hold.`);
  return (list as Record<string, T>)[key];
}

/** Makes each node's object when it is first asked for. */
class ObjectMaker {
  readonly #graph: SavedObjectGraph;
  readonly #library: Library;
  readonly #constants: Readonly<Record<string, NodeDef>>;
  readonly #values: readonly HostTensor[][];
  readonly #assets: readonly Asset[];
  readonly #resources: Resources;
  readonly #names = new Map<number, string>();
  readonly #made = new Map<number, object>();
  readonly #traces = new Map<string, SavedTrace>();

  constructor(meta: MetaGraphDef, values: readonly HostTensor[][], assets: readonly Asset[], resources: Resources) {
    this.#graph = meta.objectGraphDef as SavedObjectGraph;
    this.#library = new Library(meta.graphDef?.library);
    this.#constants = Object.fromEntries((meta.graphDef?.node ?? []).map((node) => [node.name, node]));
    [this.#values, this.#assets, this.#resources] = [values, assets, resources];
    for (const { nodeId, localName } of this.#graph.nodes.flatMap(({ children }) => children)) {
      if (!this.#names.has(nodeId)) this.#names.set(nodeId, localName);
    }
  }

  get(id: number): object {
    const made = this.#made.get(id) ?? this.#make(id, entryOf(this.#graph.nodes, id, "object"));
    this.#made.set(id, made);
    return made;
  }

  #make(id: number, { kind, children }: SavedObject): object {
    const name = this.#names.get(id) ?? "The function";
    switch (kind.case) {
      case "variable": {
        const { dtype, shape, trainable } = kind.value;
        const [value] = this.#values[id];
        if (!value) throw dataLoss(`its checkpoint has no value for the variable ${kind.value.name}.`);
        const options = {
          name: kind.value.name,
          dtype: dtypeFromProto(dtype),
          shape: shapeFromProto(shape),
          trainable,
        };
        return new Variable(value, options);
      }
      case "constant": {
        const held = entryOf(this.#constants, kind.value.operation, "node").attr.value?.value;
        if (held?.case !== "tensor") throw dataLoss(`the node ${kind.value.operation} is not a constant.`);
        return tensorFromProto(held.value);
      }
      case "asset":
        return entryOf(this.#assets, kind.value.assetFileDefIndex, "asset");
      case "resource":
        return new RestoredResource(name, this.#values[id]);
      case "function": {
        const traces = kind.value.concreteFunctions.map((trace) => this.#trace(trace));
        return restoreFunction(name, { traces, spec: kind.value.functionSpec });
      }
      case "bareConcreteFunction": {
        const { concreteFunctionName, functionSpec: spec } = kind.value;
        return restoreConcreteFunction(name, { traces: [this.#trace(concreteFunctionName)], spec, bare: kind.value });
      }
      default: {
        const isSequence = kind.case === "userObject" && SEQUENCES.includes(kind.value.identifier);
        return isSequence && children.every(({ localName }) => /^\d{1,6}$/.test(localName)) ? [] : {};
      }
    }
  }

  #trace(name: string): SavedTrace {
    const known = this.#traces.get(name);
    if (known) return known;
    const saved = entryOf(this.#graph.concreteFunctions, name, "function");
    const [input, output] = [saved.canonicalizedInputSignature, saved.outputSignature];
    const captures = (): Tensor[] => saved.boundInputs.map((id) => this.#tensorOf(id, name));
    const trace = restoreTrace({ graph: this.#library.get(name), captures, input, output }, this.#resources);
    this.#traces.set(name, trace);
    return trace;
  }

  /** What a function is passed for an object that it captured. */
  #tensorOf(id: number, functionName: string): Tensor {
    const object = this.get(id);
    if (object instanceof Variable || object instanceof RestoredResource) return object.handle;
    if (object instanceof Tensor) return object;
    throw dataLoss(`The saved function ${functionName} captures the object ${id}, which has no tensor.`);
  }

  /** Gives each object its children, and gives all the objects. */
  link(): object[] {
    return this.#graph.nodes.map(({ children }, id) => {
      const object = this.get(id);
      // The children of functions and tensors only repeat what those already hold.
      if (object instanceof Tensor || savedFormOf(object)) return object;
      const holder = object instanceof RestoredResource ? object.children : object;
      for (const { localName, nodeId } of children) {
        const field = { value: this.get(nodeId), enumerable: true, writable: true, configurable: true };
        Object.defineProperty(holder, localName, field);
      }
      return object;
    });
  }
}

export async function restoreObjects({ file, folder, meta }: OpenedMetaGraph, options: LoadOptions): Promise<object> {
  const store = new AssetStore(folder);
  const assetNames = decoding(file, () => assetDefsOf(meta)).map(({ filename }) => filename);
  for (const name of assetNames) await store.fetch(name, options.signal);
  const assets = assetNames.map((name) => new Asset(store.pathOf(name)));
  const resources = resourcesFor(options, (path) => store.find(path));
  const values = await readValues(folder, meta.objectGraphDef?.nodes ?? [], options.signal);

  const objects = decoding(file, () => new ObjectMaker(meta, values, assets, resources).link());
  const [root] = objects;
  if (!root || savedFormOf(root)) throw dataLoss(`${file}: its root is not an object.`);
  inContext(EAGER, () => {
    for (const object of objects) if (object instanceof RestoredResource) object.initialize();
  });
  return "signatures" in root ? root : Object.assign(root, { signatures: {} });
}
