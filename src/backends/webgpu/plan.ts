// From a program to its dispatches, and the buffers that they use.

import { type Program, topologicalOrder } from "../../compiler/primitives.ts";
import type { Body } from "../../compiler/schedule/body.ts";
import { fuseEpilogues } from "../../compiler/schedule/epilogues.ts";
import { bufferOf, type Fused, fuse, readsOf, writeOf } from "../../compiler/schedule/fusion.ts";
import { invariantValues } from "../../compiler/schedule/invariants.ts";
import { type Check, legalizeWith } from "../../compiler/schedule/legalize.ts";
import type { Value } from "../../compiler/value.ts";
import { finish } from "../../core/incremental.ts";
import { contractOnGpu } from "./contractions.ts";
import { gemmLaunches } from "./kernels/gemm.ts";
import { mapLaunches } from "./kernels/map.ts";
import { philoxLaunches } from "./kernels/philox.ts";
import { reduceLaunches } from "./kernels/reduce.ts";
import { gatherLaunches, scatterLaunches } from "./kernels/rows.ts";
import { copyLaunches, type Dispatch, MAX_READS, scratch, wordsOf } from "./kernels/shader.ts";
import { hasKernel, inWords } from "./support.ts";

export interface GpuSchedule {
  readonly launches: readonly Dispatch[];
  /** For each launch, its target and its reads, as indices into the concatenation of `given`, `results` and `temporaries`. */
  readonly bindings: readonly (readonly number[])[];
  readonly given: readonly Value[];
  readonly results: readonly Value[];
  /** The bytes of each buffer that intermediate values share. */
  readonly temporaries: readonly number[];
}

export interface GpuPlan {
  /** The work on weights alone. Its results are kept until a weight changes. */
  readonly prepacking: GpuSchedule;
  readonly main: GpuSchedule;
  /** For each output, the value whose buffer holds it. */
  readonly outputs: readonly Value[];
  readonly checks: readonly Check[];
}

export const bytesOf = ({ dtype, size }: Value): number => 4 * wordsOf(dtype, size);

export const hasKernels = ({ outputs }: Program): boolean => topologicalOrder(outputs).every(hasKernel);

function launchesOf(kernel: Fused): Dispatch[] {
  if (kernel.kind === "map") return mapLaunches([kernel.store]);
  if (kernel.kind === "reduce") return reduceLaunches(kernel);
  if (kernel.kind === "gemm") return gemmLaunches(kernel);
  const { value } = kernel;
  if (value.primitive.kind === "scatter") return scatterLaunches(value, value.primitive.op);
  return value.primitive.kind === "gather" ? gatherLaunches(value) : philoxLaunches(value);
}

/** More would make long kernels, each of which serves few shapes. */
const MAX_PIECES = 8;

/** Elementwise kernels in a row that write pieces of one value share a dispatch. */
function toLaunches(kernels: readonly Fused[]): Dispatch[] {
  const launches: Dispatch[] = [];
  for (let start = 0; start < kernels.length; ) {
    const [pieces, reads]: [Body[], Set<Value>] = [[], new Set()];
    for (const kernel of kernels.slice(start, start + MAX_PIECES)) {
      for (const read of readsOf(kernel)) reads.add(bufferOf(read));
      if (kernel.kind !== "map" || writeOf(kernel) !== writeOf(kernels[start]) || reads.size > MAX_READS) break;
      pieces.push(kernel.store);
    }
    launches.push(...(pieces.length > 1 ? mapLaunches(pieces) : launchesOf(kernels[start])));
    start += Math.max(pieces.length, 1);
  }
  return launches;
}

/** What the launches write is a result if it is in `kept`, and otherwise lies in a temporary until its last reader. */
function layOut(launches: readonly Dispatch[], kept: ReadonlySet<Value>): GpuSchedule {
  const written = new Set(launches.map(({ target }) => target));
  const given = [...new Set(launches.flatMap(({ reads }) => reads))].filter((value) => !written.has(value));
  const results = [...written].filter((value) => kept.has(value));
  const indices = new Map([...given, ...results].map((value, index) => [value, index]));
  const lastUses = new Map(launches.flatMap(({ target, reads }, i) => [target, ...reads].map((value) => [value, i])));

  const temporaries: { bytes: number; lastUse: number }[] = [];
  const bindings = launches.map(({ target, reads }, step) => {
    if (!indices.has(target)) {
      const bytes = bytesOf(target);
      const idle = temporaries.filter(({ lastUse }) => lastUse < step).sort((a, b) => a.bytes - b.bytes);
      // The smallest that fits, or else the largest, which grows.
      const chosen = idle.find((temporary) => temporary.bytes >= bytes) ?? idle.at(-1) ?? { bytes, lastUse: 0 };
      if (idle.length === 0) temporaries.push(chosen);
      Object.assign(chosen, { bytes: Math.max(chosen.bytes, bytes), lastUse: lastUses.get(target) });
      indices.set(target, given.length + results.length + temporaries.indexOf(chosen));
    }
    return [target, ...reads].map((value) => indices.get(value) as number);
  });
  return { launches, bindings, given, results, temporaries: temporaries.map(({ bytes }) => bytes) };
}

/** `madeElsewhere` are the checks that the plan can leave out. */
export function planForGpu(program: Program, madeElsewhere: readonly Check["fail"][] = []): GpuPlan {
  const legal = finish(legalizeWith(program, contractOnGpu, inWords));
  const checks = legal.checks.filter(({ fail }) => !madeElsewhere.includes(fail));
  const roots = [...legal.outputs, ...checks.flatMap(({ position, badIndices }) => [position, badIndices])];
  const kernels = fuseEpilogues(finish(fuse(roots)), roots);
  const invariant = program.invariantInputs ? invariantValues(roots, program.invariantInputs) : new Set();
  const [once, always] = [true, false].map((isInvariant) =>
    toLaunches(kernels.filter((kernel) => invariant.has(writeOf(kernel)) === isInvariant)),
  );

  const written = new Set(always.map(({ target }) => target));
  const outputs = legal.outputs.map(bufferOf).map((buffer) => {
    if (checks.length === 0 || written.has(buffer) || buffer.size === 0) return buffer;
    // The output forwards an input. It is copied, because a failed check must spoil the output and not the input.
    const copy = scratch(wordsOf(buffer.dtype, buffer.size));
    always.push(...copyLaunches(buffer, copy, 0));
    return copy;
  });
  const kept = new Set([...outputs, ...roots.map(bufferOf)]);
  const main = layOut(always, kept);
  return { prepacking: layOut(once, new Set([...kept, ...main.given])), main, outputs, checks };
}
