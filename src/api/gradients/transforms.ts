// `grad` and `valueAndGrad`, which turn a function into its gradient.

import { type DenseGradientsOf, type TensorNest, tensorsIn } from "../../autodiff/nests.ts";
import { describeValue, fromValues, type Values } from "../../core/create.ts";
import { isInexact } from "../../core/dtypes.ts";
import { invalidArgument } from "../../core/errors.ts";
import { leavesOf, mapLeaves, packLeaves } from "../../core/nest.ts";
import { Tensor } from "../../core/tensor.ts";
import { Identity } from "../../ops/basic.ts";
import { densify } from "../../ops/compose.ts";
import { Variable } from "../../ops/state/variable.ts";
import { GradientTape } from "./tape.ts";

/** The point at which a gradient is taken. Plain numbers stand for one float32 tensor. */
type PointLike<X> = X | (Tensor<"float32"> extends X ? Values<number> : never);

/** Copies each tensor argument, so that the function's other uses of the same tensor count as constants. */
function sourceFor(leaf: unknown): Tensor {
  if (leaf instanceof Tensor && isInexact(leaf.dtype))
    return leaf instanceof Variable ? leaf : Identity({ input: leaf });
  const found = leaf instanceof Tensor ? `a ${leaf.dtype} tensor` : describeValue(leaf);
  throw invalidArgument(`A gradient is taken by floating or complex tensors, but the first argument holds ${found}.`);
}

/** As `grad`, but the function also gives the value of `f`. */
export function valueAndGrad<
  X extends TensorNest = Tensor<"float32">,
  Rest extends unknown[] = [],
  Y extends Tensor = Tensor,
>(f: (x: X, ...rest: Rest) => Y): (x: PointLike<X>, ...rest: Rest) => { value: Y; grad: DenseGradientsOf<X, never> } {
  return function (this: unknown, point, ...rest) {
    const leaves = leavesOf(point);
    const isPlain = leaves.length > 0 && !leaves.some((leaf) => leaf instanceof Tensor);
    const x = mapLeaves(isPlain ? fromValues(point as Values) : point, sourceFor) as X;
    const tape = new GradientTape({ watchAccessedVariables: false });
    tape.watch(x);
    const value = tape.record(() => f.call(this, x, ...rest));
    const gradients = tape.gradient(value, tensorsIn(x, "Each source"), { unconnectedGradients: "zero" });
    return { value, grad: packLeaves(x, gradients.map(densify)) as DenseGradientsOf<X, never> };
  };
}

/**
 * The function that gives the gradient of `f` by its first argument: a tensor, a variable or a structure of them.
 * A result that is not a scalar is summed. The gradients are dense, and zero where the result does not depend on them.
 */
export function grad<X extends TensorNest = Tensor<"float32">, Rest extends unknown[] = []>(
  f: (x: X, ...rest: Rest) => Tensor,
): (x: PointLike<X>, ...rest: Rest) => DenseGradientsOf<X, never> {
  const both = valueAndGrad<Tensor, Rest>(f as never);
  return function (this: unknown, x, ...rest) {
    return both.call(this, x as Tensor, ...rest).grad as never;
  };
}
