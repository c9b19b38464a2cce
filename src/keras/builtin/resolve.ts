import { lookUp } from "../names.ts";
import { Configurable, deserialize, findRegistered, isSerialized } from "../serialization.ts";

/** A name, or a function as Keras 3 writes one. */
export const nameIn = (given: unknown): unknown =>
  isSerialized(given) && given.class_name === "function" ? given.config : given;

/**
 * The object or the function that an option stands for. It may be one already, a name in `classes` or a registered
 * one, or a config from a file.
 */
export function resolve(
  option: unknown,
  classes: Readonly<Record<string, new () => Configurable>>,
  kind: string,
): unknown {
  const given = nameIn(option);
  if (typeof given === "function" || given instanceof Configurable) return given;
  if (isSerialized(given)) return deserialize(given, classes, kind);
  const registered = typeof given === "string" ? findRegistered(given) : undefined;
  return registered ?? new (lookUp(classes, given, kind))();
}
