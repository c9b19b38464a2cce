// Files of named tensors: checkpoints and NumPy's files.

import { withoutSecrets } from "../../core/secrets.ts";
import { formatShape, sizeOf } from "../../core/shape.ts";
import { BundleReader } from "../../formats/bundle/reader.ts";
import * as tf from "../../index.ts";
import { baseName } from "../../io/paths.ts";
import type { Parameter } from "../../models/source.ts";
import { extensionOf } from "../inputs.ts";
import { counted, type Description, table, tensorLines } from "../print.ts";
import { tensorToJson } from "../tensor-json.ts";

export const elementCount = (tensors: readonly Parameter[]): number =>
  tensors.reduce((sum, { shape }) => sum + sizeOf(shape ?? []), 0);

export const tensorTable = (tensors: readonly Parameter[]): string[] =>
  table(tensors.map(({ name, dtype, shape }) => [name, dtype, formatShape(shape)]));

const describeTensors = (kind: string, title: string, tensors: readonly Parameter[]): Description => ({
  json: () => ({ kind, tensors }),
  lines: () => [
    `${title}: ${counted(elementCount(tensors), "value")} in ${counted(tensors.length, "tensor")}`,
    ...tensorTable(tensors),
  ],
});

export async function describeCheckpoint(prefix: string): Promise<Description> {
  const reader = await BundleReader.open(prefix);
  const tensors = reader.keys().map((name) => ({ name, ...reader.info(name) }));
  return describeTensors("checkpoint", `Checkpoint ${withoutSecrets(prefix)}`, tensors);
}

export async function describeStoredTensor(prefix: string, name: string): Promise<Description> {
  const tensor = await (await BundleReader.open(prefix)).read(name);
  return {
    json: () => ({ kind: "tensor", name, dtype: tensor.dtype, shape: tensor.dims, values: tensorToJson(tensor) }),
    lines: () => tensorLines(name, tensor),
  };
}

export async function describeNumpy(path: string): Promise<Description> {
  const arrays =
    extensionOf(path) === "npz" ? await tf.io.readNpz(path) : { [baseName(path)]: await tf.io.readNpy(path) };
  const tensors = Object.entries(arrays).map(([name, { dtype, shape }]) => ({ name, dtype, shape }));
  return describeTensors("numpy", `NumPy file ${withoutSecrets(path)}`, tensors);
}
