// How an op that has no GPU kernel meets tensors that lie on the GPU.

import { noteCpuPlacement } from "../backends/accelerator.ts";
import type { Attrs } from "../core/attrs.ts";
import type { Handle } from "../core/dtypes.ts";
import { fetched, onCpu, requireElements, Unready } from "../core/residence.ts";
import { type Suspendable, wrapSteps } from "../core/suspension.ts";
import type { HostTensor } from "../core/tensor.ts";
import type { DefinedOp } from "./define.ts";

/** Ops that keep tensors, hand them on or look at their shapes, and do not read their elements. */
const CARRIERS = new RegExp(
  `^(${[
    "(Assign|Read)VariableOp|VarHandleOp|VarIsInitializedOp|VariableShape",
    "(Empty)?TensorList.*|Optional.*",
    "Shape|ShapeN|Size|Rank|Const|NoOp|IdentityN?",
    "(Stateless)?(If|Case|While)|(Stateful)?PartitionedCall",
  ].join("|")})$`,
);

/** The inputs of those ops that are carried. The others, such as an index or a condition, are read. */
const CARRIED_INPUTS = ["value", "item", "tensor", "components", "input", "args"];

function inputsRead(op: DefinedOp, inputs: readonly HostTensor[], attrs: Attrs): readonly HostTensor[] {
  if (!CARRIERS.test(op.name)) return inputs;
  const isCarried = op.flagsFor(op.inputs, attrs, CARRIED_INPUTS);
  return inputs.filter((_, i) => !isCarried[i]);
}

/** Runs an op's kernel, once the inputs that it reads are in ordinary memory. */
export function placeKernel<T>(op: DefinedOp, inputs: readonly HostTensor[], attrs: Attrs, kernel: () => T): T {
  requireElements(inputsRead(op, inputs, attrs));
  if (!CARRIERS.test(op.name)) {
    const results = onCpu(kernel);
    noteCpuPlacement(() => op.name);
    return results;
  }
  // As on the CPU, a step with a bad index must leave the variables as they were.
  const checks = op.effect === "write" ? inputs.flatMap((input) => input.checks ?? []) : [];
  if (checks.length > 0) {
    const message = "the value's index checks are still on the GPU. Await its data() first.";
    throw new Unready("FAILED_PRECONDITION", message, () => Promise.all(checks));
  }
  if (op.outputs.some(({ dtype }) => dtype === "variant")) for (const input of inputs) input.keep();
  return kernel();
}

/** As `placeKernel`, for an op that can pause. */
export function* placeAsyncKernel<T>(
  op: DefinedOp,
  inputs: readonly HostTensor[],
  attrs: Attrs,
  asyncKernel: Suspendable<T>,
): Suspendable<T> {
  yield* fetched(inputsRead(op, inputs, attrs));
  if (CARRIERS.test(op.name)) return yield* asyncKernel;
  noteCpuPlacement(() => op.name);
  return yield* wrapSteps(asyncKernel, onCpu);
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
