// What is particular to AVX-512, where a mask has a register of its own, with a bit for each lane. Its other bits may be anything.

import type { InstructionOf, Vec } from "../../compiler/ir/instructions.ts";
import { bitsIn, type LaneType } from "../../compiler/ir/types.ts";
import { isRegister, type VectorComputation } from "../native/vector-registers.ts";
import { type Memory, RAX, RDX, type RegisterOrMemory, type WriteMask } from "./assembler.ts";
import { FIRST_MASK } from "./frame.ts";
import { extensionFor, WIDTH_LETTERS } from "./selection.ts";
import type { MaskMnemonic, VectorMnemonic } from "./vector-forms.ts";
import { bytesIn, VectorEmitter } from "./vectors.ts";

/** The mask registers that the allocator does not use. Register 0 cannot choose lanes. */
const [SCRATCH_MASK, SECOND_SCRATCH_MASK] = [7, 0];

const MASK_LOGIC = { and: "kandq", or: "korq", xor: "kxorq" } as const;
/** By the number of lanes. */
const MASK_READERS: Record<number, MaskMnemonic> = {
  8: "kmovb.toInteger",
  16: "kmovw.toInteger",
  32: "kmovd.toInteger",
  64: "kmovq.toInteger",
};

const letterOf = (type: LaneType): "b" | "w" | "d" | "q" => WIDTH_LETTERS[bytesIn(type)];
const moveOf = (type: LaneType) => `vmovdqu${bitsIn(type) as 8 | 16 | 32 | 64}` as const;
const truncationOf = (from: LaneType, to: LaneType): VectorMnemonic =>
  `vpmov${letterOf(from)}${letterOf(to)}` as VectorMnemonic;

export class Avx512Emitter extends VectorEmitter {
  protected readonly parts = {
    extractBlock: "vextracti32x4",
    insertBlock: "vinserti32x4",
    extractHalf: "vextracti64x4",
    insertHalf: "vinserti64x4",
  } as const;

  protected override fill(to: number, from: RegisterOrMemory): void {
    if (to < FIRST_MASK) super.fill(to, from);
    else this.code.mask("kmovq", to - FIRST_MASK, 0, isRegister(from) ? from - FIRST_MASK : from);
  }

  protected override spill(to: Memory, from: number): void {
    if (from < FIRST_MASK) super.spill(to, from);
    else this.code.mask("kmovq.store", from - FIRST_MASK, 0, to);
  }

  /** The hardware number of the mask's register, or `scratch` once it has been loaded there. */
  #maskIn(mask: Vec, scratch = SCRATCH_MASK): number {
    const place = this.at(mask);
    if (isRegister(place)) return place - FIRST_MASK;
    this.code.mask("kmovq", scratch, 0, place);
    return scratch;
  }

  #masking(mask: Vec | undefined, clears = false): WriteMask {
    return mask ? { mask: this.#maskIn(mask), clears } : { mask: 0 };
  }

  protected override compute(instruction: VectorComputation, to: number): number {
    if (instruction.to.kind === "mask") {
      const result = to < FIRST_MASK ? SCRATCH_MASK : to - FIRST_MASK;
      this.#computeMask(instruction, result);
      return FIRST_MASK + result;
    }
    if (instruction.op !== "binary" || instruction.b.kind !== "mask") return super.compute(instruction, to);
    const [{ code }, { fn, a, b }] = [this, instruction];
    if (fn === "keep") code.masked(moveOf(a.type), to, 0, this.at(a), this.#masking(b, true));
    else {
      const ones = code.constant(new Int32Array(16).fill(-1));
      code.masked(`vpblendm${letterOf(a.type)}`, to, this.inRegister(this.at(a)), ones, this.#masking(b));
    }
    return to;
  }

  #computeMask(instruction: VectorComputation, to: number): void {
    const { code } = this;
    if (instruction.op === "firstLanes") {
      code.immediate("mov", RDX, 0);
      code.integer("bts", this.frame.inRegister(instruction.from, RAX), RDX);
      code.immediate("sub", RDX, 1);
      code.mask("kmovq.fromInteger", to, 0, RDX);
    } else if (instruction.op === "widen")
      code.mask("kshiftrw", to, 0, this.#maskIn(instruction.a), 8 * instruction.half);
    else if (instruction.op === "narrow")
      code.mask("kunpckbw", to, this.#maskIn(instruction.b), this.#maskIn(instruction.a, SECOND_SCRATCH_MASK));
    else if (instruction.op === "swap") {
      const [{ a, distance }, lanes] = [instruction, this.scratch()];
      code.vector(`vpmovm2${letterOf(a.type)}`, lanes, 0, this.#maskIn(a));
      code.vector(`vpmov${letterOf(a.type)}2m`, to, 0, this.swap(lanes, lanes, distance * bytesIn(a.type)));
    } else if (instruction.op === "select") {
      // That is `b ^ (c & (a ^ b))`.
      const { a, b, c } = instruction;
      code.mask("kxorq", SCRATCH_MASK, this.#maskIn(a), this.#maskIn(b, SECOND_SCRATCH_MASK));
      code.mask("kandq", SCRATCH_MASK, SCRATCH_MASK, this.#maskIn(c, SECOND_SCRATCH_MASK));
      code.mask("kxorq", to, SCRATCH_MASK, this.#maskIn(b, SECOND_SCRATCH_MASK));
    } else if (instruction.op === "binary" && instruction.a.kind === "mask") {
      const { fn, a, b } = instruction;
      code.mask(MASK_LOGIC[fn as keyof typeof MASK_LOGIC], to, this.#maskIn(a), this.#maskIn(b, SECOND_SCRATCH_MASK));
    } else super.compute(instruction, to);
  }

  protected any({ to, a }: InstructionOf<"any">): void {
    this.code.mask(MASK_READERS[a.lanes], RAX, 0, this.#maskIn(a));
    this.frame.move(this.frame.place(to), RAX);
  }

  protected select({ a, b, c }: InstructionOf<"select">, to: number): void {
    this.code.masked(`vpblendm${letterOf(a.type)}`, to, this.inRegister(this.at(b)), this.at(a), this.#masking(c));
  }

  protected signMask({ a }: InstructionOf<"unary">, to: number): void {
    this.code.vector(`vpmov${letterOf(a.type)}2m`, to, 0, this.inRegister(this.at(a)));
  }

  protected swapBlocks(to: number, from: number, bytes: number): void {
    this.code.vector("vshuff32x4", to, from, from, bytes === 32 ? 0x4e : 0xb1);
  }

  protected narrowIntegers(to: number, low: RegisterOrMemory, high: RegisterOrMemory): void {
    const halves = [low, high].map((from) => {
      const half = this.scratch();
      if (!isRegister(from)) this.fill(half, from);
      this.code.vector("vpmovqd", isRegister(from) ? from : half, 0, half);
      return half;
    });
    this.code.vector("vinserti64x4", to, halves[0], halves[1], 1);
  }

  protected override load(instruction: InstructionOf<"load">, to: number): number {
    const { at, stored, mask } = instruction;
    if (!mask) return super.load(instruction, to);
    const { type } = instruction.to;
    const name = bytesIn(stored) < bytesIn(type) ? extensionFor(stored, type) : moveOf(stored);
    this.code.masked(name, to, 0, this.frame.address(at), this.#masking(mask, true));
    return to;
  }

  protected override store(instruction: InstructionOf<"store">): void {
    const { at, a, stored, mask } = instruction;
    if (!mask || bytesIn(stored) < bytesIn(a.type)) super.store(instruction);
    else {
      const value = this.inRegister(this.at(a));
      this.code.masked(`${moveOf(stored)}.store`, value, 0, this.frame.address(at), this.#masking(mask));
    }
  }

  protected storeTruncated({ a, stored, mask }: InstructionOf<"store">, value: number, address: Memory): void {
    this.code.masked(truncationOf(a.type, stored), value, 0, address, this.#masking(mask));
  }
}
