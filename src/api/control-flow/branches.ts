import { invalidArgument } from "../../core/errors.ts";
import { checkOptions } from "../../core/options.ts";
import { buildBranches, type Selector } from "../../graph/control-flow/build.ts";
import type { TensorLike } from "../types.ts";
import {
  type AsTensors,
  checkAlike,
  checkCallback,
  type FlowValue,
  isTracing,
  type NextValue,
  relaxed,
  toScalar,
  toTensors,
  traceCallback,
  withTensors,
} from "./structure.ts";

/** Callbacks by index: an array, or an object whose keys are 0, 1, 2 and so on. */
export type Branches<R> = readonly (() => R)[] | { readonly [index: number]: () => R };

export interface SwitchCaseOptions<R> {
  /** Runs for an index that has no branch. Without it, the last branch does. */
  readonly default?: () => R;
}

/** Runs or traces one of the branches. Each has a name for error messages. */
function choose(caller: string, selector: Selector, branches: readonly (readonly [string, () => unknown])[]): unknown {
  for (const [name, callback] of branches) checkCallback(callback, `${caller}: ${name}`);
  if (!isTracing()) {
    const index = "index" in selector ? Number(selector.index.item()) : selector.condition.item() ? 0 : 1;
    const [, callback] = branches[index] ?? branches[branches.length - 1];
    return toTensors(callback(), caller);
  }

  const traced = branches.map(([, callback]) => traceCallback("branch", [], () => toTensors(callback(), caller)));
  const results = traced.map(({ result }) => result);
  for (const [i, [name]] of branches.entries()) {
    checkAlike(
      results[0],
      results[i],
      (a, b) => `${caller}: ${branches[0][0]} returns ${a}, but ${name} returns ${b}.`,
    );
  }
  const outputs = buildBranches(
    selector,
    traced.map(({ fn }) => fn),
  );
  return withTensors(results.reduce(relaxed), outputs);
}

/**
 * Gives what `trueFn` returns if `pred` is true, and else what `falseFn` returns. Only that branch's ops run. Inside
 * `tf.function` both are traced, and must return the same structure and dtypes; the shapes may differ. A plain
 * number is float32.
 */
// biome-ignore lint/suspicious/noConfusingVoidType: a branch may be there only for its effects
export function cond<const R extends FlowValue | void, const Other extends NextValue<R>>(
  pred: TensorLike<"bool">,
  trueFn: () => R,
  falseFn: () => Other,
): AsTensors<R> {
  return choose("cond", { condition: toScalar(pred, "bool", "cond: pred") }, [
    ["trueFn", trueFn],
    ["falseFn", falseFn],
  ]) as AsTensors<R>;
}

/** As `tf.cond`, but runs the branch at `branchIndex`. */
// biome-ignore lint/suspicious/noConfusingVoidType: a branch may be there only for its effects
export function switchCase<R extends FlowValue | void>(
  branchIndex: TensorLike<"int32">,
  branchFns: Branches<R>,
  options: SwitchCaseOptions<R> = {},
): AsTensors<R> {
  checkOptions("switchCase", options, ["default"]);
  const keys = Object.keys(branchFns ?? {});
  if (keys.length === 0 || keys.some((key, i) => key !== `${i}`))
    throw invalidArgument(`switchCase: the branches must be numbered from 0 without gaps, but are [${keys}].`);
  const branches = keys.map((_, i) => [`branch ${i}`, branchFns[i]] as const);
  const selector = { index: toScalar(branchIndex, "int32", "switchCase: branchIndex") };
  const fallback = options.default ? [["the default", options.default] as const] : [];
  return choose("switchCase", selector, [...branches, ...fallback]) as AsTensors<R>;
}
