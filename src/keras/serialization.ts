// Turns layers, initializers, optimizers and the like into Keras's JSON, and back.
//
// A class hands all its arguments to `super` as one object, and declares them. Nothing else is needed:
//
//   class Huber extends Configurable {
//     static override readonly className: string = "Huber";
//     static override readonly schema: Schema = { positional: ["delta"], defaults: { name: "huber" } };
//     constructor(delta: number, options: HuberOptions = {}) {
//       super(withArguments(options, { delta }));
//     }
//   }

import { NOT_FOLLOWED } from "../api/tracking/children.ts";
import { describeValue } from "../core/create.ts";
import { invalidArgument, unimplemented } from "../core/errors.ts";
import { isPlainObject, mapLeaves } from "../core/nest.ts";
import { checkOptions } from "../core/options.ts";
import { Tensor } from "../core/tensor.ts";
import { formatJson } from "../formats/json.ts";
import { withVersionRules } from "./versions.ts";

/** An object's arguments as Keras writes them, with keys in snake case. */
export type Config = Record<string, unknown>;

/** An object as it appears in a Keras file. */
export interface Serialized {
  readonly class_name: string;
  readonly config: Config;
  readonly module?: string | null;
  readonly registered_name?: string | null;
  /** @internal */
  readonly keras2_rules?: Config;
}

/** The arguments of a constructor, in camel case. A class declares only what it adds to those it extends. */
export interface Schema {
  /** The arguments before the options, in order. These replace the ones of the class that is extended. */
  readonly positional?: readonly string[];
  /** Every option, with the value that a config shows when it was not given. `undefined` shows nothing. */
  readonly defaults?: Readonly<Record<string, unknown>>;
  /** Keys that Keras writes and that change no result. Any other unknown key is refused, unless it is null or false. */
  readonly ignored?: readonly string[];
  /** The Python module that holds the class, such as `keras.layers`. */
  readonly module?: string;
}

/** A class whose instances can be made from a config. */
export interface ConfigurableClass<T = Configurable> {
  readonly prototype: T;
  readonly name: string;
  readonly className?: string;
  readonly schema?: Schema;
  fromConfig(config: Config): unknown;
}

const toSnakeKey = (key: string): string => key.replace(/[A-Z]|(?<=beta)\d/g, (start) => `_${start.toLowerCase()}`);
const toCamelKey = (key: string): string => key.replace(/(?<=.)_(.)/g, (_, start: string) => start.toUpperCase());

export const camelKeys = (config: Config): Config =>
  Object.fromEntries(Object.entries(config).map(([key, value]) => [toCamelKey(key), value]));

export const snakeKeys = (options: object): Config =>
  Object.fromEntries(Object.entries(options).map(([key, value]) => [toSnakeKey(key), value]));

export const classOf = (object: Configurable): ConfigurableClass => object.constructor as unknown as ConfigurableClass;

/** A subclass that declares no name goes by its JavaScript one, never by its parent's. */
export const classNameOf = (type: ConfigurableClass<unknown>): string =>
  (Object.hasOwn(type, "className") && type.className) || type.name;

/** The schema with all that it inherits. */
function schemaOf(type: ConfigurableClass<unknown> | null): Required<Schema> {
  if (!type?.schema) return { positional: [], defaults: {}, ignored: [], module: "" };
  const inherited = schemaOf(Object.getPrototypeOf(type));
  return {
    ...inherited,
    ...type.schema,
    defaults: { ...inherited.defaults, ...type.schema.defaults },
    ignored: [...inherited.ignored, ...(type.schema.ignored ?? [])],
  };
}

/** A class with a name declares all its options. A subclass without may have any. */
const isDeclared = (type: ConfigurableClass<unknown>): boolean => Object.hasOwn(type, "className");

const registeredNames = new WeakMap<object, string>();
let registeredObjects = new Map<string, object>();

/** Lets files name a class or a function of your own. `name` is the class's by default. */
export function registerSerializable(
  object: ConfigurableClass<unknown> | ((...args: never[]) => unknown),
  name?: string,
): void {
  if (typeof object !== "function")
    throw invalidArgument(`Only a class or a function can be registered, but got ${describeValue(object)}.`);
  const chosen = name ?? classNameOf(object as unknown as ConfigurableClass<unknown>);
  registeredNames.set(object, chosen);
  registeredObjects.set(chosen, object);
}

/** Runs `body` with some more objects registered. */
export function withCustomObjects<T>(objects: Readonly<Record<string, object>>, body: () => T): T {
  const lasting = registeredObjects;
  registeredObjects = new Map(lasting);
  try {
    for (const [name, object] of Object.entries(objects)) registerSerializable(object as () => unknown, name);
    return body();
  } finally {
    registeredObjects = lasting;
  }
}

/** What was registered under a name. Keras puts a package before some, as in `Custom>Scale`. */
export const findRegistered = (name: string): object | undefined =>
  registeredObjects.get(name) ?? registeredObjects.get(name.slice(name.indexOf(">") + 1));

function construct(type: ConfigurableClass<unknown>, args: Config): unknown {
  const { positional } = schemaOf(type);
  const options = Object.fromEntries(Object.entries(args).filter(([key]) => !positional.includes(key)));
  return Reflect.construct(type as unknown as new () => unknown, [...positional.map((key) => args[key]), options]);
}

function constructFromConfig(type: ConfigurableClass, config: Config): unknown {
  const { positional, defaults, ignored } = schemaOf(type);
  const args = Object.entries(camelKeys(config)).filter(([key, value]) => {
    if (positional.includes(key) || Object.hasOwn(defaults, key))
      return value !== null || key === "axis" || (defaults[key] ?? null) !== null;
    if (ignored.includes(key) || value === null) return false;
    if (!isDeclared(type)) return true;
    if (value === false) return false;
    throw unimplemented(`${classNameOf(type)}: ${toSnakeKey(key)} = ${formatJson(value)} is not supported.`);
  });
  return construct(type, Object.fromEntries(args));
}

/** The options together with the positional arguments, for `super`. */
export const withArguments = <T extends object>(options: T, positional: Config): T => ({ ...options, ...positional });

const givenArguments = new WeakMap<Configurable, Config>();

/** An object that remembers its arguments, and so can be written to a file and made again. */
export abstract class Configurable {
  /** The class's name in Keras files. A class that has one is refused any option that its `schema` lacks. */
  static readonly className: string | undefined;
  static readonly schema: Schema | undefined;

  /** @internal */
  get [NOT_FOLLOWED](): true {
    return true;
  }

  constructor(args: object = {}) {
    if (typeof args !== "object" || args === null)
      throw invalidArgument(`${classNameOf(new.target)}: options must be an object, but got ${describeValue(args)}.`);
    const given = Object.entries(args).filter(([, value]) => value !== undefined);
    const { positional, defaults } = schemaOf(new.target);
    if (isDeclared(new.target)) {
      const options = Object.fromEntries(given.filter(([key]) => !positional.includes(key)));
      checkOptions(classNameOf(new.target), options, Object.keys(defaults));
    }
    givenArguments.set(this, Object.fromEntries(given));
  }

  /** The arguments that make this object again, as Keras writes them. */
  getConfig(): Config {
    const args = Object.entries({ ...schemaOf(classOf(this)).defaults, ...givenArguments.get(this) });
    return toJson(snakeKeys(Object.fromEntries(args.filter(([, value]) => value !== undefined)))) as Config;
  }

  /** The inverse of `getConfig`. A null stands for an option that is left out, unless it is an axis or its default is another value. */
  static fromConfig(config: Config): Configurable {
    // biome-ignore lint/complexity/noThisInStatic: it is the subclass that is wanted
    return constructFromConfig(this, config) as Configurable;
  }
}

/** Every argument of the object, with the schema's default for each that was not given. */
export const settingsOf = <Options>(object: Configurable): Required<Options> =>
  ({ ...schemaOf(classOf(object)).defaults, ...givenArguments.get(object) }) as Required<Options>;

/** What the constructor handed to `super`. */
export const argumentsOf = (object: Configurable): Config => ({ ...givenArguments.get(object) });

/** A new object from the same arguments, but for `changes`. Unlike a config, this keeps functions. */
export function remake<T extends Configurable>(object: T, changes: object = {}): T {
  return construct(classOf(object), { ...givenArguments.get(object), ...changes }) as T;
}

/** An integer beyond 2^53 stays a bigint. */
export const numberIfExact = (value: bigint): number | bigint =>
  Number.isSafeInteger(Number(value)) ? Number(value) : value;

/** Functions that are not registered stay as they are, and are refused when a file is written. */
export function toJson(value: unknown): unknown {
  return mapLeaves(value, (leaf) => {
    if (leaf instanceof Configurable) return serialize(leaf);
    if (leaf instanceof Tensor) return toJson(leaf.arraySync());
    if (ArrayBuffer.isView(leaf)) return toJson(Array.from(leaf as Float32Array));
    if (typeof leaf === "function") return registeredNames.get(leaf) ?? leaf;
    return typeof leaf === "bigint" ? numberIfExact(leaf) : leaf;
  });
}

/** The name that the object's class has in a file, without the package that it was registered in. */
export const filedNameOf = (object: Configurable): string =>
  (registeredNames.get(classOf(object)) ?? classNameOf(classOf(object))).replace(/^.*>/, "");

export function serialize(object: Configurable): Serialized {
  const type = classOf(object);
  const compiled = (object as { getCompileConfig?(): Config | undefined }).getCompileConfig?.();
  return {
    ...(compiled && { compile_config: compiled }),
    module: (isDeclared(type) && schemaOf(type).module) || null,
    class_name: filedNameOf(object),
    ...withVersionRules(object, object.getConfig()),
    registered_name: registeredNames.get(type) ?? classNameOf(type),
  };
}

export const isSerialized = (value: unknown): value is Serialized =>
  isPlainObject(value) && typeof value.class_name === "string";

/** The class that a file names: one that was registered, or else one of `exported`, such as a module's exports. */
export function findClass(
  { class_name, registered_name }: Serialized,
  exported: object,
): ConfigurableClass | undefined {
  const classes = Object.entries(exported).filter(([, value]) => value?.prototype instanceof Configurable);
  const found = classes.find(([key, type]) => key === class_name || classNameOf(type) === class_name)?.[1];
  return findRegistered(registered_name ?? class_name) ?? findRegistered(class_name) ?? found;
}

/** Makes the object that a file describes. `kind` is a word for messages, such as "initializer". */
export function deserialize<T>(serialized: Serialized, exported: object, kind: string): T {
  const type = findClass(serialized, exported);
  if (!type) {
    throw unimplemented(
      `The ${kind} ${serialized.class_name} is unknown. Register a class for it with tf.keras.saving.register.`,
    );
  }
  return type.fromConfig(serialized.config ?? {}) as T;
}
