// Separates the arithmetic of a counted loop's turn, its cell, from the counting, the lists and the variables.

import { isHandle } from "../../core/dtypes.ts";
import type { Operation, SymbolicTensor } from "../graph.ts";
import { parameterFor, Substitutes } from "../passes/rewrite.ts";
import type { FunctionGraph } from "../tracer.ts";
import type { Counters } from "./counters.ts";
import { sourceOf } from "./functions.ts";

/** What a parameter of the cell gets. A `variable` is one of the loop's, and a `place` is one among its counters. */
export type Feed =
  | { readonly kind: "fixed" | "read"; readonly variable: number }
  | { readonly kind: "state"; readonly variable: number; readonly output: number }
  | { readonly kind: "count"; readonly place: number }
  | { readonly kind: "item"; readonly variable: number; readonly place: number };

/** What an output of the cell becomes: a loop variable, or an item of the list that is one. */
export type Outlet =
  | { readonly kind: "state" | "push"; readonly variable: number }
  | { readonly kind: "set"; readonly variable: number; readonly place: number };

export interface Cell {
  readonly fn: FunctionGraph;
  readonly feeds: readonly Feed[];
  readonly outlets: readonly Outlet[];
}

const isOpaque = ({ dtype }: SymbolicTensor): boolean => isHandle(dtype);

/**
 * `turn` gives the new values of the `changing` variables. The result is `undefined` unless all that it does besides
 * arithmetic is to read variables and lists, and to set or push one item of each list that changes.
 */
export function findCell(turn: FunctionGraph, changing: readonly number[], counters: Counters): Cell | undefined {
  const carried = changing.filter((variable) => !counters.variables.includes(variable));
  const nextOf = (variable: number): SymbolicTensor => sourceOf(turn.outputs[changing.indexOf(variable)]);
  const variableOf = (tensor: SymbolicTensor): number => turn.inputs.indexOf(sourceOf(tensor));

  const substitutes = new Substitutes();
  const [feeds, inputs, body]: [Feed[], SymbolicTensor[], Operation[]] = [[], [], []];
  const feed = (tensor: SymbolicTensor, from: Feed): void => {
    const parameter = parameterFor(tensor.operation.name, { dtype: tensor.dtype, shape: tensor.partialShape });
    substitutes.bind([tensor], [parameter]);
    inputs.push(parameter);
    feeds.push(from);
  };

  for (const [variable, input] of turn.inputs.entries()) {
    const [place, output] = [counters.places.get(input), carried.indexOf(variable)];
    if (isOpaque(input)) substitutes.bind([input], [input]);
    else if (place !== undefined) feed(input, { kind: "count", place });
    else feed(input, output < 0 ? { kind: "fixed", variable } : { kind: "state", variable, output });
  }

  const writes = new Map<number, { item: SymbolicTensor; outlet: Outlet }>();
  for (const node of turn.body) {
    const { type, op, inputs: operands, outputs } = node;
    const count = counters.places.get(outputs[0]);
    if (count !== undefined && type !== "Const") feed(outputs[0], { kind: "count", place: count });
    else if (![...operands, ...outputs].some(isOpaque) && !op.definition.effect) body.push(substitutes.copy(node));
    else if (type === "Identity") substitutes.set(node, outputs, []);
    else {
      const [variable, place] = [operands.length > 0 ? variableOf(operands[0]) : -1, counters.places.get(operands[1])];
      const isWrite = changing.includes(variable) && nextOf(variable) === outputs[0];
      if (variable < 0 || [...operands.slice(1), ...(isWrite ? [] : outputs)].some(isOpaque)) return undefined;
      substitutes.set(node, outputs, []);
      if (type === "ReadVariableOp" && !changing.includes(variable)) feed(outputs[0], { kind: "read", variable });
      else if (type === "TensorListGetItem" && place !== undefined) feed(outputs[0], { kind: "item", variable, place });
      else if (type === "TensorListSetItem" && place !== undefined && isWrite)
        writes.set(variable, { item: operands[2], outlet: { kind: "set", variable, place } });
      else if (type === "TensorListPushBack" && isWrite)
        writes.set(variable, { item: operands[1], outlet: { kind: "push", variable } });
      else return undefined;
    }
  }

  const results = carried.map((variable) => writes.get(variable)?.item ?? nextOf(variable));
  if (carried.some((variable) => isOpaque(turn.inputs[variable]) && !writes.has(variable))) return undefined;
  const [outputs, controlOutputs] = [substitutes.tensors(results), substitutes.nodes(turn.controlOutputs)];
  return {
    fn: { name: turn.name, options: turn.options, captured: [], inputs, body, outputs, controlOutputs },
    feeds,
    outlets: carried.map((variable) => writes.get(variable)?.outlet ?? { kind: "state", variable }),
  };
}
