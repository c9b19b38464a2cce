import type { FunctionGraph } from "../tracer.ts";
import { Executor } from "./executor.ts";

const executors = new WeakMap<FunctionGraph, Executor>();

export function executorFor(fn: FunctionGraph): Executor {
  return executors.get(fn) ?? (executors.set(fn, new Executor(fn)).get(fn) as Executor);
}
