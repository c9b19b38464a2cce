// Constant folding. The planner folds again once the shapes are known.

import { folding } from "../../backends/placer.ts";
import { dtypes, isHandle } from "../../core/dtypes.ts";
import { StatusError } from "../../core/errors.ts";
import { partialSizeOf } from "../../core/shape.ts";
import type { HostTensor, TensorInfo } from "../../core/tensor.ts";
import { Transpose } from "../../ops/array/reorder.ts";
import type { Operation } from "../graph.ts";
import { valueFromParts } from "../inference.ts";
import type { FunctionGraph } from "../tracer.ts";
import { constantNode, infosOf, rewrite } from "./rewrite.ts";

/**
 * A folded value may have this many more elements than its inputs. Beyond that, making it in a kernel is cheaper. An
 * element of under four bytes counts for less than one, so that narrow weights stay narrow.
 */
const MAX_GROWTH = 1024;

const MAX_TRANSPOSED = 2 ** 14;

const sizeOfAll = (infos: readonly TensorInfo[]): number =>
  infos.reduce((sum, { dtype, shape }) => sum + partialSizeOf(shape) * Math.min(1, dtypes[dtype].bytes / 4 || 1), 0);

/** Whether the node need not run once its outputs are known. */
export const isFoldable = ({ op: { definition }, outputs }: Operation): boolean =>
  !definition.effect && !definition.asyncKernel && outputs.length > 0 && !outputs.some(({ dtype }) => isHandle(dtype));

/** Computes the node's outputs, if its inputs determine them and they are not too large to keep. */
export function evaluate(
  node: Operation,
  inputs: readonly TensorInfo[],
  outputs: readonly TensorInfo[],
): HostTensor[] | undefined {
  if (!isFoldable(node)) return undefined;
  const assembled = outputs.map(valueFromParts);
  if (assembled.every((value) => value !== undefined)) return assembled;
  const values = inputs.map(({ value }) => value);
  if (!values.every((value) => value !== undefined) || sizeOfAll(outputs) > sizeOfAll(inputs) + MAX_GROWTH)
    return undefined;
  // A product reads or packs its weights through any view, so transposing them here would only hold them twice.
  if (node.is(Transpose) && sizeOfAll(outputs) > MAX_TRANSPOSED) return undefined;
  return folding(() => node.op.run(values, node.attrs));
}

/** A constant with a control edge is not foldable, since the edge may lead to a check that has to run first. */
export const isPlainConstant = ({ constant, controlInputs }: Operation): boolean =>
  constant !== undefined && controlInputs.length === 0;

export const foldConstants = (fn: FunctionGraph): FunctionGraph =>
  rewrite(fn, (node) => {
    const { name, op, inputs, attrs, controlInputs } = node;
    if (inputs.length === 0 || !inputs.every(({ operation }) => isPlainConstant(operation))) return undefined;
    try {
      const infos = infosOf(inputs);
      const nodes = evaluate(node, infos, op.infer(infos, attrs))?.map((value) =>
        constantNode(name, value, controlInputs),
      );
      return nodes && { nodes, outputs: nodes.map(({ outputs }) => outputs[0]) };
    } catch (error) {
      // The node raises this error again when it runs, in order with the other effects.
      if (error instanceof StatusError) return undefined;
      throw error;
    }
  });
