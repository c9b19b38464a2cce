// What every thread of the pool runs. Workers get this function as text, so it may use nothing from outside itself.

/** Runs some units of the kernel that `job` describes. */
export type RunUnits = (job: Float64Array, firstUnit: number, endUnit: number, thread: number) => void;

export interface Crew {
  /** Shares `units` of a job among the threads, from the `first` on, and returns when all are done. */
  lead(job: Float64Array, first: number, units: number, tasks: number): void;
  /** Leads each row of a course, unless it is cancelled. `times` has each one's start and the last one's end, since 1970. */
  runRows(rows: Float64Array): { times: number[]; failure?: string };
  setCancelled(isCancelled: boolean): void;
  /** Sets how many threads there are to share jobs among, the leader included. It is 1 at first, and only grows. */
  setSize(size: number): void;
  /** A worker's life: it returns when the pool is closed. */
  follow(): void;
  close(): void;
}

export const JOB_FIELDS = 8;
export const CREW_BYTES = 64 * 1024;
export const MAX_THREADS = 256;

/**
 * Each thread has a range of tasks, which it takes from the front while idle threads take from the back. So the same
 * thread tends to touch the same memory in one kernel after another, and nobody waits for a thread that is late.
 */
export function joinCrew(memory: ArrayBufferLike, thread: number, threads: number, runUnits: RunUnits): Crew {
  // Words that different threads write are a cache line apart.
  const [FOLLOWERS, CLOSED, CANCELLED, REMAINING, FAILURE_LENGTH] = [16, 17, 18, 32, 33];
  const [FIRST, UNITS, TASKS, BACKWARDS, OWNERS] = [48, 49, 50, 51, 52];
  // Each thread has a line with these three. A thread that a job does not need is not woken, and so does not spin.
  const [RANGES, ROUNDS, ASLEEP, LINE] = [64, 65, 66, 16];
  const words = new Int32Array(memory, 0, 8192);
  // As long as JOB_FIELDS.
  const job = new Float64Array(memory, 32 * 1024, 8);
  const failure = new Uint8Array(memory, 33 * 1024, 1024);
  // About a third of a millisecond: longer than the gap between two steps of training.
  const SPINS = 100_000;

  // A page's main thread is refused even a wait that would return at once, and so must spin.
  let maySleep = true;
  try {
    Atomics.wait(words, RANGES - 1, 1, 0);
  } catch {
    maySleep = false;
  }

  const startOf = (owner: number): number => Math.ceil((owner * words[TASKS]) / words[OWNERS]);

  /** A range is one word, so that a single exchange claims a task from either end. */
  const claim = (owner: number): number => {
    for (;;) {
      const range = Atomics.load(words, RANGES + LINE * owner);
      const [next, end] = [range & 0xffff, range >>> 16];
      if (next >= end) return -1;
      const rest = owner === thread ? range + 1 : range - 0x10000;
      if (Atomics.compareExchange(words, RANGES + LINE * owner, range, rest) !== range) continue;
      const task = owner === thread ? next : end - 1;
      // Unless its job forbids it, every other kernel goes backwards, and so starts with what the last one left in this thread's cache.
      return words[BACKWARDS] ? startOf(owner) + startOf(owner + 1) - 1 - task : task;
    }
  };

  // The job is read only after a claim, and it cannot change until that task is reported done.
  const work = (): void => {
    const owners = words[OWNERS];
    for (let step = 0; step < owners; step++) {
      const owner = (thread + step) % owners;
      for (let task = claim(owner); task >= 0; task = claim(owner)) {
        const [first, share] = [words[FIRST], words[UNITS] / words[TASKS]];
        try {
          runUnits(job, first + Math.round(task * share), first + Math.round((task + 1) * share), thread);
        } catch (error) {
          const message = new TextEncoder().encode(String(error)).subarray(0, failure.length);
          failure.set(message);
          words[FAILURE_LENGTH] = message.length;
        }
        if (Atomics.sub(words, REMAINING, 1) === 1 && thread > 0) Atomics.notify(words, REMAINING);
      }
    }
  };

  const wake = (count: number): void => {
    for (let follower = 1; follower < count; follower++) {
      Atomics.add(words, ROUNDS + LINE * follower, 1);
      if (Atomics.load(words, ASLEEP + LINE * follower)) Atomics.notify(words, ROUNDS + LINE * follower);
    }
  };

  const lead: Crew["lead"] = (next, first, units, tasks) => {
    const owners = Math.min(Atomics.load(words, FOLLOWERS) + 1, tasks);
    job.set(next);
    words[OWNERS] = owners;
    [words[FIRST], words[UNITS], words[TASKS], words[FAILURE_LENGTH]] = [first, units, tasks, 0];
    words[BACKWARDS] = next[job.length - 1] ? 0 : words[BACKWARDS] ^ 1;
    Atomics.store(words, REMAINING, tasks);
    for (let owner = 0; owner < owners; owner++)
      Atomics.store(words, RANGES + LINE * owner, startOf(owner) | (startOf(owner + 1) << 16));
    wake(owners);
    work();
    for (let spins = 0, left = Atomics.load(words, REMAINING); left > 0; left = Atomics.load(words, REMAINING)) {
      if (++spins > SPINS && maySleep) Atomics.wait(words, REMAINING, left, 1);
    }
    if (words[FAILURE_LENGTH] > 0) throw new Error(new TextDecoder().decode(failure.slice(0, words[FAILURE_LENGTH])));
  };

  return {
    lead,
    runRows(rows) {
      const times = [performance.timeOrigin + performance.now()];
      try {
        for (let at = job.length; at < rows.length && !Atomics.load(words, CANCELLED); at += job.length + 3) {
          const [next, first, units, tasks] = [
            rows.subarray(at - job.length, at),
            rows[at],
            rows[at + 1],
            rows[at + 2],
          ];
          if (tasks === 1) runUnits(next, first, first + units, 0);
          else lead(next, first, units, tasks);
          times.push(performance.timeOrigin + performance.now());
        }
        return { times };
      } catch (error) {
        return { times, failure: String(error) };
      }
    },
    setCancelled(isCancelled) {
      Atomics.store(words, CANCELLED, Number(isCancelled));
    },
    setSize(size) {
      Atomics.store(words, FOLLOWERS, size - 1);
    },
    follow() {
      const ROUND = ROUNDS + LINE * thread;
      for (;;) {
        const round = Atomics.load(words, ROUND);
        if (Atomics.load(words, CLOSED)) return;
        work();
        let spins = 0;
        while (Atomics.load(words, ROUND) === round && spins < SPINS) spins++;
        if (spins < SPINS) continue;
        Atomics.store(words, ASLEEP + LINE * thread, 1);
        Atomics.wait(words, ROUND, round);
        Atomics.store(words, ASLEEP + LINE * thread, 0);
      }
    },
    close() {
      Atomics.store(words, CLOSED, 1);
      wake(threads);
    },
  };
}
