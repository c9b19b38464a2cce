// Decides whether a call's arguments fit one trace of a restored function, as Python would bind them.

import {
  compositeOf,
  fieldsOf,
  itemsOf,
  plainValueOf,
  type SavedStructure,
  tensorSpecOf,
} from "../../api/structures.ts";
import { fromValues } from "../../core/create.ts";
import { StatusError } from "../../core/errors.ts";
import { isPlainObject } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import type { FunctionSpec } from "../../formats/protos/saved_object_graph_pb.ts";
import type { TensorSpec } from "../../graph/tensor-spec.ts";

/** The parameters of the Python function that was traced. */
export interface PythonParameters {
  /** Those that may be given by position. */
  readonly names: readonly string[];
  readonly defaults: ReadonlyMap<string, unknown>;
}

export function readParameters(
  spec: FunctionSpec | undefined,
  fallbackNames: readonly string[] = [],
): PythonParameters {
  const parts = new Map(fieldsOf(spec?.fullargspec));
  const names = (itemsOf(parts.get("args")) ?? []).map((name) => String(plainValueOf(name)));
  const trailing = itemsOf(parts.get("defaults")) ?? [];
  const defaults = [
    ...trailing.map((value, i) => [names[names.length - trailing.length + i], value] as const),
    ...(fieldsOf(parts.get("kwonlydefaults")) ?? []),
  ];
  if (spec?.isMethod) names.shift();
  return {
    names: names.length > 0 ? names : fallbackNames,
    defaults: new Map(defaults.map(([name, value]) => [name, plainValueOf(value)])),
  };
}

export interface MatchedCall {
  readonly positional: readonly unknown[];
  readonly keywords: Readonly<Record<string, unknown>>;
}

/** A last argument that is a plain object may be a dict, or hold the keyword arguments. */
export function readingsOf(args: readonly unknown[]): MatchedCall[] {
  const last = args.at(-1);
  const asDict = { positional: args, keywords: {} };
  return isPlainObject(last) ? [asDict, { positional: args.slice(0, -1), keywords: last }] : [asDict];
}

function toTensor(value: unknown, spec: TensorSpec): Tensor | undefined {
  if (value instanceof Tensor) return value;
  try {
    return fromValues(value, spec.dtype);
  } catch (error) {
    // Another trace may take these values.
    if (error instanceof StatusError) return undefined;
    throw error;
  }
}

/** Matches arguments against a trace's signature, and collects their tensors. */
class Matcher {
  readonly tensors: Tensor[] = [];
  readonly #converts: boolean;

  constructor(converts: boolean) {
    this.#converts = converts;
  }

  fits(expected: SavedStructure, value: unknown): boolean {
    const [items, fields] = [itemsOf(expected), fieldsOf(expected)];
    if (items) {
      return (
        Array.isArray(value) && value.length === items.length && items.every((item, i) => this.fits(item, value[i]))
      );
    }
    if (fields) {
      const hasKeys = isPlainObject(value) && Object.keys(value).length === fields.length;
      return hasKeys && fields.every(([key, field]) => Object.hasOwn(value, key) && this.fits(field, value[key]));
    }
    const [spec, composite] = [tensorSpecOf(expected), compositeOf(expected)];
    if (spec) return (this.#converts || value instanceof Tensor) && this.#take(spec, value);
    if (!composite) return isSameConstant(plainValueOf(expected), value);
    const parts = composite.split(value);
    return parts?.length === composite.specs.length && composite.specs.every((part, i) => this.#take(part, parts[i]));
  }

  #take(spec: TensorSpec, value: unknown): boolean {
    const tensor = toTensor(value, spec);
    if (!tensor || !spec.isCompatibleWith(tensor)) return false;
    this.tensors.push(tensor);
    return true;
  }
}

/** An argument that was fixed at the time of tracing may be left out. */
const isSameConstant = (fixed: unknown, value: unknown): boolean =>
  value === undefined || fixed === value || (Array.isArray(fixed) && Array.isArray(value) && `${fixed}` === `${value}`);

/** The tensor for each of a trace's parameters, if the call fits. With `converts`, plain values may become tensors. */
export function matchCall(
  input: SavedStructure,
  call: MatchedCall,
  parameters: PythonParameters,
  converts: boolean,
): Tensor[] | undefined {
  const { names, defaults } = parameters;
  const [positionalPart, keywordPart] = itemsOf(input) ?? [];
  const named = new Map<string | number, unknown>(Object.entries(call.keywords));
  const nameAt = (position: number): string | number => names[position] ?? position;
  for (const [i, value] of call.positional.entries()) {
    if (named.has(nameAt(i))) return undefined;
    named.set(nameAt(i), value);
  }
  const expected = [
    ...(itemsOf(positionalPart) ?? []).map((item, i) => [nameAt(i), item] as const),
    ...(fieldsOf(keywordPart) ?? []),
  ];
  const matcher = new Matcher(converts);
  for (const [name, structure] of expected) {
    const given = named.get(name);
    named.delete(name);
    if (!matcher.fits(structure, given === undefined ? defaults.get(String(name)) : given)) return undefined;
  }
  // A parameter that the trace does not list kept its default.
  return [...named].every(([name, value]) => isSameConstant(defaults.get(String(name)), value))
    ? matcher.tensors
    : undefined;
}
