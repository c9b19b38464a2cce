// What every thread of the pool runs. Workers get this function as text, so it may use nothing from outside itself.

/** Runs some units of the kernel that `job` describes. */
export type RunUnits = (job: Float64Array, firstUnit: number, endUnit: number, thread: number) => void;

export interface Crew {
  /** Shares `units` among the threads, and returns when all are done. The caller fills in `job` first. */
  lead(units: number, tasks: number): void;
  /** A worker's life: it returns when the pool is closed. */
  follow(): void;
  close(): void;
  readonly job: Float64Array;
}

export const CREW_BYTES = 64 * 1024;
export const MAX_THREADS = 256;

/**
 * Each thread has a range of tasks, which it takes from the front while idle threads take from the back. So the same
 * thread tends to touch the same memory in one kernel after another, and nobody waits for a thread that is late.
 */
export function joinCrew(memory: SharedArrayBuffer, thread: number, threads: number, runUnits: RunUnits): Crew {
  // Words that different threads write are a cache line apart.
  const [ROUND, SLEEPERS, CLOSED, REMAINING, FAILURE_LENGTH, UNITS, TASKS, RANGES, LINE] = [
    0, 16, 17, 32, 33, 48, 49, 64, 16,
  ];
  const words = new Int32Array(memory, 0, 8192);
  const job = new Float64Array(memory, 32 * 1024, 16);
  const failure = new Uint8Array(memory, 33 * 1024, 1024);
  // About a third of a millisecond: longer than the gap between two steps of training.
  const SPINS = 100_000;

  /** A range is one word, so that a single exchange claims a task from either end. */
  const claim = (owner: number): number => {
    for (;;) {
      const range = Atomics.load(words, RANGES + LINE * owner);
      const [next, end] = [range & 0xffff, range >>> 16];
      if (next >= end) return -1;
      const rest = owner === thread ? range + 1 : range - 0x10000;
      if (Atomics.compareExchange(words, RANGES + LINE * owner, range, rest) === range)
        return owner === thread ? next : end - 1;
    }
  };

  // The job is read only after a claim, and it cannot change until that task is reported done.
  const work = (): void => {
    for (let step = 0; step < threads; step++) {
      const owner = (thread + step) % threads;
      for (let task = claim(owner); task >= 0; task = claim(owner)) {
        const share = words[UNITS] / words[TASKS];
        try {
          runUnits(job, Math.round(task * share), Math.round((task + 1) * share), thread);
        } catch (error) {
          const message = new TextEncoder().encode(String(error)).subarray(0, failure.length);
          failure.set(message);
          words[FAILURE_LENGTH] = message.length;
        }
        if (Atomics.sub(words, REMAINING, 1) === 1 && thread > 0) Atomics.notify(words, REMAINING);
      }
    }
  };

  const announce = (): void => {
    Atomics.add(words, ROUND, 1);
    if (Atomics.load(words, SLEEPERS) > 0) Atomics.notify(words, ROUND);
  };

  return {
    job,
    lead(units, tasks) {
      [words[UNITS], words[TASKS], words[FAILURE_LENGTH]] = [units, tasks, 0];
      Atomics.store(words, REMAINING, tasks);
      for (let owner = 0; owner < threads; owner++) {
        const [first, end] = [Math.ceil((owner * tasks) / threads), Math.ceil(((owner + 1) * tasks) / threads)];
        Atomics.store(words, RANGES + LINE * owner, first | (end << 16));
      }
      announce();
      work();
      for (let spins = 0, left = Atomics.load(words, REMAINING); left > 0; left = Atomics.load(words, REMAINING)) {
        if (++spins > SPINS) Atomics.wait(words, REMAINING, left, 1);
      }
      if (words[FAILURE_LENGTH] > 0) throw new Error(new TextDecoder().decode(failure.slice(0, words[FAILURE_LENGTH])));
    },
    follow() {
      for (;;) {
        const round = Atomics.load(words, ROUND);
        if (Atomics.load(words, CLOSED)) return;
        work();
        let spins = 0;
        while (Atomics.load(words, ROUND) === round && spins < SPINS) spins++;
        if (spins < SPINS) continue;
        Atomics.add(words, SLEEPERS, 1);
        Atomics.wait(words, ROUND, round);
        Atomics.sub(words, SLEEPERS, 1);
      }
    },
    close() {
      Atomics.store(words, CLOSED, 1);
      announce();
    },
  };
}
