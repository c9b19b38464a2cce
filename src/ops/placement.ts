// How an op that has no GPU kernel meets tensors that lie on the GPU.

import { noteCpuPlacement } from "../backends/accelerator.ts";
import type { Handle } from "../core/dtypes.ts";
import { onCpu, requireElements, Unready } from "../core/residence.ts";
import type { HostTensor } from "../core/tensor.ts";

/** Ops that keep tensors, hand them on or look at their shapes, and do not read their elements. */
const CARRIERS = new RegExp(
  `^(${[
    "(Assign|Read)VariableOp|VarHandleOp|VarIsInitializedOp|VariableShape",
    "(Empty)?TensorList\\w*|Optional\\w+",
    "Shape|ShapeN|Size|Rank|Const|NoOp|IdentityN?",
    "(Stateless)?(If|Case|While)|(Stateful)?PartitionedCall",
  ].join("|")})$`,
);

/** The inputs of those ops that are carried. The others, such as an index or a condition, are read. */
export const CARRIED_INPUTS = ["value", "item", "tensor", "components", "input", "args"];

export const isCarrier = (op: string): boolean => CARRIERS.test(op);

/** Runs a kernel on the CPU, with any ops that it calls. */
export function runCpuKernel<T>(op: string, inputs: readonly HostTensor[], kernel: () => T): T {
  requireElements(inputs);
  const results = onCpu(kernel);
  noteCpuPlacement(() => op);
  return results;
}

/** What a carrier's kernel gets. It may keep these, and disposing of the originals does not free them. */
export function carry(inputs: readonly HostTensor[], isCarried: readonly boolean[], writes: boolean): HostTensor[] {
  requireElements(inputs.filter((_, i) => !isCarried[i]));
  // As on the CPU, a step with a bad index must leave the variables as they were.
  const checks = writes ? inputs.flatMap((input) => input.checks ?? []) : [];
  if (checks.length > 0) {
    const message = "the value's index checks are still on the GPU. Await its data() first.";
    throw new Unready("FAILED_PRECONDITION", message, () => Promise.all(checks));
  }
  return inputs.map((input) => input.withShape(input.shape));
}

/** Runs the ops that one op stands for. If one of them has to wait, the variables are put back for another attempt. */
export function undoIfUnready<T>(inputs: readonly HostTensor[], expansion: () => T): T {
  const handles = inputs.flatMap((input) => (input.dtype === "resource" ? (input.storage as Handle[]) : []));
  const undoers = handles.map((handle) => handle.remember?.());
  try {
    return expansion();
  } catch (error) {
    if (error instanceof Unready) for (const undo of undoers) undo?.();
    throw error;
  }
}
