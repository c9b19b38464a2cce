// Writes a model's objects as a SavedObjectGraph, which is what Python's loader reads.

import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { HostTensor } from "../../core/tensor.ts";
import {
  type SavedObjectGraph,
  SavedObjectGraphSchema,
  type SavedObjectSchema,
} from "../../formats/protos/saved_object_graph_pb.ts";
import { dtypeToProto, shapeToProto } from "../../formats/tensor-proto.ts";
import { Variable } from "../../ops/state/variable.ts";
import { Asset } from "./asset.ts";
import { identifierOf } from "./containers.ts";
import type { Contents } from "./contents.ts";
import { SavedTable } from "./table.ts";
import type { SavedTrace } from "./traces.ts";

/** The names by which the rest of the MetaGraphDef refers to the objects. */
export interface ObjectNames {
  ofTrace(trace: SavedTrace): string;
  ofConstant(constant: HostTensor): string;
  assetIndex(asset: Asset): number;
}

type SavedObjectKind = MessageInitShape<typeof SavedObjectSchema>["kind"];

function kindOf(object: object, { functions }: Contents, names: ObjectNames): SavedObjectKind {
  if (object instanceof Variable) {
    const { name, trainable, dtype, partialShape } = object;
    // Python uses the name as a name scope, so it must be a valid one.
    const label = name.replace(/[^\w./-]/g, "_").replace(/^(?![A-Za-z\d.])/, "variable");
    return {
      case: "variable",
      value: { name: label, trainable, dtype: dtypeToProto(dtype), shape: shapeToProto(partialShape) },
    };
  }
  if (object instanceof Asset) return { case: "asset", value: { assetFileDefIndex: names.assetIndex(object) } };
  if (object instanceof HostTensor) return { case: "constant", value: { operation: names.ofConstant(object) } };
  if (object instanceof SavedTable) return { case: "resource", value: {} };
  const saved = functions.get(object);
  if (!saved) {
    return {
      case: "userObject",
      value: { identifier: identifierOf(object), version: { producer: 1, minConsumer: 1 } },
    };
  }
  const [concreteFunctions, functionSpec] = [saved.traces.map(names.ofTrace), saved.spec];
  if (!saved.bare) return { case: "function", value: { concreteFunctions, functionSpec } };
  const { argumentKeywords, allowedPositionalArguments } = saved.bare;
  return {
    case: "bareConcreteFunction",
    value: { concreteFunctionName: concreteFunctions[0], argumentKeywords, allowedPositionalArguments, functionSpec },
  };
}

export function writeObjectGraph(contents: Contents, names: ObjectNames): SavedObjectGraph {
  const traces = [...contents.functions.values()].flatMap((saved) => saved.traces);
  return create(SavedObjectGraphSchema, {
    nodes: contents.nodes.map(({ object, children }) => ({
      kind: kindOf(object, contents, names),
      children,
    })),
    concreteFunctions: Object.fromEntries(
      traces.map((trace) => [
        names.ofTrace(trace),
        {
          boundInputs: trace.captures().map(contents.idOf),
          canonicalizedInputSignature: trace.input,
          outputSignature: trace.output,
        },
      ]),
    ),
  });
}
