// The functions of a loaded SavedModel. Each is a set of traces, of which a call runs the first that fits.

import { fieldsOf, itemsOf, pack, plainValueOf } from "../../api/structures.ts";
import { describeValue } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { formatShape } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import type { FunctionSpec, SavedBareConcreteFunction } from "../../formats/protos/saved_object_graph_pb.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { type Variable, variableBehind } from "../../ops/state/variable.ts";
import { matchCall, type PythonParameters, readingsOf, readParameters } from "./matching.ts";
import type { SavedTrace } from "./traces.ts";

/** One trace of a saved function. Python's keyword arguments go in a last object: `fn(x, { training: true })`. */
export interface RestoredConcreteFunction<Result = unknown> {
  (...args: unknown[]): Result;
  /** The positional and the keyword arguments, with a spec for each tensor. */
  readonly structuredInputSignature: readonly [readonly unknown[], Readonly<Record<string, unknown>>];
  /** The result, with a spec for each tensor. */
  readonly structuredOutputs: unknown;
  /** The variables that it uses. */
  readonly variables: readonly Variable[];
  readonly trainableVariables: readonly Variable[];
}

/** A saved `tf.function`. It can be differentiated and traced, but takes only arguments that fit one of its traces. */
export interface RestoredFunction<Result = unknown> {
  (...args: unknown[]): Result;
  readonly concreteFunctions: readonly RestoredConcreteFunction<Result>[];
}

/** A function as a SavedModel keeps it. */
export interface SavedFunction {
  readonly traces: readonly SavedTrace[];
  readonly spec: FunctionSpec | undefined;
  /** Set for a function that is a lone trace, as a signature is. */
  readonly bare?: Pick<SavedBareConcreteFunction, "argumentKeywords" | "allowedPositionalArguments">;
}

const restored = new WeakMap<object, SavedFunction>();

/** What a restored function was made from, so that it can be saved again. */
export const savedFormOf = (value: unknown): SavedFunction | undefined => restored.get(value as object);

/** Limits on how much of a long or deeply nested argument an error shows. */
const SHOWN = { entries: 8, depth: 3 };

function show(value: unknown, depth = 0): string {
  if (value instanceof Tensor) return `${value.dtype} ${formatShape(value.partialShape)}`;
  if (value instanceof TensorSpec) return `${value}`;
  if (depth < SHOWN.depth && Array.isArray(value) && value.length <= SHOWN.entries) {
    return `[${value.map((entry) => show(entry, depth + 1)).join(", ")}]`;
  }
  if (depth >= SHOWN.depth || !isPlainObject(value)) return describeValue(value);
  return `{ ${Object.entries(value)
    .map(([key, entry]) => `${key}: ${show(entry, depth + 1)}`)
    .join(", ")} }`;
}

function showTrace({ input }: SavedTrace, { names }: PythonParameters): string {
  const [positional, keywords] = itemsOf(input) ?? [];
  const entries = [
    ...(itemsOf(positional) ?? []).map((item, i) => [names[i], item] as const),
    ...(fieldsOf(keywords) ?? []),
  ];
  return `(${entries.map(([name, structure]) => `${name ?? "_"}: ${show(plainValueOf(structure))}`).join(", ")})`;
}

function callerOf(name: string, { traces, spec, bare }: SavedFunction): (...args: unknown[]) => unknown {
  let parameters: PythonParameters | undefined;
  return (...args) => {
    parameters ??= readParameters(spec, bare?.argumentKeywords.slice(0, Number(bare.allowedPositionalArguments)));
    // As in Python, a trace that fits without conversion wins.
    for (const converts of [false, true]) {
      for (const call of readingsOf(args)) {
        for (const trace of traces) {
          const tensors = matchCall(trace.input, call, parameters, converts);
          if (!tensors) continue;
          const results = trace.call(tensors.map((tensor) => tensor.operand())).values();
          return pack(trace.output, () => results.next().value);
        }
      }
    }
    const offered = traces.map((trace) => showTrace(trace, parameters as PythonParameters)).join(" or ");
    throw invalidArgument(
      `${name} got (${args.map((arg) => show(arg)).join(", ")}), but was saved ${offered ? `for ${offered}` : "without a trace"}.`,
    );
  };
}

function restore<T extends object>(name: string, saved: SavedFunction, members: PropertyDescriptorMap): T {
  const fn = Object.defineProperties(callerOf(name, saved), { name: { value: name }, ...members });
  restored.set(fn, saved);
  return fn as T;
}

/** `saved` has exactly one trace. */
export function restoreConcreteFunction(name: string, saved: SavedFunction): RestoredConcreteFunction {
  const [{ input, output, captures }] = saved.traces;
  const variables = (): Variable[] => captures().flatMap((handle) => variableBehind(handle) ?? []);
  return restore(name, saved, {
    structuredInputSignature: { get: () => plainValueOf(input) },
    structuredOutputs: { get: () => plainValueOf(output) },
    variables: { get: variables },
    trainableVariables: { get: () => variables().filter(({ trainable }) => trainable) },
  });
}

export function restoreFunction(name: string, saved: SavedFunction): RestoredFunction {
  const concreteFunctions = saved.traces.map((trace) => restoreConcreteFunction(name, { ...saved, traces: [trace] }));
  return restore(name, saved, { concreteFunctions: { value: concreteFunctions } });
}
