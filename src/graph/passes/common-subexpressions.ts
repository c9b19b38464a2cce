// Merges nodes that apply the same op to the same inputs. Nodes with an effect are never merged.

import { dtypes } from "../../core/dtypes.ts";
import { HostTensor } from "../../core/tensor.ts";
import type { Operation } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";
import { rewrite } from "./rewrite.ts";

/** Constants up to this size are compared by their bytes, and larger ones by identity. */
const MAX_COMPARED_ELEMENTS = 16;

export function mergeCommonSubexpressions(fn: FunctionGraph): FunctionGraph {
  const ids = new Map<object, number>();
  const keyOf = (value: unknown): string => {
    if (Array.isArray(value)) return `[${value.map(keyOf)}]`;
    if (
      value instanceof HostTensor &&
      !value.isOnDevice &&
      value.size <= MAX_COMPARED_ELEMENTS &&
      dtypes[value.dtype as "bool"].bytes > 0
    )
      return `${value.dtype}[${value.dims}](${value.rawBytes()})`;
    if (typeof value === "object" && value !== null) return `#${ids.get(value) ?? ids.set(value, ids.size).size - 1}`;
    if (typeof value === "string") return JSON.stringify(value);
    return Object.is(value, -0) ? "-0" : String(value);
  };

  const seen = new Map<string, Operation>();
  return rewrite(fn, (node) => {
    const { type, op, inputs, controlInputs, attrs } = node;
    // A function that is declared stateless may still draw random numbers. Placeholders differ only in their names.
    if (op.definition.effect || op.definition.asyncKernel || (inputs.length === 0 && !node.constant)) return undefined;
    const key = type + keyOf([inputs, controlInputs, Object.keys(op.attrs).map((name) => attrs[name])]);
    const first = seen.get(key);
    if (!first) seen.set(key, node);
    return first && { outputs: first.outputs, done: [first] };
  });
}
