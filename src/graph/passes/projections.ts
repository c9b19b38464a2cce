// Takes a product out of a loop when it multiplies an item of an unchanging list by an unchanging matrix, as a
// recurrent layer does with its inputs. `plan/projections.ts` then makes it for all iterations at once.

import { fromValues } from "../../core/create.ts";
import { TensorListGetItem } from "../../ops/lists/access.ts";
import { MatMul } from "../../ops/math/products.ts";
import { ReadVariableOp } from "../../ops/state/variables.ts";
import type { Projection } from "../../plan/plan.ts";
import { sourceOf } from "../control-flow/functions.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import type { FunctionGraph } from "../tracer.ts";
import { constantNode, createNode, parameterFor, privateCopy, replaceWith, rewrite } from "./rewrite.ts";

export interface Hoisted {
  /** The iteration, with a further parameter for each projection: the list of its products. */
  readonly iteration: FunctionGraph;
  readonly projections: (Omit<Projection, "product"> & { readonly product: FunctionGraph })[];
}

function productOf({ name, attrs }: Operation): FunctionGraph {
  const inputs = ["rows", "matrix"].map((role) => parameterFor(role, { dtype: "float32", shape: null }));
  const node = createNode({ name, op: MatMul.op, attrs, inputs });
  return { name, inputs, captured: [], body: [node], outputs: node.outputs, controlOutputs: [] };
}

/** `stays` marks the parameters that no iteration changes. */
export function hoistProjections(original: FunctionGraph, stays: readonly boolean[]): Hoisted | undefined {
  if (original.body.some(({ op }) => op.definition.effect === "write")) return undefined;
  const fn = privateCopy(original);
  const unchanging = (tensor: SymbolicTensor): number | undefined => {
    const index = fn.inputs.indexOf(sourceOf(tensor));
    return stays[index] ? index : undefined;
  };

  const [projections, parameters]: [Hoisted["projections"], SymbolicTensor[]] = [[], []];
  const iteration = rewrite(fn, (node) => {
    const { name, attrs, inputs, controlInputs } = node;
    if (!node.is(MatMul) || attrs.T !== "float32" || attrs.transpose_a) return undefined;
    const [item, weights] = inputs.map(sourceOf);
    const list = item.operation.is(TensorListGetItem) ? unchanging(item.operation.inputs[0]) : undefined;
    const matrix = unchanging(weights.operation.is(ReadVariableOp) ? weights.operation.inputs[0] : weights);
    if (list === undefined || matrix === undefined) return undefined;

    projections.push({ list, matrix, isTransposed: attrs.transpose_b as boolean, product: productOf(node) });
    parameters.push(parameterFor(`${name}/products`, { dtype: "variant", shape: [] }));
    const anyShape = constantNode(`${name}/element_shape`, fromValues(-1, "int32"));
    const operands = [parameters[parameters.length - 1], item.operation.inputs[1], anyShape.outputs[0]];
    return replaceWith(
      anyShape,
      createNode({
        name,
        op: TensorListGetItem.op,
        inputs: operands,
        attrs: { element_dtype: "float32" },
        controlInputs,
      }),
    );
  });
  return projections.length > 0
    ? { iteration: { ...iteration, inputs: [...iteration.inputs, ...parameters] }, projections }
    : undefined;
}
