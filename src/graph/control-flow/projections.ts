// Takes a product out of a loop when it multiplies an item of an unchanging list by an unchanging matrix, as a
// recurrent layer does with its inputs. One product for all turns reads the matrix once, where each turn would read
// all of it for a few rows.

import { fromValues } from "../../core/create.ts";
import { retrying } from "../../core/residence.ts";
import { indicesUpTo, shapesEqual } from "../../core/shape.ts";
import type { Suspendable } from "../../core/suspension.ts";
import type { HostTensor } from "../../core/tensor.ts";
import { TensorListGetItem } from "../../ops/lists/access.ts";
import { listOf, TensorList } from "../../ops/lists/tensor-list.ts";
import { MatMul } from "../../ops/math/products.ts";
import { ReadVariableOp, variableOf } from "../../ops/state/variables.ts";
import { Executor } from "../executor/executor.ts";
import type { Temporaries } from "../executor/temporaries.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import { constantNode, createNode, parameterFor, privateCopy, replaceWith, rewrite } from "../passes/rewrite.ts";
import type { FunctionGraph } from "../tracer.ts";
import { sourceOf } from "./functions.ts";

/** With more rows in a turn, or fewer turns, there is little to gain. */
const [MAX_ROWS, MIN_TURNS] = [32, 4];
const MAX_RESULT_ELEMENTS = 2 ** 24;

interface Projection {
  /** The loop variables that hold the list, and the matrix or its variable. */
  readonly list: number;
  readonly matrix: number;
  readonly transposed: boolean;
  readonly product: Executor;
}

export interface Hoisted {
  /** The turn, with a further parameter for each projection: the list of its products. */
  readonly turn: FunctionGraph;
  readonly projections: readonly Projection[];
}

function productExecutor({ name, attrs }: Operation): Executor {
  const inputs = ["rows", "matrix"].map((role) => parameterFor(role, { dtype: "float32", shape: null }));
  const node = createNode({ name, op: MatMul.op, attrs, inputs });
  return new Executor({ name, inputs, captured: [], body: [node], outputs: node.outputs, controlOutputs: [] }, [
    false,
    true,
  ]);
}

/** `stays` marks the parameters that no turn changes. */
export function hoistProjections(original: FunctionGraph, stays: readonly boolean[]): Hoisted | undefined {
  if (original.body.some(({ op }) => op.definition.effect === "write")) return undefined;
  const fn = privateCopy(original);
  const unchanging = (tensor: SymbolicTensor): number | undefined => {
    const index = fn.inputs.indexOf(sourceOf(tensor));
    return stays[index] ? index : undefined;
  };

  const [projections, parameters]: [Projection[], SymbolicTensor[]] = [[], []];
  const turn = rewrite(fn, (node) => {
    const { name, attrs, inputs, controlInputs } = node;
    if (!node.is(MatMul) || attrs.T !== "float32" || attrs.transpose_a) return undefined;
    const [item, weights] = inputs.map(sourceOf);
    const list = item.operation.is(TensorListGetItem) ? unchanging(item.operation.inputs[0]) : undefined;
    const matrix = unchanging(weights.operation.is(ReadVariableOp) ? weights.operation.inputs[0] : weights);
    if (list === undefined || matrix === undefined) return undefined;

    projections.push({ list, matrix, transposed: attrs.transpose_b as boolean, product: productExecutor(node) });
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
    ? { turn: { ...turn, inputs: [...turn.inputs, ...parameters] }, projections }
    : undefined;
}

/** The list of all of a projection's products, or `undefined` if these values do not suit it. The loop then runs as it is. */
export function* project(
  { list, matrix, transposed, product }: Projection,
  variables: readonly HostTensor[],
  temporaries: Temporaries | undefined,
): Suspendable<HostTensor | undefined> {
  const items = listOf(variables[list]);
  const { content, length } = items;
  const weights = variables[matrix].dtype === "resource" ? variableOf(variables[matrix]).read() : variables[matrix];
  if (content.dtype !== "float32" || weights.dtype !== "float32" || weights.rank !== 2) return undefined;
  const [depth, columns] = transposed ? weights.dims.toReversed() : weights.dims;
  const [rows = 0] = items.at(0)?.dims ?? [];
  if (length < MIN_TURNS || rows === 0 || rows > MAX_ROWS || length * rows * columns > MAX_RESULT_ELEMENTS)
    return undefined;
  const stacked = yield* retrying(() => items.stackAt(indicesUpTo(length)));
  if (!stacked || !shapesEqual(stacked.dims, [length, rows, depth])) return undefined;

  const [all] = yield* product.run([stacked.withShape([length * rows, depth]), weights], undefined, temporaries);
  const shape = [rows, columns];
  return yield* retrying(() =>
    TensorList.ofRows({ dtype: "float32", shape }, all.withShape([length, ...shape])).toTensor(),
  );
}
