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
import { type DTypePolicy, isMixed } from "./dtype-policy.ts";
import { withVersionRules } from "./versions.ts";

/** An object's arguments as Keras writes them, with keys in snake case. */
export type KerasConfig = Record<string, unknown>;

/** An object as it appears in a Keras file. */
export interface Serialized {
  readonly class_name: string;
  readonly config: KerasConfig;
  readonly module?: string | null;
  readonly registered_name?: string | null;
  /** @internal */
  readonly keras2_rules?: KerasConfig;
  /** @internal Marks a layer whose mixed policy was in effect here when it was saved. Keras ignores it. */
  readonly computes_mixed?: boolean;
}

/** Declares a constructor's arguments, in camel case. A class lists only those that it adds to its base class's. */
export interface Schema {
  /** The arguments before the options, in order. They replace those of the base class. */
  readonly positional?: readonly string[];
  /** Every option, with the value to write in a config when it was not given. `undefined` omits the key. */
  readonly defaults?: Readonly<Record<string, unknown>>;
  /** Keys that Keras writes and that affect no result. Any other unknown key is refused, unless it is null or false. */
  readonly ignored?: readonly string[];
  /** The Python module that holds the class, such as `keras.layers`. */
  readonly module?: string;
}

/** A class whose instances can be made from a config. */
export interface SerializableClass<T = Serializable> {
  readonly prototype: T;
  readonly name: string;
  readonly className?: string;
  /** @internal */
  readonly schema?: Schema;
  fromConfig(config: KerasConfig): unknown;
}

const toSnakeKey = (key: string): string =>
  key.replace(/[A-Z]|(?<=[bB]eta|epsilon)\d/g, (start) => `_${start.toLowerCase()}`);
const toCamelKey = (key: string): string => key.replace(/(?<=.)_(.)/g, (_, start: string) => start.toUpperCase());

export const camelKeys = (config: KerasConfig): KerasConfig =>
  Object.fromEntries(Object.entries(config).map(([key, value]) => [toCamelKey(key), value]));

export const snakeKeys = (options: object): KerasConfig =>
  Object.fromEntries(Object.entries(options).map(([key, value]) => [toSnakeKey(key), value]));

export const classOf = (object: Serializable): SerializableClass => object.constructor as unknown as SerializableClass;

/** The class's Keras name, or else its JavaScript name. It never inherits its parent's. */
export const classNameOf = (type: SerializableClass<unknown>): string =>
  (Object.hasOwn(type, "className") && type.className) || type.name;

/** The class's schema, merged with those of its base classes. */
function schemaOf(type: SerializableClass<unknown> | null): Required<Schema> {
  if (!type?.schema) return { positional: [], defaults: {}, ignored: [], module: "" };
  const inherited = schemaOf(Object.getPrototypeOf(type));
  return {
    ...inherited,
    ...type.schema,
    defaults: { ...inherited.defaults, ...type.schema.defaults },
    ignored: [...inherited.ignored, ...(type.schema.ignored ?? [])],
  };
}

/** A class with its own `className` declares all its options. A subclass without one may take any option. */
const isDeclared = (type: SerializableClass<unknown>): boolean => Object.hasOwn(type, "className");

const registeredNames = new WeakMap<object, string>();
let registeredObjects = new Map<string, object>();

/** Registers your own class or function, so that Keras files can refer to it. `name` defaults to the class's name. */
export function registerSerializable(
  object: SerializableClass<unknown> | ((...args: never[]) => unknown),
  name?: string,
): void {
  if (typeof object !== "function")
    throw invalidArgument(`Only a class or a function can be registered, but got ${describeValue(object)}.`);
  const chosen = name ?? classNameOf(object as unknown as SerializableClass<unknown>);
  registeredNames.set(object, chosen);
  registeredObjects.set(chosen, object);
}

/** Runs `body` with these objects registered temporarily. */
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

/** Looks up a registered object. Keras may prefix the name with a package, as in `Custom>Scale`. */
export const findRegistered = (name: string): object | undefined =>
  registeredObjects.get(name) ?? registeredObjects.get(name.slice(name.indexOf(">") + 1));

function construct(type: SerializableClass<unknown>, args: KerasConfig): unknown {
  const { positional } = schemaOf(type);
  const options = Object.fromEntries(Object.entries(args).filter(([key]) => !positional.includes(key)));
  return Reflect.construct(type as unknown as new () => unknown, [...positional.map((key) => args[key]), options]);
}

function constructFromConfig(type: SerializableClass, config: KerasConfig): unknown {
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

/** Merges the positional arguments into the options, to pass to `super`. */
export const withArguments = <T extends object>(options: T, positional: KerasConfig): T => ({
  ...options,
  ...positional,
});

const givenArguments = new WeakMap<Serializable, KerasConfig>();

/** An object that remembers its constructor's arguments, so that it can be saved and recreated. */
export abstract class Serializable {
  /** The class's name in Keras files. A built-in class sets it, and refuses unknown options. */
  static readonly className: string | undefined;
  /** @internal */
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

  /** The arguments that recreate this object, in Keras's JSON form. */
  getConfig(): KerasConfig {
    const args = Object.entries({ ...schemaOf(classOf(this)).defaults, ...givenArguments.get(this) });
    return toJson(snakeKeys(Object.fromEntries(args.filter(([, value]) => value !== undefined)))) as KerasConfig;
  }

  /**
   * The inverse of `getConfig`. A null means that the option was left out, unless it is an axis or has a non-null
   * default.
   */
  static fromConfig(config: KerasConfig): Serializable {
    // biome-ignore lint/complexity/noThisInStatic: it is the subclass that is wanted
    return constructFromConfig(this, config) as Serializable;
  }
}

/** Every argument of the object, with the schema's default for each that was not given. */
export const settingsOf = <Options>(object: Serializable): Required<Options> =>
  ({ ...schemaOf(classOf(object)).defaults, ...givenArguments.get(object) }) as Required<Options>;

/** The arguments that the constructor passed to `super`. */
export const argumentsOf = (object: Serializable): KerasConfig => ({ ...givenArguments.get(object) });

/** Creates a new object from the same arguments, with `changes` applied. Unlike a config, this keeps functions. */
export function recreate<T extends Serializable>(object: T, changes: object = {}): T {
  return construct(classOf(object), { ...givenArguments.get(object), ...changes }) as T;
}

/** An integer beyond 2^53 stays a bigint. */
export const numberIfExact = (value: bigint): number | bigint =>
  Number.isSafeInteger(Number(value)) ? Number(value) : value;

/** Functions that are not registered stay as they are, and are refused when a file is written. */
export function toJson(value: unknown): unknown {
  return mapLeaves(value, (leaf) => {
    if (leaf instanceof Serializable) return serialize(leaf);
    if (leaf instanceof Tensor) return toJson(leaf.arraySync());
    if (ArrayBuffer.isView(leaf)) return toJson(Array.from(leaf as Float32Array));
    if (typeof leaf === "function") return registeredNames.get(leaf) ?? leaf;
    return typeof leaf === "bigint" ? numberIfExact(leaf) : leaf;
  });
}

/** The class name to write in a file, without the package prefix that it was registered with. */
export const serializedNameOf = (object: Serializable): string =>
  (registeredNames.get(classOf(object)) ?? classNameOf(classOf(object))).replace(/^.*>/, "");

export function serialize(object: Serializable): Serialized {
  const type = classOf(object);
  const compiled = (object as { getCompileConfig?(): KerasConfig | undefined }).getCompileConfig?.();
  const config = object.getConfig();
  const { dtypePolicy } = object as { dtypePolicy?: DTypePolicy };
  return {
    ...(compiled && { compile_config: compiled }),
    module: (isDeclared(type) && schemaOf(type).module) || null,
    class_name: serializedNameOf(object),
    ...withVersionRules(object, config),
    ...(dtypePolicy && isMixed(dtypePolicy) && { computes_mixed: true }),
    registered_name: registeredNames.get(type) ?? classNameOf(type),
  };
}

export const isSerialized = (value: unknown): value is Serialized =>
  isPlainObject(value) && typeof value.class_name === "string";

/** Finds the class that a file names: among the registered ones, or else in `exported`, such as a module's exports. */
export function findClass(
  { class_name, registered_name }: Serialized,
  exported: object,
): SerializableClass | undefined {
  const classes = Object.entries(exported).filter(([, value]) => value?.prototype instanceof Serializable);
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
