// Identifies this process in the names of its hidden files, so that another process can check whether they are in use.

import { createHash, randomUUID } from "node:crypto";
import { readFileSync, readlinkSync } from "node:fs";
import { hostname } from "node:os";
import { denoPermits } from "../core/permissions.node.ts";

/** Reads from /proc. Returns "" on other systems than Linux, or without permission. */
function fromProc(read: () => string): string {
  try {
    return denoPermits("read") ? read() : "";
  } catch {
    return "";
  }
}

/** A process's start time, which distinguishes it from a later one with the same id, and whether it is a zombie. */
function statusOf(pid: number): { start: string; isZombie: boolean } {
  const line = fromProc(() => readFileSync(`/proc/${pid}/stat`, "utf8"));
  const fields = line.slice(line.lastIndexOf(")") + 2).split(" ");
  return { start: fields[19] ?? "0", isZombie: fields[0] === "Z" };
}

/** Identifies the process id namespace: one container or machine, since its last boot. */
function describeMachine(): string {
  const facts = [
    denoPermits("sys", { kind: "hostname" }) ? hostname() : randomUUID(),
    fromProc(() => readFileSync("/proc/sys/kernel/random/boot_id", "utf8")),
    fromProc(() => readlinkSync("/proc/self/ns/pid")),
  ];
  // A host name does not distinguish containers, so without the other facts the id is made unique.
  if (process.platform === "linux" && facts.includes("")) facts.push(randomUUID());
  return createHash("sha256").update(facts.join()).digest("hex").slice(0, 12);
}

let self: string | undefined;

export function thisProcess(): string {
  self ??= [describeMachine(), process.pid, statusOf(process.pid).start].join("_");
  return self;
}

/** Whether the process with this `thisProcess` id is running; `undefined` if that is unknown. */
export function isRunning(owner: string): boolean | undefined {
  if (owner === thisProcess()) return true;
  const [machine, pid, start] = owner.split("_");
  if (machine !== thisProcess().split("_")[0] || !(Number(pid) > 0) || !denoPermits("run")) return undefined;
  try {
    // The signal 0 only asks whether the process exists.
    process.kill(Number(pid), 0);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ESRCH") return false;
  }
  const now = statusOf(Number(pid));
  return !now.isZombie && (now.start === "0" || now.start === start);
}
