// A loop as one command list, with its accesses to lists and its assignments to variables. An iteration commits those
// only at its end, so a run can always stop between two iterations and leave the next one to the host. It does that with
// an iteration that fails, too: the host then makes the assignments that come before the error, and reports it.

import type { FrameRegister } from "../backends/commands/list.ts";
import type { CpuExecutable } from "../backends/executable.ts";
import type { Buffer, LinkedOperand, TensorType } from "../backends/linker.ts";
import type { Machine } from "../backends/machine.ts";
import type { Target } from "../compiler/ir/target.ts";
import { type DType, dtypes } from "../core/dtypes.ts";
import { isFullyKnown, type Shape } from "../core/shape.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { TensorInfo } from "../core/tensor.ts";
import {
  asTensor,
  type Carried,
  carriedDestination,
  fitsCarried,
  type Linkable,
  type LinkedVariable,
  PlanLinker,
  sourceOf,
  type TensorOperand,
} from "./link.ts";
import { type ListUse, ListWindow } from "./list-window.ts";
import type { HostStep, LaunchStep, Plan, Slot, StateAccess } from "./plan.ts";

/** A version of a list within one iteration. */
interface LinkedList {
  readonly kind: "list";
  readonly window: ListWindow;
  readonly length: FrameRegister;
  /** The items that were written since the iteration began, with their positions in the window. */
  readonly writes: readonly { readonly position: FrameRegister; readonly row: Buffer; readonly item: LinkedOperand }[];
}

type Value = Linkable<LinkedList>;

export interface LinkedLoop {
  /** It gives the last values of the `carried` loop variables, and then those of the `assigned` variables. */
  readonly executable: CpuExecutable;
  readonly carried: readonly number[];
  readonly assigned: readonly LinkedVariable[];
  readonly variables: readonly LinkedVariable[];
  readonly windows: readonly ListWindow[];
  /** The scalars in which a run leaves how many iterations it made, and whether the loop has ended. */
  readonly iterations: number;
  readonly hasEnded: number;
}

const LIST_ACCESSES: readonly (StateAccess | undefined)[] = ["getItem", "setItem", "pushItem", "popItem", "listLength"];
const CHANGES: readonly (StateAccess | undefined)[] = ["setItem", "pushItem", "popItem"];

/** The accesses to the list or the variable in a slot, and to the list's later versions. */
function accessesTo({ steps }: Plan, slot: Slot): HostStep[] {
  const versions = new Set([slot]);
  return steps.filter((step): step is HostStep => {
    if (step.kind !== "host" || !step.access || !versions.has(step.inputs[0])) return false;
    if (CHANGES.includes(step.access)) versions.add(step.outputs[0]);
    return true;
  });
}

function useOf(accesses: readonly HostStep[]): ListUse | undefined {
  const has = (access: StateAccess): boolean => accesses.some((step) => step.access === access);
  const [reads, pushes, sets] = [has("getItem") || has("popItem"), has("pushItem"), has("setItem")];
  // A window for pushes starts at the list's end, and a write to one for pops might lie beyond that.
  if (pushes ? reads || sets : has("popItem") && (sets || has("getItem"))) return undefined;
  return { reads, pushes, writes: pushes || sets };
}

class LoopLinker {
  readonly #plan: Plan;
  readonly #links: PlanLinker;
  readonly #target: Target;
  readonly #slots: Value[];
  readonly #windows: ListWindow[] = [];
  /** Where a run goes on when it stops between iterations. */
  readonly #stop: number;
  /** The writes whose rows are known already, since a kernel computes the item right there. */
  readonly #located = new Map<HostStep, { position: FrameRegister; row: Buffer }>();

  constructor(plan: Plan, infos: readonly TensorInfo[], changing: readonly number[], machine: Machine) {
    this.#plan = plan;
    this.#target = machine.target;
    this.#links = new PlanLinker(machine);
    this.#stop = this.#links.linker.commands.label();
    this.#links.linker.onFault = this.#stop;
    this.#slots = infos.map((info, i): Value => {
      const accesses = info.dtype === "variant" ? accessesTo(plan, i) : [];
      const use = accesses.length > 0 && info.shape?.length === 0 && useOf(accesses);
      if (!use) return this.#links.argument(i, info, !changing.includes(i));
      const window = new ListWindow(this.#links.linker, i, infos.length + this.#windows.length, use);
      this.#windows.push(window);
      return { kind: "list", window, length: window.length, writes: [] };
    });
  }

  #indexOf(step: HostStep, list: LinkedList): FrameRegister | undefined {
    const { commands } = this.#links.linker;
    if (step.access === "pushItem") return list.length;
    if (step.access === "popItem") return commands.add(list.length, -1);
    const index = this.#slots[step.inputs[1]];
    return index?.kind === "tensor" && index.shape.length === 0 ? commands.load(index.buffer) : undefined;
  }

  #locate(step: HostStep, list: LinkedList): { position: FrameRegister; row: Buffer } | undefined {
    const index = this.#located.has(step) ? undefined : this.#indexOf(step, list);
    if (index !== undefined) {
      const position = list.window.locate(index, this.#stop);
      this.#located.set(step, { position, row: list.window.row(position) });
    }
    return this.#located.get(step);
  }

  #accessList(step: HostStep, list: LinkedList, operands: readonly Value[]): Value[] | undefined {
    const { commands } = this.#links.linker;
    const { access, shapes, node } = step;
    if (access === "listLength") {
      const buffer = commands.temporary(4);
      commands.store(buffer, list.length);
      return [asTensor({ dtype: "int32", shape: [], buffer })];
    }
    if (access === "setItem" || access === "pushItem") {
      const item = operands[operands.length - 1];
      const place = item.kind === "tensor" && list.window.admits(item) && this.#locate(step, list);
      if (!place) return undefined;
      const length = access === "pushItem" ? commands.add(list.length, 1) : list.length;
      return [{ ...list, length, writes: [...list.writes, { ...place, item }] }];
    }

    const type = { dtype: node.attrs.element_dtype as DType, shape: shapes[shapes.length - 1] as Shape };
    const isPlain = list.writes.length === 0 && dtypes[type.dtype].bytes > 0 && isFullyKnown(type.shape);
    const place = isPlain && list.window.admits(type) && this.#locate(step, list);
    if (!place) return undefined;
    // The end of the iteration may write this very row, before it has copied what was read from it.
    const buffer = list.window.use.writes ? commands.temporary(place.row.bytes) : place.row;
    if (buffer !== place.row) commands.copy(buffer, place.row);
    const item = asTensor({ ...type, buffer });
    return access === "popItem" ? [{ ...list, length: commands.add(list.length, -1) }, item] : [item];
  }

  #access(step: HostStep, operands: readonly Value[]): Value[] | undefined {
    const [handle, value] = operands;
    if (handle?.kind === "list" && LIST_ACCESSES.includes(step.access)) return this.#accessList(step, handle, operands);
    if (step.access !== "assign" || handle.kind !== "variable" || !fitsCarried(handle.value as LinkedOperand, value))
      return undefined;
    handle.value = value;
    return [];
  }

  /** The row of the one list that only takes this output, if its index is known by now. */
  #rowFor(step: LaunchStep, output: number, { dtype, shape }: TensorType): Buffer | undefined {
    for (const { window } of this.#slots.filter(
      (value): value is LinkedList => value.kind === "list" && value.writes.length === 0,
    )) {
      const [write, ...others] = accessesTo(this.#plan, window.variable).filter(
        ({ access }) => access !== "listLength",
      );
      if (others.length > 0 || window.use.reads || write?.inputs.at(-1) !== step.outputs[output]) continue;
      if (window.admits({ dtype, shape })) return this.#locate(write, this.#slots[window.variable] as LinkedList)?.row;
    }
    return undefined;
  }

  /** Whether the iteration can no longer be left to the host once a step has started. Only then may it overwrite. */
  #isCommittedAt(step: LaunchStep): boolean {
    const later = this.#plan.steps.slice(this.#plan.steps.indexOf(step) + 1);
    return later.every((other) => {
      if (other.kind === "launch") return other.computation.schedule?.(this.#target).now().failures.length === 0;
      if (other.kind !== "host") return false;
      const list = this.#slots[other.inputs[0]];
      if (other.access === "assign") return true;
      const isWrite = other.access === "setItem" || other.access === "pushItem";
      return isWrite && list?.kind === "list" && list.window.item !== undefined && !!this.#locate(other, list);
    });
  }

  /** Every write must be part of the version that the next iteration gets. */
  #commit(lists: readonly LinkedList[]): boolean {
    const { commands } = this.#links.linker;
    for (const window of this.#windows) {
      const count = accessesTo(this.#plan, window.variable).filter(
        ({ access }) => access === "setItem" || access === "pushItem",
      ).length;
      if (count !== (lists.find((list) => list.window === window)?.writes.length ?? 0)) return false;
    }
    for (const { window, writes, length } of lists) {
      for (const { position, row, item } of writes) {
        if (item.buffer.register !== row.register) commands.copy(row, item.buffer);
        window.markWritten(position);
      }
      if (length !== window.length) commands.move(length, window.length);
    }
    return true;
  }

  *link(changing: readonly number[]): Suspendable<LinkedLoop | undefined> {
    const [plan, links, slots] = [this.#plan, this.#links, this.#slots];
    const { linker } = links;
    const { commands } = linker;
    if (changing.some((i) => slots[i].kind !== "tensor" && slots[i].kind !== "list")) return undefined;
    const carriedVariables = changing.filter((i) => slots[i].kind === "tensor");
    const lastAssignment = ({ argument }: LinkedVariable) =>
      accessesTo(plan, argument).findLast(({ access }) => access === "assign");
    const assigned = links.variables.filter(lastAssignment);

    const initial = [
      ...carriedVariables.map((i) => slots[i] as TensorOperand),
      ...assigned.map((variable) => links.valueOf(variable)),
    ];
    const carried = initial.map((operand) => links.carry(operand));
    for (const [k, i] of carriedVariables.entries()) slots[i] = carried[k].current;
    for (const [k, variable] of assigned.entries()) variable.value = carried[carriedVariables.length + k].current;
    const nextSlots = [
      ...carriedVariables.map((i) => sourceOf(plan, (plan.outputs as Slot[])[changing.indexOf(i)])),
      ...assigned.map((variable) => (lastAssignment(variable) as HostStep).inputs[1]),
    ];
    const next = new Map<Slot, Carried>(nextSlots.map((slot, k) => [slot, carried[k]]));
    const toCarried = carriedDestination(plan, slots, next, (step) => this.#isCommittedAt(step));

    const [iterations, hasEnded] = [commands.scalar(), commands.scalar()];
    const loop = commands.openLoop();
    const results = yield* links.plan(plan, slots, {
      loop,
      access: (step, operands) => this.#access(step, operands),
      destination: (step, output, type, overwritable) =>
        toCarried(step, output, type, overwritable) ?? this.#rowFor(step, output, type),
    });
    const goesOn = links.truthOf(results?.[changing.length]);
    if (!results || goesOn === undefined) return undefined;
    const values = [
      ...carriedVariables.map((i) => results[changing.indexOf(i)]),
      ...assigned.map(({ value }) => asTensor(value as LinkedOperand)),
    ];
    const lists = changing.flatMap((i, k) => (carriedVariables.includes(i) ? [] : { list: results[k], variable: i }));
    const isOwnList = lists.every(({ list, variable }) => list.kind === "list" && list.window.variable === variable);
    if (!isOwnList || !carried.every(({ current }, k) => fitsCarried(current, values[k]))) return undefined;
    if (!this.#commit(lists.map(({ list }) => list as LinkedList))) return undefined;
    links.handOn(carried, values as TensorOperand[]);
    commands.add(iterations.register, 1, iterations.register);
    commands.jumpIf(goesOn, "==", commands.constant(0), loop.end);
    commands.closeLoop(loop);
    commands.move(commands.constant(1), hasEnded.register);

    commands.place(this.#stop);
    return {
      executable: linker.finish(carried.map(({ current }) => current)),
      carried: carriedVariables,
      assigned,
      variables: links.variables,
      windows: this.#windows,
      iterations: iterations.index,
      hasEnded: hasEnded.index,
    };
  }
}

/** `plan` is that of an iteration on such loop variables. The result is `undefined` if an iteration needs the host. */
export const linkLoop = (
  plan: Plan,
  infos: readonly TensorInfo[],
  changing: readonly number[],
  machine: Machine,
): Suspendable<LinkedLoop | undefined> => new LoopLinker(plan, infos, changing, machine).link(changing);
