// Finds the variables that a checkpoint would leave out, because a module or another object keeps them in `#private` fields.

import { failedPrecondition } from "../../core/errors.ts";
import { loadedVariables, Variable } from "../../ops/state/variable.ts";
import { Module } from "../module.ts";
import { entriesOf, isTrackable, mayHoldState } from "./children.ts";
import type { ObjectNode } from "./object-graph.ts";
import { privateFieldsOf } from "./private-fields.node.ts";

/** The text of the object's classes. */
function sourceOf(object: object): string {
  let source = "";
  for (let at = Object.getPrototypeOf(object); at; at = Object.getPrototypeOf(at))
    if (typeof at.constructor === "function") source += Function.prototype.toString.call(at.constructor);
  return source;
}

const PRIVATE_USE = /\.(#[\p{ID_Continue}$]+)/gu;
/** The declaration of a private method, or of a field that starts as a number, a string or a boolean. Minifiers write `!0` for `true`. */
const HARMLESS_DECLARATION = /(?<!\.)(#[\p{ID_Continue}$]+)\s*(?:\(|=\s*(?:[-.!\d"'`]|true\b|false\b))/gu;
/** The helpers with which TypeScript, esbuild, Babel and SWC read a private field before ES2022. */
const COMPILED_AWAY = /private_?(?:field_?)?get\d*\(/i;

/** The private fields that may hold objects, as far as the text tells. */
function suspectFields(source: string): string[] {
  const namesOf = (pattern: RegExp): Set<string> => new Set([...source.matchAll(pattern)].map(([, name]) => name));
  const harmless = namesOf(HARMLESS_DECLARATION);
  return [...namesOf(PRIVATE_USE)].filter((name) => !harmless.has(name));
}

/**
 * The objects in an owner's private fields. Where they cannot be read, a module is refused, since it promises to save
 * its fields. Any other object may be a library's, which its user cannot change, and TensorFlow saves nothing of those.
 */
function hiddenIn(owner: object): [name: string, value: object][] {
  const source = sourceOf(owner);
  // Looking into an object is slow, so the text is consulted first.
  const fields = source.includes("#") ? privateFieldsOf(owner) : [];
  if (!(owner instanceof Module)) return fields ?? [];
  const [unread] = COMPILED_AWAY.test(source) ? ["#private fields"] : fields ? [] : suspectFields(source);
  if (unread === undefined) return fields ?? [];
  throw failedPrecondition(
    `A checkpoint cannot see here whether ${owner.constructor.name} keeps a variable in its ${unread}, and would leave it out. ` +
      "Use public fields in a module that is saved.",
  );
}

/** Throws if a variable that is not among the nodes is reachable from them through a private field. */
export function refusePrivateState(nodes: readonly ObjectNode[]): void {
  const saved = new Set(nodes.map(({ object }) => object));
  /** Each object, with the first private field on the way to it. */
  const found = new Map<object, string | undefined>([...saved].map((object) => [object, undefined]));
  const add = (value: unknown, field: string | undefined): void => {
    if (mayHoldState(value) && !found.has(value)) found.set(value, field);
  };
  for (const [object, field] of found) {
    if (object instanceof Variable) {
      if (field === undefined || loadedVariables.has(object)) continue;
      throw failedPrecondition(
        `The checkpoint would leave out the variable ${object.name}, which ${field} hides. ` +
          "Keep it in a public field, or give it to the checkpoint by name.",
      );
    }
    for (const [, value] of entriesOf(object, "save")) add(value, field);
    // Other trackable objects list their private parts, and a tape or a dataset only refers to the variables of others.
    const isOwner = object instanceof Module || (saved.has(object) && !isTrackable(object));
    if (!isOwner) continue;
    for (const [name, value] of hiddenIn(object)) add(value, field ?? `${object.constructor.name}.${name}`);
  }
}
