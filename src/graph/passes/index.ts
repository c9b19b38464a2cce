// The passes that run before shapes are known. Each takes linear time and preserves the order of the nodes, which is
// the order of their effects. `cluster.ts` runs later, when the shapes are known.

import { withDefaults } from "../executor/options.ts";
import type { FunctionGraph } from "../tracer.ts";
import { mergeCommonSubexpressions } from "./common-subexpressions.ts";
import { expandOps } from "./expand.ts";
import { foldConstants } from "./fold.ts";
import { forwardVariables } from "./forward.ts";
import { inheritOptions } from "./inherit-options.ts";
import { inlineCalls } from "./inline.ts";
import { pruneUnused } from "./prune.ts";
import { privateCopy } from "./rewrite.ts";
import { simplify } from "./simplify.ts";

/**
 * The function as the executor runs it. `areDistinct` says that no two of its arguments are one resource, and that no
 * other call is writing them.
 */
export function optimize(original: FunctionGraph, areDistinct: boolean): FunctionGraph {
  const { rewrites, constantFolding } = withDefaults(original.options);
  let fn = privateCopy(original);
  if (rewrites) fn = inlineCalls(fn);
  fn = expandOps(fn, areDistinct);
  if (rewrites) fn = simplify(forwardVariables(fn, areDistinct));
  if (constantFolding) fn = foldConstants(fn);
  if (rewrites) fn = pruneUnused(mergeCommonSubexpressions(fn));
  return inheritOptions(fn);
}
