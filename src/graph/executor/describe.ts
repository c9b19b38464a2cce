// Shows what the passes and the compiler made of a function.

import { selection } from "../../backends/selection.ts";
import { describeSchedule } from "../../compiler/schedule/describe.ts";
import { failedPrecondition } from "../../core/errors.ts";
import { formatShape, isFullyKnown } from "../../core/shape.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import { infosOf } from "../passes/rewrite.ts";
import type { FunctionGraph } from "../tracer.ts";
import type { SpecializedStep } from "./specialization.ts";
import type { KeptSpecialization, Specializations } from "./specializations.ts";

/** A string of the DOT language, with each of `lines` on a line of its own. */
const quote = (...lines: string[]): string =>
  `"${lines.map((line) => line.replace(/["\\]/g, "\\$&").replace(/\p{Cc}/gu, " ")).join("\\n")}"`;

/** The graph in Graphviz's DOT language. Control edges are dashed. */
export function toDot({ name, inputs, body, outputs }: FunctionGraph): string {
  const nodes = [...inputs.map(({ operation }) => operation), ...body];
  const ids = new Map<Operation, string>(nodes.map((node, i) => [node, `n${i}`]));
  const edge = ({ operation, dtype, partialShape }: SymbolicTensor, to: string): string =>
    `${ids.get(operation)} -> ${to} [label=${quote(`${dtype} ${formatShape(partialShape)}`)}]`;
  const statements = [
    ...nodes.flatMap((node, i) => [
      `n${i} [label=${quote(node.name, node.type)}${i < inputs.length ? "" : ", shape=box"}]`,
      ...node.inputs.map((input) => edge(input, `n${i}`)),
      ...node.controlInputs.map((source) => `${ids.get(source)} -> n${i} [style=dashed]`),
    ]),
    ...outputs.flatMap((output, i) => [`result${i} [label="result ${i}"]`, edge(output, `result${i}`)]),
  ];
  return `digraph ${quote(name)} {\n${statements.map((statement) => `  ${statement};\n`).join("")}}\n`;
}

function describeStep(step: SpecializedStep): string {
  if (!("segment" in step)) return `op ${step.operation.type} (node ${step.operation.name})`;
  const counts = new Map<string, number>();
  for (const { type } of step.segment.members) counts.set(type, (counts.get(type) ?? 0) + 1);
  const counted = [...counts].map(([type, count]) => (count > 1 ? `${type} x${count}` : type));
  return [
    `segment of ${counted.join(", ")}`,
    ...describeSchedule(step.segment.schedule(selection().machine.target).now()).split("\n").filter(Boolean),
  ].join("\n  ");
}

function firstSpecialization(specializations: Specializations): KeptSpecialization {
  const { fn, start } = specializations;
  if (start.next) return start.next;
  if (fn.inputs.every(({ partialShape }) => isFullyKnown(partialShape)))
    return specializations.plan(start, infosOf(fn.inputs)).now();
  throw failedPrecondition(`The kernels of ${fn.name} depend on the shapes of its arguments. Call it once first.`);
}

/** The steps of the last run, each segment with its kernels. Before any run, those that static shapes settle. */
export function describeKernels(specializations: Specializations): string {
  const lines: string[] = [];
  for (
    let specialization: KeptSpecialization | undefined = firstSpecialization(specializations);
    specialization;
    specialization = specialization.next
  ) {
    for (const step of specialization.steps) lines.push(describeStep(step));
    if (specialization.remaining) lines.push("then, for the shapes that those gave:");
  }
  return lines.join("\n");
}
