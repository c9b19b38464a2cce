// `keras.ops`: the functions that users call, and the same functions by the names of their classes in files.

import { concat, reverse } from "../../api/array/index.ts";
import { cond, switchCase } from "../../api/control-flow/branches.ts";
import { whileLoop } from "../../api/control-flow/loops.ts";
import { mapFn } from "../../api/control-flow/sequences.ts";
import { clipByValue, less } from "../../api/math/index.ts";
import { leavesOf, mapLeaves, packLeaves } from "../../core/nest.ts";
import { checkOptions } from "../../core/options.ts";
import { UNKNOWN } from "../../core/shape.ts";
import { Tensor } from "../../core/tensor.ts";
import { add } from "../../ops/compose.ts";
import { mish, relu } from "../builtin/activations.ts";
import type { KerasTensor } from "../input.ts";
import { sizesOf } from "../layers/sizes.ts";
import type { Structure } from "../structures.ts";
import { linearAlgebra, products } from "./algebra.ts";
import type { Compute } from "./arguments.ts";
import { knownSize, sliceAlong } from "./axes.ts";
import { classNameFor, computeFor, type Definition, definer, publish } from "./definition.ts";
import { castTo, toTensor } from "./dtypes.ts";
import { elementwise } from "./elementwise.ts";
import { images } from "./images.ts";
import { neural } from "./neural.ts";
import { rearranging } from "./rearranging.ts";
import { statistics } from "./statistics.ts";

const general = { ...elementwise, ...statistics, ...rearranging, ...products };

/** The classes that `keras.activations` has of its own. */
const activations = {
  ReLU: definer(undefined)("x; negativeSlope=0, maxValue?, threshold=0", (x, negativeSlope, maxValue, threshold) =>
    relu(x, { negativeSlope, maxValue, threshold }),
  ),
  Mish: definer(undefined)("x", (x) => mish(x)),
};

/** @internal The function for the name of a class in a file. */
export function findKerasOp(className: string): Compute | undefined {
  const all = Object.entries<Definition>({ ...general, ...neural, ...linearAlgebra, ...images, ...activations });
  const found = all.find(([name, definition]) => classNameFor(name, definition) === className);
  return found && computeFor(found[1]);
}

/** The sizes. One that is not known is a scalar tensor, or `null` for a `KerasTensor`. */
function shape(x: Tensor): (number | Tensor<"int32">)[];
function shape(x: KerasTensor): (number | null)[];
function shape(x: Tensor | KerasTensor): unknown[] {
  return x instanceof Tensor ? sizesOf(x) : x.staticShape.map((size) => (size === UNKNOWN ? null : size));
}

/**
 * The running results of an associative function, in a logarithmic number of steps. `combine` takes the earlier and the
 * later elements, several of each along the axis, whose size must be known.
 */
function associativeScan<T extends Structure<Tensor>>(
  combine: (earlier: T, later: T) => T,
  elements: T,
  options: { readonly reverse?: boolean; readonly axis?: number } = {},
): T {
  const { reverse: isReversed, axis = 0 } = checkOptions("associativeScan", options, ["reverse", "axis"]);
  const each = (structure: T, change: (x: Tensor) => Tensor) => mapLeaves(structure, (x) => change(x as Tensor)) as T;
  const oriented = (structure: T): T => (isReversed ? each(structure, (x) => reverse(x, [axis])) : structure);
  const length = knownSize(leavesOf(elements)[0] as Tensor, axis);
  let results = oriented(elements);
  for (let reach = 1; reach < length; reach *= 2) {
    const part = (range: { start?: number; stop?: number }): T => each(results, (x) => sliceAlong(x, axis, range));
    const [done, joined] = [part({ stop: reach }), combine(part({ stop: -reach }), part({ start: reach }))].map(
      leavesOf,
    );
    results = packLeaves(
      elements,
      done.map((x, i) => concat([x, joined[i]] as Tensor[], axis)),
    ) as T;
  }
  return oriented(results);
}

const [nn, linalg, image] = [publish(neural), publish(linearAlgebra), publish(images)];

/** As `extractPatches`, but one size stands for three. */
const extractPatches3d = ((volumes: Tensor, size: number | number[], ...rest: never[]) =>
  image.extractPatches(
    volumes,
    typeof size === "number" ? [size, size, size] : size,
    ...rest,
  )) as typeof image.extractPatches;

/** Keras's functions. On a `KerasTensor`, each becomes a step of a functional model, which Python opens too. */
export const ops = {
  ...publish(general),
  ...nn,
  ...linalg,
  nn,
  linalg,
  image: { ...image, extractPatches3d },
  associativeScan,
  shape,
  ndim: (x: Tensor | KerasTensor): number => shape(x as Tensor).length,
  dtype: (x: Tensor | KerasTensor) => x.dtype,
  isTensor: (x: unknown): x is Tensor => x instanceof Tensor,
  cond,
  whileLoop,
  map: mapFn,
  vectorizedMap: mapFn,
  /** Calls the branch with this index, or the nearest one. */
  switch: (
    index: Tensor | number,
    branches: readonly ((...operands: Tensor[]) => Tensor)[],
    ...operands: Tensor[]
  ): Tensor =>
    switchCase(
      clipByValue(castTo(toTensor(index, "int"), "int32"), 0, branches.length - 1),
      branches.map((branch) => () => branch(...operands)),
    ),
  /** Passes a value through `body`, for each index from `lower` up to `upper`. */
  foriLoop: (
    lower: Tensor | number,
    upper: Tensor | number,
    body: (index: Tensor, value: Tensor) => Tensor,
    initial: Tensor,
  ): Tensor =>
    whileLoop(
      (i: Tensor) => less(i, upper),
      (i: Tensor, value: Tensor): [Tensor, Tensor] => [add(i, 1), body(i, value)],
      [toTensor(lower, "int"), initial] as [Tensor, Tensor],
    )[1],
};
