// Reads the calls in the `.keras` files of Tensorloom 0.1.0, which omit details that Keras records.

import { dtypes } from "../../core/dtypes.ts";
import { mapLeaves } from "../../core/nest.ts";
import { WholeFloat } from "../../formats/json.ts";
import type { Layer } from "../layers/layer.ts";
import { OperationLayer } from "../operations/operation.ts";
import { kerasTensorsIn } from "../symbolic.ts";
import type { SavedCall } from "./nodes.ts";

const ARITHMETIC = /(^|\.)(add|subtract|multiply|floor_?div(ide)?|(floor)?mod|pow(er)?|maximum|minimum|where)$/i;

/**
 * In those files, a saved `training` value always applied. They wrote 2.0 as 2, and read it as a float whenever the
 * other operands were bytes or booleans.
 */
export function upgradeCall(layer: Layer, call: SavedCall): SavedCall {
  if (!(layer instanceof OperationLayer)) return { ...call, fixesTraining: true };
  const { class_name, config } = layer.serialized;
  const hasWideOperand = kerasTensorsIn(call).some(({ dtype }) => dtypes[dtype].bytes > 1);
  if (hasWideOperand || !ARITHMETIC.test(String(config.function ?? class_name))) return call;
  return mapLeaves(call, (leaf) => (Number.isInteger(leaf) ? new WholeFloat(leaf as number) : leaf)) as SavedCall;
}
