// Infers an op's outputs from inputs with symbolic sizes. An op that is not `symbolic` is never shown a symbol: its shape
// function is called with plain numbers, now and again for each new size, and its results become new expressions.

import {
  haveSameStructure,
  isKnown,
  mapSizes,
  type SizedInfo,
  sizesOfInfo,
  withValue,
} from "../compiler/sized-info.ts";
import type { Attrs } from "../core/attrs.ts";
import { numbersOf } from "../core/elements.ts";
import { StatusError } from "../core/errors.ts";
import { isFullyKnown, partialSizeOf, UNKNOWN } from "../core/shape.ts";
import {
  alwaysAtMost,
  areConcrete,
  atMost,
  derive,
  equals,
  exampleOf,
  greatest,
  guard,
  isSymbolic,
  type Size,
} from "../core/size.ts";
import { LEAST_SYMBOL, type SizeBinding } from "../core/size-expressions.ts";
import { HostTensor, type TensorInfo } from "../core/tensor.ts";
import type { DefinedOp } from "./define.ts";

/** Runs an op on inputs whose values are known, if that is allowed. */
export type Fold = (inputs: readonly TensorInfo[], outputs: readonly TensorInfo[]) => HostTensor[] | undefined;

/** Results of up to this many elements are worked out for each new size, since they may decide later shapes. */
const MAX_FOLDED = 16;
const FOLDED_TYPES = ["bool", "int32", "int64", "float32", "float64"];

const mayFold = ({ dtype, shape }: SizedInfo): boolean =>
  FOLDED_TYPES.includes(dtype) &&
  (!isFullyKnown(shape) || (areConcrete(shape ?? []) && alwaysAtMost(partialSizeOf(shape), MAX_FOLDED)));

/** A small tensor as an info that lists its elements, if numbers hold them exactly. */
function listed(tensor: HostTensor): TensorInfo | undefined {
  const { dtype, dims: shape, size } = tensor;
  const partialValue = size <= MAX_FOLDED ? Array.from(numbersOf(tensor)) : undefined;
  return partialValue && (dtype !== "int64" || partialValue.every(Number.isSafeInteger))
    ? { dtype, shape, partialValue }
    : undefined;
}

function attempt<T>(body: () => T): T | StatusError {
  try {
    return body();
  } catch (error) {
    if (error instanceof StatusError) return error;
    throw error;
  }
}

const identities = new WeakMap<object, number>();
let identityCount = 0;

/** Objects go by identity, except small tensors, of which each layer has its own copy. */
function keyOf(part: unknown): string {
  if (Array.isArray(part)) return `[${part.map(keyOf)}]`;
  if (typeof part === "string") return JSON.stringify(part);
  if (Object(part) !== part) return Object.is(part, -0) ? "-0" : String(part);
  if (part instanceof HostTensor && mayFold(part.info())) return keyOf(Array.from(part.storage as Int32Array));
  if (!identities.has(part as object)) identities.set(part as object, ++identityCount);
  return `#${identities.get(part as object)}`;
}

/** One op with its inputs, as a function of their numbers. */
class ConcreteInference {
  readonly #op: DefinedOp;
  readonly #inputs: readonly SizedInfo[];
  readonly #attrs: Attrs;
  readonly #fold: Fold | undefined;
  readonly operands: readonly Size[];
  readonly example: readonly TensorInfo[] | StatusError;

  constructor(op: DefinedOp, inputs: readonly SizedInfo[], attrs: Attrs, fold: Fold | undefined) {
    [this.#op, this.#inputs, this.#attrs, this.#fold] = [op, inputs, attrs, fold];
    this.operands = inputs.flatMap((info) => sizesOfInfo(info));
    this.example = this.#outputsFor(this.operands.map(exampleOf));
  }

  #outputsFor(values: readonly number[]): readonly TensorInfo[] | StatusError {
    let next = 0;
    const inputs = this.#inputs.map((info) => withValue(mapSizes(info, () => values[next++])));
    return attempt(() => {
      const outputs = this.#op.infer(inputs, this.#attrs);
      const folded = this.#fold && outputs.every(mayFold) ? this.#fold(inputs, outputs)?.map(listed) : undefined;
      return folded?.every((info) => info !== undefined) ? folded : outputs;
    });
  }

  /** 1 if the outputs have the structure of the example's, or fail as it does, and then their numbers. */
  numbersFor(values: readonly number[]): number[] {
    const [outputs, { example }] = [this.#outputsFor(values), this];
    if (example instanceof StatusError) return [Number(outputs instanceof StatusError)];
    if (outputs instanceof StatusError || !outputs.every((info, i) => haveSameStructure(info, example[i]))) return [0];
    return [1, ...outputs.flatMap((info) => sizesOfInfo(info))];
  }

  /** Equal for equal functions, so that the layers of a model share one call. */
  toJSON(): string {
    const inputs = this.#inputs.map(({ dtype, shape, value, partialValue, content }) => [
      dtype,
      shape?.length,
      value,
      partialValue?.map((part) => part === null),
      content?.dtype,
      content?.shape?.length,
    ]);
    const attrs = Object.keys(this.#op.attrs).map((name) => this.#attrs[name]);
    return keyOf([this.#op.name, attrs, inputs, this.#fold !== undefined]);
  }
}

const numbersFor = (values: number[], inference: ConcreteInference): number[] => inference.numbersFor(values);

/**
 * A simpler expression for a result, under a guard: a constant, or an operand that has the same value. A wrong guess
 * fails its guard at the next size, which costs one more specialization.
 */
function guess(result: Size, operands: readonly Size[], isConstant: boolean): Size {
  const value = exampleOf(result);
  const same = operands.find((operand) => isSymbolic(operand) && exampleOf(operand) === value);
  const guessed = isConstant || value < LEAST_SYMBOL ? value : same;
  if (guessed !== undefined && equals(result, guessed)) return guessed;
  guard(result, LEAST_SYMBOL, Infinity);
  return greatest(result, LEAST_SYMBOL);
}

function inferConcretely(op: DefinedOp, inputs: readonly SizedInfo[], attrs: Attrs, fold: Fold): SizedInfo[] {
  // What can be inferred without the symbolic sizes does not depend on them.
  const hidden = inputs.map((info) => ({
    ...mapSizes(info, (size) => (isSymbolic(size) ? UNKNOWN : size)),
    partialValue: info.partialValue?.map((part) => (isSymbolic(part) ? null : part)),
  }));
  let fixed: readonly TensorInfo[] | undefined;
  try {
    fixed = op.infer(hidden as TensorInfo[], attrs);
  } catch {
    // This is only a hint, and a program's own shape function may not expect unknown sizes.
  }
  const plain = new ConcreteInference(op, inputs, attrs, undefined);
  const hasFixedShape = ({ shape }: TensorInfo, i: number): boolean =>
    !isFullyKnown(shape) || isFullyKnown(fixed?.[i].shape ?? null);
  const folds = inputs.every(isKnown) && !(plain.example instanceof StatusError) && plain.example.every(hasFixedShape);
  const inference = folds ? new ConcreteInference(op, inputs, attrs, fold) : plain;

  const { example, operands } = inference;
  const [fits, ...results] = derive(numbersFor, operands, inference);
  guard(fits, 1, 1);
  if (example instanceof StatusError) throw example;
  const elements = inputs.flatMap((info) =>
    info.value && mayFold(info.value.info()) ? [...numbersOf(info.value)] : (info.partialValue ?? []),
  );
  return example.map((info, i) => {
    const known = fixed?.[i];
    const take = (isConstant: boolean): Size => guess(results.shift() as Size, operands, isConstant);
    const isFixed = (shape: SizedInfo["shape"] | undefined, axis: number): boolean =>
      (shape?.[axis] ?? UNKNOWN) !== UNKNOWN;
    const { dtype, partialValue, content } = info;
    const shape = info.shape?.map((_, axis) => take(partialValue !== undefined || isFixed(known?.shape, axis))) ?? null;
    const parts = partialValue?.map((part) => {
      if (part === null) return null;
      return dtype.startsWith("float")
        ? (results.shift() as Size)
        : take(elements.includes(part) && !operands.some((size) => isSymbolic(size) && exampleOf(size) === part));
    });
    const held = content?.shape?.map((_, axis) => take(isFixed(known?.content?.shape, axis))) ?? null;
    return { dtype, shape, partialValue: parts, content: content && { dtype: content.dtype, shape: held } };
  });
}

/** An empty axis is a plain 0, and elements that overflow their dtype are not known. */
function normalized(info: SizedInfo): SizedInfo {
  const limit = info.dtype === "int32" ? 2 ** 31 - 1 : Number.MAX_SAFE_INTEGER;
  const fits = (part: Size | null): boolean =>
    !isSymbolic(part) || info.dtype.startsWith("float") || (atMost(-limit, part) && atMost(part, limit));
  const shape = info.shape?.map((size) => (equals(size, 0) ? 0 : size)) ?? null;
  return withValue({ ...info, shape, partialValue: info.partialValue?.every(fits) ? info.partialValue : undefined });
}

/** As `op.infer`, under `binding`. Small results of known inputs are worked out too, where `fold` allows it. */
export function inferWithSymbols(
  op: DefinedOp,
  inputs: readonly SizedInfo[],
  attrs: Attrs,
  binding: SizeBinding,
  fold: Fold,
): SizedInfo[] {
  const outputs: SizedInfo[] | undefined = op.definition.symbolic
    ? binding.withoutPins(() => op.infer(inputs as readonly TensorInfo[], attrs).map(normalized))
    : undefined;
  const isSettled = outputs && (outputs.every(isKnown) || !inputs.every(isKnown) || !outputs.every(mayFold));
  return isSettled ? outputs : inferConcretely(op, inputs, attrs, fold).map(normalized);
}
