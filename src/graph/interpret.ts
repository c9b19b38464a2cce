// Runs nodes one at a time, without the passes or the executor.

import { dispatch } from "../core/dispatch.ts";
import { isFullyKnown } from "../core/shape.ts";
import type { HostTensor, Tensor } from "../core/tensor.ts";
import { OnesLike, ZerosLike } from "../ops/array/shapes.ts";
import { onesLike, zerosLike } from "../ops/compose.ts";
import type { Operation, SymbolicTensor } from "./graph.ts";

/** Calls `run` for each node in order, starting from the `given` values. Returns a lookup of any tensor's value. */
export function interpret<T extends Tensor>(
  nodes: readonly Operation[],
  given: Iterable<readonly [Tensor, T]>,
  run: (node: Operation, inputs: T[]) => readonly T[],
): (tensor: Tensor) => T {
  const values = new Map(given);
  const read = (tensor: Tensor): T => values.get(tensor) as T;
  for (const node of nodes) {
    for (const [i, result] of run(node, node.inputs.map(read)).entries()) values.set(node.outputs[i], result);
  }
  return read;
}

/** The value of a tensor that follows from static shapes alone. */
function staticValue(tensor: SymbolicTensor): HostTensor | undefined {
  const { operation, partialShape } = tensor;
  if (!operation.is(ZerosLike, OnesLike) || !isFullyKnown(partialShape)) return tensor.info().value;
  return (operation.is(ZerosLike) ? zerosLike : onesLike)(tensor).host();
}

/** Computes a tensor of a graph that is still being traced, by eagerly running the nodes that it depends on. */
export function evaluateNow(target: SymbolicTensor, feed: (placeholder: SymbolicTensor) => HostTensor): HostTensor {
  const values = new Map<SymbolicTensor, HostTensor>();
  const needed = new Set<Operation>();
  const need = (tensor: SymbolicTensor): void => {
    const known = tensor.operation.isPlaceholder ? feed(tensor) : staticValue(tensor);
    if (known) values.set(tensor, known);
    else needed.add(tensor.operation);
  };
  need(target);
  for (const { inputs } of needed) inputs.forEach(need);

  const nodes = target.operation.graph.operations.filter((node) => needed.has(node));
  // A random op finds its state by its attributes. Copying them leaves the node's own sequence untouched.
  const read = interpret(nodes, values, ({ op, attrs }, inputs) =>
    dispatch(op, inputs, { ...attrs }).map((result) => result.host()),
  );
  return read(target);
}
