// From a program to a plan: the kernels to run in order, their parameters, and where every buffer lies.

import { type DType, dtypes } from "../../core/dtypes.ts";
import { internal } from "../../core/errors.ts";
import type { Shape } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { BLOCK_BYTES } from "../ir/builder.ts";
import type { Kernel, Target } from "../ir/instructions.ts";
import type { Program } from "../primitives.ts";
import { type KernelSpec, kernelFor } from "../templates/kernels.ts";
import type { Value } from "../value.ts";
import { fuseEpilogues } from "./epilogues.ts";
import { bufferOf, type Fused, fuse } from "./fusion.ts";
import { gemmLaunch } from "./gemm-launch.ts";
import type { Launch } from "./launch.ts";
import { type Check, legalize } from "./legalize.ts";
import { loopLaunch } from "./loop-launch.ts";
import { type Lifetime, planArena } from "./memory.ts";
import { wholeLaunch } from "./whole-launch.ts";

export interface PlanStep {
  readonly spec: KernelSpec;
  readonly kernel: Kernel;
  /** Where its parameters start in the plan's, in words. */
  readonly parameterOffset: number;
  readonly units: number;
  readonly work: number;
}

/** Memory outside the arena. In the table that kernels are given, the arena comes first and then these. */
export type PlanBuffer =
  | { readonly kind: "input"; readonly index: number }
  | { readonly kind: "constant"; readonly tensor: HostTensor }
  | { readonly kind: "result"; readonly dtype: DType; readonly size: number };

export interface PlanOutput {
  readonly buffer: number;
  readonly dtype: DType;
  readonly shape: Shape;
}

export interface Plan {
  readonly steps: readonly PlanStep[];
  readonly parameters: Int32Array;
  readonly arenaBytes: number;
  readonly buffers: readonly PlanBuffer[];
  readonly outputs: readonly PlanOutput[];
  readonly checks: readonly {
    readonly position: PlanOutput;
    readonly culprit: PlanOutput;
    readonly fail: Check["fail"];
  }[];
}

function toLaunch(kernel: Fused, target: Target): Launch {
  if (kernel.kind === "gemm") return gemmLaunch(kernel, target);
  return kernel.kind === "whole" ? wholeLaunch(kernel.value, target) : loopLaunch(kernel, target);
}

/** Without `useArena` every intermediate is a buffer of its own, which lets a test put guards around each. */
export function makePlan(program: Program, target: Target, useArena = true): Plan {
  const { outputs, checks } = legalize(program, target);
  const roots = [...outputs, ...checks.flatMap(({ position, culprit }) => [position, culprit])];
  const launches = fuseEpilogues(fuse(roots), roots).map((kernel) => toLaunch(kernel, target));

  const inputIndices = new Map(program.inputs.map((value, index) => [value, index]));
  const buffers: PlanBuffer[] = [];
  const bufferIndices = new Map<Value, number>();
  const indexOf = (value: Value): number => {
    const { primitive, dtype, size } = value;
    if (!bufferIndices.has(value)) {
      bufferIndices.set(value, buffers.length);
      if (primitive.kind === "input") buffers.push({ kind: "input", index: inputIndices.get(value) as number });
      else
        buffers.push(
          primitive.kind === "constant"
            ? { kind: "constant", tensor: primitive.tensor }
            : { kind: "result", dtype, size },
        );
    }
    return bufferIndices.get(value) as number;
  };
  const toOutput = (value: Value): PlanOutput => ({
    buffer: indexOf(bufferOf(value)),
    dtype: value.dtype,
    shape: value.shape,
  });
  const results = {
    outputs: outputs.map(toOutput),
    checks: checks.map(({ position, culprit, fail }) => ({
      position: toOutput(position),
      culprit: toOutput(culprit),
      fail,
    })),
  };

  const lifetimes = new Map<Value, Lifetime>();
  for (const [step, launch] of launches.entries()) {
    for (const value of Object.values(launch.buffers).map(bufferOf)) {
      const { kind } = value.primitive;
      if (!useArena || kind === "input" || kind === "constant" || bufferIndices.has(value)) continue;
      const lifetime = lifetimes.get(value) ?? {
        bytes: value.size * dtypes[value.dtype].bytes,
        first: step,
        last: step,
      };
      lifetimes.set(value, Object.assign(lifetime, { last: step }));
    }
  }
  const { offsets, blocks } = planArena([...lifetimes.values()]);
  const arenaOffsets = new Map([...lifetimes.keys()].map((value, i) => [value, offsets[i]]));

  const words: number[] = [];
  const steps = launches.map(({ spec, parameters, buffers: operands, units, work }): PlanStep => {
    for (const [name, operand] of Object.entries(operands)) {
      const block = arenaOffsets.get(bufferOf(operand));
      parameters[`${name}.slot`] = block === undefined ? 1 + indexOf(bufferOf(operand)) : 0;
      parameters[`${name}.block`] = block ?? 0;
    }
    const [kernel, parameterOffset] = [kernelFor(spec, target), words.length];
    for (const name of kernel.parameters) {
      if (!Number.isInteger(parameters[name]))
        throw internal(`The ${spec.template} kernel's ${name} is ${parameters[name]}.`);
      words.push(parameters[name]);
    }
    return { spec, kernel, parameterOffset, units, work };
  });
  return { steps, parameters: Int32Array.from(words), arenaBytes: blocks * BLOCK_BYTES, buffers, ...results };
}
