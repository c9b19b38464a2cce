import { invalidArgument } from "../../core/errors.ts";

/** Switches for the work that is done on a graph before it runs. They change its speed, and not what it computes. */
export interface GraphOptimizerOptions {
  /** Whether runs of ops are compiled together, into fused kernels. Otherwise each op runs alone. Default: `true`. */
  readonly jit?: boolean;
  /** The fewest ops that are compiled together. Default: 1. */
  readonly minClusterSize?: number;
  /** Whether what follows from constants and shapes is worked out before the first run. Default: `true`. */
  readonly constantFolding?: boolean;
  /** Whether calls are inlined, equal nodes are merged, and needless ones are removed. Default: `true`. */
  readonly rewrites?: boolean;
}

/** The switches among other options, checked; `undefined` when all have their defaults. */
export function chosenOptions(given: GraphOptimizerOptions): GraphOptimizerOptions | undefined {
  const options = withDefaults(given);
  return JSON.stringify(options) === JSON.stringify(withDefaults()) ? undefined : options;
}

export function withDefaults(options: GraphOptimizerOptions = {}): Required<GraphOptimizerOptions> {
  const { jit = true, minClusterSize = 1, constantFolding = true, rewrites = true } = options;
  if (!Number.isInteger(minClusterSize) || minClusterSize < 1) {
    throw invalidArgument(`minClusterSize must be a whole number of at least 1, but is ${minClusterSize}.`);
  }
  return { jit, minClusterSize, constantFolding, rewrites };
}
