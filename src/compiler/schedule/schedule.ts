// From a program to a schedule: the kernels to run in order, their parameters, and where every buffer lies.

import { type DType, dtypes } from "../../core/dtypes.ts";
import { internal } from "../../core/errors.ts";
import { Incremental, mapStepwise, type Stepwise } from "../../core/incremental.ts";
import { LruCache } from "../../core/lru.ts";
import type { Dims } from "../../core/shape.ts";
import { derive, exampleOf, type Size, times } from "../../core/size.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { BLOCK_BYTES } from "../ir/builder.ts";
import type { Kernel } from "../ir/instructions.ts";
import type { Target } from "../ir/target.ts";
import type { Program } from "../primitives.ts";
import { type KernelSpec, kernelFor } from "../templates/kernels.ts";
import { checkCount, type Value } from "../value.ts";
import { elideCopies } from "./copy-elision.ts";
import { fuseEpilogues } from "./epilogues.ts";
import { bufferOf, type Fused, fuse, overwritableBy, readsOf, writeOf } from "./fusion.ts";
import { gemmLaunch } from "./gemm-launch.ts";
import { fuseHorizontally } from "./horizontal-fusion.ts";
import {
  instantiate,
  instantiateSchedule,
  type ScheduleTemplate,
  type SequenceTemplate,
  splitWords,
  type TemplateBuffer,
} from "./instantiate.ts";
import { cacheKeyOf, invariantValues, mayKeep } from "./invariants.ts";
import { isWorthStreaming, type Launch } from "./launch.ts";
import { type Check, legalize } from "./legalize.ts";
import { loopLaunch } from "./loop-launch.ts";
import { type Lifetime, planArena } from "./memory.ts";
import { opaqueLaunch } from "./opaque-launch.ts";
import { fuseRows } from "./row-fusion.ts";
import { rowwiseLaunch } from "./rowwise-launch.ts";
import { widenShortRows } from "./short-rows.ts";

export interface ScheduledKernel<S extends Size = number> {
  readonly spec: KernelSpec;
  readonly kernel: Kernel;
  /** Where its parameters start in the schedule's, in words. */
  readonly parameterOffset: number;
  readonly units: S;
  readonly inOrder?: boolean;
  readonly work: S;
}

/** Memory outside the arena. In the table that kernels are given, the arena comes first and then these. */
export type ScheduleBuffer =
  | { readonly kind: "input"; readonly index: number }
  | { readonly kind: "constant"; readonly tensor: HostTensor }
  /** An output of the schedule's prepacking. */
  | { readonly kind: "prepacked"; readonly index: number }
  | { readonly kind: "result"; readonly dtype: DType; readonly size: number };

export interface ScheduleOutput<S extends Size = number> {
  readonly buffer: number;
  readonly dtype: DType;
  readonly shape: Dims<S>;
}

/** A result that may share the memory of an input, if nothing else needs that input. Both are indices of buffers. */
export interface InPlace {
  readonly result: number;
  readonly input: number;
  /** The step that only copies the input to the result, as a scatter starts by doing. It can then be skipped. */
  readonly copyStep: number | undefined;
}

/** Kernels with their memory laid out. It is plain data, which any thread could run. */
export interface KernelSequence {
  /** How many steps must have run before the checks can be looked at. No input is overwritten before then. */
  readonly stepsBeforeChecks: number;
  readonly inPlace: readonly InPlace[];
  readonly steps: readonly ScheduledKernel[];
  readonly parameters: Int32Array;
  readonly arenaBytes: number;
  readonly buffers: readonly ScheduleBuffer[];
  readonly outputs: readonly ScheduleOutput[];
}

/** The work on weights alone, such as packing them. */
export interface Prepacking {
  /** The kernels for some of its outputs. A schedule for another shape has often made the others, or all, already. */
  scheduleFor(outputs: readonly number[]): Incremental<KernelSequence>;
  /** For each output, what tells it from any other: the text of its cache key, and the tensors that go into it. */
  readonly cacheKeys: readonly { readonly text: string; readonly dependencies: readonly ScheduleBuffer[] }[];
}

/** After the program's own outputs come two for each check: the position of its first fault, and its bad indices. */
export interface Schedule extends KernelSequence {
  readonly failures: readonly Check["fail"][];
  readonly prepacking: Prepacking | undefined;
  /** Schedules of one template have the same steps and buffers, and differ only in their numbers. */
  readonly template?: object;
}

function toLaunch(kernel: Fused, target: Target, isCold: boolean): Launch {
  const mayStream = isWorthStreaming(bufferOf(writeOf(kernel)), target, isCold);
  if (kernel.kind === "gemm") return gemmLaunch(kernel, target, mayStream);
  if (kernel.kind !== "opaque") return loopLaunch(kernel, target, mayStream);
  const { value } = kernel;
  return value.primitive.kind === "rowwise"
    ? rowwiseLaunch(value, value.primitive.kernel, target)
    : opaqueLaunch(value, target, mayStream);
}

/** Made apart from `layOut`, so that it keeps nothing else alive. */
const arenaPlanner = (lifetimes: readonly Lifetime[]) => (bytes: number[]) => planArena(lifetimes, bytes);

const isCopy = (kernel: Fused): boolean => kernel.kind === "map" && kernel.store.formula.length === 1;

/** `given` says where a value lies that these kernels do not compute. The last `checkResults` results belong to checks. */
function* layOut(
  apart: readonly Fused[],
  results: readonly Value[],
  checkResults: number,
  given: (value: Value) => TemplateBuffer | undefined,
  target: Target,
  useArena: boolean,
  areResultsCold: boolean,
): Stepwise<SequenceTemplate> {
  const inPlaces = elideCopies(fuseRows(apart, results, target), results, target);
  const kernels = fuseHorizontally(widenShortRows(inPlaces, target), results);
  const cold = new Set(areResultsCold ? results.map(bufferOf) : []);
  const launches = yield* mapStepwise(kernels, (kernel) =>
    toLaunch(kernel, target, cold.has(bufferOf(writeOf(kernel)))),
  );
  const buffers: TemplateBuffer[] = [];
  const bufferIndices = new Map<Value, number>();
  const indexOf = (value: Value): number => {
    if (!bufferIndices.has(value))
      bufferIndices.set(
        value,
        buffers.push(given(value) ?? { kind: "result", dtype: value.dtype, size: value.count }) - 1,
      );
    return bufferIndices.get(value) as number;
  };
  const outputs = results.map((value) => ({
    buffer: indexOf(bufferOf(value)),
    dtype: value.dtype,
    shape: value.dims,
  }));

  const spans = new Map<Value, { index: number; first: number; last: number }>();
  /** The steps that touch each buffer outside the arena. */
  const uses = new Map<Value, number[]>();
  for (const [step, launch] of launches.entries()) {
    for (const value of Object.values(launch.buffers).map(bufferOf)) {
      checkCount(value.count);
      if (useArena && !given(value) && !bufferIndices.has(value))
        spans.set(value, { index: spans.size, first: step, ...spans.get(value), last: step });
      else if (!uses.get(value)?.push(step)) uses.set(value, [step]);
    }
  }
  const resultBuffers = results.map(bufferOf);
  const stepsBeforeChecks = resultBuffers
    .slice(results.length - checkResults)
    .reduce((steps, value) => Math.max(steps, given(value) ? 0 : 1 + (uses.get(value)?.at(-1) ?? -1)), 0);
  const inPlace = [...new Set(resultBuffers)].flatMap((value): InPlace[] => {
    const [first = -1] = uses.get(value) ?? [];
    if (first < stepsBeforeChecks || value !== writeOf(kernels[first])) return [];
    return [...new Set(overwritableBy(kernels[first]))]
      .filter((donor) => given(donor)?.kind === "input" && uses.get(donor)?.at(-1) === first)
      .filter((donor) => !resultBuffers.includes(donor))
      .map((donor) => ({
        result: indexOf(value),
        input: indexOf(donor),
        copyStep: isCopy(kernels[first]) ? first : undefined,
      }));
  });
  const lifetimes = [...spans].map(([value, { first, last }]): Lifetime => {
    // Of a kernel's several results, only the last is written after all its reads.
    const donors = value === writeOf(kernels[first]) ? overwritableBy(kernels[first]) : [];
    const mayReplace = donors.flatMap((donor) => spans.get(donor)?.index ?? []);
    return { first, last, mayReplace };
  });
  const byteCounts = [...spans.keys()].map(({ count, dtype }) => times(count, dtypes[dtype].bytes));
  const offsets = derive(arenaPlanner(lifetimes), byteCounts);
  const arenaOffsets = new Map([...spans].map(([value, { index }]) => [value, offsets[index]]));

  const words: Size[] = [];
  const steps = yield* mapStepwise(
    launches,
    ({ spec, parameters, buffers: operands, units, inOrder, work }): ScheduledKernel<Size> => {
      for (const [name, operand] of Object.entries(operands)) {
        const block = arenaOffsets.get(bufferOf(operand));
        parameters[`${name}.slot`] = block === undefined ? 1 + indexOf(bufferOf(operand)) : 0;
        parameters[`${name}.block`] = block ?? 0;
      }
      const [kernel, parameterOffset] = [kernelFor(spec, target), words.length];
      for (const name of kernel.parameters) {
        const word = exampleOf(parameters[name] ?? Number.NaN);
        if (word !== (word | 0)) throw internal(`The ${spec.template} kernel's ${name} is ${word}.`);
        words.push(parameters[name]);
      }
      return { spec, kernel, parameterOffset, units, inOrder, work };
    },
  );
  const arenaBytes = times(offsets[lifetimes.length], BLOCK_BYTES);
  return { steps, ...splitWords(words), arenaBytes, buffers, outputs, stepsBeforeChecks, inPlace };
}

function kernelsBehind(results: readonly Value[], kernels: readonly Fused[]): Fused[] {
  const needed = new Set(results);
  for (const kernel of kernels.toReversed())
    if (needed.has(writeOf(kernel))) for (const value of readsOf(kernel)) needed.add(bufferOf(value));
  return kernels.filter((kernel) => needed.has(writeOf(kernel)));
}

/** Without `useArena` every intermediate is a buffer of its own, which lets a test put guards around each. */
export const scheduleProgram = (program: Program, target: Target, useArena = true): Incremental<Schedule> =>
  new Incremental("schedule", function* () {
    return instantiateSchedule(yield* scheduleTemplate(program, target, useArena));
  });

/** With symbolic sizes it must run under a binding, in which it records its guards. */
export function* scheduleTemplate(program: Program, target: Target, useArena = true): Stepwise<ScheduleTemplate> {
  const { outputs, checks } = yield* legalize(program, target);
  const roots = [...outputs, ...checks.flatMap(({ position, badIndices }) => [position, badIndices])];
  const kernels = fuseEpilogues(yield* fuse(roots), roots);
  yield;

  const inputIndices = new Map(program.inputs.map((value, index) => [value, index]));
  const given = (value: Value): TemplateBuffer | undefined => {
    const { primitive } = value;
    if (primitive.kind === "input") return { kind: "input", index: inputIndices.get(value) as number };
    if (primitive.kind === "sizeConstant") return { ...primitive, dtype: value.dtype, shape: value.dims };
    return primitive.kind === "constant" ? { kind: "constant", tensor: primitive.tensor } : undefined;
  };
  // A function reuses the memory of its results where it can. An eager op's is new each time.
  const isEager = !program.invariantInputs;
  const schedule = (
    chosen: readonly Fused[],
    results: readonly Value[],
    find: typeof given,
  ): Stepwise<SequenceTemplate> =>
    layOut(chosen, results, results === roots ? 2 * checks.length : 0, find, target, useArena, isEager);
  const failures = checks.map(({ fail }) => fail);
  if (isEager) return { ...(yield* schedule(kernels, roots, given)), failures, prepacking: undefined };

  const invariant = invariantValues(roots, program.invariantInputs);
  const once = kernels.filter((kernel) => invariant.has(writeOf(kernel)));
  const written = new Set(once.map(writeOf).filter((value) => mayKeep(program, value)));
  const always = kernelsBehind(
    roots.map(bufferOf),
    kernels.filter((kernel) => !written.has(writeOf(kernel))),
  );
  const prepacked = [...new Set([...roots, ...always.flatMap(readsOf)].map(bufferOf))].filter((value) =>
    written.has(value),
  );
  const prepackedIndices = new Map(prepacked.map((value, index) => [value, index]));
  const find = (value: Value): TemplateBuffer | undefined =>
    prepackedIndices.has(value) ? { kind: "prepacked", index: prepackedIndices.get(value) as number } : given(value);

  const schedules = new LruCache<string, Incremental<KernelSequence>>(4);
  const prepacking: Prepacking = {
    scheduleFor(indices) {
      const wanted = indices.map((index) => prepacked[index]);
      function* start(): Stepwise<KernelSequence> {
        return instantiate(yield* schedule(kernelsBehind(wanted, once), wanted, given));
      }
      return schedules.get(`${indices}`) ?? schedules.set(`${indices}`, new Incremental("schedule", start));
    },
    cacheKeys: (yield* mapStepwise(prepacked, cacheKeyOf)).map(({ text, dependencies }) => ({
      text,
      dependencies: dependencies.map(given) as ScheduleBuffer[],
    })),
  };
  return {
    ...(yield* schedule(always, roots, find)),
    failures,
    prepacking: prepacked.length > 0 ? prepacking : undefined,
  };
}
