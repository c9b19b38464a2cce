// Runs a loop. On the CPU its command list makes the iterations. The host makes those that need it: one that calls a
// host op, changes a shape, reaches outside a list's window, or fails.

import type { Machine } from "../backends/machine.ts";
import { usableGpu } from "../backends/placer.ts";
import { selection } from "../backends/selection.ts";
import { dtypes, isHandle, type TypedArray } from "../core/dtypes.ts";
import { handleOf, numbersOf, stringsOf } from "../core/elements.ts";
import { invalidArgument } from "../core/errors.ts";
import { transferToHost } from "../core/placement.ts";
import { shapesEqual } from "../core/shape.ts";
import { PAUSE, type Suspendable } from "../core/suspension.ts";
import type { HostTensor, TensorInfo } from "../core/tensor.ts";
import { listOf, TensorList } from "../ops/lists/tensor-list.ts";
import { variableOf } from "../ops/state/variables.ts";
import { VariableView } from "../ops/state/views.ts";
import type { Call } from "./call.ts";
import { bindVariables, runExecutable } from "./execute.ts";
import { type LinkedLoop, linkLoop } from "./linked-loop.ts";
import type { OpenWindow } from "./list-window.ts";
import type { Callee, Loop, Plan, Slot } from "./plan.ts";
import { project } from "./projections.ts";

/** The items in a window at first, and the fewest that are set aside for pushes. Each further run doubles them. */
const [FIRST_WINDOW, FIRST_PUSHES] = [1024, 16];
/** A run of fewer iterations did not repay opening its windows, so the host makes twice as many before the next. */
const WORTH_A_RUN = 8;

/** TensorFlow's truth: a scalar that is neither zero nor an empty string, or any other tensor that has elements. */
export function isTrue(tensor: HostTensor): boolean {
  const { dtype } = tensor;
  if (tensor.rank > 0) return tensor.size > 0;
  if (dtype === "string") return stringsOf(tensor)[0].length > 0;
  if (isHandle(dtype) || dtypes[dtype].width > 1) throw invalidArgument(`a ${dtype} scalar cannot be a condition.`);
  return numbersOf(tensor)[0] !== 0;
}

function listIn(tensor: HostTensor): TensorList | undefined {
  const handle = tensor.dtype === "variant" && tensor.rank === 0 ? handleOf(tensor) : undefined;
  return handle instanceof TensorList ? handle : undefined;
}

/** A list's items count as having the shape of its first, which opening a window checks. */
function infoOf(tensor: HostTensor): TensorInfo {
  const { dtype, dims: shape } = tensor;
  const list = listIn(tensor);
  const item = list && (list.at(0) ?? list.at(list.length - 1));
  return {
    dtype,
    shape,
    content: item ? { dtype: item.dtype, shape: item.dims } : isHandle(dtype) ? handleOf(tensor)?.content : undefined,
  };
}

const areSame = (a: TensorInfo, b: TensorInfo): boolean =>
  a.dtype === b.dtype &&
  shapesEqual(a.shape, b.shape) &&
  a.content?.dtype === b.content?.dtype &&
  shapesEqual(a.content?.shape ?? null, b.content?.shape ?? null);

interface Linkage {
  readonly machine: Machine;
  readonly infos: readonly TensorInfo[];
  readonly linked: LinkedLoop | undefined;
  /** How many iterations the loop made last time, as a guess at how many items it will push. */
  iterations: number;
}

const linkages = new WeakMap<Plan, Linkage>();
const lastLinkages = new WeakMap<Callee, Linkage>();

function* linkageFor(
  iteration: Callee,
  changing: readonly number[],
  variables: readonly HostTensor[],
): Suspendable<Linkage> {
  const [{ machine }, infos] = [selection(), variables.map(infoOf)];
  const last = lastLinkages.get(iteration);
  if (last?.machine === machine && infos.every((info, i) => areSame(info, last.infos[i]))) return last;
  const plan = yield* iteration.planFor(infos);
  let linkage = plan && linkages.get(plan);
  if (linkage?.machine !== machine) {
    linkage = { machine, infos, linked: plan && (yield* linkLoop(plan, infos, changing, machine)), iterations: 0 };
    if (plan) linkages.set(plan, linkage);
  }
  lastLinkages.set(iteration, linkage);
  return linkage;
}

/** The command list keeps its own copy of each variable that it assigns, and writes that back in one step. */
function mayAssign({ assigned, variables }: LinkedLoop, values: readonly HostTensor[]): boolean {
  if (assigned.length === 0) return true;
  const used = variables.filter(({ value }) => value).map(({ argument }) => variableOf(values[argument]));
  const areSet = assigned.every(({ argument }) => variableOf(values[argument]).initialized);
  return areSet && new Set(used).size === used.length && !VariableView.mustRepeatUpdates;
}

interface Progress {
  readonly iterations: number;
  readonly hasEnded: boolean;
  /** The buffers that the run made, by the loop variable that holds each. */
  readonly made: readonly (readonly [variable: number, storage: TypedArray])[];
}

/** One run of the command list. It updates `values`. `scalars` carries the last missed indices from run to run. */
function* runLinked(
  linkage: Linkage,
  values: HostTensor[],
  scalars: number[],
  growth: number,
  call: Call,
): Suspendable<Progress | undefined> {
  const { linked, machine } = linkage;
  if (!linked || !mayAssign(linked, values)) return undefined;
  const { executable, windows, carried, assigned } = linked;
  const operands = values.slice();
  const longest = windows.reduce((most, { variable }) => Math.max(most, listOf(values[variable]).length), 0);
  const pushes = growth * Math.max(FIRST_PUSHES, linkage.iterations || longest);
  const opened: OpenWindow[] = [];
  for (const window of windows) {
    const open = window.open(listOf(values[window.variable]), scalars, growth * FIRST_WINDOW, pushes, machine);
    if (!open) return undefined;
    [operands[window.variable], operands[window.flagsArgument]] = [open.rows, open.flags ?? open.rows];
    opened.push(open);
  }
  bindVariables(linked.variables, operands, scalars, call);
  scalars[linked.iterations] = 0;

  const results = yield* runExecutable(executable, operands, { scalars });
  const iterations = scalars[linked.iterations];
  for (const [k, { argument }] of iterations > 0 ? assigned.entries() : [])
    variableOf(values[argument]).write(results[carried.length + k]);

  const made: [number, TypedArray][] = [];
  for (const [k, variable] of carried.entries()) {
    values[variable] = results[k];
    made.push([variable, results[k].storage as TypedArray]);
  }
  for (const [k, window] of windows.entries()) {
    values[window.variable] = window.close(opened[k], scalars).toTensor();
    if (window.use.writes) made.push([window.variable, opened[k].rows.storage as TypedArray]);
  }
  return { iterations, hasEnded: scalars[linked.hasEnded] === 1, made };
}

/** `outputs` are the slots that the results will be in, where the loop is a step of the call's plan. */
export function* runLoop(
  loop: Loop,
  initial: readonly HostTensor[],
  call: Call,
  outputs?: readonly Slot[],
): Suspendable<HostTensor[]> {
  const { changing, hoisted } = loop;
  const [starts] = yield* loop.condition().run(initial, call.resources);
  yield* transferToHost([starts]);
  if (!isTrue(starts)) return initial.slice();

  const products: (TensorList | undefined)[] = [];
  for (const projection of hoisted?.projections ?? []) products.push(yield* project(projection, initial, call));
  const isHoisted = hoisted && products.every((list) => list !== undefined);
  const iteration = (isHoisted ? hoisted : loop).iteration();
  const values = isHoisted ? [...initial, ...products.map((list) => list.toTensor())] : initial.slice();

  let [count, growth, hostIterations] = [0, 1, 1];
  let last: { linkage: Linkage; scalars: number[] } | undefined;
  for (;;) {
    const linkage = usableGpu() ? undefined : yield* linkageFor(iteration, changing, values);
    if (linkage && last?.linkage !== linkage)
      last = { linkage, scalars: linkage.linked?.executable.linked.list.scalars.map(() => 0) ?? [] };
    const progress = linkage && (yield* runLinked(linkage, values, last?.scalars ?? [], growth, call));
    if (linkage && progress?.hasEnded) {
      linkage.iterations = count + progress.iterations;
      // After an iteration on the host, any result might hold any of these buffers.
      if (outputs && count === 0) {
        for (const [variable, storage] of progress.made) call.own(outputs[variable], storage);
        for (const list of products) if (list?.rows) call.own(-1, list.rows.storage as TypedArray);
      }
      return values.slice(0, initial.length);
    }
    if (progress) [count, growth] = [count + progress.iterations, 2 * growth];
    if (!progress || progress.iterations < WORTH_A_RUN) hostIterations *= 2;

    for (let left = hostIterations; left > 0; left--, count++) {
      const results = yield* iteration.run(values, call.resources);
      for (let k = 0; k < changing.length; k++) values[changing[k]] = results[k];
      const goesOn = results[changing.length];
      if (goesOn.isOnDevice) yield* transferToHost([goesOn]);
      if (!isTrue(goesOn)) return values.slice(0, initial.length);
      // A body may never suspend by itself, and the driver must still get its chance to stop the loop.
      yield PAUSE;
    }
  }
}
