// How threads share one kernel, written in the vector IR. Each thread owns a range of the kernel's tasks and takes from
// its front, while idle threads steal from its back. So a thread tends to touch the same memory in one kernel after
// another, and nobody waits for a thread that is late.

import { KernelBuilder } from "../../compiler/ir/builder.ts";
import { type Address, type Int, type Kernel, SCRATCH_BYTES } from "../../compiler/ir/instructions.ts";
import type { Target } from "../../compiler/ir/target.ts";
import { CONTROL } from "./protocol.ts";

type Field = keyof typeof CONTROL;

/** After this many, a waiting thread returns to JavaScript, which has the clock and decides when to sleep. */
const SPINS = 4096;

const at = (control: Int, field: Field): Address => ({ base: control, offset: CONTROL[field] });

const ofThread = (k: KernelBuilder, control: Int, thread: Int, field: Field): Address => ({
  ...at(control, field),
  index: k.mul(thread, CONTROL.lineBytes),
});

/** The first task of an owner's range. */
function startOf(k: KernelBuilder, control: Int, owner: Int): Int {
  const owners = k.loadInt(at(control, "owners"));
  return k.int("div", k.add(k.mul(owner, k.loadInt(at(control, "tasks"))), k.sub(owners, 1)), owners);
}

/** The first unit of a task: `task * units / tasks`, rounded, in steps that fit 32 bits. */
function unitOf(k: KernelBuilder, control: Int, task: Int): Int {
  const [units, tasks] = [k.loadInt(at(control, "units")), k.loadInt(at(control, "tasks"))];
  const extra = k.int("div", k.add(k.mul(task, k.int("rem", units, tasks)), k.int("shr", tasks, 1)), tasks);
  return k.add(k.loadInt(at(control, "firstUnit")), k.add(k.mul(task, k.int("div", units, tasks)), extra));
}

type Job = Readonly<Record<"code" | "parameters" | "table" | "scratch" | "firstUnit" | "units" | "tasks", Int>>;

/** The leader publishes a kernel. The result is not 0 if a worker that should help is asleep. */
export function emitPost(k: KernelBuilder, control: Int, job: Job & { readonly inOrder: Int }): Int {
  for (const field of ["code", "parameters", "table", "scratch"] as const)
    k.storeInt(at(control, field), job[field], "pointer");
  for (const field of ["firstUnit", "units", "tasks"] as const) k.storeInt(at(control, field), job[field]);
  // Every other kernel goes backwards, and so starts with what the last one left in each thread's cache.
  const isBackwards = k.int("xor", k.loadInt(at(control, "isBackwards")), 1);
  k.if(job.inOrder, "!=", 0, () => k.set(0, isBackwards));
  k.storeInt(at(control, "isBackwards"), isBackwards);
  const owners = k.min(k.loadInt(at(control, "limit")), job.tasks);
  k.storeInt(at(control, "owners"), owners);
  k.atomicStore(at(control, "remaining"), job.tasks);

  // A range is one word, with its end in the upper half, so that one exchange claims a task from either side.
  k.range(0, owners, 1, (owner) => {
    const end = k.int("shl", startOf(k, control, k.add(owner, 1)), 16);
    k.atomicStore(ofThread(k, control, owner, "range"), k.add(end, startOf(k, control, owner)));
  });
  const mustWake = k.set(0);
  k.range(1, owners, 1, (worker) => {
    k.atomicAdd(ofThread(k, control, worker, "round"), 1);
    k.int("or", mustWake, k.atomicLoad(ofThread(k, control, worker, "isAsleep")), mustWake);
  });
  return mustWake;
}

/** The job is read only after a claim, since it cannot change until that task is reported done. */
function emitTask(k: KernelBuilder, control: Int, thread: Int, owner: Int, task: Int): void {
  k.if(k.loadInt(at(control, "isBackwards")), "!=", 0, () => {
    const ends = k.add(startOf(k, control, owner), startOf(k, control, k.add(owner, 1)));
    k.int("sub", k.sub(ends, 1), task, task);
  });
  const [first, end] = [unitOf(k, control, task), unitOf(k, control, k.add(task, 1))];
  const pointer = (field: Field): Int => k.loadInt(at(control, field), "pointer");
  const scratch = k.add(pointer("scratch"), k.mul(thread, SCRATCH_BYTES));
  k.call(pointer("code"), [pointer("parameters"), pointer("table"), first, end, scratch]);
  k.atomicAdd(at(control, "remaining"), -1);
}

/** Runs the tasks of this thread's range, and then steals until none is left. */
export function emitTakeTasks(k: KernelBuilder, control: Int, thread: Int): void {
  const owners = k.loadInt(at(control, "owners"));
  k.range(0, owners, 1, (step) => {
    const owner = k.int("rem", k.add(thread, step), owners);
    k.loop(() => {
      const range = k.atomicLoad(ofThread(k, control, owner, "range"));
      const [task, end] = [k.int("and", range, 0xffff), k.int("shr", range, 16)];
      k.if(task, ">=", end, () => k.break());
      const rest = k.add(range, 1);
      k.if(owner, "!=", thread, () => {
        k.int("sub", range, 0x10000, rest);
        k.int("sub", end, 1, task);
      });
      const seen = k.compareExchange(ofThread(k, control, owner, "range"), range, rest);
      k.if(seen, "==", range, () => emitTask(k, control, thread, owner, task));
    });
  });
}

function emitSpin(k: KernelBuilder, breakIfDone: () => void, giveUp: () => void): void {
  const spins = k.set(SPINS);
  k.loop(() => {
    breakIfDone();
    k.advance(spins, -1);
    k.if(spins, "==", 0, giveUp);
    k.pause();
  });
}

/** The barrier after a kernel. */
export function emitWaitForTasks(k: KernelBuilder, control: Int, giveUp: () => void): void {
  emitSpin(k, () => k.if(k.atomicLoad(at(control, "remaining")), "==", 0, () => k.break()), giveUp);
}

/**
 * A worker's loop, a function of the control block's address and the worker's number. It returns when no kernel has come
 * for a while, or when the leader is asleep and must be woken.
 */
export function buildWorkerLoop(target: Target): Kernel {
  const k = new KernelBuilder(target);
  const [control, thread] = k.args;
  k.loop(() => {
    const round = k.atomicLoad(ofThread(k, control, thread, "round"));
    k.storeInt(ofThread(k, control, thread, "seenRound"), round);
    emitTakeTasks(k, control, thread);
    k.if(k.atomicLoad(at(control, "isLeaderAsleep")), "!=", 0, () => k.return());
    emitSpin(
      k,
      () => k.if(k.atomicLoad(ofThread(k, control, thread, "round")), "!=", round, () => k.break()),
      () => k.return(),
    );
  });
  return k.finish();
}
