import type * as node from "./collector.node.ts";

/** A page has no say in when garbage is collected. */
export const beforeAllocating: typeof node.beforeAllocating = () => {};
