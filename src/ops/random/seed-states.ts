// A Keras layer keeps its seed and its count of draws in a variable. An input pipeline must not advance that variable,
// since the count would then depend on how far the pipeline has read ahead. Each draw scope gets a copy of its own.

import { fromValues } from "../../core/create.ts";
import { currentContext } from "../../core/dispatch.ts";
import type { Tensor } from "../../core/tensor.ts";
import { add, mul } from "../compose.ts";
import { Variable, variableBehind } from "../state/variable.ts";
import { currentDrawScope, type DrawScope } from "./scopes.ts";

/** The end of such a variable's name, here and in the SavedModels of Keras 3. */
export const SEED_STATE_NAME = "seed_generator_state";

const copies = new WeakMap<DrawScope, Map<Variable, Variable>>();

/** The variable that a draw must use now. A trace captures the layer's own, and `scopedCaptures` replaces it. */
export function scopedSeedState(state: Variable): Variable {
  const scope = currentDrawScope();
  if (!scope || currentContext().handler?.isTracing) return state;
  const own = copies.get(scope) ?? new Map<Variable, Variable>();
  copies.set(scope, own);
  let copy = own.get(state);
  if (!copy) {
    // 30 bits go into each word, since Keras's states may have words of 32 bits.
    const salt = [scope.salt, scope.salt >> 32n].map((word) => BigInt.asUintN(30, word));
    copy = new Variable(add(mul(state, [1, 0]), fromValues(salt, state.dtype)), { trainable: false });
    own.set(state, copy);
  }
  return copy;
}

/** The tensors that a function captured, with the current scope's copy in place of each seed state. */
export function scopedCaptures(captured: readonly Tensor[]): readonly Tensor[] {
  if (!currentDrawScope()) return captured;
  return captured.map((tensor) => {
    const variable = variableBehind(tensor);
    return variable?.name.replace(/(_\d+)?(:0)?$/, "").endsWith(SEED_STATE_NAME)
      ? scopedSeedState(variable).handle
      : tensor;
  });
}
