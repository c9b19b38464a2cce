// Turns the nodes of a SavedObjectGraph into JavaScript objects.

import { EAGER, inContext } from "../../core/dispatch.ts";
import { dataLoss } from "../../core/errors.ts";
import { type HostTensor, Tensor } from "../../core/tensor.ts";
import { ImportedLibrary } from "../../exchange/library.ts";
import { decoding } from "../../formats/damage.ts";
import type { NodeDef } from "../../formats/protos/node_def_pb.ts";
import type { MetaGraphDef } from "../../formats/protos/saved_model_pb.ts";
import type { SavedObject, SavedObjectGraph } from "../../formats/protos/saved_object_graph_pb.ts";
import { dtypeFromProto, shapeFromProto, tensorFromProto } from "../../formats/tensor-proto.ts";
import type { Resources } from "../../ops/resources.ts";
import { loadedVariables, Variable } from "../../ops/state/variable.ts";
import { resourcesFor } from "../file-access.ts";
import { AssetStore, assetDefsOf } from "../saved-model/assets.ts";
import type { OpenedMetaGraph } from "../saved-model/meta-graph.ts";
import type { LoadOptions } from "../source.ts";
import { Asset } from "./asset.ts";
import { containerFor } from "./containers.ts";
import { restoreConcreteFunction, restoreFunction, savedFormOf } from "./functions.ts";
import { adoptSavedGradients } from "./gradients.ts";
import { RestoredResource } from "./resource.ts";
import { keptChildrenOf, reachableIds, readStoredValues } from "./stored-values.ts";
import { restoreTrace, type SavedTrace } from "./traces.ts";

function entryOf<T>(list: Readonly<Record<string, T>> | readonly T[], key: string | number, what: string): T {
  if (!Object.hasOwn(list, key)) throw dataLoss(`it refers to the ${what} ${key}, which it does not hold.`);
  return (list as Record<string, T>)[key];
}

/** Makes each node's object when it is first asked for. */
class ObjectMaker {
  readonly #graph: SavedObjectGraph;
  readonly #library: ImportedLibrary;
  readonly #constants: Readonly<Record<string, NodeDef>>;
  readonly #values: ReadonlyMap<number, readonly HostTensor[]>;
  readonly #assets: readonly Asset[];
  readonly #resources: Resources;
  readonly #names = new Map<number, string>();
  readonly #made = new Map<number, object>();
  readonly #traces = new Map<string, SavedTrace>();

  constructor(
    meta: MetaGraphDef,
    values: ReadonlyMap<number, readonly HostTensor[]>,
    assets: readonly Asset[],
    resources: Resources,
  ) {
    this.#graph = meta.objectGraphDef as SavedObjectGraph;
    if (meta.graphDef) adoptSavedGradients(meta.graphDef, this.#graph);
    this.#library = new ImportedLibrary(meta.graphDef?.library);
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
        const [value] = this.#values.get(id) ?? [];
        if (!value) throw dataLoss(`its checkpoint has no value for the variable ${kind.value.name}.`);
        const options = {
          name: kind.value.name,
          dtype: dtypeFromProto(dtype),
          shape: shapeFromProto(shape),
          trainable,
        };
        const variable = new Variable(value, options);
        loadedVariables.add(variable);
        return variable;
      }
      case "constant": {
        const held = entryOf(this.#constants, kind.value.operation, "node").attr.value?.value;
        if (held?.case !== "tensor") throw dataLoss(`the node ${kind.value.operation} is not a constant.`);
        return tensorFromProto(held.value);
      }
      case "asset":
        return entryOf(this.#assets, kind.value.assetFileDefIndex, "asset");
      case "resource":
        return new RestoredResource(name, this.#values.get(id) ?? []);
      case "function": {
        const traces = kind.value.concreteFunctions.map((trace) => this.#trace(trace));
        return restoreFunction(name, { traces, spec: kind.value.functionSpec });
      }
      case "bareConcreteFunction": {
        const { concreteFunctionName, functionSpec: spec } = kind.value;
        return restoreConcreteFunction(name, { traces: [this.#trace(concreteFunctionName)], spec, bare: kind.value });
      }
      default:
        return containerFor(kind.case === "userObject" ? kind.value.identifier : "", children);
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

  /** The tensor that is passed to a function for an object that it captured. */
  #tensorOf(id: number, functionName: string): Tensor {
    const object = this.get(id);
    if (object instanceof Variable || object instanceof RestoredResource) return object.handle;
    if (object instanceof Tensor) return object;
    throw dataLoss(`The saved function ${functionName} captures the object ${id}, which has no tensor.`);
  }

  /** A node's object, with its children. */
  link(id: number): object {
    const object = this.get(id);
    const holder = object instanceof RestoredResource ? object.children : object;
    for (const { localName, nodeId } of keptChildrenOf(this.#graph.nodes[id])) {
      // Define the property instead of assigning it, so that a name such as `__proto__` cannot call a setter.
      const field = { value: this.get(nodeId), enumerable: true, writable: true, configurable: true };
      Object.defineProperty(holder, localName, field);
    }
    return object;
  }
}

export async function restoreObjects({ file, folder, meta }: OpenedMetaGraph, options: LoadOptions): Promise<object> {
  const store = new AssetStore(folder);
  const assetNames = decoding(file, () => assetDefsOf(meta)).map(({ filename }) => filename);
  for (const name of assetNames) await store.fetch(name, options.signal);
  const assets = assetNames.map((name) => new Asset(store.pathOf(name)));
  const resources = resourcesFor(options, (path) => store.find(path));
  const graph = meta.objectGraphDef as SavedObjectGraph;
  const ids = reachableIds(graph);
  const values = await readStoredValues(folder, graph, ids, options.signal);

  const objects = decoding(file, () => {
    const maker = new ObjectMaker(meta, values, assets, resources);
    return ids.map((id) => maker.link(id));
  });
  const [root] = objects;
  if (savedFormOf(root)) throw dataLoss(`${file}: its root is not an object.`);
  inContext(EAGER, () => {
    for (const object of objects) if (object instanceof RestoredResource) object.initialize();
  });
  return "signatures" in root ? root : Object.assign(root, { signatures: {} });
}
