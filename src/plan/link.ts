// Turns steps into a command list, so that emitted code runs them without coming back to JavaScript.

import type { OpenLoop } from "../backends/commands/builder.ts";
import type { FrameRegister } from "../backends/commands/list.ts";
import {
  type Buffer,
  bytesOf,
  extentOf,
  type LaunchOptions,
  type LinkedOperand,
  Linker,
  type TensorType,
} from "../backends/linker.ts";
import type { Machine } from "../backends/machine.ts";
import { type Content, dtypes } from "../core/dtypes.ts";
import { blame } from "../core/errors.ts";
import { isFullyKnown, type Shape, shapesCompatible, shapesEqual, sizeOf } from "../core/shape.ts";
import type { Suspendable } from "../core/suspension.ts";
import type { HostTensor, TensorInfo } from "../core/tensor.ts";
import { noValueYet } from "../ops/state/variables.ts";
import type { BranchStep, Callee, HostStep, LaunchStep, LoopStep, NodeStep, Plan, PlanStep, Slot } from "./plan.ts";

/** A variable that is one of the executable's arguments. */
export interface LinkedVariable {
  readonly kind: "variable";
  readonly argument: number;
  readonly content: Content;
  /** Its value inside the command list, once it is read or assigned there. */
  value?: LinkedOperand;
  /** A scalar that the caller sets to 1 if the variable has no value. */
  isEmpty?: { readonly register: FrameRegister; readonly index: number };
  /** The name of that variable, for the error. */
  name?: string;
}

/** What a slot holds while steps are linked. Handles to anything else cannot be used in a command list. */
export type Linkable<List = never> =
  | ({ readonly kind: "tensor"; readonly value?: HostTensor } & LinkedOperand)
  | LinkedVariable
  | { readonly kind: "opaque"; readonly info: TensorInfo }
  | List;

export type TensorOperand = Extract<Linkable, { kind: "tensor" }>;
export const asTensor = ({ dtype, shape, buffer }: LinkedOperand): TensorOperand => ({
  kind: "tensor",
  dtype,
  shape,
  buffer,
});
export const sameType = (a: TensorType, b: TensorType): boolean => a.dtype === b.dtype && shapesEqual(a.shape, b.shape);

/** A value that one iteration hands to the next. It lies in one of two buffers, which swap. */
export interface Carried {
  readonly current: TensorOperand;
  readonly next: Buffer;
}

/** How the caller of `linkPlan` takes part: in the choice of buffers, and in the host steps that it can link. */
export interface PlanHooks<List> {
  readonly loop?: OpenLoop;
  destination?(step: LaunchStep, output: number, type: TensorType, overwritable: readonly number[]): Buffer | undefined;
  /** Links a host step and gives its outputs, or gives `undefined` if it cannot. */
  access?(step: HostStep, operands: readonly Linkable<List>[]): Linkable<List>[] | undefined;
}

/** Each method gives `undefined`, or false, for what needs the host. The linker is then of no further use. */
export class PlanLinker {
  readonly linker: Linker;
  /** The variables among the arguments. For those with a `value`, the caller passes that in the handle's place. */
  readonly variables: LinkedVariable[] = [];
  readonly #machine: Machine;

  constructor(machine: Machine) {
    this.#machine = machine;
    this.linker = new Linker(machine);
  }

  /** One of the executable's arguments. */
  argument(index: number, info: TensorInfo, isInvariant: boolean): Linkable {
    const { dtype, shape, content } = info;
    if (dtype === "resource" && content && dtypes[content.dtype].bytes > 0 && isFullyKnown(content.shape)) {
      this.variables.push({ kind: "variable", argument: index, content });
      return this.variables[this.variables.length - 1];
    }
    if (dtypes[dtype].bytes === 0 || !isFullyKnown(shape)) return { kind: "opaque", info: { dtype, shape, content } };
    const bytes = bytesOf({ dtype, size: sizeOf(shape as Shape) });
    return asTensor({
      dtype,
      shape: shape as Shape,
      buffer: this.linker.input(index, bytes, isInvariant ? "invariant" : "read"),
    });
  }

  constant(value: HostTensor): Linkable {
    const { dtype, dims: shape } = value;
    if (dtypes[dtype].bytes === 0 || value.isOnDevice) return { kind: "opaque", info: { dtype, shape } };
    let buffer: Buffer | undefined;
    const { linker } = this;
    return {
      kind: "tensor",
      dtype,
      shape,
      value,
      // Most constants only give a shape to a step that is linked without them.
      get buffer() {
        buffer ??= linker.constant(value);
        return buffer;
      },
    };
  }

  /** A variable's value as the caller passes it. */
  valueOf(variable: LinkedVariable): LinkedOperand {
    const { dtype, shape } = variable.content as TensorType;
    variable.value ??= {
      dtype,
      shape,
      buffer: this.linker.input(variable.argument, bytesOf(extentOf({ dtype, shape })), "invariant"),
    };
    return variable.value;
  }

  /** A read fails only if it is reached: a branch may first ask whether the variable has a value. */
  #read(step: HostStep, variable: LinkedVariable): Linkable[] {
    const { commands } = this.linker;
    variable.isEmpty ??= commands.scalar();
    commands.unless(variable.isEmpty.register, "==", commands.constant(0), () =>
      this.linker.raise(() => () => step.locate(blame(noValueYet(variable.name ?? ""), step.node.op.name)) as Error),
    );
    return [asTensor(this.valueOf(variable))];
  }

  *#launch<List>(
    step: LaunchStep,
    operands: readonly Linkable<List>[],
    hooks: PlanHooks<List>,
  ): Suspendable<Linkable[] | undefined> {
    const { computation } = step;
    const tensors = operands as readonly TensorOperand[];
    if (!computation.schedule || tensors.some(({ kind }) => kind !== "tensor")) return undefined;
    const schedule = yield* computation.schedule(this.#machine.target).get();
    const options: LaunchOptions = {
      invariantInputs: computation.invariantInputs,
      loop: hooks.loop,
      destination: (output, type, overwritable) => hooks.destination?.(step, output, type, overwritable),
    };
    return this.linker
      .launch(
        schedule,
        tensors.map(({ buffer }) => buffer),
        options,
      )
      .map(asTensor);
  }

  /** Links some steps, which find their inputs in `slots` and put their outputs there. */
  *steps<List>(steps: readonly PlanStep[], slots: Linkable<List>[], hooks: PlanHooks<List> = {}): Suspendable<boolean> {
    for (const step of steps) {
      const operands = step.inputs.map((slot) => slots[slot]);
      const [first] = operands as readonly Linkable[];
      let results: readonly Linkable<List>[] | undefined;
      if (step.kind === "launch") results = yield* this.#launch(step, operands, hooks);
      else if (step.kind === "branch") results = yield* this.#branch(step, operands as Linkable[]);
      else if (step.kind === "loop") results = yield* this.#loop(step, operands as Linkable[]);
      else if (step.access === "read" && first.kind === "variable") results = this.#read(step, first);
      else results = hooks.access?.(step, operands);
      if (!results || (step.kind !== "launch" && !fitsShapes(step, results as Linkable[]))) return false;
      for (const [i, slot] of step.outputs.entries()) slots[slot] = results[i];
    }
    return true;
  }

  /** Links a whole function, and gives its results. */
  *plan<List>(plan: Plan, slots: Linkable<List>[], hooks?: PlanHooks<List>): Suspendable<Linkable<List>[] | undefined> {
    for (const [slot, value] of plan.constants) slots[slot] = this.constant(value);
    if (!(yield* this.steps(plan.steps, slots, hooks))) return undefined;
    for (const [slot, source] of plan.copies) slots[slot] = slots[source];
    return plan.outputs?.map((slot) => slots[slot]);
  }

  *#call(callee: Callee, operands: readonly Linkable[]): Suspendable<Linkable[] | undefined> {
    const plan = yield* planFor(callee, operands);
    return plan && (yield* this.plan(plan, [...operands]));
  }

  /** The truth of a condition, as 0 or not. */
  truthOf(operand: Linkable<{ readonly kind: "list" }> | undefined): FrameRegister | undefined {
    const isScalar = operand?.kind === "tensor" && operand.shape.length === 0;
    return isScalar && (operand.dtype === "bool" || operand.dtype === "int32")
      ? this.linker.commands.load(operand.buffer)
      : undefined;
  }

  *#branch(step: BranchStep, [selector, ...operands]: readonly Linkable[]): Suspendable<Linkable[] | undefined> {
    const { commands } = this.linker;
    const choice = this.truthOf(selector);
    if (choice === undefined) return undefined;
    const end = commands.label();
    let merged: TensorOperand[] | undefined;
    for (const [index, branch] of step.branches.entries()) {
      const [body, next] = [commands.label(), commands.label()];
      if (index < step.branches.length - 1) {
        if (step.selector === "condition") commands.jumpIf(choice, "==", commands.constant(0), next);
        else {
          commands.jumpIf(choice, "==", commands.constant(index), body);
          commands.jump(next);
        }
      }
      commands.place(body);
      const results = (yield* this.#call(branch(), operands)) as TensorOperand[] | undefined;
      if (!results?.every(({ kind }) => kind === "tensor")) return undefined;
      merged ??= results.map(({ dtype, shape }) =>
        asTensor({ dtype, shape, buffer: commands.temporary(bytesOf(extentOf({ dtype, shape }))) }),
      );
      if (!merged.every((result, i) => sameType(result, results[i]))) return undefined;
      for (const [i, { buffer }] of merged.entries()) commands.copy(buffer, results[i].buffer);
      commands.jump(end);
      commands.place(next);
    }
    commands.place(end);
    return merged;
  }

  /** Copies a loop variable's first value to where the iterations will keep it. Call it before the loop opens. */
  carry(initial: LinkedOperand): Carried {
    const { commands } = this.linker;
    const { dtype, shape, buffer } = initial;
    const [first, second] = [commands.temporary(buffer.bytes), commands.temporary(buffer.bytes)];
    commands.copy(first, buffer);
    const pointer = (start: Buffer): Buffer => ({
      register: commands.move(commands.use(start)),
      bytes: buffer.bytes,
      into: [...first.into, ...second.into],
    });
    return { current: asTensor({ dtype, shape, buffer: pointer(first) }), next: pointer(second) };
  }

  /** Ends an iteration: each carried value becomes its result. One that was not computed in its place is copied. */
  handOn(carried: readonly Carried[], results: readonly LinkedOperand[]): void {
    const { commands } = this.linker;
    const moving = carried.map(({ current }, i) => results[i].buffer.register !== current.buffer.register);
    for (const [i, { next }] of carried.entries())
      if (moving[i] && results[i].buffer.register !== next.register) commands.copy(next, results[i].buffer);
    for (const { current, next } of carried.filter((_, i) => moving[i])) {
      const previous = commands.move(commands.use(current.buffer));
      commands.move(next.register, current.buffer.register);
      commands.move(previous, next.register);
    }
  }

  *#loop(step: LoopStep, operands: readonly Linkable[]): Suspendable<Linkable[] | undefined> {
    const { commands } = this.linker;
    const { condition, changing, iteration } = step.loop();
    if (!changing.every((i) => operands[i].kind === "tensor")) return undefined;
    const plan = yield* planFor(iteration(), operands);
    const starts = plan && this.truthOf((yield* this.#call(condition(), operands))?.[0]);
    if (!plan || starts === undefined) return undefined;

    const carried = changing.map((i) => this.carry(operands[i] as TensorOperand));
    const variables = operands.map((operand, i) => carried[changing.indexOf(i)]?.current ?? operand);
    const skip = commands.label();
    commands.jumpIf(starts, "==", commands.constant(0), skip);
    const loop = commands.openLoop();
    const slots = [...variables];
    const next = new Map(carried.map((state, k) => [sourceOf(plan, (plan.outputs as Slot[])[k]), state]));
    const results = yield* this.plan(plan, slots, {
      loop,
      destination: carriedDestination(plan, slots, next, () => true),
    });
    const goesOn = this.truthOf(results?.[changing.length]);
    if (!results || goesOn === undefined || !carried.every(({ current }, k) => fitsCarried(current, results[k])))
      return undefined;
    this.handOn(carried, results as TensorOperand[]);
    commands.jumpIf(goesOn, "==", commands.constant(0), loop.end);
    commands.closeLoop(loop);
    commands.place(skip);
    return variables;
  }
}

export const fitsCarried = (
  current: LinkedOperand,
  result: Linkable<{ readonly kind: "list" }> | undefined,
): result is TensorOperand => result?.kind === "tensor" && sameType(current, result);

/** The slot that a step fills, given one that is a copy of it. */
export const sourceOf = ({ copies }: Plan, slot: Slot): Slot => copies.find(([copy]) => copy === slot)?.[1] ?? slot;

/**
 * Has a kernel write a carried value where the next iteration reads it. That is the current value's own place, if the
 * kernel may overwrite it and nothing else in the iteration still needs it.
 */
export function carriedDestination<List>(
  plan: Plan,
  slots: readonly Linkable<List>[],
  next: ReadonlyMap<Slot, Carried>,
  mayOverwrite: (step: LaunchStep) => boolean,
): NonNullable<PlanHooks<List>["destination"]> {
  return (step, output, _, overwritable) => {
    const carried = next.get(step.outputs[output]);
    if (!carried) return undefined;
    const { current } = carried;
    const holders = slots.flatMap((operand, slot) => {
      const tensor = operand as TensorOperand;
      return tensor.kind === "tensor" && !tensor.value && tensor.buffer.register === current.buffer.register
        ? slot
        : [];
    });
    const readers = step.inputs.flatMap((slot, i) => (holders.includes(slot) ? i : []));
    // What host steps write to lists and variables is copied only at the end of the iteration.
    const position = plan.steps.indexOf(step);
    const later = plan.steps.flatMap(({ kind, inputs }, i) => (i > position || kind === "host" ? inputs : []));
    const isNeeded = [...later, ...(plan.outputs ?? []).map((slot) => sourceOf(plan, slot))].some((slot) =>
      holders.includes(slot),
    );
    const isInPlace = readers.length === 1 && overwritable.includes(readers[0]) && !isNeeded && mayOverwrite(step);
    return isInPlace ? current.buffer : carried.next;
  };
}

function fitsShapes({ shapes }: NodeStep, results: readonly Linkable[]): boolean {
  return results.every((result, i) => result.kind !== "tensor" || shapesCompatible(result.shape, shapes[i]));
}

function* planFor(callee: Callee, operands: readonly Linkable[]): Suspendable<Plan | undefined> {
  const infos = operands.map((operand): TensorInfo | undefined => {
    if (operand.kind === "variable") return { dtype: "resource", shape: [], content: operand.content };
    return operand.kind === "tensor" ? { dtype: operand.dtype, shape: operand.shape } : operand.info;
  });
  return infos.every((info) => info && isFullyKnown(info.shape))
    ? yield* callee.planFor(infos as TensorInfo[])
    : undefined;
}
