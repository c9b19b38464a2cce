// The public API for adding an op. It is narrower than the internal one, so that it can stay stable.

import { attr } from "../core/attrs.ts";
import { describeValue, fromValues } from "../core/create.ts";
import { type DType, type HandleDType, isDType, isHandle } from "../core/dtypes.ts";
import { invalidArgument, refusePromise } from "../core/errors.ts";
import { checkOptions } from "../core/options.ts";
import {
  exposeShape,
  formatShape,
  isFullyKnown,
  type PartialShape,
  type Shape,
  type ShapeLike,
  shapesCompatible,
  toPartialShape,
} from "../core/shape.ts";
import { type Data, type HostTensor, Tensor, type TensorInfo } from "../core/tensor.ts";
import { defineOp as register, userOpNames } from "../ops/define.ts";
import type { TensorLike } from "./types.ts";

/** The dtype of each input or output of a custom op, by name. */
export type OpArguments = Readonly<Record<string, Exclude<DType, HandleDType>>>;

/** The kinds of attribute, with the values that they take. As in TensorFlow, floats are rounded to float32. */
interface OpAttributeKinds {
  bool: boolean;
  int: number;
  float: number;
  string: string;
  ints: readonly number[];
  floats: readonly number[];
}

/** The kind of each attribute of a custom op, by name. */
export type OpAttributes = Readonly<Record<string, keyof OpAttributeKinds>>;
type OpAttributeValues<A extends OpAttributes> = { readonly [K in keyof A]: OpAttributeKinds[A[K]] };
type OpTensors<T extends OpArguments> = { readonly [K in keyof T]: Tensor<T[K]> };

/** A tensor inside a kernel: its elements, row by row as `dataSync()` gives them, and its shape. */
export interface KernelArray<D extends DType> {
  readonly data: Data<D>;
  readonly shape: Shape;
}

export interface CustomOpDefinition<I extends OpArguments, O extends OpArguments, A extends OpAttributes> {
  readonly inputs: I;
  readonly outputs: O;
  readonly attrs?: A;
  /**
   * The outputs' shapes from the inputs'. Throw here to refuse an input. A size is -1 where it is unknown: in an
   * input while a function is traced, and in an output also when it depends on the data.
   */
  readonly shape: (
    inputs: { readonly [K in keyof I]: Shape },
    attrs: OpAttributeValues<A>,
  ) => NoInfer<{ readonly [K in keyof O]: ShapeLike }>;
  /**
   * Computes each output's elements, along with its shape if `shape` left that open. It must be synchronous and
   * depend only on its arguments, because `tf.function` may reuse or drop a result.
   */
  readonly kernel: (
    inputs: { readonly [K in keyof I]: KernelArray<I[K]> },
    attrs: OpAttributeValues<A>,
  ) => NoInfer<{ readonly [K in keyof O]: Data<O[K]> | KernelArray<O[K]> }>;
  /**
   * The inputs' gradients from the outputs', written with ordinary functions so that it can be traced and
   * differentiated again. `forward` has the op's inputs and outputs. An input that is left out gets no gradient.
   * `null` says that none flows through the op; with no `gradient` at all, asking for one is an error.
   */
  readonly gradient?:
    | ((
        upstream: OpTensors<O>,
        forward: OpTensors<I> & OpTensors<O>,
        attrs: OpAttributeValues<A>,
      ) => NoInfer<Partial<OpTensors<I>>>)
    | null;
}

/** Calls a custom op, and gives its outputs by name. */
export type CustomOp<I extends OpArguments, O extends OpArguments, A extends OpAttributes> = (
  inputs: { readonly [K in keyof I]: TensorLike<I[K]> },
  ...attrs: [keyof A] extends [never] ? [] : [attrs: OpAttributeValues<A>]
) => OpTensors<O>;

type Loose = CustomOpDefinition<OpArguments, OpArguments, OpAttributes>;
type ByName<T> = Readonly<Record<string, T>>;

const mapValues = <T, U>(record: ByName<T>, change: (value: T, name: string) => U): Record<string, U> =>
  Object.fromEntries(Object.entries(record).map(([name, value]) => [name, change(value, name)]));

const ATTRIBUTE_KINDS: readonly string[] = ["bool", "int", "float", "string", "ints", "floats"];
/** Inputs cannot have these names, which a gradient's registration uses for its settings. */
const RESERVED_NAMES: readonly string[] = ["saves", "all", "keepsMissingUpstream"];

function checkDefinition(name: string, { inputs, outputs, attrs = {}, shape, kernel }: Loose): void {
  const refuse = (problem: string): never => {
    throw invalidArgument(`defineOp: ${problem}`);
  };
  if (!/^[A-Z]\w*$/.test(name)) refuse(`an op's name is a capitalized word, not ${describeValue(name)}.`);
  if (!inputs || !outputs || typeof shape !== "function" || typeof kernel !== "function") {
    refuse(`${name} needs inputs, outputs, a shape function and a kernel.`);
  }
  if (Object.keys(outputs).length === 0) refuse(`${name} needs at least one output.`);
  const names = [inputs, outputs, attrs].flatMap(Object.keys);
  for (const [i, key] of names.entries()) {
    if (names.indexOf(key) < i) refuse(`${name} uses the name ${key} twice.`);
    if (RESERVED_NAMES.includes(key) || isDType(key)) refuse(`the name ${key} is reserved.`);
  }
  for (const [key, dtype] of Object.entries({ ...inputs, ...outputs })) {
    if (!isDType(dtype) || isHandle(dtype))
      refuse(`${key} must be a dtype with elements, not ${describeValue(dtype)}.`);
  }
  for (const [key, kind] of Object.entries(attrs)) {
    if (!ATTRIBUTE_KINDS.includes(kind)) refuse(`the kind of ${key} must be one of ${ATTRIBUTE_KINDS.join(", ")}.`);
  }
}

function resultFor<T>(results: ByName<T> | undefined, name: string, source: string): T {
  if (results?.[name] === undefined) throw invalidArgument(`the ${source} gave nothing for the output ${name}.`);
  return results[name];
}

function toTensor(
  name: string,
  result: Data<DType> | KernelArray<DType>,
  dtype: DType,
  expected: PartialShape,
): HostTensor {
  const { data, shape } = "data" in result ? result : { data: result, shape: expected };
  if (!shape || !isFullyKnown(shape) || !shapesCompatible(shape, expected)) {
    throw invalidArgument(
      `the kernel must give ${name} as { data, shape }, with a shape that fits ${formatShape(expected)}.`,
    );
  }
  if (dtype !== "complex64" && dtype !== "complex128") return fromValues(data, dtype, shape);
  const parts = data as Float64Array;
  const numbers = Array.from({ length: parts.length / 2 }, (_, i) => ({ real: parts[2 * i], imag: parts[2 * i + 1] }));
  return fromValues(numbers, dtype, shape);
}

function checkGradient(name: string, gradient: unknown, input: Tensor | undefined): unknown {
  if (gradient === undefined || gradient === null) return null;
  if (!input) throw invalidArgument(`there is no input named ${name}.`);
  if (
    !(gradient instanceof Tensor) ||
    gradient.dtype !== input.dtype ||
    !shapesCompatible(gradient.partialShape, input.partialShape)
  ) {
    const found =
      gradient instanceof Tensor ? `${gradient.dtype} ${formatShape(gradient.partialShape)}` : describeValue(gradient);
    throw invalidArgument(
      `${name} is ${input.dtype} ${formatShape(input.partialShape)}, but its gradient is ${found}.`,
    );
  }
  return gradient.operand();
}

/**
 * Adds an op whose kernel is plain JavaScript. It works eagerly, under a tape and in `tf.function`, and `tf.execute`
 * and loaded graphs find it by name.
 *
 * ```ts
 * const cube = tf.defineOp("Cube", {
 *   inputs: { x: "float32" },
 *   outputs: { y: "float32" },
 *   shape: ({ x }) => ({ y: x }),
 *   kernel: ({ x }) => ({ y: x.data.map((value) => value ** 3) }),
 *   gradient: (upstream, { x }) => ({ x: tf.multiply(upstream.y, tf.multiply(3, tf.square(x))) }),
 * });
 * cube({ x: [1, 2] }).y;
 * ```
 */
export function defineOp<
  const I extends OpArguments,
  const O extends OpArguments,
  const A extends OpAttributes = Record<never, never>,
>(name: string, definition: CustomOpDefinition<I, O, A>): CustomOp<I, O, A>;
export function defineOp(name: string, definition: Loose): unknown {
  checkOptions("defineOp", definition, ["inputs", "outputs", "attrs", "shape", "kernel", "gradient"]);
  checkDefinition(name, definition);
  const { inputs, outputs, attrs = {}, shape, kernel, gradient } = definition;
  // A registered op returns a single output unwrapped, but a custom op always returns outputs by name.
  const outputNames = Object.keys(outputs);
  const named = <T>(results: unknown): ByName<T> =>
    (outputNames.length === 1 ? { [outputNames[0]]: results } : results) as ByName<T>;
  const eachOutput = <T>(make: (dtype: DType, key: string) => T): T => {
    const results = mapValues(outputs, make);
    return (outputNames.length === 1 ? results[outputNames[0]] : results) as T;
  };

  const call = register(name, {
    inputs,
    outputs,
    attrs: mapValues(attrs, (kind) => attr[kind]()),
    shape(given: ByName<TensorInfo>, values) {
      if (Object.values(given).some((input) => !input.shape)) return eachOutput(() => null);
      const shapes = shape(
        mapValues(given, (input) => exposeShape(input.shape as Shape) as number[]),
        values,
      );
      return eachOutput((_, key) => toPartialShape(resultFor(shapes, key, "shape function")));
    },
    kernel(given: ByName<HostTensor>, values, { shapes }) {
      // The kernel gets copies and its results are copied, so that no tensor can change afterwards.
      const arrays = mapValues(given, (input) => ({ data: input.dataSync(), shape: [...input.dims] }));
      const results = refusePromise(kernel(arrays, values), "A kernel");
      return eachOutput((dtype, key) =>
        toTensor(key, resultFor(results, key, "kernel"), dtype, named<PartialShape>(shapes)[key]),
      );
    },
    gradient:
      gradient &&
      ({
        saves: [...Object.keys(inputs), ...outputNames],
        all: (upstream: unknown, forward: OpTensors<OpArguments>, values: OpAttributeValues<OpAttributes>) =>
          mapValues(gradient(named(upstream), forward, values) ?? {}, (found, key) =>
            checkGradient(key, found, key in inputs ? forward[key] : undefined),
          ),
      } as never),
  });
  userOpNames.add(name);
  return (given: ByName<Tensor>, values?: OpAttributeValues<OpAttributes>) => named(call(given, values));
}
