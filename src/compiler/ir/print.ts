// Kernels as text, an instruction to a line.

import {
  type Address,
  type Block,
  type Condition,
  type Instruction,
  type Kernel,
  type Register,
  resultOf,
} from "./instructions.ts";

/** Such as `%7`, or `%7 as u32` where it is reinterpreted. */
function operandText(operand: Register | number, { registers }: Kernel): string {
  if (typeof operand === "number") return `${operand}`;
  const declared = registers[operand.id];
  const isReinterpreted = operand.kind !== "int" && declared?.kind !== "int" && operand.type !== declared?.type;
  return isReinterpreted ? `%${operand.id} as ${operand.type}` : `%${operand.id}`;
}

/** Such as `%9: f32x8 = add %7, %8`. It leaves out the blocks of a loop or a branch. */
export function printInstruction(instruction: Instruction, kernel: Kernel): string {
  const text = (operand: Register | number): string => operandText(operand, kernel);
  const fieldText = (name: string, field: unknown): string => {
    if (name === "at") {
      const { base, index, offset } = field as Address;
      return `[${[base, index, offset].flatMap((part) => (part ? text(part) : [])).join(" + ")}]`;
    }
    if (name === "condition") {
      const { left, is, right } = field as Condition;
      return `${text(left)} ${is} ${text(right)}`;
    }
    if (Array.isArray(field)) return `(${field.map(text).join(", ")})`;
    if (typeof field === "object") return `${name === "spacing" ? "every " : ""}${text(field as Register)}`;
    return field === true ? name : ["step", "lane"].includes(name) ? `${name} ${field}` : `${field}`;
  };
  const { op, fn, to: _to, body: _body, otherwise: _otherwise, ...fields } = instruction as Record<string, unknown>;
  const operands = Object.entries(fields)
    .filter(([name, field]) => field !== undefined && field !== false && !(name === "step" && field === 0))
    .map(([name, field]) => fieldText(name, field));
  const result = resultOf(instruction);
  const type = result && result.kind !== "int" ? `: ${result.type}x${result.lanes}` : "";
  return `${result ? `%${result.id}${type} = ` : ""}${fn ?? op} ${operands.join(", ")}`.trimEnd();
}

export function printKernel(kernel: Kernel): string {
  const indented = (block: Block): string[] => block.flatMap(linesOf).map((line) => `  ${line}`);
  const linesOf = (instruction: Instruction): string[] => {
    const line = printInstruction(instruction, kernel);
    if (!("body" in instruction)) return [line];
    const otherwise = instruction.op === "if" ? indented(instruction.otherwise) : [];
    return [
      `${line} {`,
      ...indented(instruction.body),
      ...(otherwise.length > 0 ? ["} else {"] : []),
      ...otherwise,
      "}",
    ];
  };
  return kernel.body.flatMap(linesOf).join("\n");
}
