// .tflite files: each signature is traced into one graph, which then runs like any other.

import { inContext } from "../../core/dispatch.ts";
import { isInexact } from "../../core/dtypes.ts";
import { unimplemented } from "../../core/errors.ts";
import { decoding } from "../../formats/damage.ts";
import {
  type LiteFile,
  type LiteOperator,
  type LiteSignature,
  type LiteTensor,
  type NamedTensor,
  readLiteFile,
} from "../../formats/tflite/file.ts";
import { EXPECTED, parsing } from "../../formats/wrong-file.ts";
import { Graph, type SymbolicTensor } from "../../graph/graph.ts";
import { Tracer } from "../../graph/tracer.ts";
import { resourcesFor } from "../file-access.ts";
import {
  DEFAULT_SIGNATURE,
  type GraphSignature,
  type LoadOptions,
  type ModelSource,
  type Parameter,
  type Port,
} from "../source.ts";
import { loadFlexOps } from "./operators/flex.ts";
import { translationOf } from "./operators/index.ts";
import { isQuantized } from "./quantization.ts";
import { Translator } from "./translate.ts";

/** The main subgraph's comes first. Older files have none. */
function signaturesOf({ subgraphs: [main], signatures }: LiteFile): LiteSignature[] {
  const own = signatures.find(({ subgraph }) => subgraph === main);
  const key = signatures.some((other) => other.key === DEFAULT_SIGNATURE) ? "main" : DEFAULT_SIGNATURE;
  return [own ?? { key, subgraph: main, inputs: [], outputs: [] }, ...signatures.filter((other) => other !== own)];
}

/** In the subgraph's order. Each has its name in the signature, or else its tensor's. Repeats are numbered. */
function portsOf(
  declared: readonly LiteTensor[],
  named: readonly NamedTensor[],
  tensors: readonly SymbolicTensor[],
): Map<string, Port> {
  const ports = new Map<string, Port>();
  for (const [i, info] of declared.entries()) {
    const name = named.find((entry) => entry.tensor === info && !ports.has(entry.name))?.name ?? (info.name || `${i}`);
    const quantization = isQuantized(info) && info.quantization.scales.length === 1 ? info.quantization : undefined;
    ports.set(ports.has(name) ? `${name}_${i}` : name, {
      tensor: tensors[i],
      // Custom operators' outputs are often declared without a shape, which reads as a scalar's.
      shape: info.shape.length > 0 ? info.signature : tensors[i].partialShape,
      alias: info.name,
      quantization: quantization && { scale: quantization.scales[0], zeroPoint: quantization.zeroPoints[0] },
    });
  }
  return ports;
}

/** Without `canRun` the graph only has the inputs and the outputs, which is enough to describe the model. */
function build(file: LiteFile, canRun: boolean): Pick<ModelSource, "graph" | "signatures" | "initializers" | "resets"> {
  const graph = new Graph();
  const translator = new Translator(file);
  const placeholderFor = ({ dtype, signature, name }: LiteTensor): SymbolicTensor =>
    graph.addParameter({ dtype, shape: signature }, name);
  const traced = <T>(body: (tracer: Tracer) => T) => {
    const tracer = new Tracer(false, graph);
    return {
      result: inContext({ handler: tracer, recorders: [] }, () => body(tracer)),
      targets: tracer.effects.controlOutputs,
    };
  };
  const signatures = new Map<string, GraphSignature>();
  for (const { key, subgraph, ...named } of signaturesOf(file)) {
    const inputs = subgraph.inputs.map(placeholderFor);
    const { result: outputs, targets } = traced((tracer) =>
      canRun
        ? translator.run(subgraph, inputs).map((output) => tracer.adopt(output))
        : subgraph.outputs.map(placeholderFor),
    );
    signatures.set(key, {
      inputs: portsOf(subgraph.inputs, named.inputs, inputs),
      outputs: portsOf(subgraph.outputs, named.outputs, outputs),
      targets,
    });
  }
  const once = traced(() => {
    for (const subgraph of translator.initializers) translator.run(subgraph, []);
  }).targets;
  const resets = traced(() => translator.resetStates()).targets;
  return { graph, signatures, initializers: [...once, ...resets], resets };
}

function parametersOf({ subgraphs }: LiteFile): Parameter[] {
  return subgraphs
    .flatMap(({ tensors }) => tensors)
    .filter(
      ({ constant, quantization, dtype, shape }) => constant && shape.length > 0 && (quantization || isInexact(dtype)),
    )
    .map(({ name, dtype, shape }) => ({ name, dtype, shape }));
}

export async function openLiteModel(path: string, bytes: Uint8Array, options: LoadOptions): Promise<ModelSource> {
  const file = parsing(path, bytes, EXPECTED.tflite, () => readLiteFile(bytes));
  const operators: LiteOperator[] = file.subgraphs.flatMap((subgraph) => subgraph.operators);
  await loadFlexOps(operators);
  const unknown = [...new Set(operators.filter((operator) => !translationOf(operator)).map(({ name }) => name))];
  const refuse = async (): Promise<void> => {
    const advice = unknown.includes("edgetpu-custom-op")
      ? " It was compiled for an Edge TPU. Use the file that it was compiled from."
      : "";
    throw unimplemented(`${path} uses operators that are not supported: ${unknown.join(", ")}.${advice}`);
  };
  const parameters = parametersOf(file);
  return {
    format: "tflite",
    ...decoding(path, () => build(file, unknown.length === 0)),
    resources: resourcesFor(options),
    prepare: unknown.length > 0 ? refuse : undefined,
    parameters: async () => parameters,
    storedOps: operators.map(({ name }) => ({ type: name, isSupported: !unknown.includes(name) })),
  };
}
