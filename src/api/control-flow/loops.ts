import type { TensorNest } from "../../autodiff/nests.ts";
import { describeValue, fromValues } from "../../core/create.ts";
import { invalidArgument } from "../../core/errors.ts";
import { Composite, isPlainObject } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import {
  formatShape,
  type PartialShape,
  relaxShapes,
  type ShapeLike,
  shapesCompatible,
  shapesEqual,
  toPartialShape,
  UNKNOWN,
} from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { buildLoop, loopParameter } from "../../graph/control-flow/build.ts";
import { EnsureShape } from "../../ops/array/identities.ts";
import { add } from "../../ops/compose.ts";
import { Less, LogicalAnd } from "../../ops/math/comparison.ts";
import type { TensorLike } from "../types.ts";
import {
  type AsTensors,
  checkAlike,
  checkCallback,
  type FlowValue,
  isTracing,
  type NextValue,
  relaxed,
  tensorsOf,
  toScalar,
  toTensors,
  traceCallback,
  withTensors,
} from "./structure.ts";

/** The structure of `V` with a shape for each tensor. `undefined` keeps the shapes of the initial value. */
export type ShapeInvariants<V> = [TensorNest] extends [V]
  ? unknown
  : V extends Tensor
    ? ShapeLike
    : { readonly [K in keyof V]?: ShapeInvariants<V[K]> };

export interface WhileLoopOptions<V = FlowValue> {
  /**
   * The shapes that hold in every iteration, with `null` for a size that changes. Without them, a variable inside
   * `tf.function` must keep its initial shape.
   */
  readonly shapeInvariants?: ShapeInvariants<V>;
  /** Ends the loop after this many iterations, whatever `cond` returns. */
  readonly maximumIterations?: TensorLike<"int32">;
}

/** The shape that one tensor among the loop's variables has in every iteration. */
interface Invariant {
  readonly path: string;
  readonly shape: PartialShape;
}

const isAtLeastAsExact = (shape: PartialShape, than: PartialShape): boolean =>
  shapesEqual(relaxShapes(shape, than), than);

/** In the order of `tensorsOf`. */
function invariantsOf(value: unknown, given: unknown, path: string): Invariant[] {
  if (value instanceof Tensor) {
    const shape = given === undefined ? value.partialShape : toPartialShape(given as ShapeLike);
    if (isAtLeastAsExact(value.partialShape, shape)) return [{ path, shape }];
    throw invalidArgument(
      `whileLoop: ${path} has shape ${formatShape(value.partialShape)}, which its invariant ${formatShape(shape)} does not cover.`,
    );
  }
  if (value instanceof Composite) {
    // The number of entries of a sparse or ragged value is data, and so may change.
    return tensorsOf(value).map(({ partialShape }) => ({
      path,
      shape: partialShape?.map((size, axis) => (axis === 0 ? UNKNOWN : size)) ?? null,
    }));
  }
  const entry = (key: string | number): unknown => (given as Record<string, unknown> | undefined)?.[key];
  if (Array.isArray(value)) return value.flatMap((inner, i) => invariantsOf(inner, entry(i), `${path}[${i}]`));
  if (!isPlainObject(value)) return [];
  const keys = Object.keys(value).sort();
  return keys.flatMap((key) => invariantsOf(value[key], entry(key), `${path}.${key}`));
}

/** Where tracing cannot tell whether the invariant holds, it is checked as the loop runs. */
function conform(tensor: Tensor, { path, shape }: Invariant): Tensor {
  if (isAtLeastAsExact(tensor.partialShape, shape)) return tensor;
  if (shapesCompatible(tensor.partialShape, shape)) return EnsureShape({ input: tensor }, { shape });
  throw invalidArgument(
    `whileLoop: ${path} enters the loop with shape ${formatShape(shape)}, but has shape ` +
      `${formatShape(tensor.partialShape)} after an iteration. Use shapeInvariants to let its shape change.`,
  );
}

interface Iteration {
  readonly test: (variables: unknown[]) => Tensor;
  readonly step: (variables: unknown[]) => unknown[];
}

function tracedLoop(
  { test, step }: Iteration,
  initial: unknown[],
  shapes: unknown,
  limit: Tensor | undefined,
): unknown {
  const invariants = invariantsOf(initial, shapes, "loopVars");
  const { length } = invariants;
  const tensors = [...tensorsOf(initial), ...(limit ? [fromValues(0, "int32")] : [])];
  const parameters = tensors.map((tensor, i) => loopParameter(tensor, invariants[i]?.shape));
  const variablesIn = (inputs: Tensor[]) => withTensors(initial, inputs) as unknown[];

  const cond = traceCallback("loop_cond", parameters, (inputs) => {
    const goesOn = test(variablesIn(inputs));
    return limit ? LogicalAnd({ x: Less({ x: inputs[length], y: limit }), y: goesOn }) : goesOn;
  });
  let next: unknown;
  const body = traceCallback("loop_body", parameters, (inputs) => {
    next = step(variablesIn(inputs));
    const results = tensorsOf(next).map((tensor, i) => conform(tensor, invariants[i]));
    return limit ? [...results, add(inputs[length], 1)] : results;
  });
  return withTensors(relaxed(initial, next), buildLoop({ cond: cond.fn, body: body.fn }, tensors));
}

/**
 * Repeats `body` while `cond` is true, and returns the final variables. Both take the variables as arguments, and
 * `body` returns the next ones in an array. Inside `tf.function` each is traced once, whatever the number of
 * iterations.
 */
export function whileLoop<const V extends readonly FlowValue[], const Next extends NextValue<V>>(
  cond: (...variables: Extract<AsTensors<V>, unknown[]>) => TensorLike<"bool">,
  body: (...variables: Extract<AsTensors<V>, unknown[]>) => Next,
  loopVars: V,
  options: WhileLoopOptions<NoInfer<AsTensors<V>>> = {},
): AsTensors<V> {
  checkOptions("whileLoop", options, ["shapeInvariants", "maximumIterations"]);
  checkCallback(cond, "whileLoop: cond");
  checkCallback(body, "whileLoop: body");
  if (!Array.isArray(loopVars))
    throw invalidArgument(`whileLoop: loopVars must be an array, but is ${describeValue(loopVars)}.`);
  const { shapeInvariants, maximumIterations: most } = options;
  const limit = most === undefined ? undefined : toScalar(most, "int32", "whileLoop: maximumIterations");
  const iteration: Iteration = {
    test: (variables) => toScalar(cond(...(variables as never)), "bool", "whileLoop: the result of cond"),
    step(variables) {
      const next = toTensors(body(...(variables as never)), "whileLoop", variables);
      checkAlike(variables, next, (a, b) => `whileLoop: the loop variables are ${a}, but the body returns ${b}.`);
      return next as unknown[];
    },
  };

  let variables = toTensors(loopVars, "whileLoop") as unknown[];
  if (isTracing()) return tracedLoop(iteration, variables, shapeInvariants, limit) as AsTensors<V>;
  const iterations = limit ? Number(limit.item()) : Number.POSITIVE_INFINITY;
  for (let done = 0; iteration.test(variables).item() && done < iterations; done++)
    variables = iteration.step(variables);
  return variables as AsTensors<V>;
}
