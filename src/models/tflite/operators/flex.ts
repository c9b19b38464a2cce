// Flex operators, each of which is one of TensorFlow's ops with its NodeDef.

import { create } from "@bufbuild/protobuf";
import { callOp, findOp } from "../../../core/dispatch.ts";
import { unimplemented } from "../../../core/errors.ts";
import { groupByName } from "../../../core/signature.ts";
import { ImportedLibrary } from "../../../exchange/library.ts";
import { readNode } from "../../../exchange/read-node.ts";
import { GraphDefSchema } from "../../../formats/protos/graph_pb.ts";
import { readFlexNode } from "../../../formats/tflite/custom-options.ts";
import type { LiteOperator } from "../../../formats/tflite/file.ts";
import { UnsupportedOp } from "../../../graph/unsupported.ts";
import { loadOpsOf } from "../../../ops/on-demand.node.ts";
import type { Translation } from "../site.ts";

const opNameIn = (name: string): string | undefined => /^Flex(.+)/.exec(name)?.[1];

export function loadFlexOps(operators: readonly LiteOperator[]): Promise<void> {
  const node = operators.flatMap(({ name }) => opNameIn(name) ?? []).map((op) => ({ op }));
  return loadOpsOf(create(GraphDefSchema, { node }));
}

const flex: Translation = ({ operator, inputs }) => {
  // The NodeDef's own inputs are blank.
  const def = { ...readFlexNode(operator.customOptions), input: inputs.map(() => "input") };
  const { op, attrs } = readNode(def, new ImportedLibrary(undefined));
  if (op instanceof UnsupportedOp) throw unimplemented(op.reason ?? `there is no op named ${op.name}.`);
  return callOp(op, Object.values(groupByName(op.inputs, attrs, inputs)), attrs).outputs;
};

export const flexTranslation = (name: string): Translation | undefined =>
  findOp(opNameIn(name) ?? "") ? flex : undefined;
