// The flags of `tensorloom serve`. Those that tensorflow_model_server has keep its spelling.

import { type Command, InvalidArgumentError, Option } from "commander";
import { wholeNumber } from "./whole-number.ts";

function boolean(text: string): boolean {
  if (/^(true|1|false|0)$/i.test(text)) return /^(true|1)$/i.test(text);
  throw new InvalidArgumentError("It must be true or false.");
}

function port(text: string): number {
  if (/^\d+$/.test(text) && Number(text) < 2 ** 16) return Number(text);
  throw new InvalidArgumentError("It must be a number from 0 to 65535.");
}

/** TensorFlow Serving takes a negative period to mean "never". */
const period = (text: string): number => (/^-\d+$/.test(text) ? 0 : wholeNumber(0)(text));

const FLAGS = {
  model_name: ["<name>", "the model's name in requests (default: the last part of <path>, or else default)", String],
  model_base_path: ["<path>", "a folder of numbered versions, on a disk or in a bucket", String],
  model_config_file: ["<file>", "a ModelServerConfig in text format, for several models, policies and labels", String],
  model_config_file_poll_wait_seconds: ["<n>", "how often to read that file again (default: never)", period],
  file_system_poll_wait_seconds: ["<n>", "how often to look for versions; 0 looks once (default: 1)", period],
  host: ["<address>", "the address to listen on (default: 127.0.0.1)", String],
  port: ["<port>", "gRPC's port, or 0 for none (default: 8500, if @grpc/grpc-js is installed)", port],
  rest_api_port: ["<port>", "REST's port, or 0 for none (default: 8501, or none if --port names a port)", port],
  rest_api_timeout_in_ms: ["<n>", "the time limit of a REST request (default: 30000)", wholeNumber(1)],
  rest_api_enable_cors_support: ["[bool]", "let any web page call the REST API", boolean],
  max_request_bytes: ["<n>", "the size limit of a request (default: 33554432)", wholeNumber(1)],
  max_pending_requests: ["<n>", "how many requests may wait or run (default: 256)", wholeNumber(1)],
  enable_batching: ["[bool]", "join concurrent requests along their first dimension", boolean],
  batching_parameters_file: ["<file>", "BatchingParameters in text format", String],
  enable_model_warmup: ["[bool]", "run a version before it takes requests (default: true)", boolean],
  num_request_iterations_for_warmup: ["<n>", "how often to run each warm-up request (default: 1)", wholeNumber(1)],
  max_num_load_retries: ["<n>", "how often to retry a failed version that has not changed (default: 5)", period],
  load_retry_interval_micros: ["<n>", "the wait before each retry (default: 60000000)", period],
  saved_model_tags: ["<a,b>", "the graph to use, where a SavedModel has several", (text: string) => text.split(",")],
  allow_version_labels_for_unavailable_models: ["[bool]", "let a label name a version that is not loaded", boolean],
  allow_reload_config_requests: ["[bool]", "let gRPC clients change the models (default: only on loopback)", boolean],
  enable_serialization_as_tensor_content: ["[bool]", "pack gRPC's outputs as bytes", boolean],
  monitoring_config_file: ["<file>", "a MonitoringConfig in text format, to move or turn off the metrics", String],
  tensorflow_intra_op_parallelism: ["<n>", "the number of threads that compute (default: one a core)", wholeNumber(0)],
} as const;

/** These tune parts of TensorFlow Serving that have no counterpart, or turn on what is always on. No reply depends on them. */
export const IDLE_FLAGS = [
  "rest_api_num_threads",
  "grpc_max_threads",
  "num_load_threads",
  "num_unload_threads",
  "tensorflow_session_parallelism",
  "tensorflow_inter_op_parallelism",
  "flush_filesystem_caches",
  "enable_grpc_healthcheck_service",
] as const;

export type ServeFlags = { readonly [Name in keyof typeof FLAGS]?: ReturnType<(typeof FLAGS)[Name][2]> } & {
  readonly [Name in (typeof IDLE_FLAGS)[number]]?: unknown;
};

export function withServeFlags(command: Command): Command {
  command
    .description("serve models over TensorFlow Serving's REST and gRPC protocols")
    .argument("[path]", "a model, or a folder of numbered versions of one");
  for (const [name, [value, description, parse]] of Object.entries(FLAGS))
    command.option<unknown>(`--${name} ${value}`, description, (text) => parse(text));
  for (const name of IDLE_FLAGS) command.addOption(new Option(`--${name} [value]`).hideHelp());
  return command;
}
