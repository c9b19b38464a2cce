// Records the layer and the source line that made each node, so that run-time errors can name them.

import type { Attrs } from "../core/attrs.ts";
import { reword, StatusError } from "../core/errors.ts";
import { callerLocation } from "../core/stack.ts";

/** Where a node came from. Each location is `file:line:column`. */
export interface Origin {
  readonly location?: string;
  readonly layer?: { readonly name: string; readonly location: string | undefined };
}

/** Keyed by a node's attributes object, which its copies share through inlining and replay. */
const origins = new WeakMap<Attrs, Origin>();

/** Tracing is synchronous, so one global variable is enough. */
let current: Origin = {};

/**
 * Runs `body`, and records this origin for the nodes that it adds. Without a location, each node uses its call site.
 */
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

/**
 * Appends the node that raised an error to its message. Only the innermost node is named, not the calls or loops around
 * it.
 */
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
