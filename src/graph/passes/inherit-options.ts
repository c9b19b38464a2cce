// Passes a function's options down to its branches and loop bodies.

import type { AttrValue } from "../../core/attrs.ts";
import type { FunctionGraph } from "../tracer.ts";
import { createNode, infosOf, replaceWith, rewrite } from "./rewrite.ts";

export function inheritOptions(fn: FunctionGraph): FunctionGraph {
  const { options } = fn;
  if (!options) return fn;
  const withOptions = (value: AttrValue): AttrValue => {
    if (Array.isArray(value)) return value.map(withOptions) as AttrValue;
    const { name, body, inputs, captured, outputs, controlOutputs } = value as FunctionGraph;
    const callee: FunctionGraph = { name, body, inputs, captured, outputs, controlOutputs, options };
    return body ? callee : value;
  };
  return rewrite(fn, ({ name, op, inputs, attrs: given, controlInputs, outputs }) => {
    const keys = Object.keys(op.attrs).filter((key) => op.attrs[key].kind === "func");
    if (keys.length === 0) return undefined;
    const attrs = { ...given, ...Object.fromEntries(keys.map((key) => [key, withOptions(given[key])])) };
    return replaceWith(createNode({ name, op, inputs, attrs, controlInputs, outputs: infosOf(outputs) }));
  });
}
