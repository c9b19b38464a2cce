// A region is a run of a plan's steps that needs no host op. On the CPU it is linked into one command list.

import type { CpuExecutable, RunOptions } from "../backends/executable.ts";
import { extentOf, resize } from "../backends/linker.ts";
import type { Machine } from "../backends/machine.ts";
import type { TypedArray } from "../core/dtypes.ts";
import { shapesEqual } from "../core/shape.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { HostTensor } from "../core/tensor.ts";
import { variableOf } from "../ops/state/variables.ts";
import type { Call } from "./call.ts";
import { bindVariables } from "./execute.ts";
import { type Linkable, type LinkedVariable, PlanLinker, type TensorOperand } from "./link.ts";
import type { LaunchStep, Plan, PlanStep, Slot, Wiring } from "./plan.ts";

/** Linking a branch compiles all its arms, though only one may ever run. Outside a loop, that pays only for small ones. */
const MAX_BRANCH_NODES = 64;

export interface Region extends Wiring {
  readonly stepCount: number;
  readonly executable: CpuExecutable;
  readonly variables: readonly LinkedVariable[];
  /** For each output, whether its buffer is new and belongs to it alone. */
  readonly isNew: readonly boolean[];
  /** The handles that a loop passes through, each with the slot that it came from. */
  readonly passed: readonly (readonly [slot: Slot, source: Slot])[];
  /** The inputs that are variables' values and may be updated in place, with the slots of their handles. */
  readonly updated: ReadonlyMap<number, Slot>;
}

const mayLink = (step: PlanStep): boolean =>
  step.kind === "branch"
    ? step.branches.every((branch) => branch().nodeCount <= MAX_BRANCH_NODES)
    : step.kind !== "host";

/**
 * The updates of the form "read, launch, assign", in which only the launch sees the old value and nothing can come
 * between it and the assignment. Each gives the slots of the old value and of the handle, by the slot of the new value.
 */
function updatesBy({ steps }: Plan, launch: LaunchStep): Map<Slot, { old: Slot; handle: Slot }> {
  const updates = new Map<Slot, { old: Slot; handle: Slot }>();
  const position = steps.indexOf(launch);
  const isAccess = (step: PlanStep | undefined, access: string): boolean =>
    step?.kind === "host" && step.access === access;
  if (!isAccess(steps[position + 1], "assign")) return updates;
  const [reads, used] = [new Map<Slot, Slot>(), new Set<Slot>()];
  for (const step of steps.slice(0, position)) {
    if (isAccess(step, "read")) reads.set(step.inputs[0], step.outputs[0]);
    for (const slot of step.inputs) used.add(slot);
  }
  const released = new Set(launch.releases);
  for (let i = position + 1; isAccess(steps[i], "assign"); i++) {
    const [handle, value] = steps[i].inputs;
    const old = reads.get(handle);
    if (old !== undefined && released.has(old) && !used.has(old)) updates.set(value, { old, handle });
    reads.delete(handle);
  }
  return updates;
}

/** Links all these steps, or gives how many of them could be. `call` has their inputs, which tell their types. */
function* link(plan: Plan, steps: readonly PlanStep[], call: Call, machine: Machine): Suspendable<Region | number> {
  const links = new PlanLinker(machine);
  const releases = steps.flatMap((step) => step.releases);
  const released = new Set(releases);
  const updates = steps.length === 1 && steps[0].kind === "launch" ? updatesBy(plan, steps[0]) : undefined;
  const [slots, inputs, updated] = [[] as Linkable[], [] as Slot[], new Map<number, Slot>()];

  for (const [count, step] of steps.entries()) {
    const invariant = new Set(step.kind === "launch" ? step.computation.invariantInputs : []);
    for (const [i, slot] of step.inputs.entries())
      slots[slot] ??= links.argument(inputs.push(slot) - 1, (call.slots[slot] as HostTensor).info(), invariant.has(i));
    const isLinked = yield* links.steps([step], slots, {
      destination({ outputs }, output, type, overwritable) {
        if (released.has(outputs[output])) return undefined;
        const update = updates?.get(outputs[output]);
        const input = overwritable.find((i) => step.inputs[i] === update?.old);
        if (update && input !== undefined) updated.set(input, update.handle);
        return links.linker.result(extentOf(type), input);
      },
    });
    if (!isLinked) return count;
  }

  const kept = steps.flatMap((step) => step.outputs).filter((slot) => !released.has(slot));
  const outputs = kept.filter((slot) => slots[slot].kind === "tensor");
  const executable = links.linker.finish(outputs.map((slot) => slots[slot] as TensorOperand));
  const { sources, outputs: tensors } = executable.linked;
  const holders = sources.map(() => 0);
  for (const { buffer } of tensors) holders[buffer]++;
  return {
    inputs,
    outputs,
    releases,
    stepCount: steps.length,
    executable,
    variables: links.variables,
    isNew: tensors.map(({ buffer }) => sources[buffer].kind === "result" && holders[buffer] === 1),
    passed: kept.flatMap((slot) =>
      slots[slot].kind === "tensor"
        ? []
        : [[slot, inputs.find((input) => slots[input] === slots[slot]) ?? -1] as const],
    ),
    updated,
  };
}

/** The regions that are one launch, by the template of its schedule, which belongs to one step and one back end. */
const resizable = new WeakMap<object, Region>();

/** The longest region that starts at a step, or `null` if that step needs the host. */
export function* linkRegion(plan: Plan, start: number, call: Call, machine: Machine): Suspendable<Region | null> {
  let end = start;
  while (end < plan.steps.length && mayLink(plan.steps[end])) end++;
  const first = plan.steps[start];
  const scheduling = end === start + 1 && first.kind === "launch" && first.computation.schedule?.(machine.target);
  const schedule = scheduling ? yield* scheduling.get() : undefined;
  const known = schedule?.template && resizable.get(schedule.template);
  if (known) return { ...known, executable: known.executable.resized(resize(known.executable.linked, schedule)) };
  while (end > start) {
    const linked = yield* link(plan, plan.steps.slice(start, end), call, machine);
    if (typeof linked !== "number") {
      const isResizable = linked.executable.linked.scheduleSources && linked.outputs.length === first.outputs.length;
      if (schedule?.template && isResizable) resizable.set(schedule.template, linked);
      return linked;
    }
    end = start + linked;
  }
  return null;
}

/** A plan fixes the shapes of its tensors, but not always which variable a handle stands for. */
export const fitsRegion = ({ variables, inputs }: Region, { slots }: Call): boolean =>
  variables.every(({ argument, content, value }) => {
    const given = value && slots[inputs[argument]]?.info().content;
    return !value || (given?.dtype === content.dtype && shapesEqual(given.shape, content.shape));
  });

/** Puts the values of the region's variables among its operands, and gives the options for its run. */
export function bindRegion(region: Region, operands: HostTensor[], call: Call): RunOptions | undefined {
  const { executable, inputs, variables, updated } = region;
  if (variables.length === 0 && updated.size === 0) return undefined;
  const scalars = executable.linked.list.scalars.map(() => 0);
  bindVariables(variables, operands, scalars, call);
  const isDonated = (input: number): boolean =>
    variableOf(call.slots[updated.get(input) as Slot] as HostTensor).donate(call.leaseOf(inputs[input]));
  return { scalars, isDonated };
}

export function finishRegion(region: Region, results: readonly HostTensor[], call: Call): void {
  const { outputs, isNew, passed } = region;
  for (let i = 0; i < outputs.length; i++) if (isNew[i]) call.own(outputs[i], results[i].storage as TypedArray);
  for (let i = 0; i < passed.length; i++) call.slots[passed[i][0]] = call.slots[passed[i][1]];
  call.finish(region, results, region.stepCount);
}
