// Checks that a kernel is well formed. Tests run this after every phase of every kernel; the product never does.

import { internal } from "../../core/errors.ts";
import type { Phase } from "./builder.ts";
import { vectorOpOf } from "./expand.ts";
import {
  ARGUMENT_COUNT,
  type Block,
  FLOAT_CONVERSIONS,
  type Instruction,
  type InstructionOf,
  type Kernel,
  operandsOf,
  type Register,
  resultOf,
  type Vec,
} from "./instructions.ts";
import { printInstruction } from "./print.ts";
import type { Target } from "./target.ts";
import { asKind, bitsIn, isIntegerType, type LaneType, laneTypes } from "./types.ts";

const isFloatType = (type: LaneType): boolean => laneTypes[type].kind === "float";
const isNumeric = (type: LaneType): boolean => isFloatType(type) || isIntegerType(type);
const bytesOf = ({ type, lanes }: Vec): number => lanes * laneTypes[type].bytes;
const areAlike = (...all: Vec[]): boolean =>
  all.every(({ type, lanes }) => type === all[0].type && lanes === all[0].lanes);
const isMaskFor = (mask: Vec, x: Vec): boolean => mask.type === asKind(x.type, "mask") && mask.lanes === x.lanes;

function canConvert(from: LaneType, to: LaneType): boolean {
  if (isIntegerType(from) && isIntegerType(to)) return bitsIn(from) !== bitsIn(to);
  return laneTypes[from].kind === "mask" ? laneTypes[to].kind === "mask" : !!FLOAT_CONVERSIONS[from]?.includes(to);
}

function isBinaryWellTyped({ fn, to, a, b }: InstructionOf<"binary">): boolean {
  if (fn === "keep" || fn === "fill") return areAlike(to, a) && a.kind === "vec" && isMaskFor(b, a);
  if (fn === "eq" || fn === "ne" || fn === "lt" || fn === "le")
    return areAlike(a, b) && isNumeric(a.type) && isMaskFor(to, a);
  if (!areAlike(to, a, b)) return false;
  if (fn === "and" || fn === "or" || fn === "xor") return true;
  return fn === "mulWide" ? a.type === "u64" : fn === "div" ? isFloatType(a.type) : isNumeric(a.type);
}

const canHold = (x: Vec, stored: LaneType): boolean =>
  x.kind === "vec" && (stored === x.type || (isIntegerType(x.type) && bitsIn(stored) < bitsIn(x.type)));

function isWellTyped(instruction: Instruction, target: Target): boolean {
  const { vectorBytes, multipliesByLane, masksAccesses, dotType, loadsHalves } = target;
  const canMask = (x: Vec, { mask, spacing }: InstructionOf<"load" | "store">): boolean =>
    !mask || (masksAccesses && spacing === "dense" && isMaskFor(mask, x));
  const hasLane = (x: Vec, lane: number): boolean =>
    multipliesByLane && bitsIn(x.type) >= 32 && bytesOf(x) === vectorBytes && lane >= 0 && lane < x.lanes;
  switch (instruction.op) {
    case "constant":
      return isIntegerType(instruction.to.type) || instruction.step === 0;
    case "splat":
      return instruction.to.type === "i32" && instruction.from.kind === "int";
    case "firstLanes":
      return masksAccesses && instruction.to.kind === "mask" && bytesOf(instruction.to) === vectorBytes;
    case "copy":
      return areAlike(instruction.to, instruction.a);
    case "unary": {
      const { fn, to, a } = instruction;
      return fn === "signMask"
        ? laneTypes[a.type].kind === "signed" && isMaskFor(to, a)
        : isFloatType(a.type) && areAlike(to, a);
    }
    case "binary":
      return isBinaryWellTyped(instruction);
    case "shift": {
      const { to, a, count } = instruction;
      return areAlike(to, a) && isIntegerType(a.type) && count >= 0 && count < bitsIn(a.type);
    }
    case "fma": {
      const { to, a, b, c, lane } = instruction;
      return (
        areAlike(to, a, b, c) && isNumeric(a.type) && (lane === undefined || (isFloatType(a.type) && hasLane(a, lane)))
      );
    }
    case "dot": {
      const { to, a, b, c, lane } = instruction;
      const hasFactors = a.type === dotType && b.type === asKind(dotType, "signed");
      const isAccumulated = to.id === c.id && to.type === "i32" && bytesOf(to) === vectorBytes;
      return hasFactors && isAccumulated && (lane === undefined || (dotType === "i8" && hasLane(to, lane)));
    }
    case "select":
      return areAlike(instruction.to, instruction.a, instruction.b) && isMaskFor(instruction.c, instruction.a);
    case "convert":
      return instruction.to.lanes === instruction.a.lanes && canConvert(instruction.a.type, instruction.to.type);
    case "widen":
    case "narrow": {
      const { op, to, a } = instruction;
      const widths = op === "widen" ? [a, to] : [to, a];
      const isPair = op === "widen" || areAlike(a, instruction.b);
      return isPair && bitsIn(widths[0].type) === 32 && bitsIn(widths[1].type) === 64 && canConvert(a.type, to.type);
    }
    case "swap": {
      const { to, a, distance } = instruction;
      return areAlike(to, a) && distance < a.lanes && Number.isInteger(Math.log2(distance));
    }
    case "any":
      return instruction.a.kind === "mask";
    case "load": {
      const { to, stored, count } = instruction;
      if (!canMask(to, instruction)) return false;
      if (stored === "f16" && to.type === "f32") return loadsHalves;
      return canHold(to, stored) && (count === undefined || (hasLane(to, count - 1) && (count & (count - 1)) === 0));
    }
    case "store": {
      const { a, stored, spacing, streams } = instruction;
      if (!canMask(a, instruction) || (streams && instruction.mask)) return false;
      return (
        canHold(a, stored) && (!streams || (spacing === "dense" && stored === a.type && bytesOf(a) >= vectorBytes))
      );
    }
    default:
      return [resultOf(instruction), ...operandsOf(instruction)].every((x) => x === undefined || x.kind === "int");
  }
}

/** For each register, whether every path so far has written it. */
type Defined = Uint8Array;

const meet = (a: Defined, b: Defined): Defined => a.map((isDefined, id) => isDefined & b[id]);

/** Throws an error that shows the first instruction at fault. */
export function verifyKernel(kernel: Kernel, phase: Phase, target: Target): void {
  const { vectorBytes } = target;
  const written = new Map<number, Instruction["op"]>();

  /** What is wrong with a use of a register, if anything. */
  const faultOf = (x: Register, isResult: boolean): string | undefined => {
    const declared = kernel.registers[x.id];
    if (declared?.kind !== x.kind) return "is not a register of its class";
    if (x.kind === "int" || declared.kind === "int") return undefined;
    const [bytes, fills] = [bytesOf(x), bytesOf(x) === vectorBytes];
    if ((x.kind === "mask") !== (laneTypes[x.type].kind === "mask")) return "is reinterpreted across classes";
    if (bytes !== bytesOf(declared) || (x.lanes !== declared.lanes && (!fills || x.kind === "mask")))
      return "is reinterpreted as another size";
    if (isResult && bytes < vectorBytes && x.type !== declared.type) return "is narrow, and is written as another type";
    const isSplit = bytes === 2 * vectorBytes && bitsIn(x.type) === 64;
    const isPromoted = bytes < vectorBytes && !isFloatType(x.type) && vectorBytes / x.lanes <= 8;
    return fills || (phase === "written" && (isSplit || isPromoted))
      ? undefined
      : "does not fit the target's registers";
  };

  const check = (instruction: Instruction, defined: Defined): void => {
    const fail = (problem: string): never => {
      throw internal(`In a kernel's phase "${phase}", \`${printInstruction(instruction, kernel)}\`: ${problem}.`);
    };
    const [operands, result] = [operandsOf(instruction), resultOf(instruction)];
    for (const [i, x] of [...operands, ...(result ? [result] : [])].entries()) {
      const fault = faultOf(x, i === operands.length);
      if (fault) fail(`%${x.id} ${fault}`);
    }
    // A register that carries a value around a loop fails here too, unless it was set before that loop.
    for (const { id } of operands) if (!defined[id]) fail(`%${id} may be read before it is written`);
    if (!isWellTyped(instruction, target)) fail("its types do not fit");
    const op = phase === "legal instructions" && vectorOpOf(instruction);
    if (op && !target.hasInstruction(op, (operands[0] as Vec).type)) fail(`${target.name} lacks it`);
    if (!result) return;
    if (written.has(result.id) && [written.get(result.id), instruction.op].includes("constant"))
      fail(`the constant %${result.id} is written twice`);
    written.set(result.id, instruction.op);
    defined[result.id] = 1;
  };

  /** `exits` collects the states at each break from the innermost loop. After a jump, everything counts as defined. */
  const visit = (block: Block, entry: Defined, exits?: Defined[]): Defined => {
    let defined: Defined = entry.slice();
    for (const instruction of block) {
      check(instruction, defined);
      if (instruction.op === "if")
        defined = meet(visit(instruction.body, defined, exits), visit(instruction.otherwise, defined, exits));
      else if (instruction.op === "loop") {
        const own = instruction.condition ? [defined] : [];
        visit(instruction.body, defined, own);
        defined = own.reduce(
          meet,
          defined.map(() => 1),
        );
      } else if (instruction.op === "break" || instruction.op === "return") {
        if (instruction.op === "break" && !exits?.push(defined))
          throw internal("A kernel has a break outside any loop.");
        defined = defined.map(() => 1);
      }
    }
    return defined;
  };
  visit(kernel.body, new Uint8Array(kernel.registers.length).fill(1, 0, ARGUMENT_COUNT));
}
