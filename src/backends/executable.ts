// Makes a program of primitives callable.

import { type Executable, interpret } from "../compiler/interpreter/interpret.ts";
import { type Program, topologicalOrder } from "../compiler/primitives.ts";
import { NO_FAULT } from "../compiler/schedule/legalize.ts";
import { makePlan, type Plan, type PlanBuffer, type Schedule, type Setup } from "../compiler/schedule/plan.ts";
import { canVectorize, isAlias } from "../compiler/vectorizable.ts";
import { dtypes, reinterpretStorage, type TypedArray } from "../core/dtypes.ts";
import { indicesUpTo } from "../core/shape.ts";
import { HostTensor } from "../core/tensor.ts";
import type { Machine } from "./machine.ts";
import { findPrepared } from "./prepared.ts";
import { selection } from "./selection.ts";

export type { Executable };

/** Up to this many element operations, the interpreter is done before a kernel would have been launched. */
const TINY_WORK = 256;

function outputsOf({ outputs }: Schedule, buffers: readonly TypedArray[]): HostTensor[] {
  return outputs.map(({ buffer, dtype, shape }) => {
    const storage = buffers[buffer];
    return new HostTensor(
      dtype,
      shape,
      storage.constructor === dtypes[dtype].array ? storage : reinterpretStorage(storage, dtype),
    );
  });
}

/** The program's outputs from the storage of its plan's buffers, once its checks have passed. */
export function collectOutputs(plan: Plan, buffers: readonly TypedArray[]): HostTensor[] {
  const outputs = outputsOf(plan, buffers);
  const evidence = outputs.splice(outputs.length - 2 * plan.failures.length);
  for (const [i, fail] of plan.failures.entries()) {
    const position = evidence[2 * i].storage[0] as number;
    if (position !== NO_FAULT) throw fail(evidence[2 * i + 1], position);
  }
  return outputs;
}

function storageOf(
  buffer: PlanBuffer,
  inputs: readonly HostTensor[],
  prepared: readonly TypedArray[] = [],
): TypedArray {
  if (buffer.kind === "prepared") return prepared[buffer.index];
  if (buffer.kind !== "result")
    return (buffer.kind === "input" ? inputs[buffer.index] : buffer.tensor).storage as TypedArray;
  return selection().machine.allocate(buffer.dtype, buffer.size);
}

/** Gives the storage of the schedule's buffers. */
function run(schedule: Schedule, inputs: readonly HostTensor[], prepared?: readonly TypedArray[]): TypedArray[] {
  const { machine, threads } = selection();
  const buffers = schedule.buffers.map((buffer) => storageOf(buffer, inputs, prepared));
  if (schedule.steps.length > 0) machine.run(schedule, buffers, threads);
  return buffers;
}

function runSetup(setup: Setup, inputs: readonly HostTensor[]): TypedArray[] {
  const ingredients = setup.recipes.map((recipe) => recipe.ingredients.map((buffer) => storageOf(buffer, inputs)));
  return findPrepared(setup, ingredients, () => {
    const schedule = setup.schedule();
    const buffers = run(schedule, inputs);
    return schedule.outputs.map(({ buffer }) => buffers[buffer]);
  });
}

/** The program as vector code, planned for the back end that runs when it is called. All its values must be vectorisable. */
export function compile(program: Program): Executable & { plan(): Plan } {
  const steady = new Set(program.steadyInputs);
  const steadyIndices = indicesUpTo(program.inputs.length).filter((i) => steady.has(program.inputs[i]));
  let planned: { machine: Machine; plan: Plan } | undefined;
  let ready: { weights: readonly unknown[]; prepared: TypedArray[] } | undefined;

  const currentPlan = (): Plan => {
    const { machine } = selection();
    if (planned?.machine !== machine)
      [planned, ready] = [{ machine, plan: makePlan(program, machine.target) }, undefined];
    return planned.plan;
  };
  const executable: Executable = (inputs) => {
    const plan = currentPlan();
    if (plan.setup && !ready?.weights.every((storage, i) => storage === inputs[steadyIndices[i]].storage)) {
      ready = { weights: steadyIndices.map((i) => inputs[i].storage), prepared: runSetup(plan.setup, inputs) };
    }
    return collectOutputs(plan, run(plan, inputs, ready?.prepared));
  };
  return Object.assign(executable, { plan: currentPlan });
}

function workOf({ outputs }: Program): number {
  let work = 0;
  for (const value of topologicalOrder(outputs)) {
    if (value.primitive.kind === "contract") work += value.sources[0].size * value.shape[value.rank - 1];
    else if (value.primitive.kind === "reduce") work += value.sources[0].size;
    else if (value.primitive.kind !== "input" && value.primitive.kind !== "constant" && !isAlias(value))
      work += value.size;
  }
  return work;
}

/** The program as vector code, or in plain JavaScript where that is quicker or the only way. */
export function prepare(program: Program): Executable {
  return workOf(program) > TINY_WORK && canVectorize(program.outputs) ? compile(program) : interpret(program);
}
