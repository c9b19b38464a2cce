// The op behind Python's `tf.random.Generator`, whose state is a variable: a counter of two words, and then a key.

import { fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { formatShape, withRank } from "../../core/shape.ts";
import { defineOp } from "../define.ts";
import { variableOf } from "../state/variables.ts";
import { checkAlgorithm } from "./stateless.ts";

const STATE_WORDS = 3;
/** The steps of the counter that are set aside for each random number, however many it turns out to need. */
const STEPS_PER_NUMBER = 256n;

export const RngReadAndSkip = defineOp("RngReadAndSkip", {
  inputs: { resource: "resource", alg: "int32", delta: "uint64" },
  outputs: { value: "int64" },
  attrs: {},
  effect: "write",
  shape({ alg, delta }) {
    checkAlgorithm(alg);
    withRank(delta.shape, 0, "delta");
    return [STATE_WORDS];
  },
  kernel({ resource, delta }) {
    const variable = variableOf(resource);
    const { dtype, shape, storage } = variable.read();
    if (dtype !== "int64" || shape.length !== 1 || shape[0] < STATE_WORDS) {
      throw invalidArgument(
        `the state must be at least ${STATE_WORDS} int64 values, but is ${dtype} ${formatShape(shape)}.`,
      );
    }
    const state = storage as BigInt64Array;
    const counter = (state[1] << 64n) + BigInt.asUintN(64, state[0]);
    const next = counter + BigInt.asUintN(64, (delta.item() as bigint) * STEPS_PER_NUMBER);
    variable.write(fromValues(BigInt64Array.of(next, next >> 64n, ...state.subarray(2)), "int64"));
    return fromValues(state.subarray(0, STATE_WORDS), "int64");
  },
  gradient: null,
});
