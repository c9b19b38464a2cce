// A backward loop sums a gradient for each tensor that the forward loop only read. This file speeds up two such sums:
// of matrix products, and of lists with one item.

import { UNKNOWN } from "../../../core/shape.ts";
import type { Tensor } from "../../../core/tensor.ts";
import { shapeOf } from "../../../ops/compose.ts";
import { TensorListGetItem, TensorListReserve, TensorListSetItem } from "../../../ops/lists/access.ts";
import { TensorListConcat } from "../../../ops/lists/conversions.ts";
import { AddN } from "../../../ops/math/arithmetic.ts";
import { MatMul } from "../../../ops/math/products.ts";
import type { SymbolicTensor } from "../../graph.ts";
import { replay } from "../../replay.ts";
import { type FunctionGraph, trace } from "../../tracer.ts";
import { buildLoop, type LoopFunctions, loopParameter } from "../build.ts";

/** If the variable is only an accumulator, returns the term that each iteration adds to it. */
function termOf({ inputs, outputs, body }: FunctionGraph, variable: number): SymbolicTensor | undefined {
  const sum = outputs[variable].operation;
  const operands = sum.inputs;
  const readers = body.filter((node) => node.inputs.includes(inputs[variable]));
  const isSum = sum.is(AddN) && operands.length === 2 && operands[0] === inputs[variable] && readers.length === 1;
  return isSum && !outputs.includes(inputs[variable]) ? operands[1] : undefined;
}

/**
 * Returns the factors of a product `aᵀb`. The sum of these over all iterations is one product of the stacked factors.
 */
function factorsOf({ operation }: SymbolicTensor): readonly SymbolicTensor[] | undefined {
  const { attrs, inputs } = operation;
  const isOuter = operation.is(MatMul) && attrs.transpose_a && !attrs.transpose_b;
  return isOuter && inputs.every(({ partialShape }) => (partialShape?.[1] ?? UNKNOWN) > 0) ? inputs : undefined;
}

/** If a list has exactly one item set, returns its index and the item. */
function onlyItemOf({ operation }: SymbolicTensor): readonly SymbolicTensor[] | undefined {
  const { inputs } = operation;
  const isAlone = operation.is(TensorListSetItem) && inputs[0].operation.is(TensorListReserve);
  return isAlone && inputs[2].dtype !== "variant" ? inputs.slice(1) : undefined;
}

function addToItem(input_handle: Tensor, index: Tensor, item: Tensor): Tensor {
  const before = TensorListGetItem(
    { input_handle, index, element_shape: shapeOf(item) },
    { element_dtype: item.dtype },
  );
  return TensorListSetItem({ input_handle, index, item: AddN({ inputs: [before, item] }) });
}

/** As `buildLoop`, for a loop whose first variable counts down from `iterations - 1` to 0. */
export function buildSummingLoop(
  { cond, body }: LoopFunctions,
  initial: readonly Tensor[],
  iterations: Tensor,
): Tensor[] {
  const terms = initial.map((_, variable) => termOf(body, variable));
  const [factors, items] = [factorsOf, onlyItemOf].map((match) => terms.map((term) => term && match(term)));
  const parts = initial.map((_, variable) => factors[variable] ?? items[variable] ?? [body.outputs[variable]]);
  const rowShapeOf = ({ dims }: Tensor): number[] => [UNKNOWN, dims[1]];

  // A sum of products is replaced by two lists that collect the factors.
  const starts = initial.map(
    (value, variable) =>
      factors[variable]?.map((factor) =>
        TensorListReserve(
          { element_shape: rowShapeOf(factor), num_elements: iterations },
          { element_dtype: factor.dtype },
        ),
      ) ?? [value],
  );
  const regroup = (flat: readonly Tensor[], like: readonly (readonly unknown[])[]): Tensor[][] => {
    const rest = [...flat];
    return like.map(({ length }) => rest.splice(0, length));
  };
  const run = (fn: FunctionGraph, variables: readonly Tensor[][]): Tensor[] =>
    replay(fn, [
      ...variables.map(([value], variable) => (factors[variable] ? initial[variable] : value)),
      ...fn.captured,
    ]);

  const parameters = starts.flat().map((tensor) => loopParameter(tensor));
  const loop = {
    cond: trace(cond.name, parameters, (flat) => run(cond, regroup(flat, starts))),
    body: trace(body.name, parameters, (flat) => {
      const variables = regroup(flat, starts);
      return regroup(run({ ...body, outputs: parts.flat() }, variables), parts).flatMap((made, variable) => {
        const lists = variables[variable];
        if (factors[variable])
          return made.map((item, i) => TensorListSetItem({ input_handle: lists[i], index: flat[0], item }));
        return items[variable] ? [addToItem(lists[0], made[0], made[1])] : made;
      });
    }),
  };
  return regroup(buildLoop(loop, starts.flat()), starts).map((results, variable) => {
    const [a, b] = (factors[variable] ?? []).map((factor, i) => {
      const attrs = { element_dtype: factor.dtype, element_shape: rowShapeOf(factor) };
      return TensorListConcat({ input_handle: results[i] }, attrs).tensor;
    });
    return a ? AddN({ inputs: [initial[variable], MatMul({ a, b }, { transpose_a: true })] }) : results[0];
  });
}
