// What the pool's threads share: one control block, which both emitted code and JavaScript read and write.

export const MAX_THREADS = 256;

/** Offsets in the control block, in bytes. Words that different threads write are a cache line apart. */
export const CONTROL = {
  /** How many threads may share a kernel, the leader included. */
  limit: 0,
  isClosed: 4,
  isCancelled: 8,
  failureLength: 12,

  /** The tasks of the current kernel that have not ended. */
  remaining: 64,
  isLeaderAsleep: 68,

  /** The current kernel. The first four are pointers. */
  code: 128,
  parameters: 136,
  table: 144,
  scratch: 152,
  firstUnit: 160,
  units: 164,
  tasks: 168,
  isBackwards: 172,
  /** How many threads have a range of its tasks. */
  owners: 176,

  /** Each thread has a line with these four. */
  range: 256,
  /** Grows by one for each kernel that the thread is asked to help with. */
  round: 260,
  seenRound: 264,
  isAsleep: 268,
  lineBytes: 64,

  /** The text of a worker's error. */
  failure: 256 + 64 * MAX_THREADS,
  bytes: 256 + 64 * MAX_THREADS + 1024,
} as const;

/** Why the walker returned. Emitted code never sleeps, because a thread in a native call cannot be terminated. */
export const STATUS = {
  /** Its budget is spent. */
  paused: 0,
  /** It has posted a kernel, and some of the workers that should help are asleep. */
  mustWake: 1,
  /** It has run out of tasks, and others' are taking long. */
  mustWait: 2,
  done: 3,
  mask: 3,
} as const;
