// The op through which replicas communicate. It has no kernel: a parallel device runs it, or a strategy splits a step
// at it.

import { attr } from "../core/attrs.ts";
import { dispatch, type Op } from "../core/dispatch.ts";
import { unimplemented } from "../core/errors.ts";
import type { Tensor, TensorInfo } from "../core/tensor.ts";
import { Slice } from "../ops/array/slices.ts";
import { mul, zerosLike } from "../ops/compose.ts";
import { DefinedOp } from "../ops/define.ts";
import type { ExchangeKind } from "./reductions.ts";

export type ExchangeAttrs = {
  readonly how: ExchangeKind;
  /** The factor for this replica's tensor. With 0 the replica contributes nothing, not even a NaN or a row. */
  readonly weight: number;
};

let exchangeOp: DefinedOp | undefined;

const define = (): DefinedOp =>
  new DefinedOp("ReplicaExchange", {
    inputs: { input: "T" },
    outputs: { output: "T" },
    attrs: { T: attr.type(), how: attr.string(), weight: attr.float() },
    // It must never be pruned, since the other replicas wait for this one even if it does not use the result.
    effect: "write",
    shape(inputs, attrs) {
      const { shape } = (inputs as { input: TensorInfo }).input;
      return (attrs as ExchangeAttrs).how === "gather" ? shape && [-1, ...shape.slice(1)] : shape;
    },
    kernel() {
      throw unimplemented("replicas can exchange tensors only in the body of their step, and not in a branch or loop.");
    },
    gradient: {
      saves: [],
      // Each replica differentiates its own loss, and the losses have the same weights. So the op is its own gradient.
      input(upstream: Tensor, _: unknown, { how, weight }: ExchangeAttrs) {
        if (how !== "sum") throw unimplemented(`A ${how} across replicas has no gradient.`);
        return exchange(upstream, how, weight);
      },
    },
  });

export const isExchange = (op: Op): boolean => op === exchangeOp;

/** Combines the tensors that all the replicas pass. */
export function exchange(input: Tensor, how: ExchangeKind, weight = 1): Tensor {
  exchangeOp ??= define();
  return dispatch(exchangeOp, [input.operand()], { T: input.dtype, how, weight })[0];
}

/** What one replica sends. */
export function contribution(input: Tensor, { how, weight }: ExchangeAttrs): Tensor {
  if (weight !== 0) return weight === 1 ? input : mul(input, weight);
  if (how !== "gather") return zerosLike(input);
  return Slice({ input, begin: input.dims.map(() => 0), size: input.dims.map((_, axis) => (axis === 0 ? 0 : -1)) });
}
