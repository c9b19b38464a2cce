import type { FunctionGraph } from "../tracer.ts";
import { lowerFrames } from "./frames.ts";
import { lowerReferences } from "./references.ts";
import { lowerSwitches } from "./switches.ts";

const lowerControlFlow = (fn: FunctionGraph): FunctionGraph => lowerSwitches(lowerFrames(fn, lowerControlFlow));

/** Replaces TF1's reference variables, loops and branches with resource variables, While and If. */
export const lowerTf1 = (fn: FunctionGraph): FunctionGraph => {
  const lowered = lowerControlFlow(lowerReferences(fn));
  return lowered === fn ? fn : { ...lowered, captured: fn.captured };
};
