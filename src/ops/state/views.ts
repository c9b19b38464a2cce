// Keeps an awaited call apart from the program that goes on meanwhile, as if the call had run at the moment when it was
// made. The call works on the variables themselves. Only when something else is about to write one does the call get a
// copy, which shares the old value, so a call that nothing disturbs costs nothing.

import { fromHandle, handleOf } from "../../core/elements.ts";
import { Lock } from "../../core/lock.ts";
import { writeInOrder } from "../../core/queue.ts";
import { type Suspendable, wrapSteps } from "../../core/suspension.ts";
import type { HostTensor, Tensor } from "../../core/tensor.ts";
import type { VariableState } from "./variables.ts";

/** A change that builds on a variable's value, such as `assignAdd`, in a form that can be repeated on another variable. */
type Edit = (handle: HostTensor) => void;

/** A variable as it was before the program assigned to it. The calls that were under way then share it. */
interface Fork {
  readonly state: VariableState;
  /** What the program has done since, up to the next fork. It is `undefined` once the value has been replaced. */
  edits: Edit[] | undefined;
  next?: Fork;
}

const openViews = new Set<VariableView>();
const latestForks = new Map<VariableState, Fork>();
/** Queued work never takes this lock, since the step that holds it may be waiting for the queue. */
const copiesLock = new Lock();
let current: VariableView | undefined;
/** Describes the running op's change to a variable. It gives `undefined` for one that it has described already. */
let describeEdit: ((variable: VariableState) => Edit | undefined) | undefined;
/** The variables that the running function has read, if the program called it without awaiting. */
let readByFunction: Set<VariableState> | undefined;

export const noteRead = (variable: VariableState): unknown => readByFunction?.add(variable);

/**
 * Gives a wrapper for the synchronous steps of an op that updates variables, which records the update. `repeat` runs the op again on other
 * inputs: one variable is then replaced by what an awaited call wrote, and the others by copies of themselves as they are now.
 */
export function recordingUpdate(
  inputs: readonly HostTensor[],
  repeat: (inputs: HostTensor[]) => unknown,
): <T>(step: () => T) => T {
  const handles = inputs.map((input) => (input.dtype === "resource" ? handleOf(input) : undefined));
  const hasSeveral = handles.filter((handle) => handle?.snapshot).length > 1;
  const before = handles.map((handle) => (hasSeveral ? handle?.snapshot?.() : undefined));
  const described = new Set<VariableState>();
  const describe = (variable: VariableState): Edit | undefined => {
    if (described.has(variable)) return undefined;
    described.add(variable);
    for (const input of inputs) input.keep();
    const unchanged = (input: HostTensor, i: number): HostTensor => {
      const copy = before[i]?.snapshot?.();
      return copy ? fromHandle("resource", copy) : input;
    };
    return (handle) => repeat(inputs.map((input, i) => (handles[i] === variable ? handle : unchanged(input, i))));
  };
  return (step) => {
    // An op that expands to other ops is repeated as a whole.
    const outer = describeEdit;
    describeEdit ??= describe;
    try {
      return step();
    } finally {
      describeEdit = outer;
    }
  };
}

function notingReads<T>(work: Suspendable<T>): Suspendable<T> {
  const read = new Set<VariableState>();
  return wrapSteps(work, (step) => {
    const outer = readByFunction;
    readByFunction = read;
    try {
      return step();
    } finally {
      readByFunction = outer;
    }
  });
}

/** Variables on another device are left out. */
const statesOf = (handles: readonly Tensor[]): Set<unknown> =>
  new Set(handles.flatMap((handle) => (handle.handler ? [] : [handleOf(handle.host())])));

/** The variables as one awaited call sees them. */
export class VariableView {
  readonly #forks = new Map<VariableState, Fork>();
  /** The values from before other calls wrote. They are only read, since a call drops them when it gets the write lock. */
  readonly #earlier = new Map<VariableState, VariableState>();
  #written: WeakSet<VariableState> | undefined;
  /** The forks that the current step has written. */
  readonly #unmerged = new Map<VariableState, Fork>();
  #isAdmitting = false;
  /** Above 0 while the call holds the write lock, and so may have read what it is about to update. */
  #writers = 0;
  #updatesCopies = false;
  #isClosed = false;

  private constructor() {}

  /** The view of the call whose code is running now. */
  static get current(): VariableView | undefined {
    return current;
  }

  /** Whether the program's own code is running while an awaited call is under way. */
  static get isObserved(): boolean {
    return !current && openViews.size > 0;
  }

  /** Whether no awaited call, other than the one whose code is running, may need a variable's present value. */
  static get isAlone(): boolean {
    return openViews.size === (current && openViews.has(current) ? 1 : 0);
  }

  /**
   * Whether an awaited call is in the middle of an update. The program's own updates must then stay whole ops, and not
   * be fused with a read and an assignment, so that they can be repeated on what that call writes.
   */
  static get mustRepeatUpdates(): boolean {
    return VariableView.isObserved && [...openViews].some((view) => view.#writers > 0);
  }

  /** Opens a view at this point of the program, for as long as `body` takes. */
  static async during<T>(body: (view: VariableView) => Promise<T>): Promise<T> {
    const view = new VariableView();
    writeInOrder(() => view.#isClosed || openViews.add(view));
    try {
      return await body(view);
    } finally {
      view.#isClosed = true;
      openViews.delete(view);
      for (const variable of view.#forks.keys()) view.#forget(variable);
    }
  }

  /**
   * Runs a function that writes variables, once it holds the write lock. `written` lists those, or is `undefined` where they
   * are not known beforehand.
   */
  static *writing<T>(work: Suspendable<T>, written: () => readonly Tensor[] | undefined): Suspendable<T> {
    const view = current;
    if (!view) return yield* openViews.size === 0 ? work : notingReads(work);
    if (view.#earlier.size > 0) {
      const handles = written();
      view.catchUp(handles ?? [], { except: !handles });
    }
    view.#writers++;
    try {
      return yield* work;
    } finally {
      view.#writers--;
    }
  }

  /**
   * Runs a step that copies variables, updates the copies and writes them back. What the program does after the call of
   * `copy` is applied after the step. Other awaited calls that write wait until it has ended.
   */
  static updateCopies<T>(copy: () => Promise<void>, update: (view: VariableView) => Promise<T>): Promise<T> {
    return copiesLock.run(() => {
      const copied = copy();
      return VariableView.during(async (view) => {
        view.#updatesCopies = true;
        view.#writers++;
        await copied;
        return update(view);
      });
    });
  }

  /** Keeps an awaited call that writes the program's variables from overlapping with `updateCopies`. */
  static *betweenCopyUpdates<T>(work: Suspendable<T>): Suspendable<T> {
    return yield* current && !current.#updatesCopies ? copiesLock.hold(work) : work;
  }

  /** Must be called before a variable, or a copy of one, is written. */
  static beforeWrite(target: VariableState): void {
    const variable = target.original;
    if (openViews.size === 0 || !variable || !target.initialized) return;
    if (current) current.#beforeOwnWrite(variable, target);
    else VariableView.#beforeAssignment(variable);
  }

  #beforeOwnWrite(variable: VariableState, target: VariableState): void {
    const fork = this.#forks.get(variable);
    if (fork?.state === target) this.#unmerged.set(variable, fork);
    this.#written ??= new WeakSet();
    this.#written.add(variable);
    for (const view of openViews) {
      if (view === this) continue;
      view.#keepEarlier(variable, target);
      view.#orderAfter(variable, fork);
    }
  }

  /**
   * Orders this call after other code that is writing to `place`: a fork, or else the variable itself. If this call was made
   * first, merging its update later would undo the other's. So it reads its own value for now, and updates the other's result.
   */
  #orderAfter(variable: VariableState, place: Fork | undefined): void {
    const own = this.#forks.get(variable);
    if (!own || own === place) return;
    for (let fork: Fork | undefined = own; fork !== place; fork = fork.next) if (!fork?.edits) return;
    if (!this.#earlier.has(variable)) this.#earlier.set(variable, own.state.copy());
    if (place) this.#forks.set(variable, place);
    else this.#dropFork(variable);
  }

  #keepEarlier(variable: VariableState, target: VariableState): void {
    if (this.resolve(variable) === target) this.#earlier.set(variable, target.copy());
  }

  static #beforeAssignment(variable: VariableState): void {
    let fork: Fork | undefined;
    const previous = latestForks.get(variable);
    // A function may compute what it assigns from what it read, so it goes before the calls that still wait for the lock.
    const isUpdate = readByFunction?.has(variable);
    for (const view of openViews) {
      if (view.#isAdmitting) view.#forget(variable);
      else if (isUpdate && view.#writers === 0) {
        view.#keepEarlier(variable, variable);
        view.#orderAfter(variable, undefined);
      } else if (!view.#forks.has(variable)) {
        fork ??= { state: variable.copy(), edits: [] };
        view.#forks.set(variable, fork);
      }
    }
    if (fork) latestForks.set(variable, fork);
    if (fork && previous) previous.next = fork;
    const latest = latestForks.get(variable);
    if (!latest) return;
    const edit = describeEdit?.(variable);
    if (edit) latest.edits?.push(edit);
    else if (!describeEdit) latest.edits = undefined;
  }

  resolve(variable: VariableState): VariableState {
    return this.#earlier.get(variable) ?? this.#forks.get(variable)?.state ?? variable;
  }

  /** Runs a synchronous step of the call. */
  enter<T>(step: () => T): T {
    const outer = current;
    current = this;
    try {
      return step();
    } finally {
      if (this.#unmerged.size > 0) this.#merge();
      current = outer;
    }
  }

  wrap<T>(work: Suspendable<T>): Suspendable<T> {
    return wrapSteps(work, (step) => this.enter(step));
  }

  /** Waits for code that is part of the call, such as a callback. The call sees what is assigned meanwhile. */
  async admitting<T>(wait: () => Promise<T>): Promise<T> {
    this.#admit(true);
    try {
      return await wait();
    } finally {
      this.#admit(false);
    }
  }

  #admit(isAdmitting: boolean): void {
    writeInOrder(() => {
      this.#isAdmitting = isAdmitting;
    });
  }

  /** Lets the call see what other calls have written: to these variables, or with `except` to all the others. */
  catchUp(handles: readonly Tensor[], { except = false } = {}): void {
    if (this.#earlier.size === 0) return;
    const listed = statesOf(handles);
    for (const variable of this.#earlier.keys()) if (listed.has(variable) !== except) this.#earlier.delete(variable);
  }

  /** From this point of the program, the call works on these variables themselves again. */
  rejoin(handles: readonly Tensor[]): void {
    writeInOrder(() => {
      if (this.#forks.size + this.#earlier.size === 0) return;
      for (const variable of statesOf(handles)) this.#forget(variable as VariableState);
    });
  }

  hasWritten(handle: Tensor): boolean {
    return [...statesOf([handle])].some((variable) => this.#written?.has(variable as VariableState));
  }

  #forget(variable: VariableState): void {
    this.#earlier.delete(variable);
    this.#dropFork(variable);
  }

  #dropFork(variable: VariableState): void {
    if (!this.#forks.delete(variable)) return;
    for (const view of openViews) if (view.#forks.has(variable)) return;
    latestForks.delete(variable);
  }

  /** Merges what the call wrote to forks into the variables, by replaying the program's later updates on top of it. */
  #merge(): void {
    for (const [variable, first] of this.#unmerged) {
      for (let fork: Fork | undefined = first; fork?.edits; fork = fork.next) {
        const scratch = fork.state.copy({ isDetached: true });
        for (const edit of fork.edits) edit(fromHandle("resource", scratch));
        (fork.next?.state ?? variable).write(scratch.read());
      }
    }
    this.#unmerged.clear();
  }
}
