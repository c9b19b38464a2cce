// Runs a plan. On the CPU, each region runs as one command list, and JavaScript does only the host steps between them.
// On a GPU, JavaScript walks all the steps, since each only queues kernels.

import { launch } from "../backends/device.ts";
import type { Machine } from "../backends/machine.ts";
import { noteCpuPlacement, Placeable, usableGpu } from "../backends/placer.ts";
import { selection } from "../backends/selection.ts";
import { scalarOf } from "../core/elements.ts";
import { invalidArgument } from "../core/errors.ts";
import { onCpu, transferToHost } from "../core/placement.ts";
import { formatShape, shapesCompatible } from "../core/shape.ts";
import { PAUSE, type Suspendable, wrapSteps } from "../core/suspension.ts";
import type { HostTensor } from "../core/tensor.ts";
import type { Resources } from "../ops/resources.ts";
import { Accesses } from "./accesses.ts";
import type { Call } from "./call.ts";
import { located } from "./execute.ts";
import { isTrue, runLoop } from "./loops.ts";
import type { BranchStep, HostStep, LaunchStep, LoopStep, NodeStep, Plan, Wiring } from "./plan.ts";
import { fitsRegion, linkRegion, type Region, runRegion } from "./regions.ts";

/** Each plan's regions on each CPU back end, by their first step. They are linked when they are first reached. */
const regions = new WeakMap<Plan, Map<Machine, (Region | null | undefined)[]>>();
const placeables = new WeakMap<LaunchStep, Placeable>();

function regionsOf(plan: Plan, machine: Machine): (Region | null | undefined)[] {
  const known = regions.get(plan)?.get(machine);
  if (known) return known;
  regions.set(plan, new Map(regions.get(plan)).set(machine, []));
  return regionsOf(plan, machine);
}

/** Compiled code trusts the shapes that were planned, and those may rest on what a file declared. */
function checkShapes(results: HostTensor[], { shapes }: NodeStep): HostTensor[] {
  for (let i = 0; i < results.length; i++) {
    const { dims } = results[i];
    if (!shapesCompatible(dims, shapes[i]))
      throw invalidArgument(
        `output ${i} has shape ${formatShape(dims)}, but was inferred as ${formatShape(shapes[i])}.`,
      );
  }
  return results;
}

/** Whether a kernel in plain JavaScript may take long over it. One string can hold a whole image. */
const isLarge = (tensor: HostTensor): boolean =>
  tensor.isOnDevice || tensor.storage.length >= 4096 || tensor.dtype === "string";

function* callOp(
  { node, isPinned }: NodeStep,
  operands: readonly HostTensor[],
  resources: Resources,
): Suspendable<HostTensor[]> {
  const { op, attrs } = node;
  const site = { resources, node };
  if (operands.some(isLarge)) yield PAUSE;
  if (!op.definition.asyncKernel && !op.mayWait(operands)) return op.run(operands, attrs, site);
  const work = op.work(operands, attrs, site);
  return yield* isPinned && !op.definition.carries ? wrapSteps(work, onCpu) : work;
}

function* runBranch(
  step: BranchStep,
  [selector, ...operands]: readonly HostTensor[],
  call: Call,
): Suspendable<HostTensor[]> {
  yield* transferToHost([selector]);
  const index = step.selector === "condition" ? Number(!isTrue(selector)) : scalarOf(selector);
  const branch = step.branches[index] ?? step.branches[step.branches.length - 1];
  return yield* branch().run(operands, call.resources);
}

function* runNode(step: HostStep | BranchStep | LoopStep, call: Call): Suspendable<HostTensor[]> {
  const operands = call.read(step.inputs);
  try {
    if (step.kind === "host") return checkShapes(yield* callOp(step, operands, call.resources), step);
    return checkShapes(
      yield* step.kind === "loop"
        ? runLoop(step.loop(), operands, call, step.outputs)
        : runBranch(step, operands, call),
      step,
    );
  } catch (error) {
    throw located(step, error);
  }
}

function runLaunch(step: LaunchStep, call: Call): Suspendable<HostTensor[]> {
  if (!placeables.has(step)) placeables.set(step, new Placeable(step.computation));
  return launch((placeables.get(step) as Placeable).place(), call.read(step.inputs));
}

function release({ releases }: Wiring, { slots }: Call): void {
  for (let i = 0; i < releases.length; i++) slots[releases[i]] = undefined;
}

function finish(step: Wiring, call: Call, results: readonly HostTensor[]): void {
  for (let i = 0; i < results.length; i++) call.slots[step.outputs[i]] = results[i];
  release(step, call);
}

export function* runPlan(plan: Plan, call: Call): Suspendable<void> {
  const { steps, constants, copies } = plan;
  const isOnGpu = usableGpu() !== undefined;
  call.plans.push(plan);
  for (let i = 0; i < constants.length; i++) call.slots[constants[i][0]] = constants[i][1];

  const accesses = Accesses.of(plan);
  for (let i = accesses.run(0, call, isOnGpu); i < steps.length; i = accesses.run(i + 1, call, isOnGpu)) {
    const step = steps[i];
    const machine = isOnGpu || step.kind === "host" ? undefined : selection().machine;
    const linked = machine && regionsOf(plan, machine);
    if (linked && linked[i] === undefined) linked[i] = yield* linkRegion(plan, i, call, machine);
    const region = linked?.[i];
    if (region && fitsRegion(region, call)) {
      if (step.kind === "launch") noteCpuPlacement(step.computation.name);
      yield* runRegion(region, call);
      release(region, call);
      i += region.stepCount - 1;
    } else finish(step, call, yield* step.kind === "launch" ? runLaunch(step, call) : runNode(step, call));
  }
  for (let i = 0; i < copies.length; i++) call.slots[copies[i][0]] = call.slots[copies[i][1]];
}
