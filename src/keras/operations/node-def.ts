// `TensorFlowOpLayer`, in which TensorFlow 2.0 to 2.3 kept one op of a functional model as a NodeDef in JSON.

import { execute } from "../../api/raw/index.ts";
import { findOp } from "../../core/dispatch.ts";
import { unimplemented } from "../../core/errors.ts";
import { leavesOf } from "../../core/nest.ts";
import { countOf, isListArgument } from "../../core/signature.ts";
import type { Tensor } from "../../core/tensor.ts";
import { decodeText } from "../../core/text.ts";
import { isSerialized, type KerasConfig } from "../serialization.ts";
import type { Compute } from "./arguments.ts";

interface NodeJson {
  readonly op: string;
  readonly input?: readonly string[];
  readonly attr?: Readonly<Record<string, object>>;
}

const FLOATS: Readonly<Record<string, string>> = { DT_FLOAT: "float32", DT_DOUBLE: "float64", DT_HALF: "float16" };

function readAttribute(json: object): unknown {
  const [[kind, value] = ["list", {}]] = Object.entries(json);
  if (kind === "list")
    return Object.entries(value).flatMap(([inner, entries]) =>
      (entries as unknown[]).map((entry) => readAttribute({ [inner]: entry })),
    );
  if (kind === "i" || kind === "f") return Number(value);
  if (kind === "b") return value;
  if (kind === "s") return decodeText(Uint8Array.from(atob(value), (character) => character.charCodeAt(0)));
  if (kind === "type") return FLOATS[value] ?? value.slice(3).toLowerCase();
  if (kind === "shape") return value.unknownRank ? undefined : (value.dim ?? []).map(({ size = 0 }) => Number(size));
  throw unimplemented(`an attribute of the kind ${kind} is not supported.`);
}

/** The op as a function of the layer's inputs, if it is known and touches no file and no state but that of its random numbers. */
export function nodeFunction({ node_def, constants }: KerasConfig): Compute | undefined {
  const node = Object(node_def) as NodeJson;
  const op = findOp(node.op);
  const isSelfContained = op?.effect ? /^(Random|TruncatedNormal|Multinomial)/.test(node.op) : !/File/.test(node.op);
  if (!op || !isSelfContained) return undefined;
  return (given) => {
    const declared = Object.entries(node.attr ?? {}).filter(([name]) => !name.startsWith("_"));
    const attrs = Object.fromEntries(declared.map(([name, value]) => [name, readAttribute(value)])) as never;
    const flat: unknown[] = leavesOf(given);
    for (const [index, value] of Object.entries(Object(constants)))
      flat.splice(Number(index), 0, isSerialized(value) ? value.config.value : value);
    const inputs = op.inputs.map((argument) =>
      isListArgument(argument) ? flat.splice(0, countOf(argument, attrs)) : flat.shift(),
    );
    const outputs = execute(node.op, inputs as Tensor[], attrs);
    return outputs.length === 1 ? outputs[0] : outputs;
  };
}
