import { DEFAULT_CACHES, DEFAULT_COSTS, type Target, targetFor } from "../../compiler/ir/target.ts";
import type { Architecture } from "../native/architecture.ts";
import type { Koffi } from "../native/executable-memory.ts";
import { AAPCS64 } from "./abi.ts";
import { VECTOR_BYTES } from "./assembler.ts";
import { emitArm64 } from "./emit.ts";
import { INTEGER_REGISTERS } from "./frame.ts";
import { hasInstruction } from "./selection.ts";

/** One model serves all cores, since a program cannot read the sizes of the caches from the processor. */
const arm64Target = (hasDotProduct: boolean): Target =>
  targetFor({
    name: "arm64",
    vectorBytes: VECTOR_BYTES,
    pointerBytes: 8,
    vectorRegisters: 32,
    reservedVectorRegisters: 1,
    integerRegisters: INTEGER_REGISTERS.length,
    unrollsSums: true,
    prefetches: true,
    multipliesByLane: true,
    masksAccesses: false,
    dotType: hasDotProduct ? "i8" : "i16",
    loadsHalves: true,
    overflowsToMinimum: false,
    hasInstruction,
    // Neoverse's and Apple's cores have at least this, and the widest start four multiply-adds of four cycles each.
    caches: { ...DEFAULT_CACHES, level1: 64 * 1024 },
    costs: { ...DEFAULT_COSTS, sumsInFlight: 16 },
  });

/** Only the system may read the processor's features. Every Mac has the dot product. */
function reportsDotProduct(koffi: Koffi, platform: string): boolean {
  const [AT_HWCAP, HWCAP_ASIMDDP, PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE] = [16, 1 << 20, 43];
  if (platform === "darwin") return true;
  if (platform === "linux")
    return Boolean(Number(koffi.load(null).func("uint32_t getauxval(size_t)")(AT_HWCAP)) & HWCAP_ASIMDDP);
  const isPresent = koffi.load("kernel32.dll").func("int IsProcessorFeaturePresent(uint32_t)");
  return Boolean(isPresent(PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE));
}

export const arm64: Architecture = {
  name: "arm64",
  abi: () => AAPCS64,
  emit: emitArm64,
  defaultTarget: () => arm64Target(false),
  detectTarget: (_, koffi, platform) => arm64Target(reportsDotProduct(koffi, platform)),
};
