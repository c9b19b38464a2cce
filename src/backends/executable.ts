// Makes a program of primitives callable.

import { type Executable, interpret } from "../compiler/interpreter/interpret.ts";
import { type Program, topologicalOrder } from "../compiler/primitives.ts";
import { NO_FAULT } from "../compiler/schedule/legalize.ts";
import { type Repetition, repeatPlan } from "../compiler/schedule/repeat.ts";
import {
  type KernelSequence,
  type Prepacking,
  type Schedule,
  type ScheduleBuffer,
  scheduleProgram,
} from "../compiler/schedule/schedule.ts";
import { canVectorize, isAlias } from "../compiler/vectorizable.ts";
import { dtypes, reinterpretStorage, type TypedArray } from "../core/dtypes.ts";
import type { Incremental } from "../core/incremental.ts";
import { indicesUpTo } from "../core/shape.ts";
import { runLater, runNow, type Suspendable, type Suspension, suspend } from "../core/suspension.ts";
import { HostTensor } from "../core/tensor.ts";
import type { Extent, Machine } from "./machine.ts";
import { findPrepacked } from "./prepacked.ts";
import { type Selection, selection } from "./selection.ts";

export type { Executable };

/** Up to this many element operations, the interpreter is done before a kernel would have been launched. */
const TINY_WORK = 256;

/** In cycles for each thread: about 2 ms, of which handing a plan to a worker and hearing back costs a twentieth. */
const WORTH_HANDING_OFF = 6_000_000;

/** The least work, in cycles for each thread, that an awaited run takes off the calling thread. */
export const handOff = { leastWork: WORTH_HANDING_OFF };

function outputsOf({ outputs }: KernelSequence, buffers: readonly TypedArray[]): HostTensor[] {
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
export function collectOutputs(plan: Schedule, buffers: readonly TypedArray[]): HostTensor[] {
  const outputs = outputsOf(plan, buffers);
  const evidence = outputs.splice(outputs.length - 2 * plan.failures.length);
  for (const [i, fail] of plan.failures.entries()) {
    const position = evidence[2 * i].storage[0] as number;
    if (position !== NO_FAULT) throw fail(evidence[2 * i + 1], position);
  }
  return outputs;
}

function givenStorage(buffer: ScheduleBuffer, inputs: readonly HostTensor[]): TypedArray {
  return (buffer.kind === "constant" ? buffer.tensor : inputs[(buffer as { index: number }).index])
    .storage as TypedArray;
}

/** That of a result is new. */
function storageFor(
  buffer: ScheduleBuffer,
  machine: Machine,
  inputs: readonly HostTensor[],
  prepacked: readonly TypedArray[] = [],
): TypedArray {
  if (buffer.kind === "result") return machine.allocate(buffer.dtype, buffer.size);
  return buffer.kind === "prepacked" ? prepacked[buffer.index] : givenStorage(buffer, inputs);
}

const isHeavy = ({ steps, turns = 1 }: KernelSequence, threads: number): boolean =>
  turns * steps.reduce((sum, { work }) => sum + work, 0) >= handOff.leastWork * threads;

/** Runs a schedule. Whoever awaits this holds the machine's lock. */
function* run(
  schedule: KernelSequence,
  buffers: readonly TypedArray[],
  { machine, threads }: Selection,
): Suspendable<void> {
  if (schedule.steps.length === 0) return;
  yield* suspend({
    what: "A plan",
    now: () => machine.run(schedule, buffers, threads),
    later: isHeavy(schedule, threads) ? (signal) => machine.runAwaited(schedule, buffers, threads, signal) : undefined,
  });
}

function runPrepacking(
  prepacking: Prepacking,
  inputs: readonly HostTensor[],
  chosen: Selection,
): Suspendable<TypedArray[]> {
  const dependencies = prepacking.cacheKeys.map((cacheKey) =>
    cacheKey.dependencies.map((buffer) => givenStorage(buffer, inputs)),
  );
  return findPrepacked(prepacking, dependencies, function* (missing) {
    const schedule = yield* prepacking.scheduleFor(missing).get();
    const kept = schedule.outputs.map(({ buffer }) => buffer);
    const lasting = chosen.machine.allocateLasting(kept.map((buffer) => schedule.buffers[buffer] as Extent));
    const places = new Map(kept.map((buffer, i) => [buffer, lasting[i]]));
    const buffers = schedule.buffers.map((buffer, i) => places.get(i) ?? storageFor(buffer, chosen.machine, inputs));
    yield* run(schedule, buffers, chosen);
    return lasting;
  });
}

const repeated = (plan: Schedule, repetition?: Repetition): Schedule =>
  repetition ? repeatPlan(plan, repetition) : plan;

export interface Compiled extends Executable {
  plan(): Schedule;
  /** A call as a step of suspendable work. Awaited, a heavy one runs off the event loop. */
  step(inputs: readonly HostTensor[], repetition?: Repetition): Suspension<HostTensor[]>;
}

/** The program as vector code, planned for the back end that runs when it is called. All its values must be vectorisable. */
export function compile(program: Program): Compiled {
  let planned: { machine: Machine; plan: Incremental<Schedule> } | undefined;
  const invariantIndices = indicesUpTo(program.inputs.length).filter((i) =>
    program.invariantInputs?.includes(program.inputs[i]),
  );
  return withWeights(invariantIndices, ({ machine }) => {
    if (planned?.machine !== machine) planned = { machine, plan: scheduleProgram(program, machine.target) };
    return planned.plan;
  });
}

/** Keeps what the plan's prepacking made from the weights of the last call. */
export function withWeights(
  invariantIndices: readonly number[],
  planFor: (chosen: Selection) => Incremental<Schedule>,
): Compiled {
  let ready: { prepacking: Schedule["prepacking"]; weights: readonly unknown[]; prepacked: TypedArray[] } | undefined;

  const needsPrepacking = (plan: Schedule, inputs: readonly HostTensor[]): boolean =>
    plan.prepacking !== undefined &&
    !(
      ready?.prepacking === plan.prepacking &&
      ready.weights.every((storage, i) => storage === inputs[invariantIndices[i]].storage)
    );

  function* work(plan: Schedule, inputs: readonly HostTensor[], chosen: Selection): Suspendable<HostTensor[]> {
    if (needsPrepacking(plan, inputs)) {
      const prepacked = yield* runPrepacking(plan.prepacking as Prepacking, inputs, chosen);
      ready = { prepacking: plan.prepacking, weights: invariantIndices.map((i) => inputs[i].storage), prepacked };
    }
    const buffers = plan.buffers.map((buffer) => storageFor(buffer, chosen.machine, inputs, ready?.prepacked));
    yield* run(plan, buffers, chosen);
    return collectOutputs(plan, buffers);
  }

  const runPlan = (plan: Schedule, inputs: readonly HostTensor[], chosen: Selection): HostTensor[] => {
    if (needsPrepacking(plan, inputs)) return runNow(work(plan, inputs, chosen));
    // The same without a generator, which would be much of the cost of a small eager op.
    const buffers = plan.buffers.map((buffer) => storageFor(buffer, chosen.machine, inputs, ready?.prepacked));
    if (plan.steps.length > 0) chosen.machine.run(plan, buffers, chosen.threads);
    return collectOutputs(plan, buffers);
  };

  const now = (inputs: readonly HostTensor[], repetition?: Repetition): HostTensor[] => {
    const chosen = selection();
    return runPlan(repeated(planFor(chosen).now(), repetition), inputs, chosen);
  };

  const later = async (inputs: readonly HostTensor[], repetition?: Repetition, signal?: AbortSignal) => {
    const chosen = selection();
    const planning = planFor(chosen);
    const plan = repeated(planning.isDone ? planning.now() : await runLater(planning.get(), signal), repetition);
    const invariantSize = invariantIndices.reduce((sum, i) => sum + inputs[i].size, 0);
    const mayPackMuch = needsPrepacking(plan, inputs) && invariantSize >= WORTH_HANDING_OFF;
    if (!mayPackMuch && !isHeavy(plan, chosen.threads)) return runPlan(plan, inputs, chosen);
    return chosen.machine.lock.run(() => runLater(work(plan, inputs, chosen), signal), signal);
  };

  return Object.assign((inputs: readonly HostTensor[]) => now(inputs), {
    plan: () => planFor(selection()).now(),
    step: (inputs: readonly HostTensor[], repetition?: Repetition) => ({
      what: "A compiled segment",
      now: () => now(inputs, repetition),
      later: (signal?: AbortSignal) => later(inputs, repetition, signal),
    }),
  });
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
