// Finds the variables that a checkpoint would leave out, because a module or another object keeps them in `#private` fields.

import { failedPrecondition } from "../../core/errors.ts";
import { loadedVariables, Variable } from "../../ops/state/variable.ts";
import { Module } from "../module.ts";
import { entriesOf, isTrackable, mayHoldState } from "./children.ts";
import type { ObjectNode } from "./object-graph.ts";
import { privateFieldsOf } from "./private-fields.node.ts";

/** Looking into an object is slow, so the text of its classes is consulted first. */
function mayHavePrivateFields(object: object): boolean {
  for (let at = Object.getPrototypeOf(object); at; at = Object.getPrototypeOf(at))
    if (typeof at.constructor === "function" && Function.prototype.toString.call(at.constructor).includes("#"))
      return true;
  return false;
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
    if (!isOwner || !mayHavePrivateFields(object)) continue;
    for (const [name, value] of privateFieldsOf(object)) add(value, field ?? `${object.constructor.name}.${name}`);
  }
}
