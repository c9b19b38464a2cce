// Reads the calls in the `.keras` files of Tensorloom 0.1.0, which said less than Keras's own.

import { dtypes } from "../../core/dtypes.ts";
import { mapLeaves } from "../../core/nest.ts";
import { WholeFloat } from "../../formats/json.ts";
import type { Layer } from "../layers/layer.ts";
import { Operation } from "../operations/operation.ts";
import { kerasTensorsIn } from "../symbolic.ts";
import type { SavedCall } from "./nodes.ts";

const ARITHMETIC = /(^|\.)(add|subtract|multiply|floor_?div(ide)?|(floor)?mod|pow(er)?|maximum|minimum|where)$/i;

/**
 * A `training` in those files was always chosen. They had 2 for 2.0, and took it for a float wherever the tensors beside
 * it were bytes or booleans.
 */
export function upgradeCall(layer: Layer, call: SavedCall): SavedCall {
  if (!(layer instanceof Operation)) return { ...call, fixesTraining: true };
  const { class_name, config } = layer.serialized;
  const hasWideOperand = kerasTensorsIn(call).some(({ dtype }) => dtypes[dtype].bytes > 1);
  if (hasWideOperand || !ARITHMETIC.test(String(config.function ?? class_name))) return call;
  return mapLeaves(call, (leaf) => (Number.isInteger(leaf) ? new WholeFloat(leaf as number) : leaf)) as SavedCall;
}
