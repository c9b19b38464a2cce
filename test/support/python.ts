import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

/** A Python that has TensorFlow. Without one a test fails, since a skipped test would pass unnoticed. */
export function pythonPath(): string {
  const path = process.env.TENSORLOOM_PYTHON;
  if (!path) throw new Error("Set TENSORLOOM_PYTHON to a Python interpreter that has TensorFlow 2.19.");
  return path;
}

/** Runs a Python script to its end and gives what it printed. A failure carries the script's standard error. */
export async function runPython(script: string | URL, args: readonly string[] = []): Promise<string> {
  const path = script instanceof URL ? fileURLToPath(script) : script;
  const { stdout } = await promisify(execFile)(pythonPath(), [path, ...args], {
    env: { ...process.env, TF_CPP_MIN_LOG_LEVEL: "3", TF_ENABLE_ONEDNN_OPTS: "0" },
    maxBuffer: 2 ** 28,
  });
  return stdout;
}
