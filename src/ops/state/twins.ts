// What the ops of TF1's reference variables share. `graph/tf1/reference-ops.ts` says how they run.

import type { DefinedOp } from "../define.ts";

/** For each op that works on references, the op that takes the same inputs with handles in their place. */
export const resourceTwins = new Map<string, DefinedOp>();

export const update = { outputs: { output_ref: "ref(T)" }, effect: "write", gradient: null } as const;
