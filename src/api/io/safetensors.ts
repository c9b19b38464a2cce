// safetensors files of weights. The reader and the writer load on first use.

import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { SafetensorsOptions, SafetensorsReader } from "../../formats/safetensors.ts";
import { type PathLike, toPath } from "../../io/files.ts";
import { convertToTensor } from "../tensors.ts";
import type { TensorLike } from "../types.ts";

export type { SafetensorsOptions, SafetensorsReader };

const format = () => import("../../formats/safetensors.ts");

/** Opens a .safetensors file, an index of shards, or a folder with `model.safetensors` or its index. It reads no tensor yet. */
export async function openSafetensors(
  path: PathLike,
  options: { readonly signal?: AbortSignal } = {},
): Promise<SafetensorsReader> {
  const { signal } = checkOptions("io.openSafetensors", options, ["signal"]);
  return (await format()).openSafetensors(toPath(path), signal);
}

/** Reads all the tensors of what `openSafetensors` opens, and gives them by name. */
export async function readSafetensors(
  path: PathLike,
  options: { readonly signal?: AbortSignal } = {},
): Promise<Record<string, Tensor>> {
  const reader = await openSafetensors(path, options);
  const tensors: [string, Tensor][] = [];
  for (const name of reader.names) tensors.push([name, await reader.read(name)]);
  return Object.fromEntries(tensors);
}

/** Writes tensors by name. Of a variable, it writes the value at the time of the call. */
export async function writeSafetensors(
  path: PathLike,
  tensors: Readonly<Record<string, TensorLike>>,
  options: SafetensorsOptions = {},
): Promise<void> {
  checkOptions("io.writeSafetensors", options, ["metadata", "maxShardBytes"]);
  if (!isPlainObject(tensors))
    throw invalidArgument(
      `A safetensors file takes tensors by name, as in { x, y }, but got ${describeValue(tensors)}.`,
    );
  const values = Object.entries(tensors).map(([name, value]) => [name, convertToTensor(value).operand()] as const);
  await (await format()).writeSafetensors(toPath(path), values, options);
}
