import { reword, StatusError } from "../../core/errors.ts";

const placed = new WeakSet<object>();

/** Ends an error's message with the node that raised it. The calls and loops around that node add nothing. */
export function atNode(error: unknown, name: string): unknown {
  if (!(error instanceof StatusError) || placed.has(error)) return error;
  placed.add(error);
  return reword(error, `${error.message} (node ${name})`);
}
