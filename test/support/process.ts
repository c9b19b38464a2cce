// Runs the built package in a process of its own.

import { execFile, type SpawnSyncOptions, spawnSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { onTestFinished } from "vitest";

export const root = fileURLToPath(new URL("../../", import.meta.url));

/** A folder that is removed after the test. */
export function temporaryFolder(): string {
  const folder = mkdtempSync(join(tmpdir(), "tensorloom-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

/** A process that does not end by itself is killed, and has no status. */
const settingsFor = (env: SpawnSyncOptions["env"]) => ({
  cwd: root,
  timeout: 280_000,
  env: { ...process.env, TENSORLOOM_BACKEND: undefined, TENSORLOOM_THREADS: undefined, ...env },
});

export function runProgram(command: string, args: readonly string[], { env, ...options }: SpawnSyncOptions = {}) {
  const { status, stdout, stderr, error } = spawnSync(command, args, {
    ...settingsFor(env),
    ...options,
    encoding: "utf8",
  });
  if (error) throw error;
  return { status, stdout, stderr };
}

/** For a program that takes minutes under an emulator: Vitest gives up on a test that blocks so long. It rejects if the program fails. */
export const runLongProgram = (command: string, args: readonly string[], env: SpawnSyncOptions["env"]) =>
  promisify(execFile)(command, args, settingsFor(env));

/** The arguments that make Node run some lines of a module that has imported the package as `tf`. */
export const scriptArguments = (lines: string): string[] => [
  "--input-type=module",
  "--eval",
  `import * as tf from "tensorloom";\n${lines}`,
];
