// Transcendental functions of float64. A GPU that has that type follows IEEE 754, so it runs the CPU's own code for them,
// translated from the vector IR for vectors of one lane.

import { internal } from "../../core/errors.ts";
import { KernelBuilder } from "../ir/builder.ts";
import {
  type Block,
  type Condition,
  type Instruction,
  type IntOperand,
  operandsOf,
  type Register,
  resultOf,
  rewriteBlock,
} from "../ir/instructions.ts";
import type { Target } from "../ir/target.ts";
import type { MapOp } from "../primitives.ts";
import { emitOp } from "../templates/elementwise.ts";
import type { GpuBuilder, GpuScalar } from "./builder.ts";
import { bitsOf } from "./floats.ts";
import type { GpuType } from "./ir.ts";

const typeOf = (register: Register): GpuType =>
  register.kind === "int" ? "i32" : register.kind === "mask" ? "bool" : (register.type as GpuType);

const COMPARISONS = { "<": "lt", "<=": "le", "==": "eq", "!=": "ne", ">=": "ge", ">": "gt" } as const;

function binary(fn: Extract<Instruction, { op: "binary" }>["fn"], a: GpuScalar, b: GpuScalar): GpuScalar {
  const bits = (x: GpuScalar): GpuScalar => (x.type === "bool" ? x : bitsOf(x));
  switch (fn) {
    case "and":
    case "or":
    case "xor":
      return bits(a).apply(fn, bits(b)).as(a.type);
    case "keep":
      return b.select(a, 0);
    case "fill":
      return b.select(-1, bits(a)).as(a.type);
    case "min":
      return b.lt(a).select(b, a);
    case "max":
      return a.lt(b).select(b, a);
    case "mulWide":
      return a.and(0xffffffff).mul(b.and(0xffffffff));
    default:
      return fn === "ne" ? a.ne(b) : a.apply(fn, b);
  }
}

class Translator {
  readonly values = new Map<number, GpuScalar>();
  readonly #k: GpuBuilder;
  /** The registers that are written more than once. */
  readonly #variables = new Set<number>();

  constructor(k: GpuBuilder, block: Block) {
    this.#k = k;
    const written = new Set<number>();
    rewriteBlock(block, (instruction) => {
      const id = resultOf(instruction)?.id ?? -1;
      (written.has(id) ? this.#variables : written).add(id);
      return undefined;
    });
  }

  read(register: Register): GpuScalar {
    const value = this.values.get(register.id) as GpuScalar;
    return (value.isVariable ? value.get() : value).as(typeOf(register));
  }

  #integer(operand: IntOperand): GpuScalar {
    return typeof operand === "number" ? this.#k.constant("i32", operand) : this.read(operand);
  }

  #test({ left, is, right }: Condition): GpuScalar {
    return this.read(left)[COMPARISONS[is]](this.#integer(right));
  }

  #compute(instruction: Instruction): GpuScalar {
    const [a, b, c] = operandsOf(instruction).map((operand) => this.read(operand));
    switch (instruction.op) {
      case "constant":
        return this.#k.constant(typeOf(instruction.to), instruction.value);
      case "set":
        return this.#integer(instruction.from);
      case "int":
        if (instruction.fn === "add") return a.add(this.#integer(instruction.b));
        break;
      case "copy":
        return a;
      case "convert":
        return a.convert(typeOf(instruction.to));
      case "unary":
        return instruction.fn === "signMask" ? a.lt(0) : a.apply(instruction.fn);
      case "binary":
        return binary(instruction.fn, a, b);
      case "shift":
        return a[instruction.fn](instruction.count);
      case "fma":
        return a.fma(b, c);
      case "select":
        return c.select(a, b);
      case "any":
        return a.select(1, 0).as("i32");
    }
    throw internal(`A GPU has no code for this ${instruction.op} of the vector IR.`);
  }

  translate(block: Block): void {
    for (const instruction of block) {
      if (instruction.op === "if" && instruction.otherwise.length === 0) {
        this.#k.if(this.#test(instruction.condition), () => this.translate(instruction.body));
        continue;
      }
      if (instruction.op === "loop" && instruction.condition) {
        const { condition, body } = instruction;
        this.#k.loop(() => {
          this.#k.breakIf(this.#test(condition).not());
          this.translate(body);
        });
        continue;
      }
      const [value, { id }] = [this.#compute(instruction), resultOf(instruction) as Register];
      const variable = this.values.get(id);
      if (variable) variable.set(value.as(variable.type));
      else this.values.set(id, this.#variables.has(id) ? this.#k.variable(value) : value);
    }
  }
}

export function float64Function(op: MapOp, args: readonly GpuScalar[]): GpuScalar {
  const vectors = new KernelBuilder({ lanes: 1 } as Target);
  const parameters = args.map(() => vectors.newVec("f64", 1));
  let [result] = parameters;
  const block = vectors.aside(() => {
    result = emitOp(vectors, op, "float64", parameters[0], parameters[parameters.length - 1]);
  });
  const translator = new Translator(args[0].builder, block);
  for (const [i, { id }] of parameters.entries()) translator.values.set(id, args[i]);
  translator.translate(block);
  return translator.read(result);
}
