// Splits the converter's fused ops and Prelu into standard TensorFlow ops. The compiler fuses those again.

import { create } from "@bufbuild/protobuf";
import { dataLoss } from "../../core/errors.ts";
import { decodeText } from "../../core/text.ts";
import { attrToProto } from "../../formats/attr-value.ts";
import type { AttrValue } from "../../formats/protos/attr_value_pb.ts";
import { type NodeDef, NodeDefSchema } from "../../formats/protos/node_def_pb.ts";

/** The op with which each fused op begins. It takes the first two inputs. */
const FIRST_OPS = new Map([
  ["_FusedConv2D", "Conv2D"],
  ["_FusedMatMul", "MatMul"],
  ["FusedDepthwiseConv2dNative", "DepthwiseConv2dNative"],
  ["_FusedDepthwiseConv2dNative", "DepthwiseConv2dNative"],
]);

/** What `fused_ops` may list, and how many of the remaining inputs each takes. */
const ARGUMENT_COUNTS = new Map([
  ...["NoOp", "Relu", "Relu6", "Elu", "LeakyRelu", "Sigmoid", "Tanh"].map((step) => [step, 0] as const),
  ["BiasAdd", 1],
  ["Add", 1],
  ["Prelu", 1],
  ["FusedBatchNorm", 4],
]);

type AttrProtos = Readonly<Record<string, AttrValue | undefined>>;

/** The nodes that take the place of one. */
class UnfusedNodes {
  readonly nodes: NodeDef[] = [];
  readonly #original: NodeDef;

  constructor(original: NodeDef) {
    this.#original = original;
  }

  /** Adds a node, and gives its name. */
  add(op: string, input: readonly string[], attrs: AttrProtos = {}): string {
    const name = `${this.#original.name}/_unfused_${this.nodes.length}`;
    const given = Object.entries({ T: this.#original.attr.T, ...attrs }).filter(([, value]) => value);
    const attr = Object.fromEntries(given) as NodeDef["attr"];
    this.nodes.push(create(NodeDefSchema, { name, op, input: [...input], attr }));
    return name;
  }

  addStep(step: string, x: string, args: readonly string[]): string {
    const { data_format, epsilon, leakyrelu_alpha } = this.#original.attr;
    switch (step) {
      case "NoOp":
        return x;
      case "Prelu": {
        const below = this.add("Relu", [this.add("Neg", [x])]);
        return this.add("Sub", [this.add("Relu", [x]), this.add("Mul", [below, args[0]])]);
      }
      case "BiasAdd":
        return this.add(step, [x, ...args], { data_format });
      case "LeakyRelu":
        return this.add(step, [x], { alpha: leakyrelu_alpha });
      case "FusedBatchNorm": {
        const is_training = attrToProto(false, { kind: "bool", list: false });
        return this.add(step, [x, ...args], { data_format, epsilon, is_training });
      }
      default:
        return this.add(step, [x, ...args]);
    }
  }
}

function stepsOf({ attr }: NodeDef): string[] {
  const steps = attr.fused_ops?.value;
  return steps?.case === "list" ? steps.value.s.map(decodeText) : [];
}

/**
 * The nodes that compute what this one does. The last has its name. `undefined` for a node that is not fused, or
 * whose steps are unknown; the importer then reports it as unsupported.
 */
export function unfuse(node: NodeDef): NodeDef[] | undefined {
  const firstOp = FIRST_OPS.get(node.op);
  if (!firstOp && node.op !== "Prelu") return undefined;
  const steps = firstOp ? stepsOf(node) : ["Prelu"];
  if (!steps.every((step) => ARGUMENT_COUNTS.has(step))) return undefined;

  const controls = node.input.filter((input) => input.startsWith("^"));
  const inputs = node.input.filter((input) => !input.startsWith("^"));
  const needed = steps.reduce((sum, step) => sum + (ARGUMENT_COUNTS.get(step) ?? 0), firstOp ? 2 : 1);
  if (inputs.length !== needed) {
    throw dataLoss(`node ${node.name} (${node.op}) takes ${needed} inputs, but has ${inputs.length}.`);
  }

  const replacement = new UnfusedNodes(node);
  let x = firstOp ? replacement.add(firstOp, inputs.splice(0, 2), node.attr) : (inputs.shift() as string);
  for (const step of steps) x = replacement.addStep(step, x, inputs.splice(0, ARGUMENT_COUNTS.get(step)));
  const { nodes } = replacement;
  nodes[0].input.push(...controls);
  nodes[nodes.length - 1].name = node.name;
  return nodes;
}
