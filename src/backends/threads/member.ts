// The JavaScript that each thread of the pool runs around emitted code: sleeping, waking and reporting errors.
// Workers get `joinPool` as text, so it may use nothing from outside itself.

import type { CONTROL, STATUS } from "./protocol.ts";

/** Calls the emitted function at `code` with five integers. */
export type CallCode = (code: number, a: number, b: number, c: number, d: number, e: number) => number;

/** Makes a `CallCode` for one thread. An error in a kernel goes to `fail`, so that it cannot unwind the walker. */
export type Connect<Data> = (data: Data, require: (id: string) => unknown, fail: (error: unknown) => void) => CallCode;

export interface MemberSetup {
  readonly control: Int32Array;
  /** The addresses of the control block and of the walker. */
  readonly address: number;
  readonly walker: number;
  readonly offsets: typeof CONTROL;
  readonly statuses: typeof STATUS;
}

/** A run of a command list, and how far it has come. */
export interface Cursor {
  readonly frame: number;
  readonly scratch: number;
  /** As the walker returned it. */
  position: number;
}

/** When the walker started or stopped, in milliseconds since 1970, and where. */
export type Stop = readonly [time: number, position: number, isStart?: boolean];

export interface HandOff extends Cursor {
  readonly budget: number;
  readonly milliseconds: number;
  readonly isProfiled: boolean;
}

export interface Outcome {
  readonly position: number;
  readonly stops: readonly Stop[];
  readonly failure?: string;
}

export interface Member {
  /** Runs commands until the budget is spent or the list ends. No thread is in a kernel when it returns. */
  advance(cursor: Cursor, budget: number, usesPool: boolean): void;
  /** The coordinator's job: it advances a run until that ends, is cancelled or is out of time. */
  coordinate(handOff: HandOff): Outcome;
  /** A worker's life. It returns when the pool is closed. */
  work(thread: number, workerLoop: number): void;
  /** Wakes the workers numbered below `count`. */
  wake(count: number): void;
}

export function joinPool(setup: MemberSetup, connect: (fail: (error: unknown) => void) => CallCode): Member {
  const { control, address, walker, offsets, statuses } = setup;
  // Longer than the gap between two steps of training.
  const SPIN_MS = 0.35;
  const [REMAINING, LEADER_ASLEEP, FAILURE_LENGTH] = [
    offsets.remaining,
    offsets.isLeaderAsleep,
    offsets.failureLength,
  ].map((offset) => offset / 4);
  const ofThread = (offset: number, thread: number): number => (offset + thread * offsets.lineBytes) / 4;
  const failureText = new Uint8Array(
    control.buffer,
    control.byteOffset + offsets.failure,
    offsets.bytes - offsets.failure,
  );

  let isWorker = false;
  let ownFailure: { readonly error: unknown } | undefined;
  const call = connect((error) => {
    if (!isWorker) {
      ownFailure ??= { error };
      return;
    }
    const message = new TextEncoder().encode(String(error)).subarray(0, failureText.length);
    failureText.set(message);
    control[FAILURE_LENGTH] = message.length;
  });

  // A page's main thread is refused even a wait that would return at once, and so must spin.
  let maySleep = true;
  try {
    Atomics.wait(control, REMAINING, -1, 0);
  } catch {
    maySleep = false;
  }

  const wake = (count: number): void => {
    for (let thread = 1; thread < count; thread++) {
      const asleep = ofThread(offsets.isAsleep, thread);
      if (Atomics.exchange(control, asleep, 0)) Atomics.notify(control, asleep);
    }
  };

  const waitForTasks = (): void => {
    const began = performance.now();
    for (let left = Atomics.load(control, REMAINING); left > 0; left = Atomics.load(control, REMAINING)) {
      if (!maySleep || performance.now() - began < SPIN_MS) continue;
      Atomics.store(control, LEADER_ASLEEP, 1);
      Atomics.wait(control, REMAINING, left, 1);
      Atomics.store(control, LEADER_ASLEEP, 0);
    }
  };

  const raiseFailure = (): never => {
    const error =
      ownFailure?.error ?? new Error(new TextDecoder().decode(failureText.slice(0, control[FAILURE_LENGTH])));
    ownFailure = undefined;
    throw error;
  };

  const advance: Member["advance"] = (cursor, budget, usesPool) => {
    const { frame, scratch } = cursor;
    if (usesPool) control[FAILURE_LENGTH] = 0;
    let position = call(walker, frame, cursor.position, budget, usesPool ? address : 0, scratch);
    for (;;) {
      const status = position & statuses.mask;
      if (status === statuses.mustWake) wake(control[offsets.owners / 4]);
      else if (status === statuses.mustWait) waitForTasks();
      else break;
      position = call(walker, frame, position, 0, address, scratch);
    }
    cursor.position = position;
    if (ownFailure || (usesPool && control[FAILURE_LENGTH] > 0)) raiseFailure();
  };

  return {
    advance,
    wake,
    coordinate(run) {
      const now = (): number => performance.timeOrigin + performance.now();
      const [stops, deadline] = [[[now(), run.position, true]] as Stop[], now() + run.milliseconds];
      try {
        do {
          advance(run, run.budget, true);
          if (run.isProfiled) stops.push([now(), run.position]);
        } while (run.position !== statuses.done && !Atomics.load(control, offsets.isCancelled / 4) && now() < deadline);
        return { position: run.position, stops };
      } catch (error) {
        return { position: run.position, stops, failure: String(error) };
      }
    },
    work(thread, workerLoop) {
      isWorker = true;
      const [ROUND, SEEN, ASLEEP] = [offsets.round, offsets.seenRound, offsets.isAsleep].map((offset) =>
        ofThread(offset, thread),
      );
      const isClosed = (): boolean => Atomics.load(control, offsets.isClosed / 4) !== 0;
      for (let idleSince = performance.now(); !isClosed(); ) {
        const round = control[SEEN];
        call(workerLoop, address, thread, 0, 0, 0);
        if (Atomics.load(control, LEADER_ASLEEP) && Atomics.load(control, REMAINING) === 0)
          Atomics.notify(control, REMAINING);
        if (control[SEEN] !== round) idleSince = performance.now();
        else if (performance.now() - idleSince > SPIN_MS) {
          Atomics.store(control, ASLEEP, 1);
          if (Atomics.load(control, ROUND) === round && !isClosed()) Atomics.wait(control, ASLEEP, 1);
          Atomics.store(control, ASLEEP, 0);
        }
      }
    },
  };
}
