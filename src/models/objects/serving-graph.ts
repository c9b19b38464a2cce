// Writes the graph that TensorFlow Serving and `loadModel` run: a node for each variable, table and asset, a call for
// each signature, an init op and a saver.

import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { flatSpecsOf } from "../../api/structures.ts";
import { fromValues } from "../../core/create.ts";
import { getOp } from "../../core/dispatch.ts";
import { bindCall } from "../../core/signature.ts";
import { HostTensor } from "../../core/tensor.ts";
import { exportGraph, LibraryWriter } from "../../exchange/export.ts";
import { ImportedFunction } from "../../exchange/library.ts";
import {
  type MetaGraphDef,
  MetaGraphDefSchema,
  SaverDef_CheckpointFormatVersion,
  type TensorInfoSchema,
} from "../../formats/protos/saved_model_pb.ts";
import { dtypeToProto, shapeToProto } from "../../formats/tensor-proto.ts";
import { Graph, type Operation, type SymbolicTensor } from "../../graph/graph.ts";
import { unknownOutputs } from "../../graph/inference.ts";
import type { TensorSpec } from "../../graph/tensor-spec.ts";
import type { DefinedOp } from "../../ops/define.ts";
import { Variable } from "../../ops/state/variable.ts";
import { SERVING_TAG } from "../saved-model/folder.ts";
import { INIT_SIGNATURE } from "../saved-model/signatures.ts";
import { Asset } from "./asset.ts";
import type { Contents } from "./contents.ts";
import type { SavedFunction } from "./functions.ts";
import { registerGradients } from "./gradients.ts";
import { writeObjectGraph } from "./object-protos.ts";
import { SavedTable } from "./table.ts";
import type { SavedTrace } from "./traces.ts";

type Info = MessageInitShape<typeof TensorInfoSchema>;

const infoOf = (name: string, spec?: TensorSpec): Info => ({
  encoding: { case: "name", value: name },
  ...(spec && { dtype: dtypeToProto(spec.dtype), tensorShape: shapeToProto(spec.shape) }),
});

const nodeName = (text: string): string => text.replace(/\W/g, "_").replace(/^(?![A-Za-z\d])/, "node");

class ServingGraph {
  readonly graph = new Graph();
  readonly #contents: Contents;
  /** The graph tensor for each object that a function can capture. */
  readonly #tensors = new Map<object, SymbolicTensor>();

  constructor(contents: Contents) {
    this.#contents = contents;
    for (const [id, { object }] of contents.nodes.entries()) {
      const node = this.#nodeFor(object, id);
      if (node) this.#tensors.set(object, node.outputs[0]);
    }
  }

  tensorOf(object: object): SymbolicTensor {
    return this.#tensors.get(object) as SymbolicTensor;
  }

  #add(type: string, name: string, values: unknown[], given: object, controlInputs: Operation[] = []): Operation {
    const op = getOp(type) as DefinedOp;
    const { inputs, attrs } = bindCall(op, values, { ...given });
    const options = { name: nodeName(name), controlInputs, outputs: unknownOutputs(op, attrs) };
    return this.graph.add(op, inputs as SymbolicTensor[], attrs, options);
  }

  #constant(value: HostTensor): Operation {
    return this.#add("Const", "Const", [], { value, dtype: value.dtype });
  }

  #nodeFor(object: object, id: number): Operation | undefined {
    if (object instanceof Variable) {
      const { name, dtype, partialShape: shape } = object;
      return this.#add("VarHandleOp", name, [], { dtype, shape, shared_name: `${nodeName(name)}_${id}` });
    }
    if (object instanceof SavedTable) return this.#add(object.creation.type, "table", [], object.creation.attrs);
    if (object instanceof Asset) return this.#add("Placeholder", "asset_path", [], { dtype: "string", shape: [] });
    return object instanceof HostTensor ? this.#constant(object) : undefined;
  }

  #call({ graph: f, captures }: SavedTrace, args: readonly SymbolicTensor[]): Operation {
    const { nodes, idOf } = this.#contents;
    const captured = captures().map((tensor) => this.tensorOf(nodes[idOf(tensor)].object));
    const Tout = f.outputs.map(({ dtype }) => dtype);
    return this.#add("StatefulPartitionedCall", "StatefulPartitionedCall", [[...args, ...captured]], { f, Tout });
  }

  #traceOf(fn: object): SavedTrace {
    return (this.#contents.functions.get(fn) as SavedFunction).traces[0];
  }

  addSignature(key: string, fn: object) {
    const trace = this.#traceOf(fn);
    const [inputs, outputs] = [trace.input, trace.output].map(flatSpecsOf);
    const placeholders = inputs.map(
      ({ name, dtype, shape }) => this.#add("Placeholder", `${key}_${name}`, [], { dtype, shape }).outputs[0],
    );
    const byName = (specs: readonly TensorSpec[], tensors: readonly SymbolicTensor[]): Record<string, Info> =>
      Object.fromEntries(specs.map((spec, i) => [spec.name, infoOf(tensors[i].name, spec)]));
    return {
      inputs: byName(inputs, placeholders),
      outputs: byName(outputs, this.#call(trace, placeholders).outputs),
      methodName: "tensorflow/serving/predict",
    };
  }

  addInitializer(): Operation {
    const tables = this.#contents.nodes.flatMap(({ object }) => (object instanceof SavedTable ? [object] : []));
    const calls = tables.map(({ initializer }) => this.#call(this.#traceOf(initializer), []));
    return this.#add("NoOp", "init", [], {}, calls);
  }

  addSaver() {
    const stored = this.#contents.nodes.flatMap(({ object, saved }) =>
      object instanceof Variable && saved
        ? [{ key: saved.key, dtype: object.dtype, handle: this.tensorOf(object) }]
        : [],
    );
    const [prefix] = this.#add("Placeholder", "saver_filename", [], { dtype: "string", shape: [] }).outputs;
    let [saves, restores]: Operation[][] = [[], []];
    if (stored.length > 0) {
      const lists = [stored.map(({ key }) => key), stored.map(() => "")];
      const place = [prefix, ...lists.map((texts) => this.#constant(fromValues(texts, "string")).outputs[0])];
      const values = stored.map(
        ({ handle, dtype }) => this.#add("ReadVariableOp", "read", [handle], { dtype }).outputs[0],
      );
      const { outputs } = this.#add("RestoreV2", "RestoreV2", place, { dtypes: stored.map(({ dtype }) => dtype) });
      saves = [this.#add("SaveV2", "SaveV2", [...place, values], {})];
      restores = stored.map(({ handle }, i) => this.#add("AssignVariableOp", "assign", [handle, outputs[i]], {}));
    }
    return {
      filenameTensorName: prefix.name,
      saveTensorName: this.#add("Identity", "save", [prefix], {}, saves).outputs[0].name,
      restoreOpName: this.#add("NoOp", "restore", [], {}, restores).name,
      version: SaverDef_CheckpointFormatVersion.V2,
    };
  }
}

/** Python stores captures by function name, so each trace needs its own name even if it equals another. */
function addTraces({ functions }: Contents, writer: LibraryWriter): Map<SavedTrace, string> {
  const traces = [...new Set([...functions.values()].flatMap((saved) => saved.traces))];
  const names = new Map<SavedTrace, string>();
  for (const trace of traces.filter(({ graph }) => !(graph instanceof ImportedFunction))) {
    const name = `__inference_${nodeName(trace.graph.name)}_${names.size}`;
    writer.addAs(trace.graph, name);
    names.set(trace, name);
  }
  // Restored functions come last, since the writer renames those whose names are taken.
  for (const trace of traces) if (!names.has(trace)) names.set(trace, writer.add(trace.graph));
  return names;
}

/** `assets` gives each asset's name within the model's folder. */
export function writeMetaGraph(contents: Contents, assets: ReadonlyMap<Asset, string>): MetaGraphDef {
  const serving = new ServingGraph(contents);
  const signatures = [...contents.signatures].map(([key, fn]) => [key, serving.addSignature(key, fn)]);
  const init = serving.addInitializer().name;
  const saverDef = serving.addSaver();

  const writer = new LibraryWriter();
  const traceNames = addTraces(contents, writer);
  const objectGraphDef = writeObjectGraph(contents, {
    ofTrace: (trace) => traceNames.get(trace) as string,
    ofConstant: (constant) => serving.tensorOf(constant).operation.name,
    assetIndex: (asset) => [...assets.keys()].indexOf(asset),
  });
  const graphDef = exportGraph(serving.graph, writer);
  registerGradients(graphDef, objectGraphDef);
  return create(MetaGraphDefSchema, {
    metaInfoDef: { tags: [SERVING_TAG], tensorflowVersion: "2.19.0" },
    graphDef,
    saverDef,
    collectionDef: { saved_model_main_op: { kind: { case: "nodeList", value: { value: [init] } } } },
    signatureDef: {
      ...Object.fromEntries(signatures),
      [INIT_SIGNATURE]: { outputs: { [INIT_SIGNATURE]: infoOf(init) } },
    },
    assetFileDef: [...assets].map(([asset, filename]) => ({
      tensorInfo: infoOf(serving.tensorOf(asset).name),
      filename,
    })),
    objectGraphDef,
  });
}
