// Many Arm processors have efficiency cores, which take several times as long over a task. All threads wait for the last
// task of each kernel, so the pool leaves such cores out.

import { readdirSync } from "node:fs";
import { createRequire, loadKoffi } from "../../core/koffi.node.ts";
import { denoPermits } from "../../core/permissions.node.ts";
import type { Koffi } from "../native/executable-memory.ts";
import { wordsIn } from "./cpu-limit.node.ts";

/** Linux rates each core's speed. Those with more than half of the best count. */
export function countOnLinux(root = ""): number {
  const folder = `${root}/sys/devices/system/cpu`;
  const capacities = readdirSync(folder).flatMap((name) => wordsIn(`${folder}/${name}/cpu_capacity`).map(Number));
  const best = Math.max(...capacities);
  return capacities.filter((capacity) => 2 * capacity > best).length;
}

/** Takes what `sysctl hw` prints, which names each level of performance and counts its cores. */
export function countOnMacOS(report: string): number {
  return [...report.matchAll(/^(hw\.perflevel\d+)\.logicalcpu: (\d+)$/gm)]
    .filter(([, level]) => !report.includes(`${level}.name: Efficiency`))
    .reduce((sum, [, , count]) => sum + Number(count), 0);
}

/** Takes SYSTEM_CPU_SET_INFORMATION records, each of which starts with its size. The lowest of several classes is left out. */
export function countOnWindows(records: Buffer): number {
  const EFFICIENCY_CLASS = 18;
  const classes: number[] = [];
  for (let at = 0; at < records.length; at += records.readUInt32LE(at)) classes.push(records[at + EFFICIENCY_CLASS]);
  const lowest = Math.min(...classes);
  return classes.filter((rank) => rank > lowest).length || classes.length;
}

export function readCpuSets(): Buffer {
  const query = loadKoffi<Koffi>()
    .koffi.load("kernel32.dll")
    .func("int GetSystemCpuSetInformation(void *, uint32_t, void *, void *, uint32_t)");
  const [records, length] = [Buffer.alloc(2 ** 16), new Uint32Array(1)];
  return records.subarray(0, query(records, records.length, length, null, 0) ? length[0] : 0);
}

function readSysctl(): string {
  // Loaded here, since it would slow the start of every program.
  const { execFileSync } = createRequire(process.execPath)("node:child_process") as typeof import("node:child_process");
  return execFileSync("/usr/sbin/sysctl", ["hw"], { encoding: "utf8", stdio: "pipe" });
}

function askSystem(): number {
  if (process.arch !== "arm64" || !denoPermits("read")) return 0;
  try {
    if (process.platform === "darwin") return denoPermits("run") ? countOnMacOS(readSysctl()) : 0;
    return process.platform === "win32" ? countOnWindows(readCpuSets()) : countOnLinux();
  } catch {
    // The program lacks a permission, or koffi.
    return 0;
  }
}

let count: number | undefined;

/** Infinity on other processors than Arm, and where the system does not tell. */
export function performanceCores(): number {
  count ??= askSystem() || Number.POSITIVE_INFINITY;
  return count;
}
