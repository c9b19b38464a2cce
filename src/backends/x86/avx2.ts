// What is particular to AVX2, where a mask is a vector of all ones or all zeros in each lane.

import type { InstructionOf } from "../../compiler/ir/instructions.ts";
import { type Memory, RAX, type RegisterOrMemory } from "./assembler.ts";
import type { ShiftMnemonic } from "./vector-forms.ts";
import { bytesIn, VectorEmitter } from "./vectors.ts";

/** For `vshufps`: the even words of both operands. */
const EVEN_WORDS = 0x88;

export class Avx2Emitter extends VectorEmitter {
  protected readonly parts = {
    extractBlock: "vextracti128",
    insertBlock: "vinserti128",
    extractHalf: "vextracti128",
    insertHalf: "vinserti128",
  } as const;

  protected any({ to, a }: InstructionOf<"any">): void {
    this.code.vector("vpmovmskb", RAX, 0, this.inRegister(this.at(a)));
    this.frame.move(this.frame.place(to), RAX);
  }

  protected select({ a, b, c }: InstructionOf<"select">, to: number): void {
    const [mask, otherwise] = [this.inRegister(this.at(c)), this.inRegister(this.at(b))];
    this.code.vector(bytesIn(a.type) < 4 ? "vpblendvb" : "vblendvps", to, otherwise, this.at(a), mask << 4);
  }

  protected signMask({ a }: InstructionOf<"unary">, to: number): void {
    const shift = this.set.shifts.shr[a.type] as ShiftMnemonic;
    this.code.vectorShift(shift, to, this.inRegister(this.at(a)), 8 * bytesIn(a.type) - 1);
  }

  protected swapBlocks(to: number, from: number): void {
    this.code.vector("vperm2f128", to, from, from, 1);
  }

  protected narrowIntegers(to: number, low: RegisterOrMemory, high: RegisterOrMemory): void {
    // The shuffle works within each half of the register, so the middle quarters then change places.
    this.code.vector("vshufps", to, this.inRegister(low), high, EVEN_WORDS);
    this.code.vector("vpermq", to, 0, to, 0xd8);
  }

  protected storeTruncated({ a, stored }: InstructionOf<"store">, value: number, address: Memory): void {
    const [{ code }, upper, ratio] = [this, this.scratch(), bytesIn(a.type) / bytesIn(stored)];
    code.vector("vextracti128", value, 0, upper, 1);
    for (let bytes: number = bytesIn(a.type), low = value; bytes > bytesIn(stored); bytes /= 2, low = upper) {
      if (bytes === 8) code.vector("vshufps", upper, low, upper, EVEN_WORDS);
      else code.vector(bytes === 4 ? "vpackusdw" : "vpackuswb", upper, low, upper);
    }
    if (ratio === 8) code.vector("vpextrd", upper, 0, address, 0);
    else code.vector(ratio === 4 ? "vmovq.store" : "vmovups.store128", upper, 0, address);
  }
}
