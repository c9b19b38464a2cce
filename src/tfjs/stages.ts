// Keeps a model apart from the code around it. Crops, paddings and batches differ from call to call, and in one plan with
// the model each would have the whole model compiled again.

import type { KernelCall } from "./values.ts";

/** Splits calls into what precedes every contraction, the model, and what follows a slice of the model's results. */
export function stagesOf(calls: readonly KernelCall[]): KernelCall[][] {
  const feedsProduct = new Set<KernelCall | undefined>();
  for (const call of calls.toReversed()) {
    if (call.signature.isContraction || feedsProduct.has(call))
      for (const input of call.inputs) feedsProduct.add(input.call);
  }
  if (feedsProduct.size === 0) return [[...calls]];

  const [BEFORE, MODEL, AFTER] = [0, 1, 2];
  const stages: KernelCall[][] = [[], [], []];
  const stageOf = new Map<KernelCall | undefined, number>();
  for (const call of calls) {
    const { isContraction, isSlice } = call.signature;
    let stage = isContraction ? MODEL : feedsProduct.has(call) ? BEFORE : isSlice ? AFTER : MODEL;
    for (const input of call.inputs) stage = Math.max(stage, stageOf.get(input.call) ?? BEFORE);
    stageOf.set(call, stage);
    stages[stage].push(call);
  }
  return stages.filter((stage) => stage.length > 0);
}
