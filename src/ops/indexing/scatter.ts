// Ops that put slices into a tensor at index tuples. Updates apply in order, so the last of a repeated tuple wins.

import { scatter } from "../../compiler/builders.ts";
import type { ReduceOp } from "../../compiler/primitives.ts";
import { type Value, zeros } from "../../compiler/value.ts";
import { attr } from "../../core/attrs.ts";
import { EAGER, inContext } from "../../core/dispatch.ts";
import { type DType, indexTypes } from "../../core/dtypes.ts";
import { blank, fromNumbers, numbersOf, stringsOf } from "../../core/elements.ts";
import { invalidArgument } from "../../core/errors.ts";
import {
  formatShape,
  indicesUpTo,
  type PartialShape,
  partialSizeOf,
  shapesCompatible,
  sizeOf,
  withRankAtLeast,
} from "../../core/shape.ts";
import type { Tensor, TensorInfo } from "../../core/tensor.ts";
import { div, mul, neg, zerosLike } from "../compose.ts";
import { defineOp } from "../define.ts";
import { shapeFrom } from "../inference.ts";
import { Equal } from "../math/comparison.ts";
import { joinBytes } from "../string/bytes.ts";
import { asRows, ignoresBadIndices, rowsAt, slicesShape } from "./coordinates.ts";
import { GatherNd } from "./gather.ts";
import { castTo } from "./sizes.ts";

type Operands<T> = Readonly<Record<"tensor" | "indices" | "updates", T>>;
type Policy = { readonly bad_indices_policy: string };

function scatteredShape(
  target: PartialShape,
  indices: PartialShape,
  updates: PartialShape,
  policy: string,
): PartialShape {
  ignoresBadIndices(policy);
  withRankAtLeast(target, 1, "the result");
  const expected = slicesShape(target, withRankAtLeast(indices, 2, "indices"));
  if (!shapesCompatible(updates, expected)) {
    throw invalidArgument(
      `updates must have shape ${formatShape(expected)} to go into ${formatShape(target)} at indices ` +
        `${formatShape(indices)}, but has ${formatShape(updates)}.`,
    );
  }
  if (partialSizeOf(target) === 0 && partialSizeOf(indices) > 0) {
    throw invalidArgument(`indices points into the shape ${formatShape(target)}, which is empty.`);
  }
  return target;
}

function scatterTuples(op: ReduceOp | "replace", base: Value, indices: Value, updates: Value, policy: string): Value {
  return scatter(op, asRows(base, indices), rowsAt(indices, base.dims, policy), updates).reshape(base.dims);
}

/** The slices of `params` where a scatter wrote. */
function slicesAt(params: Tensor, { indices }: { readonly indices: Tensor }, { bad_indices_policy }: Policy): Tensor {
  const tuples = indices.dtype === "uint16" ? castTo(indices, "int32") : indices;
  return GatherNd({ params, indices: tuples }, { bad_indices_policy });
}

export const ScatterNd = defineOp("ScatterNd", {
  inputs: { indices: "Tindices", updates: "T", shape: "Tindices" },
  outputs: { output: "T" },
  attrs: { T: attr.type(), Tindices: attr.type([...indexTypes, "int16"]), bad_indices_policy: attr.string("") },
  shape: ({ indices, updates, shape }, { bad_indices_policy }) =>
    scatteredShape(shapeFrom(shape, "shape"), indices.shape, updates.shape, bad_indices_policy),
  constantInputs: ["shape"],
  lower: ({ indices, updates }, { T, bad_indices_policy }, { dims }) =>
    T === "string" ? undefined : scatterTuples("add", zeros(updates.dtype, dims), indices, updates, bad_indices_policy),
  // Adding strings concatenates them. Gathering from a tensor of 1-based positions finds where each update goes.
  kernel({ indices, updates }, policy, { shapes }) {
    const positions = fromNumbers(
      "int32",
      shapes,
      indicesUpTo(sizeOf(shapes)).map((i) => i + 1),
    );
    const places = numbersOf(inContext(EAGER, () => slicesAt(positions, { indices }, policy).host()));
    const result = blank("string", shapes);
    for (const [i, text] of stringsOf(updates).entries()) {
      if (places[i] > 0) result.storage[places[i] - 1] = joinBytes([result.storage[places[i] - 1], text]);
    }
    return result;
  },
  gradient: { saves: ["indices"], updates: slicesAt },
});

function tensorScatter(op: ReduceOp | "replace", allowedIndices: readonly DType[] = indexTypes) {
  return {
    inputs: { tensor: "T", indices: "Tindices", updates: "T" },
    outputs: { output: "T" },
    attrs: { T: attr.type(), Tindices: attr.type(allowedIndices), bad_indices_policy: attr.string("") },
    shape: ({ tensor, indices, updates }: Operands<TensorInfo>, { bad_indices_policy }: Policy) =>
      scatteredShape(tensor.shape, indices.shape, updates.shape, bad_indices_policy),
    lower: ({ tensor, indices, updates }: Operands<Value>, { bad_indices_policy }: Policy) =>
      scatterTuples(op, tensor, indices, updates, bad_indices_policy),
  } as const;
}

export const TensorScatterUpdate = defineOp("TensorScatterUpdate", {
  ...tensorScatter("replace", [...indexTypes, "int16", "uint16"]),
  gradient: {
    saves: ["indices"],
    tensor: (upstream, { indices, updates }, attrs) =>
      TensorScatterUpdate({ tensor: upstream, indices, updates: zerosLike(updates) }, attrs),
    updates: slicesAt,
  },
});

export const TensorScatterAdd = defineOp("TensorScatterAdd", {
  ...tensorScatter("add"),
  gradient: { saves: ["indices"], tensor: (upstream) => upstream, updates: slicesAt },
});

export const TensorScatterSub = defineOp("TensorScatterSub", {
  ...tensorScatter("add"),
  lower: ({ tensor, indices, updates }, { bad_indices_policy }) =>
    scatterTuples("add", tensor, indices, updates.neg(), bad_indices_policy),
  gradient: {
    saves: ["indices"],
    tensor: (upstream) => upstream,
    updates: (upstream, forward, attrs) => neg(slicesAt(upstream, forward, attrs)),
  },
});

function defineExtreme(name: string, op: "min" | "max") {
  return defineOp(name, {
    ...tensorScatter(op),
    gradient: {
      saves: ["tensor", "indices", "updates", "output"],
      // Values that tie for an element share its gradient equally.
      all(upstream, { tensor, indices, updates, output }, attrs) {
        const wins = (x: Tensor, y: Tensor): Tensor => castTo(Equal({ x, y }), upstream.dtype);
        const [tensorWins, updateWins] = [wins(tensor, output), wins(updates, slicesAt(output, { indices }, attrs))];
        const share = div(upstream, TensorScatterAdd({ tensor: tensorWins, indices, updates: updateWins }, attrs));
        return { tensor: mul(share, tensorWins), updates: mul(slicesAt(share, { indices }, attrs), updateWins) };
      },
    },
  });
}

export const TensorScatterMin = defineExtreme("TensorScatterMin", "min");
export const TensorScatterMax = defineExtreme("TensorScatterMax", "max");
