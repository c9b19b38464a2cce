// The passes that run before shapes are known. Each takes linear time and preserves the order of the nodes, which is
// the order of their effects. `cluster.ts` runs later, when the shapes are known.

import { finish, type Stepwise } from "../../core/incremental.ts";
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
export function* optimizeStepwise(original: FunctionGraph, areDistinct: boolean): Stepwise<FunctionGraph> {
  const { rewrites, constantFolding } = withDefaults(original.options);
  let fn = privateCopy(original);
  const passes: [isOn: boolean, run: () => FunctionGraph][] = [
    [rewrites, () => inlineCalls(fn)],
    [true, () => expandOps(fn, areDistinct)],
    [rewrites, () => forwardVariables(fn, areDistinct)],
    [rewrites, () => simplify(fn)],
    [constantFolding, () => foldConstants(fn)],
    [rewrites, () => pruneUnused(mergeCommonSubexpressions(fn))],
  ];
  for (const [isOn, run] of passes) {
    yield;
    if (isOn) fn = run();
  }
  return inheritOptions(fn);
}

export const optimize = (original: FunctionGraph, areDistinct: boolean): FunctionGraph =>
  finish(optimizeStepwise(original, areDistinct));
