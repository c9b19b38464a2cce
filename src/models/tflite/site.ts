// What the translation of an operator is given, and the shorthands that the tables of operators share.

import { callOp, type Op } from "../../core/dispatch.ts";
import { dataLoss } from "../../core/errors.ts";
import type { Tensor } from "../../core/tensor.ts";
import type { LiteOperator, LiteSubgraph, LiteTensor } from "../../formats/tflite/file.ts";
import type { FusedActivation, Options, OptionsName } from "../../formats/tflite/schema.ts";
import { Shape } from "../../ops/array/shapes.ts";
import { GatherV2 } from "../../ops/indexing/gather.ts";
import { Less } from "../../ops/math/comparison.ts";
import { Tanh } from "../../ops/math/hyperbolic.ts";
import { Relu, Relu6 } from "../../ops/nn/activations.ts";
import { cast, clamp, dequantize, isQuantized, type Range, UNBOUNDED } from "./quantization.ts";

/** What operators need of the file around them. */
export interface Surroundings {
  subgraph(index: number): LiteSubgraph;
  /** Dispatches the ops of the subgraph with this index. */
  call(subgraph: number, inputs: readonly Tensor[]): Tensor[];
  /** Has the subgraph run once, as the model loads. */
  callAtLoad(subgraph: number): void;
  /** The handle of the variable that VAR_HANDLE names. */
  variable(name: Options<"VarHandle">): Tensor;
  writeState(state: LiteTensor, value: Tensor): void;
}

/** One use of an operator. */
export class OperatorSite {
  readonly operator: LiteOperator;
  readonly surroundings: Surroundings;
  readonly #values: readonly (Tensor | undefined)[];

  constructor(operator: LiteOperator, values: readonly (Tensor | undefined)[], surroundings: Surroundings) {
    this.operator = operator;
    this.surroundings = surroundings;
    this.#values = values;
  }

  has(index: number): boolean {
    return this.#values[index] !== undefined;
  }

  /** The file's description of an input. */
  info(index: number): LiteTensor {
    const info = this.operator.inputs[index];
    if (!info) throw dataLoss(`it lacks input ${index}.`);
    return info;
  }

  /** The file's description of the first output. */
  get output(): LiteTensor {
    if (this.operator.outputs.length === 0) throw dataLoss("it has no output.");
    return this.operator.outputs[0];
  }

  /** An input as it is stored. */
  input(index: number): Tensor {
    this.info(index);
    return this.#values[index] as Tensor;
  }

  /** The numbers that an input stands for. */
  real(index: number): Tensor {
    const info = this.info(index);
    return isQuantized(info) ? dequantize(this.input(index), info) : this.input(index);
  }

  get inputs(): Tensor[] {
    return this.#values.map((_, index) => this.input(index));
  }

  get reals(): Tensor[] {
    return this.#values.map((_, index) => this.real(index));
  }

  rank(index: number): number {
    return (this.input(index).partialShape ?? this.info(index).shape).length;
  }

  options<Name extends OptionsName>(name: Name): Options<Name> {
    return this.operator.options(name);
  }
}

/** Dispatches the ops that compute an operator's outputs. A float32 result is quantised if its output is. */
export type Translation = (site: OperatorSite) => Tensor | readonly Tensor[];
export type OperatorTable = Readonly<Record<string, Translation>>;

type Attributes = OptionsName | ((site: OperatorSite) => Readonly<Record<string, unknown>>);

const calling =
  (side: "inputs" | "reals") =>
  ({ op }: { readonly op: Op }, attrs?: Attributes): Translation =>
  (site) =>
    callOp(op, site[side], typeof attrs === "string" ? site.options(attrs) : attrs?.(site)).outputs;

/** An operator that is this op on the inputs as they are stored. It suits those that only move or pick values. */
export const onStored = calling("inputs");
/** An operator that is this op on the numbers that the inputs stand for. */
export const onReals = calling("reals");

/** The activations that only clamp, and so merge with the clamp of a quantised result. */
export const ACTIVATION_RANGES: Partial<Record<FusedActivation, Range>> = {
  NONE: UNBOUNDED,
  RELU: [0, Infinity],
  RELU_N1_TO_1: [-1, 1],
  RELU6: [0, 6],
};

const ACTIVATIONS: Record<FusedActivation, (x: Tensor) => Tensor> = {
  NONE: (x) => x,
  RELU: (features) => Relu({ features }),
  RELU_N1_TO_1: (x) => clamp(x, [-1, 1]),
  RELU6: (features) => Relu6({ features }),
  TANH: (x) => Tanh({ x }),
  SIGN_BIT: (x) => cast(Less({ x, y: 0 }), x.dtype),
};

export const activate = (x: Tensor, activation: FusedActivation): Tensor => ACTIVATIONS[activation](x);

/** The sizes of these axes, as int32. They are constants once the shapes of a call are known. */
export const sizesOf = (input: Tensor, axes: number | readonly number[]): Tensor =>
  GatherV2({ params: Shape({ input }), indices: axes, axis: 0 });
