// Reads the calls of a functional model's config, in the forms of Keras 3 and of Keras 2.

import { fromValues } from "../../core/create.ts";
import { checkDType } from "../../core/dtypes.ts";
import { isPlainObject } from "../../core/nest.ts";
import type { PythonCall } from "../operations/operation.ts";
import { isSerialized } from "../serialization.ts";
import { asConfig, asList, rewrite, withPlainNumbers } from "./json.ts";

/** Identifies a tensor by its layer, the index of the call, and the index of the result. */
export class TensorReference {
  readonly layer: string;
  readonly node: number;
  readonly index: number;

  constructor([layer, node, index]: readonly unknown[]) {
    [this.layer, this.node, this.index] = [String(layer), Number(node), Number(index)];
  }
}

export interface SavedCall extends PythonCall {
  /** Whether a `training` keyword always applies. In Keras 3, the value that the model is called with overrides it. */
  readonly fixesTraining: boolean;
}

/** Keras 2 names a constant as if it were the result of this layer. */
const CONSTANT = "_CONSTANT_VALUE";

const isTriple = (value: unknown): value is unknown[] =>
  Array.isArray(value) &&
  typeof value[0] === "string" &&
  typeof value[1] === "number" &&
  (typeof value[2] === "number" || value[0] === CONSTANT);

function readArgument(value: unknown): unknown {
  if (isTriple(value)) return value[0] === CONSTANT ? readReferences(value[2]) : new TensorReference(value);
  if (!isSerialized(value)) return undefined;
  const { class_name: name, config } = value;
  if (name === "__keras_tensor__") return new TensorReference(asList(config.keras_history, "a tensor's history"));
  if (name !== "__numpy__" && name !== "__tensor__") return undefined;
  return fromValues(withPlainNumbers(config.value), checkDType(config.dtype));
}

export const readReferences = (structure: unknown): unknown => rewrite(structure, readArgument);

/** Keras 2 lists the first argument's tensors, and repeats the other arguments after each. */
function readKeras2Node(node: unknown, isOperation: boolean): SavedCall {
  let kwargs: unknown = {};
  const first = rewrite(node, (value) => {
    if (isTriple(value)) kwargs = value[3] ?? kwargs;
    return readArgument(value);
  });
  const isWrapped = !isOperation && Array.isArray(first) && first.length === 1;
  return {
    args: [isWrapped ? first[0] : first],
    kwargs: asConfig(readReferences(kwargs), "a call's keywords"),
    fixesTraining: true,
  };
}

export function readNode(node: unknown, isOperation: boolean): SavedCall {
  if (!isPlainObject(node) || !Array.isArray(node.args)) return readKeras2Node(node, isOperation);
  return {
    args: node.args.map(readReferences),
    kwargs: asConfig(readReferences(node.kwargs ?? {}), "a call's keywords"),
    fixesTraining: node.fixes_training === true,
  };
}
