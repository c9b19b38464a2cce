// Runs a version before it takes requests, so that they do not wait for the compiler.

import { blank } from "../core/elements.ts";
import { blame, invalidArgument, StatusError, unimplemented } from "../core/errors.ts";
import { decodeMessage } from "../formats/message.ts";
import { type PredictionLog, PredictionLogSchema } from "../formats/protos/serving_pb.ts";
import { parseRecords } from "../formats/tfrecord.ts";
import { isFile, streamFile } from "../io/files.ts";
import { isWeb, joinPath } from "../io/paths.ts";
import { classify, multiInference, predict, regress } from "./inference.ts";
import type { Servable } from "./servable.ts";

/** TensorFlow Serving's limit. */
const MAX_RECORDS = 1000;

function replay(servable: Servable, { logType: log }: PredictionLog, signal: AbortSignal): Promise<unknown> {
  if (log.case === "predictLog" && log.value.request) return predict(servable, log.value.request, signal);
  if (log.case === "classifyLog" && log.value.request) return classify(servable, log.value.request, signal);
  if (log.case === "regressLog" && log.value.request) return regress(servable, log.value.request, signal);
  if (log.case === "multiInferenceLog" && log.value.request) return multiInference(servable, log.value.request, signal);
  throw unimplemented("a record holds no predict, classify, regress or multi-inference request.");
}

async function replayFile(servable: Servable, file: string, iterations: number, signal: AbortSignal): Promise<void> {
  let count = 0;
  for await (const record of parseRecords(streamFile(file, signal), file)) {
    if (++count > MAX_RECORDS) throw invalidArgument(`it has more than ${MAX_RECORDS} records.`);
    const log = decodeMessage(PredictionLogSchema, record);
    for (let i = 0; i < iterations; i++) await replay(servable, log, signal);
  }
}

/** A model's loop may never end on made-up inputs. */
const MAX_GUESS_MS = 10_000;

/** Runs the default signature on one row of zeros, if its inputs allow that and no later reply could show it. */
async function runOnZeros(servable: Servable, signal: AbortSignal): Promise<void> {
  const signature = servable.signature("");
  if (!signature) return;
  const specs = signature.required.map((name) => [name, signature.inputs[name]] as const);
  if (specs.some(([, { dtype, shape }]) => dtype === "string" || !shape || shape.includes(-1, 1))) return;
  if (servable.model.changesState(signature.name)) return;
  const zeros = specs.map(([name, { dtype, shape }]) => [name, blank(dtype, (shape ?? []).map(Math.abs))]);
  const limit = new AbortController();
  const stop = (): void => limit.abort();
  const timer = setTimeout(stop, MAX_GUESS_MS);
  signal.addEventListener("abort", stop);
  try {
    await servable.model.run(Object.fromEntries(zeros), { signature: signature.name, signal: limit.signal });
  } catch (error) {
    // A sound model may refuse zeros.
    if (!(error instanceof StatusError)) throw error;
  } finally {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
  }
}

export async function warmUp(servable: Servable, path: string, iterations: number, signal: AbortSignal): Promise<void> {
  if (iterations === 0) return;
  const file = joinPath(path, "assets.extra", "tf_serving_warmup_requests");
  const hasFile = !isWeb(path) && !(await isFile(path, signal)) && (await isFile(file, signal));
  if (!hasFile) return runOnZeros(servable, signal);
  await replayFile(servable, file, iterations, signal).catch((error) => {
    throw blame(error, `The warm-up from ${file}`);
  });
}
