// Joins the tensors of several requests along their first dimension, and splits the results. These are plain copies,
// since the ops would compile a kernel for each combination of sizes.

import { blank } from "../core/elements.ts";
import type { HostTensor, Tensor } from "../core/tensor.ts";

type NamedTensors = Record<string, Tensor>;

/** The first dimension that all the tensors share, or else 0. */
export function rowsOf(tensors: NamedTensors): number {
  const sizes = new Set(Object.values(tensors).map(({ dims }) => dims[0] ?? 0));
  return sizes.size === 1 ? [...sizes][0] : 0;
}

function copyRows(source: HostTensor, first: number, count: number, target: HostTensor, at: number): void {
  const [from, to] = [source.storage, target.storage];
  const width = from.length / source.dims[0];
  if (Array.isArray(from)) for (let i = 0; i < count * width; i++) to[at * width + i] = from[first * width + i];
  else (to as Uint8Array).set((from as Uint8Array).subarray(first * width, (first + count) * width), at * width);
}

const blankRows = ({ dtype, dims }: Tensor, rows: number): HostTensor => blank(dtype, [rows, ...dims.slice(1)]);

const mapTensors = (tensors: NamedTensors, change: (tensor: HostTensor, name: string) => Tensor): NamedTensors =>
  Object.fromEntries(Object.entries(tensors).map(([name, tensor]) => [name, change(tensor.host(), name)]));

/** Pads to `total` rows with the first, which the model is known to accept if it accepts the rest. */
export const joinRows = (requests: readonly NamedTensors[], total: number): NamedTensors =>
  mapTensors(requests[0], (first, name) => {
    const joined = blankRows(first, total);
    let at = 0;
    for (const { [name]: part } of requests) {
      copyRows(part.host(), 0, part.dims[0], joined, at);
      at += part.dims[0];
    }
    for (; at < total; at++) copyRows(first, 0, 1, joined, at);
    return joined;
  });

export function splitRows(tensors: NamedTensors, counts: readonly number[]): NamedTensors[] {
  let end = 0;
  return counts.map((count) => {
    end += count;
    return mapTensors(tensors, (tensor) => {
      const part = blankRows(tensor, count);
      copyRows(tensor, end - count, count, part, 0);
      return part;
    });
  });
}
