// A schedule whose sizes may be symbolic, and the concrete one that it gives for each value of the symbols.

import type { DType } from "../../core/dtypes.ts";
import { internal } from "../../core/errors.ts";
import type { Dims } from "../../core/shape.ts";
import { isSymbolic, type Size } from "../../core/size.ts";
import { NO_SYMBOLS, type SizeBinding } from "../../core/size-expressions.ts";
import type { Primitive } from "../primitives.ts";
import type { KernelSequence, Schedule, ScheduleBuffer, ScheduledKernel, ScheduleOutput } from "./schedule.ts";

export type TemplateBuffer =
  | Exclude<ScheduleBuffer, { kind: "result" }>
  | { readonly kind: "result"; readonly dtype: DType; readonly size: Size }
  | (Extract<Primitive, { kind: "sizeConstant" }> & { readonly dtype: DType; readonly shape: Dims });

export interface SequenceTemplate extends Pick<KernelSequence, "parameters" | "stepsBeforeChecks" | "inPlace"> {
  readonly steps: readonly ScheduledKernel<Size>[];
  /** The parameters that are symbolic, and their positions. `parameters` has the others. */
  readonly symbolicWords: readonly Size[];
  readonly symbolicPositions: readonly number[];
  readonly arenaBytes: Size;
  readonly buffers: readonly TemplateBuffer[];
  readonly outputs: readonly ScheduleOutput<Size>[];
}

export interface ScheduleTemplate extends SequenceTemplate, Pick<Schedule, "failures" | "prepacking"> {}

export function splitWords(
  words: readonly Size[],
): Pick<SequenceTemplate, "parameters" | "symbolicWords" | "symbolicPositions"> {
  const [parameters, symbolicPositions] = [new Int32Array(words.length), [] as number[]];
  for (let i = 0; i < words.length; i++) {
    const word = words[i];
    if (isSymbolic(word)) symbolicPositions.push(i);
    else parameters[i] = word;
  }
  return { parameters, symbolicPositions, symbolicWords: symbolicPositions.map((i) => words[i]) };
}

function instantiateBuffer(buffer: TemplateBuffer, binding: SizeBinding): ScheduleBuffer {
  if (buffer.kind === "result") return { kind: "result", dtype: buffer.dtype, size: binding.evaluate(buffer.size) };
  if (buffer.kind !== "sizeConstant") return buffer;
  const { build, sizes, dtype, shape } = buffer;
  return { kind: "constant", tensor: build(binding.evaluateAll(sizes), dtype, binding.evaluateAll(shape)) };
}

export function instantiate(template: SequenceTemplate, binding = NO_SYMBOLS): KernelSequence {
  const { symbolicWords, symbolicPositions } = template;
  const parameters = symbolicWords.length > 0 ? template.parameters.slice() : template.parameters;
  for (let i = 0; i < symbolicWords.length; i++) {
    const word = binding.evaluate(symbolicWords[i]);
    if (word !== (word | 0)) throw internal(`A kernel's parameter is ${word}.`);
    parameters[symbolicPositions[i]] = word;
  }

  const steps = template.steps.map(({ spec, kernel, parameterOffset, units, inOrder, work }) => ({
    spec,
    kernel,
    parameterOffset,
    units: binding.evaluate(units),
    inOrder,
    work: binding.evaluate(work),
  }));
  return {
    steps,
    parameters,
    arenaBytes: binding.evaluate(template.arenaBytes),
    buffers: template.buffers.map((buffer) => instantiateBuffer(buffer, binding)),
    outputs: template.outputs.map(({ buffer, dtype, shape }) => ({ buffer, dtype, shape: binding.evaluateAll(shape) })),
    stepsBeforeChecks: template.stepsBeforeChecks,
    inPlace: template.inPlace,
  };
}

export function instantiateSchedule(template: ScheduleTemplate, binding = NO_SYMBOLS): Schedule {
  const failures = template.failures.map(
    (fail): typeof fail =>
      (...args) =>
        binding.run(() => fail(...args)),
  );
  return Object.assign(instantiate(template, binding), {
    failures,
    prepacking: template.prepacking,
    template: binding === NO_SYMBOLS ? undefined : template,
  });
}
