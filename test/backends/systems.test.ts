// What differs between systems: the self-test that guards machine code, and the count of performance cores.

import { mkdirSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { arm64 } from "../../src/backends/arm64/architecture.ts";
import { EXECUTABLE_MEMORY, type OpenExecutableMemory } from "../../src/backends/native/executable-memory.ts";
import { selfTest } from "../../src/backends/native/self-test.node.ts";
import { nativeBackend } from "../../src/backends/selection.ts";
import {
  countOnLinux,
  countOnMacOS,
  countOnWindows,
  readCpuSets,
} from "../../src/backends/threads/performance-cores.node.ts";
import { x86 } from "../../src/backends/x86/architecture.ts";
import { loadKoffi } from "../../src/core/koffi.node.ts";
import { backends } from "../support/modes.ts";
import { temporaryFolder } from "../support/process.ts";

describe.runIf(backends.includes(nativeBackend))("the self-test", () => {
  const architecture = { x86, arm64 }[nativeBackend];
  const openMemory = EXECUTABLE_MEMORY[process.platform] as OpenExecutableMemory;
  const { identity } = architecture.abi(process.platform);
  const refusingMemory: OpenExecutableMemory = () => ({ map: () => 0, unmap() {} });

  test("passes on this system", () => {
    expect(() => selfTest(architecture, openMemory, loadKoffi().path)).not.toThrow();
  });

  test.each([
    // These bytes are an illegal instruction on both processors.
    ["crashes", { emit: () => Uint8Array.of(0x0f, 0x0b, 0, 0) }, openMemory, /ended by SIGILL|exited with code/],
    ["gives a wrong answer", { emit: identity }, openMemory, /that answered "-?\d+"/],
    ["gets no pages", {}, refusingMemory, /refuses executable memory/],
  ])("says so when the code %s", (_, change, memory, reason) => {
    expect(() => selfTest({ ...architecture, ...change }, memory, loadKoffi().path)).toThrow(reason);
  });
});

test.each([
  [[414, 414, 414, 414, 1024, 1024], 2],
  [[280, 280, 280, 855, 855, 855, 855, 1024], 5],
  [[1024, 1024, 1024], 3],
  [[], 0],
])("on Linux, capacities of %j make %i performance cores", (capacities, count) => {
  const root = temporaryFolder();
  const folder = join(root, "sys/devices/system/cpu");
  mkdirSync(join(folder, "cpufreq"), { recursive: true });
  for (const [core, capacity] of capacities.entries()) {
    mkdirSync(join(folder, `cpu${core}`));
    writeFileSync(join(folder, `cpu${core}`, "cpu_capacity"), `${capacity}\n`);
  }
  expect(countOnLinux(root)).toBe(count);
});

test("on macOS, every level counts but the efficiency cores", () => {
  const level = (i: number, name: string, count: number): string =>
    [`logicalcpu: ${count}`, `logicalcpu_max: ${count}`, `name: ${name}`]
      .map((line) => `hw.perflevel${i}.${line}\n`)
      .join("");
  expect(countOnMacOS(`hw.logicalcpu: 10\n${level(0, "Performance", 8)}${level(1, "Efficiency", 2)}`)).toBe(8);
  expect(countOnMacOS(level(0, "Standard", 3))).toBe(3);
  expect(countOnMacOS("hw.logicalcpu: 8\n")).toBe(0);
});

test("on Windows, the lowest of several efficiency classes is left out", () => {
  const recordsOf = (...classes: number[]): Buffer =>
    Buffer.concat(classes.map((rank) => Buffer.alloc(32).fill(32, 0, 1).fill(rank, 18, 19)));
  expect([recordsOf(0, 0, 0, 1, 2), recordsOf(0, 0, 0), recordsOf()].map(countOnWindows)).toEqual([2, 3, 0]);
});

test.runIf(process.platform === "win32")("Windows describes each of its processors", () => {
  const records = readCpuSets();
  expect(records.length / records.readUInt32LE(0)).toBe(cpus().length);
});
