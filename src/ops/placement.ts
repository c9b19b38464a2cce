// What an op that runs on the host must wait for when its operands may lie on a GPU.

import { usableGpu } from "../backends/placer.ts";
import type { Attrs } from "../core/attrs.ts";
import { EAGER, type Handler, inContext } from "../core/context.ts";
import { dtypes, type Handle, isHandle } from "../core/dtypes.ts";
import { checksOf, isOnDevice, transferToHost } from "../core/placement.ts";
import { runWhilePossible, type Suspendable, wrapSteps } from "../core/suspension.ts";
import { HostTensor, Tensor, type TensorInfo } from "../core/tensor.ts";
import type { DefinedOp } from "./define.ts";

const handlesIn = (tensor: HostTensor): readonly Handle[] =>
  isHandle(tensor.dtype) ? (tensor.storage as Handle[]) : [];

/** The tensor, and those that it holds if it is a variable or a list. */
const withContents = (tensor: HostTensor): HostTensor[] => [
  tensor,
  ...handlesIn(tensor).flatMap((handle) => handle.tensors?.().flatMap(withContents) ?? []),
];

/** Whether a tensor, or a variable's value, lies on a GPU. One may, even after the GPU has been switched off. */
export const involvesDevice = (tensor: Tensor): boolean =>
  tensor instanceof HostTensor &&
  (tensor.isOnDevice || (tensor.dtype === "resource" && handlesIn(tensor)[0]?.tensors?.().some(isOnDevice) === true));

/** Brings to the host what an op's kernel reads. */
export function* prepareKernel(op: DefinedOp, inputs: readonly HostTensor[], attrs: Attrs): Suspendable<void> {
  const { carries } = op.definition;
  if (!carries) return yield* transferToHost(inputs.flatMap(withContents));
  const isCarried = op.flagsFor(op.inputs, attrs, carries);
  yield* transferToHost(inputs.filter((_, i) => !isCarried[i]));
  // As on the CPU, a step with a bad index must leave the variables as they were.
  const checks = op.effect === "write" && !op.definition.asyncKernel && checksOf(inputs);
  if (checks) yield checks;
  if (op.outputs.some(({ dtype }) => dtype === "variant")) for (const input of inputs) input.keep();
  if (!op.definition.copiesItems) return;
  const tensors = inputs.flatMap(withContents).filter(isOnDevice);
  const bytes = tensors.reduce((sum, { dtype, size }) => sum + size * Math.max(4, dtypes[dtype].bytes), 0);
  const room = bytes > 0 && usableGpu()?.makeRoom(2 * bytes);
  if (room) yield room;
}

/** The result of an op in an expansion that has yet to run. */
class Postponed extends Tensor {
  readonly #info: TensorInfo;
  value: HostTensor | undefined;

  constructor(info: TensorInfo) {
    super(info.dtype, info.shape);
    this.#info = info;
  }

  host(): HostTensor {
    return this.value as HostTensor;
  }

  override info(): TensorInfo {
    return this.#info;
  }
}

/**
 * Runs the ops that one op stands for, as work that can pause. They run at once, until one has to wait for a transfer.
 * That one and those after it are noted, as in a trace, and run when the expansion has returned.
 */
export function* runExpansion(expand: () => Tensor[]): Suspendable<HostTensor[]> {
  const postponed: { work: Suspendable<HostTensor[]>; outputs: Postponed[] }[] = [];
  const handler: Handler = {
    isTracing: false,
    handle(op, inputs, attrs) {
      function* run(): Suspendable<HostTensor[]> {
        return yield* op.work(
          inputs.map((input) => input.host()),
          attrs,
        );
      }
      const work = wrapSteps(run(), (step) => inContext(EAGER, step));
      const progress = postponed.length > 0 ? { rest: work } : runWhilePossible(work);
      if ("result" in progress) return progress.result;
      const outputs = op
        .infer(
          inputs.map((input) => input.info()),
          attrs,
        )
        .map((info) => new Postponed(info));
      postponed.push({ work: progress.rest, outputs });
      return outputs;
    },
  };
  const results = inContext({ ...EAGER, handler }, expand);
  for (const { work, outputs } of postponed) for (const [i, value] of (yield* work).entries()) outputs[i].value = value;
  return results.map((tensor) => tensor.host());
}
