import type * as node from "./private-fields.node.ts";

/** A page cannot reach its inspector. */
export const privateFieldsOf: typeof node.privateFieldsOf = () => undefined;
