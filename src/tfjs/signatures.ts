// A kernel for one set of dtypes, shapes and attributes. Tracing it once checks the call and gives its results' shapes.

import type { TensorInfo } from "@tensorflow/tfjs-core";
import { LruCache } from "../core/lru.ts";
import { type FunctionGraph, trace } from "../graph/tracer.ts";
import { runKernel, type TfjsKernel } from "./kernels/kernel.ts";

export interface KernelSignature {
  readonly id: number;
  readonly graph: FunctionGraph;
  readonly isContraction: boolean;
  /** Whether it cuts a piece out at a position that a program is likely to vary. */
  readonly isSlice: boolean;
  /** For each input, whether models give it a weight. */
  readonly takesWeight: readonly boolean[];
  /** Set once a result that was not stored has been needed again. From then on such results are stored. */
  isReread: boolean;
}

const WEIGHT_INPUTS = new Set(["filter", "bias", "preluActivationWeights", "mean", "variance", "scale", "offset"]);

const signatures = new LruCache<string, KernelSignature>(8192);
let count = 0;

function keyOf(value: unknown): string {
  if (typeof value !== "object" || value === null) return Object.is(value, -0) ? "-0" : `${value}`;
  let key = "[";
  for (const entry of value as Iterable<unknown>) key += `${keyOf(entry)},`;
  return `${key}]`;
}

export function signatureOf(
  name: string,
  kernel: TfjsKernel,
  names: readonly string[],
  inputs: readonly TensorInfo[],
  attrs: Readonly<Record<string, unknown>>,
): KernelSignature {
  let key = name;
  for (let i = 0; i < inputs.length; i++) {
    const { dtype, shape } = inputs[i];
    key += `|${names[i]} ${dtype}`;
    for (let axis = 0; axis < shape.length; axis++) key += `,${shape[axis]}`;
  }
  for (const attr in attrs) key += `|${attr}=${keyOf(attrs[attr])}`;
  const known = signatures.get(key);
  if (known) return known;

  const parameters = inputs.map(({ dtype, shape }) => ({ dtype, shape: [...shape] }));
  const graph = trace(name, parameters, (tensors) =>
    runKernel(kernel, Object.fromEntries(names.map((input, i) => [input, tensors[i]])), structuredClone(attrs)),
  );
  const isContraction = graph.body.some(({ op }) => op.definition.isContraction);
  return signatures.set(key, {
    id: count++,
    graph,
    isContraction,
    isSlice: name.endsWith("Slice"),
    takesWeight: names.map((input) => WEIGHT_INPUTS.has(input) || (isContraction && input === "b")),
    isReread: false,
  });
}
