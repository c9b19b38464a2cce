// Expands each vector instruction that the target lacks into ones that it has. Every vector fills one register here.

import {
  type Block,
  type Instruction,
  type InstructionOf,
  operandsOf,
  resultOf,
  rewriteBlock,
  type Vec,
  type VectorOp,
} from "./instructions.ts";
import { bitsIn, laneTypes, signBitOf } from "./types.ts";
import type { VectorBuilder } from "./vector-builder.ts";

function multiply(k: VectorBuilder, a: Vec, b: Vec): Vec {
  if (bitsIn(a.type) === 8) {
    const [x, y] = [k.as(a, "u16"), k.as(b, "u16")];
    return k.or(k.and(k.mul(x, y), 0xff), k.mul(k.shift("shr", x, 8), k.and(y, 0xff00)));
  }
  const [x, y] = [k.unsigned(a), k.unsigned(b)];
  const cross = k.add(k.binary("mulWide", k.shift("shr", x, 32), y), k.binary("mulWide", x, k.shift("shr", y, 32)));
  return k.add(k.binary("mulWide", x, y), k.shift("shl", cross, 32));
}

function shiftRight(k: VectorBuilder, a: Vec, count: number): Vec {
  if (a.type === "u8") return k.and(k.as(k.shift("shr", k.as(a, "u16"), count), "u8"), 0xff >> count);
  // A logical shift, and then the sign bit is extended from where it has moved to.
  const sign = signBitOf(a.type) >> BigInt(count);
  return k.sub(k.xor(k.shift("shr", k.unsigned(a), count), sign), sign);
}

/** The bits of 2^52 and of 2^84. In the low bits of these floats, a unit is worth 1 and 2^32. */
const [UNITS, HIGH_UNITS] = [0x433n << 52n, 0x453n << 52n];
const LOW_HALF = 0xffffffff;

/** Each half becomes a float exactly, so only their sum rounds. */
function toFloat64(k: VectorBuilder, a: Vec): Vec {
  const [x, offset] = [k.unsigned(a), a.type === "i64" ? 2 ** 31 : 0];
  const high = k.as(k.xor(k.shift("shr", x, 32), HIGH_UNITS + BigInt(offset)), "f64");
  const low = k.as(k.or(k.and(x, LOW_HALF), UNITS), "f64");
  return k.add(k.sub(high, 2 ** 84 + offset * 2 ** 32 + 2 ** 52), low);
}

function toInt64(k: VectorBuilder, a: Vec): Vec {
  const whole = k.unary("trunc", a);
  const high = k.unary("floor", k.mul(whole, 2 ** -32));
  const low = k.fma(high, -(2 ** 32), whole);
  const wordOf = (x: Vec): Vec => k.signed(k.add(x, 1.5 * 2 ** 52));
  return k.or(k.shift("shl", wordOf(high), 32), k.and(wordOf(low), LOW_HALF));
}

/** The result may have another type of the same size. */
type Expansion = (k: VectorBuilder, operands: readonly Vec[], count: number) => Vec;

const EXPANSIONS: Partial<Record<VectorOp, Expansion>> = {
  mul: (k, [a, b]) => multiply(k, a, b),
  fma: (k, [a, b, c]) => k.add(k.mul(a, b), c),
  min: (k, [a, b]) => k.select(k.lt(b, a), b, a),
  max: (k, [a, b]) => k.select(k.lt(a, b), b, a),
  ne: (k, [a, b]) => k.not(k.eq(a, b)),
  le: (k, [a, b]) => k.not(k.lt(b, a)),
  // Of unsigned integers.
  lt: (k, [a, b]) => k.lt(k.signed(k.xor(a, signBitOf(a.type))), k.signed(k.xor(b, signBitOf(b.type)))),
  signMask: (k, [a]) => k.lt(a, 0),
  // Of bytes.
  shl: (k, [a], count) => k.and(k.as(k.shift("shl", k.as(a, "u16"), count), "u8"), 0xff << count),
  shr: (k, [a], count) => shiftRight(k, a, count),
  convert: (k, [a]) => (laneTypes[a.type].kind === "float" ? toInt64(k, a) : toFloat64(k, a)),
};

/** The operation of an instruction that a target may lack. */
export function vectorOpOf(instruction: Instruction): VectorOp | undefined {
  if (instruction.op === "unary" || instruction.op === "binary" || instruction.op === "shift") return instruction.fn;
  return instruction.op === "fma" || instruction.op === "convert" ? instruction.op : undefined;
}

export function expandInstructions(k: VectorBuilder, body: Block): Block {
  return rewriteBlock(body, (instruction) => {
    const op = vectorOpOf(instruction);
    if (!op || k.target.hasInstruction(op, (instruction as { a: Vec }).a.type)) return undefined;
    const count = instruction.op === "shift" ? instruction.count : 0;
    const block = k.aside(() => (EXPANSIONS[op] as Expansion)(k, operandsOf(instruction) as Vec[], count));
    // The last instruction gives the result.
    const last = block.pop() as InstructionOf<"binary">;
    block.push({ ...last, to: k.as(resultOf(instruction) as Vec, last.to.type) });
    return expandInstructions(k, block);
  });
}
