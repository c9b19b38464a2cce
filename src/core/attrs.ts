// The attributes of ops: how a signature declares them, and how a given value is checked.

import { describeValue } from "./create.ts";
import { type DType, isDType } from "./dtypes.ts";
import { invalidArgument } from "./errors.ts";
import { type PartialShape, type ShapeLike, toPartialShape } from "./shape.ts";
import { type HostTensor, Tensor } from "./tensor.ts";

/** The value of a function-valued attribute. The graph layer defines its contents. */
export interface FunctionRef {
  readonly name: string;
}

type SingleAttrValue = string | number | bigint | boolean | PartialShape | Tensor | FunctionRef;
export type AttrValue = SingleAttrValue | readonly SingleAttrValue[];
export type Attrs = Readonly<Record<string, AttrValue>>;

/** The value of an attribute: a string, number, boolean, dtype name, shape, tensor, function, or a list of those. */
export type AttributeValue =
  string | number | bigint | boolean | null | Tensor | { readonly name: string } | readonly AttributeValue[];

/** The kinds of attribute, as an OpDef spells them. */
export type AttrKind = "string" | "int" | "float" | "bool" | "type" | "shape" | "tensor" | "func";

export interface AttrSpec<T = unknown> {
  readonly kind: AttrKind;
  readonly list: boolean;
  readonly default?: T;
  /** The dtypes or strings that the value, or each of its entries, may be. */
  readonly allowed?: readonly string[];
  /** The least value of an int, or the least length of a list. */
  readonly minimum?: number;
  /** Whether an int uses all 64 bits, and so is held as a bigint. */
  readonly big?: boolean;
}

interface Limits {
  readonly minimum?: number;
}

type ListSpec<T> = AttrSpec<readonly T[]>;

const single = <T>(kind: AttrKind, fallback?: T, more?: object): AttrSpec<T> => ({
  kind,
  list: false,
  default: fallback,
  ...more,
});
const list = <T>(kind: AttrKind, fallback?: readonly T[], more?: object): ListSpec<T> => ({
  kind,
  list: true,
  default: fallback,
  ...more,
});

/** Declares attributes. An attribute with no default must be given, unless the inputs determine it. */
export const attr = {
  string: (fallback?: string): AttrSpec<string> => single("string", fallback),
  /** A string from a fixed set. */
  oneOf: <const S extends string>(allowed: readonly S[], fallback?: NoInfer<S>): AttrSpec<S> =>
    single<S>("string", fallback, { allowed }),
  int: (fallback?: number, limits?: Limits): AttrSpec<number> => single("int", fallback, limits),
  /** An int that may need all 64 bits, such as a seed or a hash key. */
  bigInt: (fallback?: bigint, limits?: Limits): AttrSpec<bigint> => single("int", fallback, { ...limits, big: true }),
  float: (fallback?: number): AttrSpec<number> =>
    single("float", fallback === undefined ? undefined : Math.fround(fallback)),
  bool: (fallback?: boolean): AttrSpec<boolean> => single("bool", fallback),
  /** A dtype; any dtype when `allowed` is left out. */
  type: (allowed?: readonly DType[], fallback?: DType): AttrSpec<DType> => single("type", fallback, { allowed }),
  shape: (fallback?: PartialShape): AttrSpec<PartialShape> => single("shape", fallback),
  tensor: (): AttrSpec<HostTensor> => single("tensor"),
  func: (): AttrSpec<FunctionRef> => single("func"),
  strings: (fallback?: readonly string[], limits?: Limits): ListSpec<string> => list("string", fallback, limits),
  ints: (fallback?: readonly number[], limits?: Limits): ListSpec<number> => list("int", fallback, limits),
  bigInts: (fallback?: readonly bigint[], limits?: Limits): ListSpec<bigint> =>
    list("int", fallback, { ...limits, big: true }),
  floats: (fallback?: readonly number[], limits?: Limits): ListSpec<number> =>
    list("float", fallback?.map(Math.fround), limits),
  bools: (fallback?: readonly boolean[], limits?: Limits): ListSpec<boolean> => list("bool", fallback, limits),
  types: (allowed?: readonly DType[], fallback?: readonly DType[], limits?: Limits): ListSpec<DType> =>
    list("type", fallback, { allowed, ...limits }),
  shapes: (fallback?: readonly PartialShape[], limits?: Limits): ListSpec<PartialShape> =>
    list("shape", fallback, limits),
  funcs: (fallback?: readonly FunctionRef[], limits?: Limits): ListSpec<FunctionRef> => list("func", fallback, limits),
};

function convert({ kind, big }: AttrSpec, value: unknown): SingleAttrValue | undefined {
  switch (kind) {
    case "string":
      return typeof value === "string" ? value : undefined;
    case "int":
      if (typeof value !== "bigint" && !Number.isInteger(value)) return undefined;
      return big ? BigInt(value as number) : Number(value);
    case "float":
      return typeof value === "number" ? Math.fround(value) : undefined;
    case "bool":
      return typeof value === "boolean" ? value : undefined;
    case "type":
      return isDType(value) ? value : undefined;
    case "shape":
      return value === null || Array.isArray(value) ? toPartialShape(value as ShapeLike) : undefined;
    case "tensor":
      return value instanceof Tensor ? value.host() : undefined;
    case "func":
      return typeof (value as FunctionRef | null)?.name === "string" ? (value as FunctionRef) : undefined;
  }
}

function checkSingle(name: string, spec: AttrSpec, given: unknown): SingleAttrValue {
  const value = convert(spec, given);
  if (value === undefined) {
    throw invalidArgument(`attribute ${name} must be of kind ${spec.kind}, but is ${describeValue(given)}.`);
  }
  if (spec.allowed && !spec.allowed.includes(value as string)) {
    throw invalidArgument(`attribute ${name} must be one of ${spec.allowed.join(", ")}, but is ${String(value)}.`);
  }
  return value;
}

/** The canonical form of an attribute's value. Throws when the value does not fit the declaration. */
export function checkAttr(name: string, spec: AttrSpec, given: unknown): AttrValue {
  const { minimum = Number.NEGATIVE_INFINITY } = spec;
  if (!spec.list) {
    const value = checkSingle(name, spec, given);
    if (spec.kind === "int" && (value as number) < minimum) {
      throw invalidArgument(`attribute ${name} must be at least ${minimum}, but is ${value as number}.`);
    }
    return value;
  }
  if (!Array.isArray(given)) throw invalidArgument(`attribute ${name} must be a list, but is ${describeValue(given)}.`);
  if (given.length < minimum) {
    throw invalidArgument(`attribute ${name} must have at least ${minimum} entries, but has ${given.length}.`);
  }
  return given.map((entry) => checkSingle(name, spec, entry));
}
