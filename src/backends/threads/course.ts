// A plan's kernels as one table of numbers, which any thread can take the crew through.

import { JOB_FIELDS } from "./crew.ts";

/** One kernel, ready to run. `work` is in cycles, roughly. */
export interface Launch {
  readonly job: Float64Array;
  readonly units: number;
  readonly work: number;
}

/** A row is a job, and then its first unit, its count of units and its count of tasks. */
export const ROW_LENGTH = JOB_FIELDS + 3;

export interface Course {
  readonly rows: Float64Array;
  /** For each row, the index of the launch that it is a part of. */
  readonly launchOf: readonly number[];
}

/** Sharing a kernel costs a microsecond or two. */
export const WORTH_SHARING = 12_000;
const TASK_WORK = 12_000;
const TASKS_PER_THREAD = 24;
/** The other threads wait for about half of the last task, so a long kernel gets more. The crew counts them in 15 bits. */
const [LONG_TASK_WORK, MAX_TASKS] = [1_000_000, 2 ** 14];

/** Into how many tasks a kernel is cut. One task is not shared. */
export function taskCount(units: number, work: number, threads: number): number {
  if (work < WORTH_SHARING) return 1;
  const most = Math.min(MAX_TASKS, Math.max(TASKS_PER_THREAD * threads, Math.ceil(work / LONG_TASK_WORK)));
  return Math.min(units, most, 2 * Math.ceil(work / TASK_WORK));
}

/** A run can pause or stop only between rows, so a kernel with more than `rowWork` for each thread gets several. */
export function layOutCourse(launches: readonly Launch[], threads: number, rowWork: number): Course {
  const launchOf: number[] = [];
  const rows: number[] = [];
  for (const [index, { job, units, work }] of launches.entries()) {
    const unitsPerRow = threads * Math.ceil((units * rowWork) / Math.max(work, rowWork));
    for (let first = 0; first < units; first += unitsPerRow) {
      const count = Math.min(unitsPerRow, units - first);
      for (let field = 0; field < JOB_FIELDS; field++) rows.push(job[field]);
      rows.push(first, count, taskCount(count, (work * count) / units, threads));
      launchOf.push(index);
    }
  }
  return { rows: Float64Array.from(rows), launchOf };
}
