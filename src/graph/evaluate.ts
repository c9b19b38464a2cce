import { dispatch } from "../core/dispatch.ts";
import { isFullyKnown } from "../core/shape.ts";
import type { HostTensor } from "../core/tensor.ts";
import { onesLike, zerosLike } from "../ops/compose.ts";
import type { Operation, SymbolicTensor } from "./graph.ts";

/** The value of a tensor that follows from static shapes alone. */
function staticValue(tensor: SymbolicTensor): HostTensor | undefined {
  const fill = { ZerosLike: zerosLike, OnesLike: onesLike }[tensor.operation.type];
  return fill && isFullyKnown(tensor.partialShape) ? fill(tensor).host() : tensor.info().value;
}

/** Computes a tensor of a graph that is still being traced, by running the nodes behind it eagerly. */
export function evaluateNow(target: SymbolicTensor, feed: (placeholder: SymbolicTensor) => HostTensor): HostTensor {
  const values = new Map<SymbolicTensor, HostTensor>();
  const needed = new Set<Operation>();
  const need = (tensor: SymbolicTensor): void => {
    const known = tensor.operation.type === "Placeholder" ? feed(tensor) : staticValue(tensor);
    if (known) values.set(tensor, known);
    else needed.add(tensor.operation);
  };
  need(target);
  for (const { inputs } of needed) inputs.forEach(need);

  const read = (tensor: SymbolicTensor): HostTensor => values.get(tensor) as HostTensor;
  for (const { op, inputs, attrs, outputs } of target.operation.graph.operations.filter((node) => needed.has(node))) {
    // With a copy of its attributes a random op draws as an eager call does, and leaves the node's sequence alone.
    const results = dispatch(op, inputs.map(read), { ...attrs });
    for (const [i, result] of results.entries()) values.set(outputs[i], result.host());
  }
  return read(target);
}
