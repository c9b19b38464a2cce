// Turns an optimizer's rule into the op that applies it to whole variables, and the op that applies it to some rows.

import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { type DType, indexTypes, numericOrQuantizedTypes } from "../../core/dtypes.ts";
import { mergeShapes, type PartialShape, UNKNOWN, withRank, withRankAtLeast } from "../../core/shape.ts";
import type { HostTensor, Tensor, TensorInfo } from "../../core/tensor.ts";
import { defineOp } from "../define.ts";
import type { ArgumentTypes, AttrSpecs, AttrValues } from "../definition.ts";
import { indicesWithin } from "../indexing/slices.ts";
import { putRows, takeRows, updateRows } from "./rows.ts";
import { AssignVariableOp, ReadVariableOp, variableOf, variableShape } from "./variables.ts";

type Variables<I extends ArgumentTypes> = { [K in keyof I as I[K] extends "resource" ? K : never]: Tensor };

/** Gets the inputs, with each variable's value in place of its handle, and gives the variables' new values. */
type Step<I extends ArgumentTypes, A extends AttrSpecs> = (
  values: Record<keyof I, Tensor>,
  options: AttrValues<A>,
) => Variables<I>;

/** Variables and the gradient have one shape, and all other inputs are scalars. */
export function rule<const I extends ArgumentTypes, A extends AttrSpecs>(inputs: I, options: A, step: Step<I, A>) {
  return {
    inputs,
    attrs: { T: attr.type(numericOrQuantizedTypes), use_locking: attr.bool(false), ...options },
    step: (values: Iterable<[string, Tensor]>, chosen: object) =>
      Object.entries(step(Object.fromEntries(values) as Record<keyof I, Tensor>, chosen as AttrValues<A>)) as [
        string,
        Tensor,
      ][],
  };
}

type Rule<I extends ArgumentTypes, A extends AttrSpecs> = ReturnType<typeof rule<I, A>>;

const isGradient = (key: string): boolean => key === "grad" || key === "delta";

function checkShapes(inputs: ArgumentTypes, given: Record<string, TensorInfo>, dtype: DType): void {
  let shape: PartialShape = null;
  for (const [key, info] of Object.entries(given)) {
    if (inputs[key] === "resource") shape = mergeShapes(shape, variableShape(info, dtype), `var and ${key}`);
    else if (isGradient(key)) shape = mergeShapes(shape, info.shape, `var and ${key}`);
    else withRank(info.shape, 0, key);
  }
}

export function defineDenseStep<I extends ArgumentTypes, A extends AttrSpecs>(
  name: string,
  { inputs, attrs, step }: Rule<I, A>,
) {
  return defineOp(name, {
    inputs,
    outputs: {},
    attrs,
    effect: "write",
    shape: (given, { T }) => checkShapes(inputs, given as Record<string, TensorInfo>, T as DType),
    expand(given, chosen) {
      const operands = given as Record<string, Tensor>;
      const values = Object.entries(operands).map(([key, operand]): [string, Tensor] => [
        key,
        inputs[key] === "resource" ? ReadVariableOp({ resource: operand }, { dtype: chosen.T as DType }) : operand,
      ]);
      for (const [key, value] of step(values, chosen)) AssignVariableOp({ resource: operands[key], value });
    },
  });
}

/** The places in `rows`, in groups that name no row twice: all first mentions, then all second ones, and so on. */
function roundsOf(rows: ArrayLike<number>): number[][] {
  const [rounds, mentions] = [[] as number[][], new Map<number, number>()];
  for (let place = 0; place < rows.length; place++) {
    const round = mentions.get(rows[place]) ?? 0;
    mentions.set(rows[place], round + 1);
    rounds[round] ??= [];
    rounds[round].push(place);
  }
  return rounds;
}

/** `indices` follows `grad`, which has a row for each. As in TensorFlow, a row takes one step for each mention. */
export function defineSparseStep<I extends ArgumentTypes, A extends AttrSpecs>(
  name: string,
  { inputs, attrs, step }: Rule<I, A>,
) {
  const entries = Object.entries(inputs).flatMap((entry) =>
    entry[0] === "grad" ? [entry, ["indices", "Tindices"]] : [entry],
  );
  return defineOp(name, {
    inputs: Object.fromEntries(entries) as I & { indices: "Tindices" },
    outputs: {},
    attrs: { ...attrs, Tindices: attr.type(indexTypes) },
    effect: "write",
    shape(given, { T }) {
      const { indices, grad, ...others } = given as Record<string, TensorInfo>;
      const gradient = withRankAtLeast(grad.shape, 1, "grad");
      mergeShapes(withRank(indices.shape, 1, "indices"), gradient?.slice(0, 1) ?? null, "indices and the rows of grad");
      checkShapes(inputs, { ...others, grad: { ...grad, shape: gradient?.with(0, UNKNOWN) ?? null } }, T as DType);
    },
    kernel(given, chosen) {
      const { indices, ...operands } = given as Record<string, HostTensor>;
      const allRows = indicesWithin(indices, 0, variableOf(operands.var).peek().dims[0], "indices");
      for (const places of roundsOf(allRows)) {
        const rows = places.map((place) => allRows[place]);
        const values = Object.entries(operands).map(([key, operand]): [string, Tensor] => {
          if (inputs[key] === "resource") return [key, takeRows(variableOf(operand).peek(), rows)];
          return [key, isGradient(key) && places.length < allRows.length ? takeRows(operand, places) : operand];
        });
        for (const [key, value] of inContext(EAGER, () => step(values, chosen))) {
          const [variable, changed] = [variableOf(operands[key]), value.host()];
          if (!updateRows(variable, "replace", rows, changed)) putRows(variable, rows, changed);
        }
      }
    },
  });
}
