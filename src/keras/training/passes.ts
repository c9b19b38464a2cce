// The loops of `evaluate` and `predict`, which make one pass over the data.

import { leavesOf, packLeaves } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import { ConcatV2 } from "../../ops/array/joins.ts";
import type { VariableView } from "../../ops/state/views.ts";
import type { CallbackList } from "../callbacks/list.ts";
import { lengthOf } from "./arguments.ts";
import type { AnyBatch } from "./batches.ts";
import { BatchCursor } from "./cursor.ts";
import { type Logs, ProgressDisplay } from "./logs.ts";
import { MetricSession } from "./metric-session.ts";
import type { PredictOptions } from "./options.ts";
import type { BatchReader } from "./sources.ts";
import type { Steps } from "./steps.ts";

interface Pass {
  readonly title: string;
  readonly isChief: boolean;
  readonly view: VariableView | undefined;
  visit(batch: AnyBatch, index: number): Promise<void>;
  readLogs(): Promise<Logs>;
}

async function runPass(source: BatchReader, options: PredictOptions, pass: Pass): Promise<Logs> {
  const [{ steps: limit, signal }, { title, isChief, view, visit, readLogs }] = [options, pass];
  const verbose = isChief && (options.verbose ?? false);
  const [cursor, display] = [
    new BatchCursor(source, signal),
    new ProgressDisplay(verbose, title, lengthOf(source, limit, "steps")),
  ];
  try {
    let done = 0;
    while (done !== limit) {
      const batch = await (view && source.runsUserCode ? view.admitting(() => cursor.next()) : cursor.next());
      if (!batch) break;
      await visit(batch, done);
      await display.update(++done, readLogs);
    }
    const logs = await readLogs();
    display.finish(done, logs);
    return logs;
  } finally {
    display.close();
    await cursor.close();
  }
}

/** Without a `view`, each step reads the current values of the variables. */
export async function evaluate(
  steps: Steps,
  source: BatchReader,
  callbacks: CallbackList,
  options: PredictOptions,
  view?: VariableView,
): Promise<Logs> {
  const session = new MetricSession(steps, "test");
  const readLogs = (): Promise<Logs> => session.logs();
  const visit = async (batch: AnyBatch, index: number): Promise<void> => {
    await callbacks.call("onTestBatchBegin", index, {});
    await session.step(batch, view);
    if (callbacks.has("onTestBatchEnd")) await callbacks.call("onTestBatchEnd", index, await readLogs());
  };
  await callbacks.call("onTestBegin", {});
  const logs = await runPass(source, options, { title: "evaluate", isChief: steps.isChief, view, visit, readLogs });
  await callbacks.call("onTestEnd", logs);
  return logs;
}

export async function predict(
  steps: Steps,
  source: BatchReader,
  callbacks: CallbackList,
  options: PredictOptions,
  view: VariableView,
): Promise<unknown> {
  const results: unknown[] = [];
  const visit = async ({ x }: AnyBatch, index: number): Promise<void> => {
    await callbacks.call("onPredictBatchBegin", index, {});
    results.push(await steps.predict(x, view, options.signal));
    await callbacks.call("onPredictBatchEnd", index, {});
  };
  await callbacks.call("onPredictBegin", {});
  await runPass(source, options, { title: "predict", isChief: steps.isChief, view, visit, readLogs: async () => ({}) });
  await callbacks.call("onPredictEnd", {});
  if (results.length === 1) return results[0];
  const batches = results.map(leavesOf);
  const join = (first: unknown, i: number): unknown =>
    first instanceof Tensor ? ConcatV2({ values: batches.map((leaves) => leaves[i] as Tensor), axis: 0 }) : first;
  return packLeaves(results[0], batches[0].map(join));
}
