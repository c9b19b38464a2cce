// An optimisation barrier. The compiler would merge a recomputation with the first run, and so keep what it was meant to free.

import { isDifferentiable } from "../../autodiff/backward.ts";
import { callOp } from "../../core/dispatch.ts";
import { isHandle } from "../../core/dtypes.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { Backward } from "../../graph/attach-gradient.ts";
import { FunctionTrace } from "../../graph/concrete-function.ts";
import { replay } from "../../graph/replay.ts";
import { TensorSpec } from "../../graph/tensor-spec.ts";
import { IdentityN } from "../../ops/array/identities.ts";
import { DefinedOp } from "../../ops/define.ts";
import type { Gradient } from "../../ops/definition.ts";

/** An IdentityN that the passes cannot see through. It runs as a step of its own, and copies nothing. */
const barrier = new DefinedOp(IdentityN.op.name, {
  ...IdentityN.op.definition,
  isIdentity: false,
  lower: undefined,
  carries: ["input"],
});

const isBarred = (tensor: Tensor): boolean => isDifferentiable(tensor) && !isHandle(tensor.dtype);

/** The same gradient, whose ops share nothing with the forward pass, and cannot start before their upstreams exist. */
export const behindBarrier =
  (backward: Backward): Backward =>
  (upstreams) => {
    const specs = upstreams.map(({ partialShape, dtype }) => new TensorSpec(partialShape, dtype));
    const traced = new FunctionTrace("the gradient", (given) => backward(given as Tensor[]), specs);
    const inputs = [...upstreams, ...traced.graph.captured];
    const { outputs } = callOp(barrier, [inputs.filter(isBarred)]);
    const passed = inputs.map((input) => (isBarred(input) ? (outputs.shift() as Tensor) : input));
    return traced.pack(replay(traced.graph, passed)) as Gradient[];
  };
