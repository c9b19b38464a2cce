// A model finds and reads hundreds of weights in each run, and a recurrent loop reads and writes a list in each turn.
// The general way to run a kernel, with its shape function, would cost many times what these ops do.

import { shapesCompatible } from "../../core/shape.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { listOf } from "../../ops/lists/tensor-list.ts";
import type { Resources } from "../../ops/resources.ts";
import { variableOf } from "../../ops/state/variables.ts";
import type { Operation } from "../graph.ts";
import type { SingleStep } from "./specialization.ts";
import type { Temporaries } from "./temporaries.ts";

/** Gives the op's outputs, or `undefined` to leave the case, and its errors, to the op. */
type ShortCut = (
  step: SingleStep,
  inputs: readonly HostTensor[],
  resources: Resources,
  temporaries?: Temporaries,
) => HostTensor[] | undefined;

/** The result of each VarHandleOp node. A name stands for one variable for as long as its `Resources` live. */
const variableHandles = new WeakMap<Resources, WeakMap<Operation, HostTensor[]>>();

const findVariable: ShortCut = ({ operation: node }, inputs, resources) => {
  const known = variableHandles.get(resources) ?? new WeakMap<Operation, HostTensor[]>();
  const found = known.get(node);
  if (found) return found;
  const results = node.op.run(inputs, node.attrs, { resources, node });
  variableHandles.set(resources, known.set(node, results));
  return results;
};

const getItem: ShortCut = ({ operation }, [handle, index]) => {
  const list = listOf(handle);
  const item = list.at(list.checkIndex(index.storage[0] as number));
  return item && item.dtype === operation.attrs.element_dtype ? [item] : undefined;
};

const setItem: ShortCut = (_, [handle, index, item]) => {
  const [list, position] = [listOf(handle), index.storage[0] as number];
  const fits = item.dtype === list.content.dtype && shapesCompatible(list.content.shape, item.dims);
  return fits && position >= 0 && position < list.length ? [list.with(position, item).toTensor()] : undefined;
};

const SHORT_CUTS = new Map<string, ShortCut>([
  ["VarHandleOp", findVariable],
  ["ReadVariableOp", (_, [handle], __, temporaries) => [temporaries?.read(handle) ?? variableOf(handle).read()]],
  ["TensorListGetItem", getItem],
  ["TensorListSetItem", setItem],
]);

export function computeStep(
  step: SingleStep,
  inputs: readonly HostTensor[],
  resources: Resources,
  temporaries?: Temporaries,
): HostTensor[] {
  const { operation: node, shapes } = step;
  // Where planning gave a shape, it has also made the op's checks.
  const quick = shapes[0] && SHORT_CUTS.get(node.type)?.(step, inputs, resources, temporaries);
  const results = quick ?? node.op.run(inputs, node.attrs, { resources, node });
  if (node.type === "AssignVariableOp") temporaries?.assigned(inputs[0], inputs[1]);
  return results;
}
