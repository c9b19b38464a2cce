// An op's signature, and how the arguments of a call are bound to it.

import { type AttrSpec, type Attrs, type AttrValue, checkAttr } from "./attrs.ts";
import { describeValue, fromValues, impliedDType } from "./create.ts";
import { type DType, isDType } from "./dtypes.ts";
import { internal, invalidArgument, resourceExhausted } from "./errors.ts";
import { Tensor } from "./tensor.ts";

/** One named input or output. Exactly one of `dtype`, `typeAttr` and `typeListAttr` is set. */
export interface Argument {
  readonly name: string;
  readonly dtype?: DType;
  readonly typeAttr?: string;
  /** The attribute that gives the length of a list of one dtype. */
  readonly numberAttr?: string;
  /** The attribute that gives the dtypes of a mixed list. */
  readonly typeListAttr?: string;
  /** Whether this is a TF1 reference to a variable. */
  readonly isRef: boolean;
}

export interface Signature {
  readonly name: string;
  readonly inputs: readonly Argument[];
  readonly outputs: readonly Argument[];
  readonly attrs: Readonly<Record<string, AttrSpec>>;
}

/** Reads `"int32"`, `"T"`, `"N * T"`, `"list(Tin)"` or `"ref(T)"`. */
export function parseArgument(name: string, text: string, attrs: Signature["attrs"]): Argument {
  const [, numberAttr, wrapper, type] = /^(?:(\w+) \* )?(?:(list|ref)\()?(\w+)\)?$/.exec(text) ?? [];
  const declared = (key: string | undefined): boolean => key !== undefined && Object.hasOwn(attrs, key);
  if (!(declared(type) || isDType(type)) || (numberAttr && !declared(numberAttr))) {
    throw invalidArgument(
      `${name} is declared as "${text}", which is neither a dtype nor made of the op's attributes.`,
    );
  }
  const fixed = !declared(type);
  return {
    name,
    dtype: fixed ? (type as DType) : undefined,
    typeAttr: fixed || wrapper === "list" ? undefined : type,
    numberAttr,
    typeListAttr: wrapper === "list" ? type : undefined,
    isRef: wrapper === "ref",
  };
}

export const isListArgument = (argument: Argument): boolean =>
  argument.numberAttr !== undefined || argument.typeListAttr !== undefined;

/** The number of tensors in an argument. */
export function countOf({ numberAttr, typeListAttr }: Argument, attrs: Attrs): number {
  if (numberAttr) return attrs[numberAttr] as number;
  return typeListAttr ? (attrs[typeListAttr] as readonly DType[]).length : 1;
}

/** The longest list of tensors. Each is a separate object, and millions of those would exhaust the heap. */
const MAX_LIST_LENGTH = 2 ** 20;

/** Refuses attributes that ask for an absurd number of tensors. */
function checkCounts(args: readonly Argument[], attrs: Attrs): void {
  for (const { numberAttr } of args) {
    if (numberAttr && (attrs[numberAttr] as number) > MAX_LIST_LENGTH)
      throw resourceExhausted(`${numberAttr} is ${attrs[numberAttr]}, beyond the limit of ${MAX_LIST_LENGTH}.`);
  }
}

/** The dtype of each tensor that the arguments stand for, flat. */
export function dtypesOf(args: readonly Argument[], attrs: Attrs): DType[] {
  const result: DType[] = [];
  for (const argument of args) {
    const list = argument.typeListAttr ? (attrs[argument.typeListAttr] as readonly DType[]) : undefined;
    for (let i = 0, count = countOf(argument, attrs); i < count; i++) {
      result.push(list ? list[i] : (argument.dtype ?? (attrs[argument.typeAttr as string] as DType)));
    }
  }
  return result;
}

/** Groups a flat list by argument name. */
export function groupByName<T>(args: readonly Argument[], attrs: Attrs, flat: readonly T[]): Record<string, T | T[]> {
  const named: Record<string, T | T[]> = {};
  let next = 0;
  for (const argument of args) {
    const count = countOf(argument, attrs);
    named[argument.name] = isListArgument(argument) ? flat.slice(next, next + count) : flat[next];
    next += count;
  }
  return named;
}

/** The inverse of `groupByName`. */
export function flattenByName<T>(args: readonly Argument[], named: Readonly<Record<string, unknown>>): T[] {
  const flat: T[] = [];
  for (const argument of args) {
    const value = named[argument.name];
    if (value === undefined) throw internal(`gave no result for ${argument.name}.`);
    if (isListArgument(argument)) for (const entry of value as T[]) flat.push(entry);
    else flat.push(value as T);
  }
  return flat;
}

/** The dtype for plain values when no tensor determines it: the op's default, or else float32 if that is allowed. */
function dtypeForValues(values: unknown, spec: AttrSpec): DType {
  const allowed = spec.allowed as readonly DType[] | undefined;
  const fallback = spec.list ? undefined : (spec.default as DType | undefined);
  const candidates = [impliedDType(values), fallback, "float32", "int32"] as const;
  return candidates.find((dtype) => dtype && (allowed?.includes(dtype) ?? true)) ?? (allowed as readonly DType[])[0];
}

export interface BoundCall {
  readonly inputs: Tensor[];
  /** Every attribute of the op: given, inferred from the inputs, or default. */
  readonly attrs: Attrs;
}

/** Checks a call against a signature. `values` has one entry for each input, a list being an array. */
export function bindCall(
  signature: Signature,
  values: readonly unknown[],
  given: Readonly<Record<string, unknown>> = {},
): BoundCall {
  const { inputs: args, attrs: specs } = signature;
  if (values.length !== args.length) {
    throw invalidArgument(
      `takes ${args.length} inputs (${args.map(({ name }) => name).join(", ")}), but got ${values.length}.`,
    );
  }
  const attrs: Record<string, AttrValue> = {};
  for (const name in given) {
    if (!Object.hasOwn(specs, name)) {
      throw invalidArgument(
        `has no attribute ${name}. Its attributes are: ${Object.keys(specs).join(", ") || "none"}.`,
      );
    }
    if (given[name] !== undefined) attrs[name] = checkAttr(name, specs[name], given[name]);
  }

  // Tensors settle the type attributes first, so that plain values can follow them.
  for (let i = 0; i < args.length; i++) {
    const { name, typeAttr, numberAttr } = args[i];
    let first = values[i];
    if (isListArgument(args[i])) {
      if (!Array.isArray(first))
        throw invalidArgument(`${name} must be an array of tensors, but is ${describeValue(first)}.`);
      if (numberAttr) attrs[numberAttr] ??= checkAttr(numberAttr, specs[numberAttr], first.length);
      first = first.find((entry) => entry instanceof Tensor);
    }
    if (typeAttr && first instanceof Tensor) attrs[typeAttr] ??= checkInputDType(name, first.dtype, specs[typeAttr]);
  }

  // Typed arrays and other values that imply a dtype come next, so that an earlier plain number does not narrow them.
  for (let i = 0; i < args.length; i++) {
    const { typeAttr } = args[i];
    if (!typeAttr || attrs[typeAttr] !== undefined) continue;
    const implied = impliedDType(values[i]);
    if (implied && (specs[typeAttr].allowed?.includes(implied) ?? true)) attrs[typeAttr] = implied;
  }

  const inputs: Tensor[] = [];
  for (let i = 0; i < args.length; i++) {
    if (isListArgument(args[i])) bindList(args[i], values[i] as unknown[], specs, attrs, inputs);
    else inputs.push(bindSingle(args[i], values[i], specs, attrs));
  }

  for (const name in specs) {
    if (attrs[name] !== undefined) continue;
    if (specs[name].default === undefined) throw invalidArgument(`needs the attribute ${name}.`);
    attrs[name] = specs[name].default as AttrValue;
  }
  checkCounts(signature.outputs, attrs);
  return { inputs, attrs };
}

function checkInputDType(name: string, dtype: DType, { allowed }: AttrSpec): DType {
  if (allowed && !allowed.includes(dtype))
    throw invalidArgument(`${name} must be one of ${allowed.join(", ")}, but is ${dtype}.`);
  return dtype;
}

function toOperand(name: string, value: unknown, dtype: DType): Tensor {
  if (value === undefined || value === null) throw invalidArgument(`${name} is ${value}, but must be a tensor.`);
  if (!(value instanceof Tensor)) return fromValues(value, dtype);
  if (value.dtype !== dtype) {
    throw invalidArgument(
      `${name} must be ${dtype} here, but is ${value.dtype}. Dtypes are never mixed silently; use tf.cast.`,
    );
  }
  return value.operand();
}

function bindSingle(
  { name, dtype, typeAttr }: Argument,
  value: unknown,
  specs: Signature["attrs"],
  attrs: Record<string, AttrValue>,
): Tensor {
  if (typeAttr) attrs[typeAttr] ??= dtypeForValues(value, specs[typeAttr]);
  return toOperand(name, value, dtype ?? (attrs[typeAttr as string] as DType));
}

function bindList(
  argument: Argument,
  entries: readonly unknown[],
  specs: Signature["attrs"],
  attrs: Record<string, AttrValue>,
  inputs: Tensor[],
): void {
  const { name, typeListAttr } = argument;
  if (typeListAttr && attrs[typeListAttr] === undefined) {
    const spec = specs[typeListAttr];
    const types = entries.map((entry) => (entry instanceof Tensor ? entry.dtype : dtypeForValues(entry, spec)));
    attrs[typeListAttr] = checkAttr(typeListAttr, spec, types);
  }
  const count = countOf(argument, attrs);
  if (entries.length !== count) throw invalidArgument(`${name} must have ${count} tensors, but has ${entries.length}.`);
  entries.forEach((entry, i) => {
    if (typeListAttr) inputs.push(toOperand(name, entry, (attrs[typeListAttr] as readonly DType[])[i]));
    else inputs.push(bindSingle(argument, entry, specs, attrs));
  });
}
