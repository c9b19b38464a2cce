// Converts a model's arguments to the structure, dtypes and ranks of its declared inputs.

import { fromValues, impliedDType } from "../core/create.ts";
import { isFloat, isInteger } from "../core/dtypes.ts";
import { blame, invalidArgument } from "../core/errors.ts";
import { isPlainObject, mapLeaves } from "../core/nest.ts";
import { formatShape, shapesCompatible } from "../core/shape.ts";
import { Tensor } from "../core/tensor.ts";
import { TensorSpec, type TensorSpecNest } from "../graph/tensor-spec.ts";
import { ExpandDims, Squeeze } from "../ops/array/shapes.ts";
import { Cast } from "../ops/math/cast.ts";
import { KerasTensor } from "./input.ts";
import { maskOf, setMask } from "./masks.ts";

const isTensor = (value: unknown): boolean => value instanceof Tensor || value instanceof KerasTensor;

const holdsBigint = (value: unknown): boolean =>
  typeof value === "bigint" || (Array.isArray(value) && value.some(holdsBigint));

/** Picks the declared inputs, by name, from a record. */
function pickByName(given: Record<string, unknown>, names: readonly (string | undefined)[]): unknown[] {
  const missing = names.filter((name) => name === undefined || !Object.hasOwn(given, name));
  if (missing.length === 0) return names.map((name) => given[name as string]);
  throw invalidArgument(
    `the inputs are named ${names.map((name) => name ?? "(nothing)").join(", ")}, but got ${Object.keys(given).join(", ") || "none"}.`,
  );
}

/**
 * Converts `given` to tensors in the structure of `declared`. As in Keras, named inputs may also come as a record, and
 * a single input may be wrapped in an array.
 */
export function arrangeInputs(declared: unknown, given: unknown): unknown {
  if (declared instanceof KerasTensor) {
    if (isPlainObject(given)) return arrangeInputs(declared, pickByName(given, [declared.name])[0]);
    if (Array.isArray(given) && given.length === 1 && isTensor(given[0])) return given[0];
    if (isTensor(given)) return given;
    // Plain floats for an integer input are truncated by a later cast, as those in a tensor would be.
    const isFractional = isFloat(impliedDType(given) ?? "float64");
    const isPlain = isFractional && (isInteger(declared.dtype) || declared.dtype === "bool");
    return fromValues(given, isPlain && !holdsBigint(given) ? "float64" : declared.dtype);
  }
  const [keys, parts] = [Object.keys(declared as object), Object.values(declared as object)];
  const isList = Array.isArray(declared);
  let values: unknown = given;
  if (isPlainObject(given)) values = pickByName(given, isList ? parts.map(({ name }) => name) : keys);
  else if (parts.length === 1 && !(Array.isArray(given) && given.length === 1 && isTensor(given[0]))) values = [given];
  else if (!isList && parts.length > 1) throw invalidArgument(`the inputs must be a record of ${keys.join(", ")}.`);
  if (!Array.isArray(values) || values.length !== parts.length)
    throw invalidArgument(`there are ${parts.length} inputs, but got ${Array.isArray(values) ? values.length : 1}.`);
  const arranged = parts.map((part, i) => arrangeInputs(part, values[i]));
  return isList ? arranged : Object.fromEntries(keys.map((key, i) => [key, arranged[i]]));
}

/** The tensor in the declared dtype, with a last axis of 1 added or dropped if that makes the ranks agree. */
export function fitInput(declared: KerasTensor, given: Tensor): Tensor {
  const { staticShape: shape, dtype, name } = declared;
  const label = name === undefined ? "the input" : `the input ${name}`;
  const rank = given.partialShape?.length;
  let x = given;
  if (rank === shape.length - 1 && shape.at(-1) === 1) x = ExpandDims({ input: x, dim: -1 });
  else if (rank === shape.length + 1 && x.dims.at(-1) === 1) x = Squeeze({ input: x }, { squeeze_dims: [-1] });
  if (!shapesCompatible(x.partialShape, shape))
    throw invalidArgument(
      `${label} must have the shape ${formatShape(shape)}, but has ${formatShape(given.partialShape)}.`,
    );
  try {
    if (x.dtype !== dtype) x = Cast({ x }, { DstT: dtype });
  } catch (error) {
    throw blame(error, `${label}, which must be ${dtype}`);
  }
  return x === given ? x : setMask(x, maskOf(given));
}

export const specsOf = (declared: unknown): TensorSpecNest =>
  mapLeaves(declared, (leaf) => {
    const { shape, dtype, name } = leaf as KerasTensor;
    return new TensorSpec(shape, dtype, name);
  }) as TensorSpecNest;
