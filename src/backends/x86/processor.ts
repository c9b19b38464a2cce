// What CPUID says of the processor: whether it can run our code, and its machine model.

import { type Caches, DEFAULT_CACHES, DEFAULT_COSTS, type Target, targetFor } from "../../compiler/ir/target.ts";
import { type Assembler, RAX, RBX, RCX, RDI, RDX, RSI } from "./assembler.ts";
import { INTEGER_REGISTERS } from "./frame.ts";
import { AVX2, type InstructionSet, instructionTest } from "./selection.ts";

/** Runs `cpuid` or `xgetbv` with these values in EAX and ECX. */
export type Query = (instruction: "cpuid" | "xgetbv", leaf: number, subleaf?: number) => Answer;

export type Answer = Readonly<Record<"eax" | "ebx" | "ecx" | "edx", number>>;

/** The code of a function that takes the address of four words for the answer, the leaf and the subleaf. */
export function writeQuery(code: Assembler, instruction: "cpuid" | "xgetbv"): void {
  code.push(RBX);
  code.integer("mov", RAX, RSI);
  code.integer("mov", RCX, RDX);
  code.bare(instruction);
  for (const [i, register] of [RAX, RBX, RCX, RDX].entries())
    code.integer("mov.storeDword", register, { base: RDI, offset: 4 * i });
  code.pop(RBX);
  code.bare("ret");
}

export function missingFeature(query: Query): string | undefined {
  const [FMA, OS_SAVES_STATE, AVX, F16C, HAS_AVX2, WIDE_REGISTERS] = [1 << 12, 1 << 27, 1 << 28, 1 << 29, 1 << 5, 6];
  const basic = query("cpuid", 1).ecx;
  if (query("cpuid", 0).eax < 7 || !(basic & AVX) || !(query("cpuid", 7).ebx & HAS_AVX2)) return "AVX2";
  if (!(basic & FMA)) return "FMA";
  if (!(basic & F16C)) return "F16C";
  return basic & OS_SAVES_STATE && (query("xgetbv", 0).eax & WIDE_REGISTERS) === WIDE_REGISTERS
    ? undefined
    : "support for 256-bit registers";
}

/** Only for a processor that has AVX2. */
export function hasAvx512(query: Query): boolean {
  const [F_DQ_BW_VL, ALL_REGISTERS] = [(1 << 16) | (1 << 17) | (1 << 30) | (1 << 31), 0xe6];
  return (
    (query("cpuid", 7).ebx & F_DQ_BW_VL) === F_DQ_BW_VL && (query("xgetbv", 0).eax & ALL_REGISTERS) === ALL_REGISTERS
  );
}

/** Whether the processor has the dot product of bytes in this set's encoding. */
export function hasVnni(query: Query, set: InstructionSet): boolean {
  const [AVX512_VNNI, AVX_VNNI] = [1 << 11, 1 << 4];
  const { eax: lastSubleaf, ecx } = query("cpuid", 7);
  return Boolean(set === AVX2 ? lastSubleaf > 0 && query("cpuid", 7, 1).eax & AVX_VNNI : ecx & AVX512_VNNI);
}

/** The leaves that list the caches, in the same format. */
const [INTEL_CACHES, AMD_CACHES] = [4, 0x8000001d];
const MAX_CACHES = 8;

/** Hypervisors report odd sizes, and a larger last level is shared with many other cores. */
const CREDIBLE_BYTES = { level1: [2 ** 14, 2 ** 16], level2: [2 ** 18, 2 ** 21], level3: [2 ** 22, 2 ** 25] };

export function readCaches(query: Query): Caches {
  const [HYBRID, INSTRUCTION_CACHE] = [1 << 15, 2];
  // With two kinds of core the answer depends on where this thread runs, and the order of a sum must not.
  if (query("cpuid", 7).edx & HYBRID) return DEFAULT_CACHES;
  const leaf = query("cpuid", 0x80000000).eax >= AMD_CACHES ? AMD_CACHES : INTEL_CACHES;
  const caches = { ...DEFAULT_CACHES };
  for (let index = 0; index < MAX_CACHES; index++) {
    const { eax, ebx, ecx } = query("cpuid", leaf, index);
    const [type, level] = [eax & 31, `level${(eax >> 5) & 7}` as keyof typeof CREDIBLE_BYTES];
    if (type === 0) break;
    if (type === INSTRUCTION_CACHE || !(level in CREDIBLE_BYTES)) continue;
    const [ways, partitions, line, sets] = [ebx >>> 22, (ebx >> 12) & 0x3ff, ebx & 0xfff, ecx].map((n) => n + 1);
    const [least, most] = CREDIBLE_BYTES[level];
    caches[level] = Math.min(Math.max(ways * partitions * line * sets, least), most);
  }
  return caches;
}

export const x86Target = (set: InstructionSet = AVX2, caches = DEFAULT_CACHES, vnni = false): Target =>
  targetFor({
    name: set.name,
    vectorBytes: set.vectorBytes,
    pointerBytes: 8,
    vectorRegisters: set.vectorRegisters,
    reservedVectorRegisters: 1,
    integerRegisters: INTEGER_REGISTERS.length,
    unrollsSums: true,
    prefetches: true,
    multipliesByLane: false,
    masksAccesses: set.hasMaskRegisters,
    // Without VNNI, the product of bytes saturates.
    dotType: vnni ? "u8" : "i16",
    loadsHalves: true,
    overflowsToMinimum: true,
    hasInstruction: instructionTest(set),
    caches,
    costs: DEFAULT_COSTS,
  });
