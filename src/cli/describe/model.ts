// Registers every op, since unregistered ones would be listed as unsupported.
import { withoutSecrets } from "../../core/secrets.ts";
import "../../index.ts";
import { formatShape } from "../../core/shape.ts";
import { inspectModel, type ModelSummary } from "../../models/inspect.ts";
import { openModel } from "../../models/load.ts";
import type { ModelSignature } from "../../models/model.ts";
import type { ModelFormat } from "../../models/source.ts";
import { counted, type Description, table } from "../print.ts";
import { elementCount, tensorTable } from "./tensors.ts";

const TITLES: Record<ModelFormat, string> = {
  saved_model: "SavedModel",
  graph_def: "GraphDef",
  tfjs: "TF.js graph model",
  keras: "Keras model",
  tflite: "TensorFlow Lite model",
};

function signatureLines(name: string, { inputs, outputs }: ModelSignature): string[] {
  const rows = (role: string, specs: ModelSignature["inputs"]): string[][] =>
    Object.entries(specs).map(([key, { dtype, shape, quantization }]) => [
      role,
      key,
      dtype,
      formatShape(shape),
      ...(quantization
        ? [`scale ${Number(quantization.scale.toPrecision(9))}, zero point ${quantization.zeroPoint}`]
        : []),
    ]);
  return ["", `Signature ${name}`, ...table([...rows("input", inputs), ...rows("output", outputs)])];
}

const OPS_PER_LINE = 4;

function opLines({ ops, unsupported }: ModelSummary): string[] {
  const cells = [...ops].map(([op, count]) => `${op} ${count}`);
  const rows = Array.from({ length: Math.ceil(cells.length / OPS_PER_LINE) }, (_, row) =>
    cells.slice(row * OPS_PER_LINE, (row + 1) * OPS_PER_LINE),
  );
  const nodes = [...ops.values()].reduce((sum, count) => sum + count, 0);
  return [
    `Ops: ${counted(nodes, "node")} of ${counted(ops.size, "kind")}`,
    ...table(rows),
    "",
    `Unsupported: ${unsupported.size === 0 ? "nothing" : counted(unsupported.size, "op")}`,
    ...table([...unsupported].map(([op, reason = ""]) => [op, reason])),
  ];
}

function toJson({ format, signatures, parameters, ops, unsupported }: ModelSummary): unknown {
  return {
    kind: "model",
    format,
    signatures,
    parameterCount: elementCount(parameters),
    parameters,
    ops: Object.fromEntries(ops),
    unsupported: [...unsupported].map(([op, reason]) => ({ op, reason })),
  };
}

export async function describeModel(
  path: string,
  options: { readonly tags?: string[]; readonly parameters?: boolean },
): Promise<Description> {
  const summary = await inspectModel(await openModel(path, { tags: options.tags }));
  const { format, signatures, parameters } = summary;
  return {
    json: () => toJson(summary),
    lines: () => [
      `${TITLES[format]} ${withoutSecrets(path)}`,
      ...Object.entries(signatures).flatMap((entry) => signatureLines(...entry)),
      "",
      `Parameters: ${counted(elementCount(parameters), "value")} in ${counted(parameters.length, "tensor")}`,
      ...(options.parameters ? tensorTable(parameters) : []),
      "",
      ...opLines(summary),
    ],
  };
}
