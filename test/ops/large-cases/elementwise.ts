// Cases for elementwise ops, made from their signatures.

import { topologicalOrder } from "../../../src/compiler/primitives.ts";
import { canVectorize } from "../../../src/compiler/vectorizable.ts";
import { isInteger } from "../../../src/core/dtypes.ts";
import { type Shape, shapesEqual } from "../../../src/core/shape.ts";
import { isListArgument } from "../../../src/core/signature.ts";
import * as tf from "../../../src/index.ts";
import type { DefinedOp } from "../../../src/ops/define.ts";
import type { Call, Case, Draw } from "./draw.ts";
import { lowerCall } from "./lowering.ts";

/** An op must be vectorised for the first of these that it takes, and is tested on the others where it is. */
const DTYPES = ["float32", "int32", "bool", "complex64", "float64", "int64", "uint8"] as const;
const EDGES = [0, -0, 1, -1, 0.5, -2.5, Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY, Number.NaN];

function operand(draw: Draw, dtype: tf.DType, shape: Shape): tf.Tensor {
  if (dtype === "bool") return draw.bools(shape);
  if (dtype === "int32") {
    const limit = draw.pick(40, 2 ** 30);
    return draw.integers(shape, -limit, limit);
  }
  if (dtype === "uint8") return draw.integers(shape, 0, 256, dtype);
  // The two words of each come from two draws.
  if (dtype === "int64") return tf.bitcast(draw.integers([...shape, 2], -(2 ** 30), 2 ** 30), dtype);
  if (dtype === "complex64") return tf.complex(draw.floats(shape) as never, draw.floats(shape) as never);
  const values = draw.numbers(shape, -2, 2).map((x) => x * x * x);
  const step = draw.integer(20, 40);
  for (let i = 0; i * step < values.length; i++) values[i * step] = EDGES[i % EDGES.length];
  return tf.tensor(values, { shape, dtype });
}

/** A call with a tensor from `make` for each input. Inputs of a fixed dtype keep it. */
function callOf(op: DefinedOp, dtype: tf.DType, make: (dtype: tf.DType, position: number) => tf.Tensor): Call {
  return [op.inputs.map((argument, i) => make(argument.dtype ?? dtype, i))];
}

/** The op's lowering for inputs of these shapes, the last of which repeats, or `undefined` if it refuses them. */
function probe(op: DefinedOp, dtype: tf.DType, ...shapes: Shape[]) {
  try {
    const call = callOf(op, dtype, (own, i) => tf.zeros(shapes[Math.min(i, shapes.length - 1)], { dtype: own }));
    return lowerCall(op.name, call).program;
  } catch (error) {
    if (error instanceof tf.StatusError) return undefined;
    throw error;
  }
}

/** None unless the op takes tensors of one shape, needs nothing else, and gives that shape back. */
export function elementwiseCases(op: DefinedOp): Case[] {
  if (op.definition.constantInputs || op.inputs.some(isListArgument)) return [];
  const small = [3, 5];
  const hasOneSignature = op.inputs.every((argument) => argument.dtype);
  const [first, ...others] = DTYPES.slice(0, hasOneSignature ? 1 : undefined).flatMap((dtype) => {
    const outputs = probe(op, dtype, small)?.outputs;
    return outputs?.every(({ shape }) => shapesEqual(shape, small)) ? [{ dtype, outputs }] : [];
  });
  if (!first) return [];

  // The interpreter is slow on a long formula, which also needs fewer elements to be shared among threads.
  const isLong = topologicalOrder(first.outputs).length > 20;
  const alike = [first, ...others.filter(({ outputs }) => canVectorize(outputs))].map(
    ({ dtype, outputs }): Case =>
      (draw) => {
        // A vector holds four times as many bools.
        const isLogical = (op.inputs[0].dtype ?? dtype) === "bool";
        const shape = isLong ? draw.sizes(121, 141) : isLogical ? draw.sizes(421, 441) : draw.matrix();
        // A check in an integer op refuses a divisor of zero, or a negative exponent.
        const divides =
          isInteger(dtype) && topologicalOrder(outputs).some(({ primitive }) => primitive.kind === "checked");
        return callOf(op, dtype, (own, i) => {
          const x = operand(draw, own, shape);
          if (!divides || i < op.inputs.length - 1) return x;
          return tf.where(op.name === "Pow" ? tf.less(x, 0) : tf.equal(x, 0), tf.onesLike(x), x);
        });
      },
  );
  const broadcast: Case = (draw) => {
    const [a, b, c] = isLong ? draw.sizes(11, 25, 37) : draw.cube();
    const shapes = draw.pick(
      [[a, b, c], [c]],
      [
        [a, b, 1],
        [a, b, c],
      ],
      [
        [a, 1, c],
        [b, 1],
      ],
    );
    return callOf(op, first.dtype, (own, i) => operand(draw, own, shapes[i % 2]));
  };
  return op.inputs.length > 1 && probe(op, first.dtype, [3, 1], [5]) ? [...alike, broadcast] : alike;
}
