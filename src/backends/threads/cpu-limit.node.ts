// A container's limit on processor time. Node 20's `availableParallelism` counts the host's cores regardless.

import { readFileSync } from "node:fs";
import { denoPermits } from "../../core/permissions.node.ts";

/** The file's words; none where it is absent, as it is without that controller and on other systems than Linux. */
export function wordsIn(path: string): string[] {
  try {
    return readFileSync(path, "utf8").trim().split(/\s+/);
  } catch {
    return [];
  }
}

/** How many cores' worth of time one group may use. "max" and -1 mean that there is no limit. */
function limitOf(folder: string): number {
  const files = ["cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"];
  const [quota, period] = files.flatMap((file) => wordsIn(`${folder}/${file}`)).map(Number);
  return quota > 0 && period > 0 ? quota / period : Number.POSITIVE_INFINITY;
}

/**
 * The tightest limit on this process's control group and those above it, in either version of cgroups. Inside a
 * container the group's own folder is often mounted as the topmost.
 */
export function cpuLimit(root = ""): number {
  if (!denoPermits("read")) return Number.POSITIVE_INFINITY;
  const limits = wordsIn(`${root}/proc/self/cgroup`).flatMap((line) => {
    const [, controllers, path] = /^\d+:([^:]*):(.*)$/.exec(line) ?? [];
    if (controllers !== "" && !controllers?.split(",").includes("cpu")) return [];
    const names = path.split("/");
    return names.map((_, i) => limitOf(`${root}/sys/fs/cgroup/${controllers}${names.slice(0, i + 1).join("/")}`));
  });
  return Math.min(...limits);
}
