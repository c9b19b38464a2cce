import { lookUp } from "../names.ts";
import { deserialize, findRegistered, isSerialized, Serializable } from "../serialization.ts";

/** Extracts the name from a function in Keras 3's serialized form. Other values are returned unchanged. */
export const nameIn = (given: unknown): unknown =>
  isSerialized(given) && given.class_name === "function" ? given.config : given;

/**
 * Resolves an option to an object or a function. The option may already be one, or be a built-in name, a registered
 * name, or a config from a file.
 */
export function resolve(
  option: unknown,
  classes: Readonly<Record<string, new () => Serializable>>,
  kind: string,
): unknown {
  const given = nameIn(option);
  if (typeof given === "function" || given instanceof Serializable) return given;
  if (isSerialized(given)) return deserialize(given, classes, kind);
  const registered = typeof given === "string" ? findRegistered(given) : undefined;
  return registered ?? new (lookUp(classes, given, kind))();
}
