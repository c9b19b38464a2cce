// The accesses to variables and lists that plans make themselves. A model reads hundreds of weights in each run, and
// calling each op's kernel, with its shape function, would cost many times what the access does.

import type { DefinedOp } from "../ops/define.ts";
import {
  TensorListGetItem,
  TensorListLength,
  TensorListPopBack,
  TensorListPushBack,
  TensorListSetItem,
} from "../ops/lists/access.ts";
import { AssignVariableOp, ReadVariableOp, VarHandleOp } from "../ops/state/variables.ts";
import type { NodeStep, StateAccess } from "./plan.ts";

const ACCESSES = new Map<DefinedOp, StateAccess>([
  [VarHandleOp.op, "findVariable"],
  [ReadVariableOp.op, "read"],
  [AssignVariableOp.op, "assign"],
  [TensorListGetItem.op, "getItem"],
  [TensorListSetItem.op, "setItem"],
  [TensorListPushBack.op, "pushItem"],
  [TensorListPopBack.op, "popItem"],
  [TensorListLength.op, "listLength"],
]);

/** A node whose shapes were not inferred may have a fault that only its op can report. */
export function accessOf({ op, attrs }: NodeStep["node"], shapes: NodeStep["shapes"]): StateAccess | undefined {
  return shapes.includes(null) || attrs.validate_shape ? undefined : ACCESSES.get(op);
}
