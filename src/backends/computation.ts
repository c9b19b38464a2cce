import type { Target } from "../compiler/ir/target.ts";
import { type Program, topologicalOrder } from "../compiler/primitives.ts";
import { type Schedule, scheduleProgram } from "../compiler/schedule/schedule.ts";
import { canVectorize, isAlias } from "../compiler/vectorizable.ts";
import type { Incremental } from "../core/incremental.ts";
import type { Computation } from "./device.ts";

/** Up to this many element operations, the interpreter is done before a kernel would have been launched. */
const TINY_WORK = 256;

function workOf({ outputs }: Program): number {
  let work = 0;
  for (const value of topologicalOrder(outputs)) {
    if (value.primitive.kind === "contract") work += value.sources[0].size * value.shape[value.rank - 1];
    else if (value.primitive.kind === "reduce") work += value.sources[0].size;
    else if (value.primitive.kind === "custom") work += Math.max(value.size, value.sources[0].size);
    else if (value.primitive.kind !== "input" && value.primitive.kind !== "constant" && !isAlias(value))
      work += value.size;
  }
  return work;
}

/** A program that the CPU runs as vector code, or interprets where that is quicker or the only way. */
export function computationOf(program: Program, name: () => string): Computation {
  const schedules = new Map<Target, Incremental<Schedule>>();
  const schedule = (target: Target): Incremental<Schedule> =>
    schedules.get(target) ??
    (schedules.set(target, scheduleProgram(program, target)).get(target) as Incremental<Schedule>);
  const isCompiled = workOf(program) > TINY_WORK && canVectorize(program.outputs);
  return { name, program: () => program, schedule: isCompiled ? schedule : undefined };
}
