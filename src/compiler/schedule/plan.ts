// From a program to a plan: the kernels to run in order, their parameters, and where every buffer lies.

import { checkElementCount, type DType, dtypes } from "../../core/dtypes.ts";
import { internal } from "../../core/errors.ts";
import { Gradual, mapStepwise, type Stepwise } from "../../core/gradual.ts";
import { LruCache } from "../../core/lru.ts";
import type { Shape } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { BLOCK_BYTES } from "../ir/builder.ts";
import type { Kernel, Target } from "../ir/instructions.ts";
import type { Program } from "../primitives.ts";
import { type KernelSpec, kernelFor } from "../templates/kernels.ts";
import type { Value } from "../value.ts";
import { fuseEpilogues } from "./epilogues.ts";
import { bufferOf, type Fused, fuse, overwritableBy, readsOf, writeOf } from "./fusion.ts";
import { gemmLaunch } from "./gemm-launch.ts";
import type { Launch } from "./launch.ts";
import { type Check, legalize } from "./legalize.ts";
import { loopLaunch } from "./loop-launch.ts";
import { type Lifetime, planArena } from "./memory.ts";
import { joinSiblings } from "./siblings.ts";
import { recipeOf, steadyValues } from "./steady.ts";
import { wholeLaunch } from "./whole-launch.ts";

export interface PlanStep {
  readonly spec: KernelSpec;
  readonly kernel: Kernel;
  /** Where its parameters start in the plan's, in words. */
  readonly parameterOffset: number;
  readonly units: number;
  readonly inOrder?: boolean;
  readonly work: number;
}

/** Memory outside the arena. In the table that kernels are given, the arena comes first and then these. */
export type PlanBuffer =
  | { readonly kind: "input"; readonly index: number }
  | { readonly kind: "constant"; readonly tensor: HostTensor }
  /** An output of the plan's setup. */
  | { readonly kind: "prepared"; readonly index: number }
  | { readonly kind: "result"; readonly dtype: DType; readonly size: number };

export interface PlanOutput {
  readonly buffer: number;
  readonly dtype: DType;
  readonly shape: Shape;
}

/** How a buffer moves when a plan is repeated. */
export interface Walk {
  readonly rows: number;
  readonly rowBytes: number;
  readonly backwards: boolean;
  /** After the first turn it lies where this buffer lay in the turn before. */
  readonly follows?: number;
}

/** Kernels with their memory laid out. It is plain data, which any thread could run. */
export interface Schedule {
  readonly steps: readonly PlanStep[];
  readonly parameters: Int32Array;
  readonly arenaBytes: number;
  readonly buffers: readonly PlanBuffer[];
  readonly outputs: readonly PlanOutput[];
  /** How many times the steps run, with a walk for each buffer. By default, once. */
  readonly turns?: number;
  readonly walks?: readonly Walk[];
}

/** The work on weights alone, such as packing them. */
export interface Setup {
  /** The kernels for some of its outputs. A plan for another shape has often made the others, or all, already. */
  scheduleFor(outputs: readonly number[]): Gradual<Schedule>;
  /** For each output, what tells it from any other: the text of its recipe, and the tensors that go into it. */
  readonly recipes: readonly { readonly text: string; readonly ingredients: readonly PlanBuffer[] }[];
}

/** After the program's own outputs come two for each check: the position of its first fault, and its culprit. */
export interface Plan extends Schedule {
  readonly failures: readonly Check["fail"][];
  readonly setup: Setup | undefined;
}

function toLaunch(kernel: Fused, target: Target): Launch {
  if (kernel.kind === "gemm") return gemmLaunch(kernel, target);
  return kernel.kind === "whole" ? wholeLaunch(kernel.value, target) : loopLaunch(kernel, target);
}

/** `given` says where a value lies that these kernels do not compute. */
function* layOut(
  apart: readonly Fused[],
  results: readonly Value[],
  given: (value: Value) => PlanBuffer | undefined,
  target: Target,
  useArena: boolean,
): Stepwise<Schedule> {
  const kernels = joinSiblings(apart, results);
  const launches = yield* mapStepwise(kernels, (kernel) => toLaunch(kernel, target));
  const buffers: PlanBuffer[] = [];
  const bufferIndices = new Map<Value, number>();
  const indexOf = (value: Value): number => {
    if (!bufferIndices.has(value))
      bufferIndices.set(
        value,
        buffers.push(given(value) ?? { kind: "result", dtype: value.dtype, size: value.size }) - 1,
      );
    return bufferIndices.get(value) as number;
  };
  const outputs = results.map((value) => ({
    buffer: indexOf(bufferOf(value)),
    dtype: value.dtype,
    shape: value.shape,
  }));

  const spans = new Map<Value, { index: number; first: number; last: number }>();
  for (const [step, launch] of launches.entries()) {
    for (const value of Object.values(launch.buffers).map(bufferOf)) {
      checkElementCount(value.size);
      if (!useArena || given(value) || bufferIndices.has(value)) continue;
      spans.set(value, { index: spans.size, first: step, ...spans.get(value), last: step });
    }
  }
  const lifetimes = [...spans].map(([value, { first, last }]): Lifetime => {
    // Of a kernel's several results, only the last is written after all its reads.
    const donors = value === writeOf(kernels[first]) ? overwritableBy(kernels[first]) : [];
    const mayReplace = donors.flatMap((donor) => spans.get(donor)?.index ?? []);
    return { bytes: value.size * dtypes[value.dtype].bytes, first, last, mayReplace };
  });
  const { offsets, blocks } = planArena(lifetimes);
  const arenaOffsets = new Map([...spans].map(([value, { index }]) => [value, offsets[index]]));

  const words: number[] = [];
  const steps = yield* mapStepwise(
    launches,
    ({ spec, parameters, buffers: operands, units, inOrder, work }): PlanStep => {
      for (const [name, operand] of Object.entries(operands)) {
        const block = arenaOffsets.get(bufferOf(operand));
        parameters[`${name}.slot`] = block === undefined ? 1 + indexOf(bufferOf(operand)) : 0;
        parameters[`${name}.block`] = block ?? 0;
      }
      const [kernel, parameterOffset] = [kernelFor(spec, target), words.length];
      for (const name of kernel.parameters) {
        if (parameters[name] !== (parameters[name] | 0))
          throw internal(`The ${spec.template} kernel's ${name} is ${parameters[name]}.`);
        words.push(parameters[name]);
      }
      return { spec, kernel, parameterOffset, units, inOrder, work };
    },
  );
  return { steps, parameters: Int32Array.from(words), arenaBytes: blocks * BLOCK_BYTES, buffers, outputs };
}

function kernelsBehind(results: readonly Value[], kernels: readonly Fused[]): Fused[] {
  const needed = new Set(results);
  for (const kernel of kernels.toReversed())
    if (needed.has(writeOf(kernel))) for (const value of readsOf(kernel)) needed.add(bufferOf(value));
  return kernels.filter((kernel) => needed.has(writeOf(kernel)));
}

/** Without `useArena` every intermediate is a buffer of its own, which lets a test put guards around each. */
export const makePlan = (program: Program, target: Target, useArena = true): Gradual<Plan> =>
  new Gradual("schedule", () => planning(program, target, useArena));

function* planning(program: Program, target: Target, useArena: boolean): Stepwise<Plan> {
  const { outputs, checks } = yield* legalize(program, target);
  const roots = [...outputs, ...checks.flatMap(({ position, culprit }) => [position, culprit])];
  const kernels = fuseEpilogues(yield* fuse(roots), roots);
  yield;

  const inputIndices = new Map(program.inputs.map((value, index) => [value, index]));
  const given = (value: Value): PlanBuffer | undefined => {
    const { primitive } = value;
    if (primitive.kind === "input") return { kind: "input", index: inputIndices.get(value) as number };
    return primitive.kind === "constant" ? { kind: "constant", tensor: primitive.tensor } : undefined;
  };
  const schedule = (chosen: readonly Fused[], results: readonly Value[], find: typeof given): Stepwise<Schedule> =>
    layOut(chosen, results, find, target, useArena);
  const failures = checks.map(({ fail }) => fail);
  if (!program.steadyInputs) return { ...(yield* schedule(kernels, roots, given)), failures, setup: undefined };

  const steady = steadyValues(roots, program.steadyInputs);
  const [once, always] = [true, false].map((isSteady) =>
    kernels.filter((kernel) => steady.has(writeOf(kernel)) === isSteady),
  );
  const written = new Set(once.map(writeOf));
  const prepared = [...new Set([...roots, ...always.flatMap(readsOf)].map(bufferOf))].filter((value) =>
    written.has(value),
  );
  const preparedIndices = new Map(prepared.map((value, index) => [value, index]));
  const find = (value: Value): PlanBuffer | undefined =>
    preparedIndices.has(value) ? { kind: "prepared", index: preparedIndices.get(value) as number } : given(value);

  const schedules = new LruCache<string, Gradual<Schedule>>(4);
  const setup: Setup = {
    scheduleFor(indices) {
      const wanted = indices.map((index) => prepared[index]);
      const start = (): Stepwise<Schedule> => schedule(kernelsBehind(wanted, once), wanted, given);
      return schedules.get(`${indices}`) ?? schedules.set(`${indices}`, new Gradual("schedule", start));
    },
    recipes: (yield* mapStepwise(prepared, recipeOf)).map(({ text, ingredients }) => ({
      text,
      ingredients: ingredients.map(given) as PlanBuffer[],
    })),
  };
  return { ...(yield* schedule(always, roots, find)), failures, setup: prepared.length > 0 ? setup : undefined };
}
