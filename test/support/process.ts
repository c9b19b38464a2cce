// Runs the built package in a process of its own.

import { type SpawnSyncOptions, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { onTestFinished } from "vitest";

export const root = fileURLToPath(new URL("../../", import.meta.url));

/** A folder that is removed after the test. */
export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "tensorloom-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A process that does not end by itself is killed, and has no status. */
export function runProgram(command: string, args: readonly string[], { env, ...options }: SpawnSyncOptions = {}) {
  const inherited = { ...process.env, TENSORLOOM_BACKEND: undefined, TENSORLOOM_THREADS: undefined };
  const { status, stdout, stderr, error } = spawnSync(command, args, {
    cwd: root,
    timeout: 280_000,
    ...options,
    env: { ...inherited, ...env },
    encoding: "utf8",
  });
  if (error) throw error;
  return { status, stdout, stderr };
}

/** The arguments that make Node run some lines of a module that has imported the package as `tf`. */
export const scriptArguments = (lines: string): string[] => [
  "--input-type=module",
  "--eval",
  `import * as tf from "tensorloom";\n${lines}`,
];
