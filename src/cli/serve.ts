// Turns the flags of `tensorloom serve` into a running server, and stops it on a signal.

import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { invalidArgument, messageOf } from "../core/errors.ts";
import * as tf from "../index.ts";
import { baseName } from "../io/paths.ts";
import { readBatchingFile, readMetricsPath, readModelConfigFile } from "../serving/config-files.ts";
import { loadGrpc } from "../serving/grpc.ts";
import { createModelServer, type ModelServer, type ServedModel } from "../serving/index.ts";
import { errorLine } from "./failure.ts";
import { IDLE_FLAGS, type ServeFlags } from "./serve-flags.ts";

const [GRPC_PORT, REST_PORT] = [8500, 8501];

const log = (line: string): void => console.error(errorLine(line));

async function modelsOf(path: string | undefined, flags: ServeFlags): Promise<ServedModel[]> {
  // As in TensorFlow Serving, the file wins over the flags, which container images always pass.
  if (flags.model_config_file && !path) return readModelConfigFile(flags.model_config_file);
  const [basePath, ...others] = [path, flags.model_base_path, flags.model_config_file].filter(Boolean);
  if (!basePath || others.length > 0)
    throw invalidArgument("Give one of a path, --model_base_path and --model_config_file.");
  const ownName = path && baseName(path).replace(/\.[a-z]\w*$/i, "");
  return [{ name: flags.model_name ?? (ownName && /^\w/.test(ownName) ? ownName : "default"), basePath }];
}

async function portsOf(flags: ServeFlags): Promise<{ restPort?: number; grpcPort?: number }> {
  const restPort = flags.rest_api_port ?? (flags.port ? 0 : REST_PORT);
  let grpcPort = flags.port ?? GRPC_PORT;
  if (!restPort && !grpcPort) throw invalidArgument("--port and --rest_api_port are both 0, so nothing would listen.");
  try {
    if (grpcPort) await loadGrpc();
  } catch (error) {
    if (flags.port || !restPort) throw error;
    log(`gRPC is off. ${messageOf(error)}`);
    grpcPort = 0;
  }
  return { restPort: restPort || undefined, grpcPort: grpcPort || undefined };
}

async function followConfigFile(server: ModelServer, file: string, seconds: number, first: ServedModel[]) {
  for (let applied = first; ; ) {
    await setTimeout(Math.min(1000 * seconds, 2 ** 31 - 1), undefined, { ref: false });
    try {
      const models = await readModelConfigFile(file);
      if (!isDeepStrictEqual(models, applied)) await server.reload(models);
      applied = models;
    } catch (error) {
      log(`The configuration stays as it was: ${messageOf(error)}`);
    }
  }
}

/** A second signal finds no listener, and ends the process at once. */
const stopSignal = (): Promise<void> =>
  new Promise((resolve) => {
    const stop = (): void => {
      process.off("SIGTERM", stop).off("SIGINT", stop);
      resolve();
    };
    process.on("SIGTERM", stop).on("SIGINT", stop);
  });

export async function serve(path: string | undefined, flags: ServeFlags): Promise<void> {
  const { batching_parameters_file: batchingFile, load_retry_interval_micros: retryMicros } = flags;
  if (batchingFile && !flags.enable_batching)
    throw invalidArgument("--batching_parameters_file needs --enable_batching.");
  for (const name of IDLE_FLAGS) if (name in flags) log(`--${name} has no effect here.`);
  if (flags.tensorflow_intra_op_parallelism) tf.config.threads = flags.tensorflow_intra_op_parallelism;

  const [models, ports] = [await modelsOf(path, flags), await portsOf(flags)];
  const server = await createModelServer({
    models,
    pollSeconds: flags.file_system_poll_wait_seconds,
    tags: flags.saved_model_tags,
    warmUpIterations: flags.enable_model_warmup === false ? 0 : flags.num_request_iterations_for_warmup,
    loadRetries: flags.max_num_load_retries,
    loadRetrySeconds: retryMicros && retryMicros / 1e6,
    allowUnavailableLabels: flags.allow_version_labels_for_unavailable_models,
    batching: flags.enable_batching ? (batchingFile ? await readBatchingFile(batchingFile) : {}) : undefined,
    maxRequestBytes: flags.max_request_bytes,
    maxPendingRequests: flags.max_pending_requests,
    timeoutMs: flags.rest_api_timeout_in_ms,
    cors: flags.rest_api_enable_cors_support,
    metricsPath: flags.monitoring_config_file ? await readMetricsPath(flags.monitoring_config_file) : undefined,
    log,
  });
  try {
    const stopped = stopSignal();
    await server.listen({
      ...ports,
      host: flags.host,
      allowReload: flags.allow_reload_config_requests,
      packOutputs: flags.enable_serialization_as_tensor_content,
    });
    const { model_config_file: file, model_config_file_poll_wait_seconds: seconds } = flags;
    if (file && seconds) void followConfigFile(server, file, seconds, models);
    await stopped;
    log("Stopping once the requests in progress have been answered.");
  } finally {
    await server.close();
  }
}
