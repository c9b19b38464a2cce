// Which layer and which line made a node, so that an error which it raises in a later run can name them.

import type { Attrs } from "../core/attrs.ts";
import { reword, StatusError } from "../core/errors.ts";
import { callerLocation } from "../core/stack.ts";

/** What is known of where ops come from. Each location is `file:line:column`. */
export interface Origin {
  readonly location?: string;
  readonly layer?: { readonly name: string; readonly location: string | undefined };
}

/** By a node's object of attributes, which its copies share through inlining and replay. */
const origins = new WeakMap<Attrs, Origin>();

/** Tracing is synchronous, so one variable serves all. */
let current: Origin = {};

/** Runs `body`, and gives the nodes that it adds this origin. Without a location, each finds its own. */
export function withOrigin<T>(origin: Origin, body: () => T): T {
  const outer = current;
  current = origin;
  try {
    return body();
  } finally {
    current = outer;
  }
}

export const originOf = (attrs: Attrs): Origin => ({ location: undefined, ...origins.get(attrs) });

export function recordOrigin(attrs: Attrs): void {
  if (!origins.has(attrs))
    origins.set(attrs, "location" in current ? current : { ...current, location: callerLocation() });
}

const placed = new WeakSet<object>();

/** Ends an error's message with the node that raised it. The calls and loops around that node add nothing. */
export function atNode(error: unknown, { name, attrs }: { readonly name: string; readonly attrs: Attrs }): unknown {
  if (!(error instanceof StatusError) || placed.has(error)) return error;
  placed.add(error);
  const { location, layer } = originOf(attrs);
  const lines = [
    `${error.message} (node ${name})`,
    location && `The op was made at ${location}.`,
    layer && `It belongs to the layer ${layer.name}${layer.location ? `, made at ${layer.location}` : ""}.`,
  ];
  return reword(error, lines.filter(Boolean).join("\n"));
}
