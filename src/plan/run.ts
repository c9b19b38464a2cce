// Runs a plan. On the CPU, each region runs as one command list, and JavaScript does only the host steps between them.
// On a GPU, JavaScript walks all the steps, since each only queues kernels.

import { launch } from "../backends/device.ts";
import type { Machine } from "../backends/machine.ts";
import { noteCpuPlacement, Placeable, usableGpu } from "../backends/placer.ts";
import { selection } from "../backends/selection.ts";
import { scalarOf } from "../core/elements.ts";
import { blame, invalidArgument, resourceExhausted } from "../core/errors.ts";
import { onCpu, transferToHost } from "../core/placement.ts";
import { formatShape, shapesCompatible } from "../core/shape.ts";
import { PAUSE, type Suspendable, wrapSteps } from "../core/suspension.ts";
import type { HostTensor } from "../core/tensor.ts";
import { listOf } from "../ops/lists/tensor-list.ts";
import type { Resources } from "../ops/resources.ts";
import { variableOf } from "../ops/state/variables.ts";
import type { Call } from "./call.ts";
import { isTrue, runLoop } from "./loops.ts";
import type { BranchStep, HostStep, LaunchStep, LoopStep, NodeStep, Plan, Wiring } from "./plan.ts";
import { fitsRegion, linkRegion, type Region, runRegion } from "./regions.ts";

/** Each plan's regions on each CPU back end, by their first step. They are linked when they are first reached. */
const regions = new WeakMap<Plan, Map<Machine, (Region | null | undefined)[]>>();
const placeables = new WeakMap<LaunchStep, Placeable>();
/** The result of each plan's VarHandleOp steps. A name stands for one variable for as long as its `Resources` live. */
const handles = new WeakMap<Resources, WeakMap<Plan, HostTensor[]>>();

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

function located(step: NodeStep, cause: unknown): unknown {
  const isOverflow = cause instanceof RangeError && cause.message.includes("call stack");
  if (isOverflow) return step.locate(resourceExhausted("Functions call one another too deeply.", { cause }));
  const { op } = step.node;
  // What a function raises has been blamed on one of its own nodes.
  return step.locate(op.definition.asyncKernel ? cause : blame(cause, op.name));
}

function handlesOf(plan: Plan, resources: Resources): HostTensor[] {
  const known = handles.get(resources)?.get(plan);
  if (known) return known;
  handles.set(resources, (handles.get(resources) ?? new WeakMap()).set(plan, []));
  return handlesOf(plan, resources);
}

/** Makes a step's access to a variable or a list, and says whether it could. Anything unusual is left to the op. */
function access(step: HostStep, call: Call, isOnGpu: boolean): boolean {
  const { slots } = call;
  const { inputs, outputs } = step;
  const handle = slots[inputs[0]] as HostTensor;
  if (step.access === "read") {
    const variable = variableOf(handle);
    const value = isOnGpu ? variable.read() : call.borrow(outputs[0], variable);
    if (!shapesCompatible(value.dims, step.shapes[0])) return false;
    slots[outputs[0]] = value;
    return true;
  }
  if (step.access === "assign") {
    const value = slots[inputs[1]] as HostTensor;
    if (value.checks) return false;
    variableOf(handle).write(value, call.leaseOf(inputs[1]));
    return true;
  }
  const index = step.access === "getItem" ? slots[inputs[1]] : undefined;
  const item = index && !index.isOnDevice ? listOf(handle).at(scalarOf(index)) : undefined;
  if (!item || item.dtype !== step.node.attrs.element_dtype || !shapesCompatible(item.dims, step.shapes[0]))
    return false;
  slots[outputs[0]] = item;
  return true;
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

/**
 * Makes the accesses that start at a step, and gives the index of the first step that is left. They copy nothing, and a
 * pause among a function's assignments would show half an update.
 */
function runAccesses(plan: Plan, start: number, call: Call, isOnGpu: boolean): number {
  const { steps } = plan;
  const { resources, slots } = call;
  let found: HostTensor[] | undefined;
  for (let i = start; i < steps.length; i++) {
    const step = steps[i];
    if (step.kind !== "host" || step.access === undefined) return i;
    try {
      if (step.access === "findVariable") {
        const { node } = step;
        found ??= handlesOf(plan, resources);
        found[i] ??= node.op.run([], node.attrs, { resources, node })[0];
        slots[step.outputs[0]] = found[i];
      } else if (!access(step, call, isOnGpu)) return i;
    } catch (error) {
      throw located(step, error);
    }
    release(step, call);
  }
  return steps.length;
}

export function* runPlan(plan: Plan, call: Call): Suspendable<void> {
  const { steps, constants, copies } = plan;
  const isOnGpu = usableGpu() !== undefined;
  call.plans.push(plan);
  for (let i = 0; i < constants.length; i++) call.slots[constants[i][0]] = constants[i][1];

  for (let i = runAccesses(plan, 0, call, isOnGpu); i < steps.length; i = runAccesses(plan, i + 1, call, isOnGpu)) {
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
