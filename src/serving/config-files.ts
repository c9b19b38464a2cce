// TensorFlow Serving's configuration files, as a server's options.

import type { DescMessage, MessageShape } from "@bufbuild/protobuf";
import { fromText } from "@bufbuild/protobuf/txtpb";
import { invalidArgument, messageOf, unimplemented } from "../core/errors.ts";
import { decodeText } from "../core/text.ts";
import * as protos from "../formats/protos/serving_pb.ts";
import { readFile } from "../io/files.ts";
import type { BatchingOptions, ServedModel, VersionPolicy } from "./options.ts";

async function readMessage<Schema extends DescMessage>(schema: Schema, file: string): Promise<MessageShape<Schema>> {
  const text = decodeText(await readFile(file));
  try {
    return fromText(schema, text);
  } catch (cause) {
    throw invalidArgument(`${file} cannot be read as a ${schema.name}: ${messageOf(cause)}`, { cause });
  }
}

function policyOf({ modelVersionPolicy }: protos.ModelConfig): VersionPolicy {
  const choice = modelVersionPolicy?.policyChoice;
  if (choice?.case === "specific") return { specific: choice.value.versions };
  return choice?.case === "all" ? "all" : { latest: choice?.value?.numVersions || 1 };
}

/** @internal */
export function modelsOfConfig(config: protos.ModelServerConfig | undefined): ServedModel[] {
  // A file that is being rewritten is empty for a moment, which must not unload every model.
  if (!config?.modelConfigList) throw invalidArgument("The ModelServerConfig has no model_config_list.");
  return config.modelConfigList.config.map((model) => {
    const { name, basePath, modelPlatform, versionLabels } = model;
    if (!["", "tensorflow"].includes(modelPlatform))
      throw invalidArgument(`Model ${name} requests unsupported platform ${modelPlatform}`);
    return { name, basePath, versionPolicy: policyOf(model), labels: versionLabels };
  });
}

/** Reads a `ModelServerConfig` in text format, as `--model_config_file` names. */
export const readModelConfigFile = async (file: string): Promise<ServedModel[]> =>
  modelsOfConfig(await readMessage(protos.ModelServerConfigSchema, file));

export async function readBatchingFile(file: string): Promise<BatchingOptions> {
  const given = await readMessage(protos.BatchingParametersSchema, file);
  if (given.padVariableLengthInputs) throw unimplemented(`${file}: pad_variable_length_inputs is not supported.`);
  const numberOf = (value?: bigint): number | undefined => (value === undefined ? undefined : Number(value));
  return {
    maxBatchSize: numberOf(given.maxBatchSize),
    timeoutMs: Number(given.batchTimeoutMicros ?? 0) / 1000,
    concurrentBatches: numberOf(given.numBatchThreads),
    maxEnqueuedBatches: numberOf(given.maxEnqueuedBatches),
    allowedBatchSizes: given.allowedBatchSizes.map(Number),
  };
}

export async function readMetricsPath(file: string): Promise<string | null | undefined> {
  const { prometheusConfig } = await readMessage(protos.MonitoringConfigSchema, file);
  return prometheusConfig?.enable ? prometheusConfig.path || undefined : null;
}
