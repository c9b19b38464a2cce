// Type legalisation: afterwards, every vector fills exactly one register.
//
// A vector's lane count sets the width of its lanes in a register. A narrower type is promoted: it lies there extended
// by its own sign, and what may have overflowed is wrapped back into its range before its high bits are used. A wider
// type is split over two.

import {
  type Address,
  type Block,
  type Instruction,
  type InstructionOf,
  operandsOf,
  type Register,
  resultOf,
  rewriteBlock,
  type Spacing,
  type Vec,
  type VectorInstruction,
} from "./instructions.ts";
import { bitsIn, isIntegerType, type LaneType, laneTypes, typeWith } from "./types.ts";
import type { VectorBuilder } from "./vector-builder.ts";

/** The low bits of their results depend only on the low bits of their operands. */
const MAY_OVERFLOW = new Set(["add", "sub", "mul", "fma", "shl", "fill"]);

const isVec = (register: Register | undefined): register is Vec => register !== undefined && register.kind !== "int";
const isSigned = (type: LaneType): boolean => laneTypes[type].kind === "signed";

/** Whether every value of one integer type is a value of another. */
const isSubrange = (from: LaneType, to: LaneType): boolean =>
  isSigned(from) === isSigned(to) ? bitsIn(from) <= bitsIn(to) : isSigned(to) && bitsIn(from) < bitsIn(to);

/** How many registers a vector would fill: a fraction if it is promoted, and 2 if it is split. */
const sizeOf = ({ type, lanes }: Vec, vectorBytes: number): number => (lanes * laneTypes[type].bytes) / vectorBytes;

/** The float32 of the float16 in the low half of each lane. */
function floatOfHalf(k: VectorBuilder, bits: Vec): Vec {
  const magnitude = k.and(bits, 0x7fff);
  const moved = k.shift("shl", magnitude, 13);
  const normal = k.as(k.select(k.lt(0x7bff, magnitude), k.or(moved, 0x7f800000), k.add(moved, 112 << 23)), "f32");
  // Arithmetic on a subnormal float would flush it to zero.
  const value = k.select(k.lt(magnitude, 0x400), k.mul(k.convert(magnitude, "f32"), 2 ** -24), normal);
  return k.or(value, k.as(k.shift("shl", k.and(bits, 0x8000), 16), "f32"));
}

class TypeLegalizer {
  readonly #k: VectorBuilder;
  /** The registers that stand for each vector, by its id. */
  readonly #parts = new Map<number, readonly Vec[]>();
  readonly #writes: Uint16Array;
  /** The vectors that are read by anything but a conversion of float16. */
  readonly #readAsStored = new Set<number>();
  /** The promoted vectors whose high bits may be anything. */
  readonly #unwrapped = new Set<number>();

  constructor(k: VectorBuilder, body: Block) {
    this.#k = k;
    this.#writes = new Uint16Array(k.registers.length);
    rewriteBlock(body, (instruction) => {
      const result = resultOf(instruction);
      if (result) this.#writes[result.id]++;
      if (instruction.op !== "convert" || instruction.a.type !== "f16")
        for (const { id } of operandsOf(instruction)) this.#readAsStored.add(id);
      return undefined;
    });
  }

  #size(x: Vec): number {
    return sizeOf(x, this.#k.target.vectorBytes);
  }

  /** The type of the registers that hold a vector. Every promoted value fits the signed one. */
  #partType(x: Vec): LaneType {
    if (this.#size(x) >= 1) return x.type;
    return typeWith(x.kind === "mask" ? "mask" : "signed", this.#k.target.vectorBytes / x.lanes);
  }

  #newPart(x: Vec): Vec {
    return this.#k.newVec(this.#partType(x), x.lanes / Math.ceil(this.#size(x)));
  }

  #partsOf(x: Vec): readonly Vec[] {
    const size = this.#size(x);
    if (size !== 1 && !this.#parts.has(x.id))
      this.#parts.set(x.id, size > 1 ? [this.#newPart(x), this.#newPart(x)] : [this.#newPart(x)]);
    return this.#parts.get(x.id)?.map((part) => this.#k.as(part, this.#partType(x))) ?? [x];
  }

  /** Extends the low bits of each lane as this type would. */
  #wrap(x: Vec, type: LaneType, to = this.#k.newVec(x.type, x.lanes)): Vec {
    const k = this.#k;
    if (!isSigned(type)) return k.binary("and", x, 2 ** bitsIn(type) - 1, to);
    const count = bitsIn(x.type) - bitsIn(type);
    k.append({ op: "shift", fn: "shr", to, a: k.shift("shl", x, count), count });
    return to;
  }

  /** A promoted value that is read with the other sign must be extended again. */
  #read(x: Vec): readonly Vec[] {
    const parts = this.#partsOf(x);
    const changesSign = this.#size(x) < 1 && isSigned(x.type) !== isSigned((this.#k.registers[x.id] as Vec).type);
    return changesSign || this.#unwrapped.has(x.id) ? [this.#wrap(parts[0], x.type)] : parts;
  }

  /** Wraps a result that may have overflowed, or leaves that to the readers that need it. */
  #overflowed(x: Vec): void {
    const [part] = this.#partsOf(x);
    if (this.#isWrittenOnce(x)) this.#unwrapped.add(x.id);
    else this.#wrap(part, x.type, part);
  }

  #isWrittenOnce(x: Vec): boolean {
    return this.#writes[x.id] === 1;
  }

  /** Writes each part of the result. Where both would be equal, and never change, one register serves as both. */
  #define(to: Vec, isUniform: boolean, write: (part: Vec, index: number) => void): void {
    if (this.#size(to) > 1 && isUniform && this.#isWrittenOnce(to)) {
      const part = this.#newPart(to);
      this.#parts.set(to.id, [part, part]);
      write(part, 0);
    } else for (const [index, part] of this.#partsOf(to).entries()) write(part, index);
  }

  /** Gives `to` the bits that `parts` hold of `from`. That takes no instruction unless one of the two changes later. */
  #alias(to: Vec, from: Vec, parts: readonly Vec[]): void {
    if (this.#isWrittenOnce(to) && this.#isWrittenOnce(from)) this.#parts.set(to.id, parts);
    else this.#define(to, false, (part, i) => this.#k.copy(this.#k.as(parts[i], part.type), part));
  }

  #convert({ to, a, fits }: InstructionOf<"convert">): void {
    const k = this.#k;
    if (a.type === "f16") {
      const [part] = this.#parts.get(a.id) as Vec[];
      this.#alias(to, a, [part.type === "f32" ? part : floatOfHalf(k, k.signed(part))]);
      return;
    }
    let parts = this.#read(a);
    if (this.#size(to) > parts.length) {
      this.#define(to, false, (part, half) => k.append({ op: "widen", to: part, a: parts[0], half }));
      return;
    }
    if (parts.length > Math.ceil(this.#size(to))) {
      const narrowed = this.#newPart(to);
      k.append({ op: "narrow", to: narrowed, a: parts[0], b: parts[1] });
      parts = [narrowed];
    } else if (laneTypes[a.type].kind === "float" || laneTypes[to.type].kind === "float") {
      this.#define(to, false, (part, i) => k.append({ op: "convert", to: part, a: parts[i] }));
      return;
    }
    this.#alias(to, a, parts);
    if (this.#size(to) < 1 && isIntegerType(to.type) && !fits && !isSubrange(a.type, to.type)) this.#overflowed(to);
  }

  #addressOfPart(at: Address, spacing: Spacing, part: Vec, index: number): Address {
    if (index === 0 || spacing === "single") return at;
    if (spacing === "dense") return { ...at, offset: (at.offset ?? 0) + this.#k.target.vectorBytes };
    return { ...at, base: this.#k.add(at.base, this.#k.mul(spacing, part.lanes)) };
  }

  #store(instruction: InstructionOf<"store">): void {
    const { at, a, spacing, mask } = instruction;
    const parts = this.#read(this.#size(a) < 1 && isSigned(a.type) ? this.#k.unsigned(a) : a);
    for (const [i, part] of parts.slice(0, spacing === "single" ? 1 : undefined).entries())
      this.#k.append({
        ...instruction,
        a: part,
        at: this.#addressOfPart(at, spacing, part, i),
        mask: mask && this.#read(mask)[i],
      });
  }

  #constant({ to, value, step }: InstructionOf<"constant">): void {
    const isPromoted = this.#size(to) < 1 && to.kind === "vec";
    const first = isPromoted ? BigInt[isSigned(to.type) ? "asIntN" : "asUintN"](bitsIn(to.type), BigInt(value)) : value;
    this.#define(to, step === 0, (part, i) =>
      this.#k.append({
        op: "constant",
        to: part,
        value: i * step ? BigInt(first) + BigInt(step * part.lanes) : first,
        step,
      }),
    );
  }

  /** An instruction whose result in each lane depends on that lane alone, or for a swap on the same part. */
  #eachPart(instruction: Extract<VectorInstruction, { to: Vec; a: Vec }>): void {
    const { to, op } = instruction;
    const wraps = this.#size(to) < 1 && MAY_OVERFLOW.has("fn" in instruction ? instruction.fn : op);
    const operands = (operandsOf(instruction) as Vec[]).map((x) => (wraps ? this.#partsOf(x) : this.#read(x)));
    const isUniform = operands.every((parts) => parts[0].id === parts[1]?.id);
    this.#define(to, isUniform, (part, i) => {
      const named = Object.fromEntries(operands.map((parts, position) => ["abc"[position], parts[i]]));
      this.#k.append({ ...instruction, ...named, to: part });
    });
    if (wraps) this.#overflowed(to);
  }

  #legalize(instruction: VectorInstruction): void {
    const k = this.#k;
    switch (instruction.op) {
      case "constant":
        this.#constant(instruction);
        break;
      case "convert":
        this.#convert(instruction);
        break;
      case "load": {
        const { to, at, spacing, mask } = instruction;
        const load = (part: Vec, i: number): void =>
          k.append({
            ...instruction,
            to: part,
            at: this.#addressOfPart(at, spacing, part, i),
            mask: mask && this.#read(mask)[i],
          });
        const isOnlyConverted = to.type === "f16" && this.#isWrittenOnce(to) && !this.#readAsStored.has(to.id);
        if (isOnlyConverted && k.target.loadsHalves && to.lanes === k.target.lanes) {
          const converted = k.newVec("f32", to.lanes);
          this.#parts.set(to.id, [converted]);
          load(converted, 0);
        } else this.#define(to, spacing === "single", load);
        break;
      }
      case "store":
        this.#store(instruction);
        break;
      case "any":
        k.append({ ...instruction, a: this.#read(instruction.a).reduce((low, high) => k.or(low, high)) });
        break;
      case "swap": {
        const { to, a, distance } = instruction;
        if (this.#size(a) > 1 && 2 * distance === a.lanes) this.#alias(to, a, this.#read(a).toReversed());
        else this.#eachPart(instruction);
        break;
      }
      default:
        this.#eachPart(instruction as InstructionOf<"binary">);
    }
  }

  replace(instruction: Instruction): Block | undefined {
    const isIllegal = (x: Register | undefined): boolean => isVec(x) && (this.#size(x) !== 1 || this.#parts.has(x.id));
    if (!isIllegal(resultOf(instruction)) && !operandsOf(instruction).some(isIllegal)) return undefined;
    return this.#k.aside(() => this.#legalize(instruction as VectorInstruction));
  }
}

export function legalizeTypes(k: VectorBuilder, body: Block): Block {
  if (k.registers.every((x) => !isVec(x) || sizeOf(x, k.target.vectorBytes) === 1)) return body;
  const legalizer = new TypeLegalizer(k, body);
  return rewriteBlock(body, (instruction) => legalizer.replace(instruction));
}
