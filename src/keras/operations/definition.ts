// One definition of a function of `keras.ops` serves eager tensors, the tensors of functional models, and files.
//
// A signature lists Python's parameters in order, as in "x; axis=-1, dtype?". Keras passes those before the semicolon to
// the operation's call, and keeps the others in its config, except for any that is marked with `^`. "Name: " in front
// gives the class in files, where that is not the function's name with a capital.

import { stack } from "../../api/array/index.ts";
import type { Values } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { isPlainObject, leavesOf } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { Tensor } from "../../core/tensor.ts";
import type { KerasTensor } from "../input.ts";
import { snakeCase, uniqueName } from "../names.ts";
import { type KerasConfig, toJson } from "../serialization.ts";
import type { KerasTensorsOf } from "../structures.ts";
import { kerasTensorsIn } from "../symbolic.ts";
import type { Compute } from "./arguments.ts";
import { type NumberKind, promoteAsTensorFlow, toTensor } from "./dtypes.ts";
import { evaluateCall, OperationLayer } from "./operation.ts";

export interface Definition<Signature extends string = string, Result = unknown> {
  /** The module of `keras.src.ops` that holds the class. A function without one takes no `KerasTensor`. */
  readonly module: string | undefined;
  readonly signature: Signature;
  /** Takes the arguments in order, with `undefined` for `None`, and then the kind of the plain numbers among them. */
  readonly compute: (...args: never[]) => Result;
}

/** Makes the definitions of one module. */
export const definer =
  (module: string | undefined) =>
  <Signature extends string, Result>(
    signature: Signature,
    compute: (...args: never[]) => Result,
  ): Definition<Signature, Result> => ({ module, signature, compute });

interface Parameter {
  readonly name: string;
  /** The name in files. */
  readonly key: string;
  readonly isInCall: boolean;
  readonly isVariadic: boolean;
  /** Whether it takes all keywords, as `**name` does. */
  readonly takesKeywords: boolean;
  /** `null` for `None`, and `undefined` if the parameter is required. */
  readonly fallback: unknown;
}

function parametersOf({ signature }: Definition): Parameter[] {
  return signature
    .replace(/^\w+: /, "")
    .split("; ")
    .flatMap((list, part) =>
      list
        .split(", ")
        .filter(Boolean)
        .map((text) => {
          const [, mark, dots, name, optional, fallback] = /^(\^)?(\.\.\.|\*\*)?(\w+)(\?)?(?:=(.*))?$/.exec(
            text,
          ) as string[];
          return {
            name,
            key: name.replace(/(?<=.)[A-Z]/g, (letter) => `_${letter.toLowerCase()}`),
            isInCall: part === 0 || mark !== undefined,
            isVariadic: dots === "...",
            takesKeywords: dots === "**",
            fallback: optional || dots === "**" ? null : fallback && JSON.parse(fallback.replaceAll("'", '"')),
          };
        }),
    );
}

export const classNameFor = (name: string, { signature }: Definition): string =>
  /^(\w+): /.exec(signature)?.[1] ?? name[0].toUpperCase() + name.slice(1);

/** The arguments of a call are made tensors, but for these: lists of tensors, indices, and numbers that adapt. */
const KEPT_PLAIN =
  /^(x1|x2|xs|key|pattern|start|stop|step|shape|outputShape|fillValue|constantValues|[ra]tol|size|N|M|k|default)$/;

function asTensor(value: unknown, numbers: NumberKind): Tensor {
  const holdsTensors = Array.isArray(value) && leavesOf(value).some((leaf) => leaf instanceof Tensor);
  if (!holdsTensors) return toTensor(value, numbers);
  return stack(
    promoteAsTensorFlow(
      value.map((entry) => (Array.isArray(entry) ? asTensor(entry, numbers) : entry)),
      numbers,
    ),
  );
}

/** The function as a file calls it. A key that a file omits has its default. */
export function computeFor(definition: Definition): Compute {
  const parameters = parametersOf(definition);
  return (first, named, rest, numbers) => {
    const positional: unknown[] = first === undefined ? [] : [first, ...rest];
    const args = parameters.map(({ name, key, isInCall, isVariadic, takesKeywords, fallback }) => {
      if (takesKeywords) return { ...named };
      if (isVariadic) return positional.splice(0);
      const isPositional = isInCall && positional.length > 0;
      if (!isPositional && !(key in named) && fallback === undefined)
        throw invalidArgument(`the argument ${name} is missing.`);
      const value = (isPositional ? positional.shift() : key in named ? named[key] : fallback) ?? undefined;
      return isInCall && value !== undefined && !KEPT_PLAIN.test(name) ? asTensor(value, numbers) : value;
    });
    return definition.compute(...([...args, numbers] as never[]));
  };
}

/** Matches a user's arguments with the parameters: in order, and then by name from an object of options. */
function bind(name: string, parameters: readonly Parameter[], args: readonly unknown[]): unknown[] {
  const required = parameters.filter(({ fallback }) => fallback === undefined).length;
  const hasOptions = args.length > required && isPlainObject(args.at(-1));
  const positional = hasOptions ? args.slice(0, -1) : [...args];
  const optional = parameters.filter(({ fallback }) => fallback !== undefined).map((parameter) => parameter.name);
  const options = hasOptions ? (args.at(-1) as KerasConfig) : {};
  if (!parameters.some(({ takesKeywords }) => takesKeywords)) checkOptions(name, options, optional);
  const values = parameters.map(({ name: own, isVariadic, takesKeywords, fallback }) => {
    if (takesKeywords) return options;
    if (isVariadic) return positional.splice(0);
    const given = positional.shift();
    if (given !== undefined && options[own] !== undefined) throw invalidArgument(`${name}: ${own} is given twice.`);
    const value = [given, options[own], fallback].find((candidate) => candidate !== undefined);
    if (value === undefined) throw invalidArgument(`${name}: the argument ${own} is missing.`);
    return value;
  });
  if (positional.length > 0)
    throw invalidArgument(`${name} takes at most ${parameters.length} arguments, but got ${args.length}.`);
  return values;
}

function call(name: string, definition: Definition, given: readonly unknown[]): unknown {
  const parameters = parametersOf(definition);
  const values = bind(name, parameters, given);
  const args = parameters.flatMap(({ isInCall, isVariadic, takesKeywords }, i) =>
    !isInCall || takesKeywords ? [] : isVariadic ? (values[i] as unknown[]) : [values[i]],
  );
  const config = Object.fromEntries(parameters.flatMap(({ key, isInCall }, i) => (isInCall ? [] : [[key, values[i]]])));
  const kwargs = (values.find((_, i) => parameters[i].takesKeywords) ?? {}) as KerasConfig;
  if (kerasTensorsIn(values).length === 0) return evaluateCall(computeFor(definition), { args, kwargs }, config);
  if (!definition.module || kerasTensorsIn(config).length > 0)
    throw invalidArgument(`${name} takes no KerasTensor there, as in Keras. Call it inside a layer.`);
  const className = classNameFor(name, definition);
  const serialized = {
    module: `keras.src.ops.${definition.module}`,
    class_name: className,
    config: { name: uniqueName(`${snakeCase(className)}_op`), ...(toJson(config) as KerasConfig) },
    registered_name: className,
  };
  return new OperationLayer(serialized, computeFor(definition)).apply({ args, kwargs } as never);
}

type Split<List extends string> = List extends `${infer First}, ${infer Rest}`
  ? [First, ...Split<Rest>]
  : List extends ""
    ? []
    : [List];

type ParameterTexts<Signature extends string> = Signature extends `${string}: ${infer Rest}`
  ? ParameterTexts<Rest>
  : Signature extends `${infer Call}; ${infer Config}`
    ? [...Split<Call>, ...Split<Config>]
    : Split<Signature>;

type OptionName<Text> = Text extends `^${infer Rest}`
  ? OptionName<Rest>
  : Text extends `**${string}`
    ? string
    : Text extends `${infer Name}?`
      ? Name
      : Text extends `${infer Name}=${string}`
        ? Name
        : never;

type RequiredArguments<Texts, Value> = Texts extends [infer First, ...infer Rest]
  ? [OptionName<First>] extends [never]
    ? [Value, ...RequiredArguments<Rest, Value>]
    : []
  : [];

/** An argument of `keras.ops`: a tensor, plain values, a range of a slice, or a list of these. */
export type OperationArgument<Other = never> =
  | Tensor
  | Values
  | Other
  | null
  | undefined
  | { readonly start?: number; readonly stop?: number; readonly step?: number }
  | readonly OperationArgument<Other>[];

type Arguments<Texts extends unknown[], Other> = [
  ...RequiredArguments<Texts, OperationArgument<Other>>,
  ...(OperationArgument<Other> | { readonly [Name in OptionName<Texts[number]>]?: OperationArgument<Other> })[],
];

/** A function of `keras.ops`. It takes Python's arguments in order, and the optional ones also in a last object. */
export interface KerasOperation<Signature extends string, Result> {
  (...args: Arguments<ParameterTexts<Signature>, never>): Result;
  (...args: Arguments<ParameterTexts<Signature>, KerasTensor>): KerasTensorsOf<Result>;
}

export type Operations<Table> = {
  readonly [Name in keyof Table]: Table[Name] extends Definition<infer Signature, infer Result>
    ? KerasOperation<Signature, Result>
    : never;
};

/** The functions that users call. */
export const publish = <Table extends Record<string, Definition>>(table: Table): Operations<Table> =>
  Object.fromEntries(
    Object.entries(table).map(([name, definition]) => [name, (...args: unknown[]) => call(name, definition, args)]),
  ) as Operations<Table>;
