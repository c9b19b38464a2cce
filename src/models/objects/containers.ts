// Maps Python's container classes, which a SavedModel names by identifiers, to JavaScript's and back.

import { isTrackable } from "../../api/tracking/children.ts";
import { isPlainObject } from "../../core/nest.ts";

const [LIST, TUPLE, DICT] = ["trackable_list_wrapper", "trackable_tuple_wrapper", "trackable_dict_wrapper"];

/** The signatures, which Python wraps in a read-only map. */
export class SignatureMap extends Map<string, object> {}

/** Plain objects that were loaded from Python objects and not from dicts. They are saved again as objects. */
const withAttributes = new WeakSet<object>();

/** An empty array or object to hold these children. */
export function containerFor(identifier: string, children: readonly { readonly localName: string }[]): object {
  const isSequence = identifier === LIST || identifier === TUPLE;
  if (isSequence && children.every(({ localName }) => /^\d{1,6}$/.test(localName))) return [];
  const object = {};
  if (identifier !== DICT) withAttributes.add(object);
  return object;
}

export function identifierOf(object: object): string {
  if (object instanceof SignatureMap) return "signature_map";
  if (Array.isArray(object)) return LIST;
  const isDict =
    object instanceof Map || (isPlainObject(object) && !isTrackable(object) && !withAttributes.has(object));
  return isDict ? DICT : "_generic_user_object";
}
