import { DEFAULT_CACHES, DEFAULT_COSTS, targetFor } from "../../compiler/ir/target.ts";
import type { Architecture } from "../native/architecture.ts";
import { AAPCS64 } from "./abi.ts";
import { VECTOR_BYTES } from "./assembler.ts";
import { emitArm64 } from "./emit.ts";
import { INTEGER_REGISTERS } from "./frame.ts";
import { hasInstruction } from "./selection.ts";

export const arm64: Architecture = {
  name: "arm64",
  abi: () => AAPCS64,
  emit: emitArm64,
  // One model serves all cores, since a program cannot read the sizes of the caches from the processor.
  defaultTarget: () =>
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
      hasInstruction,
      // Neoverse's and Apple's cores have at least this, and the widest start four multiply-adds of four cycles each.
      caches: { ...DEFAULT_CACHES, level1: 64 * 1024 },
      costs: { ...DEFAULT_COSTS, sumsInFlight: 16 },
    }),
};
