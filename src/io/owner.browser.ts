// A page cannot tell whether another is still open.

import type * as node from "./owner.node.ts";

export const thisProcess: typeof node.thisProcess = () => "page";
export const isRunning: typeof node.isRunning = () => undefined;
