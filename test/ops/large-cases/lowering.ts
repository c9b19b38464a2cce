// An op's lowering for one call, as eager execution would build it.

import type { Program } from "../../../src/compiler/primitives.ts";
import { input } from "../../../src/compiler/value.ts";
import { getOp } from "../../../src/core/dispatch.ts";
import { bindCall } from "../../../src/core/signature.ts";
import type { HostTensor } from "../../../src/core/tensor.ts";
import type { DefinedOp } from "../../../src/ops/define.ts";
import type { Call } from "./draw.ts";

export function lowerCall(name: string, call: Call): { program: Program; tensors: HostTensor[] } {
  const op = getOp(name) as DefinedOp;
  const { inputs: bound, attrs } = bindCall(op, ...call);
  const tensors = bound.map((tensor) => tensor.host());
  const isConstant = op.flagsFor(op.inputs, attrs, op.definition.constantInputs);
  const inputs = tensors.map(({ dtype, shape }) => input(dtype, shape));
  const infos = tensors.map((tensor, i) =>
    isConstant[i] ? tensor.info() : { dtype: tensor.dtype, shape: tensor.shape },
  );
  const operands = tensors.map((tensor, i) => (isConstant[i] ? tensor : inputs[i]));
  const outputs = op.lower(operands, attrs, op.infer(infos, attrs));
  if (!outputs) throw new Error(`${name} leaves this case to its kernel.`);
  return { program: { inputs, outputs }, tensors };
}
