// Writes small TF.js graph models, spelt as the converter spells them.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { temporaryFolder } from "./process.ts";

export const type = (name: string) => ({ type: `DT_${name}` });
export const text = (value: string) => ({ s: btoa(value) });
export const ints = (...values: number[]) => ({ list: { i: values.map(String) } });
export const dims = (shape: number[]) => ({ dim: shape.map((size) => ({ size: String(size) })) });

export const node = (name: string, op: string, input: string[] = [], attr: object = {}) => ({ name, op, input, attr });

export const placeholder = (name: string, dtype: string, shape: number[]) =>
  node(name, "Placeholder", [], { dtype: type(dtype), shape: { shape: dims(shape) } });

/** Its elements are the weight of the same name. */
export const constant = (name: string, dtype: string, shape: number[]) =>
  node(name, "Const", [], {
    dtype: type(dtype),
    value: { tensor: { dtype: `DT_${dtype}`, tensorShape: dims(shape) } },
  });

export interface Weight {
  name: string;
  dtype: string;
  shape: number[];
  quantization?: object;
  data: ArrayBufferView;
}

export const floats = (name: string, shape: number[], values: number[]): Weight => ({
  name,
  dtype: "float32",
  shape,
  data: Float32Array.from(values),
});

export const strings = (name: string, values: string[]): Weight => ({
  name,
  dtype: "string",
  shape: [values.length],
  data: Buffer.concat(
    values.flatMap((value) => [new Uint8Array(Uint32Array.of(Buffer.byteLength(value)).buffer), Buffer.from(value)]),
  ),
});

/** Shards this short and odd split nearly every weight, in the middle of an element. */
const SHARD_BYTES = 13;

/** Gives the model's folder. `fields` adds to model.json, or replaces parts of it. */
export function writeTfjsModel(nodes: object[], weights: Weight[] = [], fields: object = {}): string {
  const folder = temporaryFolder();
  const bytes = Buffer.concat(weights.map(({ data }) => new Uint8Array(data.buffer, data.byteOffset, data.byteLength)));
  const paths = Array.from({ length: Math.ceil(bytes.length / SHARD_BYTES) }, (_, i) => `shard${i + 1}.bin`);
  for (const [i, path] of paths.entries()) {
    writeFileSync(join(folder, path), bytes.subarray(i * SHARD_BYTES, (i + 1) * SHARD_BYTES));
  }
  const model = {
    format: "graph-model",
    modelTopology: { node: nodes, versions: { producer: 561 } },
    weightsManifest: [{ paths, weights: weights.map(({ data, ...spec }) => spec) }],
    ...fields,
  };
  writeFileSync(join(folder, "model.json"), JSON.stringify(model));
  return folder;
}
