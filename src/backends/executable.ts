// Makes a program of primitives callable.

import { type Executable, interpret } from "../compiler/interpreter/interpret.ts";
import { type Program, topologicalOrder } from "../compiler/primitives.ts";
import { NO_FAULT } from "../compiler/schedule/legalize.ts";
import { makePlan, type Plan, type PlanOutput } from "../compiler/schedule/plan.ts";
import { canVectorize, isAlias } from "../compiler/vectorizable.ts";
import { checkElementCount, dtypes, reinterpretStorage, type TypedArray } from "../core/dtypes.ts";
import { HostTensor } from "../core/tensor.ts";
import type { Machine } from "./machine.ts";
import { selection } from "./selection.ts";

export type { Executable };

/** Up to this many element operations, the interpreter is done before a kernel would have been launched. */
const TINY_WORK = 256;

/** The plan's outputs from the storage of its buffers, once its checks have passed. */
export function collectOutputs(plan: Plan, buffers: readonly TypedArray[]): HostTensor[] {
  const read = ({ buffer, dtype, shape }: PlanOutput): HostTensor => {
    const storage = buffers[buffer];
    return new HostTensor(
      dtype,
      shape,
      storage.constructor === dtypes[dtype].array ? storage : reinterpretStorage(storage, dtype),
    );
  };
  for (const { position, culprit, fail } of plan.checks) {
    const at = read(position).storage[0] as number;
    if (at !== NO_FAULT) throw fail(read(culprit), at);
  }
  return plan.outputs.map(read);
}

/** The program as vector code. Every value in it must be vectorisable. */
export function compile(program: Program): Executable {
  let planned: { machine: Machine; plan: Plan } | undefined;
  return (inputs) => {
    const { machine, threads } = selection();
    if (planned?.machine !== machine) planned = { machine, plan: makePlan(program, machine.target) };
    const { plan } = planned;
    const buffers = plan.buffers.map((buffer) => {
      if (buffer.kind === "result") checkElementCount(buffer.size);
      if (buffer.kind === "result") return machine.allocate(buffer.dtype, buffer.size);
      return (buffer.kind === "input" ? inputs[buffer.index] : buffer.tensor).storage as TypedArray;
    });
    if (plan.steps.length > 0) machine.run(plan, buffers, threads);
    return collectOutputs(plan, buffers);
  };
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
